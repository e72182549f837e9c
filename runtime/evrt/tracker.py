"""Gives a window's objects ids that last."""

from dataclasses import dataclass

import numpy as np

_MEMORY_US = 150_000  # An object may be hidden, or lost in a hole in the stream, for this long.
_LEAST_MATCH = 0.05
_KNOWN = 0.3  # What it adds to a match that the method has followed the object itself.


@dataclass
class _Track:
    id: int
    t: int
    x: float
    y: float
    w: float
    h: float
    vx: float
    vy: float

    def match(self, seen: "_Track") -> float:
        """The overlap of where this should be by now with what was seen, lessened if their motions differ."""
        seconds = (seen.t - self.t) / 1e6
        slack = 4 + 0.3 * seconds * (abs(self.vx) + abs(self.vy))
        shared = 1.0
        for ahead, size, other, other_size in (
            (self.x + self.vx * seconds, self.w, seen.x, seen.w),
            (self.y + self.vy * seconds, self.h, seen.y, seen.h),
        ):
            shared *= max(0, min(ahead + size, other + other_size) - max(ahead, other) + slack)
        union = (self.w + slack) * (self.h + slack) + (seen.w + slack) * (seen.h + slack) - shared
        change = abs(seen.vx - self.vx) + abs(seen.vy - self.vy)
        usual = 100 + 0.5 * (abs(self.vx) + abs(self.vy) + abs(seen.vx) + abs(seen.vy))
        return shared / union / (1 + 2 * (change / usual) ** 2 + seconds * 10)


class Tracker:
    """Matches boxes to where earlier ones should be by now, the best pairs first."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._last_id = 0
        self._ids = [0]

    def assign(self, objects: np.ndarray, t: int) -> np.ndarray:
        """Fill in the ids of OBJECT_DTYPE rows seen at time `t`, whose `occluder` counts rows from 1.
        A method that knows which row of the last call an object was gives that as its `id`, and else 0.

        Returns the table from 0, and from such row numbers, to ids.
        """
        tracks = self._tracks = {id: old for id, old in self._tracks.items() if t - old.t <= _MEMORY_US}
        seen = [_Track(0, t, *row[1:7]) for row in objects.tolist()]
        known = [self._ids[row] for row in objects["id"].tolist()]
        pairs = [
            (old.match(new) + _KNOWN * (old.id == known[row]), -old.id, -row)
            for old in tracks.values()
            for row, new in enumerate(seen)
        ]
        taken = set()
        for _, id, row in sorted((pair for pair in pairs if pair[0] >= _LEAST_MATCH), reverse=True):
            if id not in taken and not seen[-row].id:
                seen[-row].id = -id
                taken.add(id)
        for new in seen:
            if not new.id:
                new.id = self._last_id = self._last_id + 1
            tracks[new.id] = new
        self._ids = [0, *(new.id for new in seen)]
        ids = np.array(self._ids, np.uint32)
        objects["id"] = ids[1:]
        objects["occluder"] = ids[objects["occluder"]]
        return ids
