"""Faulty streams through the shipped model."""

import numpy as np
import pytest

import evrt
from event_samples import joined, random_events
from evrt.errors import EvrtWarning
from evrt.scenes import demo_scene

SENSOR = (346, 260)
DAY_US = 86_400_000_000


@pytest.fixture(scope="module")
def segment():
    segmenter = evrt.Segmenter(SENSOR, device="cpu", threads=1)

    def segment(events):
        segmenter.reset()
        return list(segmenter.run([events]))

    return segment


@pytest.fixture(scope="module")
def scene():
    events = demo_scene().events
    return events[events["t"] < 150_000]


def labels(windows):
    return np.concatenate([window.labels for window in windows])


def hot_pixels(places, rate_hz, duration_us=150_000):
    step_us = 2 * 10**6 // rate_hz
    parts = [
        random_events(duration_us * rate_hz // 10**6, SENSOR, 0, step_us, seed) for seed in range(len(places))
    ]
    for events, (x, y) in zip(parts, places, strict=True):
        events["x"], events["y"] = x, y
    return joined(parts)


CLUSTER = [(x, y) for x in (40, 41, 42) for y in (30, 31, 32)]
SCATTERED = np.random.default_rng(0).integers(0, 96, (30, 2)).tolist()


@pytest.mark.parametrize("rate_hz", [50, 300, 20_000])
@pytest.mark.parametrize(
    "places", [[(40, 30)], SCATTERED, [(40, 30), (41, 30)], CLUSTER], ids=["one", "many", "pair", "cluster"]
)
@pytest.mark.parametrize("noise", [0, 3000])
def test_hot_pixels_make_no_objects(segment, places, rate_hz, noise):
    events = joined([hot_pixels(places, rate_hz), random_events(noise, SENSOR, 0, 100)])
    windows = segment(events[np.argsort(events["t"], kind="stable")])
    assert len(labels(windows)) == len(events)
    assert not sum(len(window.objects) for window in windows)


def test_after_a_gap_of_a_day_the_stream_starts_afresh(segment, scene):
    before, after = scene, scene.copy()
    after["t"] += DAY_US
    alone, both = segment(before), segment(joined([before, after]))
    assert labels(alone).any()
    assert len(both) == 2 * len(alone)
    assert np.array_equal(labels(both) > 0, np.tile(labels(alone) > 0, 2))


def test_a_clock_that_jumps_back_loses_no_event(segment, scene):
    before, after = scene.copy(), scene
    before["t"] += DAY_US
    with pytest.warns(EvrtWarning, match="clock went back"):
        windows = segment(joined([before, after]))
    assert np.array_equal(joined(window.events for window in windows)["x"], np.tile(after["x"], 2))
    assert len(windows) <= 2 * len(segment(after))
