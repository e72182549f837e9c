"""A file of events, whatever its format."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from evrt.conditioner import HOLD_US, JUMP_US, Conditioner
from evrt.errors import EvrtError, EvrtWarning, InputError
from evrt.events import MAX_SENSOR_SIDE, check_sensor, pack_events
from evrt.io.sensor_size import infer_sensor
from evrt.io.source import RESULT_FORMAT, Blocks, Columns, CutShort, Options, Source

_HOLD_EVENTS = 1 << 17


class Recording:
    """Iterates, any number of times, over EVENT_DTYPE arrays that are on the sensor and in stable time order.

    `progress` and the counts of repairs are those of the latest pass.
    """

    def __init__(
        self,
        name: str,
        source: Source,
        options: Options,
        start_us: int | None,
        end_us: int | None,
        is_pipe: bool,
    ) -> None:
        sensor = options.sensor
        self.name = name
        self.format = source.format
        self.time_unit = source.time_unit
        self.topic = source.topic
        self.topics = list(source.topics)
        self.has_labels = source.labelled_blocks is not None
        self.progress: float | None = 0.0
        """The share of the file that has been read, or None where its length is unknown."""
        self.cut_short = False
        self._events_read = self._events_before_start = 0
        self._source = source
        # A file can wait longer for a late event than a live stream can.
        self._hold_us = HOLD_US if is_pipe else JUMP_US
        self._start_us, self._end_us = start_us, end_us
        self._sensor_inferred = not (source.sensor or sensor)
        if source.sensor:
            self.sensor, how = check_sensor(source.sensor), "stated by the file"
            if sensor and sensor != self.sensor:
                self._warn("It states a sensor of {}x{}, so {}x{} is not used.".format(*self.sensor, *sensor))
        elif sensor:
            self.sensor, how = sensor, "given"
        elif is_pipe:
            raise InputError("This stream does not state its sensor's size. Give it with --sensor WxH.")
        else:
            sensor, how = infer_sensor(_whole_part((source.places or source.blocks)()))
            self.sensor = check_sensor(sensor)
        source.sensor = self.sensor
        self.notes = [
            "sensor {}x{}, {}".format(*self.sensor, how),
            f"time in {source.time_unit}, {source.time_unit_note}",
            *([f"columns {source.columns}"] if source.columns else []),
        ]
        """How the size, the time unit and the order of unnamed columns were decided."""
        self._conditioner = Conditioner(self.sensor)
        if options.time_unit not in (None, source.time_unit):
            self._warn(f"It states times in {source.time_unit}, so {options.time_unit} is not used.")
        if len(self.topics) > 1:
            self.notes.append(f"topic {self.topic}, of {', '.join(self.topics)}")

    @property
    def dropped(self) -> int:
        """Events that were off the sensor."""
        return self._conditioner.dropped

    @property
    def retimed(self) -> int:
        """Events so far out of order that they were given their neighbours' time."""
        return self._conditioner.retimed

    @property
    def resets(self) -> int:
        """How often the clock went back and stayed there."""
        return self._conditioner.resets

    def share_done(self, events_done: int) -> float | None:
        """`progress` for a consumer that lags behind the reader, and has finished with that many events."""
        done = (self._events_before_start + events_done) / max(1, self._events_read)
        return self.progress and self.progress * done

    def __iter__(self) -> Iterator[np.ndarray]:
        return self._pass(self._source.blocks)

    def __repr__(self) -> str:
        return f"<Recording {self.name}: {self.format}, {self.sensor[0]}x{self.sensor[1]}>"

    @property
    def is_result(self) -> bool:
        """Whether evrt wrote it."""
        return self.format == RESULT_FORMAT

    def labelled(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same events, each array with the int32 labels that the file holds for it."""
        if self._source.labelled_blocks is None:
            raise InputError(f"{self.name} has no `label` for its events.")
        if self.is_result:
            self._warn("This is a result of evrt's, so it is model-labelled and no ground truth.")
        for records in self._pass(self._source.labelled_blocks):
            yield pack_events(records["t"], records["x"], records["y"], records["p"]), records["label"].copy()

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.name}: {message}", EvrtWarning, stacklevel=2)

    def _pass(self, blocks: Callable[[], Blocks]) -> Iterator[np.ndarray]:
        conditioner = self._conditioner = Conditioner(self.sensor, self._hold_us, _HOLD_EVENTS, owned=True)
        self.progress, self._events_read, self._events_before_start = 0.0, 0, 0
        with blame(self.name):
            for number, events in enumerate(self._conditioned(blocks(), conditioner)):
                if not number and self._start_us and self._start_us < events["t"][0] - 1_000_000:
                    self._warn(f"Its clock begins at {events['t'][0] / 1e6} s, so the start skips nothing.")
                if self._start_us is not None and events["t"][0] < self._start_us:
                    early = int(np.searchsorted(events["t"], self._start_us))
                    self._events_before_start += early
                    events = events[early:]
                ended = self._end_us is not None and len(events) and events["t"][-1] >= self._end_us
                if ended:
                    events = events[events["t"] < self._end_us]
                if len(events):
                    yield events
                if ended:
                    break
        self.progress = 1.0
        for problem in conditioner.problems():
            self._warn(problem)

    def _conditioned(self, blocks: Blocks, conditioner: Conditioner) -> Iterator[np.ndarray]:
        try:
            for events, self.progress in blocks:
                self._events_read += len(events)
                ready = conditioner.push(events)
                self._check_repairs(conditioner, self._events_read)
                yield from ready
        except CutShort as cut:
            self.cut_short = True
            self._warn(
                f"It is cut short or damaged ({cut}). "
                f"The {self._events_read:,} whole events before that were read."
            )
        yield from conditioner.flush()

    def _check_repairs(self, conditioner: Conditioner, total: int) -> None:
        """Repairs on this scale would turn a file that is misread into a wrong result."""
        if conditioner.retimed > max(100, total // 4) or conditioner.resets > max(20, total // 1000):
            raise InputError(
                "Its events are far out of time order.\n"
                "Sort them by time or, if they are being misread, give --time-unit or --columns."
            )
        if self._sensor_inferred and conditioner.dropped > max(1000, total // 100):
            raise InputError(
                "Many events lie outside the sensor of {}x{} that was inferred.\n".format(*self.sensor)
                + f"Give the size with --sensor WxH; each side is at most {MAX_SENSOR_SIDE}."
            )


def _whole_part(blocks: Blocks | Columns) -> Iterator[Any]:
    with suppress(CutShort):
        for events, _ in blocks:
            yield events


@contextmanager
def blame(name: str) -> Iterator[None]:
    """Puts the file's name in front of an error."""
    try:
        yield
    except EvrtError as error:
        raise type(error)(f"{name}: {error}") from error.__cause__
    except CutShort as error:
        raise InputError(f"{name}: It is cut short or damaged before its first event ({error}).") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}.") from error
