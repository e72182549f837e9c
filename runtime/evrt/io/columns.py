"""Finds the events among the named arrays of a NumPy or HDF5 file, and reads them a run at a time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evrt.errors import InputError
from evrt.io.source import BLOCK_EVENTS, Columns, CutShort, Options, Source
from evrt.io.table import (
    SAMPLE_ROWS,
    given_columns,
    has_events,
    named_columns,
    parse_unit,
    stated_sensor,
    table_source,
    unnamed_columns,
)

Arrays = Mapping[str, Any]
"""Arrays on disk, which have `shape` and `dtype` and are read by slicing."""


@dataclass(frozen=True)
class Layout:
    places: dict[str, tuple[str, str | int | None]]
    """For each field: its array, and which field or column of that, if not the whole."""
    unit: str | None = None
    order_note: str | None = None
    transposed: bool = False
    """Whether a matrix has a row, not a column, for each field."""


def holds_events(array: Any) -> bool:
    """Whether one array could hold all four fields."""
    if array.dtype.names:
        return len(array.shape) == 1 and has_events(named_columns(array.dtype.names)[0])
    return array.dtype.kind in "iuf" and len(array.shape) == 2 and min(array.shape[1], max(array.shape)) >= 4


def separate_layout(arrays: Arrays) -> Layout | None:
    """The layout of an array for each field, or of one for both coordinates."""
    fields, unit = named_columns(arrays)
    places: dict[str, tuple[str, str | int | None]] = {field: (name, None) for field, name in fields.items()}
    for name in {"xy", "events_xy"} & arrays.keys():
        if arrays[name].shape[1:] == (2,):
            places |= {"x": (name, 0), "y": (name, 1)}
    if not has_events(places):
        return None
    if all(len(shape := arrays[name].shape) == 2 and shape[0] == 1 < shape[1] for name in fields.values()):
        return Layout({field: (name, 0) for field, name in fields.items()}, unit, transposed=True)  # MATLAB.
    return Layout(places, unit)


def positional_layout(arrays: Arrays, options: Options) -> Layout | None:
    """The layout of `np.savez(path, t, x, y, p)`, whose arrays have no names."""
    names = [f"arr_{index}" for index in range(len(arrays))]
    shapes = {array.shape for array in arrays.values()}
    if len(names) < 4 or set(names) != arrays.keys() or len(shapes) > 1 or len(shapes.pop()) != 1:
        return None
    indexes, note = _order([arrays[name][:SAMPLE_ROWS] for name in names], options)
    return Layout({field: (names[index], None) for field, index in indexes.items()}, None, note)


def single_layout(arrays: Arrays, name: str, options: Options) -> Layout:
    """The layout of one structured array or matrix, with any labels that lie beside it."""
    array = arrays[name]
    label = named_columns(arrays)[0].get("label")
    beside: dict[str, tuple[str, str | int | None]] = {"label": (label, None)} if label else {}
    if array.dtype.names:
        fields, unit = named_columns(array.dtype.names)
        return Layout(beside | {field: (name, part) for field, part in fields.items()}, unit)
    transposed = array.shape[0] == 4 < array.shape[1]
    if not transposed and array.shape[1] > 64:
        raise InputError(f"Its array has the shape {array.shape}, but a table of events is N×4.")
    sample = array[:, :SAMPLE_ROWS] if transposed else array[:SAMPLE_ROWS].T
    indexes, note = _order(sample, options)
    return Layout(beside | {field: (name, i) for field, i in indexes.items()}, None, note, transposed)


def _order(sample: Sequence[np.ndarray], options: Options) -> tuple[dict[str, int], str]:
    given = options.columns
    return given_columns(given, len(sample)) if given else unnamed_columns(dict(enumerate(sample)))


def column_source(
    format: str,
    open_arrays: Callable[[], AbstractContextManager[Arrays]],
    layout: Layout,
    options: Options,
    stated: Mapping[str, Any],
    unit: str | None = None,
) -> Source:
    """A source of the arrays. `stated` holds the file's attributes and small arrays, and `unit` is the one
    that its format prescribes."""

    def columns(fields: Sequence[str]) -> Columns:
        places = {field: layout.places[field] for field in fields}
        with open_arrays() as arrays:
            across = {name: layout.transposed and part is not None for name, part in places.values()}
            lengths = {name: arrays[name].shape[across[name]] for name in across}
            count = min(lengths.values())
            if count != max(lengths.values()):
                raise InputError(f"Its arrays differ in length: {lengths}.")
            start, step = 0, _run_length(arrays[layout.places["t"][0]])
            while start < count:
                rows = slice(start, min(start + step, count))
                try:
                    runs = {
                        name: arrays[name][:, rows].T if turned else arrays[name][rows]
                        for name, turned in across.items()
                    }
                except OSError:  # HDF5 gives nothing of a run that the file ends in.
                    if not (step := step // 2):
                        raise
                    continue
                whole = min(map(len, runs.values()))
                run = {field: _part(runs[name][:whole], part) for field, (name, part) in places.items()}
                yield run, rows.stop / count
                if (start := start + whole) < rows.stop:
                    raise CutShort(f"it should hold {count:,} events")

    with open_arrays() as arrays:
        label, part = layout.places.get("label", ("", ""))
        if part is None and arrays[label].shape in ((), (1,)):  # The class of the whole recording.
            layout = replace(layout, places={field: layout.places[field] for field in "txyp"})
        for name, part in layout.places.values():
            shape = arrays[name].shape
            if not shape or (part is None and shape[1:] not in ((), (1,))):
                raise InputError(
                    f"Its array {name} has the shape {shape}, but needs one value for each event."
                )
    first = next((run for run, _ in columns("txy")), dict.fromkeys("txy", np.empty(0, np.int64)))
    for key in "time_unit", "time_units", "unit", "units":
        for word in np.ravel(stated.get(key, ""))[:1].tolist():
            unit = parse_unit(word.decode(errors="replace") if isinstance(word, bytes) else str(word)) or unit
    return table_source(
        format,
        columns,
        first["t"],
        options,
        sensor=stated_sensor(stated, first["x"], first["y"]),
        stated_unit=unit or layout.unit,
        offset=np.ravel(stated.get("t_offset", 0))[0],
        has_labels="label" in layout.places,
        order_note=layout.order_note,
    )


def _run_length(array: Any) -> int:
    """Whole HDF5 chunks, so that none is unpacked twice."""
    chunk = (getattr(array, "chunks", None) or (1,))[0]
    return int(max(1, BLOCK_EVENTS // chunk) * chunk) if chunk <= 1 << 22 else 1 << 22


def _part(run: np.ndarray, part: str | int | None) -> np.ndarray:
    if part is None:
        return run.reshape(len(run))
    return run[part] if isinstance(part, str) else run[:, part]
