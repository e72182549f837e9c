"""The members of a zip archive that has lost the directory at its end, as a cut .npz has."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

_HEADER = struct.Struct("<4s4xH8xI4xHH")
_PIECE_BYTES = 1 << 16


def members(path: Path) -> dict[str, Callable[[], IO[bytes]]]:
    """A way to open each member that has begun. The last one ends where the file does."""
    found: dict[str, Callable[[], IO[bytes]]] = {}
    with path.open("rb") as file:
        while len(header := file.read(_HEADER.size)) == _HEADER.size and header.startswith(b"PK\3\4"):
            _, method, size, name_size, extra_size = _HEADER.unpack(header)
            name, extra = file.read(name_size).decode(errors="replace"), file.read(extra_size)
            if size == 0xFFFFFFFF:  # Zip64
                size = int.from_bytes(extra[12:20], "little")
            found[name] = partial(_open, path, file.tell(), method != zipfile.ZIP_STORED)
            if not size or file.tell() + size > path.stat().st_size:  # A size is filled in afterwards.
                break
            file.seek(size, io.SEEK_CUR)
    return found


def _open(path: Path, start: int, is_packed: bool) -> IO[bytes]:
    file = path.open("rb")
    file.seek(start)
    return io.BufferedReader(_Inflated(file)) if is_packed else file


class _Inflated(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._start = file, file.tell()
        self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, space: Any) -> int:
        data = b""
        while not data and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_PIECE_BYTES)
            data = self._inflater.decompress(packed, len(space))
            if not packed:
                break
        space[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        target = offset + self._position * (whence == io.SEEK_CUR)
        if target < self._position:
            self._file.seek(self._start)
            self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while self._position < target and self.read(min(target - self._position, _PIECE_BYTES)):
            pass
        return self._position

    def close(self) -> None:
        self._file.close()
        super().close()
