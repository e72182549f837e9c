"""Every score that a result and its ground truth allow."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evrt.errors import InputError
from evrt.scores import measures
from evrt.scores.boxes import read_boxes
from evrt.scores.result import Result, open_result
from evrt.scores.truth import UNKNOWN, Truth, blaming, box_file, load_truth

DEFINITIONS = {
    "event_iou": "events both labelled and truly moving, over events that are either, after the first 40 ms",
    "frame_event_iou": "the IoU of each frame's events, averaged over frames",
    "pixel_iou": "the IoU of the dense masks, over all pixels, averaged over frames",
    "fired_pixel_iou": "the IoU over the pixels that fired in each frame, averaged over frames",
    "two_class_iou": "the mean of that IoU and the background's, over the same pixels",
    "false_share": "the share of events labelled moving, after the first 40 ms, where nothing moves",
    "detection_rate": "the share of true boxes over half covered by a found box that is more inside than out",
    "box_hits": "boxes whose last 20 ms are 25 % labelled moving, and hold over half of all such labels",
    "boxes": "true boxes, leaving out any with no event before it",
    "id_switches": "changes in the id that over half of a true object's events carry, from frame to frame",
    "velocity_error": "px/s from the true velocity, averaged over events both labelled and truly moving",
}
COUNTS = ("box_hits", "boxes", "id_switches")

Scores = dict[str, float | int | None]
"""By the names of DEFINITIONS. None where a score applies and has nothing to count."""


def evaluate(result: str | os.PathLike[str], truth: str | os.PathLike[str] | None) -> Scores:
    """Score a result file. `truth` is a labelled .npz, a sequence of a data set, a file of boxes, or None
    where nothing moves."""
    with open_result(Path(result)) as found:
        if truth is None:
            scores = {"false_share": measures.false_share(found.t, found.labels)}
        elif boxes := box_file(Path(truth)):
            scores = _box_scores(found, read_boxes(boxes))
        else:
            with blaming(Path(truth)):
                scores = _label_scores(found, load_truth(Path(truth), found.events, found.sensor))
    return {
        name: None if math.isnan(scores[name]) else scores[name] for name in DEFINITIONS if name in scores
    }


def _box_scores(result: Result, boxes: np.ndarray) -> dict[str, float]:
    t = result.t
    if not ((boxes[:, 0] > t[0]) & (boxes[:, 0] <= t[-1] + measures.BOX_SPAN_US)).any():
        raise InputError(
            f"The boxes lie at {boxes[0, 0]} to {boxes[-1, 0]} µs, and the result at {t[0]} to {t[-1]} µs.\n"
            "Give boxes on the recording's clock: decimals are seconds and integers are microseconds."
        )
    boxes = boxes[boxes[:, 0] > t[0]]
    detected = [measures.detected(box[None, 1:], result.boxes(box[0]))[0] for box in boxes]
    scores = {"detection_rate": measures.mean(map(float, detected)), "boxes": len(boxes)}
    # A hit needs most of what is labelled to lie in one box, which two objects at once cannot both have.
    if len(np.unique(boxes[:, 0])) == len(boxes):
        scores["box_hits"] = int(measures.box_hits(result.events, result.labels, boxes).sum())
    return scores


def _label_scores(result: Result, truth: Truth) -> dict[str, float]:
    if not (truth.labels > 0).any():
        known = truth.labels != UNKNOWN
        return {"false_share": measures.false_share(result.t[known], result.labels[known])}
    frames = _frames(result, truth)
    scores = {"event_iou": measures.event_iou(result.t, result.labels, truth.labels)}
    each_frame = [dict(_frame_scores(result, truth, span)) for _, span in frames]
    scores |= {name: measures.mean(frame[name] for frame in each_frame) for name in each_frame[0]}
    if truth.has_ids:
        scores["id_switches"] = measures.id_switches((result.labels[s], truth.labels[s]) for _, s in frames)
    if truth.velocities is not None:
        scores["velocity_error"] = measures.velocity_error(
            result.labels, result.velocities(), truth.labels, truth.velocities
        )
    detected: list[bool] = []
    dense = []
    for t_us, boxes, mask in _true_objects(result, truth, frames):
        detected.extend(measures.detected(boxes, result.boxes(t_us)))
        if mask is not None and (found := result.mask(t_us)) is not None:
            dense.append(measures.iou(found != 0, mask != 0))
    if truth.has_ids:
        scores |= {"detection_rate": measures.mean(map(float, detected)), "boxes": len(detected)}
    if dense:
        scores["pixel_iou"] = measures.mean(dense)
    return scores


def _frames(result: Result, truth: Truth) -> list[tuple[int, slice]]:
    """Each frame's time and events: those that a true mask labels, or else a window's."""
    times = result.window_ends if truth.spans is None or truth.masks is None else truth.masks.times
    spans = result.window_spans if truth.spans is None else truth.spans
    return [(int(t), slice(*span)) for t, span in zip(times, spans, strict=True) if span[1] > span[0]]


def _frame_scores(result: Result, truth: Truth, span: slice) -> Iterator[tuple[str, float]]:
    events, found, true = result.events[span], result.labels[span] != 0, truth.labels[span] > 0
    yield "frame_event_iou", measures.iou(found, true)
    # A pixel moves when most of its events do.
    pixels = events["y"].astype(np.intp) * result.sensor[0] + events["x"]
    counts = np.bincount(pixels)
    found, true = ((2 * np.bincount(pixels, moving) > counts)[counts > 0] for moving in (found, true))
    moving = measures.iou(found, true)
    yield "fired_pixel_iou", moving
    yield "two_class_iou", measures.mean([moving, measures.iou(~found, ~true)])


def _true_objects(
    result: Result, truth: Truth, frames: list[tuple[int, slice]]
) -> Iterator[tuple[int, np.ndarray, np.ndarray | None]]:
    """Each frame's time, true boxes and true mask. Without masks, a box surrounds an object's events."""
    if truth.masks is None:
        for t_us, span in frames:
            events = result.events[span]
            yield t_us, measures.object_boxes(events["x"], events["y"], truth.labels[span]), None
        return
    for index, t_us in enumerate(truth.masks.times):
        if result.t[0] < t_us <= result.window_ends[-1]:
            mask = truth.masks.read(index)
            y, x = mask.nonzero()
            yield t_us, measures.object_boxes(x, y, mask[y, x]), mask
