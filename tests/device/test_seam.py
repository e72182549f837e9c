"""What every device promises. These bodies run on the CPU, on a GPU, and on the CUDA stand-ins."""

import numpy as np
import pytest

from evrt.device import CpuDevice
from evrt.events import EVENT_DTYPE
from evrt.timing import Timer
from fake_cuda import toy


def fetch(device, buffer):
    device.download(buffer)
    device.wait()
    return buffer.host.tolist()


def filled(device, values):
    buffer = device.buffer(len(values), np.int32)
    buffer.host[:] = values
    device.upload(buffer)
    device.wait()
    return buffer


@pytest.mark.parametrize("shape", [0, 5, (), (2, 3), (0, 4)])
@pytest.mark.parametrize("dtype", [np.float32, EVENT_DTYPE])
def test_a_new_buffer_is_zero(device, shape, dtype):
    buffer = device.buffer(shape, dtype)
    assert fetch(device, buffer) == np.zeros(shape, dtype).tolist()
    device.upload(buffer)
    device.wait()


def test_first_rows_travel_both_ways(device):
    source, target = device.buffer(4, EVENT_DTYPE), device.buffer(4, EVENT_DTYPE)
    source.host["x"][:2] = 7, 8
    device.upload(source, 2)
    device.copy(target, source)()
    device.download(target, 2)
    device.wait()
    assert target.host["x"].tolist() == [7, 8, 0, 0]


@pytest.mark.parametrize("timed", [False, True])
def test_a_joined_step_runs_once_a_call_and_not_when_joined(device, timed):
    """Each call moves the values one place along, so a missed or a doubled run shows."""
    device.timer = Timer() if timed else None
    cells = [filled(device, [value]) for value in (1, 2, 3, 4, 5)]
    moves = [device.copy(cells[i], cells[i + 1]) for i in range(4)]
    inner = device.join({"inner": moves[2:]})
    run = device.join({"front": moves[:2], "nothing": [], "back": [inner, device.zero(cells[4])]})
    for expected in 1, 2, 3, 4, 5, 0:
        assert fetch(device, cells[0]) == [expected]
        run()
    device.wait()


def test_stages_report_to_the_timer_in_order(device):
    buffer = device.buffer(1 << 16, np.int32)
    run = device.join({"first": [device.zero(buffer)], "second": [device.zero(buffer)]})
    run()
    device.timer = Timer()
    run()
    run()
    device.wait()
    names, starts, seconds = zip(*device.timer.records, strict=True)
    assert names == ("first", "second") * 2
    assert starts[0] <= starts[1] and min(seconds) >= 0 and sum(seconds) > 0


def test_a_recurrent_model_follows_the_cpu(device, tmp_path):
    bundle = toy.make_bundle(tmp_path)
    found, wanted = toy.Loop(device, bundle), toy.Loop(CpuDevice(1), bundle)
    for _ in range(5):
        np.testing.assert_allclose(found(), wanted(), atol=0.01)
