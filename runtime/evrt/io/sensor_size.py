"""The size of the sensor, for a file that does not state it."""

from collections.abc import Iterable

import numpy as np

from evrt.events import MAX_SENSOR_SIDE, OFF_SENSOR, Sensor

KNOWN_SENSORS = (
    (128, 128),
    (240, 180),
    (304, 240),
    (320, 240),
    (346, 260),
    (320, 320),
    (640, 480),
    (1280, 720),
    (1280, 800),
    (1280, 960),
)
_BEYOND_ANY_CAMERA = 2048


def infer_sensor(blocks: Iterable[np.ndarray]) -> tuple[Sensor, str]:
    """The size, and the rule that gave it. Reads only as far as it needs to."""
    counts = np.zeros((2, MAX_SENSOR_SIDE + 1), np.int64)  # Events in each column and in each row.
    for events in blocks:
        for axis, name in enumerate("xy"):
            found = np.bincount(events[name])
            if len(found) > MAX_SENSOR_SIDE:
                found = np.append(found[:MAX_SENSOR_SIDE], found[MAX_SENSOR_SIDE : OFF_SENSOR + 1].sum())
            counts[axis, : len(found)] += found
        if filled := _filled_sensor(counts):
            return filled, "inferred: the events fill this known sensor"
    width, height = (_extent(line) for line in counts)
    for sensor in KNOWN_SENSORS:
        if width <= sensor[0] and height <= sensor[1]:
            return sensor, "inferred: the smallest known sensor that holds the events"
    return (width, height), "inferred: the extent of the events"


def is_stray(count: int, total: int) -> bool:
    """Whether so few events out of place are a glitch, and not a sign of a larger sensor."""
    return count <= total // 10_000 + (total >= 100)


def _filled_sensor(counts: np.ndarray) -> Sensor | None:
    total = int(counts[0].sum())
    for sensor in KNOWN_SENSORS:
        if all(
            line[side - 1]
            and np.count_nonzero(line[:side]) > 0.9 * side
            and is_stray(line[side:].sum(), total)
            for line, side in zip(counts, sensor, strict=True)
        ):
            return sensor
    return None


def _extent(line: np.ndarray) -> int:
    limit = _BEYOND_ANY_CAMERA if is_stray(line[_BEYOND_ANY_CAMERA:].sum(), line.sum()) else MAX_SENSOR_SIDE
    return int(np.flatnonzero(line[:limit]).max(initial=0)) + 1
