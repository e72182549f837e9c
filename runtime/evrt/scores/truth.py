"""Ground truth, in whichever form it comes, laid against a recording's events."""

import pickle
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import evrt
from evrt.errors import EvrtWarning, InputError
from evrt.events import Sensor, join_events
from evrt.scenes import Scene
from evrt.scores.boxes import holds_boxes
from evrt.scores.evimo import INFO, MASKS, Masks, read_masks

UNKNOWN = -1
MASK_REACH_US = 12_500
"""A mask labels the events that are nearest to it in time, up to half of EV-IMO's frame period away."""

_BOX_FILES = ("boundingbox.txt", "boxes.csv")
_DAMAGE = (ValueError, KeyError, IndexError, TypeError, AttributeError, EOFError)


@dataclass(frozen=True)
class Truth:
    labels: np.ndarray
    """int32 for each event: an object's id, 0 for background, or UNKNOWN."""
    has_ids: bool = True
    """False where the labels say only whether an event moves."""
    velocities: np.ndarray | None = None
    """(N, 2) px/s, for the events of objects."""
    masks: Masks | None = None
    spans: np.ndarray | None = None
    """Where the labels come from the masks: each mask's first event, and the one after its last."""


def _members(path: Path) -> set[str]:
    if not path.is_file() or not zipfile.is_zipfile(path):
        return set()
    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def holds_masks(path: Path) -> bool:
    """Whether this is a sequence of EV-IMO or EVIMO2."""
    return ((path / INFO).is_file() and (path / MASKS).is_file()) or {"mask", "meta"} <= _members(path)


def box_file(path: Path) -> Path | None:
    """The true boxes that this file or folder holds."""
    files = (path / name for name in _BOX_FILES) if path.is_dir() else [path]
    return next((file for file in files if file.is_file() and holds_boxes(file)), None)


def holds_truth(path: Path) -> bool:
    """Whether this is a recording with its own ground truth: a sequence of a data set, or a labelled .npz."""
    return holds_masks(path) or "label" in _members(path) or (path.is_dir() and bool(box_file(path)))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns what a damaged archive raises into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot use the ground truth in {path}: {error}") from error


def load_truth(path: Path, events: np.ndarray, sensor: Sensor) -> Truth:
    """What is true of these events, from a sequence with masks or from a recording with a `label`."""
    if holds_masks(path):
        return label_from_masks(read_masks(path), events, sensor)
    scene = read_labelled(path, sensor)
    times, total = np.ascontiguousarray(scene.events["t"]), len(scene.events)
    part = slice(np.searchsorted(times, events["t"][0]), np.searchsorted(times, events["t"][-1], "right"))
    if not all(np.array_equal(scene.events[name][part], events[name]) for name in "txy"):
        raise InputError(
            f"{path} labels other events than the result's ({total:,} against {len(events):,}).\n"
            "Give the truth of the recording that was segmented."
        )
    if len(events) < total:
        message = f"The result holds {len(events):,} of the {total:,} labelled events. Those are scored."
        warnings.warn(message, EvrtWarning, stacklevel=2)
    labels = scene.labels[part].astype(np.int32)
    if scene.masks is None or scene.frame_times is None:
        return Truth(labels, has_ids=len(np.unique(labels[labels != 0])) > 1)
    velocities = None if scene.velocities is None else scene.velocities[part]
    return Truth(labels, velocities=velocities, masks=Masks(scene.frame_times, scene.masks.__getitem__))


def read_labelled(path: Path, sensor: Sensor | None = None, time_unit: str | None = None) -> Scene:
    """A scene's file, or any recording with a `label` for each event."""
    if "scene_version" in _members(path):
        return Scene.load(path)
    recording = evrt.read(path, sensor=sensor, time_unit=time_unit)
    if not (blocks := list(recording.labelled())):
        raise InputError(f"{path} holds no events.")
    events, labels = (
        join_events([block[0] for block in blocks]),
        np.concatenate([block[1] for block in blocks]),
    )
    if (labels < 0).any():
        raise InputError(f"{path} has negative labels. Write 0 for background, and 1 or an id for the rest.")
    return Scene(recording.sensor, events, labels)


def label_from_masks(masks: Masks, events: np.ndarray, sensor: Sensor) -> Truth:
    middles = (masks.times[1:] + masks.times[:-1]) // 2
    starts, ends = masks.times - MASK_REACH_US, masks.times + MASK_REACH_US
    starts[1:], ends[:-1] = np.maximum(starts[1:], middles), np.minimum(ends[:-1], middles)
    spans = np.searchsorted(np.ascontiguousarray(events["t"]), np.stack([starts, ends], 1))
    labels = np.full(len(events), UNKNOWN, np.int32)
    filled = np.flatnonzero(spans[:, 1] > spans[:, 0]).tolist()
    if not filled:
        raise ValueError("no mask lies within the events' time. Give the truth of this recording.")
    for index in filled:
        mask, span = masks.read(index), slice(*spans[index])
        if mask.shape != sensor[::-1]:
            size = "{1}x{0}".format(*mask.shape)
            raise ValueError(f"they are {size}, and the sensor {sensor[0]}x{sensor[1]}. Use --sensor {size}.")
        labels[span] = mask[events["y"][span], events["x"][span]]
    return Truth(labels, masks=masks, spans=spans)
