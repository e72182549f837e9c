"""Writes the objects as text for other tools: JSON lines, and MOTChallenge's table."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evrt.results import OBJECT_DTYPE, Motion, Window

FORMAT_VERSION = 1


class JsonLinesWriter:
    """A line for each window, flushed at once. No path means standard output."""

    def __init__(self, path: Path | None, source: str) -> None:
        self._file = path.open("w", encoding="utf-8") if path else sys.stdout
        self._source = source
        self._windows = 0

    def write(self, windows: Sequence[Window]) -> None:
        for window in windows:
            line = {
                "format_version": FORMAT_VERSION,
                "source": self._source,
                "window": self._windows,
                "t_start": window.t_start,
                "t_end": window.t_end,
                "events": len(window.events),
                "ego": _named(Motion._fields, [float(value) for value in window.ego]),
                "objects": [_named(OBJECT_DTYPE.names, row) for row in window.objects.tolist()],
            }
            self._file.write(json.dumps(line) + "\n")
            self._windows += 1
        self._file.flush()

    def close(self) -> None:
        if self._file is not sys.stdout:
            self._file.close()


def _named(names: Any, values: Sequence[float]) -> dict[str, float]:
    return {name: round(value, 4) for name, value in zip(names, values, strict=True)}


class MotWriter:
    """A frame is a window. MOTChallenge counts frames and pixels from 1."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w", encoding="utf-8")
        self._frame = 0

    def write(self, windows: Sequence[Window]) -> None:
        for window in windows:
            self._frame += 1
            for identity, x, y, w, h, _, _, _, score, _ in window.objects.tolist():
                self._file.write(f"{self._frame},{identity},{x + 1},{y + 1},{w},{h},{score:.4f},-1,-1,-1\n")

    def close(self) -> None:
        self._file.close()
