"""Reading ahead, to find the sensor's size, without parsing the file twice."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from evrt.events import EVENT_DTYPE, opaque
from evrt.io.source import Blocks, CutShort

_MEMORY_BYTES = 1 << 21
_MOST_BYTES = 1 << 28


class Lookahead:
    """Keeps what `scan` read for the first call of `blocks`: in memory, then in a nameless temporary file."""

    def __init__(self, blocks: Callable[[], Blocks]) -> None:
        self._fresh = blocks
        self._rest = blocks()
        self._kept: list[tuple[int, float | None]] = []
        self._cut: CutShort | None = None
        self._store = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        self._discard = weakref.finalize(self, _close, self._store)

    def scan(self) -> Blocks:
        try:
            for events, progress in self._rest:
                if self._discard.alive:
                    self._keep(events, progress)
                yield events, progress
        except CutShort as cut:
            self._cut = cut

    def blocks(self) -> Blocks:
        if not self._discard.detach():
            yield from self._fresh()
            return
        with self._store as store:
            store.seek(0)
            for size, progress in self._kept:
                yield np.frombuffer(bytearray(store.read(size)), EVENT_DTYPE), progress
        if self._cut:
            raise self._cut
        yield from self._rest

    def _keep(self, events: np.ndarray, progress: float | None) -> None:
        self._kept.append((events.nbytes, progress))
        try:
            self._store.write(opaque(events).view(np.uint8).data)
            self._store.flush()
            if self._store.tell() > _MOST_BYTES:
                self._discard()
        except OSError:  # No room: the file is parsed again instead.
            self._discard()


def _close(store: IO[bytes]) -> None:
    with suppress(OSError):
        store.close()
