"""The event ops in plain float64 NumPy, written from their definitions, and events with a known motion."""

import numpy as np
from scipy import ndimage

from evrt import EVENT_DTYPE


def _columns(events, sensor):
    """In time order and on the sensor: time since the first event, x, y and sign; then the duration."""
    events = events[np.argsort(events["t"], kind="stable")]
    t = (events["t"] - events["t"][:1]).astype(float)
    on = (events["x"] < sensor[0]) & (events["y"] < sensor[1])
    x, y = (events[axis][on].astype(int) for axis in "xy")
    return t[on], x, y, np.where(events["p"][on], 1.0, -1.0), t.max(initial=0)


def voxel_grid(events, sensor, bins=5):
    t, x, y, sign, duration = _columns(events, sensor)
    grid = np.zeros((bins, sensor[1], sensor[0]))
    for number, plane in enumerate(grid):
        np.add.at(plane, (y, x), sign * np.maximum(0, 1 - abs(t * (bins - 1) / (duration or 1) - number)))
    return grid


def time_surface(events, sensor, decay_us=None):
    t, x, y, sign, duration = _columns(events, sensor)
    values = sign * np.maximum(0, 1 - (duration - t) / (2 * decay_us)) if decay_us else t / (duration or 1)
    surface = np.zeros(sensor[::-1])
    for row, column, value in zip(y, x, values, strict=True):
        surface[row, column] = value
    return surface


def bilinear(x, y, weights, size):
    image = np.zeros(size[::-1])
    for column in np.floor(x), np.floor(x) + 1:
        for row in np.floor(y), np.floor(y) + 1:
            on = (column >= 0) & (column < size[0]) & (row >= 0) & (row < size[1])
            shares = weights * (1 - abs(x - column)) * (1 - abs(y - row))
            np.add.at(image, (row[on].astype(int), column[on].astype(int)), shares[on])
    return image


def warp(events, sensor, velocity):
    t, x, y, _, _ = _columns(events, sensor)
    return bilinear(x - velocity[0] * t / 1e6, y - velocity[1] * t / 1e6, 1, sensor)


def field(motion, places, size):
    """A motion's velocity at (N, 2) places."""
    motion = np.asarray(motion, float)
    return motion[:2] + (places - (np.array(size) - 1) / 2) @ motion[2:].reshape(2, 2).T


def _b_spline(distance):
    distance = abs(distance)
    return np.where(distance < 0.5, 0.75 - distance**2, 0.5 * np.maximum(1.5 - distance, 0) ** 2)


def meetings(readers, others, polarities, size, cell):
    """For each point, at its place in `readers`, how many other points of its polarity it meets at their
    places in `others`: the overlap of their quadratic B-splines on a grid of `cell` px."""
    overlap = (polarities[:, None] == polarities) & ~np.eye(len(readers), dtype=bool)
    for axis in 0, 1:
        centres = np.arange(-3, size[axis] / cell + 3)
        ours, theirs = (_b_spline(places[:, axis, None] / cell - centres) for places in (readers, others))
        overlap = overlap * (ours @ theirs.T)
    return overlap.sum(1)


def contrast(places, times, polarities, motion, size, cell):
    warped = places - field(motion, places, size) * times[:, None]
    return meetings(warped, warped, polarities, size, cell).sum()


def without_hot(windows, size):
    """Windows from the newest, without the events of hot pixels: those that keep firing, and more than all
    their neighbours or four times as much as the square 3 px around them."""
    activity, kept = np.zeros((size[1] + 6, size[0] + 6), int), []
    steps = [(dy, dx) for dy in range(-3, 4) for dx in range(-3, 4)]
    for window in windows[::-1]:
        y, x = window["y"].astype(int) + 3, window["x"].astype(int) + 3
        activity = activity * 7 // 8
        np.add.at(activity, (y, x), 64)
        own, near, far = (
            sum(activity[y + dy, x + dx] for dy, dx in steps if max(abs(dy), abs(dx)) == ring)
            for ring in (0, 1, 3)
        )
        kept.insert(0, window[(own < 5 * 64) | ((own <= near) & (own // 4 <= far))])
    return kept


def voxel_channels(windows, end_us, window_us, padded, velocity_at):
    """The first 32 channels of the network's input, for a stream's windows, newest first. Events are
    carried to `end_us` by `velocity_at(places)`, in px a window."""
    size = padded[0] // 2, padded[1] // 2
    covers = [np.ptp(window["t"]) / window_us for window in windows]
    windows = without_hot(windows, padded)

    def counted(events, weights):
        places, ages = np.c_[events["x"], events["y"]].astype(float), (end_us - events["t"]) / window_us
        x, y = ((places + velocity_at(places) * ages[:, None] + 0.5) / 2 - 0.5).T
        return bilinear(x, y, weights, size)

    def rate(first, end, polarities):
        parts = [counted(part, np.isin(part["p"], polarities)) for part in windows[first:end]]
        return sum(parts, np.zeros(size[::-1])) / max(sum(covers[first:end]), 0.25) / len(polarities)

    newest = windows[0]
    phase = 1 - (end_us - newest["t"]) / window_us
    images = [
        *(
            2 * counted(newest, half * (newest["p"] == p)) / covers[0]
            for half in (1 - phase, phase)
            for p in (0, 1)
        ),
        *(rate(1, 2, [0]), rate(1, 2, [1]), rate(2, 4, [0, 1]), rate(4, 8, [0, 1])),
    ]
    counts = np.array([image[row::2, column::2] for image in images for row in (0, 1) for column in (0, 1)])
    return 2 * (counts + 1 / 16) ** 0.25 - 1


def random_events(seed, count, sensor, duration_us=30_000, start_us=0):
    random = np.random.default_rng(seed)
    events = np.zeros(count, EVENT_DTYPE)
    events["t"] = start_us + np.sort(random.integers(0, duration_us + 1, count))
    for name, end in zip("xyp", (*sensor, 2), strict=True):
        events[name] = random.integers(0, end, count)
    return events


def moving_edges(seed, motion, sensor, count, edges, within=None, duration_us=30_000):
    """Events of short straight edges that follow a motion, and 5 % of noise. The edges lie all over the
    sensor, or `within` some px of one place."""
    random, size = np.random.default_rng(seed), np.array(sensor)
    noise = random_events(seed, count, sensor, duration_us)
    centre, reach = size / 2 + random.uniform(-40, 40, 2), within or size / 2 + 50
    middles, angles = centre + random.uniform(-1, 1, (edges, 2)) * reach, random.uniform(0, np.pi, edges)
    edge = random.integers(0, edges, count)
    along = np.c_[np.cos(angles), np.sin(angles)][edge] * random.uniform(-10, 10, (count, 1))
    places, seconds = middles[edge] + along, (noise["t"][:, None] - duration_us / 2) / 1e6
    places += field(motion, places + field(motion, places, sensor) * seconds / 2, sensor) * seconds
    places = np.rint(places + random.normal(0, 0.3, places.shape))
    seen, noisy = ((places >= 0) & (places < size)).all(1), random.random(count) < 0.05
    events, real = noise.copy(), seen & ~noisy
    events["x"][real], events["y"][real], events["p"][real] = *places[real].T, edge[real] % 2
    return events[seen | noisy]


def event_logits(output, places, phases):
    """The mask's logit for events at `places`: bilinear among the cells' quarters, and linear in time."""
    rows, columns = output.shape[1:]
    start, end = output[:8].reshape(2, 2, 2, rows, columns).transpose(0, 3, 1, 4, 2).reshape(2, 2 * rows, -1)
    at = (places[:, ::-1].T + 0.5) / 2 - 0.5
    first, last = (ndimage.map_coordinates(image, at, order=1, mode="nearest") for image in (start, end))
    return first + phases * (last - first)
