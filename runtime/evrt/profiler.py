"""Times the pipeline that `infer` runs, window by window and stage by stage."""

import json
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from evrt.errors import InputError
from evrt.events import Sensor, opaque
from evrt.segmenter import Segmenter
from evrt.timing import WINDOW, Record, Timer

FORMAT_VERSION = 1
OTHER = "other"
"""The part of a window that lies in no stage."""

_WARM_UP_WINDOWS, _WARM_UP_S = 10, 0.2
_EVENTS_AN_ARRAY = 2**19


@dataclass
class Profile:
    window_us: int
    warm_up_s: float = 0.0
    events: int = 0
    duration_us: int = 0
    busy_s: float = 0.0
    seconds: "defaultdict[str, array[float]]" = field(default_factory=lambda: defaultdict(lambda: array("d")))
    """For WINDOW and each stage, its time in each window in which it ran."""
    records: list[Record] = field(default_factory=list)
    """Every call, if a trace was asked for."""

    @property
    def latencies_ms(self) -> np.ndarray:
        return np.multiply(self.seconds[WINDOW], 1000)

    def figures(self) -> dict[str, Any]:
        latencies_ms = self.latencies_ms
        return {
            "format_version": FORMAT_VERSION,
            "windows": len(latencies_ms),
            "events": self.events,
            "duration_s": self.duration_us / 1e6,
            "realtime_factor": self.duration_us / 1e6 / self.busy_s,
            "latency_ms": _spread_ms(self.seconds[WINDOW]),
            "stages": {name: _spread_ms(times) for name, times in self.seconds.items() if name != WINDOW},
            "window_ms": self.window_us / 1000,
            "deadline_misses": int(np.count_nonzero(latencies_ms > self.window_us / 1000)),
            "warm_up_ms": self.warm_up_s * 1000,
            "peak_memory_mib": _peak_memory_mib(),
        }

    def trace(self) -> str:
        """Chrome's trace format, which Perfetto opens. Windows are on one track and stages on another."""
        origin = min(start for _, start, _ in self.records)
        tracks = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}
            for track, name in ((1, "windows"), (2, "stages"))
        ]
        slices = [
            {
                "ph": "X",
                "name": name,
                "pid": 1,
                "tid": 1 if name == WINDOW else 2,
                "ts": round((start - origin) * 1e6, 3),
                "dur": round(seconds * 1e6, 3),
            }
            for name, start, seconds in self.records
        ]
        return json.dumps({"displayTimeUnit": "ms", "traceEvents": tracks + slices})

    def add(self, records: Sequence[Record], windows: int) -> None:
        """The calls that led to some windows. A method that looks ahead may give several at once, and they
        share the time."""
        totals: defaultdict[str, float] = defaultdict(float)
        for name, _, seconds in records:
            totals[name] += seconds
        totals[OTHER] = max(0.0, 2 * totals[WINDOW] - sum(totals.values()))
        for name, seconds in totals.items():
            self.seconds[name].extend([seconds / windows] * windows)


def profile(
    segmenter: Segmenter,
    arrays: Iterable[np.ndarray],
    trace: bool = False,
    on_window: Callable[[], None] = lambda: None,
) -> Profile:
    """Warm up on the first windows, then time the whole stream from its start. Reading is not timed."""
    earlier_timer = segmenter.device.timer
    timer = segmenter.device.timer = earlier_timer or Timer()
    result = Profile(segmenter.window_us)
    try:
        start = perf_counter()
        arrays = _warm_up(segmenter, iter(arrays))
        result.warm_up_s = perf_counter() - start
        timer.take()
        first_us, records, windows = None, list[Record](), 0
        for window in segmenter.run(arrays):
            if new_records := timer.take():
                if windows:
                    result.add(records, windows)
                records, windows = new_records, 0
                result.records += new_records if trace else []
            windows += 1
            first_us = window.t_start if first_us is None else first_us
            result.events += len(window.events)
            result.duration_us = int(window.events["t"][-1]) + 1 - first_us
            on_window()
    finally:
        segmenter.device.timer = earlier_timer
    if not windows:
        raise InputError("There are no events to time. Check the input, and any --start, --end or --sensor.")
    result.add(records, windows)
    result.busy_s = segmenter.busy_s
    return result


def stretched(
    events: np.ndarray, sensor: Sensor, to: Sensor, growth: float | None = None
) -> Iterator[np.ndarray]:
    """The same view on a sensor of another size, with `growth` times the events or as many a pixel.
    Simulating a large sensor would take far longer than the profile."""
    chance, growth = np.random.default_rng(0), growth or math.prod(to) / math.prod(sensor)
    for indices in np.array_split(np.arange(len(events)), 1 + int(len(events) * growth) // _EVENTS_AN_ARRAY):
        copies = (growth + chance.random(len(indices))).astype(int)
        piece = opaque(events).take(indices.repeat(copies)).view(events.dtype)
        for axis, old, new in zip("xy", sensor, to, strict=True):
            piece[axis] = (piece[axis] + chance.random(len(piece))) * (new / old)
        yield piece


def _warm_up(segmenter: Segmenter, arrays: Iterator[np.ndarray]) -> Iterable[np.ndarray]:
    """Runs on the start of the stream, and gives the whole stream back."""
    first = list(islice(arrays, 1))
    deadline = perf_counter() + _WARM_UP_S
    for _ in islice(chain.from_iterable(map(segmenter.feed, first)), _WARM_UP_WINDOWS):
        if perf_counter() > deadline:
            break
    segmenter.reset()
    return chain(first, arrays)


def _spread_ms(seconds: Sequence[float]) -> dict[str, float]:
    p50, p99, most = np.percentile(seconds, (50, 99, 100)) * 1000
    return {"p50": float(p50), "p99": float(p99), "max": float(most), "mean": float(np.mean(seconds)) * 1000}


def _peak_memory_mib() -> float | None:
    # Not getrusage, whose peak includes that of the program that started this one.
    status = Path("/proc/self/status")
    peak = re.search(rb"VmHWM:\s*(\d+) kB", status.read_bytes()) if status.exists() else None
    return int(peak[1]) / 1024 if peak else None
