from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evrt
from evrt.errors import EvrtWarning
from stand_in import SENSOR, save, stream

pytestmark = pytest.mark.usefixtures("box_method")

DAY_US = 86_400_000_000


def joined(windows, field="events"):
    return np.concatenate([getattr(window, field) for window in windows])


def expected_spans(events, window_us):
    spans, first = defaultdict(list), int(events["t"].min())
    for event in sorted(events.tolist(), key=lambda event: event[0]):
        spans[first + (event[0] - first) // window_us * window_us].append(event)
    return [(start, start + window_us, rows) for start, rows in spans.items()]


@given(
    steps=st.lists(st.sampled_from([0, 1, 499, 500, 1000, 12_345, DAY_US]), min_size=1, max_size=60),
    cuts=st.lists(st.integers(0, 60), max_size=12),
    start_us=st.sampled_from([-7000, 0, 1_700_000_000_000_001]),
    lookahead=st.integers(0, 3),
)
def test_windows_do_not_depend_on_the_cuts(steps, cuts, start_us, lookahead):
    events = stream(len(steps))
    events["t"] = start_us + np.cumsum(steps)
    windows = evrt.segment(np.split(events, sorted(cuts)), SENSOR, window_ms=1, lookahead=lookahead)
    found = [(window.t_start, window.t_end, window.events.tolist()) for window in windows]
    assert found == expected_spans(events, 1000)


def test_late_packets_are_put_in_order():
    events = stream()
    packets = np.array_split(events, 400)
    for index in range(1, 399, 3):
        packets[index], packets[index + 1] = packets[index + 1], packets[index]
    found = [(w.t_start, w.t_end, w.events.tolist()) for w in evrt.segment(packets, SENSOR)]
    assert found == expected_spans(np.concatenate(packets), 10_000)


def test_a_clock_that_goes_back_loses_nothing():
    first, second = stream(500, start_us=DAY_US), stream(500, start_us=0, seed=1)
    with pytest.warns(EvrtWarning, match="clock went back"):
        events = joined(evrt.segment([first, second], SENSOR))
    assert events["x"].tolist() == first["x"].tolist() + second["x"].tolist()
    assert (np.diff(events["t"]) >= 0).all()


@pytest.mark.parametrize(("reorder_ms", "due_us"), [(0, 10_000), (2, 12_000)])
def test_a_window_comes_as_soon_as_the_stream_is_past_it(reorder_ms, due_us):
    segmenter = evrt.Segmenter(SENSOR, reorder_ms=reorder_ms)
    events = stream(100)
    events["t"] = [*range(98), due_us - 1, due_us]
    assert segmenter.push(events[:-1]) == []
    assert [window.t_end for window in segmenter.push(events[-1:])] == [10_000]


def test_the_caller_may_reuse_its_array():
    events, segmenter, windows = stream(), evrt.Segmenter(SENSOR), []
    for piece in np.array_split(events, 70):
        buffer = piece.copy()
        windows += segmenter.push(buffer)
        assert np.array_equal(buffer, piece)
        buffer[:] = 0
    assert np.array_equal(joined(windows + segmenter.flush()), events)


def test_reset_forgets_the_stream():
    segmenter = evrt.Segmenter(SENSOR)
    labels = joined(segmenter.run([stream()]), "labels")
    segmenter.push(stream(seed=1, start_us=2_000_000))
    segmenter.reset()
    assert np.array_equal(joined(segmenter.run([stream()]), "labels"), labels)


def test_off_sensor_events_are_dropped_and_counted():
    events, segmenter = stream(), evrt.Segmenter(SENSOR)
    events["x"][[5, 900]] = SENSOR[0]
    with pytest.warns(EvrtWarning, match="2 event"):
        kept = joined(segmenter.run([events]))
    assert np.array_equal(kept, np.delete(events, [5, 900]))
    assert segmenter.dropped == 2


def test_a_path_a_recording_and_arrays_agree(tmp_path):
    events = stream()
    path = save(tmp_path / "a.npz", events)
    labels = joined(evrt.segment(events, SENSOR), "labels")
    assert np.array_equal(joined(evrt.segment(path), "labels"), labels)
    assert np.array_equal(joined(evrt.segment(evrt.read(path)), "labels"), labels)
    assert np.array_equal(joined(evrt.segment(path, end_us=1_050_000)), events[events["t"] < 1_050_000])


def test_no_events_give_no_windows():
    assert list(evrt.segment([stream()[:0]], SENSOR)) == []


def test_a_window_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("evrt.windows.MAX_WINDOW_EVENTS", 500)
    with pytest.raises(evrt.InputError, match="limit of 500"):
        list(evrt.segment(np.array_split(stream(), 200), SENSOR))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "sensor="),
        ({"sensor": (0, 4)}, "0x4"),
        ({"sensor": SENSOR, "window_ms": 0}, "window"),
        ({"sensor": SENSOR, "window_ms": float("nan")}, "window"),
        ({"sensor": SENSOR, "reorder_ms": -1}, "reorder_ms"),
        ({"sensor": SENSOR, "start_us": 5}, "start_us"),
    ],
)
def test_bad_options_are_refused_at_once(options, cause):
    with pytest.raises(evrt.InputError, match=cause):
        evrt.segment([stream()], **options)
