"""`evrt build-engine`, with the real TensorRT-RTX where it is installed and with the stand-ins."""

import dataclasses
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import evrt
from evrt import bundle as bundles
from evrt import cli
from evrt.deploy import samples
from evrt.deploy.build import rehearsal_for
from evrt.deploy.engines import Engines
from evrt.deploy.tensorrt import EngineError, GraphError, find_tensorrt
from evrt.device.cuda import gpu
from evrt.errors import InputError
from evrt.scenes import simulate
from fake_cuda import toy
from reference.tensorrt_10_3 import refusals

SENSOR = (90, 70)
needs_rtx = pytest.mark.skipif(not importlib.util.find_spec("tensorrt_rtx"), reason="needs the rtx extra")


def build(capsys, *arguments, status=0):
    assert cli.run(["build-engine", "--sensor", "90x70", *map(str, arguments)]) == status
    return capsys.readouterr()


def save_events(path, events):
    np.savez(path, width=SENSOR[0], height=SENSOR[1], **{name: events[name] for name in "txyp"})
    return path


@needs_rtx
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_real_engines_of_the_shipped_model(tmp_path, capsys, precision):
    path = Path(build(capsys, "--precision", precision, "-o", tmp_path).out.strip())
    assert list(tmp_path.glob("*.engine")) == [path] and path.stat().st_size > 10_000
    assert json.loads(path.with_suffix(".engine.json").read_text())["key"]["precision"] == precision
    assert "Building" not in build(capsys, "--precision", precision, "-o", tmp_path).err

    bundle = bundles.load()
    rehearsal = rehearsal_for(bundle, SENSOR)
    (shapes,) = samples.bindings(bundle, rehearsal)
    graph = Engines(bundle, shapes, rehearsal, folder=tmp_path).graph(precision)
    assert refusals(onnx.load_from_string(graph)) == []


def test_the_shipped_graph_suits_tensorrt_10_3():
    assert refusals(onnx.load_from_string(bundles.load().graph)) == []


@needs_rtx
def test_the_real_parser_is_quoted(tmp_path):
    bundle = toy.make_bundle(tmp_path, last="Det")
    with pytest.raises(GraphError, match=r"cannot parse the model.*Det.*UNSUPPORTED"):
        find_tensorrt(have_gpu=False).build(bundle.graph, b"", print, portable=True)


@needs_rtx
@pytest.mark.skipif(gpu.driver_present(), reason="this machine has an NVIDIA driver")
def test_tensorrt_rtx_aims_at_the_gpu_at_hand_unless_the_engine_is_portable(tmp_path):
    graph = Engines(toy.make_bundle(tmp_path), toy.SHAPES, None).graph("fp32")
    tensorrt = find_tensorrt(have_gpu=False)
    with pytest.raises(EngineError, match="could not build"):
        tensorrt.build(graph, b"", print)
    assert tensorrt.build(graph, b"", print, portable=True)[0]


@needs_rtx
def test_the_stand_ins_have_the_real_signatures(fake_cuda):
    real, checked = importlib.import_module("tensorrt_rtx"), 0
    for name, kind in vars(fake_cuda.tensorrt).items():
        for method, function in vars(kind).items() if isinstance(kind, type) and "Flag" not in name else ():
            if callable(function) and not method.startswith("_"):
                signature, code = getattr(getattr(real, name), method).__doc__, function.__code__
                assert all(f"{one}: " in signature for one in code.co_varnames[: code.co_argcount]), signature
                checked += 1
    assert checked > 12


def test_infer_finds_what_build_engine_made(fake_cuda, capsys):
    assert "Checking the fp16 engine" in build(capsys).err
    evrt.Segmenter(SENSOR, device="cuda")
    assert len(fake_cuda.tensorrt.builds) == 1
    build(capsys, "--force")
    assert len(fake_cuda.tensorrt.builds) == 2


def test_a_calibration_on_recordings_replaces_the_last_and_outlives_tensorrt(fake_cuda, capsys, tmp_path):
    paths = [
        save_events(tmp_path / f"{seed}.npz", simulate(seed, SENSOR, 300_000).events) for seed in (6, 7, 8)
    ]
    build(capsys, "--precision", "int8", "--calibrate", paths[0])
    assert (
        "your recordings"
        in build(capsys, "--precision", "int8", *(f"--calibrate={p}" for p in paths[1:])).err
    )
    find_tensorrt().name = "TensorRT 10.16.0"
    evrt.Segmenter(SENSOR, device="cuda", precision="int8")
    first, second, upgraded = fake_cuda.tensorrt.builds
    assert first != second == upgraded


def test_calibration_sees_the_recurrent_state_running():
    bundle = bundles.load()
    rehearsal = rehearsal_for(bundle, SENSOR)
    feeds = list(samples.feeds(bundle, *samples.bindings(bundle, rehearsal), rehearsal, 5))
    assert bundle.state
    for name in bundle.state:
        assert [feed[name].any() for feed in feeds] == [False, True, True, True, True]


def test_a_model_that_its_method_never_reaches(monkeypatch):
    bundle = bundles.load()
    rehearsal = rehearsal_for(bundle, SENSOR)
    arguments = bundle, *samples.bindings(bundle, rehearsal), rehearsal, 2
    monkeypatch.setattr("evrt.methods.ownership.method.Ownership.process", lambda self, span: [])
    assert [feed["features"].any() for feed in samples.feeds(*arguments)] == [True, True]
    with pytest.raises(InputError, match="Nothing in the recordings"):
        samples.feeds(*arguments, [[simulate(0, SENSOR, 30_000).events]])


def test_raft_is_rehearsed_without_the_rest_of_its_method(tmp_path, monkeypatch):
    raft = dataclasses.replace(toy.make_bundle(tmp_path), manifest={"kind": "raft"})
    monkeypatch.setattr("evrt.methods.saliency.rehearsal.RaftRehearsal", lambda *arguments: arguments)
    assert rehearsal_for(raft, SENSOR).create("device") == ("device", SENSOR, raft)


def test_bad_requests_exit_2_and_leave_no_engine(fake_cuda, capsys, tmp_path):
    empty = save_events(tmp_path / "empty.npz", np.zeros(0, evrt.EVENT_DTYPE))
    for cause, arguments in {
        "Only int8": ["--calibrate", empty],
        "no events": ["--precision", "int8", "--calibrate", empty],
        "No model bundle": ["absent"],
        "of kind toy": [toy.make_bundle(tmp_path / "toy").folder],
        "refused": ["--sensor", "0x9"],
    }.items():
        assert cause in build(capsys, *arguments, status=2).err
    assert not list(tmp_path.rglob("*.engine"))


def test_a_gpu_without_tensorrt_exits_3(fake_cuda, capsys):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tensorrt", None)
        patch.setitem(sys.modules, "tensorrt_rtx", None)
        assert "'.[cuda]'" in build(capsys, status=3).err


@pytest.mark.skipif(gpu.driver_present(), reason="this machine has an NVIDIA driver")
def test_neither_a_gpu_nor_tensorrt_rtx_exits_3(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    find_tensorrt.cache_clear()
    assert "'.[rtx]'" in build(capsys, "-o", tmp_path / "out", status=3).err
    assert not (tmp_path / "out").exists()
