"""Writes the HDF5 result, a batch of windows at a time. docs/results.md describes the layout."""

import io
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

_EVENTS_A_CHUNK = 2**15
_ROWS_A_CHUNK = 512


class ResultWriter:
    def __init__(self, path: Path, sensor: Sensor, masks: bool) -> None:
        self._disk = _Disk(path, "w+")
        # Without a chunk cache, HDF5 writes from our arrays and does not copy them first.
        self._file = h5py.File(self._disk, "w", rdcc_nbytes=0)
        self._file.attrs.update(format_version=FORMAT_VERSION, width=sensor[0], height=sensor[1])
        self._masks = masks
        self._datasets: dict[str, h5py.Dataset] = {}
        self._events = self._windows = 0
        columns = {**{name: EVENT_DTYPE[name] for name in "txyp"}, "label": "<u4", "vx": "<f4", "vy": "<f4"}
        for name, dtype in columns.items():
            self._create(f"events/{name}", dtype, (_EVENTS_A_CHUNK,))
        self._create("windows", WINDOW_ROW, (_ROWS_A_CHUNK,))
        self._create("objects", OBJECT_ROW, (_ROWS_A_CHUNK,))
        if masks:
            for name, dtype in ("masks", "<u4"), ("ownership", "<f4"):
                self._create(name, dtype, (1, *sensor[::-1]), compression="gzip", compression_opts=1)

    def write(self, windows: Sequence[Window]) -> None:
        for name in "txyp":
            self._append(f"events/{name}", np.concatenate([window.events[name] for window in windows]))
        for name, field in ("label", "labels"), ("vx", "vx"), ("vy", "vy"):
            self._append(f"events/{name}", np.concatenate([getattr(window, field) for window in windows]))
        rows, objects = [], []
        for window in windows:
            rows.append((window.t_start, window.t_end, self._events, len(window.events), *window.ego))
            objects += [(self._windows, *row) for row in window.objects.tolist()]
            self._events += len(window.events)
            self._windows += 1
        self._append("windows", np.array(rows, WINDOW_ROW))
        self._append("objects", np.array(objects, OBJECT_ROW))
        if self._masks:
            for name, field in ("masks", "mask"), ("ownership", "ownership"):
                for index, window in enumerate(windows, self._windows - len(windows)):
                    self._datasets[name].resize(index + 1, axis=0)
                    if (frame := getattr(window, field)) is not None:
                        self._datasets[name][index] = frame
        self._disk.check()

    def annotate(self, **attributes: Any) -> None:
        self._file.attrs.update(attributes)

    def close(self) -> None:
        with self._disk:
            self._file.close()
        self._disk.check()

    def _create(self, name: str, dtype: Any, chunks: tuple[int, ...], **options: Any) -> None:
        frame = chunks[1:]
        self._datasets[name] = self._file.create_dataset(
            name, (0, *frame), dtype, maxshape=(None, *frame), chunks=chunks, **options
        )

    def _append(self, name: str, rows: np.ndarray) -> None:
        dataset = self._datasets[name]
        start = len(dataset)
        dataset.resize(start + len(rows), axis=0)
        dataset[start:] = rows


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
