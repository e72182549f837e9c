"""From a window's events to the background's motion and the network's input. Training uses this too."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evrt import native
from evrt.cmax import LEAST_BACKGROUND_SPAN, PointSet, motion_buffer, point_list
from evrt.device import Device, Step
from evrt.errors import InputError
from evrt.events import EVENT_DTYPE, Sensor, opaque
from evrt.results import Span

WINDOW_US = 10_000
"""The window that models are trained on, and the default."""
CELL = 4
"""Canvas px along a cell of the network's output."""
SLOTS = 8
"""Windows that the history holds."""

_FRAME_DTYPE = np.dtype([("t_start", "i8"), ("count", "i4"), ("elapsed", "f4")])
_LEAST_SLOT_POINTS, _PIXELS_A_SLOT_POINT = 12_288, 7
_BACKGROUND_POINTS_A_PIXEL = 3 / 32  # Any sparser, and too few of them meet to show the motion.


@dataclass(frozen=True)
class Encoding:
    """How events become a network's input."""

    channels: int
    stride: int
    """Canvas px along an input entry."""
    multiple: int
    """The canvas is padded, right and below, to a multiple of this."""
    compensate: bool


ENCODINGS = {
    "motion": Encoding(48, CELL, 16, compensate=True),
    "motion-uncompensated": Encoding(48, CELL, 16, compensate=False),
    "surface": Encoding(1, 1, 32, compensate=False),
    "two-surfaces": Encoding(2, 1, 32, compensate=False),
}


def default_scale(sensor: Sensor) -> int:
    """Sensors up to about 400×375 keep their size. Larger ones are halved, or shrunk more to fit 640×390."""
    pixels = sensor[0] * sensor[1]
    return 1 if pixels <= 150_000 else max(2, math.ceil(math.sqrt(pixels / 250_000)))


class Inputs:
    """The buffers of one stream, and the stages that fill `features` and `motion` from a loaded window."""

    def __init__(self, device: Device, sensor: Sensor, encoding: str, window_us: int, scale: int) -> None:
        if encoding not in ENCODINGS:
            raise InputError(f"This model's input, '{encoding}', is unknown to this evrt. Upgrade evrt.")
        self.device, self.encoding, self.window_us, self.scale = device, ENCODINGS[encoding], window_us, scale
        self.size = width, height = math.ceil(sensor[0] / scale), math.ceil(sensor[1] / scale)
        self.slot_points = max(_LEAST_SLOT_POINTS, width * height // _PIXELS_A_SLOT_POINT)
        """Events that the history keeps of each window."""
        padded = [math.ceil(side / self.encoding.multiple) * self.encoding.multiple for side in self.size]
        self.columns, self.rows = padded[0] // CELL, padded[1] // CELL
        stride = self.encoding.stride
        shape = 1, self.encoding.channels, padded[1] // stride, padded[0] // stride
        self.features = device.buffer(shape, np.float32)
        self.motion = motion_buffer(device)
        self.frame = device.buffer(1, _FRAME_DTYPE)
        self.events = device.buffer(1 << 16, EVENT_DTYPE)
        native.library("ops", device.build, "ops")
        self._history = device.buffer(native.ffi.sizeof("EvrtHistory"), np.uint8)
        self._points = point_list(device, SLOTS * self.slot_points)
        self._activity = device.buffer((height + 2, width + 2), np.int32)
        self._moving = device.buffer((self.rows, self.columns), np.int32)
        self._latest = device.buffer(shape[2:], np.int32)
        self._t_start: int | None = None

    @property
    def stream(self) -> dict[str, Any]:
        """The EvrtStream that the method's kernels take."""
        return {
            "events": self.events,
            "frame": self.frame,
            "history": self._history,
            "points": self._points,
            "activity": self._activity,
            "moving": self._moving,
            "capacity": self.slot_points,
            "window_us": self.window_us,
            "scale": self.scale,
            "width": self.size[0],
            "height": self.size[1],
            "columns": self.columns,
            "rows": self.rows,
            "compensate": self.encoding.compensate,
        }

    def grow(self, count: int) -> bool:
        """Make room for a window of that many events. If this returns True, earlier steps are out of date."""
        if count <= len(self.events.host):
            return False
        self.events = self.device.buffer(1 << count.bit_length(), EVENT_DTYPE)
        return True

    def elapsed(self, span: Span) -> float:
        """Windows since the start of the last one that was loaded."""
        return 1 if self._t_start is None else max(1, (span.t_start - self._t_start) / self.window_us)

    def load(self, span: Span) -> None:
        count = len(span.events)
        self.frame.host[0] = span.t_start, count, self.elapsed(span)
        self._t_start = span.t_start
        opaque(self.events.host)[:count] = opaque(span.events)
        self.device.upload(self.frame)
        self.device.upload(self.events, count)

    def reset(self) -> None:
        self._t_start = None
        for buffer in self._history, self._activity, self._moving, self._latest, self.motion:
            self.device.zero(buffer)()

    def stages(self) -> dict[str, list[Step]]:
        remember = self.device.kernel("remember", self.stream)
        return {"history": [remember], "background": self._background(), "features": [self._features()]}

    def _background(self) -> list[Step]:
        """Refine the last window's motion, and let a fresh search challenge it."""
        device, stream, motion = self.device, self.stream, self.motion
        points = PointSet(device, self.size, SLOTS * self.slot_points, finest_cell=2)
        rival, tile_points = (
            motion_buffer(device),
            round(points.fields["tile"] ** 2 * _BACKGROUND_POINTS_A_PIXEL),
        )

        def take(newest_only: bool, most: int) -> list[Step]:
            return [
                device.kernel("background_points", stream, newest_only, most, points.fields),
                points.center(),
            ]

        return [
            *take(True, tile_points // 2),
            points.search(rival),
            *points.climb(rival, (4, 2), freedoms=2),
            *take(False, tile_points),
            *points.contest(
                motion,
                points.climb(motion, (2, 2), freedoms=6),
                rival,
                points.climb(rival, (4, 2, 2), freedoms=6),
                LEAST_BACKGROUND_SPAN,
            ),
            device.kernel("stabilize", stream, motion),
        ]

    def _features(self) -> Step:
        device, channels = self.device, self.encoding.channels
        if self.encoding.stride == 1:
            return device.kernel("surface_features", self.stream, self._latest, channels, self.features)
        cells = (self.columns + 2) * (self.rows + 2)
        counts, work = device.buffer(40 * cells, np.int32), device.buffer(16 * cells, np.float32)
        return device.kernel("motion_features", self.stream, counts, work, self.features)
