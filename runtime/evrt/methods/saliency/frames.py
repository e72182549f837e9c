"""Turns a stream of windows into frames: each window with the events around it."""

from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

import numpy as np

from evrt.events import join_events
from evrt.results import Span


@dataclass(frozen=True, eq=False)
class Frame:
    span: Span
    around: tuple[Span, ...]
    """The windows within reach of it, itself among them."""

    @property
    def t_middle(self) -> int:
        return (self.span.t_start + self.span.t_end) // 2

    def events(self, t_start: int, t_end: int) -> np.ndarray:
        """Those of a half-open time range within reach."""
        parts = []
        for span in self.around:
            times = span.events["t"]
            parts.append(span.events[bisect_left(times, t_start) : bisect_left(times, t_end)])
        return join_events(parts)


class Framer:
    """Holds a window until the stream is `ahead_us` past its end, and keeps `behind_us` before its start."""

    def __init__(self, behind_us: int, ahead_us: int) -> None:
        self._behind_us, self._ahead_us = behind_us, ahead_us
        self._spans: deque[Span] = deque()
        self._waiting: deque[Span] = deque()

    def push(self, span: Span) -> list[Frame]:
        self._spans.append(span)
        self._waiting.append(span)
        frames = []
        while self._waiting and self._waiting[0].t_end + self._ahead_us <= span.t_end:
            frames.append(self._release())
        return frames

    def flush(self) -> list[Frame]:
        return [self._release() for _ in range(len(self._waiting))]

    def _release(self) -> Frame:
        span = self._waiting.popleft()
        while self._spans[0].t_end <= span.t_start - self._behind_us:
            self._spans.popleft()
        return Frame(
            span, tuple(other for other in self._spans if other.t_start < span.t_end + self._ahead_us)
        )
