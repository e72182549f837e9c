"""Contrast and its derivatives against NumPy, and motion fits against known motions."""

import numpy as np
import pytest

import evrt
from evrt import cmax
from kernel_devices import each_build, get, put, put_events  # noqa: F401
from reference import ops as reference

SIZE, SENSOR = (90, 70), (346, 260)
BASES = {
    2: np.eye(6)[:2],
    4: [*np.eye(6)[:2], (0, 0, 1, 0, 0, 1), (0, 0, 0, -1, 1, 0)],
    6: np.eye(6),
}


def cloud():
    """Clumps of points, well inside the image."""
    random = np.random.default_rng(0)
    places = random.uniform(22, np.subtract(SIZE, 22), (20, 2)).repeat(15, 0) + random.normal(
        0, 1.5, (300, 2)
    )
    times = random.uniform(-1, 1, len(places))
    return places, times - times.mean(), random.integers(0, 2, len(places))


def kernel_sums(device, places, times, polarities, motions, cell, groups=0):
    points = cmax.PointSet(device, SIZE, len(places), cell, groups=3)
    planes, by_group = np.array([*places.T, times, times], np.float32), bool(np.any(groups))
    planes[3].view(np.int32)[:] = groups
    put(device, points.fields["points"], planes[:, np.argsort(polarities)])
    put(device, points.fields["counts"], [np.sum(polarities == 0), *[0] * 30, np.sum(polarities)])
    put(device, points.fields["spread"], [times.std()])
    motions = put(device, device.buffer(np.shape(motions), np.float32), motions)
    device.kernel("contrast", points.fields, motions, by_group, cell)()
    return get(device, points.sums) / cmax.FIXED_ONE


@pytest.mark.parametrize("freedoms", BASES)
@pytest.mark.parametrize("cell", [1.5, 4])
def test_contrast_and_gradient(each_build, freedoms, cell):  # noqa: F811
    places, times, polarities = cloud()
    basis = np.array(BASES[freedoms], float)
    motion = np.array([2, -1.5, 0.03, -0.02, 0.01, 0.04])[:freedoms] @ basis
    sums = kernel_sums(each_build, places, times, polarities, motion, cell)[0]

    def contrast(motion):
        return reference.contrast(places, times, polarities, motion, SIZE, cell)

    np.testing.assert_allclose(sums[:3], [len(times), times @ times, contrast(motion)], rtol=2e-3)
    slopes = np.array(
        [(contrast(motion + 1e-5 * way) - contrast(motion - 1e-5 * way)) / 2e-5 for way in basis]
    )
    np.testing.assert_allclose(2 * basis @ sums[3:9], slopes, rtol=0.01, atol=0.002 * abs(slopes).max())


def test_each_group_has_its_own_velocity_and_sums(each_build):  # noqa: F811
    places, times, polarities = cloud()
    groups, motions = np.arange(len(times)) % 3, np.pad([[0, 0], [3, 1], [-2, 2.5]], ((0, 0), (0, 4)))
    sums = kernel_sums(each_build, places, times, polarities, motions, 2, groups)
    warped = places - motions[groups, :2] * times[:, None]

    def met(dx, dy, step=1e-4):
        return reference.meetings(warped + step * np.array([dx, dy]), warped, polarities, SIZE, 2)

    across, down = met(1, 0) - met(-1, 0), met(0, 1) - met(0, -1)
    bends = (
        met(1, 0) - 2 * met(0, 0) + met(-1, 0),
        (met(1, 1) - met(1, -1) - met(-1, 1) + met(-1, -1)) / 4,
        met(0, 1) - 2 * met(0, 0) + met(0, -1),
    )
    terms = (
        met(0, 0),
        -times * across / 2e-4,
        -times * down / 2e-4,
        *(-(times**2) * bend / 1e-8 for bend in bends),
    )
    wanted = np.transpose([np.bincount(groups, term) for term in terms])
    np.testing.assert_allclose(sums[:, [2, 3, 4, 9, 10, 11]], wanted, rtol=0.01, atol=0.03)


def test_points_that_leave_the_image_take_no_part(each_build):  # noqa: F811
    places, times, polarities = cloud()
    places[:30], times[:30] = (1, 30), 0.9
    motion = 4, 0, 0, 0, 0, 0
    wanted = reference.contrast(places[30:], times[30:], polarities[30:], motion, SIZE, 2)
    sums = kernel_sums(each_build, places, times, polarities, motion, 2).sum(0)
    np.testing.assert_allclose(sums[[0, 2]], [270, wanted], rtol=2e-3)


def estimate(device, events, freedoms):
    return cmax.MotionEstimator(device, SENSOR).fit(put_events(device, events), len(events), freedoms)


def assert_near(found, velocity):
    assert np.hypot(*np.subtract(found[:2], velocity)) < 8 + 0.02 * np.hypot(*velocity), found


SCENES = {
    "dense": {"count": 30_000, "edges": 500},
    "sparse": {"count": 5000, "edges": 30},
    "one object": {"count": 3000, "edges": 12, "within": 14},
}


@pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)
@pytest.mark.parametrize("freedoms", BASES)
def test_velocities_from_rest_to_3000_px_a_second(device, scene, freedoms):
    velocities = (
        (0, 0),
        (25, -10),
        (-90, 140),
        (600, 350),
        (-1300, -900),
        (3000, 0),
        (0, -3000),
        (-3000, 3000),
    )
    for seed, velocity in enumerate(velocities):
        events = reference.moving_edges(seed, (*velocity, 0, 0, 0, 0), SENSOR, **scene)
        assert_near(estimate(device, events, freedoms), velocity)


@pytest.mark.parametrize(("freedoms", "shape"), [(4, (1, -2.5, 2.5, 1)), (6, (1.2, -1, 2, -0.6))])
def test_zoom_roll_and_shear(each_build, freedoms, shape):  # noqa: F811
    events = reference.moving_edges(1, (250, -120, *shape), SENSOR, **SCENES["dense"])
    found = estimate(each_build, events, freedoms)
    assert_near(found, (250, -120))
    np.testing.assert_allclose(found[2:], shape, atol=0.2)
    assert estimate(each_build, events, 2)[2:] == (0, 0, 0, 0)
    similar = estimate(each_build, events, 4)
    assert (similar.xx, similar.xy) == (similar.yy, -similar.yx)


def test_the_background_wins_over_an_object_that_makes_most_events():
    background = reference.moving_edges(1, (-200, 60, 0, 0, 0, 0), SENSOR, 20_000, 300)
    mover = reference.moving_edges(2, (500, 300, 0, 0, 0, 0), SENSOR, 20_000, 30, within=20)
    assert_near(evrt.estimate_motion(np.concatenate([background, mover]), SENSOR), (-200, 60))


def test_a_guess_is_refined_on_one_tile(device):
    events = reference.moving_edges(3, (800, -400, 0, 0, 0, 0), SENSOR, **SCENES["one object"])
    fitter, buffer = cmax.MotionFitter(device, SENSOR, tile=max(SENSOR)), put_events(device, events)
    assert_near(fitter.fit(buffer, len(events), guess=evrt.Motion(880, -330)), (800, -400))
    assert fitter.fit(buffer, 1, guess=evrt.Motion(1, 2)) == evrt.Motion(1, 2)


def test_span_tells_a_background_from_an_object(device):
    fitter, spans = cmax.MotionFitter(device, SENSOR), {}
    for name, scene in SCENES.items():
        events = reference.moving_edges(4, (300, 0, 0, 0, 0, 0), SENSOR, **scene)
        fitter.fit(put_events(device, events), len(events))
        spans[name] = fitter.span
    assert spans["dense"] > 0.8 and spans["one object"] < cmax.LEAST_BACKGROUND_SPAN


def test_order_clock_and_stray_events_do_not_matter():
    events = reference.moving_edges(5, (400, 150, 0, 0, 0, 0), SENSOR, **SCENES["dense"])
    events["t"] += 1_700_000 * 10**9
    events["x"][::50] = 65535
    assert_near(evrt.estimate_motion(np.random.default_rng(0).permutation(events), SENSOR), (400, 150))


@pytest.mark.parametrize(("count", "duration_us"), [(0, 100), (1, 100), (500, 0)])
def test_events_that_span_no_time_are_at_rest(count, duration_us):
    assert (
        evrt.estimate_motion(reference.random_events(0, count, SENSOR, duration_us), SENSOR) == evrt.Motion()
    )


@pytest.mark.parametrize("sensor", [(1, 1), (3, 500), SENSOR])
@pytest.mark.parametrize(("count", "duration_us"), [(2, 5), (3000, 1), (3000, 10**11)])
def test_noise_gives_a_finite_motion(sensor, count, duration_us):
    assert np.isfinite(
        evrt.estimate_motion(reference.random_events(1, count, sensor, duration_us), sensor, 6)
    ).all()
