"""Devices for the tests of kernels."""

import pytest

from evrt import native
from evrt.device import CpuDevice
from evrt.events import EVENT_DTYPE

_LEVELS = "base", "avx2", "avx512"
LEVELS = _LEVELS[: _LEVELS.index(native.instruction_set()) + 1]


@pytest.fixture(params=LEVELS)
def each_build(request, device):
    """The CPU device with each instruction set that this processor runs, or else the GPU."""
    if device.name == "cpu":
        return CpuDevice(build=request.param)
    if request.param != "base":
        pytest.skip("the GPU has one build")
    return device


def put(device, buffer, values):
    buffer.host[: len(values)] = values
    device.upload(buffer)
    return buffer


def put_events(device, events):
    return put(device, device.buffer(len(events), EVENT_DTYPE), events)


def get(device, buffer):
    device.download(buffer)
    device.wait()
    return buffer.host.copy()
