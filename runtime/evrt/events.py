"""The one event layout that evrt works on, and the conversion of other arrays to it."""

import operator
from collections.abc import Iterable, Sequence

import numpy as np

from evrt import native
from evrt.errors import InputError

EVENT_DTYPE = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])

Sensor = tuple[int, int]
"""Width and height in pixels."""

MAX_SENSOR_SIDE = 8192
OFF_SENSOR = 65535
"""Stands for a coordinate that 16 bits cannot hold, which would otherwise wrap on to the sensor."""

TIME_UNITS_NS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}

_SPELLINGS = {
    "t": ("t", "timestamp", "timestamps", "ts", "time", "times", "time_stamp", "stamp"),
    "x": ("x", "xs", "col", "column", "x_pos", "pos_x", "x_coordinate", "x_coord", "x_addr"),
    "y": ("y", "ys", "row", "y_pos", "pos_y", "y_coordinate", "y_coord", "y_addr"),
    "p": ("p", "on", "polarity", "polarities", "pol", "ps", "is_on"),
}


def check_sensor(sensor: Sensor) -> Sensor:
    """The sensor as two plain integers, or an InputError."""
    try:
        width, height = map(operator.index, sensor)
    except (TypeError, ValueError):
        raise InputError(f"A sensor is (width, height) in whole pixels, not {sensor!r}.") from None
    if not (0 < width <= MAX_SENSOR_SIDE and 0 < height <= MAX_SENSOR_SIDE):
        raise InputError(f"A sensor of {width}x{height} is refused: each side is 1 to {MAX_SENSOR_SIDE}.")
    return width, height


def check_time_unit(unit: str) -> str:
    if unit not in TIME_UNITS_NS:
        raise InputError(f"{unit!r} is not a time unit: choose from {', '.join(TIME_UNITS_NS)}.")
    return unit


def match_fields(names: Iterable[str]) -> dict[str, str]:
    """Which of the names stand for t, x, y and p, in any letter case. Fields with no name are left out."""
    lowered = {name.lower(): name for name in names}
    return {
        field: lowered[found]
        for field, spellings in _SPELLINGS.items()
        if (found := next((spelling for spelling in spellings if spelling in lowered), None))
    }


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())


def pixels(values: np.ndarray) -> np.ndarray:
    """Coordinates as uint16: the nearest pixel, or OFF_SENSOR."""
    converted = np.empty(len(values), [("x", "<u2")])
    _convert({"x": values}, converted)
    return converted["x"]


def pack_events(
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    dtype: np.dtype = EVENT_DTYPE,
    unit: str = "us",
    offset_us: int = 0,
) -> np.ndarray:
    """Columns as one array, in which further fields of `dtype` are left unset.

    Decimals go to the nearest pixel and microsecond, and whole nanoseconds are rounded down.
    """
    events = np.empty(len(t), dtype)
    _convert({"t": t, "x": x, "y": y, "p": p}, events, unit, offset_us)
    return events


def _convert(
    columns: dict[str, np.ndarray], records: np.ndarray, unit: str = "us", offset_us: int = 0
) -> None:
    if not len(records):
        return
    library, ffi, unit_ns = native.library("decode"), native.ffi, TIME_UNITS_NS[check_time_unit(unit)]
    columns = {field: _as_numbers(field, values, len(records)) for field, values in columns.items()}
    rows = [
        (
            *(field.encode(), values.dtype.kind.encode(), values.itemsize),
            *(ffi.cast("void*", array.ctypes.data) for array in (values, records[field])),
            *(values.strides[0], records.itemsize, unit_ns, offset_us),
        )
        for field, values in columns.items()
    ]
    refused = library.evrt_convert_columns(rows, len(rows), len(records))
    if refused == b"t":
        extreme = columns["t"][np.abs(columns["t"] * 1.0).argmax()]
        raise InputError(f"An event's time is {extreme:g} {unit}, which no clock gives.")
    if refused == b"p":
        odd = columns["p"][~np.isin(columns["p"], (-1, 0, 1))][0]
        raise InputError(f"An event's polarity is {odd}, but must be bool, 0/1 or ±1.")


def _as_numbers(field: str, values: np.ndarray, count: int) -> np.ndarray:
    """The column in a type that C has."""
    kind = values.dtype.kind
    if kind not in ("biuf" if field == "p" else "iuf"):
        raise InputError(f"The events' {field} must be numbers, not {values.dtype}.")
    if values.shape != (count,):
        raise InputError(f"The events' {field} has the shape {values.shape}, for {count:,} events.")
    is_odd_float = kind == "f" and values.itemsize not in (4, 8)
    return values.astype(np.float64 if is_odd_float else values.dtype.newbyteorder("="), copy=False)


def as_events(array: np.ndarray, time_unit: str | None = None) -> np.ndarray:
    """A contiguous EVENT_DTYPE array of the caller's events; the array itself where it already is one.

    Times are microseconds unless `time_unit` says otherwise; without it, times with a fraction are refused.
    """
    if not isinstance(array, np.ndarray) or array.dtype.names is None or array.ndim > 1:
        given = f"{array.dtype} {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
        raise InputError(
            f"Events are a one-dimensional NumPy structured array with fields t, x, y and p, not {given}.\n"
            "Make one with np.empty(count, evrt.EVENT_DTYPE)."
        )
    array = np.atleast_1d(array)
    if array.dtype == EVENT_DTYPE and time_unit in (None, "us"):
        return np.ascontiguousarray(array)
    names = array.dtype.names or ()
    fields = match_fields(names)
    if missing := [field for field in "txyp" if field not in fields or array[fields[field]].ndim != 1]:
        raise InputError(f"These events have no field {' or '.join(missing)}: they have {', '.join(names)}.")
    t, x, y, p = (array[fields[field]] for field in "txyp")
    events = pack_events(t, x, y, p, unit=time_unit or "us")
    if time_unit is None and not is_whole(t):
        raise InputError(
            "Event times are whole microseconds, but these have fractions.\n"
            "If they are seconds, convert them: np.rint(t * 1e6).astype(np.int64)."
        )
    return events


def join_events(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """A new array of the given ones, end to end. As plain bytes, since NumPy would copy field by field."""
    if not arrays:
        return np.empty(0, EVENT_DTYPE)
    return np.concatenate([opaque(array) for array in arrays]).view(arrays[0].dtype)


def opaque(records: np.ndarray) -> np.ndarray:
    """A view without fields, which NumPy copies, masks and reorders several times as fast."""
    return records.view(f"V{records.itemsize}")
