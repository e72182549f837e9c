"""Events from standard input or a named pipe: what `evrt.read` reads, or the 13-byte records of UDP."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from evrt.errors import EvrtWarning, InputError
from evrt.events import EVENT_DTYPE, Sensor, check_sensor
from evrt.io import read
from evrt.io.live.base import Input, refuse_options

_RECORD = EVENT_DTYPE.itemsize
_READ_BYTES = 2**20


class Pipe(Input):
    piped = True

    def __init__(self, name: str, sensor: Sensor | None, **reading: Any) -> None:
        # Not sys.stdin: Python aborts on exit if another thread is still waiting in that.
        self._file = io.FileIO(0, closefd=False) if name == "-" else io.FileIO(name)
        name = "standard input" if name == "-" else name
        if self._file.isatty():
            raise InputError(f"No events will come from {name}, a terminal. Pipe them in, or name a file.")
        head = b""
        while len(head) < _RECORD and (more := self._file.read(_RECORD - len(head))):
            head += more
        stream = io.BufferedReader(_Rewound(name, head, self._file), _READ_BYTES)
        # The top byte of a time is 0, which no text and no header has in that place.
        if len(head) == _RECORD and head[7] == 0 and head[-1] in (0, 1):
            refuse_options(name, reading)
            if sensor is None:
                raise InputError(f"The records on {name} do not tell the sensor's size. Give --sensor WxH.")
            super().__init__(name, check_sensor(sensor), _records(stream))
        else:
            recording = read(stream, sensor=sensor, **reading)
            super().__init__(name, recording.sensor, recording)

    def close(self) -> None:
        self._file.close()


class _Rewound(io.RawIOBase):
    """A stream with the bytes that were taken from it put back."""

    def __init__(self, name: str, head: bytes, rest: io.FileIO) -> None:
        self.name, self._head, self._rest = name, io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, space: Any) -> int:
        return self._head.readinto(space) or self._rest.readinto(space) or 0


def _records(stream: io.BufferedIOBase) -> Iterator[np.ndarray]:
    rest = b""
    while more := stream.read1(_READ_BYTES):
        data = rest + more
        events = np.frombuffer(data, EVENT_DTYPE, len(data) // _RECORD)
        rest = data[events.nbytes :]
        yield events
    if rest:
        warnings.warn(
            "The stream ends in the middle of an event, which is left out.", EvrtWarning, stacklevel=2
        )
