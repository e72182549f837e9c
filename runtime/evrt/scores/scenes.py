"""Any ground truth as scenes, for `train` and `adapt`."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import evrt
from evrt.errors import EvrtWarning, InputError
from evrt.events import Sensor, join_events
from evrt.methods.ownership.inputs import default_scale
from evrt.scenes import Scene, ownership_field
from evrt.scores.boxes import read_boxes
from evrt.scores.datasets import find_sequences
from evrt.scores.evimo import Masks, read_masks
from evrt.scores.truth import blaming, box_file, holds_masks, label_from_masks, read_labelled

_MASKS_A_SCENE = 120  # Two seconds of EVIMO2, whose masks and fields then take 180 MB.
_LONGEST_GAP_US = 70_000  # Between masks. A shorter one leaves a hole, such as real streams have.


def load_scenes(
    path: str | os.PathLike[str], sensor: Sensor | None = None, time_unit: str | None = None
) -> Iterator[Scene]:
    """The scenes of a labelled recording, of a sequence of a data set, or of all those in a folder.

    A sequence comes in pieces, in time order, without the stretches for which it has no ground truth.
    """
    path = Path(path)
    sequences = find_sequences(path) if path.is_dir() else [path]
    if not sequences:
        raise InputError(f"{path} holds no recording with ground truth. `evrt simulate` makes some.")
    for sequence in sequences:
        with blaming(sequence):
            if holds_masks(sequence) or sequence.is_dir():
                yield from _pieces(sequence, sensor, time_unit)
            else:
                yield read_labelled(sequence, sensor, time_unit)


def _pieces(path: Path, sensor: Sensor | None, time_unit: str | None) -> Iterator[Scene]:
    boxes = None if holds_masks(path) else box_file(path)
    if not boxes:
        masks = read_masks(path)
        sensor = masks.read(0).shape[::-1]
    recording = evrt.read(path, sensor=sensor, time_unit=time_unit)
    sensor, events = recording.sensor, join_events(list(recording))
    if boxes:
        message = f"{path} has only boxes, so all that lies in a box is taken to move."
        warnings.warn(message, EvrtWarning, stacklevel=2)
        masks = _filled(read_boxes(boxes), sensor)
    truth = label_from_masks(masks, events, sensor)
    assert truth.spans is not None
    gaps = np.flatnonzero(np.diff(masks.times) > _LONGEST_GAP_US) + 1
    for run in np.split(np.arange(len(masks.times)), gaps):
        for frames in np.array_split(run, -(-len(run) // _MASKS_A_SCENE)):
            span = slice(truth.spans[frames[0], 0], truth.spans[frames[-1], 1])
            known = truth.labels[span] >= 0
            if known.any():
                dense = () if boxes else (masks.times[frames], *_dense(masks, frames.tolist(), sensor))
                yield Scene(sensor, events[span][known], truth.labels[span][known], None, *dense)


def _dense(masks: Masks, frames: list[int], sensor: Sensor) -> tuple[np.ndarray, np.ndarray | None]:
    """These masks, and their ownership fields if depth tells who owns a border."""
    ids = np.stack([masks.read(frame) for frame in frames])
    fields = np.empty(ids.shape, np.float32)
    for row, frame in enumerate(frames):
        if (nearness := masks.nearness(frame)) is None or nearness.shape != ids[row].shape:
            return ids, None
        fields[row] = ownership_field(ids[row], nearness, 10 * default_scale(sensor))
    return ids, fields


def _filled(boxes: np.ndarray, sensor: Sensor) -> Masks:
    times = np.unique(boxes[:, 0])

    def read(index: int) -> np.ndarray:
        mask = np.zeros(sensor[::-1], np.uint8)
        for x_min, y_min, x_max, y_max in boxes[boxes[:, 0] == times[index], 1:].clip(0):
            mask[y_min : y_max + 1, x_min : x_max + 1] = 1
        return mask

    return Masks(times, read)
