"""The images of events, and the network's voxel channels, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evrt
from evrt.cmax import event_run
from evrt.device import CpuDevice
from evrt.errors import InputError
from evrt.methods.ownership.inputs import WINDOW_US, Inputs, default_scale
from evrt.results import Span
from kernel_devices import LEVELS, each_build, get, put, put_events  # noqa: F401
from reference import ops as reference

SENSOR = 61, 47
CALLS = {
    "voxel grid": ("voxel_grid", {}),
    "one bin": ("voxel_grid", {"bins": 1}),
    "surface": ("time_surface", {}),
    "decay": ("time_surface", {"decay_us": 9000}),
    "warp": ("warp", {"velocity": (700, -450)}),
}
each_call = pytest.mark.parametrize(("op", "options"), CALLS.values(), ids=CALLS)


def check(op, options, events, sensor=SENSOR, given_as=None):
    given_as = events if given_as is None else given_as
    before = given_as.tobytes()
    found, wanted = (
        getattr(evrt, op)(given_as, sensor, **options),
        getattr(reference, op)(events, sensor, **options),
    )
    assert found.dtype == np.float32 and found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, atol=1e-4, rtol=1e-5)
    assert given_as.tobytes() == before


@each_call
@pytest.mark.parametrize("count", [0, 1, 129, 20_000])
def test_kernels_follow_the_reference(each_build, op, options, count):  # noqa: F811
    events = reference.random_events(count, count, (SENSOR[0] + 3, SENSOR[1] + 2), start_us=1_700_000 * 10**9)
    wanted = getattr(reference, op)(events, SENSOR, **options)
    image = put(each_build, each_build.buffer(wanted.shape, np.float32), np.full(wanted.shape, np.nan))
    numbers = options.get("velocity") or [*options.values()] or [5 if op == "voxel_grid" else 0]
    each_build.kernel(op, event_run(put_events(each_build, events), events["t"], SENSOR), *numbers, image)()
    np.testing.assert_allclose(get(each_build, image), wanted, atol=1e-4)


@each_call
@pytest.mark.parametrize("stray", [None, 100, 60_000])
def test_many_events_are_drawn_in_two_halves(op, options, stray):
    events = reference.random_events(3, 70_001, (203, 150))
    if stray:
        events["t"][stray] = events["t"][-1] + 5000
    check(op, options, events, (200, 148))


def test_a_case_worked_by_hand():
    events = np.array([(100, 0, 0, 1), (125, 1, 0, 0), (200, 1, 0, 1)], evrt.EVENT_DTYPE)
    assert evrt.voxel_grid(events, (2, 1), 3).tolist() == [[[1, -0.5]], [[0, -0.5]], [[0, 1]]]
    assert evrt.time_surface(events[:2], (3, 1)).tolist() == [[0, 1, 0]]
    np.testing.assert_allclose(evrt.time_surface(events[:2], (3, 1), decay_us=50), [[0.75, -1, 0]])
    np.testing.assert_allclose(evrt.warp(events, (2, 1), (20_000, 0)), [[1.5, 0.5]], atol=1e-6)


@each_call
@given(
    sensor=st.tuples(st.integers(1, 9), st.integers(1, 9)),
    rows=st.lists(
        st.tuples(st.integers(-9, 9), *[st.integers(0, 9) | st.just(65535)] * 2, st.booleans()), max_size=40
    ),
    tick_us=st.sampled_from([0, 1, 1000, 10**9]),
)
def test_any_order_ties_and_strays_on_tiny_sensors(op, options, sensor, rows, tick_us):
    check(op, options, np.array([(t * tick_us, *rest) for t, *rest in rows], evrt.EVENT_DTYPE), sensor)


@each_call
def test_disorder_between_the_first_and_last_event(op, options):
    events = reference.random_events(1, 9000, SENSOR)
    events[1:-1] = np.random.default_rng(0).permutation(events[1:-1])
    check(op, options, events)


@each_call
def test_other_layouts_give_the_same(op, options):
    events = reference.random_events(2, 3000, SENSOR)
    other = np.zeros(len(events), [("x", "i8"), ("y", ">i2"), ("polarity", "i1"), ("timestamp", "f8")])
    other["x"], other["y"], other["timestamp"] = events["x"], events["y"], events["t"]
    other["polarity"] = np.where(events["p"], 1, -1)
    check(op, options, events, given_as=other)
    check(op, options, events[::3])
    events.flags.writeable = False
    check(op, options, events)


def test_a_warp_far_off_the_sensor_keeps_only_the_first_instant():
    check("warp", {"velocity": (1e30, -1e12)}, reference.random_events(3, 500, SENSOR))


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("voxel_grid", {"bins": 0}),
        ("voxel_grid", {"bins": 2.5}),
        ("voxel_grid", {"bins": 10**9}),
        ("time_surface", {"decay_us": 0}),
        ("time_surface", {"decay_us": float("nan")}),
        ("warp", {"velocity": (1, float("inf"))}),
        ("warp", {"velocity": (1, 1e39)}),
        ("warp", {"velocity": (1, 2, 3)}),
        ("warp", {"velocity": 5}),
        ("estimate_motion", {"model": 3}),
    ],
)
def test_bad_options_are_refused(op, options):
    with pytest.raises(InputError):
        getattr(evrt, op)(reference.random_events(0, 9, SENSOR), SENSOR, **options)


def features(device, events, sensor, encoding):
    """After the stream's last window: the features, the fitted motion, and the windows from the newest."""
    inputs = Inputs(device, sensor, encoding, WINDOW_US, scale=1)
    run, windows = device.join(inputs.stages()), []
    for start in range(0, events["t"][-1], WINDOW_US):
        windows.insert(0, events[events["t"] // WINDOW_US == start // WINDOW_US])
        inputs.load(Span(start, start + WINDOW_US, windows[0]))
        run()
        device.wait()
    return get(device, inputs.features)[0], get(device, inputs.motion)[:6], windows


def test_voxel_channels_without_compensation(each_build):  # noqa: F811
    events = reference.random_events(4, 9000, SENSOR, 10 * WINDOW_US - 1)
    events = events[events["t"] % WINDOW_US < 8000]
    events["x"][::20], events["y"][::20] = 30, 0  # A hot pixel.
    found, _, windows = features(each_build, events, SENSOR, "motion-uncompensated")
    wanted = reference.voxel_channels(windows, 10 * WINDOW_US, WINDOW_US, (64, 48), np.zeros_like)
    np.testing.assert_allclose(found[:32], wanted, atol=0.05)


def test_voxel_channels_of_a_first_window_follow_its_fit(each_build):  # noqa: F811
    sensor = 240, 180
    events = reference.moving_edges(
        5, (500, -300, 0, -2, 2, 0), sensor, 12_000, 200, duration_us=WINDOW_US - 1
    )
    found, motion, windows = features(each_build, events, sensor, "motion")
    assert np.hypot(*motion[:2] - (5, -3)) < 0.5
    wanted = reference.voxel_channels(
        windows, WINDOW_US, WINDOW_US, (240, 192), lambda places: reference.field(motion, places, sensor)
    )
    np.testing.assert_allclose(found[:32], wanted, atol=0.05)


def test_older_windows_are_carried_along_the_background(device):
    sensor, velocity = (240, 180), np.array([3, -2])
    events = reference.moving_edges(
        6, (300, -200, 0, 0, 0, 0), sensor, 90_000, 200, duration_us=12 * WINDOW_US - 1
    )
    found, _, windows = features(device, events, sensor, "motion")
    wanted = reference.voxel_channels(windows, 12 * WINDOW_US, WINDOW_US, (240, 192), lambda _: velocity)
    for channel in range(32):
        assert np.corrcoef(found[channel].ravel(), wanted[channel].ravel())[0, 1] > 0.98


def test_features_are_the_same_bits_on_every_instruction_set_and_thread_count():
    sensor = 240, 180
    events = reference.moving_edges(
        7, (200, 90, 1, 0, 0, 1), sensor, 99_000, 200, duration_us=9 * WINDOW_US - 1
    )
    devices = CpuDevice(3), *(CpuDevice(1, build) for build in LEVELS)
    assert len({features(device, events, sensor, "motion")[0].tobytes() for device in devices}) == 1


def test_default_scales():
    sensors = (128, 128), (346, 260), (640, 480), (1280, 720), (1920, 1080)
    assert [default_scale(sensor) for sensor in sensors] == [1, 1, 2, 2, 3]
