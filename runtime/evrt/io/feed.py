"""The bytes of a file or a pipe, for the formats that can be read from start to end."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase
from pathlib import Path

from evrt.errors import InputError

PIECE_BYTES = 1 << 19

Pieces = Iterator[tuple[bytes, float | None]]
"""Bytes, each with the share of the file read."""


class Feed:
    """A file, which can be read many times, or a pipe, which is read once and as it arrives."""

    def __init__(self, origin: Path | BufferedIOBase) -> None:
        self.origin = origin
        self._head = b""
        self._taken = False

    def head(self, is_enough: Callable[[bytes], object], most_bytes: int = 1 << 16) -> bytes:
        """The first bytes: of a file `most_bytes`, and of a pipe only as many as are enough."""
        if isinstance(self.origin, Path):
            with self.origin.open("rb") as file:
                return file.read(most_bytes)
        while (
            len(self._head) < most_bytes
            and not is_enough(self._head)
            and (more := self.origin.read1(most_bytes))
        ):
            self._head += more
        return self._head

    def pieces(self, start: int) -> Pieces:
        """Everything from an offset within the head."""
        if isinstance(self.origin, Path):
            size = self.origin.stat().st_size
            with self.origin.open("rb", buffering=0) as file:
                position = file.seek(start)
                while piece := file.read(PIECE_BYTES):
                    position += len(piece)
                    yield piece, position / max(size, position)
            return
        if self._taken:
            raise InputError("A pipe can be read only once.")
        self._taken = True
        yield self._head[start:], None
        while piece := self.origin.read1(PIECE_BYTES):
            yield piece, None
