"""The benchmark's checks and its report. Nothing here depends on a time."""

import json
import sys

import numpy as np
import pytest

from evrt import cli, ops
from evrt.bench import baselines, kernels, race, suite, windows
from evrt.device import CpuDevice
from evrt.errors import EvrtError
from evrt.scenes import simulate
from reference import ops as reference

SENSOR = 64, 48


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for module, name, value in (
        (race, "_TIMED_S", 0),
        (race, "_BANDWIDTH_BYTES", 2**16),
        (suite, "SENSORS", [SENSOR]),
        (suite, "COUNTS", [2000]),
        (suite, "demo_scene", lambda: simulate(3, (240, 180), 60_000, objects=2)),
        (windows, "_TIMED_WINDOWS", 5),
    ):
        monkeypatch.setattr(module, name, value)


def test_the_report_without_optional_baselines(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tonic", None)
    monkeypatch.setitem(sys.modules, "evrt_export.baselines", None)
    assert cli.run(["bench", "kernels", "decoding", "saliency", "--json", "--device", "cpu"]) == 0
    figures = json.loads(capsys.readouterr().out)
    rows = {row["job"]: row for row in figures["results"]}
    assert list(rows) == ["voxel grid", "time surface", "warp", "motion fit", "read EVT3", "read DAT"]
    assert set(figures["skipped"]) == {"tonic", "PyTorch", "saliency"}
    assert list(rows["read DAT"]["baselines_ms"]) == ["faery"]
    warp, machine = rows["warp"], figures["machine"]
    assert warp["speedup"] == min(warp["baselines_ms"].values()) / warp["ms"]
    moved = warp["details"]["bandwidth_share"] * machine["bandwidth_gb_s"] * warp["ms"] * 1e6
    assert moved == pytest.approx(2000 * 13 + 64 * 48 * 4)


def test_an_unknown_part_is_refused(capsys):
    assert cli.run(["bench", "kernel"]) == 2
    assert "choose from kernels" in capsys.readouterr().err


def test_baselines_follow_the_reference():
    torch_ways = pytest.importorskip("evrt_export.baselines").image_ways
    events = reference.random_events(0, 5000, SENSOR)
    for op, name, call in *baselines.numpy_ways(events, SENSOR), *torch_ways("cpu", events, SENSOR):
        wanted = getattr(reference, op)(events, SENSOR, *[baselines.VELOCITY] * (op == "warp"))
        np.testing.assert_allclose(call(), wanted, atol=1e-4, err_msg=f"{name} {op}")


@pytest.mark.parametrize("fault", [np.nan, 0.1])
def test_a_wrong_result_is_not_timed(monkeypatch, fault):
    warp = ops.warp
    monkeypatch.setattr(ops, "warp", lambda *arguments: warp(*arguments) + fault)
    with pytest.raises(EvrtError, match="evrt gave a wrong result for the warp"):
        list(kernels.image_rows(CpuDevice(1), SENSOR, 2000, [], 1))


def test_kernels_pass_their_checks_on_the_device(device):
    rows = [*kernels.image_rows(device, SENSOR, 2000, [], 1), kernels.motion_row(device)]
    assert len(rows) == 4


def test_kernels_pass_their_checks_on_the_cuda_stand_ins(fake_cuda, capsys):
    assert cli.run(["bench", "kernels", "--device", "cuda", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["results"]) == 4


def test_a_stream_has_the_rate_of_its_load_and_keeps_its_truth():
    scene = simulate(3, (240, 180), 60_000, objects=2)
    events, moving = windows.stream(scene, windows.Load((480, 360), 2))
    assert len(events) == pytest.approx(2 * np.ptp(scene.events["t"]), rel=0.02)
    assert events["x"][moving].mean() == pytest.approx(2 * scene.events["x"][scene.labels > 0].mean(), abs=3)


def test_windows_are_timed_only_if_their_labels_are_good(device, monkeypatch):
    scene, load = suite.demo_scene(), windows.Load((240, 180), 0.5)
    monkeypatch.setattr(windows, "_LEAST_IOU", 0)
    iou = windows.window_row(device, scene, load).details["event_iou"]
    monkeypatch.setattr(windows, "_LEAST_IOU", iou + 0.01)
    with pytest.raises(EvrtError, match="wrong result"):
        windows.window_row(device, scene, load)
