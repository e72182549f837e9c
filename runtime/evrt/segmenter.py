"""Events in, segmented windows out."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from time import perf_counter
from typing import Any

import numpy as np

from evrt.conditioner import HOLD_US, Conditioner
from evrt.device import Device, open_device
from evrt.errors import EvrtWarning, InputError
from evrt.events import Sensor, as_events, check_sensor
from evrt.io import read
from evrt.methods import create_method
from evrt.results import Span, Window
from evrt.timing import WINDOW
from evrt.windows import Windower

MIN_WINDOW_MS, MAX_WINDOW_MS = 0.001, 10_000
_READ_OPTIONS = "time_unit", "start_us", "end_us", "topic", "columns"


class Segmenter:
    """Segments one stream, for a caller that owns the loop. Making one loads the model and warms it up.

    `model` and `window_ms` default to the method's own, and further keywords are the method's options. With
    `masks`, each window also has a dense `mask` and `ownership` field. A window is complete once the stream
    is `reorder_ms` past its end, which lets late packets in; a stream that is always in order can use 0.
    """

    def __init__(
        self,
        sensor: Sensor,
        *,
        method: str = "ownership",
        model: str | os.PathLike[str] | None = None,
        device: str | Device = "auto",
        precision: str = "fp16",
        window_ms: float | None = None,
        threads: int | None = None,
        masks: bool = False,
        reorder_ms: float = HOLD_US / 1000,
        **method_options: Any,
    ) -> None:
        if window_ms is not None and not MIN_WINDOW_MS <= window_ms <= MAX_WINDOW_MS:
            raise InputError(f"A window is {MIN_WINDOW_MS} to {MAX_WINDOW_MS} ms long, not {window_ms:g}.")
        if not 0 <= reorder_ms <= MAX_WINDOW_MS:
            raise InputError(f"reorder_ms is 0 to {MAX_WINDOW_MS}, not {reorder_ms:g}.")
        self.sensor = check_sensor(sensor)
        self.method_name = method
        self.device = device if isinstance(device, Device) else open_device(device, threads, precision)
        self.method = create_method(
            method,
            self.device,
            self.sensor,
            model=None if model is None else os.fspath(model),
            window_us=None if window_ms is None else round(window_ms * 1000),
            masks=masks,
            **method_options,
        )
        self.window_us = self.method.window_us
        self.busy_s = 0.0
        """The time that the method has spent on this stream."""
        self._hold_us = round(reorder_ms * 1000)
        self._begin()

    @property
    def dropped(self) -> int:
        """How many of this stream's events were off the sensor."""
        return self._conditioner.dropped

    def push(self, events: np.ndarray) -> list[Window]:
        """The windows that these events complete. The array is neither changed nor kept."""
        return list(self.feed(events))

    def feed(self, events: np.ndarray) -> Iterator[Window]:
        """As `push`, but each window comes as soon as it is done. Take them all before feeding more."""
        for span in self._cut(self._conditioner.push(as_events(events))):
            yield from self._work(self.method.process, span)

    def flush(self) -> list[Window]:
        """The windows that are left when the stream ends. Repairs to the stream are reported as warnings."""
        spans = [*self._cut(self._conditioner.flush()), *self._windower.flush()]
        windows = [window for span in spans for window in self._work(self.method.process, span)]
        for problem in self._conditioner.problems():
            warnings.warn(problem, EvrtWarning, stacklevel=2)
        return windows + self._work(self.method.flush)

    def reset(self) -> None:
        """Forget the stream, to start on another."""
        self._begin()
        self.method.reset()

    def run(self, arrays: Iterable[np.ndarray]) -> Iterator[Window]:
        """All the windows of a stream."""
        for events in arrays:
            yield from self.feed(events)
        yield from self.flush()

    def _begin(self) -> None:
        self._conditioner = Conditioner(self.sensor, self._hold_us)
        self._windower = Windower(self.window_us)
        self.busy_s = 0.0

    def _cut(self, arrays: list[np.ndarray]) -> Iterator[Span]:
        for events in arrays:
            yield from self._windower.push(events)
        if (horizon_us := self._conditioner.horizon_us) is not None:
            yield from self._windower.advance(horizon_us)

    def _work(self, call: Callable[..., list[Window]], *spans: Span) -> list[Window]:
        start = perf_counter()
        windows = call(*spans)
        seconds = perf_counter() - start
        self.busy_s += seconds
        if self.device.timer:
            self.device.timer.add(WINDOW, start, seconds)
        return windows


def segment(
    source: str | os.PathLike[str] | np.ndarray | Iterable[np.ndarray],
    sensor: Sensor | None = None,
    **options: Any,
) -> Iterator[Window]:
    """The windows of a recording's path, of what `evrt.read` gave, or of event arrays with `sensor`.

    The options are those of `Segmenter` and, for a path, those of `evrt.read`.
    """
    reading = {name: value for name in _READ_OPTIONS if (value := options.pop(name, None)) is not None}
    if isinstance(source, str | os.PathLike):
        source = read(source, sensor=sensor, **reading)
        sensor = source.sensor
    elif reading:
        raise InputError(f"{min(reading)} applies only to a path. Convert or select your own arrays first.")
    elif sensor is None and (sensor := getattr(source, "sensor", None)) is None:
        raise InputError("Event arrays do not tell the sensor's size. Pass sensor=(width, height).")
    return Segmenter(sensor, **options).run([source] if isinstance(source, np.ndarray) else source)
