"""A user's recordings as stretches that fit in memory, and the ways in which adaptation varies them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evrt.events import Sensor, join_events
from evrt.methods.ownership.inputs import WINDOW_US
from evrt.scenes import Scene

_LONGEST_US = 200 * WINDOW_US
_MOST_EVENTS = 8_000_000
_HELD_BACK = 0.25
_HELD_BACK_MOVING = 0.15  # Or a recording whose objects leave early would be judged on an empty scene.
_DENSE = "frame_times", "masks", "ownership"


@dataclass(frozen=True)
class Trial:
    """A stretch to score. The events before number `first` only give the model its lead-in."""

    scene: Scene
    first: int = 0


def window_starts(scene: Scene) -> np.ndarray:
    """The start of each window that has an event."""
    t = scene.events["t"]
    numbers = (t - t[0]) // WINDOW_US
    return t[0] + WINDOW_US * numbers[np.diff(numbers, prepend=-1) > 0]


def cut(scene: Scene, start_us: int, end_us: int) -> Scene:
    """A view of the events in [start_us, end_us) and their truth."""
    events = slice(*(bisect_left(scene.events["t"], t) for t in (start_us, end_us)))
    parts = {"events": events, "labels": events, "velocities": events}
    if scene.frame_times is not None:
        parts |= dict.fromkeys(_DENSE, slice(*np.searchsorted(scene.frame_times, (start_us, end_us + 1))))
    return _picked(scene, parts)


def _picked(scene: Scene, parts: dict[str, Any]) -> Scene:
    arrays = {
        name: array[part] for name, part in parts.items() if (array := getattr(scene, name)) is not None
    }
    return replace(scene, **arrays)


def unlabelled(arrays: Iterable[np.ndarray], sensor: Sensor) -> Iterator[Scene]:
    """A stream as stretches in which all is background."""

    def scene() -> Scene:
        events = join_events(held)
        return Scene(sensor, events, np.zeros(len(events), np.uint8))

    held: list[np.ndarray] = []
    for events in arrays:
        held.append(events)
        if events["t"][-1] - held[0]["t"][0] >= _LONGEST_US or sum(map(len, held)) >= _MOST_EVENTS:
            yield scene()
            held = []
    if held:
        yield scene()


def spread(scenes: Iterable[Scene], most_windows: int, most_bytes: int) -> list[Scene]:
    """Stretches of the scenes in their order: all of them, or as many as the limits allow, evenly spaced."""
    kept: list[tuple[Scene, int, int]] = []
    stride = 1
    for number, stretch in enumerate(part for scene in scenes for part in _stretches(scene)):
        if number % stride:
            continue
        arrays = {
            name: array.copy() for name, array in vars(stretch).items() if isinstance(array, np.ndarray)
        }
        size = sum(array.nbytes for array in arrays.values())
        kept.append((replace(stretch, **arrays), len(window_starts(stretch)), size))  # type: ignore[arg-type]
        _, windows, sizes = zip(*kept, strict=True)
        if len(kept) > 2 and (sum(windows) > most_windows or sum(sizes) > most_bytes):
            kept, stride = kept[::2], 2 * stride
    return [stretch for stretch, _, _ in kept]


def _stretches(scene: Scene) -> Iterator[Scene]:
    if len(scene.events):
        starts = window_starts(scene)
        count = max(round(len(starts) * WINDOW_US / _LONGEST_US), round(len(scene.events) / _MOST_EVENTS), 1)
        for part in np.array_split(starts, min(count, len(starts))):
            yield cut(scene, part[0], part[-1] + WINDOW_US)


def hold_back(stretches: Sequence[Scene]) -> tuple[list[Scene], list[Trial]]:
    """The stretches to train on, and the end of them to score on. No event is in both."""
    starts = [window_starts(scene) for scene in stretches]
    places = [(number, int(t)) for number, times in enumerate(starts) for t in times]
    moving = np.cumsum([np.count_nonzero(cut(stretches[n], t, t + WINDOW_US).labels) for n, t in places])
    first = int(len(places) * (1 - _HELD_BACK))
    if moving[-1]:
        first = min(first, int(np.searchsorted(moving, moving[-1] * (1 - _HELD_BACK_MOVING))))
    number, t = places[first]
    before = cut(stretches[number], starts[number][0], t)
    trials = [Trial(stretches[number], len(before.events)), *map(Trial, stretches[number + 1 :])]
    return [scene for scene in (*stretches[:number], before) if len(scene.events)], trials


def mirrored(scene: Scene, axis: int) -> Scene:
    """Left and right change places for axis 0, top and bottom for axis 1."""
    events = join_events([scene.events])
    events["xy"[axis]] = scene.sensor[axis] - 1 - events["xy"[axis]]
    masks, ownership = (
        None if dense is None else np.flip(dense, 2 - axis).copy() for dense in (scene.masks, scene.ownership)
    )
    signs = np.where(np.arange(2) == axis, np.float32(-1), np.float32(1))
    velocities = None if scene.velocities is None else scene.velocities * signs
    return replace(scene, events=events, velocities=velocities, masks=masks, ownership=ownership)


def varied(scene: Scene, random: np.random.Generator) -> Scene:
    """The scene as it might as well have been: mirrored, with dark and light swapped, faster or slower."""
    for axis in np.flatnonzero(random.random(2) < 0.5).tolist():
        scene = mirrored(scene, axis)
    events = join_events([scene.events])
    events["p"] ^= np.uint8(random.integers(2))
    if scene.frame_times is not None:  # Its masks must stay on the ends of windows.
        return replace(scene, events=events)
    speed = np.float32(np.exp(random.uniform(-0.4, 0.4)))
    events["t"] = (events["t"] - events["t"][0]) / np.float64(speed)
    return replace(
        scene, events=events, velocities=None if scene.velocities is None else scene.velocities * speed
    )
