"""Finds the GPU and what drives it, and keeps its context."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from evrt import native
from evrt.errors import EvrtError, MissingError

_NON_BLOCKING = 1  # A stream that does not wait for the default stream, where PyTorch works.


def missing(cause: str) -> MissingError:
    return MissingError(f"{cause}\nRun `evrt doctor` for the remedy, or use --device cpu.")


def driver_present() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def load_pycuda() -> ModuleType:
    try:
        return import_module("pycuda.driver")
    except ImportError as error:
        raise missing(f"CUDA needs PyCUDA, which did not import ({error}).") from error


def load_kernels() -> Any:
    try:
        return native.library("ops", "cuda", "graphs")
    except (MissingError, OSError) as error:
        raise missing("This install of evrt has no CUDA kernels: nvcc was missing or failed.") from error


class Gpu:
    """The first visible GPU, through its primary context, which PyTorch and TensorRT use too."""

    def __init__(self) -> None:
        if not driver_present():
            raise missing("No GPU is usable: there is no NVIDIA driver (libcuda.so.1).")
        self.driver, self.kernels = load_pycuda(), load_kernels()
        try:
            self.driver.init()
            card = self.driver.Device(0)
            self._context = card.retain_primary_context()
        except self.driver.Error as error:
            raise missing(f"No GPU is usable: {error}.") from error
        self.name = "{} sm_{}{}".format(card.name(), *card.compute_capability())
        with self.active():
            if status := self.kernels.evrt_probe(native.ffi.NULL):
                raise missing(f"evrt's kernels do not run on the {self.name}: {self.explain(status)}.")

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes the context current on this thread, and puts back whichever one was."""
        self._context.push()
        try:
            yield
        except self.driver.MemoryError as error:
            raise MissingError("The GPU is out of memory. Free some, or use --device cpu.") from error
        except self.driver.Error as error:
            raise _failure(str(error)) from error
        finally:
            self.driver.Context.pop()

    def stream(self) -> Any:
        return self.driver.Stream(_NON_BLOCKING)

    def explain(self, status: int) -> str:
        return bytes(native.ffi.string(self.kernels.evrt_error_text(status))).decode()

    def check(self, status: int) -> None:
        if status:
            raise _failure(self.explain(status))


def _failure(cause: str) -> EvrtError:
    return EvrtError(
        f"The GPU failed: {cause}.\nUse --device cpu, and report this with `evrt doctor`'s output."
    )


find_gpu = cache(Gpu)


class Held(dict[str, Any]):
    """CUDA and TensorRT objects, freed newest first and within their context.

    Python may drop them on any thread, and there PyCUDA would leak them with a warning.
    """

    def __init__(self, gpu: Gpu, **objects: Any) -> None:
        super().__init__(objects)
        self._gpu = gpu

    def __del__(self) -> None:
        with self._gpu.active():
            while self:
                self.popitem()
