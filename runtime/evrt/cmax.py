"""Contrast maximisation (CMax), as steps on a device.

A fit is a fixed list of Newton steps, so that it can be captured in a CUDA graph.
"""

import bisect
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from evrt import native
from evrt.device import Buffer, Device, Step
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.results import Motion

SUMS = 12
"""Numbers that `evrt_contrast` sums for each group."""
FIXED_ONE = 2**16
"""1, in those sums."""
LEAST_BACKGROUND_SPAN = 0.25
"""A motion that only a smaller share of the image shows is an object's."""

_CONTRAST = 2  # Its place among the sums.
_CLEARLY_SHARPER = 1.03
_UNIT_US = 10_000  # On cells of 2 px the search then reaches 3,200 px/s.
_MOST_POINTS = 32_768


def motion_buffer(device: Device) -> Buffer:
    """Six numbers of a motion, and the share of the image that it spans."""
    return device.buffer(7, np.float32)


def point_list(device: Device, capacity: int) -> Buffer:
    """Four planes: x, y, t and, as int32, the group. OFF points come first, and ON points last."""
    return device.buffer((4, capacity), np.float32)


def to_motion(numbers: np.ndarray, unit_us: float, scale: float = 1) -> Motion:
    """A kernel's motion, on an image shrunk by `scale`, in sensor px/s."""
    vx, vy, *shape = (numbers[:6] * (1e6 / unit_us)).tolist()
    return Motion(vx * scale, vy * scale, *shape)


def event_run(events: Buffer, times: np.ndarray, sensor: Sensor, first: int = 0) -> dict[str, Any]:
    """An EvrtEvents for the events of a buffer from number `first` on, whose sorted times are given."""
    return {
        "events": events.rows(first),
        "count": len(times),
        "width": sensor[0],
        "height": sensor[1],
        "t_first": int(times[0]) if len(times) else 0,
        "duration": int(times[-1] - times[0]) if len(times) else 0,
        "unordered": None,
        "spare": None,
    }


class PointSet:
    """Points on a device, with the memory that a fit needs. Groups are tiles unless their number is given."""

    def __init__(
        self,
        device: Device,
        size: Sensor,
        capacity: int,
        finest_cell: float,
        groups: int | None = None,
        tile: int | None = None,
    ) -> None:
        width, height = size
        tile = tile or 32 * max(1, round(math.sqrt(width * height) / 300))
        groups = groups or math.ceil(width / tile) * math.ceil(height / tile)
        canvas = native.library("ops", device.build, "ops").evrt_canvas_size(width, height, finest_cell)
        self.device = device
        sums = device.buffer((2 * groups + 2, SUMS), np.int64)
        self.sums = sums.rows(0, groups)
        self.fields: dict[str, Any] = {
            "points": point_list(device, capacity),
            "capacity": capacity,
            "counts": device.buffer(32, np.int32),
            "canvas": device.buffer(canvas, np.int32),
            "sums": sums,
            "work": device.buffer(320, np.int64),
            "spread": device.buffer(1, np.float32),
            "width": width,
            "height": height,
            "tile": tile,
            "groups": groups,
        }

    def center(self, by_group: bool = False) -> Step:
        return self.device.kernel("center_points", self.fields, by_group)

    def search(self, motion: Buffer) -> Step:
        return self.device.kernel("fit_search", self.fields, 2, motion)

    def climb(self, motion: Buffer, cells: Iterable[float], freedoms: int) -> list[Step]:
        """A Newton step at each cell size."""
        return [
            step
            for cell in cells
            for step in (
                self.device.kernel("contrast", self.fields, motion, False, cell),
                self.device.kernel("fit_step", self.fields, freedoms, cell, motion),
            )
        ]

    def contest(
        self, motion: Buffer, ours: list[Step], rival: Buffer, theirs: list[Step], least_span: float = 0
    ) -> list[Step]:
        """Run two climbs that end on the same points and cell, and leave the better result in `motion`."""
        sums = self.device.buffer(self.sums.host.shape, np.int64)
        choose = self.device.kernel("fit_choose", self.fields, sums, rival, least_span, motion)
        return [*ours, self.device.copy(sums, self.sums), *theirs, choose]


class MotionFitter:
    """Fits one motion to a run of events, from rest to ±3,200 px/s on each axis. Call it within `active()`.

    Each square of `tile` px has about one vote, so the fit follows most of the image. For the events of one
    object, make the whole sensor one tile.
    """

    def __init__(self, device: Device, sensor: Sensor, tile: int | None = None) -> None:
        self.device, self.sensor = device, sensor
        self.points = PointSet(device, sensor, _MOST_POINTS, finest_cell=1, tile=tile)
        self.motion, self.rival = motion_buffer(device), motion_buffer(device)
        self.span = 0.0
        """The share of the image that the tiles which agree with the last fit span."""
        self.contrast = 0.0
        """The last fit's contrast, to compare it with another of the same events."""

    def fit(self, events: Buffer, count: int, freedoms: int = 2, guess: Motion | None = None) -> Motion:
        """The motion of the first `count` events of an uploaded buffer, which are in time order.

        With a `guess` there is no search: it is refined, and must be right to a few px over the events' time.
        """
        if freedoms not in (2, 4, 6):
            raise InputError(f"A motion model has 2, 4 or 6 degrees of freedom, not {freedoms!r}.")
        times = events.host["t"][:count]
        self.span = self.contrast = 0.0
        if count < 2 or times[0] == times[-1]:
            return guess or Motion()
        points, motion, rival = self.points, self.motion, self.rival
        middle, duration = int(times[count // 2]), int(times[-1] - times[0])

        def take(span_us: float, most: int) -> list[Step]:
            start = min(max(middle - span_us / 2, times[0]), times[-1] - span_us)
            first, end = bisect.bisect_left(times, start), bisect.bisect_right(times, start + span_us)
            run = event_run(events, times[first:end], self.sensor, first)
            taken = min(end - first, most)
            return [self.device.kernel("take_points", run, taken, _UNIT_US, points.fields), points.center()]

        def widen(guess: Buffer, span_us: float) -> list[Step]:
            """An error that a cell forgives over a short time shows, and is mended, over a longer one."""
            steps: list[Step] = []
            while span_us < duration / 1.5:
                steps += [*take(span_us, _MOST_POINTS // 4), *points.climb(guess, (4, 2), freedoms)]
                span_us *= 2
            return [*steps, *take(duration, _MOST_POINTS // 2), *points.climb(guess, (4, 4, 2, 2), freedoms)]

        if guess is None:
            # The search needs a busy 10 ms. A stream with none is slow, and rest is near enough.
            from_rest = [self.device.zero(motion), *widen(motion, duration / 2)]
            searched = [*take(_UNIT_US, _MOST_POINTS), points.search(rival), *widen(rival, _UNIT_US)]
            steps = points.contest(motion, from_rest, rival, searched)
            steps += [*take(duration, _MOST_POINTS), *points.climb(motion, (2, 1.5, 1.5), freedoms)]
        else:
            motion.host[:6] = np.multiply(guess, _UNIT_US / 1e6)
            self.device.upload(motion)
            steps = [*take(duration, _MOST_POINTS // 4), *points.climb(motion, (3, 2, 2, 2), freedoms)]
        for step in steps:
            step()
        self.device.download(motion)
        self.device.download(points.sums)
        self.device.wait()
        self.span, self.contrast = float(motion.host[6]), points.sums.host[:, _CONTRAST].sum() / FIXED_ONE
        return to_motion(motion.host, _UNIT_US)


class MotionEstimator:
    """Fits the motion of most of the image or, if the events show only a small part of it, that part's."""

    def __init__(self, device: Device, sensor: Sensor) -> None:
        self.sensor = sensor
        self._tiled, self._whole = MotionFitter(device, sensor), MotionFitter(device, sensor, max(sensor))

    def fit(self, events: Buffer, count: int, freedoms: int = 2) -> Motion:
        """As `MotionFitter.fit`."""
        motion = self._tiled.fit(events, count, freedoms)
        if self._tiled.span >= LEAST_BACKGROUND_SPAN:
            return motion
        # The tiles that cut the fringe of a lone object outvote its core, and can lead the fit away.
        shift = self._whole.fit(events, count)
        return motion if self._tiled.contrast > _CLEARLY_SHARPER * self._whole.contrast else shift
