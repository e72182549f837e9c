"""NumPy and HDF5 files."""

from contextlib import nullcontext

import h5py
import numpy as np
import pytest

import evrt
from event_samples import assert_same, joined, random_events, read_all
from evrt.errors import EvrtWarning
from evrt.io.result import FORMAT_VERSION, ResultWriter

pytestmark = pytest.mark.filterwarnings("error")

EVENTS = random_events(70_000, step_us=4)
COLUMNS = {name: EVENTS[name] for name in "txyp"}
T, X, Y, P = COLUMNS.values()


class Bomb:
    def __reduce__(self):
        return exec, ("raise SystemError('a pickle ran')",)


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
@pytest.mark.parametrize(
    "array",
    [
        EVENTS,
        np.rec.fromarrays([X, Y, P > 0, T * 1.0], names="x,y,polarity,ts"),
        np.column_stack([T, X, Y, P]),
        np.column_stack([X, Y, T / 1e6, P * 2.0 - 1]),
        np.stack([X, Y, P, T]).T,
        np.stack([T, X, Y, P]),
        np.column_stack([T, X, Y, P]).T,
    ],
)
def test_one_array(tmp_path, save, array):
    with (tmp_path / "misnamed.raw").open("wb") as file:
        save(file, array)
    assert_same(read_all(tmp_path / "misnamed.raw"), EVENTS)


def test_arrays_saved_without_names(tmp_path):
    np.savez(tmp_path / "a.npz", X, Y, P, T)
    assert_same(read_all(tmp_path / "a.npz"), EVENTS)


@pytest.mark.parametrize(
    ("stated", "sensor"),
    [
        ({"sensor_size": [400, 300, 2]}, (400, 300)),
        ({"sensor_resolution": [300, 400]}, (400, 300)),
        ({"sensor": "IMX636 (1280x720)"}, (1280, 720)),
        ({"sensor": "DAVIS346 serial 00000499"}, (346, 260)),
        ({"width": 260, "height": 400}, (400, 260)),
        ({"resolution": 1e-6}, (346, 260)),
        ({"sensor": "Gen3.1, no. 7"}, (346, 260)),
    ],
)
def test_a_size_stated_as_a_pair(tmp_path, stated, sensor):
    assert evrt.read(write_hdf5(tmp_path / "a", COLUMNS, **stated)).sensor == sensor


def test_an_offset_has_the_unit_of_the_times(tmp_path):
    assert_same(read_all(write_hdf5(tmp_path / "a", COLUMNS | {"t": T / 1e6 - 2.5}, t_offset=2.5)), EVENTS)


def test_a_label_for_the_whole_recording_is_passed_over(tmp_path):
    np.savez(tmp_path / "a.npz", **COLUMNS, label=3)
    assert_same(read_all(tmp_path / "a.npz"), EVENTS)


@pytest.mark.parametrize(
    ("changed", "cause"), [({"t": T.astype("u2")}, "overflow"), ({"x": X / 346, "y": Y / 260}, "fractions")]
)
def test_values_that_would_be_misread(tmp_path, changed, cause):
    np.savez(tmp_path / "a.npz", **COLUMNS | changed)
    with pytest.raises(evrt.InputError, match=cause):
        read_all(tmp_path / "a.npz")


def test_arrays_saved_one_after_another_are_not_read_in_part(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        for part in np.split(EVENTS, 2):
            np.save(file, part)
    with pytest.raises(evrt.InputError, match="several arrays"):
        evrt.read(tmp_path / "a.npy")


def test_matlab_rows(tmp_path):
    rows = {name: array[np.newaxis] * 1.0 for name, array in COLUMNS.items()}
    assert_same(read_all(write_hdf5(tmp_path / "a", rows)), EVENTS)


def test_labels_stay_with_their_events(tmp_path):
    order = np.arange(len(T)).reshape(-1, 100)[:, ::-1].ravel()
    x = np.where(np.arange(len(T)) == 7, -1, X.astype(int))
    arrays = COLUMNS | {"x": x, "label": T % 5 + Y}
    np.savez(
        tmp_path / "a.npz", **{name: array[order] for name, array in arrays.items()}, width=400, height=300
    )
    recording = evrt.read(tmp_path / "a.npz")
    with pytest.warns(EvrtWarning, match="dropped"):
        events, labels = map(np.concatenate, zip(*recording.labelled(), strict=True))
        assert_same(events, joined(recording))
    assert (recording.sensor, len(events)) == ((400, 300), len(T) - 1)
    assert np.array_equal(labels, events["t"] % 5 + events["y"])


def test_evimo_is_read_without_its_pickle(tmp_path):
    table = np.column_stack([T / 1e6, X, Y, P]).astype(np.float32)
    np.savez(
        tmp_path / "a.npz", events=table, mask=np.zeros((2, 270, 350)), meta=np.array(Bomb()), K=np.eye(3)
    )
    recording = evrt.read(tmp_path / "a.npz")
    assert recording.sensor == (350, 270)
    assert_same(joined(recording), EVENTS)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_an_evimo2_folder(tmp_path, shape):
    for name, array in (
        ("t", T.reshape(shape) / 1e6),
        ("xy", np.column_stack([X, Y])),
        ("p", P.reshape(shape)),
    ):
        np.save(tmp_path / f"dataset_events_{name}.npy", array)
    assert_same(read_all(tmp_path), EVENTS)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"events": np.array([Bomb()])}, "pickle"),
        (COLUMNS | {"t": np.array([Bomb()] * len(T))}, "pickle"),
        (COLUMNS | {"x": X[1:]}, "differ in length"),
        (COLUMNS | {"t": np.float32(T / 1e6 + 1.6e9)}, "float32"),
        (COLUMNS | {"t": np.random.default_rng(0).permutation(T) * 100}, "out of time order"),
        (COLUMNS | {"x": X * 100}, "refused"),
        ({"left": EVENTS, "right": EVENTS}, "--topic: left, right"),
    ],
)
def test_refusals(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(evrt.InputError, match=cause):
        read_all(tmp_path / "a.npz")


def test_a_cut_npy_gives_its_whole_rows(tmp_path):
    np.save(path := tmp_path / "a.npy", np.column_stack([T, X, Y, P]))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.warns(EvrtWarning, match="cut short"):
        assert_same(read_all(path), EVENTS[:-2])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "arrays",
    [COLUMNS, {"events": np.column_stack([T, X, Y, P])}, {"events": np.stack([X, Y, P, T])}],
    ids=["columns", "rows", "transposed"],
)
def test_a_cut_npz_gives_its_whole_events(tmp_path, save, arrays):
    save(path := tmp_path / "a.npz", **arrays, width=346, height=260)
    data = path.read_bytes()
    for lost, least in (30, len(T)), (400, len(T)), (5000, len(T) // 2):
        path.write_bytes(data[:-lost])
        with pytest.warns(EvrtWarning, match="cut short"):
            found = read_all(path)
        assert len(found) >= least
        assert_same(found, EVENTS[: len(found)])
    path.write_bytes(data[:60])
    with pytest.raises(evrt.InputError, match="cut short"):
        evrt.read(path)


@pytest.mark.parametrize(
    ("extent", "last", "sensor", "dropped"),
    [
        ((100, 100), (5, 5), (128, 128), 0),
        ((100, 100), (600, 5), (640, 480), 0),
        ((100, 100), (5000, 5), (128, 128), 1),
        ((346, 260), (900, 5), (346, 260), 1),
        ((1500, 900), (5, 5), (1500, 900), 0),
    ],
)
def test_the_inferred_sensor(tmp_path, extent, last, sensor, dropped):
    events = random_events(400_000, extent)
    events["x"][-1], events["y"][-1] = last
    np.save(tmp_path / "a.npy", events)
    recording = evrt.read(tmp_path / "a.npy")
    with pytest.warns(EvrtWarning, match="dropped") if dropped else nullcontext():
        assert (recording.sensor, len(joined(recording))) == (sensor, 400_000 - dropped)
    assert "inferred" in recording.notes[0]


def write_hdf5(path, datasets, **attributes):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        file.attrs.update(attributes)
    return path


def test_dsec_adds_its_offset(tmp_path):
    columns = {f"events/{name}": array for name, array in (COLUMNS | {"t": np.uint32(T - 5000)}).items()}
    assert_same(read_all(write_hdf5(tmp_path / "a", columns | {"t_offset": 5000})), EVENTS)


def test_mvsec_has_two_cameras(tmp_path):
    table = np.column_stack([X, Y, T / 1e6, P * 2.0 - 1])
    cameras = {"davis/left/events": table, "davis/right/events": table[:9], "davis/left/imu": np.ones((9, 6))}
    path = write_hdf5(tmp_path / "a", cameras)
    assert_same(read_all(path), EVENTS)
    assert_same(read_all(path, topic="right"), EVENTS[:9])
    with pytest.raises(evrt.InputError, match="no event stream 'middle'"):
        evrt.read(path, topic="middle")


def test_prophesee_without_ecf(tmp_path):
    table = np.rec.fromarrays([X, Y, np.int16(P), T], names="x,y,p,t")
    triggers = np.zeros(3, [("p", "i2"), ("t", "i8"), ("id", "i2")])
    path = write_hdf5(
        tmp_path / "a", {"CD/events": table, "EXT_TRIGGER/events": triggers}, geometry="1280x720"
    )
    assert evrt.read(path).sensor == (1280, 720)
    assert_same(read_all(path), EVENTS)


def test_a_cut_hdf5_file_gives_its_whole_events(tmp_path):
    events = random_events(200_000)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("events", data=events, chunks=(65536,))
        whole = (2_000_000 - file["events"].id.get_chunk_info(0).byte_offset) // events.itemsize
    path.write_bytes(path.read_bytes()[:2_000_000])
    with pytest.warns(EvrtWarning, match="cut short"):
        assert_same(read_all(path), events[:whole])


def test_our_own_result(tmp_path):
    zeros, objects = np.zeros(len(EVENTS)), np.empty(0, evrt.OBJECT_DTYPE)
    writer = ResultWriter(path := tmp_path / "a.h5", (400, 300), masks=False)
    writer.write([evrt.Window(0, 10**6, EVENTS, zeros, zeros, zeros, objects, evrt.Motion())])
    writer.annotate(window_us=10**6)
    writer.close()
    assert evrt.read(path).sensor == (400, 300)
    assert_same(read_all(path), EVENTS)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1
    with pytest.raises(evrt.InputError, match="newer evrt"):
        evrt.read(path)
