from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import evrt
from evrt.cli import run
from evrt.scenes import Scene, ownership_field, simulate
from evrt.scenes.chance import Chance
from evrt.scenes.retina import Faults, Retina
from evrt.scenes.staging import Stage

IDEAL = Faults(threshold=0.2, spread=0, refractory_us=0, lag_us=0, jitter_us=0, settled=False, noise_hz=0)


def brighten(faults, rise=1.05, sensor=(8, 6)):
    """The events of a sensor whose log intensity rises evenly over 10 ms."""
    retina, pieces = Retina(sensor, faults, Chance(0)), np.zeros(sensor[::-1], np.int32)
    for t in range(0, 10_001, 500):
        retina.expose(t, np.full(sensor[::-1], rise * t / 10_000, np.float32), pieces, np.zeros(1, np.int32))
    return retina.finish()[0]


@pytest.mark.parametrize("rise", [1.05, -1.05])
def test_an_ideal_pixel_fires_as_each_threshold_is_crossed(rise):
    events = brighten(IDEAL, rise)
    assert len(events) == 5 * 48 and (events["p"] == (rise > 0)).all()
    own = events[(events["x"] == 3) & (events["y"] == 2)]
    np.testing.assert_allclose(own["t"], np.arange(1, 6) * 0.2 / 1.05 * 10_000, atol=2)


def test_faults_show_in_the_events():
    slow = brighten(replace(IDEAL, refractory_us=3000))
    assert np.diff(slow["t"][(slow["x"] == 0) & (slow["y"] == 0)]).min() >= 3000
    assert brighten(replace(IDEAL, lag_us=3000))["t"][0] > brighten(IDEAL)["t"][0] + 1000
    assert 90 < len(brighten(replace(IDEAL, lost=0.5))) < 150
    assert len(brighten(replace(IDEAL, noise_hz=1000), rise=0)) == pytest.approx(480, rel=0.2)


def test_events_move_as_the_camera_and_the_object_were_told_to():
    chance, still = Chance(3), np.zeros(3)
    stage = Stage(
        chance, (160, 120), 60_000, pan=np.array([120.0, -40, 0]), slide=still, shake=0, fastest=500
    )
    stage.room(0.8, floor=False, kind="blots")
    stage.move(stage.thing(np.zeros(2), 0.5, 25, 1, texture="blots"), np.array([-300, 100]), lively=False)
    scene = stage.world().film(IDEAL, chance)
    central = np.hypot(scene.events["x"] - 80.0, scene.events["y"] - 60.0) < 55
    for label, velocity in (0, (120, -40)), (1, (-180, 60)):
        own = (scene.labels == label) & central & (scene.events["t"] > 25_000)
        np.testing.assert_allclose(np.median(scene.velocities[own], 0), velocity, atol=15)
        np.testing.assert_allclose(
            evrt.estimate_motion(scene.events[own], scene.sensor)[:2], velocity, atol=20
        )
    late = scene.events[(scene.labels == 1) & (scene.events["t"] > 59_000)]
    assert ndimage.binary_dilation(scene.masks[-1], iterations=2)[late["y"], late["x"]].all()


def test_the_field_is_the_distance_to_the_borders_that_an_object_owns():
    mask = np.zeros((60, 90), np.uint8)
    mask[5:55, 5:50], mask[15:45, 40:80] = 1, 2
    field = ownership_field(mask)
    for own, others in (1, mask == 0), (2, mask != 2):
        border = (mask == own) & ndimage.binary_dilation(others)
        expected = -np.minimum(ndimage.distance_transform_edt(~border), 10)
        np.testing.assert_allclose(field[mask == own], expected[mask == own], atol=1e-5)
    assert (field[30, 39], field[30, 40]) == (-10, 0) and not field[mask == 0].any()
    assert ownership_field(mask, nearness=(mask == 1) * 2 + (mask == 2))[30, 39] == 0


@pytest.mark.parametrize("seed", range(12))
def test_random_scenes_are_well_formed_and_repeat(seed):
    sensor = (64 + 7 * seed, 48 + seed)
    scene = simulate(seed, sensor, 50_000, objects=seed % 3)
    events = scene.events
    assert (
        (np.diff(events["t"]) >= 0).all()
        and (events["x"] < sensor[0]).all()
        and (events["y"] < sensor[1]).all()
    )
    assert len(scene.labels) == len(scene.velocities) == len(events)
    assert scene.masks.shape == (5, *sensor[::-1]) and scene.labels.max(initial=0) <= seed % 3
    assert np.array_equal(events, simulate(seed, sensor, 50_000, objects=seed % 3).events)


def test_the_command_writes_scenes_that_read_as_recordings(tmp_path):
    options = ["--sensor", "96x64", "--duration-ms", "60", "--objects", "1", "--seed", "5"]
    assert run(["simulate", "-o", str(tmp_path), "-n", "2", *options]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scene-00005.npz", "scene-00006.npz"]
    expected, path = simulate(6, (96, 64), 60_000, 1), tmp_path / "scene-00006.npz"
    assert np.array_equal(np.concatenate(list(evrt.read(path))), expected.events)
    assert np.array_equal(Scene.load(path).ownership, expected.ownership)


@pytest.mark.parametrize("options", [["--duration-ms", "0"], ["--duration-ms", "9999999"], ["-n", "2"]])
def test_the_command_refuses_what_it_cannot_make(tmp_path, options):
    assert run(["simulate", "-o", str(tmp_path / "scene.npz"), *options]) == 2
    assert not list(tmp_path.iterdir())
