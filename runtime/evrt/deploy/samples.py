"""What a model is bound to and fed, learnt by running its method on a CPU device that takes notes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from evrt.bundle import Bundle, Shapes
from evrt.device.base import Buffer, Rehearsal, Step
from evrt.device.cpu import CpuDevice
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.results import Span
from evrt.windows import Windower

Feed = dict[str, np.ndarray]
"""A model's inputs for one run, with the recurrent state as it then was."""
Stream = Iterable[np.ndarray]

_SCENE_US = 200_000


class _Listener(CpuDevice):
    def __init__(self, bundle: Bundle, shapes: Shapes | None = None) -> None:
        super().__init__()
        self._hash, self._shapes = bundle.hash, shapes
        self.bindings: list[Shapes] = []
        self.feeds: list[Feed] = []

    def model(self, bundle: Bundle, tensors: Mapping[str, Buffer]) -> Step:
        run = super().model(bundle, tensors)
        shapes = {name: buffer.host.shape for name, buffer in tensors.items()}
        if bundle.hash == self._hash and shapes not in self.bindings:
            self.bindings.append(shapes)
        if (bundle.hash, shapes) != (self._hash, self._shapes):
            return run

        def step() -> None:
            self.feeds.append({name: tensors[name].host.copy() for name in bundle.manifest["inputs"]})
            run()

        return step


def bindings(bundle: Bundle, rehearsal: Rehearsal) -> list[Shapes]:
    """The shapes of all tensors, for each size at which the method runs the bundle."""
    listener = _Listener(bundle)
    rehearsal.create(listener)
    return listener.bindings


def feeds(
    bundle: Bundle, shapes: Shapes, rehearsal: Rehearsal | None, limit: int, recordings: Sequence[Stream] = ()
) -> Iterator[Feed]:
    """Up to `limit` feeds in their order, shared among the recordings, or else from built-in scenes.

    A model that no method runs, or that the built-in scenes never reach, gets noise.
    """
    listener = _Listener(bundle, shapes)
    method = rehearsal.create(listener) if rehearsal else None
    noise = _noise({name: shapes[name] for name in bundle.manifest["inputs"]}, limit)
    if rehearsal is None or method is None or shapes not in listener.bindings:
        return noise

    def heard(stream: Stream) -> Iterator[Feed]:
        method.reset()
        listener.feeds.clear()
        span = None
        for span in spans(stream, method.window_us):
            method.process(span)
            while listener.feeds:
                yield listener.feeds.pop(0)
        if span is None:
            raise InputError("A recording to calibrate on has no events. Check it with `evrt info`.")
        method.flush()
        yield from listener.feeds

    share = -(-limit // len(recordings)) if recordings else limit
    streams = recordings or _scenes(rehearsal.sensor, limit)
    found = islice(chain.from_iterable(islice(heard(stream), share) for stream in streams), limit)
    if first := next(found, None):
        return chain([first], found)
    if recordings:
        raise InputError("Nothing in the recordings makes the method run this model. Calibrate on others.")
    return noise


def spans(stream: Stream, window_us: int) -> Iterator[Span]:
    windower = Windower(window_us)
    for events in stream:
        yield from windower.push(events)
    yield from windower.flush()


def _scenes(sensor: Sensor, most: int) -> Iterator[Stream]:
    from evrt.scenes import simulate

    scenes = (simulate(seed, sensor, _SCENE_US).events for seed in range(most))
    return ([events] for events in scenes if len(events))


def _noise(shapes: Shapes, limit: int) -> Iterator[Feed]:
    random = np.random.default_rng(0)
    for _ in range(limit):
        yield {name: random.random(shape, np.float32) for name, shape in shapes.items()}
