"""Writes the HDF5 result, a batch of windows at a time. docs/results.md describes the layout."""

import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from evrt.events import EVENT_DTYPE, Sensor
from evrt.results import OBJECT_DTYPE, Motion, Window

FORMAT_VERSION = 1

WINDOW_ROW = np.dtype(
    [(name, "<i8") for name in ("t_start", "t_end", "first_event", "events")]
    + [(name, "<f4") for name in Motion._fields]
)
OBJECT_ROW = np.dtype([("window", "<i8"), *OBJECT_DTYPE.descr])

_EVENTS_A_CHUNK = 2**16
_ROWS_A_CHUNK = 512


class ResultWriter:
    def __init__(self, path: Path, sensor: Sensor, masks: bool) -> None:
        self._disk = _Disk(path, "w+")
        self._file = h5py.File(self._disk, "w")
        self._file.attrs.update(format_version=FORMAT_VERSION, width=sensor[0], height=sensor[1])
        kinds = [*EVENT_DTYPE.descr, ("label", "<u4"), ("vx", "<f4"), ("vy", "<f4")]
        self._events = [
            _Rows(self._file, f"events/{name}", np.zeros(_EVENTS_A_CHUNK, dtype)) for name, dtype, *_ in kinds
        ]
        self._windows = _Rows(self._file, "windows", np.zeros(_ROWS_A_CHUNK, WINDOW_ROW))
        self._objects = _Rows(self._file, "objects", np.zeros(_ROWS_A_CHUNK, OBJECT_ROW))
        self._frames = [
            _Rows(self._file, name, np.zeros((1, *sensor[::-1]), dtype), compress=True)
            for name, dtype in ((("masks", "<u4"), ("ownership", "<f4")) if masks else ())
        ]

    def write(self, windows: Sequence[Window]) -> None:
        rows, objects = [], []
        for index, window in enumerate(windows, self._windows.count):
            events = window.events
            rows.append((window.t_start, window.t_end, self._events[0].count, len(events), *window.ego))
            objects += [(index, *row) for row in window.objects.tolist()]
            columns = events["t"], events["x"], events["y"], events["p"], window.labels, window.vx, window.vy
            for dataset, column in zip(self._events, columns, strict=True):
                dataset.append(column)
            for dataset, frame in zip(self._frames, (window.mask, window.ownership), strict=False):
                dataset.append(np.zeros((1, 1, 1)) if frame is None else frame[np.newaxis])
        self._windows.append(np.array(rows, WINDOW_ROW))
        self._objects.append(np.array(objects, OBJECT_ROW))
        self._disk.check()

    def annotate(self, **attributes: Any) -> None:
        self._file.attrs.update(attributes)

    def close(self) -> None:
        with self._disk, self._file:
            for dataset in *self._events, self._windows, self._objects:
                dataset.finish()
        self._disk.check()


class _Rows:
    """A dataset that grows by whole chunks, handed to HDF5 as bytes. Through h5py's indexing, a result
    takes twice as long."""

    def __init__(self, file: h5py.File, name: str, chunk: np.ndarray, compress: bool = False) -> None:
        self.count = 0
        self._chunk, self._compress = chunk, compress
        row = chunk.shape[1:]
        self._id = file.create_dataset(
            name,
            (0, *row),
            chunk.dtype,
            maxshape=(None, *row),
            chunks=chunk.shape,
            compression="gzip" if compress else None,
        ).id

    def append(self, rows: np.ndarray) -> None:
        while len(rows):
            filled = self.count % len(self._chunk)
            part, rows = rows[: len(self._chunk) - filled], rows[len(self._chunk) - filled :]
            self._chunk[filled : filled + len(part)] = part
            self.count += len(part)
            if filled + len(part) == len(self._chunk):
                self._store(len(self._chunk))

    def finish(self) -> None:
        if filled := self.count % len(self._chunk):
            self._chunk[filled:] = 0
            self._store(filled)

    def _store(self, filled: int) -> None:
        row, data = self._chunk.shape[1:], self._chunk.view(np.uint8).data
        self._id.set_extent((self.count, *row))
        corner = self.count - filled, *(0 for _ in row)
        self._id.write_direct_chunk(corner, zlib.compress(data, 1) if self._compress else data)


class _Disk(io.FileIO):
    """Keeps a failed write from HDF5, which can neither close its file nor exit cleanly after one."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = self._error or error
            return 0

    def check(self) -> None:
        if self._error:
            raise self._error
