"""A result file, read back for scoring."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import numpy as np

from evrt.errors import InputError
from evrt.events import pack_events
from evrt.io.result import FORMAT_VERSION


class Result:
    """Events and labels are held in memory. Masks and velocities are read when they are asked for."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self.sensor = int(file.attrs["width"]), int(file.attrs["height"])
        self.t = file["events/t"][:]
        self.events = pack_events(self.t, *(file["events"][name][:] for name in "xyp"))
        self.labels = file["events/label"][:]
        self.window_ends, self._window_starts = file["windows"]["t_end"], file["windows"]["t_start"]
        self.window_spans = np.searchsorted(self.t, np.stack([self._window_starts, self.window_ends], 1))
        objects = file["objects"][:]
        self._object_windows = np.ascontiguousarray(objects["window"])
        x, y, w, h = (objects[name].astype(int) for name in "xywh")
        self._boxes = np.stack([x, y, x + w - 1, y + h - 1], 1)

    def velocities(self) -> np.ndarray:
        return np.stack([self._file["events/vx"][:], self._file["events/vy"][:]], 1)

    def boxes(self, t_us: int) -> np.ndarray:
        """(x_min, y_min, x_max, y_max) of the objects found in the window that leads up to this time."""
        window = self._window(t_us)
        if window is None:
            return self._boxes[:0]
        return self._boxes[slice(*np.searchsorted(self._object_windows, (window, window + 1)))]

    def mask(self, t_us: int) -> np.ndarray | None:
        """That window's dense ids, or None for a result that was written without them."""
        if "masks" not in self._file:
            return None
        window = self._window(t_us)
        return np.zeros(self.sensor[::-1], np.uint32) if window is None else self._file["masks"][window]

    def _window(self, t_us: int) -> int | None:
        index = int(np.searchsorted(self.window_ends, t_us))
        return index if index < len(self.window_ends) and self._window_starts[index] < t_us else None


@contextmanager
def open_result(path: Path) -> Iterator[Result]:
    remedy = "Give a file that `evrt infer` wrote, or leave out --truth to run and score a data set."
    if not path.is_file() or not h5py.is_hdf5(path):
        cause = "is not a result file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}.\n{remedy}")
    with ExitStack() as stack:
        try:
            file = stack.enter_context(h5py.File(path))
            result = Result(file) if file.attrs["format_version"] <= FORMAT_VERSION else None
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"{path} is not a whole result ({error}).\n{remedy}") from error
        if result is None:
            raise InputError(f"{path} comes from a newer evrt. Upgrade evrt.")
        if not len(result.events):
            raise InputError(f"{path} holds no events, so there is nothing to score.")
        yield result
