"""Made-up events for the tests of readers."""

import numpy as np

import evrt


def random_events(count=3000, sensor=(346, 260), start_us=5139, step_us=40, seed=0):
    random = np.random.default_rng(seed)
    events = np.empty(count, evrt.EVENT_DTYPE)
    events["t"] = start_us + np.cumsum(random.integers(0, step_us, count))
    for name, limit in zip("xyp", (*sensor, 2), strict=True):
        events[name] = random.integers(0, limit, count)
    return events


def joined(arrays):
    return np.concatenate([np.empty(0, evrt.EVENT_DTYPE), *arrays])


def read_all(path, **options):
    return joined(evrt.read(path, **options))


def assert_same(found, expected):
    assert found.dtype == evrt.EVENT_DTYPE
    np.testing.assert_array_equal(found, expected)
