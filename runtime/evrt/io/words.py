"""The packet decoders of kernels/decode, for bytes cut anywhere."""

from collections.abc import Iterator

import numpy as np

from evrt import native
from evrt.events import EVENT_DTYPE, Sensor, join_events, opaque
from evrt.io.feed import Pieces
from evrt.io.source import BLOCK_EVENTS, Blocks, CutShort

_SPARE_EVENTS = 32
_UNSET = 0x8000


class Decoder:
    """Decodes one stream. `encoding` is the name of an evrt_encoding, such as "evt3"."""

    def __init__(self, encoding: str, sensor: Sensor = (0, 0)) -> None:
        self._library = native.library("decode")
        number = getattr(self._library, f"EVRT_{encoding.upper()}")
        self._state = native.ffi.new(
            "evrt_decoder*",
            {"encoding": number, "width": sensor[0], "height": sensor[1], "line": _UNSET, "base": _UNSET},
        )
        self._word_bytes = self._library.evrt_word_bytes(number)
        self._used = native.ffi.new("size_t*")
        self._rest = b""

    def start_packet(self, base_ns: int) -> None:
        """For the ROS encodings whose times start again in each packet."""
        self._state.base_ns, self._state.time_us, self._rest = base_ns, 0, b""

    def decode(self, data: bytes | memoryview) -> Iterator[np.ndarray]:
        """The events of these bytes. Part of a word at their end waits for the next call."""
        data = self._rest + data if self._rest else data
        pointer, at = native.ffi.from_buffer("uint8_t[]", data), 0
        while at < len(data):
            words = (len(data) - at) // self._word_bytes
            events = np.empty(min(words, BLOCK_EVENTS) + _SPARE_EVENTS, EVENT_DTYPE)
            count = self._library.evrt_decode(
                self._state,
                pointer + at,
                len(data) - at,
                self._used,
                native.ffi.from_buffer(opaque(events)),
                len(events),
            )
            if not self._used[0]:
                break
            at += self._used[0]
            if count:
                # A slice keeps the unused room alive.
                yield events[:count] if 4 * count > len(events) else join_events([events[:count]])
        self._rest = bytes(data[at:])

    def blocks(self, pieces: Pieces) -> Blocks:
        for piece, progress in pieces:
            for events in self.decode(piece):
                yield events, progress
        if self._rest:
            raise CutShort("it ends inside a word")
