"""The CUDA device's Python, against the stand-ins. Nothing here runs on a GPU."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evrt import cli, native
from evrt.deploy.tensorrt import EngineError
from evrt.device import CpuDevice, open_device
from evrt.device.cuda import gpu
from evrt.errors import EvrtError, EvrtWarning, InputError, MissingError
from evrt.timing import Timer
from fake_cuda import toy


@pytest.fixture
def bundle(tmp_path):
    return toy.make_bundle(tmp_path / "toy")


def assert_follows_the_cpu(loop, bundle):
    wanted = toy.Loop(CpuDevice(1), bundle)
    for _ in range(4):
        np.testing.assert_allclose(loop(), wanted(), atol=1e-5)


def test_auto_takes_the_gpu_and_names_it(fake_cuda):
    assert open_device().description == "cuda (Stand-in sm_87, TensorRT 10.3.0)"
    assert open_device("cpu").name == "cpu"


@pytest.mark.parametrize("arguments", [{"name": "gpu"}, {"precision": "fp8"}])
def test_unknown_choices_are_refused(arguments):
    with pytest.raises(InputError, match="choose"):
        open_device(**arguments)


def _no_library(name, build=None, header=None, library=native.library):
    return library("absent" if build == "cuda" else name, build, header)


BREAKAGES = {
    "PyCUDA": lambda fakes, patch: patch.setitem(sys.modules, "pycuda.driver", None),
    "no CUDA kernels": lambda fakes, patch: patch.setattr(native, "library", _no_library),
    "invalid device ordinal": lambda fakes, patch: setattr(fakes.driver, "card_count", 0),
    "do not run on the Stand-in": lambda fakes, patch: setattr(fakes.kernels, "probe_status", 209),
    "TensorRT 10.3 or newer .found 8.6.2": lambda fakes, patch: setattr(
        fakes.tensorrt, "__version__", "8.6.2"
    ),
    "needs TensorRT": lambda fakes, patch: patch.setitem(sys.modules, "tensorrt", None),
}


@pytest.mark.parametrize("cause", BREAKAGES)
def test_a_missing_piece_is_named_and_auto_goes_on(fake_cuda, cause):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tensorrt_rtx", None)
        BREAKAGES[cause](fake_cuda, patch)
        with pytest.raises(MissingError, match=cause):
            open_device("cuda")
        with pytest.warns(EvrtWarning, match=f"Running on the CPU.*{cause}"):
            assert open_device("auto").name == "cpu"


@pytest.mark.skipif(gpu.driver_present(), reason="this machine has an NVIDIA driver")
def test_cuda_without_a_driver_exits_3_and_writes_nothing(tmp_path, capsys):
    np.savez(tmp_path / "in.npz", t=[0, 9], x=[1, 2], y=[1, 2], p=[0, 1], width=64, height=48)
    assert (
        cli.run(["infer", str(tmp_path / "in.npz"), "--device", "cuda", "-o", str(tmp_path / "out.h5")]) == 3
    )
    assert "no NVIDIA driver" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in.npz"]


def test_a_window_is_one_graph_launch_and_one_round_trip(fake_cuda, bundle):
    loop = toy.Loop(open_device("cuda"), bundle)
    loop()
    launches, trips = fake_cuda.kernels.launches, fake_cuda.driver.round_trips
    loop()
    assert (fake_cuda.kernels.launches, fake_cuda.driver.round_trips) == (launches + 1, trips + 1)


def test_other_threads_may_run_the_device_and_drop_it(fake_cuda, bundle):
    loops = [toy.Loop(open_device("cuda", precision="fp32"), bundle)]
    with ThreadPoolExecutor(1) as camera:
        camera.submit(assert_follows_the_cpu, loops[0], bundle).result()
        camera.submit(loops.clear).result()
        assert camera.submit(fake_cuda.driver.contexts).result() == []
    assert not fake_cuda.driver.allocations and not fake_cuda.driver.pinned


def test_a_view_keeps_its_pinned_memory(fake_cuda):
    device = open_device("cuda")
    with device.active():
        view = device.buffer(8, np.int32).host[2:]
    assert fake_cuda.driver.pinned
    del view
    assert not fake_cuda.driver.pinned


def test_the_collector_rests_during_a_capture(fake_cuda):
    device, seen = open_device("cuda"), []
    with device.active():
        device.join({"look": [lambda: seen.append(gc.isenabled())]})()
    assert seen == [True, False] and gc.isenabled()


@pytest.mark.parametrize("culprit", ["CUDA", "TensorRT"])
def test_a_refused_capture_warns_and_gives_the_same_results(fake_cuda, bundle, culprit):
    loop = toy.Loop(open_device("cuda", precision="fp32"), bundle)
    fake_cuda.kernels.launches = 0
    if culprit == "CUDA":
        fake_cuda.kernels.capture_status = 901
    else:
        fake_cuda.tensorrt.refuse = lambda call, graph: call == "capture"
    with pytest.warns(EvrtWarning, match="No CUDA graph") as caught:
        assert_follows_the_cpu(loop, bundle)
    assert len(caught) == 1 and fake_cuda.kernels.launches == 0


def test_failures_while_running_are_loud(fake_cuda, bundle):
    loop = toy.Loop(open_device("cuda"), bundle)
    fake_cuda.tensorrt.refuse = lambda call, graph: call == "run"
    with pytest.raises(EngineError, match="could not run the engine: run was refused"):
        loop()
    fake_cuda.tensorrt.refuse = lambda call, graph: False
    loop()
    fake_cuda.kernels.launch_status = 700
    with pytest.raises(EvrtError, match="The GPU failed: the stand-in was told to fail"):
        loop()
    with pytest.raises(EvrtError, match="The GPU failed: illegal address"), loop.device.active():
        raise fake_cuda.driver.Error("illegal address")
    with pytest.raises(MissingError, match="out of memory"), loop.device.active():
        fake_cuda.driver.free_bytes = 100
        loop.device.buffer(101, np.uint8)


def test_buffers_that_do_not_fit_are_refused(fake_cuda, bundle):
    loop = toy.Loop(open_device("cuda"), bundle)
    with loop.device.active():
        short = loop.device.buffer(toy.SHAPES["mask"], np.uint8)
        with pytest.raises(EngineError, match="bind mask, which needs a float32 buffer"):
            loop.device.model(bundle, {**loop.tensors, "mask": short})
        with pytest.raises(ValueError, match="Cannot copy"):
            loop.device.copy(short, loop.tensors["mask"])


def test_timed_stages_are_nvtx_ranges(fake_cuda, bundle):
    loop = toy.Loop(open_device("cuda"), bundle)
    loop.device.timer = Timer()
    loop()
    assert fake_cuda.kernels.ranges == ["network", None, "carry", None]
    assert [name for name, _, _ in loop.device.timer.records] == ["network", "carry"]
