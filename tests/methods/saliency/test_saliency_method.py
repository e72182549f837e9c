"""The whole method and its options, with a stand-in for DINO."""

import json

import h5py
import numpy as np
import pytest
from PIL import Image

import evrt
from evrt import cli
from evrt.errors import InputError, MissingError
from reference.dot_scenes import slide

SENSOR = 160, 120
CAMERA, VELOCITIES = (90, 20), [(-250, 40), (120, -260)]
EVENTS, TRUTH = slide(SENSOR, CAMERA, [((45, 40), 15, VELOCITIES[0], 0), ((115, 78), 15, VELOCITIES[1], 0)])


@pytest.fixture
def segmenter(device, colours):
    def make(sensor=SENSOR, **options):
        return evrt.Segmenter(
            sensor, method="saliency", model=colours, device=device, reorder_ms=0, **options
        )

    return make


def labels_of(windows):
    return np.concatenate([window.labels for window in windows])


def assert_both_found(windows, least=0.9):
    labels = labels_of(windows)
    ids = [np.bincount(labels[number == TRUTH]).argmax() for number in (0, 1, 2)]
    assert ids[0] == 0 and sorted(ids) == [0, 1, 2]
    assert all(np.mean(labels[number == TRUTH] == id) > least for number, id in enumerate(ids))
    return ids[1:]


def test_objects_velocities_and_masks(segmenter):
    windows = list(segmenter(masks=True).run([EVENTS]))
    ids = assert_both_found(windows)
    np.testing.assert_array_equal(np.concatenate([window.events for window in windows]), EVENTS)
    for window in windows:
        np.testing.assert_allclose(window.ego[:2], CAMERA, atol=12)
        for row in window.objects:
            own = window.labels == row.id
            x, y = window.events["x"][own], window.events["y"][own]
            assert (row.events, row.x, row.y, row.w, row.h) == (
                own.sum(),
                x.min(),
                y.min(),
                np.ptp(x) + 1,
                np.ptp(y) + 1,
            )
            np.testing.assert_allclose((row.vx, row.vy), VELOCITIES[ids.index(row.id)], atol=15)
            assert (window.vx[own] == row.vx).all() and np.mean(window.mask[y, x] == row.id) > 0.85


def test_the_stream_may_be_cut_anywhere_and_begin_at_any_time(segmenter):
    running = segmenter()
    whole = labels_of(running.run([EVENTS]))
    later = EVENTS.copy()
    later["t"] += 1_700_000_000_000_000
    running.reset()
    np.testing.assert_array_equal(labels_of(running.run(np.array_split(later, 37))), whole)


@pytest.mark.parametrize(
    ("options", "held"), [({}, 1), ({"gap": 3}, 2), ({"graph_frames": 2}, 2), ({"refine_frames": 3}, 3)]
)
def test_the_delay_is_as_documented(segmenter, options, held):
    running, t, most = segmenter(**options), EVENTS["t"] - EVENTS["t"][0], 0
    given = len(running.push(EVENTS[:1]))
    for complete in range(1, 5):
        first, last = np.searchsorted(t, [(complete - 1) * 20_000, complete * 20_000])
        given += len(running.push(EVENTS[first + 1 : last + 1]))
        most = max(most, complete - given)
    assert most == held


@pytest.mark.parametrize(
    "options",
    [{"edges": "bilateral"}, {"edges": "crf"}, {"graph_frames": 3}, {"motion_model": 4, "gap": 2}],
    ids=str,
)
def test_options_still_find_both(segmenter, options):
    assert_both_found(segmenter(**options).run([EVENTS]), 0.8)


def test_no_object_is_found_outside_the_salient_mask(segmenter, monkeypatch):
    def left_half(self, frames, masks):
        return [mask & (np.arange(mask.shape[1]) < 36) for mask in masks]

    monkeypatch.setattr("evrt.methods.saliency.masks.Saliency.refine", left_half)
    labels = labels_of(segmenter().run([EVENTS]))
    assert labels[TRUTH == 1].astype(bool).mean() > 0.9 and not labels[TRUTH == 2].any()


def test_a_still_camera_has_no_motion(segmenter):
    events, truth = slide(SENSOR, (0, 0), [((60, 50), 15, (200, 100), 0)])
    windows = list(segmenter().run([events]))
    assert not any(any(window.ego) for window in windows) and np.mean(labels_of(windows) == truth) > 0.97


@pytest.mark.parametrize(("parallax", "found"), [("always", False), ("never", True)])
def test_what_moves_as_the_background_but_faster(segmenter, parallax, found):
    events, truth = slide(SENSOR, (80, 0), [((80, 60), 15, (240, 0), 0)])
    assert labels_of(segmenter(parallax=parallax).run([events]))[truth > 0].any() == found


@pytest.mark.parametrize(
    ("sensor", "count"),
    [
        ((1, 1), 1),
        ((1, 1), 3000),
        ((34, 34), 2),
        ((34, 34), 3000),
        ((300, 2), 3000),
        (SENSOR, 3000),
        (SENSOR, 20_000),
    ],
)
def test_noise_on_any_sensor_is_background(segmenter, sensor, count):
    random, events = np.random.default_rng(count), np.empty(count, evrt.EVENT_DTYPE)
    events["t"], events["p"] = np.sort(random.integers(60_000, size=count)), random.integers(2, size=count)
    events["x"], events["y"] = random.integers(sensor, size=(count, 2)).T
    windows = list(segmenter(sensor, masks=True).run([events]))
    assert labels_of(windows).tolist() == [0] * count and windows[0].mask.shape == sensor[::-1]
    assert not any(any(window.ego) for window in windows)


def true_flow(path, rows_up=False):
    times, y, x = np.arange(0, 100_000, 10_000), *np.indices(SENSOR[::-1])
    flow = np.empty((len(times), *x.shape, 2))
    flow[:] = CAMERA
    for frame, seconds in zip(flow, times / 1e6 - 0.05, strict=True):
        for (cx, cy), (vx, vy) in zip(((45, 40), (115, 78)), VELOCITIES, strict=True):
            frame[np.maximum(abs(x - cx - vx * seconds), abs(y - cy - vy * seconds)) < 16] = vx, vy
    np.savez(path, t=times, flow=(flow[:, ::-1] * (1, -1) if rows_up else flow) / 100)
    return path


@pytest.mark.parametrize("rows", ["down", "up"])
def test_flow_from_a_file(segmenter, tmp_path, rows):
    path = true_flow(tmp_path / "flow.npz", rows == "up")
    assert_both_found(segmenter(flow=path, flow_rows=rows, threshold=0.8).run([EVENTS]))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (None, "Cannot read flow"),
        ({"t": [0, 1]}, "Cannot read flow"),
        ({"t": [0, 1], "flow": np.zeros((2, 2, 12, 16))}, "has shape"),
        ({"t": [1, 0], "flow": np.zeros((2, 12, 16, 2))}, "rising times"),
        ({"t": [0, 1], "flow": np.full((2, 12, 16, 2), np.nan)}, "not finite"),
        ({"t": [0, 1], "flow": np.zeros((2, 16, 12, 2))}, "not the sensor's shape"),
        ({"t": [10**6, 10**6 + 5000], "flow": np.zeros((2, 12, 16, 2))}, "on its clock"),
    ],
)
def test_a_bad_flow_file_is_refused(segmenter, tmp_path, arrays, cause):
    if arrays:
        np.savez(tmp_path / "flow.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        list(segmenter(flow=tmp_path / "flow.npz").run([EVENTS]))


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"colour": 1}, "no option 'colour'"),
        ({"gap": 0}, "gap is one of -7"),
        ({"gap": 8}, "gap is one of"),
        ({"threshold": "nan"}, "a number from -1 to 1"),
        ({"cuts": "2.5"}, "a whole number"),
        ({"refine_frames": 2}, "at least 3"),
        ({"flow": "nowhere"}, "cmax, raft"),
    ],
)
def test_a_bad_option_is_refused(segmenter, option, cause):
    with pytest.raises(InputError, match=cause):
        segmenter(**option)


def test_a_missing_network_names_the_command(colours):
    with pytest.raises(MissingError, match="evrt export dino"):
        evrt.Segmenter(SENSOR, method="saliency")
    with pytest.raises(MissingError, match="evrt export raft"):
        evrt.Segmenter(SENSOR, method="saliency", model=colours, flow="RAFT")


def test_infer_and_profile(colours, tmp_path, capsys):
    scene, sharp = tmp_path / "scene.npz", tmp_path / "sharp"
    np.savez(scene, width=SENSOR[0], height=SENSOR[1], **{name: EVENTS[name] for name in "txyp"})
    common = [str(scene), "--method", "saliency", "--model", str(colours), "--device", "cpu"]
    assert (
        cli.run(
            ["infer", *common, "-o", str(tmp_path / "out.h5"), "--masks", "--set", f"sharp-images={sharp}"]
        )
        == 0
    )
    with h5py.File(tmp_path / "out.h5") as result:
        assert set(result["objects"]["id"]) == {1, 2} and result["masks"].shape == (5, 120, 160)
    assert len(list(sharp.iterdir())) == 5 * 3
    # Each of an object's 90 dots fires in five pixels a window, which its motion brings together.
    assert 60 < np.count_nonzero(Image.open(sorted(sharp.glob("*_1.png"))[2])) < 330
    capsys.readouterr()
    assert cli.run(["profile", *common, "--json"]) == 0
    assert {"background", "flow", "dino", "cut", "b-cmax"} <= json.loads(capsys.readouterr().out)[
        "stages"
    ].keys()
