"""The library that nvcc built, on a machine with no driver. No kernel runs: every launch fails at once.

`make check-cuda` and `make check-jetson` run this file, and name the library in EVRT_CUDA_LIBRARY.
"""

import mmap
import os
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import evrt
from evrt import native
from evrt.device import Buffer, CpuDevice
from evrt.device.cuda.gpu import driver_present
from evrt.errors import EvrtError
from evrt.scenes import simulate

HEADERS = Path(__file__).parents[2] / "kernels" / "include"


@pytest.fixture(autouse=True)
def _built_by_nvcc(monkeypatch):
    path, installed = Path(os.environ["EVRT_CUDA_LIBRARY"]).resolve(), native._installed
    monkeypatch.setattr(native, "_installed", lambda name: path if name == path.name else installed(name))


@pytest.mark.parametrize("header", ["ops", "saliency", "graphs"])
def test_it_exports_all_that_the_headers_declare(header):
    names = re.findall(r"\b(evrt_\w+)\(", (HEADERS / f"{header}.h").read_text())
    native.library("ops", "cuda", "ops")
    library = native.library("ops", "cuda", header)
    assert names and all(getattr(library, name) for name in names)


class Driverless(CpuDevice):
    """Hands the real library addresses that the host may not touch, as it may not touch a GPU's."""

    def __init__(self):
        super().__init__(1, build="cuda")
        self.queue, self.refused = native.ffi.NULL, set()
        forbidden = self._forbidden = mmap.mmap(-1, 1 << 32, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, prot=0)
        self._address = int(native.ffi.cast("uintptr_t", native.ffi.from_buffer(forbidden)))

    def buffer(self, shape, dtype):
        return Buffer(np.zeros(shape, dtype), self._address)

    def model(self, bundle, tensors):
        return lambda: None

    def kernel(self, name, *arguments, **more):
        launch = super().kernel(name, *arguments, **more)

        def step():
            with suppress(EvrtError):
                launch()
                pytest.fail(f"{name} did not report that its launch failed")
            self.refused.add(name)

        return step


@pytest.mark.skipif(driver_present(), reason="with a driver the kernels would run on these addresses")
def test_host_code_never_reads_device_memory_and_reports_a_failed_launch():
    """The stand-ins cannot show this, since their device memory is the host's. A read here is a crash."""
    device, scene = Driverless(), simulate(0, (96, 80), 30_000)
    assert list(evrt.segment(scene.events, scene.sensor, device=device, masks=True))
    assert {"remember", "contrast", "split_instances", "report", "dense_masks"} <= device.refused
