"""The CUDA device: our kernels and TensorRT engines on one stream, working on the same memory."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from evrt import native
from evrt.bundle import Bundle
from evrt.deploy.tensorrt import find_tensorrt
from evrt.device.base import Buffer, Device, Step
from evrt.device.cuda.engine import Engine
from evrt.device.cuda.gpu import Held, find_gpu
from evrt.device.cuda.graphs import Recorder


class _Memory(Held):
    """The base of a buffer's host array, so that it lasts as long as any view of that array."""

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return dict(self["host"].__array_interface__)


class CudaDevice(Device):
    name = build = "cuda"

    def __init__(self, precision: str = "fp16") -> None:
        self.gpu = find_gpu()
        self.tensorrt = find_tensorrt()
        self.precision = precision
        self.description = f"cuda ({self.gpu.name}, {self.tensorrt.name})"
        with self.active():
            self._held = Held(self.gpu, stream=self.gpu.stream())
        self.queue = native.ffi.cast("void*", self._held["stream"].handle)
        self._recorder = Recorder(self.gpu, self._held)
        self._engines: dict[object, Engine] = {}

    def active(self) -> AbstractContextManager[object]:
        return self.gpu.active()

    def buffer(self, shape: int | Sequence[int], dtype: DTypeLike) -> Buffer:
        # Pinned, not managed: on a Jetson the host faults on managed memory while the GPU is busy.
        size = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
        room, driver = max(size, 1), self.gpu.driver  # CUDA refuses to allocate nothing.
        memory = _Memory(self.gpu, host=driver.pagelocked_zeros(room, np.uint8), card=driver.mem_alloc(room))
        address = int(memory["card"])
        driver.memset_d8_async(address, 0, room, self._held["stream"])
        return Buffer(np.asarray(memory)[:size].view(dtype).reshape(shape), address, memory)

    def upload(self, buffer: Buffer, rows: int | None = None) -> None:
        if (part := _bytes(buffer, rows)).size:
            self.gpu.driver.memcpy_htod_async(buffer.address, part, self._held["stream"])

    def download(self, buffer: Buffer, rows: int | None = None) -> None:
        if (part := _bytes(buffer, rows)).size:
            self.gpu.driver.memcpy_dtoh_async(part, buffer.address, self._held["stream"])

    def wait(self) -> None:
        self._held["stream"].synchronize()
        self._recorder.report()

    def copy(self, target: Buffer, source: Buffer) -> Step:
        size, driver = source.host.nbytes, self.gpu.driver
        if size > target.host.nbytes:
            raise ValueError(f"Cannot copy {size} bytes to a buffer of {target.host.nbytes}.")
        return lambda: driver.memcpy_dtod_async(target.address, source.address, size, self._held["stream"])

    def model(self, bundle: Bundle, tensors: Mapping[str, Buffer]) -> Step:
        from evrt.deploy.engines import Engines

        shapes = {name: buffer.host.shape for name, buffer in tensors.items()}
        key = bundle.hash, frozenset(shapes.items())
        if key not in self._engines:
            self._engines[key] = Engines(bundle, shapes, self.rehearsal).load(self)
        return self._engines[key].bind(tensors)

    def engine(self, plan: bytes) -> Engine:
        """A serialised engine, loaded to run on this device's stream."""
        return Engine(self.gpu, self.tensorrt, plan, self._held["stream"].handle)

    def join(self, stages: Mapping[str, Sequence[Step]]) -> Step:
        run = self._recorder.join(stages)
        return lambda: run(self.timer)


def _bytes(buffer: Buffer, rows: int | None) -> np.ndarray:
    return (buffer.host if rows is None else buffer.host[:rows]).reshape(-1).view(np.uint8)
