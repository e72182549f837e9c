"""Images and the motion of an array of events, on the CPU."""

import math
import threading
from functools import cache
from typing import Any

import numpy as np

from evrt import native
from evrt.cmax import MotionEstimator
from evrt.device.base import Buffer
from evrt.device.cpu import CpuDevice
from evrt.errors import InputError
from evrt.events import Sensor, as_events, check_sensor, opaque
from evrt.results import Motion

MAX_BINS = 2**16
_FASTEST = float(np.finfo(np.float32).max)
_local = threading.local()


@cache
def _device() -> CpuDevice:
    return CpuDevice()


def _draw(
    name: str, events: np.ndarray, sensor: Sensor, planes: tuple[int, ...], *options: Any
) -> np.ndarray:
    """Call an op directly, since making a step would take longer than a small call does."""
    width, height = check_sensor(sensor)
    events = as_events(events)
    image = np.empty((*planes, height, width), np.float32)
    op = getattr(native.library("ops"), name)
    ffi = native.ffi
    unordered = ffi.new("int32_t[2]")
    # With this many events, a second thread saves more than a second image costs.
    many = len(events) > 20_000 + image.size // 4
    spare = ffi.from_buffer("float[]", np.empty_like(image)) if many else ffi.NULL

    def attempt(events: np.ndarray) -> bool:
        times = events["t"]
        first, last = (times.item(0), times.item(-1)) if len(times) else (0, 0)
        run = ffi.from_buffer(events), len(events), width, height, first, last - first, unordered, spare
        op(_device().queue, run, *options, ffi.from_buffer("float[]", image))
        return not (unordered[0] or unordered[1])

    if not attempt(events):
        attempt(_in_time_order(events))
    return image


def _in_time_order(events: np.ndarray) -> np.ndarray:
    return opaque(events)[np.argsort(events["t"], kind="stable")].view(events.dtype)


def voxel_grid(events: np.ndarray, sensor: Sensor, bins: int = 5) -> np.ndarray:
    """float32 (bins, H, W). Each event's ±1 is shared linearly between two bins, with the first event's time
    at the first bin and the last event's at the last. Not normalised."""
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= MAX_BINS:
        raise InputError(f"A voxel grid has a whole number of bins, from 1 to {MAX_BINS:,}, not {bins!r}.")
    return _draw("evrt_voxel_grid", events, sensor, (bins,), bins)


def time_surface(events: np.ndarray, sensor: Sensor, decay_us: float | None = None) -> np.ndarray:
    """float32 (H, W): each pixel's last time, from 0 at the first event to 1 at the last; 0 where none fired.

    With `decay_us`: the sign of each pixel's last event, fading linearly to 0 at twice that age.
    """
    if decay_us is not None and not decay_us > 0:
        raise InputError(f"decay_us must be above 0, not {decay_us!r}.")
    return _draw("evrt_time_surface", events, sensor, (), decay_us or 0)


def warp(events: np.ndarray, sensor: Sensor, velocity: tuple[float, float] = (0, 0)) -> np.ndarray:
    """float32 (H, W). Each event adds 1, bilinearly, where it was at the first event's time if it moves at
    `velocity` px/s. What leaves the sensor is dropped."""
    try:
        vx, vy = map(float, velocity)
    except (TypeError, ValueError):
        vx = vy = math.nan
    if not abs(vx) + abs(vy) < _FASTEST:
        raise InputError(f"A velocity is two finite numbers, (vx, vy) in px/s, not {velocity!r}.")
    return _draw("evrt_warp", events, sensor, (), vx, vy)


def estimate_motion(events: np.ndarray, sensor: Sensor, model: int = 2) -> Motion:
    """The motion that makes most of the image sharpest, up to ±3,000 px/s on each axis.

    `model` is its degrees of freedom: 2 (translation), 4 (with zoom and roll) or 6 (affine).
    """
    sensor, events = check_sensor(sensor), as_events(events)
    if (events["t"][1:] < events["t"][:-1]).any():
        events = _in_time_order(events)
    fitter = getattr(_local, "fitter", None)
    if fitter is None or fitter.sensor != sensor:
        fitter = _local.fitter = MotionEstimator(_device(), sensor)
    return fitter.fit(Buffer(events, events.ctypes.data), len(events), model)
