"""What text, NumPy and HDF5 files share: events as columns, whose order and time unit may be unstated."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from evrt.errors import InputError
from evrt.events import (
    EVENT_DTYPE,
    MAX_SENSOR_SIDE,
    TIME_UNITS_NS,
    Sensor,
    is_whole,
    match_fields,
    pack_events,
)
from evrt.io.source import LABELLED_DTYPE, Blocks, Columns, Options, Source

SAMPLE_ROWS = 2048
"""Enough to tell the columns apart, even where a thousand events share a time."""

_UNIT_SPELLINGS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "[uµμ]s|[uµμ]secs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanoseconds?",
}
_SIZE_PAIRS = ("sensor_size", "sensor_resolution", "sensor_shape", "sensor", "resolution", "dimensions")
_ORDERS = ("txyp", "xypt", "xytp", "tpxy", "ptxy", "pxyt")


def parse_unit(word: str) -> str | None:
    return next(
        (unit for unit, pattern in _UNIT_SPELLINGS.items() if re.fullmatch(pattern, word, re.I)), None
    )


def unit_in(name: str) -> str | None:
    """The unit in the name of a column that is known to be the time, such as "tms" or "[ns]"."""
    words = re.findall(r"[^\W_]+", name.lower())
    units = (parse_unit(re.sub(r"^(timestamp|time|t)(?=..)", "", word)) for word in words)
    return next(filter(None, units), None)


def named_columns(names: Iterable[str]) -> tuple[dict[str, str], str | None]:
    """Which names stand for t, x, y, p and label, and the unit in a name such as "Time (ms)"."""
    plain: dict[str, str] = {}
    units = {}
    for name in names:
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        words = [word for word in words if word not in ("event", "events", "px", "pixel", "pixels", "in")]
        words = [word for word in words if not word.isdigit()]
        if len(words) > 1 and (unit := parse_unit(words[-1])):
            units[name], words = unit, words[:-1]
        elif len(words) > 1 and words[0] in ("x", "y"):
            words = words[: 1 if words[1].startswith(("pos", "coord", "addr")) else None]
        first = plain.setdefault("_".join(words), name)
        if first != name and units.get(first) == "s" and units.get(name) in ("us", "ns"):
            raise InputError(
                f"Its time may be split between {first} and {name}.\n"
                "Add them into one column or, if one holds the whole time, remove the other."
            )
    fields = {field: plain[word] for field, word in match_fields(plain).items()}
    if label := plain.get("label") or plain.get("labels"):
        fields["label"] = label
    return fields, units.get(fields.get("t", ""))


def has_events(fields: Mapping[str, Any]) -> bool:
    return all(field in fields for field in "txyp")


def given_columns(given: str, width: int) -> tuple[dict[str, int], str]:
    """The index of each field in an order such as "x,y,p,t", and a note of it."""
    names = re.findall(r"[^\s,;]+", given) if re.search(r"[\s,;]", given) else list(given)
    fields, _ = named_columns(names)
    if not has_events(fields) or len(names) > width:
        raise InputError(
            f"--columns {given} does not fit its {width} columns. "
            "Name t, x, y and p once each, with _ for a column to skip."
        )
    return {field: names.index(name) for field, name in fields.items()}, f"{' '.join(names)}, given"


def counts_rows(values: np.ndarray) -> bool:
    """Whether a column is the row number that pandas and R put in front."""
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def unnamed_columns(sample: Mapping[int, np.ndarray]) -> tuple[dict[str, int], str]:
    """The index of each field, judged from the first values of each column, and a note of it."""
    if len(sample) == 5 and counts_rows(sample[min(sample)]):
        sample = {index: values for index, values in sample.items() if index != min(sample)}
    if len(sample) != 4:
        remedy = "\nIf they are among these, say where, as in --columns t,x,y,p,_" if len(sample) > 4 else ""
        raise InputError(
            f"It has {len(sample)} unnamed columns, and events have four: t, x, y and p.{remedy}"
        )
    ranks = {order: _rank(**dict(zip(order, sample.values(), strict=True))) for order in _ORDERS}
    best = max((rank for rank in ranks.values() if rank), default=None)
    orders = (
        [order for order, rank in ranks.items() if rank == best]
        if any(map(len, sample.values()))
        else ["txyp"]
    )
    if len(orders) > 1:
        cause = (
            f"Its unnamed columns could be {' or '.join(','.join(order) for order in orders)}."
            if best
            else "Its columns do not look like a time, x, y and a polarity of 0/1 or ±1."
        )
        raise InputError(f"{cause}\nGive their order, as in --columns t,x,y,p")
    return dict(zip(orders[0], sample, strict=True)), f"{' '.join(orders[0])}, inferred from the values"


def _rank(t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray) -> tuple[bool, ...] | None:
    """How well the columns suit these roles: the greater the better, or None where they cannot."""
    if not len(t) or np.isin(p, (-1, 0, 1)).mean() < 0.99:
        return None
    if min(((place >= 0) & (place < MAX_SENSOR_SIDE)).mean() for place in (x, y)) < 0.5:
        return None
    steps = np.diff(t.astype(np.float64))
    rises = int(np.count_nonzero(steps > 0))
    # Time climbs even where it is out of order, while a coordinate goes back and forth.
    stride = max(1, len(t) // 32)
    climbs = len(t) > 1 and (np.diff(t[::stride].astype(np.float64)) >= 0).mean() > 0.9
    return climbs, is_whole(x) and is_whole(y), rises > 0, bool((steps >= 0).all()), rises > 1


def table_source(
    format: str,
    columns: Callable[[Sequence[str]], Columns],
    sample_times: np.ndarray,
    options: Options,
    *,
    sensor: Sensor | None = None,
    stated_unit: str | None = None,
    offset: Any = 0,
    has_labels: bool = False,
    order_note: str | None = None,
) -> Source:
    """A source of `columns(fields)`. An unstated unit is judged on `sample_times`, the first of the file.

    `offset` is added to the times, and has their unit.
    """
    unit, note = (stated_unit, "stated by the file") if stated_unit else (options.time_unit, "given")
    must_stay_whole = unit is None and is_whole(sample_times)
    if unit is None:
        unit, note = _infer_unit(sample_times)
    # In float32, Unix seconds are whole numbers too, and must not pass for microseconds.
    _check_resolution(sample_times, "s" if must_stay_whole and (sample_times[:1] > 1e9).any() else unit)
    _check_order(sample_times)
    offset_us = _offset_us(offset, unit)

    def blocks(dtype: np.dtype) -> Blocks:
        for run, progress in columns(dtype.names or ()):
            if run["x"].dtype.kind == "f" and len(run["x"]) > 100 and _are_shares(run["x"], run["y"]):
                raise InputError(
                    "Its x and y are fractions of the image. Multiply them by the sensor's size."
                )
            events = pack_events(run["t"], run["x"], run["y"], run["p"], dtype, unit, offset_us)
            if must_stay_whole and not is_whole(run["t"]):
                raise InputError("Its first times are whole and later ones have decimals. Give --time-unit.")
            if "label" in run:
                events["label"] = run["label"]
            yield events, progress

    return Source(
        format,
        partial(blocks, EVENT_DTYPE),
        sensor,
        unit,
        note,
        labelled_blocks=partial(blocks, LABELLED_DTYPE) if has_labels else None,
        places=partial(columns, "xy"),
        columns=order_note,
    )


def _infer_unit(times: np.ndarray) -> tuple[str, str]:
    if times.dtype.kind not in "iuf":
        raise InputError(f"Its times are {times.dtype}, not numbers.")
    size = abs(float(np.median(times[:64]))) if len(times) else 0.0
    usual, kind = ("us", "whole numbers") if is_whole(times) else ("s", "decimals")
    # 1e20 ns after 1970 is the year 5138, and a thousandth of it is 1973: one unit alone fits a Unix time.
    for unit, unit_ns in TIME_UNITS_NS.items():
        if unit_ns <= TIME_UNITS_NS[usual] and size * unit_ns < 1e20:
            return unit, f"inferred from {kind if unit == usual else 'the size of the times'}"
    raise InputError(f"Its times are about {size:g}, which no clock gives in any unit.")


def _offset_us(offset: Any, unit: str) -> int:
    """A fraction of a microsecond or less would mean another unit, which nothing names."""
    scale = Fraction(TIME_UNITS_NS[unit], 1000)
    is_time = np.asarray(offset).dtype.kind in "iuf" and abs(float(offset) * scale) < 2**60
    if is_time and (scale > 1 or not offset % 1):
        return round(Fraction(np.asarray(offset).item()) * scale)
    raise InputError(f"Its t_offset is {offset}, which is no time in {unit}, the unit of its events.")


def _are_shares(x: np.ndarray, y: np.ndarray) -> bool:
    return all(np.abs(place).max() <= 1 and not is_whole(place) for place in (x, y))


def _check_order(times: np.ndarray) -> None:
    """Disorder that the conditioner would take for late events, and mend wrongly."""
    steps = np.diff(times.astype(np.float64))
    if np.count_nonzero(steps < 0) > 10 and not (steps > 0).any():
        raise InputError("Its newest events come first. Sort them by rising time.")
    if times.dtype.kind in "iu" and times.itemsize <= 2 and (steps < -(2 ** (8 * times.itemsize - 1))).any():
        raise InputError(f"Its times overflow their type, {times.dtype}. Export them again as int64.")


def _check_resolution(times: np.ndarray, unit: str) -> None:
    frozen = times.dtype.kind == "f" and len(times) > 10 and 1e9 < times[0] == times.min() == times.max()
    if frozen and float(times[0]) in (float(np.float32(times[0])), float(f"{times[0]:.5e}")):
        raise InputError(
            f"Its times are all {times[0]:g}: a spreadsheet or float32 has rounded their digits away.\n"
            "Export them again with every digit."
        )
    if times.dtype.kind == "f" and times.itemsize < 8 and len(times):
        step_ms = float(np.spacing(np.abs(times).min())) * TIME_UNITS_NS[unit] / 1e6
        if step_ms > 10:
            raise InputError(
                f"Its times are {times.dtype}, which at their size moves in steps of {step_ms:,.0f} ms.\n"
                "Export them again as float64 or as integers or, if the unit is misread, give --time-unit."
            )


def stated_sensor(values: Mapping[str, Any], x: np.ndarray, y: np.ndarray) -> Sensor | None:
    """The size that a file's attributes or small arrays state. `x` and `y` are of its first events."""
    names = {name.lower(): name for name in values}

    def sides(*keys: str) -> list[int]:
        """The first two numbers side by side, but none that is part of a name such as IMX636."""
        items = [item for key in keys if key in names for item in np.ravel(values[names[key]])[:3].tolist()]
        text = " ".join(
            item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items
        )
        pair = re.search(r"(?<![\w.])(-?\d+)(?:\.\d*)?[\s,;x×*]+(-?\d+)", text, re.I)
        return [int(side) for side in pair.groups()] if pair else []

    for keys in ("width", "height"), ("sensor_width", "sensor_height"), ("geometry",):
        if found := sides(*keys):
            pair = found[0], found[1]
            return fitted_sensor(pair, x, y) or pair if _misses(pair, x, y) > 1 + len(x) // 10 else pair
    # Scripts write a bare pair in either order, and cameras are wider than they are high.
    for key in _SIZE_PAIRS:
        if (found := sides(key)) and min(found) > 1:
            return fitted_sensor((max(found), min(found)), x, y)
    return None


def fitted_sensor(pair: Sensor, x: np.ndarray, y: np.ndarray) -> Sensor | None:
    """The pair, turned round if it then holds more of these events. If it misses many, it is no size."""
    best = min(pair, pair[::-1], key=lambda sensor: _misses(sensor, x, y))
    return best if _misses(best, x, y) <= 1 + len(x) // 10 else None


def _misses(sensor: Sensor, x: np.ndarray, y: np.ndarray) -> int:
    return int(np.count_nonzero((x >= sensor[0]) | (y >= sensor[1])))
