import numpy as np
import pytest

from event_samples import assert_same, random_events
from evrt import InputError
from evrt.events import OFF_SENSOR, as_events, check_sensor, pack_events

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
    zeros = np.zeros(len(t_us))
    assert np.array_equal(pack_events(t_us / 1e6, zeros, zeros, zeros, unit="s")["t"], t_us)


@pytest.mark.parametrize("kind", ["i1", "u1", "i2", ">u2", "i4", "u4", "i8", "u8", "f2", "f4", ">f8", "g"])
@pytest.mark.parametrize(("unit", "unit_ns"), [("s", 10**9), ("us", 1000), ("ns", 1)])
def test_columns_of_every_type_and_stride(kind, unit, unit_ns):
    random = np.random.default_rng(0)
    values = random.integers(-60_000, 60_000, (1300, 3)) * (0.25 if np.dtype(kind).kind == "f" else 1)
    t, x, y = (abs(values) if "u" in kind else values).astype(kind)[::-1].T
    p = random.integers(0 if "u" in kind else -1, 2, 1300).astype(kind)
    times = [
        7 + (round(float(time) * (unit_ns / 1000)) if t.dtype.kind == "f" else int(time) * unit_ns // 1000)
        for time in t
    ]
    places = [[v if (v := round(float(value))) >= 0 else OFF_SENSOR for value in line] for line in (x, y)]
    assert pack_events(t, x, y, p, unit=unit, offset_us=7).tolist() == [
        *zip(times, *places, p > 0, strict=True)
    ]


@pytest.mark.parametrize("sensor", [(0, 5), (8193, 5), (6.5, 5), "640x480", (1, 2, 3)])
def test_bad_sensors_are_refused(sensor):
    with pytest.raises(InputError):
        check_sensor(sensor)
