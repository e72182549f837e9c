"""Makes any stream of events one that is on the sensor and in time order."""

from bisect import bisect_right
from collections import deque

import numpy as np

from evrt import native
from evrt.events import Sensor, check_sensor, join_events, opaque

HOLD_US = 2000
JUMP_US = 100_000
"""A longer step in time is a gap, a clock that was reset, or one stray time."""
_OPENING_EVENTS = 64


class Conditioner:
    """Drops off-sensor events and puts the rest in stable time order, however the stream is cut into arrays.

    An event waits until the stream is `hold_us` past it, so one that comes up to that late keeps its time.
    A later one, or a stray whose time is far from its neighbours', is kept but given the nearest time that
    keeps the order. When the clock goes back and stays there, times carry on from where they were.

    `hold_events` bounds the memory that waiting takes. Arrays are contiguous, and of EVENT_DTYPE or of a
    dtype that adds fields after its four, which travel with the events. They are never changed. Unless
    `owned`, the caller may reuse an array after `push`, so what waits is copied.
    """

    def __init__(
        self, sensor: Sensor, hold_us: int = HOLD_US, hold_events: int = 1 << 22, owned: bool = False
    ) -> None:
        self.sensor = check_sensor(sensor)
        self.dropped = 0
        """Events that were off the sensor."""
        self._library = native.library("decode")
        self._clock = native.ffi.new("evrt_clock*", {"hold_us": hold_us, "jump_us": max(JUMP_US, hold_us)})
        self._hold_events = hold_events
        self._owned = owned
        self._held: deque[np.ndarray] = deque()
        self._held_count = 0
        self._unsettled: list[np.ndarray] = []

    @property
    def retimed(self) -> int:
        """Events that were given another time."""
        return int(self._clock.retimed)

    @property
    def resets(self) -> int:
        """How often the clock went back and stayed there."""
        return int(self._clock.resets)

    @property
    def horizon_us(self) -> int | None:
        """Every event before this time has been handed out. None until the stream has started."""
        return int(self._clock.floor_us) if self._clock.started else None

    def push(self, events: np.ndarray) -> list[np.ndarray]:
        """The events that need wait no longer, in arrays that are not empty and may be views of `events`."""
        opening = 0 if self._clock.started else _OPENING_EVENTS  # So that the rest can take the quick way.
        return [
            ready for part in (events[:opening], events[opening:]) if len(part) for ready in self._push(part)
        ]

    def flush(self) -> list[np.ndarray]:
        """All that waits. The stream may go on afterwards."""
        self._mend(self._unsettled, final=True)
        return self._release(self._clock.latest_us)

    def problems(self) -> list[str]:
        """A sentence for each kind of repair so far, for warnings."""
        width, height = self.sensor
        sentences = [
            (self.dropped, f"event(s) off the {width}x{height} sensor were dropped."),
            (self.retimed, "event(s) far out of time order were kept, at the time of their neighbours."),
            (
                self.resets,
                f"time(s) the clock went back; later times are {self._clock.offset_us} µs ahead of it.",
            ),
        ]
        return [f"{count} {sentence}" for count, sentence in sentences if count]

    def _push(self, events: np.ndarray) -> list[np.ndarray]:
        clock = self._clock
        settled = clock.started and not clock.offset_us and not self._unsettled
        if regular := settled and self._is_regular(events, clock.latest_us):
            clock.latest_us, clock.late_run = int(events["t"][-1]), 0
            self._hold(events)
        else:
            self._mend([*self._unsettled, self._on_sensor(events)], final=False)
        ready = self._release(clock.latest_us - clock.hold_us)
        if regular and self._held and not self._owned:
            self._held[-1] = join_events([self._held[-1]])
        return ready

    def _is_regular(self, events: np.ndarray, previous_us: int) -> bool:
        return bool(
            self._library.evrt_is_regular(*_records(events), *self.sensor, previous_us, self._clock.jump_us)
        )

    def _on_sensor(self, events: np.ndarray) -> np.ndarray:
        keep = (events["x"] < self.sensor[0]) & (events["y"] < self.sensor[1])
        if keep.all():
            return events
        self.dropped += len(events) - int(np.count_nonzero(keep))
        return opaque(events)[keep].view(events.dtype)

    def _mend(self, arrays: list[np.ndarray], final: bool) -> None:
        events = join_events(arrays)
        previous_us = self._clock.latest_us if self._clock.started else None
        settled = self._library.evrt_mend_times(self._clock, *_records(events), final)
        self._unsettled = [events[settled:]] if settled < len(events) else []
        if not settled:
            return
        events = events[:settled]
        if not self._is_regular(events, int(events["t"][0]) if previous_us is None else previous_us):
            events["p"] = events["p"] > 0
            events = join_events([*self._take_back(int(events["t"].min())), events])
            events = opaque(events).take(np.argsort(events["t"], kind="stable")).view(events.dtype)
        self._hold(events)

    def _hold(self, events: np.ndarray) -> None:
        self._held.append(events)
        self._held_count += len(events)

    def _take_back(self, after_us: int) -> list[np.ndarray]:
        """Stops holding the events after a time, so that they can be sorted with newer ones."""
        taken = []
        while self._held and self._held[-1]["t"][-1] > after_us:
            events = self._held.pop()
            if cut := bisect_right(events["t"], after_us):
                self._held.append(events[:cut])
            taken.append(events[cut:])
            self._held_count -= len(events) - cut
        return taken[::-1]

    def _release(self, until_us: int) -> list[np.ndarray]:
        clock = self._clock
        clock.floor_us = max(clock.floor_us, until_us)
        ready = []
        while self._held:
            events = self._held.popleft()
            times = events["t"]
            if times[-1] <= clock.floor_us or self._held_count - len(events) >= self._hold_events:
                clock.floor_us = max(clock.floor_us, int(times[-1]))
                ready.append(events)
                self._held_count -= len(events)
                continue
            # Not np.searchsorted, which would first copy the whole strided column.
            if cut := bisect_right(times, clock.floor_us):
                ready.append(events[:cut])
                self._held_count -= cut
            self._held.appendleft(events[cut:])
            break
        return ready


def _records(events: np.ndarray) -> tuple[object, int, int]:
    return native.ffi.from_buffer(opaque(events)), len(events), events.itemsize
