import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from event_samples import assert_same, joined, random_events
from evrt import native
from evrt.io.words import Decoder
from reference import words

ENCODINGS = [
    *("evt2", "evt21", "evt21_legacy", "evt3", "dat1", "dat2", "davis", "dvs128"),
    *("libcaer", "libcaer_cmp", "mono", "es_dvs", "es_atis"),
]
SENSOR = (128, 128)


def decode(encoding, data, cuts=()):
    decoder = Decoder(encoding, SENSOR)
    bounds = zip([0, *cuts], [*cuts, len(data)], strict=True)
    return joined(events for start, stop in bounds for events in decoder.decode(data[start:stop]))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoded_events_come_back(encoding):
    events = random_events(500, SENSOR, step_us=3000)
    assert_same(decode(encoding, getattr(words, encoding)(events)), events)


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(seed=st.integers(0, 10_000), cuts=st.lists(st.integers(0, 4000), max_size=20).map(sorted))
def test_any_split_of_any_bytes_gives_the_same_events(encoding, seed, cuts):
    data = np.random.default_rng(seed).bytes(4000)
    assert_same(decode(encoding, data, cuts), decode(encoding, data))


@pytest.mark.parametrize("build", sorted({"base", native.instruction_set()}))
@given(seed=st.integers(0, 10_000))
def test_evt3_follows_the_reference_on_any_words(build, seed):
    data = np.random.default_rng(seed).bytes(2500)
    decoder = Decoder("evt3")
    decoder._library = native.library("decode", build)
    assert_same(joined(decoder.decode(data)), words.decode_evt3(data))


@pytest.mark.parametrize(
    ("encoding", "bits"),
    [("evt3", 24), ("evt2", 34), ("evt21", 34), ("dat2", 32), ("davis", 32), ("libcaer", 31)],
)
def test_time_goes_on_past_a_wrap(encoding, bits):
    events = random_events(500, SENSOR, 2**bits - 300_000, 3000)
    assert events["t"][-1] > 2**bits
    assert_same(decode(encoding, getattr(words, encoding)(events)), events)


def test_words_full_of_events_overrun_no_block():
    data = np.array([0x8000, 0x0001, *[0x3000, *[0x4FFF] * 99] * 100], "<u2").tobytes()
    assert np.array_equal(decode("evt3", data)["x"], np.tile(np.arange(99 * 12), 100))
