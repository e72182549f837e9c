import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch

from evrt.cli import run
from evrt.scenes import Scene, ownership_field, simulate
from evrt_export.checkpoint import load_checkpoint
from evrt_export.feed import simulated_lanes
from evrt_export.model import VARIANTS, create_network
from evrt_export.samples import make_clip
from evrt_export.train import Recipe, train
from reference.flat_scenes import overlapping


@pytest.fixture(scope="module")
def scene_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "scene.npz"
    simulate(3, (96, 64), 80_000, objects=2).save(path)
    return path


def test_training_learns_a_scene(tmp_path):
    scene = Scene((128, 96), *overlapping(0, (128, 96)))
    losses = [step["events"] for _, step in train(tmp_path, Recipe(steps=100, data=("scene",)), [scene], 1)]
    assert np.mean(losses[-8:]) < 0.5 * np.mean(losses[:4])


@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_trains(name, scene_file, tmp_path):
    assert run(["train", str(scene_file), "-o", str(tmp_path), "--network", name, "--steps", "1"]) == 0
    torch.manual_seed(0)
    before, (after, training, _) = create_network(name), load_checkpoint(tmp_path)
    assert training["network"] == name and after.head.weight.isfinite().all()
    assert 0 < (before.head.weight - after.head.weight).abs().max() < 0.01


def test_the_paper_variant_has_the_papers_size():
    assert sum(p.numel() for p in create_network("paper").parameters()) == pytest.approx(16.8e6, rel=0.03)


def test_a_stopped_run_goes_on_with_its_recipe_and_its_optimiser(scene_file, tmp_path):
    recipe = Recipe("small-single-frame", steps=5, seed=9, data=(scene_file.name,))
    with closing(train(tmp_path, recipe, [Scene.load(scene_file)])) as steps:
        assert [next(steps)[0] for _ in range(3)] == [1, 2, 3]
    assert load_checkpoint(tmp_path)[1]["steps_done"] == 3
    assert run(["train", str(scene_file), "-o", str(tmp_path)]) == 0
    _, training, extra = load_checkpoint(tmp_path)
    assert (training["steps_done"], training["seed"], training["network"]) == (5, 9, "small-single-frame")
    assert extra["0/0/step"] == 5


def test_a_run_is_not_taken_over_by_other_data_or_another_network(scene_file, tmp_path, capsys):
    command = ["train", str(scene_file), "-o", str(tmp_path), "--steps"]
    assert run([*command, "1"]) == 0
    saved = (tmp_path / "checkpoint.safetensors").read_bytes()
    assert run(["train", "-o", str(tmp_path), "--steps", "2"]) == 2
    assert "trains on scene.npz" in capsys.readouterr().err
    assert run([*command, "2", "--network", "paper"]) == 2
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == saved


def test_torchrun_trains_one_model_on_the_batches_of_all_processes(tmp_path):
    longer = tmp_path / "longer.npz"
    simulate(3, (64, 48), 200_000, objects=1).save(longer)
    command = ["train", str(longer), "--steps", "3", "-o"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    together = [*launcher, "--nproc-per-node", "2", "-m", "evrt", *command, str(tmp_path / "two")]
    subprocess.run(together, check=True, env=environment, timeout=300)
    assert run([*command, str(tmp_path / "one")]) == 0
    (two, training, _), (one, *_) = load_checkpoint(tmp_path / "two"), load_checkpoint(tmp_path / "one")
    assert training["steps_done"] == 3
    assert 1e-4 < (two.stem.weight - one.stem.weight).abs().max() < 0.02


def test_simulated_batches_have_sound_inputs():
    batch, keep = simulated_lanes("motion", (0,))[0].advance()
    assert batch.features.shape[:2] == (4, len(keep)) and batch.features.isfinite().all()
    assert batch.moving.any() and not batch.moving.all()


@pytest.mark.parametrize("front", [1, 2])
def test_the_border_target_lies_between_objects_and_names_the_nearer(front):
    mask = np.zeros((48, 64), np.uint8)
    mask[8:40, 8:32], mask[8:40, 32:56] = 1, 2
    field = ownership_field(mask, (mask > 0) * 1.0 + (mask == front))
    events = simulate(0, (64, 48), 10_000).events
    scene = Scene(
        (64, 48), events, np.zeros(len(events), "u1"), None, np.array([10_000]), mask[None], field[None]
    )
    meet, ahead = make_clip(scene, "motion").borders[0, :, 6]
    assert meet[2:14].tolist() == [0] * 5 + [1, 1] + [0] * 5 and meet[:2].isnan().all()
    assert ahead[6:10].tolist() == [front == 1] * 2 + [front == 2] * 2 and ahead[:6].isnan().all()
