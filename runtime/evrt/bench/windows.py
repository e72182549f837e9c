"""Whole windows of both methods, from events to labels."""

from typing import NamedTuple

import numpy as np

from evrt import profiler
from evrt.bench.race import OURS, Row, insist
from evrt.device import Device
from evrt.events import EVENT_DTYPE, Sensor, join_events
from evrt.methods.saliency.benchmark import time_frames
from evrt.scenes import Scene
from evrt.segmenter import Segmenter

_MOST_EVENTS, _TIMED_WINDOWS = 5_000_000, 300
_LEAST_IOU = 0.5


class Load(NamedTuple):
    sensor: Sensor
    million_events_s: float
    scale: int | None = None

    def __str__(self) -> str:
        scale = f", scale={self.scale}" if self.scale else ""
        return "{}x{}, {:g} Mev/s{}".format(*self.sensor, self.million_events_s, scale)


def stream(scene: Scene, load: Load) -> tuple[np.ndarray, np.ndarray]:
    """The start of a scene, stretched to the load's sensor and rate, and which events are an object's."""
    growth = load.million_events_s * np.ptp(scene.events["t"]) / len(scene.events)
    marked = np.empty(len(scene.events), [*EVENT_DTYPE.descr, ("moving", "?")])
    marked[list("txyp")], marked["moving"] = scene.events, scene.labels > 0
    pieces = profiler.stretched(marked[: int(_MOST_EVENTS / growth)], scene.sensor, load.sensor, growth)
    marked = join_events(list(pieces))
    return marked[list("txyp")].astype(EVENT_DTYPE), marked["moving"]


def window_row(device: Device, scene: Scene, load: Load) -> Row:
    events, moving = stream(scene, load)
    segmenter = Segmenter(load.sensor, device=device, scale=load.scale)
    found = np.concatenate([window.labels > 0 for window in segmenter.run([events])])
    insist(len(found) == len(events), OURS, f"the windows of {load}")
    scored = events["t"] >= events["t"][0] + 40_000
    iou = float(np.sum(found & moving & scored) / np.sum((found | moving) & scored))
    insist(iou >= _LEAST_IOU, OURS, f"the windows of {load}")

    # Without a timer, so that on a GPU each window is one graph.
    seconds: list[float] = []
    while len(seconds) < _TIMED_WINDOWS:
        segmenter.reset()
        seconds += np.diff([0, *(segmenter.busy_s for _ in segmenter.feed(events))]).tolist()
    p50, p99 = (np.percentile(seconds, (50, 99)) * 1000).tolist()
    factor = segmenter.window_us / 1e6 / float(np.mean(seconds))
    return Row("window", str(load), p50, details={"p99_ms": p99, "realtime_factor": factor, "event_iou": iou})


def saliency_row(device: Device) -> Row:
    frame = time_frames(device)
    return Row("saliency frame", "346x260", frame.frame_ms, details={"dino_ms": frame.dino_ms})
