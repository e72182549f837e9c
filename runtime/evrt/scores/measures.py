"""The scores, as plain functions of arrays.

Events are in time order. `labels` and `truth` hold 0 for background, else an object's id. A score that has
nothing to count is NaN.
"""

import math
from collections.abc import Iterable
from typing import SupportsFloat

import numpy as np

WARM_UP_US = 40_000
"""No method can know what moves before it has seen some motion, so pooled scores skip this long."""

BOX_SPAN_US = 20_000


def _ratio(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / float(whole) if whole else math.nan


def _settled(t: np.ndarray) -> slice:
    return slice(int(np.searchsorted(t, t[0] + WARM_UP_US)) if len(t) else 0, None)


def event_iou(t: np.ndarray, labels: np.ndarray, truth: np.ndarray) -> float:
    """Events both labelled and truly moving, over events that are either, after the first 40 ms.

    An event whose truth is negative, for unknown, is left out.
    """
    labels, truth = labels[_settled(t)], truth[_settled(t)]
    return iou((labels != 0) & (truth >= 0), truth > 0)


def false_share(t: np.ndarray, labels: np.ndarray) -> float:
    """The share of events labelled moving, after the first 40 ms, in a recording where nothing moves."""
    counted = labels[_settled(t)]
    return _ratio(np.count_nonzero(counted), len(counted))


def box_hits(events: np.ndarray, labels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether each box is hit. `boxes` has rows of (t_us, x_min, y_min, x_max, y_max), edges included.

    Of the events in the 20 ms before its time, at least 25 % of those inside the box are labelled moving, and
    more than half of those labelled moving lie inside it. A box with no event before it is left out.
    """
    t = np.ascontiguousarray(events["t"])
    hits = []
    for t_us, x_min, y_min, x_max, y_max in boxes:
        start, stop = np.searchsorted(t, (t_us - BOX_SPAN_US, t_us))
        if stop:
            x, y, moving = events["x"][start:stop], events["y"][start:stop], labels[start:stop] != 0
            inside = (x >= x_min) & (x <= x_max) & (y >= y_min) & (y <= y_max)
            both = np.count_nonzero(inside & moving)
            hits.append(4 * both >= np.count_nonzero(inside) and 2 * both > np.count_nonzero(moving))
    return np.array(hits, bool)


def iou(found: np.ndarray, true: np.ndarray) -> float:
    """Of two boolean arrays: where both hold, over where either does."""
    return _ratio(np.count_nonzero(found & true), np.count_nonzero(found | true))


def mean(values: Iterable[float]) -> float:
    """The mean of the values that are not NaN."""
    counted = [value for value in values if not math.isnan(value)]
    return _ratio(sum(counted), len(counted))


def object_boxes(x: np.ndarray, y: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """A row of (x_min, y_min, x_max, y_max) around the points of each id but 0."""
    members = (ids == each for each in np.unique(ids[ids != 0]))
    return np.array([(x[m].min(), y[m].min(), x[m].max(), y[m].max()) for m in members], int).reshape(-1, 4)


def detected(true_boxes: np.ndarray, found_boxes: np.ndarray) -> np.ndarray:
    """For each true box, whether a found box covers over half of it and lies more inside it than outside.

    Both have rows of (x_min, y_min, x_max, y_max), edges included.
    """

    def area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.maximum(high - low + 1, 0).prod(-1)

    true, found = true_boxes[:, None], found_boxes[None]
    both = area(np.maximum(true[..., :2], found[..., :2]), np.minimum(true[..., 2:], found[..., 2:]))
    larger = np.maximum(area(true[..., :2], true[..., 2:]), area(found[..., :2], found[..., 2:]))
    return np.asarray((2 * both > larger).any(1))


def id_switches(frames: Iterable[tuple[np.ndarray, np.ndarray]]) -> int:
    """How often a true object changes the id that over half of its events carry, given each frame's
    (labels, truth). A frame in which no id has that many leaves the object's id as it was."""
    last: dict[int, int] = {}
    switches = 0
    for labels, truth in frames:
        for true_id in np.unique(truth[truth != 0]):
            ids, counts = np.unique(labels[truth == true_id], return_counts=True)
            if (found := ids[counts.argmax()]) and 2 * counts.max() > counts.sum():
                switches += int(last.get(true_id, found) != found)
                last[true_id] = found
    return switches


def velocity_error(
    labels: np.ndarray, velocities: np.ndarray, truth: np.ndarray, true_velocities: np.ndarray
) -> float:
    """The mean distance between (N, 2) velocities and the true ones, in their unit, over the events that are
    both labelled and truly moving."""
    both = (labels != 0) & (truth > 0)
    errors = np.linalg.norm(velocities[both] - true_velocities[both], axis=1)
    return _ratio(errors.sum(dtype=float), len(errors))
