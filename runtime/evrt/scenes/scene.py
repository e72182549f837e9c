"""Events with their ground truth, and their file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evrt import native
from evrt.errors import InputError
from evrt.events import Sensor, pack_events

FORMAT_VERSION = 1
_OPTIONAL = "velocities", "frame_times", "masks", "ownership"


@dataclass(frozen=True)
class Scene:
    sensor: Sensor
    events: np.ndarray
    labels: np.ndarray
    """For each event: 0 for background, else its object's id. In a simulated scene a higher id is nearer."""
    velocities: np.ndarray | None = None
    """float32 (N, 2): each event's true image velocity in px/s, and NaN for noise."""
    frame_times: np.ndarray | None = None
    """int64 (F,): the times of `masks` and `ownership`."""
    masks: np.ndarray | None = None
    """uint8 (F, H, W): the id of the moving object that each pixel shows."""
    ownership: np.ndarray | None = None
    """float32 (F, H, W): see `ownership_field`."""

    def save(self, path: str | Path) -> None:
        """Write an .npz that `evrt infer`, `eval` and `train` all read."""
        arrays = {name: self.events[name] for name in "txyp"}
        arrays |= {name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None}
        header = {"scene_version": FORMAT_VERSION, "width": self.sensor[0], "height": self.sensor[1]}
        with open(path, "wb") as file:
            np.savez_compressed(file, label=self.labels, **header, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: str | Path) -> "Scene":
        """Read a file that `save` wrote."""
        with np.load(path) as arrays:
            if arrays.get("scene_version", FORMAT_VERSION) > FORMAT_VERSION:
                raise InputError(f"The scene {path} comes from a newer evrt. Upgrade evrt.")
            return cls(
                (int(arrays["width"]), int(arrays["height"])),
                pack_events(*(arrays[name] for name in "txyp")),
                arrays["label"],
                *(arrays.get(name) for name in _OPTIONAL),
            )


def ownership_field(mask: np.ndarray, nearness: np.ndarray | None = None, reach_px: int = 10) -> np.ndarray:
    """Inside each object of a mask: 0 on the borders that it owns, falling to −10 at `reach_px` from them.

    The nearer side owns a border. Without `nearness`, a higher id is nearer.
    """
    mask = np.ascontiguousarray(mask, np.uint8)
    nearness = np.ascontiguousarray(mask if nearness is None else nearness, np.float32)
    field = np.empty(mask.shape, np.float32)
    pointer = native.ffi.from_buffer
    native.library("scene").evrt_ownership_field(
        pointer("uint8_t[]", mask),
        pointer("float[]", nearness),
        *mask.shape[::-1],
        reach_px,
        pointer("float[]", field),
    )
    return field
