"""The cheapest scenes with true labels: dots that slide, and fire once for each pixel that they cross."""

import numpy as np

from evrt import EVENT_DTYPE


def slide(sensor, camera, objects=(), duration_us=100_000, seed=0):
    """Events and their labels. An object is a square: (centre halfway through, half side, velocity, spin)."""
    random, seconds, parts = np.random.default_rng(seed), duration_us / 1e6, []
    whole = np.array(sensor) / 2, max(sensor) / 2 + np.abs(camera).max() * seconds, camera, 0
    for label, (centre, half, velocity, spin) in enumerate([whole, *objects]):
        dots = random.uniform(-half, half, (int(half**2 * (0.4 if label else 0.12)), 2)) @ [1, 1j]
        count = int(len(dots) * (np.hypot(*velocity) + abs(spin) * half / 2) * seconds)
        dot, t = random.integers(len(dots), size=count), random.uniform(-0.5, 0.5, count) * seconds
        z = complex(*centre) + complex(*velocity) * t + dots[dot] * np.exp(1j * spin * t)
        x, y = np.rint(z.real), np.rint(z.imag)
        seen = (x >= 0) & (y >= 0) & (x < sensor[0]) & (y < sensor[1])
        for (cx, cy), reach, (vx, vy), _ in objects[label:]:
            seen &= np.maximum(abs(x - cx - vx * t), abs(y - cy - vy * t)) > reach
        parts.append(np.stack([(t + seconds / 2) * 1e6, x, y, dot % 2, np.full(count, label)])[:, seen])
    columns = np.hstack(parts)
    columns = columns[:, np.argsort(columns[0])].astype(np.int64)
    events = np.empty(columns.shape[1], EVENT_DTYPE)
    for name, column in zip("txyp", columns, strict=False):
        events[name] = column
    return events, columns[4]
