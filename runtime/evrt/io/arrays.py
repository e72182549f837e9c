"""NumPy files: .npy, .npz (EV-IMO's too) and EVIMO2's folders. Nothing here can load a pickle."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from evrt.errors import InputError
from evrt.io import cut_zip
from evrt.io.columns import column_source, holds_events, positional_layout, separate_layout, single_layout
from evrt.io.source import Blocks, CutShort, Options, Source, choose_topic

_SKIP_BYTES = 1 << 18


class _StoredArray:
    """A .npy file or member, read by slices. Not a memory map, whose pages would count as memory in use."""

    def __init__(self, open_file: Callable[[], IO[bytes]]) -> None:
        self._open_file = open_file
        self._files = {0: (file := open_file())}
        try:
            read_header = (
                npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
            )
            self.shape, self._by_column, self.dtype = read_header(file)
        except (ValueError, SyntaxError, tokenize.TokenError) as error:
            raise CutShort("an array's header cannot be read") from error
        self._start = file.tell()

    def __getitem__(self, index: slice | tuple[slice, slice]) -> np.ndarray:
        """A range of rows, or of a matrix's columns; shorter than asked where the file is cut."""
        axis, span = (1, index[1]) if isinstance(index, tuple) else (0, index)
        start, stop, _ = span.indices(length := self.shape[axis])
        across = self.shape[:axis] + self.shape[axis + 1 :]
        lines = math.prod(across)
        if self._by_column == bool(axis):
            values = self._read(0, start * lines, (stop - start) * lines)
            run = values[: len(values) // lines * lines].reshape(-1, lines)
        else:
            parts = [self._read(line, line * length + start, stop - start) for line in range(lines)]
            whole = min(map(len, parts))
            run = np.array([part[:whole] for part in parts]).T
        return run.T if axis else run.reshape(-1, *across)

    def is_followed(self) -> bool:
        """Whether another array was saved to the same open file."""
        self._files[0].seek(self._start + math.prod(self.shape) * self.dtype.itemsize)
        return self._files[0].read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX

    def small_value(self) -> np.ndarray | None:
        if not 0 < (count := math.prod(self.shape)) <= 3 or self.dtype.hasobject:
            return None
        return values if len(values := self._read(0, 0, count)) == count else None

    def _read(self, line: int, first: int, count: int) -> np.ndarray:
        if self.dtype.hasobject:
            raise InputError(
                "Its events are pickled objects, which evrt never loads. Save them as plain arrays."
            )
        # A reader for each line, since a packed member can only be read forwards.
        file = self._files.get(line) or self._files.setdefault(line, self._open_file())
        file.seek(self._start + first * self.dtype.itemsize)
        data = file.read(count * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype, len(data) // self.dtype.itemsize)


def _is_cut_archive(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK" and not zipfile.is_zipfile(file)


def _begun_arrays(path: Path, stack: ExitStack) -> Iterator[tuple[str, _StoredArray]]:
    """The arrays of a cut archive that have their header."""

    def kept_open(opener: Callable[[], IO[bytes]]) -> IO[bytes]:
        return stack.enter_context(opener())

    for name, opener in cut_zip.members(path).items():
        with suppress(CutShort):
            yield name.removesuffix(".npy"), _StoredArray(partial(kept_open, opener))


def _then_cut(blocks: Callable[[], Blocks]) -> Blocks:
    yield from blocks()
    raise CutShort("its zip archive has no end")


@contextmanager
def _open_arrays(path: Path) -> Iterator[dict[str, _StoredArray]]:
    with ExitStack() as stack:

        def open_file(file: Path) -> IO[bytes]:
            return stack.enter_context(file.open("rb"))

        def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
            member: Any = stack.enter_context(archive.open(name))
            member.MAX_SEEK_READ = _SKIP_BYTES  # It would unpack 16 MB at a time to skip forwards.
            return member

        try:
            if _is_cut_archive(path):
                yield dict(_begun_arrays(path, stack))
                return
            if path.is_dir():
                openers = {
                    name: partial(open_file, path / f"dataset_events_{name}.npy") for name in ("t", "xy", "p")
                }
            elif open_file(path).read(2) == b"PK":
                archive = stack.enter_context(zipfile.ZipFile(path))
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                openers = {name.removesuffix(".npy"): partial(open_member, archive, name) for name in names}
            else:
                openers = {"events": partial(open_file, path)}
                if _StoredArray(openers["events"]).is_followed():
                    raise InputError("It holds several arrays, one after another. Save them joined as one.")
            yield {name: _StoredArray(opener) for name, opener in openers.items()}
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise CutShort(f"its zip archive is unreadable: {error}") from error


def open_source(path: Path, options: Options) -> Source:
    is_cut = _is_cut_archive(path)
    with _open_arrays(path) as arrays:
        layout, topic, topics = separate_layout(arrays) or positional_layout(arrays, options), None, []
        if layout is None:
            if "events" in arrays and holds_events(arrays["events"]):
                topic = "events"
            elif topics := [name for name, array in arrays.items() if holds_events(array)]:
                topic = choose_topic(topics, options.topic)
            elif is_cut:
                raise CutShort(f"its zip archive ends in {[*arrays][-1] if arrays else 'a header'}")
            else:
                raise InputError(_why_no_events(arrays))
            layout = single_layout(arrays, topic, options)
        small = {name: value for name, array in arrays.items() if (value := array.small_value()) is not None}
        mask_shape = arrays["mask"].shape if "mask" in arrays else ()
    unit = None
    if path.is_dir():
        format, unit = "EVIMO2", "s"
    else:
        format = "NumPy .npz" if is_cut or zipfile.is_zipfile(path) else "NumPy .npy"
    source = column_source(format, partial(_open_arrays, path), layout, options, small, unit)
    if source.sensor is None and len(mask_shape) == 3:
        source.sensor = mask_shape[2], mask_shape[1]  # EV-IMO's masks are as large as its sensor.
    if is_cut:
        source.blocks = partial(_then_cut, source.blocks)
    source.topic, source.topics = (topic if topics else None), topics
    return source


def _why_no_events(arrays: dict[str, _StoredArray]) -> str:
    if not arrays:
        return "It is a zip archive with no NumPy arrays. Unpack it, or save a spreadsheet as CSV."
    contents = ", ".join(
        f"{name} (a pickle, never loaded)" if array.dtype.hasobject else f"{name} {array.shape}"
        for name, array in list(arrays.items())[:8]
    )
    return f"It holds no events, only {contents}.\nSave plain arrays t, x, y and p, or one N×4 table."
