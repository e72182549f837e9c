"""Cuts a stream of events into spans of one length, wherever the stream's own arrays begin and end."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE
from evrt.results import Span

MAX_WINDOW_EVENTS = 2**25
"""Three times what the fastest camera, at a billion events a second, sends in 10 ms."""


class Windower:
    """Takes events in time order. Spans lie on a grid that starts at the first event, so that moving a
    recording's clock changes nothing else. Empty spans are stepped over, at no cost."""

    def __init__(self, window_us: int) -> None:
        self._window_us = window_us
        self._t_start: int | None = None
        self._held = bytearray()  # Bytes, because NumPy copies a packed record one field at a time.

    def push(self, events: np.ndarray) -> Iterator[Span]:
        """The spans that these events complete. They share no memory with `events`."""
        times = events["t"]
        first = 0
        while first < len(events):
            t = int(times[first])
            if self._t_start is None:
                self._t_start = t
            yield from self.advance(t)
            # np.searchsorted would first copy all the times, which are not aligned.
            last = bisect_left(times, self._t_start + self._window_us, first)
            self._hold(events[first:last])
            first = last

    def advance(self, t: int) -> list[Span]:
        """The span that is complete, if there is one, now that no event before `t` is to come."""
        if self._t_start is None or t < self._t_start + self._window_us:
            return []
        t_start = t - (t - self._t_start) % self._window_us
        spans = self.flush()
        self._t_start = t_start
        return spans

    def flush(self) -> list[Span]:
        """The unfinished span, if there is one. The next event starts a new grid."""
        t_start, held = self._t_start, self._held
        self._t_start, self._held = None, bytearray()
        if t_start is None or not held:
            return []
        return [Span(t_start, t_start + self._window_us, np.frombuffer(held, EVENT_DTYPE))]

    def _hold(self, events: np.ndarray) -> None:
        if len(self._held) // EVENT_DTYPE.itemsize + len(events) > MAX_WINDOW_EVENTS:
            raise InputError(
                f"The window at {self._t_start} µs holds more than the limit of {MAX_WINDOW_EVENTS:,} events."
                "\nCheck the time unit (--time-unit), or choose a shorter window (--window-ms)."
            )
        self._held += events.view(np.uint8).data
