"""The engine cache and the check of new engines, against the stand-ins. Nothing here runs on a GPU."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from evrt.deploy.cache import Entry, engine_folder
from evrt.deploy.engines import Engines
from evrt.deploy.tensorrt import EngineError, find_tensorrt
from evrt.device import CpuDevice, open_device
from evrt.errors import EvrtWarning
from fake_cuda import toy


@pytest.fixture
def bundle(tmp_path):
    return toy.make_bundle(tmp_path / "toy")


def start(bundle, precision="fp16", shapes=toy.SHAPES):
    """As a new process would."""
    return toy.Loop(open_device("cuda", precision=precision), bundle, shapes)


def precision_of(graph):
    kinds = {weight.data_type for weight in onnx.load_from_string(graph).graph.initializer}
    return (
        "int8" if onnx.TensorProto.INT8 in kinds else "fp16" if onnx.TensorProto.FLOAT16 in kinds else "fp32"
    )


def built(fakes):
    return [precision_of(graph) for graph in fakes.tensorrt.builds]


def engine_files():
    return sorted(engine_folder().glob("*.engine"))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_miss_builds_and_says_so_and_a_hit_is_silent(fake_cuda, bundle, capsys, precision):
    start(bundle, precision)
    assert "Building the engine" in capsys.readouterr().err
    start(bundle, precision)
    assert capsys.readouterr().err == "" and built(fake_cuda) == [precision]


def test_every_part_of_the_key_makes_a_new_engine(fake_cuda, bundle, tmp_path):
    start(bundle)
    start(toy.make_bundle(tmp_path / "other", seed=1))
    start(bundle, shapes=dict.fromkeys(toy.SHAPES, (1, 4, 16, 12)))
    start(bundle, "fp32")
    open_device("cuda").gpu.name = "Another sm_89"
    start(bundle)
    find_tensorrt().name = "TensorRT 10.16.0"
    start(bundle)
    assert len(engine_files()) == 6
    assert fake_cuda.tensorrt.timings_seen == [b"", b"+", b"++", b"+++", b"", b""]


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "one byte": lambda path: path.write_bytes(b"?" + path.read_bytes()[1:]),
    "no record": lambda path: path.with_suffix(".engine.json").unlink(),
    "bad record": lambda path: path.with_suffix(".engine.json").write_text("[]"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_engine_is_rebuilt(fake_cuda, bundle, damage):
    start(bundle)
    DAMAGE[damage](*engine_files())
    start(bundle)
    start(bundle)
    assert built(fake_cuda) == ["fp16", "fp16"]


def test_an_engine_that_no_longer_loads_is_rebuilt_despite_a_refused_timing_cache(fake_cuda, bundle):
    start(bundle)
    fake_cuda.tensorrt.stale = {path.read_bytes() for path in engine_files()}
    fake_cuda.tensorrt.refuse = lambda call, graph: call == "set_timing_cache"
    start(bundle)
    assert fake_cuda.tensorrt.timings_seen == [b"", b""]


@pytest.mark.parametrize(
    "spoil",
    [lambda y: y * np.nan, lambda y: y * 0 + y.mean(), lambda y: y[..., ::-1]],
    ids=["nan", "flat", "wrong"],
)
def test_a_wrong_engine_gives_way_to_a_higher_precision_and_is_not_built_again(fake_cuda, bundle, spoil):
    fake_cuda.tensorrt.spoil = lambda graph, y: y if precision_of(graph) == "fp32" else spoil(y)
    for _ in range(2):
        with pytest.warns(EvrtWarning) as caught:
            loop = start(bundle, "int8")
        assert [str(one.message)[:26] for one in caught] == [
            "Using fp16 instead of int8",
            "Using fp32 instead of fp16",
        ]
    assert built(fake_cuda) == ["int8", "fp16", "fp32"]
    assert ["fp32" in path.name for path in engine_files()] == [True]
    np.testing.assert_allclose(loop(), toy.Loop(CpuDevice(1), bundle)(), atol=1e-5)

    fake_cuda.tensorrt.spoil = lambda graph, y: y
    device = open_device("cuda")
    with device.active():
        Engines(bundle, toy.SHAPES, None, force=True).load(device)
    start(bundle)
    assert built(fake_cuda)[3:] == ["fp16"]


def test_an_engine_that_goes_wrong_only_after_some_windows_is_refused(fake_cuda, bundle):
    outputs = iter(range(1000))
    fake_cuda.tensorrt.spoil = lambda graph, y: y + (next(outputs) > 15)
    with pytest.raises(EngineError, match=r"off ONNX Runtime's.*\n.*--device cpu"):
        start(bundle, "fp32")
    assert not engine_files()


def test_fp16_that_overflows_gives_way_to_fp32(fake_cuda, tmp_path):
    with pytest.warns(EvrtWarning, match="Using fp32 instead of fp16"):
        start(toy.make_bundle(tmp_path, gate_scale=1e5))


@pytest.mark.parametrize("call", ["Builder", "build"])
def test_a_failed_build_quotes_tensorrt(fake_cuda, bundle, call):
    fake_cuda.tensorrt.refuse = lambda asked, graph: asked == call
    with pytest.raises(EngineError, match=f": {call} was refused"):
        start(bundle, "fp32")


@pytest.mark.parametrize("sound", [True, False])
def test_an_engine_built_without_a_gpu_is_checked_before_its_first_use(fake_cuda, bundle, sound):
    Engines(bundle, toy.SHAPES, None).build_portable(find_tensorrt(), "fp32")
    if sound:
        start(bundle, "fp32")
    else:
        fake_cuda.tensorrt.spoil = lambda graph, y: -y
        with pytest.raises(EngineError):
            start(bundle, "fp32")
    assert built(fake_cuda) == ["fp32"]


def test_ctrl_c_stops_a_build_and_leaves_no_file(fake_cuda, bundle):
    def interrupt(self, network, config):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while config.progress_monitor.step_complete("Timing", 0):
            pass

    fake_cuda.tensorrt.Builder.build_serialized_network = interrupt
    with pytest.raises(KeyboardInterrupt):
        start(bundle)
    assert not list(engine_folder().iterdir())


def test_writers_at_once_never_show_a_part_of_a_file(tmp_path):
    contents = [bytes([value]) * 200_000 for value in range(3)]

    def churn(content):
        entry = Entry(tmp_path, "shared", ".engine", model="same")
        return {entry.write(content) or entry.read() for _ in range(30)}

    with ThreadPoolExecutor(3) as pool:
        seen = set().union(*pool.map(churn, contents))
    assert seen - {None} and seen <= {None, *contents}
    assert len(list(tmp_path.iterdir())) == 2
