"""Writes an MP4 (H.264, 4:2:0) that browsers play."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import faery
import numpy as np

from evrt import drawing
from evrt.events import Sensor
from evrt.results import Window

FRAME_RATE = 25
_LONGEST_PAUSE_FRAMES = 12


@contextmanager
def _system_errors() -> Iterator[None]:
    """faery reports a failed write as a RuntimeError with the error's number in its text."""
    try:
        yield
    except RuntimeError as error:
        if number := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(number[1]), str(error)) from error
        raise


class VideoWriter:
    """Plays at `speed` times the recording's pace. A gap in the stream holds the picture for half a second
    at most."""

    @_system_errors()
    def __init__(self, path: Path, sensor: Sensor, speed: float = 1.0) -> None:
        self._path, self._sensor = path, sensor
        self._frame_us = 1e6 * speed / FRAME_RATE
        self._windows: list[Window] = []
        self._next_frame_us = 0.0
        width, height = (side + side % 2 for side in drawing.frame_size(sensor))  # 4:2:0 needs even sides.
        self._frame = np.zeros((height, width, 3), np.uint8)
        self._open = ExitStack()
        self._encoder = self._open.enter_context(
            faery.mp4.Encoder(str(path), (width, height), FRAME_RATE, 24.0, "ultrafast", "none", "baseline")
        )

    def write(self, windows: Sequence[Window]) -> None:
        for window in windows:
            if self._windows:
                self._advance(window.t_start - self._windows[-1].t_start)
            self._windows = drawing.recent([*self._windows, window])

    def close(self) -> None:
        with self._open:
            if self._windows:
                self._next_frame_us = 0.0  # The last window is always shown.
                self._advance(self._windows[-1].t_end - self._windows[-1].t_start)
        if not _is_whole(self._path):  # faery ignores errors in its last writes.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @_system_errors()
    def _advance(self, elapsed_us: int) -> None:
        """Show the latest windows in every frame that falls in the next `elapsed_us`."""
        last = self._windows[-1]
        longest_us = last.t_end - last.t_start + _LONGEST_PAUSE_FRAMES * self._frame_us
        self._next_frame_us -= min(elapsed_us, longest_us)
        if self._next_frame_us < 0:
            picture = drawing.draw(self._windows, self._sensor)
            self._frame[: picture.height, : picture.width] = np.asarray(picture)
        while self._next_frame_us < 0:
            self._encoder.write(self._frame)
            self._next_frame_us += self._frame_us


def _is_whole(path: Path) -> bool:
    """Whether the boxes of an MP4 fill the file exactly, and end with the index."""
    end, kind = 0, b""
    with path.open("rb") as file:
        while header := file.read(16):
            size, kind = int.from_bytes(header[:4], "big"), header[4:8]
            if size == 1:  # Over 4 GiB.
                size = int.from_bytes(header[8:], "big")
            if size < 8:
                return False
            end = file.seek(end + size)
    return kind == b"moov" and end == path.stat().st_size
