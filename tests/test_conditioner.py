import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from event_samples import assert_same, joined, random_events
from evrt.conditioner import HOLD_US, Conditioner

SENSOR = (346, 260)
DAY_US = 86_400_000_000
cuts = st.lists(st.integers(0, 600), max_size=30).map(sorted)


def condition(events, cuts=(), **options):
    conditioner = Conditioner(SENSOR, **options)
    pieces = []
    for part in np.split(events, cuts):
        reused = part.copy()
        pieces += [piece.copy() for piece in conditioner.push(reused)]
        assert np.array_equal(reused, part)
        reused[:] = 0
        assert all(piece["t"][-1] <= conditioner.horizon_us for piece in pieces[-1:])
    return joined(pieces + conditioner.flush()), conditioner


@given(st.integers(0, 1000), cuts)
def test_slight_disorder_gives_a_stable_sort(seed, cuts):
    events = random_events(600, (350, 262), seed=seed)
    events["t"] += np.random.default_rng(seed).integers(0, HOLD_US, 600) // 100 * 100
    kept = events[(events["x"] < 346) & (events["y"] < 260)]
    found, conditioner = condition(events, cuts)
    assert_same(found, kept[np.argsort(kept["t"], kind="stable")])
    assert (conditioner.dropped, conditioner.retimed, conditioner.resets) == (600 - len(kept), 0, 0)


faults = st.tuples(
    st.integers(0, 599),
    st.sampled_from([1, 3, 40, 600]),
    st.sampled_from([-DAY_US, -150_000, -5000, 5000, 150_000, DAY_US, 2**59]),
)


@given(st.lists(faults, max_size=5), cuts)
def test_any_clock_gives_ordered_events_however_they_are_cut(faults, cuts):
    events = random_events(600)
    for start, length, step in faults:
        events["t"][start : start + length] += step
    whole, _ = condition(events)
    assert_same(condition(events, cuts)[0], whole)
    assert (np.diff(whole["t"]) >= 0).all()
    assert sorted(whole[["x", "y", "p"]].tolist()) == sorted(events[["x", "y", "p"]].tolist())


@pytest.mark.parametrize("index", [0, 300])
@pytest.mark.parametrize("step", [-DAY_US, DAY_US])
def test_a_stray_time_moves_no_other_event(index, step):
    events = random_events(600)
    broken = events.copy()
    broken["t"][index] += step
    found, conditioner = condition(broken)
    assert set(np.delete(events, index).tolist()) <= set(found.tolist())
    assert (len(found), conditioner.resets) == (600, 0)


def test_a_gap_keeps_its_times():
    events = random_events(600)
    events["t"][300:] += DAY_US
    found, conditioner = condition(events)
    assert_same(found, events)
    assert not conditioner.problems()


@pytest.mark.parametrize(("step_us", "retimed"), [(400, 0), (4, 4096)])
def test_a_clock_that_goes_back_carries_on(step_us, retimed):
    events = random_events(10_000, step_us=step_us)
    found, conditioner = condition(joined([events, events]))
    assert (conditioner.resets, conditioner.retimed) == (1, retimed)
    assert np.array_equal(np.diff(found["t"][-5000:]), np.diff(events["t"][-5000:]))


def test_events_wait_only_as_long_as_the_hold():
    events = random_events(600)
    assert_same(joined(Conditioner(SENSOR).push(events)), events[events["t"] <= events["t"][-1] - HOLD_US])


def test_a_stuck_clock_takes_bounded_memory():
    conditioner = Conditioner(SENSOR, hold_events=1000)
    handed_out = sum(len(joined(conditioner.push(random_events(500, step_us=1)))) for _ in range(20))
    assert handed_out >= 8500
