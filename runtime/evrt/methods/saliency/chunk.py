"""The events around one frame, and how well a motion explains them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evrt import cmax
from evrt.device import Buffer, Device
from evrt.events import EVENT_DTYPE, Sensor, opaque
from evrt.methods.saliency.cells import EVERYWHERE, Box
from evrt.methods.saliency.frames import Frame
from evrt.methods.saliency.kernels import get, put, put_events, run
from evrt.methods.saliency.sharpness import Sharpness
from evrt.results import Motion

_LEAST_CAPACITY = 45_000  # A busier chunk is thinned to this, or to two events a cell.
_FIT_EVENTS, _SEARCH_EVENTS = 2048, 8192  # More do not make an object's velocity any better.
_PRIOR_EVENTS = 6


def velocity(motion: Motion, x: Any, y: Any, sensor: Sensor) -> np.ndarray:
    """A motion's (vx, vy) at some places."""
    dx, dy = x - np.float32((sensor[0] - 1) / 2), y - np.float32((sensor[1] - 1) / 2)
    return np.array(
        [motion.vx + motion.xx * dx + motion.xy * dy, motion.vy + motion.yx * dx + motion.yy * dy]
    )


@dataclass(frozen=True)
class Evidence:
    """How much better than the background's a motion explains the events that it takes to each cell."""

    gains: np.ndarray
    """The sum of the events' log likelihood ratios."""
    counts: np.ndarray
    level: np.ndarray
    """The mean ratio around the cell, shrunk towards 0 where there are few events."""


class Chunk:
    """Maps are (rows, columns), over cells of `cell` px at the middle of the frame's window."""

    def __init__(self, device: Device, sensor: Sensor, length_us: int) -> None:
        self.device, self.sensor, self.length_us = device, sensor, length_us
        self.cell = 2 * max(1, round(math.sqrt(sensor[0] * sensor[1]) / 400))
        self.shape = rows, columns = math.ceil(sensor[1] / self.cell), math.ceil(sensor[0] / self.cell)
        self.y, self.x = (np.indices(self.shape, np.float32) + 0.5) * self.cell - 0.5
        self.frame: Frame | None = None
        self.events = np.empty(0, EVENT_DTYPE)
        self.background = Motion()
        self._capacity = capacity = max(_LEAST_CAPACITY, 2 * rows * columns)
        self._upload = device.buffer(capacity, EVENT_DTYPE)
        self._points, self._other_points = (device.buffer((4, capacity), np.float32) for _ in range(2))
        self._support, self._baseline = (device.buffer(capacity, np.float32) for _ in range(2))
        self._marks, self._cells = device.buffer(capacity, np.uint8), device.buffer(self.shape, np.uint8)
        self._pixel_counts = device.buffer(sensor[::-1], np.int32)
        canvas_columns, canvas_rows = (1 << (7 * side // 5).bit_length() for side in (columns, rows))
        self._focus = {
            "list": device.buffer((capacity, 6), np.float32),
            "listed": device.buffer(1, np.int32),
            "canvas": device.buffer((2, canvas_rows, canvas_columns, 4), np.int32),
            "canvas_columns": canvas_columns,
            "canvas_rows": canvas_rows,
        }
        self._totals = device.buffer((2, rows + 12, columns + 12), np.int32)
        self._across = device.buffer(self._totals.host.shape, np.float32)
        self._maps = device.buffer((3, rows, columns), np.float32)
        self._sharpness = Sharpness(device, rows * columns)
        self._fitter = cmax.MotionFitter(device, sensor)
        self._object_fitter = cmax.MotionFitter(device, sensor, tile=max(sensor))
        self._crop_fitters: dict[int, cmax.MotionFitter] = {}

    def load(self, frame: Frame, background: Motion | None = None) -> None:
        """Take a frame's events, without those of hot pixels. The background is fitted unless it is given."""
        if frame is self.frame:
            return
        self.frame, self._t_frame = frame, frame.t_middle
        reach_us = self.length_us // 2 + 1
        events = frame.events(frame.t_middle - reach_us, frame.t_middle + reach_us)
        t_start, t_end = int(events["t"][0]), int(events["t"][-1]) + 1
        self._start, self.seconds = (t_start - frame.t_middle) / 1e6, (t_end - t_start) / 1e6
        events = _thinned(events, self._capacity)
        fields = self._fill(self._points, events)
        run(self.device, "mark_hot_events", self._upload, fields, self._pixel_counts, self._marks)
        self.events = _picked(events, get(self.device, self._marks)[: len(events)] == 0)
        self.fields = self._fill(self._points, self.events)
        tiles = [self.events[axis] // (8 * self.cell) for axis in "yx"]
        down, across = (math.ceil(side / 8) for side in self.shape)
        counts = np.bincount(tiles[0].astype(int) * across + tiles[1], minlength=down * across)
        self.usual_density = float(np.median(counts)) * down * across / self.x.size
        """Events a cell in the median part of the image: its noise, or its texture."""
        self.set_background(background or self._fitter.fit(self._upload, len(self.events), 6))

    def set_background(self, motion: Motion) -> None:
        self.background = motion
        self._measure(motion, EVERYWHERE, self._baseline)
        support = get(self.device, self._baseline)[: len(self.events)]
        mean = float(np.maximum(support, 0).sum()) / max(len(support), 1)
        self.blurred = support <= mean
        """The events that the background's motion does not bring into focus."""
        # Added to every density, so that an event that nothing explains favours no motion.
        self._floor = 0.1 + 0.5 * mean

    def field(self, motion: Motion, cells: Any = ...) -> np.ndarray:
        """A motion's (vx, vy) at some cells."""
        return velocity(motion, self.x[cells], self.y[cells], self.sensor)

    def evidence(self, motion: Motion, box: Box = EVERYWHERE) -> Evidence:
        """From the events that the motion takes into a box of cells."""
        focus = self._measure(motion, box, self._support)
        supports = self._support, self._baseline, self._floor, _PRIOR_EVENTS
        run(
            self.device, "gather_gains", self.fields, focus, *supports, self._totals, self._across, self._maps
        )
        return Evidence(*get(self.device, self._maps))

    def under(self, cells: np.ndarray, motion: Motion, events: np.ndarray | None = None) -> np.ndarray:
        """Whether the motion takes each event, of the chunk unless given, to one of these cells."""
        put(self.device, self._cells, cells)
        if events is None:
            return self._sample(self.fields, motion)
        parts = np.split(events, range(self._capacity, len(events), self._capacity))
        return np.concatenate([self._sample(self._fill(self._other_points, part), motion) for part in parts])

    def fit(self, picked: np.ndarray, guess: Motion | None) -> Motion:
        """The velocity of some of the events: from a guess, or else from a search over all."""
        events = _thinned(_picked(self.events, picked), _FIT_EVENTS if guess else _SEARCH_EVENTS)
        put_events(self.device, self._upload, events)
        return self._object_fitter.fit(self._upload, len(events), guess=guess)

    def fit_turning(self, picked: np.ndarray, guess: Motion) -> Motion:
        """Their velocity, zoom and roll. A fitter judges those by its whole image, so it is given a crop."""
        events = _thinned(_picked(self.events, picked), _SEARCH_EVENTS).copy()
        if not len(events):
            return guess
        low, high = (np.array([end(events[axis]) for axis in "xy"], int) for end in (np.min, np.max))
        side = 1 << int(max(high - low) + 16).bit_length()
        corner = (low + high - side) // 2
        for axis, shift in zip("xy", corner, strict=True):
            events[axis] = events[axis].astype(int) - shift
        if side not in self._crop_fitters:
            self._crop_fitters[side] = cmax.MotionFitter(self.device, (side, side), tile=max(side // 8, 8))
        put_events(self.device, self._upload, events)
        motion = guess
        for _ in range(2):
            motion = self._crop_fitters[side].fit(self._upload, len(events), 4, guess=motion)
        x, y = (np.array(self.sensor) - 1) / 2 - corner
        vx, vy = velocity(motion, x, y, (side, side)).tolist()
        return motion._replace(vx=vx, vy=vy)

    def sharpness(self, picked: np.ndarray, motion: Motion) -> np.ndarray:
        """The sharpness map of the image of some events under a motion."""
        fields = self._fill(self._other_points, _picked(self.events, picked))
        run(self.device, "focus_events", fields, motion._asdict(), self._totals, self._maps)
        return get(self.device, self._sharpness(self._maps, *self.shape[::-1])).reshape(self.shape)

    def _fill(self, points: Buffer, events: np.ndarray) -> dict[str, Any]:
        """An evrt_chunk of some events, whose records stay in the upload buffer."""
        sizes = dict(zip(("width", "height", "rows", "columns"), (*self.sensor, *self.shape), strict=True))
        fields = {
            "points": points,
            "capacity": self._capacity,
            "count": len(events),
            "cell": self.cell,
            **sizes,
        }
        fields |= {"start": self._start, "seconds": self.seconds}
        put_events(self.device, self._upload, events)
        run(self.device, "fill_chunk", self._upload, self._t_frame, fields)
        return fields

    def _measure(self, motion: Motion, box: Box, support: Buffer) -> dict[str, Any]:
        top, bottom, _ = box[0].indices(self.shape[0])
        left, right, _ = box[1].indices(self.shape[1])
        focus = {**self._focus, "left": left, "top": top, "right": right, "bottom": bottom}
        run(self.device, "event_support", self.fields, motion._asdict(), focus, support)
        return focus

    def _sample(self, fields: dict[str, Any], motion: Motion) -> np.ndarray:
        run(self.device, "sample_map", fields, motion._asdict(), self._cells, self._marks)
        return get(self.device, self._marks)[: fields["count"]] > 0


def _picked(events: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return opaque(events).compress(mask).view(EVENT_DTYPE)


def _thinned(events: np.ndarray, most: int) -> np.ndarray:
    if len(events) <= most:
        return events
    return opaque(events).take(np.arange(most) * len(events) // most).view(EVENT_DTYPE)
