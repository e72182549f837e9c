import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evrt.events import pack_events
from evrt.scores import box_hits, event_iou, false_share
from evrt.scores.measures import detected, id_switches, velocity_error


def test_pooled_scores_start_40_ms_after_the_first_event():
    t = np.array([0, 39_999, 40_000, 40_001, 40_002, 40_003, 40_004, 40_005]) + 10**15
    labels = np.array([1, 1, 7, 7, 0, 0, 2, 2])
    truth = np.array([0, 0, 1, 0, 1, 0, 3, -1])
    assert event_iou(t, labels, truth) == 2 / 4
    assert false_share(t, labels) == 4 / 6


def test_a_score_with_nothing_to_count_is_nan():
    t, nothing = np.array([0, 50_000]), np.zeros(2, int)
    assert math.isnan(event_iou(t, nothing, nothing))
    assert math.isnan(false_share(t[:1], nothing[:1]))


def test_a_hit_needs_a_quarter_of_the_box_and_most_of_the_labels():
    t = np.array([0, *[10_000] * 10, 30_000])
    x = np.array([5, 5, 5, 5, 5, 9, 9, 9, 9, 10, 4, 5])
    events = pack_events(t, x, np.full(12, 5), np.ones(12, np.uint8))
    boxes = np.array([(0, 5, 5, 9, 5), (30_000, 5, 5, 9, 5)])

    def hits(*moving):
        return box_hits(events, np.isin(np.arange(12), moving), boxes).tolist()

    assert hits(1, 8) == hits(1, 8, 9) == [True]
    assert hits() == hits(1) == hits(0, 1, 11) == hits(1, 8, 9, 10) == [False]


box = st.tuples(*[st.integers(0, 3)] * 2, *[st.integers(3, 7)] * 2)


@given(box, st.lists(box, max_size=3))
def test_detection_agrees_with_counting_pixels(true, found):
    def pixels(box):
        return {(x, y) for x in range(box[0], box[2] + 1) for y in range(box[1], box[3] + 1)}

    inside = pixels(true)
    expected = any(len(p & inside) > max(len(inside) / 2, len(p - inside)) for p in map(pixels, found))
    assert detected(np.array([true]), np.array(found).reshape(-1, 4)).tolist() == [expected]


def test_a_switch_is_a_change_of_id_and_a_miss_is_not():
    truth = np.array([1, 1, 1, 2, 2, 2])
    frames = [
        [5, 5, 0, 6, 6, 6],
        [0, 0, 9, 6, 6, 5],
        [5, 5, 5, 6, 7, 8],
        [6, 6, 6, 5, 5, 5],
        [0, 0, 0, 5, 5, 0],
    ]
    counts = [id_switches((np.array(labels), truth) for labels in frames[:n]) for n in range(1, 6)]
    assert counts == [0, 0, 0, 2, 2]


def test_velocity_error_counts_events_that_move_in_both():
    velocities = np.array([(3.0, 4.0), (1.0, 0.0), (50.0, 0.0), (70.0, 0.0)])
    assert velocity_error(np.array([1, 2, 0, 1]), velocities, np.array([4, 4, 4, 0]), np.zeros((4, 2))) == 3
