"""The one event layout that evrt works on, and the conversion of a caller's arrays to it."""

import numpy as np

from evrt.errors import InputError

EVENT_DTYPE = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])

Sensor = tuple[int, int]
"""Width and height in pixels."""

MAX_SENSOR_SIDE = 8192


def check_sensor(sensor: Sensor) -> Sensor:
    """The sensor as two plain integers, or an InputError."""
    width, height = sensor
    if not (0 < width <= MAX_SENSOR_SIDE and 0 < height <= MAX_SENSOR_SIDE):
        raise InputError(f"A sensor of {width}x{height} is refused: each side is 1 to {MAX_SENSOR_SIDE}.")
    return int(width), int(height)


def as_events(array: np.ndarray) -> np.ndarray:
    """A contiguous EVENT_DTYPE array of the caller's events; the array itself where it already is one."""
    if array.dtype == EVENT_DTYPE:
        return np.ascontiguousarray(array)
    events = np.empty(len(array), EVENT_DTYPE)
    for name in "txy":
        events[name] = array[name]
    events["p"] = array["p"] > 0
    return events
