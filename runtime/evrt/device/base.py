"""The seam between a method and the hardware. A method is written once, against this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from evrt import native
from evrt.bundle import Bundle
from evrt.errors import EvrtError
from evrt.events import Sensor
from evrt.timing import Timer

Step = Callable[[], object]
"""Queues work whose buffers and scalars were fixed when the step was made."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """Device memory at a fixed address, and the host array that `upload` reads and `download` fills.

    On the CPU the two are the same memory.
    """

    host: np.ndarray
    address: int
    owner: object = None
    """Keeps the device memory alive."""

    def rows(self, first: int, end: int | None = None) -> "Buffer":
        """A stretch of the same memory."""
        return Buffer(self.host[first:end], self.address + first * self.host.strides[0], self)


class Rehearsal(NamedTuple):
    """Makes a device's method again on another device, to see what its models are fed."""

    sensor: Sensor
    create: Callable[["Device"], Any]


class Device(ABC):
    """Calls queue their work in order, and `wait` is the only round trip to the host."""

    name: str
    """cpu or cuda."""
    description: str
    build: str | None = None
    """Which build of the kernels runs here; see `native.library`."""
    queue: Any
    """The first argument of every op."""
    timer: Timer | None = None
    """When set, joined stages report their times to it."""
    rehearsal: Rehearsal | None = None
    """Set by `create_method`. It gives the inputs on which engines are calibrated and checked."""

    def active(self) -> AbstractContextManager[object]:
        """Every use of the device lies within this, on whichever thread. It nests."""
        return nullcontext()

    @abstractmethod
    def buffer(self, shape: int | Sequence[int], dtype: DTypeLike) -> Buffer:
        """New memory, set to zero."""

    @abstractmethod
    def upload(self, buffer: Buffer, rows: int | None = None) -> None:
        """Queue a copy of the host array, or of its first rows, to the device."""

    @abstractmethod
    def download(self, buffer: Buffer, rows: int | None = None) -> None:
        """Queue a copy to the host array, which is whole after `wait`."""

    @abstractmethod
    def wait(self) -> None:
        """Return when all queued work is done."""

    @abstractmethod
    def copy(self, target: Buffer, source: Buffer) -> Step:
        """A step that copies all of `source` to the start of `target`."""

    @abstractmethod
    def model(self, bundle: Bundle, tensors: Mapping[str, Buffer]) -> Step:
        """A step that runs a bundle's graph, with every input and output bound to a buffer of its shape."""

    @abstractmethod
    def join(self, stages: Mapping[str, Sequence[Step]]) -> Step:
        """One step for named stages of steps. Each call runs them exactly once, and joining runs nothing."""

    def kernel(self, name: str, *arguments: Any, header: str = "ops") -> Step:
        """A step that calls the op `evrt_<name>`. An argument is a Buffer, None (NULL), a number, or a dict
        for a struct that is passed by value, whose members may be buffers."""
        function = getattr(native.library("ops", self.build, header), f"evrt_{name}")
        kinds = native.ffi.typeof(function).args[1:]
        bound = [self.queue, *(_to_c(kind, value) for kind, value in zip(kinds, arguments, strict=True))]

        def step(_alive: object = (self, arguments)) -> None:
            if status := function(*bound):
                raise EvrtError(f"The kernel {name} failed with CUDA error {status}. Run `evrt doctor`.")

        return step

    def zero(self, buffer: Buffer) -> Step:
        """A step that sets a buffer to zero."""
        return self.kernel("clear", buffer, buffer.host.nbytes)


def _to_c(kind: Any, value: Any) -> Any:
    if kind.kind == "pointer":
        return native.ffi.cast(kind, 0 if value is None else value.address)
    if kind.kind == "struct":
        # Built once: cffi would take microseconds to convert a dict at each call.
        fields = {name: _to_c(field.type, value[name]) for name, field in kind.fields}
        return native.ffi.new(native.ffi.getctype(kind, "*"), fields)[0]
    return value
