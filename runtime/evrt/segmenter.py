"""Events in, segmented windows out."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import evrt
from evrt.device import Device, open_device
from evrt.errors import InputError
from evrt.events import Sensor, as_events, check_sensor
from evrt.methods import create_method
from evrt.results import Span, Window
from evrt.windows import Windower

MIN_WINDOW_MS, MAX_WINDOW_MS = 0.001, 10_000


class Segmenter:
    """Segments one stream, for a caller that owns the loop. Making one loads the model and warms it up.

    `model` and `window_ms` default to the method's own, and further keywords are the method's options. With
    `masks`, each window also has a dense `mask` and `ownership` field.
    """

    def __init__(
        self,
        sensor: Sensor,
        *,
        method: str = "ownership",
        model: str | os.PathLike[str] | None = None,
        device: str | Device = "auto",
        window_ms: float | None = None,
        threads: int | None = None,
        masks: bool = False,
        **method_options: Any,
    ) -> None:
        if window_ms is not None and not MIN_WINDOW_MS <= window_ms <= MAX_WINDOW_MS:
            raise InputError(f"A window is {MIN_WINDOW_MS} to {MAX_WINDOW_MS} ms long, not {window_ms:g}.")
        self.sensor = check_sensor(sensor)
        self.method_name = method
        self.device = device if isinstance(device, Device) else open_device(device, threads)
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
        self._windower = Windower(self.window_us)

    def push(self, events: np.ndarray) -> list[Window]:
        """The windows that these events complete. The array is neither changed nor kept."""
        return list(self.feed(events))

    def feed(self, events: np.ndarray) -> Iterator[Window]:
        """As `push`, but each window comes as soon as it is done. Take them all before feeding more."""
        return self._process(self._windower.push(as_events(events)))

    def flush(self) -> list[Window]:
        """The windows that are left when the stream ends."""
        return [*self._process(self._windower.flush()), *self.method.flush()]

    def reset(self) -> None:
        """Forget the stream, to start on another."""
        self._windower = Windower(self.window_us)
        self.method.reset()

    def run(self, arrays: Iterable[np.ndarray]) -> Iterator[Window]:
        """All the windows of a stream."""
        for events in arrays:
            yield from self.feed(events)
        yield from self.flush()

    def _process(self, spans: Iterable[Span]) -> Iterator[Window]:
        for span in spans:
            yield from self.method.process(span)


def segment(
    source: str | os.PathLike[str] | np.ndarray | Iterable[np.ndarray],
    sensor: Sensor | None = None,
    *,
    time_unit: str | None = None,
    start_us: int | None = None,
    end_us: int | None = None,
    topic: str | None = None,
    **options: Any,
) -> Iterator[Window]:
    """The windows of a recording's path, of what `evrt.read` gave, or of event arrays with `sensor`.

    `time_unit`, `start_us`, `end_us` and `topic` are those of `evrt.read`, and the rest those of `Segmenter`.
    """
    reading = {"time_unit": time_unit, "start_us": start_us, "end_us": end_us, "topic": topic}
    if isinstance(source, str | os.PathLike):
        arrays = evrt.read(source, sensor=sensor, **reading)
        sensor = arrays.sensor
    elif given := [name for name, value in reading.items() if value is not None]:
        raise InputError(f"{given[0]} applies only to a path. Convert or select your own arrays first.")
    else:
        arrays = [source] if isinstance(source, np.ndarray) else source
        sensor = getattr(source, "sensor", None) if sensor is None else sensor
    if sensor is None:
        raise InputError("Event arrays do not tell the sensor's size. Pass sensor=(width, height).")
    return Segmenter(sensor, **options).run(arrays)
