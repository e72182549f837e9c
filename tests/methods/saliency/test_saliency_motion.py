"""What decides between motions: shapes on cells, a chunk's evidence, block matching and B-CMax."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from evrt import EVENT_DTYPE
from evrt.methods.saliency import bcmax, cells
from evrt.methods.saliency.chunk import Chunk
from evrt.methods.saliency.contest import Contest
from evrt.methods.saliency.flow import Flow
from evrt.methods.saliency.frames import Frame, Framer
from evrt.methods.saliency.kernels import get
from evrt.methods.saliency.matching import LocalMotions
from evrt.results import Motion, Span
from reference import saliency as reference
from reference.dot_scenes import slide

SENSOR = 160, 120
masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12), fill=st.nothing())


def loaded(device, events, background=None, sensor=SENSOR, length_us=60_000):
    span = Span(0, length_us, events)
    chunk = Chunk(device, sensor, length_us)
    chunk.load(Frame(span, (span,)), background)
    return chunk


def peeled(chunk, freedoms=2):
    """With everything salient and no help from the flow."""
    contest = Contest(chunk, freedoms)
    bcmax.peel(contest, np.ones(chunk.shape, bool), Flow(None, contest.flow.copy()))
    return bcmax.movers(contest, contest.claims)


@given(masks, st.integers(0, 3))
def test_shapes_are_scipys(mask, radius):
    square = np.ones((2 * radius + 1,) * 2)
    np.testing.assert_array_equal(cells.regions(mask), ndimage.label(mask)[0])
    np.testing.assert_array_equal(cells.grow(mask, radius), ndimage.maximum_filter(mask, square.shape))
    filled = ndimage.binary_fill_holes(ndimage.binary_dilation(np.pad(mask, 5), square))
    np.testing.assert_array_equal(
        cells.close(mask, radius), ndimage.binary_erosion(filled, square)[5:-5, 5:-5]
    )


def test_frames_wait_for_their_future_and_forget_their_past():
    framer = Framer(behind_us=15, ahead_us=10)
    spans = [Span(t, t + 10, np.array([(t, 0, 0, 0)], EVENT_DTYPE)) for t in (0, 10, 20, 30, 500)]
    given = [framer.push(span) for span in spans] + [framer.flush()]
    assert [len(frames) for frames in given] == [0, 1, 1, 1, 1, 1]
    seen = [frames[0].events(-99, 999)["t"].tolist() for frames in given[1:]]
    assert seen == [[0, 10], [0, 10, 20], [0, 10, 20, 30], [10, 20, 30], [500]]


def test_evidence_is_the_ratio_of_pairwise_supports(device):
    sensor, motion, background = (64, 48), Motion(90, -40, 0.3, -0.5, 0.2, 0.1), Motion(-20, 30)
    events, _ = slide(sensor, (0, 0), [((32, 24), 12, (90, -40), 0)], 60_000)
    chunk = loaded(device, events, background, sensor)
    points = get(device, chunk.fields["points"])[:, : len(chunk.events)].astype(float)
    np.testing.assert_allclose(points[:2], [chunk.events["x"], chunk.events["y"]], atol=0.5)
    np.testing.assert_allclose(points[2:], [chunk.events["t"] / 1e6 - 0.03, chunk.events["p"]], atol=1e-7)

    phases = (chunk.events["t"] - events["t"][0]) / 1e6 / chunk.seconds - 0.5
    ours, theirs = (reference.event_support(points, phases, m, sensor, 1.5) for m in (motion, background))
    floor = 0.1 + theirs.mean() / 2
    x, y = ((reference.carried(points, motion, sensor)[0] + 0.5) // 2).astype(int)
    gains, counts = np.zeros((2, *chunk.shape))
    np.add.at(gains, (y, x), np.log((ours + floor) / (theirs + floor)))
    np.add.at(counts, (y, x), 1)
    peak = 1 / ndimage.gaussian_filter(np.pad([[1.0]], 6), 2, mode="constant", truncate=3).max()
    near = [peak * ndimage.gaussian_filter(each, 2, mode="constant", truncate=3) for each in (gains, counts)]

    evidence = chunk.evidence(motion)
    np.testing.assert_array_equal(evidence.counts, counts)
    np.testing.assert_allclose(evidence.gains, gains, rtol=0.12, atol=0.3)  # The kernel's log is a series.
    np.testing.assert_allclose(evidence.level, near[0] / (near[1] + 6), rtol=0.06, atol=0.02)
    np.testing.assert_array_equal(chunk.under(chunk.x < 30, motion), x < 15)
    boxed = chunk.evidence(motion, np.s_[5:12, 10:20])
    assert boxed.counts.sum() == counts[5:12, 10:20].sum()


def test_hot_pixels_take_no_part(device):
    events, _ = slide(SENSOR, (100, 0), duration_us=60_000)
    hot = np.array([(t, 7, 9, 1) for t in range(0, 60_000, 200)], EVENT_DTYPE)
    kept = loaded(device, np.sort(np.concatenate([events, hot]), order="t")).events
    assert not ((kept["x"] == 7) & (kept["y"] == 9)).any() and len(kept) > 0.95 * len(events)


@pytest.mark.parametrize(
    ("velocity", "slice_us", "lag"),
    [((-150, 260), 6000, 5), ((900, -500), 6000, 2), ((-3000, 1000), 2000, 2)],
)
def test_block_matching_proposes_the_objects_velocity(device, velocity, slice_us, lag):
    events, _ = slide(SENSOR, (60, 20), [((96, 48), 16, velocity, 0)], 60_000)
    best = LocalMotions(loaded(device, events, Motion(60, 20))).match(slice_us, lag)
    row, column = np.unravel_index(best[..., 2].argmax(), best.shape[:2])
    assert abs(16 * (column + 1) - 96) <= 32 and abs(16 * (row + 1) - 48) <= 16
    np.testing.assert_allclose(best[row, column, :2] + (60, 20), velocity, atol=1e6 / (slice_us * lag))


@pytest.mark.parametrize("velocity", [(0, -120), (900, 900), (-3000, 3000)])
def test_the_search_finds_any_velocity_and_all_its_events(device, velocity):
    events, truth = slide(SENSOR, (80, 0), [((80, 60), 14, velocity, 0)], 30_000)
    chunk = loaded(device, events, Motion(80, 0), length_us=30_000)
    (mover,) = peeled(chunk)
    np.testing.assert_allclose(mover.motion[:2], velocity, rtol=0.02, atol=12)
    found = chunk.under(mover.cells, mover.motion, events)
    assert found[truth > 0].mean() > 0.97 and (truth[found] > 0).mean() > 0.85


def test_the_loop_peels_off_two_objects_that_touch(device):
    objects = [((62, 60), 16, (-100, 300), 0), ((96, 60), 16, (-100, -250), 0)]
    movers = peeled(loaded(device, slide(SENSOR, (80, 0), objects, 60_000)[0], Motion(80, 0)))
    found = sorted(mover.motion[:2] for mover in movers)
    np.testing.assert_allclose(sorted(found, key=lambda v: v[1]), [(-100, -250), (-100, 300)], atol=15)


def test_the_loop_ends_with_nothing_where_nothing_moves(device):
    assert peeled(loaded(device, slide(SENSOR, (150, -70), duration_us=60_000)[0])) == []


def test_four_parameters_recover_a_spin(device):
    events, _ = slide(SENSOR, (80, 0), [((80, 60), 28, (-200, 50), 2)], 60_000)
    motion = peeled(loaded(device, events, Motion(80, 0)), freedoms=4)[0].motion
    np.testing.assert_allclose(motion[2:], [0, -2, 2, 0], atol=0.6)
