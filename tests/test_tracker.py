import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evrt import OBJECT_DTYPE
from evrt.tracker import Tracker


def seen(*boxes):
    """Rows of (x, y, vx, vy) and perhaps the occluder's row number, as boxes of 30 px."""
    return np.array([(0, b[0], b[1], 30, 30, b[2], b[3], 100, 0.9, sum(b[4:])) for b in boxes], OBJECT_DTYPE)


def test_objects_that_pass_through_each_other_keep_their_ids():
    tracker = Tracker()
    for window in range(40):
        right, left = (10 + 3 * window, 50, 300, 0), (130 - 3 * window, 50, -300, 0)
        rows = seen(left, right) if window % 2 else seen(right, left)
        tracker.assign(rows, window * 10_000)
        assert dict(zip(rows["vx"], rows["id"], strict=True)) == {300: 1, -300: 2}


def test_a_hidden_object_is_known_again_where_it_should_be_but_not_for_ever():
    tracker = Tracker()
    assert tracker.assign(seen((0, 0, 1000, 0)), 0).tolist() == [0, 1]
    assert tracker.assign(seen(), 50_000).tolist() == [0]
    assert tracker.assign(seen((100, 0, 1000, 0), (0, 200, 1000, 0)), 100_000).tolist() == [0, 1, 2]
    assert tracker.assign(seen((1100, 0, 1000, 0)), 1_100_000).tolist() == [0, 3]


def test_occluders_become_ids_and_a_reset_starts_from_one():
    tracker = Tracker()
    tracker.assign(seen((0, 0, 0, 0), (200, 0, 0, 0)), 0)
    rows = seen((200, 0, 0, 0, 2), (0, 0, 0, 0))
    tracker.assign(rows, 10_000)
    assert rows[["id", "occluder"]].tolist() == [(2, 1), (1, 0)]
    tracker.reset()
    assert tracker.assign(seen((200, 0, 0, 0)), 20_000).tolist() == [0, 1]


@given(st.lists(st.lists(st.tuples(*[st.integers(-60, 60)] * 4), max_size=6), max_size=8))
def test_no_two_objects_of_a_window_share_an_id(windows):
    tracker = Tracker()
    for number, boxes in enumerate(windows):
        ids = tracker.assign(seen(*boxes), number * 10_000)
        assert len(set(ids.tolist())) == len(boxes) + 1
