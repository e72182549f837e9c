"""The ownership method with the shipped weights."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evrt
from bench import accuracy
from evrt.errors import InputError
from evrt.scores import event_iou
from reference import flat_scenes

SENSOR = 240, 180


@pytest.fixture(scope="module")
def scene():
    return flat_scenes.among_still_things(1, SENSOR)


@pytest.fixture(scope="module")
def segmenter():
    return evrt.Segmenter(SENSOR, device="cpu")


def results(segmenter, arrays):
    segmenter.reset()
    windows = list(segmenter.run(arrays))
    return [np.concatenate([getattr(one, name) for one in windows]) for name in ("labels", "vx", "objects")]


@settings(max_examples=5)
@given(st.lists(st.floats(0, 1), max_size=30))
def test_results_do_not_depend_on_how_the_stream_is_cut(scene, segmenter, cuts):
    events = scene[0]
    whole = results(segmenter, [events])
    assert len(whole[0]) == len(events) and whole[0].any()
    cut = results(segmenter, np.split(events, sorted(int(share * len(events)) for share in cuts)))
    assert all(map(np.array_equal, cut, whole))


def test_results_do_not_depend_on_the_threads_or_the_clock(scene, segmenter):
    later = scene[0].copy()
    later["t"] += 1_700_000_000_000_123
    found = results(evrt.Segmenter(SENSOR, device="cpu", threads=1), [later])
    assert all(map(np.array_equal, found, results(segmenter, [scene[0]])))


@pytest.mark.parametrize("gap_us", [40_000, 200_000, 86_400_000_000])
def test_another_scene_is_found_after_a_gap(scene, device, gap_us):
    before = flat_scenes.among_still_things(2, SENSOR)[0]
    events, truth = scene[0].copy(), scene[1]
    events["t"] += 240_000 + gap_us
    found = accuracy.labels(evrt.segment([before, events], SENSOR, device=device))[len(before) :]
    assert event_iou(events["t"], found, truth) > 0.7


@pytest.mark.parametrize(("name", "least"), [("domel_01", 0.70), ("domel_04", 0.78)])
def test_domel(recordings, device, name, least):
    assert accuracy.domel_iou(recordings / "labelled" / f"{name}.npz", device=device) >= least


def test_eed(recordings, device):
    assert accuracy.eed_hits(recordings / "eed", device=device) >= 11


@pytest.mark.parametrize(
    "name", ["slider_depth.txt", "shapes_rotation.txt", "poster_translation.npz", "rolling_disc.aedat"]
)
def test_nothing_moves_but_the_camera(recordings, device, name):
    assert accuracy.false_share(recordings / "camera-only" / name, device=device) <= 0.01


@pytest.mark.parametrize("options", [{"scale": 0}, {"scale": "1.5"}, {"size": 2}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match="scale"):
        evrt.Segmenter(SENSOR, device="cpu", **options)


def test_both_cars_are_found_before_a_still_camera(recordings, device):
    windows = list(evrt.segment(recordings / "formats" / "cars.aedat4", device=device))
    assert len(windows[-2].objects) == 2 and np.mean(accuracy.labels(windows) > 0) > 0.8
