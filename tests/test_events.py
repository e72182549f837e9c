import numpy as np
import pytest

from event_samples import assert_same, random_events
from evrt import InputError
from evrt.events import OFF_SENSOR, as_events, check_sensor, microseconds

EVENTS = random_events(50)


def table(**columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def columns(**changes):
    return {name: EVENTS[name] for name in "txyp"} | changes


def test_the_native_layout_is_not_copied():
    assert np.shares_memory(as_events(EVENTS), EVENTS)
    assert as_events(EVENTS[::2]).flags.c_contiguous


@pytest.mark.parametrize("time", ["t", "timestamp"])
@pytest.mark.parametrize("name", ["p", "on", "polarity"])
@pytest.mark.parametrize("polarity", [EVENTS["p"] > 0, EVENTS["p"].astype("i2"), EVENTS["p"] * 2.0 - 1])
def test_other_spellings_orders_and_widths(time, name, polarity):
    array = table(
        y=EVENTS["y"].astype(">i4"), x=EVENTS["x"] * 1.0, **{name: polarity, time: EVENTS["t"].astype("u8")}
    )
    before = array.copy()
    assert_same(as_events(array), EVENTS)
    assert np.array_equal(array, before)


@pytest.mark.parametrize("value", [-1, -65530, 65536 + 5, 2**40 + 5, np.nan, np.inf])
def test_a_coordinate_never_wraps_on_to_the_sensor(value):
    x = np.array([value, *EVENTS["x"][1:].tolist()])
    assert as_events(table(**columns(x=x)))["x"].tolist() == [OFF_SENSOR, *EVENTS["x"][1:]]


def test_fractional_times_need_a_unit():
    seconds = table(**columns(t=EVENTS["t"] / 1e6))
    assert_same(as_events(seconds, "s"), EVENTS)
    assert_same(as_events(table(**columns(t=EVENTS["t"] * 1.0))), EVENTS)
    with pytest.raises(InputError, match="fractions"):
        as_events(seconds)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((5, 4)), "structured"),
        ([1, 2], "list"),
        (EVENTS[["t", "x", "y"]], "no field p"),
        (table(**columns(p=EVENTS["p"] + np.int16(1))), "polarity is 2"),
        (table(**columns(t=np.full(50, np.nan))), "nan"),
        (table(**columns(t=np.full(50, 2**63, "u8"))), "no clock"),
    ],
)
def test_bad_arrays_are_refused_by_cause(array, cause):
    with pytest.raises(InputError, match=cause):
        as_events(array)


def test_unix_seconds_are_exact():
    t_us = 1_700_000_000_000_000 + np.arange(1_000_000)
    assert np.array_equal(microseconds(t_us / 1e6, "s"), t_us)


@pytest.mark.parametrize("sensor", [(0, 5), (8193, 5), (6.5, 5), "640x480", (1, 2, 3)])
def test_bad_sensors_are_refused(sensor):
    with pytest.raises(InputError):
        check_sensor(sensor)
