"""Real files, against the answers that come with them."""

import json
import warnings

import numpy as np
import pytest

import evrt
from event_samples import assert_same, joined, read_all
from evrt.errors import EvrtWarning


def test_every_expected_answer(recordings):
    answers = json.loads((recordings / "expected.json").read_text())
    for name, answer in answers.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", EvrtWarning)
            try:
                recording = evrt.read(recordings / name)
            except evrt.MissingError as error:
                assert "ecf" in name and "HDF5_PLUGIN_PATH" in str(error)
                continue
            events = joined(recording)
        assert {
            "sensor": answer["sensor"] and list(recording.sensor),
            "events": len(events),
            "on": events["p"].sum(),
            "first_t": events["t"][0],
            "last_t": events["t"][-1],
            "sum_x": events["x"].sum(),
            "sum_y": events["y"].sum(),
            "dropped": recording.dropped,
        } == {"dropped": 0} | answer, name
        assert (np.diff(events["t"]) >= 0).all()
        warned = any(warning.category is EvrtWarning for warning in caught)
        assert warned == any(fault in name for fault in ("cut_short", "never_closed", "off_sensor")), name


@pytest.mark.parametrize(
    ("name", "sensor", "count"),
    [
        ("awkward/header_only.raw", (1280, 720), 0),
        ("camera-only/poster_translation.npz", (240, 180), 100_000),
        ("camera-only/rolling_disc.aedat", (240, 180), 374_296),
        ("camera-only/shapes_rotation.txt", (240, 180), 20_000),
        ("formats/board_ros2_mcap", (346, 260), 571_266),
        ("formats/pedestrian.npy", (346, 260), 11_136),
        ("eed", (190, 180), 271_264),
    ],
)
def test_other_files(recordings, name, sensor, count):
    recording = evrt.read(recordings / name)
    assert (recording.sensor, len(joined(recording)), recording.dropped) == (sensor, count, 0)


@pytest.mark.parametrize(
    ("name", "cause"), [("not_events.raw", "not an event"), ("generic_type.es", "generic")]
)
def test_files_without_events(recordings, name, cause):
    with pytest.raises(evrt.InputError, match=f"{name}.*{cause}"):
        evrt.read(recordings / "awkward" / name)


def test_evt3_and_evt21_agree_on_every_event(recordings):
    evt3, evt21 = (read_all(recordings / f"formats/driving_{name}.raw") for name in ("evt3", "evt21"))
    assert_same(np.sort(evt3), np.sort(evt21))


CUT_ANYWHERE = [
    "camera-only/rolling_disc.aedat",
    "camera-only/slider_depth.txt",
    "awkward/xypt_no_header.csv",
    "eed/what_is_background.es",
    "formats/person.aedat4",
    "formats/figure_ros1.bag",
    "formats/figure_ros2/test_events_1.db3",
    "formats/board_ros2_mcap/test_events_2_0.mcap",
]


@pytest.mark.filterwarnings("ignore::evrt.errors.EvrtWarning")
@pytest.mark.parametrize("name", CUT_ANYWHERE)
def test_a_cut_file_gives_its_whole_part(recordings, tmp_path, name):
    data, whole = (recordings / name).read_bytes(), read_all(recordings / name)
    noticed = 0
    for length in range(len(data) * 3 // 4, len(data) * 3 // 4 + 9, 3):
        (tmp_path / "cut").write_bytes(data[:length])
        recording = evrt.read(tmp_path / "cut")
        part = joined(recording)
        assert len(part) > len(whole) // 2
        assert_same(part, whole[: len(part)])
        noticed += recording.cut_short
    assert noticed >= 2  # One of the three cuts may fall between two events.


@pytest.mark.filterwarnings("ignore::evrt.errors.EvrtWarning")
@pytest.mark.parametrize("name", [*CUT_ANYWHERE, "formats/spinner_dsec.h5", "labelled/domel_04.npz"])
def test_a_damaged_file_gives_ordered_events_or_a_clear_error(recordings, tmp_path, name):
    random = np.random.default_rng(1)
    for reach in 100, 3000, 300_000:
        data = np.fromfile(recordings / name, np.uint8)
        data[random.integers(0, reach, 3)] = random.integers(0, 256, 3)
        data.tofile(tmp_path / "damaged")
        try:
            assert (np.diff(read_all(tmp_path / "damaged")["t"]) >= 0).all()
        except evrt.EvrtError as error:
            assert "damaged: " in str(error)


@pytest.mark.parametrize("name", ["formats/driving_evt3.raw", "awkward/time_wraps_evt3.raw"])
def test_evt3_agrees_with_the_evt3_package(recordings, name):
    theirs = pytest.importorskip("evt3").decode_file(str(recordings / name))
    ours = read_all(recordings / name)
    assert all(np.array_equal(getattr(theirs, field), ours[field]) for field in "txyp")
