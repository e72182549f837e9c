"""`evrt eval`, on results and data sets that are written here to their published layouts."""

import json
import os
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import evrt
from evrt.cli import run
from evrt.errors import EvrtWarning
from evrt.io.result import ResultWriter
from evrt.results import OBJECT_DTYPE, Motion, Window
from evrt.scenes import Scene
from evrt.scores.evimo import read_masks
from evrt.scores.scenes import load_scenes

SENSOR = (346, 260)
WINDOWS = 20
# Every 10 ms, each pixel of three 10×10 squares fires once: two objects and a piece of background.
LEFT, TOP = {1: 20, 2: 60, 0: 100}, 30


def columns():
    window, square, y, x = np.indices((WINDOWS, 3, 10, 10)).reshape(4, -1)
    return {
        "t": window * 10_000 + square * 100 + y * 10 + x,
        "x": x + np.array(list(LEFT.values()))[square],
        "y": y + TOP,
        "p": x % 2,
        "label": np.array(list(LEFT))[square],
    }


def true_mask(shape=SENSOR[::-1], dtype=np.uint16):
    mask = np.zeros(shape, dtype)
    for label, left in LEFT.items():
        mask[TOP : TOP + 10, left : left + 10] = label * 1000
    return mask


def write_result(path, sensor=SENSOR, masks=True):
    """All of object 1, whose id changes halfway, and two of the ten columns of object 2."""
    data = columns()
    events = evrt.events.pack_events(*(data[name] for name in "txyp")).reshape(WINDOWS, -1)
    with closing(ResultWriter(path, sensor, masks)) as writer:
        for index, part in enumerate(events):
            first = 5 if index < 10 else 6
            objects = np.array(
                [(first, 20, TOP, 10, 10, 0, 0, 100, 1, 0), (9, 60, TOP, 2, 10, 0, 0, 20, 1, 0)], OBJECT_DTYPE
            )
            mask = np.zeros(sensor[::-1], np.uint32)
            mask[TOP : TOP + 10, 20:30], mask[TOP : TOP + 10, 60:62] = first, 9
            vx, vy = np.full((2, len(part)), [[103], [4]], np.float32)
            span = index * 10_000, (index + 1) * 10_000, part
            writer.write([Window(*span, mask[part["y"], part["x"]], vx, vy, objects, Motion(), mask)])
    return path


@pytest.fixture
def result(tmp_path):
    return write_result(tmp_path / "result.h5")


@pytest.fixture
def scores(capsys):
    def scores(target, *arguments):
        assert run(["eval", str(target), *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return scores


@pytest.fixture
def refusal(capsys):
    def refusal(target, *arguments):
        assert run(["eval", str(target), *map(str, arguments)]) == 2
        out, err = capsys.readouterr()
        assert not out and len(err.splitlines()) <= 2
        return err

    return refusal


EXPECTED = {
    "event_iou": 0.6,
    "frame_event_iou": 0.6,
    "fired_pixel_iou": 0.6,
    "two_class_iou": (0.6 + 100 / 180) / 2,
    "detection_rate": 0.5,
    "boxes": 2 * WINDOWS,
    "id_switches": 1,
}


def assert_scores(found, expected):
    assert list(found.pop("definitions")) == list(found)
    assert found == pytest.approx(expected)


def test_labelled_events_in_any_order_and_some_off_the_sensor(result, scores, tmp_path):
    data = columns()
    order = np.r_[0, 500:600, 1:500, 600 : len(data["t"])]
    extra = {"t": 5, "x": 400, "y": 0, "p": 1, "label": 1}
    data = {name: np.insert(column[order], 3, extra[name]) for name, column in data.items()}
    np.savez(tmp_path / "truth.npz", **data, width=346, height=260)
    assert_scores(scores(result, "--truth", tmp_path / "truth.npz"), EXPECTED)


def test_labels_of_0_and_1_give_no_scores_of_objects(result, scores, tmp_path):
    np.savez(tmp_path / "truth.npz", **{**columns(), "label": columns()["label"] > 0})
    expected = {name: value for name, value in EXPECTED.items() if name.endswith("iou")}
    assert_scores(scores(result, "--truth", tmp_path / "truth.npz"), expected)


def test_where_nothing_moves(result, scores, tmp_path):
    np.savez(tmp_path / "truth.npz", **{**columns(), "label": columns()["label"] * 0})
    for truth in "none", tmp_path / "truth.npz":
        assert_scores(scores(result, "--truth", truth), {"false_share": 0.4})


def test_each_score_is_printed_with_its_definition(result, capsys):
    assert run(["eval", str(result), "--truth", "None"]) == 0
    assert capsys.readouterr().out.split()[:5] == ["false_share", "0.4000", "the", "share", "of"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": columns()["x"] + 1}, "other events"),
        ({"label": columns()["label"] - 1}, "negative labels"),
        ({"label": None}, "no `label`"),
    ],
)
def test_truth_that_does_not_fit_is_refused(result, refusal, tmp_path, change, cause):
    np.savez(tmp_path / "truth.npz", **{k: v for k, v in {**columns(), **change}.items() if v is not None})
    assert cause in refusal(result, "--truth", tmp_path / "truth.npz")


def test_wrong_files_are_refused(result, refusal, tmp_path):
    assert "give --truth" in refusal(result)
    assert "No such file" in refusal(result, "--truth", tmp_path / "absent.npz")
    assert "does not exist" in refusal(tmp_path / "absent.h5", "--truth", "none")
    assert "not a result" in refusal(__file__, "--truth", "none")
    assert "evrt infer" in refusal(result, "--truth", "none", "--model", "other")
    result.write_bytes(result.read_bytes()[:5000])
    assert str(result) in refusal(result, "--truth", "none")


@pytest.mark.parametrize(
    "text",
    [
        "t_us,x_min,y_min,x_max,y_max\n0,20,30,29,39\n50000,20,30,29,39\n90000,60,30,69,39\n",
        '\ufeff"T_us";y_min;x_min;x_max;y_max\r\n90000;30;60;69;39\r\n;;;;\r\n50000.0;30;20;29;39\r\n',
        "0.05 x=20 y=30 w=10 h=10\n0.07 x=0 y=0 w=0 h=0\n0.09 x=60 y=30 w=10 h=10",
        "# boxes\nts=50000, Y = 30, X = 20, Width = 10, Height = 10\n\n90000: left=60 top=30 dx=10 dy=10\n",
    ],
)
def test_boxes(result, scores, tmp_path, text):
    (tmp_path / "boundingbox.txt").write_text(text, "utf-8")
    for truth in tmp_path / "boundingbox.txt", tmp_path:
        assert_scores(scores(result, "--truth", truth), {"detection_rate": 0.5, "box_hits": 1, "boxes": 2})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1500000000.5 x=1 y=2 w=3 h=4", "recording's clock"),
        ("0.1 x=1 y=2 w=3 h=4\n0.2 x=1 y=2", "four name=integer"),
        ("t,x_min,y_min,x_max,y_max\n0.1,1,2,3,4", "no column t_us"),
        ("t_us,x_min,y_min,x_max,y_max\n50000,20,30,10,10", "inside out"),
    ],
)
def test_bad_boxes_are_refused(result, refusal, tmp_path, text, cause):
    (tmp_path / "boxes.txt").write_text(text)
    assert cause in refusal(result, "--truth", tmp_path / "boxes.txt")


def write_ev_imo(path, meta=None):
    data = columns()
    events = np.stack([data["t"] / 1e6, data["x"], data["y"], data["p"]], 1).astype(np.float32)
    frames = [{"ts": np.float64(seconds)} for seconds in (0.025, 0.055, 0.065, 0.155)]
    np.savez_compressed(path, events=events, mask=[true_mask()] * 4, meta=meta or {"frames": frames})
    return path


def test_ev_imo_leaves_out_the_events_that_are_far_from_every_mask(result, scores, tmp_path):
    truth = write_ev_imo(tmp_path / "sequence.npz")
    assert_scores(scores(result, "--truth", truth), EXPECTED | {"boxes": 8, "pixel_iou": 0.6})
    assert "pixel_iou" not in scores(write_result(result, masks=False), "--truth", truth)


def test_code_in_a_pickled_meta_is_not_run(result, refusal, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    truth = write_ev_imo(tmp_path / "sequence.npz", {"frames": MakesAFolder()})
    assert "runs no pickled code" in refusal(result, "--truth", truth)
    assert not (tmp_path / "made").exists()


def write_evimo2(folder, in_world):
    """`in_world` gives each object's rotation vector and place at a time. The camera flies and turns."""

    def entry(rotation, place):
        quaternion = dict(zip("xyzw", rotation.as_quat(), strict=True))
        return {"pos": {"q": quaternion, "t": dict(zip("xyz", place, strict=True))}}

    frames = []
    for index, t in enumerate(np.arange(1, 13) / 60):
        camera, place = Rotation.from_rotvec([t, 0.3 + 2 * t, -t]), np.array([t, 0.5, -2 * t])
        frames.append({"id": 700 + index, "ts": t, "cam": entry(camera, place)})
        for name, (turn, where) in in_world(t).items():
            frames[-1][name] = entry(
                camera.inv() * Rotation.from_rotvec(turn), camera.inv().apply(where - place)
            )
    mask = true_mask((480, 640))
    mask[TOP : TOP + 10, 100:110] = 22_000
    data = columns()
    folder.mkdir(parents=True)
    np.save(folder / "dataset_events_t.npy", data["t"][:, None] / 1e6)
    np.save(folder / "dataset_events_xy.npy", np.stack([data["x"], data["y"]], 1).astype(np.uint16))
    np.save(folder / "dataset_events_p.npy", data["p"].astype(np.uint8))
    np.savez(folder / "dataset_info.npz", meta={"frames": frames})
    np.savez_compressed(
        folder / "dataset_mask.npz", **{f"mask_{700 + n:010d}": mask for n in range(12) if n != 4}
    )
    return folder


def one_slides_and_one_spins(t):
    return {"1": ([0, 0, 1], [0.2 * t, 0, 1]), "2": ([0, t, 0], [1, 0, 1]), "22": ([1, 0, 0], [0, 1, 2])}


def test_evimo2_counts_only_the_objects_that_move_in_the_world(scores, refusal, result, tmp_path):
    truth = write_evimo2(tmp_path / "sequence", one_slides_and_one_spins)
    assert "--sensor 640x480" in refusal(result, "--truth", truth)
    write_result(result, (640, 480))
    assert_scores(scores(result, "--truth", truth), EXPECTED | {"boxes": 22, "pixel_iou": 0.6})


def test_an_object_that_stops_becomes_background_despite_jitter(tmp_path):
    random = np.random.default_rng(0)

    def in_world(t):
        return {"1": (random.normal(0, 0.001, 3), random.normal([0.5 * min(t, 0.06), 0, 1], 0.0003))}

    masks = read_masks(write_evimo2(tmp_path / "sequence", in_world))
    assert [int(masks.read(index).max()) for index in (0, 2, 6, 8, 10)] == [1, 1, 0, 0, 0]


def test_a_scene_adds_dense_masks_and_velocities(result, scores, tmp_path):
    data = columns()
    events = evrt.events.pack_events(*(data[name] for name in "txyp"))
    velocities = np.tile(np.float32([100, 0]), (len(events), 1))
    masks = np.tile(true_mask() // 1000, (WINDOWS, 1, 1)).astype(np.uint8)
    Scene(SENSOR, events, data["label"], velocities, np.arange(1, 21) * 10_000, masks).save(
        tmp_path / "scene.npz"
    )
    expected = EXPECTED | {"pixel_iou": 0.6, "velocity_error": 5}
    assert_scores(scores(result, "--truth", tmp_path / "scene.npz"), expected)


def test_a_folder_of_every_layout_loads_as_scenes(tmp_path):
    np.savez(tmp_path / "a.npz", **columns())
    write_ev_imo(tmp_path / "b.npz")
    evimo2 = write_evimo2(tmp_path / "c" / "deeper", one_slides_and_one_spins)
    depth = np.where(true_mask((480, 640)), 900, 0)
    np.savez_compressed(evimo2 / "dataset_depth.npz", **{f"depth_{700 + n:010d}": depth for n in range(12)})
    (tmp_path / "d").mkdir()
    data = columns()
    np.savetxt(
        tmp_path / "d" / "events.txt",
        np.c_[data["t"] / 1e6, data["x"], data["y"], data["p"]],
        "%.6f %d %d %d",
    )
    boxes = (f"{t} x={x} y=30 w=10 h=10\n" for t in (0.02, 0.04, 0.06) for x in (20, 60))
    (tmp_path / "d" / "boundingbox.txt").write_text("".join(boxes))
    np.savez(tmp_path / "unlabelled.npz", t=[1], x=[1], y=[1], p=[1])

    with pytest.warns(EvrtWarning, match="only boxes"):
        scenes = list(load_scenes(tmp_path))
    assert [len(scene.events) // 300 for scene in scenes] == [20, 5, 2, 18, 7]
    assert [scene.masks is not None for scene in scenes] == [False, True, True, True, False]
    for scene in scenes:
        np.testing.assert_array_equal(scene.labels > 0, scene.events["x"] < 100)
    assert scenes[3].sensor == (640, 480)
    assert scenes[3].ownership[0, TOP + 4, 19:25].tolist() == [0, 0, -0.5, -1, -1.5, -2]
