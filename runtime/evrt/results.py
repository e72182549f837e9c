"""What a method hands out for each window."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

OBJECT_DTYPE = np.dtype(
    [
        ("id", "<u4"),
        ("x", "<i4"),
        ("y", "<i4"),
        ("w", "<i4"),
        ("h", "<i4"),
        ("vx", "<f4"),
        ("vy", "<f4"),
        ("events", "<u4"),
        ("score", "<f4"),
        ("occluder", "<u4"),
    ]
)
"""An object in a window: its box, velocity in px/s, event count, score from 0 to 1, and the id of the
object that hides part of it, or 0."""


class Motion(NamedTuple):
    """An affine velocity field in px/s.

    At (dx, dy) px from the image centre it is (vx + xx·dx + xy·dy, vy + yx·dx + yy·dy).
    """

    vx: float = 0.0
    vy: float = 0.0
    xx: float = 0.0
    xy: float = 0.0
    yx: float = 0.0
    yy: float = 0.0


@dataclass(frozen=True)
class Span:
    """The events of the half-open time range [t_start, t_end), in time order, on the sensor, never empty."""

    t_start: int
    t_end: int
    events: np.ndarray


@dataclass(frozen=True)
class Window(Span):
    """A segmented span. Its arrays are the caller's to keep."""

    labels: np.ndarray
    """uint32 for each event: 0 for background, else the object's id."""
    vx: np.ndarray
    """float32 for each event, px/s: its object's motion, or the background's at that place."""
    vy: np.ndarray
    objects: np.ndarray
    """OBJECT_DTYPE rows. Each has a field as an attribute too: `window.objects[0].vx`."""
    ego: Motion
    """The background's motion."""
    mask: np.ndarray | None = None
    """With `masks=True`: uint32 (H, W) object ids."""
    ownership: np.ndarray | None = None
    """With `masks=True`, from a method that has it: float32 (H, W), 0 on an owned border and outside
    objects, falling to −10 inside."""
