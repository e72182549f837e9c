"""Stand-ins for PyCUDA, TensorRT and evrt's CUDA library. They are not a GPU, and prove nothing about one.

They hold the CUDA device's Python to the real signatures and order of calls. As on a GPU, device memory is
apart from the host's and starts dirty, work runs only when the host waits, and a graph replays what it
captured. The arithmetic is the CPU's. `pytest -p fake_cuda --device cuda` runs any test on them.
"""

import gc
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from evrt import native
from evrt.deploy import kernel_check
from evrt.deploy.tensorrt import find_tensorrt
from evrt.device.cuda import gpu
from fake_cuda.driver import Driver
from fake_cuda.kernels import Kernels
from fake_cuda.tensorrt import make_tensorrt


@contextmanager
def installed():
    driver = Driver()
    kernels, tensorrt, library = Kernels(driver), make_tensorrt(driver), native.library
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "pycuda.driver", driver)
        patch.setitem(sys.modules, "tensorrt", tensorrt)
        patch.setattr(gpu, "ctypes", SimpleNamespace(CDLL={"libcuda.so.1": None}.__getitem__))
        patch.setattr(
            native,
            "library",
            lambda name, build=None, header=None: (
                kernels.declared_by(header or name) if build == "cuda" else library(name, build, header)
            ),
        )
        # Every test has a new cache, and would repeat the check of the kernels. Its own tests ask for it.
        fakes = SimpleNamespace(driver=driver, kernels=kernels, tensorrt=tensorrt, check_kernels=False)
        check = kernel_check.check_kernels
        patch.setattr(kernel_check, "check_kernels", lambda device: fakes.check_kernels and check(device))
        try:
            _forget()
            yield fakes
        finally:
            _forget()
    gc.collect(0)
    assert not driver.faults
    assert not driver.contexts(), "PyCUDA aborts at exit if a context is still pushed"


def _forget():
    gpu.find_gpu.cache_clear()
    find_tensorrt.cache_clear()


@pytest.fixture(autouse=True)
def _under_the_device_fixture(request):
    with installed() if "device" in request.fixturenames else nullcontext():
        yield
