"""The ownership method around its network, whose output these tests draw from the truth."""

import copy

import numpy as np
import pytest

import evrt
from evrt import native
from evrt.methods.ownership.inputs import WINDOW_US, Inputs
from evrt.methods.ownership.method import OUTPUT_PLANES
from evrt.results import Span
from kernel_devices import each_build, get, put  # noqa: F401
from reference import dot_scenes
from reference import ops as reference

SENSOR, CAMERA, DURATION_US = (208, 160), np.array([150, -60]), 160_000


def drawn(objects, t_end):
    """What a perfect network says of dot_scenes' squares, but with no word on their borders."""
    output = np.zeros((OUTPUT_PLANES, SENSOR[1] // 4, SENSOR[0] // 4), np.float32)
    output[:8] = output[11] = -8
    y, x = np.indices(output.shape[1:]) * 4
    for centre, half, velocity, _ in objects:
        for plane in range(8):
            seconds = (t_end - WINDOW_US * (plane < 4) - DURATION_US / 2) / 1e6
            cx, cy = np.array(centre) + np.array(velocity) * seconds
            away = np.maximum(abs(x + 0.5 + 2 * (plane % 2) - cx), abs(y + 0.5 + (plane & 2) - cy))
            output[plane] = np.maximum(output[plane], (4 * (half - away)).clip(-8, 8))
        own = (velocity - CAMERA) / 100
        fresh = (away <= half) | ((away < half + 6) & (output[9] == 0))
        output[9:11, fresh] = (own / np.sqrt(1 + np.linalg.norm(own)))[:, None]
    return output


def run(device, objects, claimed=None):
    """Each window of a scene and its true labels. The network reports `claimed`, or else the true objects."""
    events, truth = dot_scenes.slide(SENSOR, CAMERA, objects, DURATION_US)
    device, tensors = copy.copy(device), {}
    device.model = lambda _, given: tensors.update(given) or (lambda: None)
    method = evrt.Segmenter(SENSOR, device=device, masks=True).method
    for start in range(0, DURATION_US, WINDOW_US):
        part = slice(*np.searchsorted(events["t"], [start, start + WINDOW_US]))
        put(device, tensors["output"], drawn(claimed or objects, start + WINDOW_US)[None])
        yield method.process(Span(start, start + WINDOW_US, events[part]))[0], truth[part]


def test_labels_follow_the_mask_along_the_background(each_build):  # noqa: F811
    device, sensor = each_build, (240, 180)
    events = reference.moving_edges(5, (500, -300, 0, -2, 2, 0), sensor, 12_000, 200, None, WINDOW_US - 1)
    inputs = Inputs(device, sensor, "motion", WINDOW_US, 1)
    output = np.random.default_rng(0).normal(0, 3, (OUTPUT_PLANES, inputs.rows, inputs.columns))
    objects = {
        "output": put(device, device.buffer(output.shape, np.float32), output),
        "instances": put(device, device.buffer(output.shape[1:], np.int32), np.full(output.shape[1:], 7)),
        "tally": device.buffer(native.library("ops", device.build, "ops").evrt_tally_size(), np.uint8),
        **dict.fromkeys(["trails", "work", "motions"], device.buffer(1, np.int32)),
    }
    labels = device.buffer(len(events), np.uint8)
    inputs.load(Span(0, WINDOW_US, events))
    device.join(
        {**inputs.stages(), "labels": [device.kernel("label_events", inputs.stream, objects, labels)]}
    )()

    places, phases = np.c_[events["x"], events["y"]].astype(float), events["t"] / WINDOW_US
    places += reference.field(get(device, inputs.motion)[:6], places, sensor) * (1 - phases[:, None])
    logits = reference.event_logits(output, places, phases) + 0.4  # The kernels lean towards "moving".
    cool, clear = np.isin(events, reference.without_hot([events], sensor)[0]), abs(logits) > 0.02
    assert np.array_equal(get(device, labels)[clear], (7 * (cool & (logits > 0)))[clear])


def test_an_object_has_its_events_its_box_and_its_own_velocity(device):
    velocity = np.array([-220, 310])
    for window, truth in list(run(device, [((100, 80), 20, velocity, 0)]))[4:]:
        (found,) = window.objects
        assert found.id == 1 and found.occluder == 0 and 0.9 < found.score <= 1
        assert np.mean(window.labels == truth) > 0.98
        own = window.events[window.labels == 1]
        assert (found.x, found.y, found.events) == (own["x"].min(), own["y"].min(), len(own))
        assert (found.w, found.h) == (np.ptp(own["x"]) + 1, np.ptp(own["y"]) + 1)
        wanted = np.where(window.labels[:, None] > 0, velocity, CAMERA)
        np.testing.assert_allclose(np.c_[window.vx, window.vy], wanted, atol=25)
        x, y = (np.array([100, 80]) + velocity * (window.t_end - DURATION_US / 2) / 1e6).astype(int)
        assert window.mask[y, x] == 1 and int(window.mask.sum()) == pytest.approx(40 * 40, rel=0.1)


@pytest.mark.parametrize("velocities", [[(-150, 100), (400, 60)], [(300, -120), (500, -200)]])
@pytest.mark.parametrize("order", [1, -1])
def test_objects_that_overlap_keep_their_ids_and_the_later_is_in_front(device, velocities, order):
    squares = [((90, 70), 24, np.array(velocities[0]), 0), ((112, 92), 24, np.array(velocities[1]), 0)]
    pairs = set()
    for window, truth in list(run(device, squares[::order]))[6:11]:
        behind, front = (np.bincount(window.labels[truth == k]).argmax() for k in (1, 2))
        assert dict(window.objects[["id", "occluder"]].tolist()) == {behind: front, front: 0}
        pairs.add((behind, front))
    assert len(pairs) == 1


def test_a_still_thing_that_the_network_half_believes_is_not_reported(device, monkeypatch):
    sure = drawn
    monkeypatch.setitem(globals(), "drawn", lambda *arguments: np.minimum(sure(*arguments), 1.5))
    assert not any(window.labels.any() for window, _ in run(device, [], [((100, 80), 20, CAMERA, 0)]))


def test_the_background_is_not_lost_to_an_object_that_makes_most_of_the_events(device):
    for window, truth in list(run(device, [((100, 80), 40, np.array([-500, 400]), 0)]))[4:]:
        assert np.mean(truth) > 0.6
        np.testing.assert_allclose([window.ego.vx, window.ego.vy], CAMERA, atol=20)
