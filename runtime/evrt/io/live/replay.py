"""Hands out a recording's events at the pace at which they happened."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator

import numpy as np

_PIECE_US = 1000
_LONGEST_PAUSE_US = 1_000_000


def paced(arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Pieces of a millisecond, each when it is due. A gap lasts a second at most, and a jump back no time."""
    due_s, previous_us = 0.0, None
    for events in arrays:
        times, first = events["t"], 0
        while first < len(events):
            last = bisect_left(times, int(times[first]) + _PIECE_US, first + 1)
            now_us = int(times[last - 1])
            if previous_us is None:
                due_s, previous_us = time.monotonic(), int(times[first])
            due_s += min(max(now_us - previous_us, 0), _LONGEST_PAUSE_US) / 1e6
            time.sleep(max(0.0, due_s - time.monotonic()))
            yield events[first:last]
            first, previous_us = last, now_us
