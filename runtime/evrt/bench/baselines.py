"""The images of events in NumPy and tonic. Each gets its input ready in the layout that suits it, untimed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from evrt.events import Sensor

BINS, VELOCITY = 5, (300.0, -200.0)

Way = tuple[str, str, Callable[[], Any]]
"""The op, the baseline's name, and a call that gives the image."""
Terms = list[tuple[np.ndarray, np.ndarray]]


def columns(events: np.ndarray) -> list[np.ndarray]:
    """Contiguous t, x, y and ±1."""
    t, x, y = events["t"].copy(), events["x"].astype(np.int32), events["y"].astype(np.int32)
    return [t, x, y, np.where(events["p"], np.float32(1), np.float32(-1))]


def _add_at(terms: Terms, size: int) -> np.ndarray:
    image = np.zeros(size, np.float32)
    for entries, weights in terms:
        np.add.at(image, entries, weights)
    return image


def _bincount(terms: Terms, size: int) -> np.ndarray:
    entries, weights = map(np.concatenate, zip(*terms, strict=True))
    return np.bincount(entries, weights, size)


def numpy_ways(events: np.ndarray, sensor: Sensor) -> Iterator[Way]:
    (t, x, y, sign), (width, height) = columns(events), sensor

    def since(unit_us: float) -> np.ndarray:
        return (t - t[0]).astype(np.float32) * np.float32(1 / unit_us)

    def voxel_grid(add: Callable[[Terms, int], np.ndarray]) -> np.ndarray:
        place, plane = since((t[-1] - t[0]) / (BINS - 1)), width * height
        first = np.minimum(np.floor(place), BINS - 2)
        later = sign * (place - first)
        entries = (first.astype(np.int32) * plane + y * width + x).astype(np.intp)
        return add([(entries, sign - later), (entries + plane, later)], BINS * plane).reshape(
            -1, height, width
        )

    def time_surface() -> np.ndarray:
        surface = np.zeros(height * width, np.float32)
        surface[(y * width + x).astype(np.intp)] = since(t[-1] - t[0])
        return surface.reshape(height, width)

    def warp(add: Callable[[Terms, int], np.ndarray]) -> np.ndarray:
        seconds, pitch = since(1e6), width + 3  # A border takes what leaves the sensor.
        across = (x.astype(np.float32) - VELOCITY[0] * seconds).clip(-1, width)
        down = (y.astype(np.float32) - VELOCITY[1] * seconds).clip(-1, height)
        left, top = np.floor(across), np.floor(down)
        right, below, entries = across - left, down - top, (top * pitch + left + (pitch + 1)).astype(np.intp)
        both = right * below
        shares = {0: 1 - right - below + both, 1: right - both, pitch: below - both, pitch + 1: both}
        image = add([(entries + step, share) for step, share in shares.items()], pitch * (height + 3))
        return image.reshape(-1, pitch)[1:-2, 1:-2]

    yield "time_surface", "NumPy", time_surface
    for name, add in ("NumPy add.at", _add_at), ("NumPy bincount", _bincount):
        yield "voxel_grid", name, partial(voxel_grid, add)
        yield "warp", name, partial(warp, add)


def tonic_ways(events: np.ndarray, sensor: Sensor) -> Iterator[Way]:
    """tonic puts the last event one bin past its grid, so one bin fewer gives all but our last plane."""
    from tonic.functional import to_voxel_grid_numpy

    signed = np.rec.fromarrays(columns(events), formats="i8,i4,i4,f4", names="t,x,y,p").view(np.ndarray)
    yield "voxel_grid", "tonic", lambda: to_voxel_grid_numpy(signed, (*sensor, 2), BINS - 1)[:, 0]
