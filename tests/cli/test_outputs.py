"""No command's output takes the place, or the suffix, of another kind of file."""

from pathlib import Path

import numpy as np
import pytest

from evrt.cli import run
from evrt.scenes import simulate


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    safetensors = pytest.importorskip("safetensors.numpy")
    folder, scene = tmp_path_factory.mktemp("stored"), simulate(1, (64, 48), 200_000)
    scene.save(folder / "scene.npz")
    np.savez(folder / "recording.npz", **{name: scene.events[name] for name in "txyp"})
    assert run(["infer", str(folder / "scene.npz"), "-o", str(folder / "result.h5")]) == 0
    for name, key in ("adapter", "evrt_adapter"), ("checkpoint", "evrt"):
        safetensors.save_file({"A": np.ones(2)}, folder / f"{name}.safetensors", {key: "{}"})
    return folder


@pytest.fixture(autouse=True)
def inside(stored, monkeypatch):
    monkeypatch.chdir(stored)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate -o recording.npz", "overwrite a recording"),
        ("profile scene.npz --trace recording.npz", "overwrite a recording"),
        ("profile scene.npz --plot result.h5", "overwrite an HDF5 result"),
        ("profile scene.npz --plot new.pdf", "End its name in .png"),
        ("adapt recording.npz -o scene.npz", "overwrite a scene"),
        ("adapt scene.npz -o checkpoint.safetensors", "overwrite a model's weights"),
        ("infer scene.npz -o adapter.safetensors", "overwrite an adapter"),
        ("infer scene.npz -o new.mp4", "End its name in .h5"),
        ("infer scene.npz new.h5", "put -o before it"),
        ("export ownership --checkpoint adapter.safetensors -o new", "--lora"),
    ],
)
def test_a_slip_is_refused_and_loses_nothing(line, cause, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(line.split()) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_scene_replaces_a_scene(tmp_path):
    path, contents = tmp_path / "scene.npz", set()
    for seed in "12":
        assert run(["simulate", "-o", str(path), "--sensor", "64x48", "--seed", seed]) == 0
        contents.add(path.read_bytes())
    assert len(contents) == 2


def test_a_result_is_not_passed_off_as_ground_truth(capsys):
    assert run(["eval", "result.h5", "--truth", "result.h5"]) == 0
    assert "model-labelled" in capsys.readouterr().err
