"""The size of the sensor, for a file that does not state it."""

from collections.abc import Iterable, Mapping

import numpy as np

from evrt.events import OFF_SENSOR, Sensor, pixels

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
_EARLY_EVENTS = 1 << 18


def infer_sensor(places: Iterable[Mapping[str, np.ndarray] | np.ndarray]) -> tuple[Sensor, str]:
    """The size that x and y point to, and the rule that gave it. Reads only as far as it needs to."""
    counts = np.zeros((2, OFF_SENSOR + 1), np.int64)  # Events in each column and in each row.
    total = 0
    for run in places:
        if not len(run["x"]):
            continue
        is_early = total < _EARLY_EVENTS
        total += len(run["x"])
        for line, values in zip(counts, (pixels(run["x"]), pixels(run["y"])), strict=True):
            if is_early or (top := int(values.max())) >= _BEYOND_ANY_CAMERA:
                found = np.bincount(values.astype(np.intp))
                line[: len(found)] += found
            else:
                line[top] += 1  # Only the extent matters now.
        if is_early and (filled := _filled_sensor(counts, total)):
            return filled, "inferred: the events fill this known sensor"
    width, height = (_extent(line, total) for line in counts)
    for sensor in KNOWN_SENSORS:
        if width <= sensor[0] and height <= sensor[1]:
            return sensor, "inferred: the smallest known sensor that holds the events"
    return (width, height), "inferred: the extent of the events"


def is_stray(count: int, total: int) -> bool:
    """Whether so few events out of place are a glitch, and not a sign of a larger sensor."""
    return count <= 1 + total // 10_000


def _filled_sensor(counts: np.ndarray, total: int) -> Sensor | None:
    for sensor in KNOWN_SENSORS:
        if all(
            line[side - 1]
            and np.count_nonzero(line[:side]) > 0.8 * side
            and is_stray(total - line[:side].sum(), total)
            for line, side in zip(counts, sensor, strict=True)
        ):
            return sensor
    return None


def _extent(line: np.ndarray, total: int) -> int:
    # The last count is of negative coordinates, which no size would put on the sensor.
    far = line[_BEYOND_ANY_CAMERA:OFF_SENSOR].sum()
    fired = np.flatnonzero(line[: _BEYOND_ANY_CAMERA if is_stray(far, total) else OFF_SENSOR])
    return int(fired.max(initial=0)) + 1
