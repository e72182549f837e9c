"""The ownership method gives the CPU's labels on CUDA, and whatever order its kernels' loops run in."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import evrt
from evrt import native
from evrt.device import CpuDevice, open_device
from reference import flat_scenes

KERNELS = Path(__file__).parents[2] / "kernels"
SENSOR = 240, 180


@pytest.fixture(scope="module")
def scene():
    return flat_scenes.overlapping(1, SENSOR)[0]


def labels(scene, device):
    windows = list(evrt.segment(scene, SENSOR, device=device, masks=True))
    return np.concatenate([window.labels for window in windows])


@pytest.fixture(scope="module")
def wanted(scene):
    found = labels(scene, CpuDevice(1))
    assert 0.01 < np.mean(found > 0) < 0.99
    return found


def test_cuda_gives_the_labels_of_the_cpu(device, scene, wanted):
    if device.name == "cpu":
        pytest.skip("needs --device cuda")
    assert np.mean(labels(scene, device) == wanted) >= 0.999


def test_the_stand_ins_give_them_with_one_round_trip_a_window(fake_cuda, scene, wanted):
    segmenter = evrt.Segmenter(SENSOR, device=open_device("cuda", precision="fp32"))
    segmenter.push(scene)  # Lets the event buffers grow.
    segmenter.reset()
    trips, launches = fake_cuda.driver.round_trips, fake_cuda.kernels.launches
    windows = list(segmenter.run([scene]))
    assert np.mean(np.concatenate([window.labels for window in windows]) == wanted) >= 0.999
    assert fake_cuda.driver.round_trips - trips == fake_cuda.kernels.launches - launches == len(windows)


def test_loops_in_scrambled_order_give_them_exactly(scene, wanted, tmp_path, monkeypatch):
    folders = Path(__file__).with_name("shuffled"), KERNELS, KERNELS / "include"
    library = tmp_path / "libevrt_ops_shuffled.so"
    flags = [
        "-std=c++17",
        "-O1",
        "-w",
        "-ffp-contract=off",
        "-shared",
        "-fPIC",
        *(f"-I{one}" for one in folders),
    ]
    subprocess.run(["c++", *flags, *KERNELS.glob("ops/*.cpp"), "-o", library], check=True)
    installed = native._installed
    monkeypatch.setattr(
        native, "_installed", lambda name: library if name == library.name else installed(name)
    )
    assert np.array_equal(labels(scene, CpuDevice(1, build="shuffled")), wanted)
