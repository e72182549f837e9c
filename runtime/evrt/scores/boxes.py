"""True boxes: a `boxes.csv`, or the `boundingbox.txt` of EED and Ev-Airborne."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np

from evrt.errors import InputError

_COLUMNS = ["t_us", "x_min", "y_min", "x_max", "y_max"]
_FIELD = re.compile(r"([a-z]\w*)\s*=\s*(-?\d+)(?![\d.])")
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


def holds_boxes(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb"(?im)^[^#%\n\0]*(x_min|(=\s*-?\d+[^=\n]*){4})", file.read(1024)))


def read_boxes(path: Path) -> np.ndarray:
    """Rows of (t_us, x_min, y_min, x_max, y_max), edges included, in time order."""
    try:
        text = path.read_text("utf-8-sig").lower()
        lines = [line for raw in text.splitlines() if (line := raw.partition("#")[0].strip(" \t,;"))]
        boxes = np.array(_named_fields(lines) if "=" in lines[0] else _table(lines), np.int64).reshape(-1, 5)
        if not len(boxes) or (boxes[:, 3:] < boxes[:, 1:3]).any():
            raise ValueError("a box is inside out" if len(boxes) else "it has no box")
    except (ValueError, IndexError, ArithmeticError) as error:
        raise InputError(
            f"{path} cannot be read as boxes ({error}).\n"
            f"Write a table of {','.join(_COLUMNS)}, or lines of `time x=1 y=2 w=3 h=4`."
        ) from error
    return boxes[np.argsort(boxes[:, 0], kind="stable")]


def _table(lines: list[str]) -> list[list[int]]:
    header, *rows = (re.split(r"[,;\s]+", line.replace('"', "")) for line in lines)
    if missing := [name for name in _COLUMNS if name not in header]:
        raise ValueError(f"no column {missing[0]}")
    if any(len(row) != len(header) for row in rows):
        raise ValueError("a row does not have as many cells as the header")
    return [[round(float(row[header.index(name)])) for name in _COLUMNS] for row in rows]


def _named_fields(lines: list[str]) -> list[list[int]]:
    times, boxes = [], []
    for line in lines:
        time = _NUMBER.search(line)
        fields = _FIELD.findall(line[time.end() :]) if time else []
        if not time or len(fields) != 4:
            raise ValueError(f"'{line[:60]}' is not a time and four name=integer fields")
        # The names differ from file to file. Where their initials do not tell, the order does.
        initials = [name[0] for name, _ in fields]
        order = [initials.index(name) for name in "xywh"] if set(initials) == set("xywh") else range(4)
        x, y, w, h = (int(fields[index][1]) for index in order)
        if w and h:  # An empty box marks a frame in which the object is out of sight.
            times.append(time[0])
            boxes.append([x, y, x + w - 1, y + h - 1])
    to_us = 1 if all(time.lstrip("-").isdigit() for time in times) else 1_000_000
    return [[round(Decimal(time) * to_us), *box] for time, box in zip(times, boxes, strict=True)]
