"""A second simulator, which shares nothing with evrt's and is never trained on: flat layers of filtered
noise, an ideal sensor, and speeds and textures in sensor pixels whatever the sensor's size."""

import numpy as np
from scipy import ndimage

from evrt import EVENT_DTYPE


def _texture(random, shape, grain):
    noise = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), grain, mode="wrap")
    noise /= noise.std()
    return 0.5 * np.tanh(2 * noise) if random.random() < 0.5 else 0.35 * noise


def _shifted(picture, x, y, width, height):
    left, top = int(np.floor(x)), int(np.floor(y))
    right, below = np.float32(x - left), np.float32(y - top)
    part = picture[top : top + height + 1, left : left + width + 1]
    rows = part[:, :-1] + right * np.diff(part, axis=1)
    return rows[:-1] + below * np.diff(rows, axis=0)


def _velocity(random, low, high):
    angle = random.uniform(0, 2 * np.pi)
    return random.uniform(low, high) * np.array([np.cos(angle), np.sin(angle)])


def sprite(random, radius, centre, velocity, label, plain=False):
    """A textured ellipse or box that is at `centre` halfway through the scene, or a plain, shaded ellipse."""
    a, b = radius * random.uniform(0.8, 1.2, 2)
    side = int(max(a, b)) + 3
    y, x = np.mgrid[-side : side + 1, -side : side + 1]
    inside = (1 - np.hypot(x / a, y / b)) * radius
    if plain:
        paint = np.float32(random.choice([-1, 1]) * random.uniform(0.8, 1.3) + 0.15 * y / radius)
    else:
        if random.random() < 0.5:
            inside = np.minimum(a - abs(x), b - abs(y))
        paint = _texture(random, x.shape, random.uniform(1.5, 4)) + np.float32(random.normal(0, 0.3))
    return paint, (inside + 0.5).clip(0, 1).astype(np.float32), np.array(centre) - side, velocity, label


def film(random, sensor, camera, sprites, duration_ms=240, step_ms=2, running=False):
    """Events and their labels. `camera` is the wall's velocity, and later sprites are in front.

    Pixels are all alike and start from a reset, unless the sensor is `running`: then their thresholds differ
    by 10 %, and each starts at a random point between two events."""
    width, height = sensor
    margin = int(np.abs(camera).max() * duration_ms / 2000) + 2
    wall = _texture(random, (height + 2 * margin, width + 2 * margin), random.uniform(2.5, 8))
    thresholds, parts, before = np.full(width * height, random.uniform(0.2, 0.4), np.float32), [], None
    thresholds *= np.exp(0.1 * running * random.standard_normal(width * height, np.float32))
    reference = thresholds * running * random.uniform(-0.9, 0.9, width * height).astype(np.float32)
    for ms in range(0, duration_ms + 1, step_ms):
        seconds = (ms - duration_ms / 2) / 1000
        image, labels = (
            _shifted(wall, *(margin - camera * seconds), width, height),
            np.zeros(sensor[::-1], "u1"),
        )
        for paint, cover, corner, velocity, label in sprites:
            place = corner + velocity * seconds
            low = np.ceil(place).astype(int).clip(0)
            size = np.minimum(np.ceil(place).astype(int) + len(paint) - 1, sensor) - low
            if size.min() > 0:
                area = np.s_[low[1] : low[1] + size[1], low[0] : low[0] + size[0]]
                opacity = _shifted(cover, *(low - place), *size)
                image[area] += opacity * (_shifted(paint, *(low - place), *size) - image[area])
                labels[area][opacity > 0.3] = label
        image, labels = image.ravel(), labels.ravel()
        if before is None:
            reference, labels_before = reference + image, labels
        pixels = np.flatnonzero(np.abs(image - reference) >= thresholds)
        while len(pixels):
            on = image[pixels] > reference[pixels]
            reference[pixels] += np.where(on, thresholds[pixels], -thresholds[pixels])
            phase = (reference[pixels] - before[pixels]) / (image[pixels] - before[pixels] + 1e-9)
            t = (ms - step_ms * (1 - phase.clip(0, 0.999))) * 1000
            parts.append((t, pixels, on, np.maximum(labels[pixels], labels_before[pixels])))
            pixels = pixels[np.abs(image[pixels] - reference[pixels]) >= thresholds[pixels]]
        before, labels_before = image, labels
    t, pixels, on, labels = map(np.concatenate, zip(*parts, strict=True))
    events, order = np.empty(len(t), EVENT_DTYPE), np.argsort(t, kind="stable")
    events["t"], events["p"] = t[order], on[order]
    events["y"], events["x"] = np.divmod(pixels[order], width)
    return events, labels[order]


def among_still_things(seed, sensor, running=False):
    """One to three moving objects among three still ones."""
    random = np.random.default_rng(seed)
    camera, sprites = _velocity(random, 50, 250), []
    for label in 0, 0, 0, *range(1, random.integers(2, 5)):
        radius, centre = sensor[1] * random.uniform(0.06, 0.14), random.uniform(0.2, 0.8, 2) * sensor
        sprites.append(
            sprite(random, radius, centre, camera + bool(label) * _velocity(random, 100, 400), label)
        )
    return film(random, sensor, camera, sprites, running=running)


def thrown(seed, sensor=(346, 260)):
    """A plain ball that crosses the view at 600 to 1,500 px/s, while the camera pans."""
    random = np.random.default_rng(seed)
    camera, centre = _velocity(random, 40, 250), random.uniform(0.4, 0.6, 2) * sensor
    ball = sprite(random, random.uniform(8, 25), centre, _velocity(random, 600, 1500), 1, plain=True)
    return film(random, sensor, camera, [ball], step_ms=1)


def overlapping(seed, sensor=(240, 180), same_way=False, running=False):
    """Object 2 hides part of object 1 halfway through. With `same_way`, both overtake the wall."""
    random = np.random.default_rng(seed)
    camera = _velocity(random, 60, 160)
    own = _velocity(random, 120, 250)
    velocities = [camera + own, camera - own * random.uniform(0.5, 1) + _velocity(random, 0, 40)]
    if same_way:
        velocities = [
            camera * (1 + extra / np.linalg.norm(camera)) for extra in random.permutation([130, 290])
        ]
    radii = random.uniform(20, 32, 2)
    apart = _velocity(random, 0.25, 0.35) * radii.sum()
    centres = np.array(sensor) / 2 + apart, np.array(sensor) / 2 - apart
    sprites = [sprite(random, radii[k], centres[k], velocities[k], k + 1) for k in (0, 1)]
    return film(random, sensor, camera, sprites, running=running)
