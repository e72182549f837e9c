"""The scores, as plain functions of arrays.

Events are in time order. `labels` and `truth` hold 0 for background, else an object's id. A score that has
nothing to count is NaN.
"""

import math

import numpy as np

WARM_UP_US = 40_000
"""No method can know what moves before it has seen some motion, so pooled scores skip this long."""

BOX_SPAN_US = 20_000


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def _settled(t: np.ndarray) -> slice:
    return slice(int(np.searchsorted(t, t[0] + WARM_UP_US)) if len(t) else 0, None)


def event_iou(t: np.ndarray, labels: np.ndarray, truth: np.ndarray) -> float:
    """Events both labelled and truly moving, over events that are either, after the first 40 ms."""
    found, true = labels[_settled(t)] != 0, truth[_settled(t)] != 0
    return _ratio(np.count_nonzero(found & true), np.count_nonzero(found | true))


def false_share(t: np.ndarray, labels: np.ndarray) -> float:
    """The share of events labelled moving, after the first 40 ms, in a recording where nothing moves."""
    settled = labels[_settled(t)]
    return _ratio(np.count_nonzero(settled), len(settled))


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
