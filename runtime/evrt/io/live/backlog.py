"""Reads a source on a thread of its own, and bounds what waits between it and the pipeline."""

import math
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from time import monotonic

import numpy as np

from evrt.errors import EvrtWarning

_READ_AHEAD_BYTES = 2**21
_LIVE_BYTES = 2**28
_POLL_S = 0.05


class Backlog:
    """Iterates over the source's arrays until it ends, `stopped()` is true, or it is silent for `idle_s`.

    Without `max_delay_s` the source is made to wait, and nothing is lost. With it the source never waits:
    once an array is that old, all that waits is skipped, so the pipeline goes on with the present.
    """

    def __init__(
        self,
        source: Iterable[np.ndarray],
        max_delay_s: float | None = None,
        idle_s: float | None = None,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        self.skipped_events = self.skips = 0
        self.error: BaseException | None = None
        """What ended the source. It is the caller's to raise, once it has dealt with the events before."""
        self._max_delay_s, self._idle_s, self._stopped = max_delay_s, idle_s or math.inf, stopped
        self._waiting: deque[tuple[float, np.ndarray]] = deque()
        self._bytes = 0
        self._last_arrival = math.inf
        self._ended = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._read, args=(source,), name="evrt-read", daemon=True)

    def __enter__(self) -> "Backlog":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end()
        self._thread.join(1)  # Not for ever: it may be blocked on a silent pipe.

    def __iter__(self) -> Iterator[np.ndarray]:
        warned = False
        while (events := self._take()) is not None:
            if self.skips and not warned:
                warned = True
                warnings.warn(
                    "Falling behind the stream, so skipping ahead. The summary will count what was skipped.",
                    EvrtWarning,
                    stacklevel=2,
                )
            yield events

    def _take(self) -> np.ndarray | None:
        with self._changed:
            self._skip_if_late()
            while True:
                if self._stopped() or (not self._waiting and monotonic() - self._last_arrival > self._idle_s):
                    self._end()
                if self._waiting:
                    _, events = self._waiting.popleft()
                    self._bytes -= events.nbytes
                    self._changed.notify()
                    return events
                if self._ended:
                    return None
                self._changed.wait(_POLL_S)

    def _read(self, source: Iterable[np.ndarray]) -> None:
        try:
            for events in source:
                with self._changed:
                    if self._ended:
                        break
                    if len(events):  # A silent source sends empty arrays, so that it can be stopped.
                        self._put(events)
        except BaseException as error:
            self.error = error
        self._end()

    def _put(self, events: np.ndarray) -> None:
        self._skip_if_late()
        self._last_arrival = monotonic()
        self._waiting.append((self._last_arrival, events))
        self._bytes += events.nbytes
        self._changed.notify()
        while self._max_delay_s is None and self._bytes > _READ_AHEAD_BYTES and not self._ended:
            self._changed.wait()
            self._last_arrival = monotonic()

    def _skip_if_late(self) -> None:
        if self._max_delay_s is None or not self._waiting:
            return
        if monotonic() - self._waiting[0][0] > self._max_delay_s or self._bytes > _LIVE_BYTES:
            self.skips += 1
            self.skipped_events += sum(len(events) for _, events in self._waiting)
            self._waiting.clear()
            self._bytes = 0

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
