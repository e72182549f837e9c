"""The scenes that evrt trains on, and the one that it shows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evrt.errors import InputError
from evrt.events import Sensor, check_sensor
from evrt.methods.ownership.inputs import default_scale
from evrt.scenes.chance import Chance
from evrt.scenes.retina import Faults
from evrt.scenes.scene import Scene
from evrt.scenes.staging import Stage
from evrt.scenes.world import FRAME_US, Piece

MAX_PIXEL_FRAMES = 10**9
"""A scene's masks and fields are in memory, at 5 bytes for each pixel of each 10 ms."""


def simulate(
    seed: int,
    sensor: Sensor = (346, 260),
    duration_us: int = 240_000,
    objects: int | None = None,
    progress: Callable[[], object] = lambda: None,
    pixel: int | None = None,
) -> Scene:
    """A random scene, the same for the same arguments. `objects` is the number that move; by default 0 to 4.

    Sizes and speeds grow with `pixel`, which by default follows the sensor's size.
    """
    sensor = check_sensor(sensor)
    if duration_us < FRAME_US or sensor[0] * sensor[1] * duration_us / FRAME_US > MAX_PIXEL_FRAMES:
        longest = MAX_PIXEL_FRAMES // (sensor[0] * sensor[1]) * FRAME_US // 1000
        raise InputError(f"A scene of that size lasts from 10 to {longest:,} ms, not {duration_us / 1000:g}.")
    chance = Chance(seed)
    count = int(chance.choice(5, p=[0.19, 0.25, 0.34, 0.16, 0.06])) if objects is None else objects
    speeds = [
        chance.scale(30, 500) if chance.happens(0.75) else chance.scale(400, 2000) for _ in range(count)
    ]
    pan, slide = _camera_speeds(chance)
    # Most scenes are hard. Without some clear ones, the network is slow to believe what is plain to see.
    clear = chance.happens(0.38)
    if clear:
        speeds = [chance.scale(60, 450) for _ in range(chance.integers(1, 4) if objects is None else count)]
        pan, slide = np.append(chance.heading(), chance.normal(0, 0.1)) * chance.scale(30, 300), np.zeros(3)
    elif not (pan.any() or slide.any()):  # Before a still camera, even a slow object is plain to see.
        speeds = [chance.scale(10, 50) if chance.happens(0.55) else speed for speed in speeds]
    camera_speed = float(np.linalg.norm(pan) + 2 * np.linalg.norm(slide))
    flickers = chance.happens(0.18) and not clear
    fastest = max(camera_speed + 0.7 * max(speeds, default=0), 800 * flickers)
    shake = chance.scale(0.03, 0.7) * (0.3 if clear else 1)
    pixel = pixel or default_scale(sensor)
    vibration = min(chance.scale(8, 100), camera_speed / 2) * chance.happens(0.15)
    stage = Stage(
        chance,
        sensor,
        duration_us,
        pan=pan,
        slide=slide,
        shake=shake,
        fastest=fastest,
        pixel=pixel,
        vibration=vibration,
    )
    contrast = chance.scale(0.5, 1.7)
    if flickers and chance.happens(0.4):
        stage.light = stage.flicker(chance.scale(0.02, 0.2))
    _add_still_world(stage, contrast, flickers)
    _add_objects(stage, contrast, speeds)
    faults = Faults.random(chance, ideal=0.55 if clear else 0.18)
    # Fast cameras would otherwise make far more events than real sensors read out.
    faults = replace(faults, threshold=max(faults.threshold, 0.02 * contrast * camera_speed**0.5))
    return stage.world().film(faults, chance, progress)


def demo_scene() -> Scene:
    """One second of a turning, sliding camera, still clutter, and three objects, two of which cross."""
    chance = Chance(7)
    pan, slide = np.array([70.0, -15, 8]), np.array([12.0, 0, 0])
    stage = Stage(chance, (346, 260), 1_000_000, pan=pan, slide=slide, shake=0.2, fastest=400)
    stage.room(0.6, floor=False, kind="clutter")
    for place in (-110, 85), (120, -80), (10, 100):
        stage.thing(np.array(place), 0.8, 22, 0.7, texture="blots")
    for place, depth, radius, velocity, outline in (
        ((-20, -15), 0.6, 36, (-230, 25), "box"),
        ((22, 8), 0.45, 28, (110, -130), "disc"),
        ((-75, -80), 0.5, 20, (150, 60), "blob"),
    ):
        thing = stage.thing(np.array(place), depth, radius, 1.0, outline=outline, texture="clutter")
        stage.move(thing, np.array(velocity), lively=False)
    return stage.world().film(Faults(), chance)


def _camera_speeds(chance: Chance) -> tuple[np.ndarray, np.ndarray]:
    if chance.happens(0.18):
        return np.zeros(3), np.zeros(3)
    speed = chance.scale(35, 350) if chance.happens(0.75) else chance.scale(10, 1100)
    roll = chance.normal(0, 0.15) if chance.happens(0.85) else chance.normal(0, 1.2)
    pan = speed * np.append(chance.heading(0.45), roll)
    outwards = chance.normal(0, 0.3) if chance.happens(0.72) else chance.normal(0, 1.5)
    slide = np.append(chance.heading(0.5), outwards)
    slide *= min(speed, 250) / np.linalg.norm(slide)
    kind = chance.random()
    if kind < 0.45:
        return pan, slide * chance.uniform(0, 0.08)
    if kind < 0.75:
        return pan, slide * chance.scale(0.08, 0.5)
    return pan * chance.scale(0.01, 0.5), slide * chance.uniform(0.4, 0.8)


def _anywhere(stage: Stage, reach: float) -> tuple[np.ndarray, float]:
    """A place in the image and a time."""
    return stage.chance.uniform(-reach, reach, 2) * stage.size, stage.chance.choice(stage.seconds) * 0.8


def _radius(stage: Stage) -> float:
    chance = stage.chance
    radius = chance.scale(8, 48) if chance.happens(0.8) else chance.scale(3, 90)
    return float(min(radius, 0.36 * min(stage.size)))


def _add_thing(
    stage: Stage, place: np.ndarray, at: float, depth: float, radius: float, contrast: float, plain: float
) -> Piece:
    """Still and moving things must look alike, or the network learns to tell them by their looks.

    With probability `plain` it shows only its rim, as a ball does.
    """
    chance, texture, outline = stage.chance, None, None
    if chance.happens(plain):
        texture, outline = "shading", "disc" if chance.happens(0.5) else None
    strength = contrast * chance.scale(0.7, 1.4)
    thing = stage.thing(place, depth, radius, strength, at=at, outline=outline, texture=texture)
    thing.level = thing.level + chance.normal(0, 0.9 if texture else 0.5)
    return thing


def _add_still_world(stage: Stage, contrast: float, flickers: bool) -> None:
    chance = stage.chance
    stage.room(contrast * (chance.scale(0.04, 0.6) if chance.happens(0.33) else 1), floor=chance.happens(0.4))
    for _ in range(chance.poisson(0.8)):  # Posters and furniture, so that the wall is not the same all over.
        place, at = _anywhere(stage, 0.6)
        radius, strength = min(stage.size) * chance.uniform(0.2, 0.5), contrast * chance.scale(0.15, 1)
        stage.thing(place, chance.uniform(0.75, 0.9), radius, strength, at=at, outline="box")
    nearest, plain = chance.uniform(0.22, 0.65), chance.choice([0.1, 0.1, 0.1, 0.9])
    for _ in range(round(chance.scale(1, 14) * (np.prod(stage.size) / 40_000) ** 0.6) * chance.happens(0.9)):
        place, at = _anywhere(stage, 0.55)
        _add_thing(stage, place, at, chance.uniform(nearest, 0.9), _radius(stage), contrast, plain)
    for _ in range(chance.integers(1, 6) * flickers):
        place, at = _anywhere(stage, 0.5)
        lamp = stage.thing(place, chance.uniform(0.5, 0.9), 0.7 * _radius(stage), contrast / 2, at=at)
        lamp.level = lamp.level + stage.flicker(chance.scale(0.15, 1.2))
        lamp.blur_px *= chance.scale(1, 5)
    if chance.happens(0.06):
        stage.thing(np.zeros(2), chance.uniform(0.3, 0.6), chance.scale(4, 25), 0.2, outline="net")


def _add_objects(stage: Stage, contrast: float, speeds: list[float]) -> None:
    chance = stage.chance
    place, at, radius, velocity = np.zeros(2), 0.0, 0.0, np.zeros(2)
    crossing = [number > 0 and chance.happens(0.6) for number in range(len(speeds))]  # The one before.
    for number, speed in enumerate(speeds):
        last_radius, radius = radius, _radius(stage)
        if any(crossing[number : number + 2]) and chance.happens(0.7):
            radius = min(chance.scale(14, 40), 0.3 * min(stage.size))
        if crossing[number]:
            place = place + chance.heading() * (radius + last_radius) * chance.uniform(0.3, 0.9)
        else:
            place, at = _anywhere(stage, 0.4)
        depth = chance.uniform(0.25, 0.7)
        thing = _add_thing(stage, place, at, depth, radius, contrast, plain=0.35 if speed > 300 else 0.1)
        last, velocity = velocity, speed * chance.heading(0.35)
        background = stage.background_velocity(depth, at)
        if crossing[number] and chance.happens(0.4):  # One overtakes the other.
            velocity = last * chance.uniform(1.5, 3) ** (chance.sign() if np.linalg.norm(last) < 300 else -1)
        elif chance.happens(0.12) and np.linalg.norm(background) > 40:  # The camera more or less follows it.
            velocity = -background * chance.uniform(0.6, 1.5) + chance.normal(0, 8, 2)
        stage.move(thing, velocity, at, lively=chance.happens(0.75), stops=chance.happens(0.07))
