"""Random worlds: a camera's path, a room, still clutter, lamps, and objects that move on their own.

Speeds and sizes are drawn in canvas px of `pixel` sensor px each, so a larger sensor sees the same world.
"""

import math

import numpy as np

from evrt.events import Sensor
from evrt.scenes import pictures
from evrt.scenes.chance import Chance
from evrt.scenes.world import FRAME_US, Piece, World, rotations

_WALL_TEXTURES = {
    "clouds": 3,
    "blots": 2,
    "veins": 1,
    "clutter": 4,
    "sparse": 4,
    "pattern": 1.2,
    "shading": 0.7,
    "grain": 2,
}
_THING_TEXTURES = {
    "clouds": 3,
    "blots": 2,
    "veins": 0.7,
    "clutter": 4,
    "sparse": 1,
    "pattern": 1,
    "shading": 4,
    "grain": 3,
}
_OUTLINES = {"disc": 2, "box": 2.5, "polygon": 1.5, "blob": 2.5, "limbs": 1.5}
_SLOWEST_OBJECT = 7  # px/s against the still world; anything slower counts as stopped.


class Stage:
    """Builds a World. Call `room`, then add things, then take `world`."""

    def __init__(
        self,
        chance: Chance,
        sensor: Sensor,
        duration_us: int,
        *,
        pan: np.ndarray,
        slide: np.ndarray,
        shake: float,
        fastest: float,
        pixel: int = 1,
        vibration: float = 0,
    ) -> None:
        """`pan` is the background's speed (x, y, roll) in px/s from the camera's turning, and `slide` the far
        wall's (x, y, outwards) from its travel. `shake` is how much they vary, and `vibration` adds a quick
        tremor of that many px/s. `fastest` sets the frame rate."""
        self.chance, self.pixel = chance, pixel
        self.size = np.array(sensor) / self.pixel
        self.focal = max(self.size) * chance.scale(0.6, 1.7)
        steps = next((n for n in (4, 5, 8, 10, 16) if n * 100 >= fastest * self.pixel), 20)
        times_us = np.arange(0, duration_us + FRAME_US // steps, FRAME_US // steps)
        self.seconds = (times_us - duration_us / 2) / 1e6
        radius = max(self.size) / 2
        turning = self._varied(pan, shake)
        if vibration:
            turning += vibration * chance.sway(self.seconds, 3, chance.scale(12, 70)) * (1, 1, 0.3)
        self._turning = turning[:, [1, 0, 2]] * (1 / self.focal, -1 / self.focal, 1 / radius)
        self._travel = self._varied(slide, shake) * (-1 / self.focal, -1 / self.focal, 1 / radius)
        distortion = chance.uniform(0, 0.35) * chance.happens(0.5)
        path = self._integral(self._turning), self._integral(self._travel)
        self._world = World(sensor, pixel, times_us, self.focal * self.pixel, distortion, *path)
        self._things: list[tuple[float, Piece]] = []
        self.light: float | np.ndarray = 0.0
        """Added to the log intensity of all that is made from now on."""

    def world(self) -> World:
        """The finished world, with objects numbered from far to near."""
        number = 0
        for _, piece in sorted(self._things, key=lambda thing: -thing[0]):
            if np.any(piece.object):
                number += 1
                piece.object = piece.object * number
            self._world.pieces.append(piece)
        return self._world

    def room(self, contrast: float, floor: bool, kind: str | None = None) -> None:
        """A far wall, slanted, and perhaps a floor or a side wall that comes up to the camera."""
        chance = self.chance
        slant = rotations(np.append(chance.normal(0, 0.25, 2), 0))
        wall = self._piece(
            np.array([0, 0, 1.0]), slant[:, :2], (self.focal,) * 2, _WALL_TEXTURES, contrast, kind
        )
        self._world.pieces.append(wall)
        if floor:
            roll = rotations(
                np.array([0, 0, chance.normal(0, 0.1) if chance.happens(0.7) else chance.uniform(0, 7)])
            )
            drop = chance.uniform(0.1, 0.3) * self.size[1] / self.focal
            axes = roll @ np.array([[1, 0], [0, -chance.uniform(0.05, 0.6)], [0, 1]])
            centre = roll @ np.array([0, drop, 0.75])
            ground = self._piece(centre, axes, (self.focal, self.focal / 2), _WALL_TEXTURES, contrast, None)
            self._world.pieces.append(ground)

    def thing(
        self,
        place: np.ndarray,
        depth: float,
        radius_px: float,
        contrast: float,
        *,
        at: float = 0.0,
        outline: str | None = None,
        texture: str | None = None,
    ) -> Piece:
        """A still cut-out that is seen at `place`, in px from the image centre, at time `at`."""
        chance, instant = self.chance, self._instant(at)
        outline = outline or self._pick(_OUTLINES)
        stretch = 1 if outline == "disc" and chance.happens(0.6) else math.exp(chance.normal(0, 0.28))
        half_px = radius_px / 0.8 * stretch, radius_px / 0.8 / stretch
        roll = chance.normal(0, 0.15) if chance.happens(0.5) else chance.uniform(0, 7)
        facing = rotations(self._world.turn[instant])
        axes = facing @ rotations(np.append(chance.normal(0, 0.2, 2), 0)) @ rotations(np.array([0, 0, roll]))
        centre = self._world.position[instant] + facing @ np.append(place / self.focal, 1) * depth
        piece = self._piece(
            centre, axes[:, :2] * half_px * depth / self.focal, half_px, _THING_TEXTURES, contrast, texture
        )
        piece.shape = pictures.shape(outline, int(chance.integers(512)))
        piece.repeats = outline == "net"
        piece.blur_px = chance.scale(1, 2.5) * self.pixel**0.5
        self._things.append((depth, piece))
        return piece

    def move(
        self, piece: Piece, velocity: np.ndarray, at: float = 0.0, *, lively: bool = True, stops: bool = False
    ) -> None:
        """Set a thing moving against the still world, at that many px/s, through its place at time `at`."""
        chance, instant = self.chance, self._instant(at)
        speed = float(np.linalg.norm(velocity))
        depth = float(np.linalg.norm(piece.centre - self._world.position[instant]))
        half_px = float(np.linalg.norm(piece.axes, axis=0).max()) * self.focal / depth
        pace = np.ones(len(self.seconds))
        if stops:
            pace = np.clip(
                chance.sign() * (self.seconds - chance.choice(self.seconds)) / chance.scale(0.02, 0.15), 0, 1
            )
        approach = np.clip(chance.normal(0, 0.4) * speed / self.focal, -0.8, 0.8) * self.focal * lively
        own = self._varied(np.append(velocity, 0), chance.uniform(0, 0.25) * lively) + np.array(
            [0, 0, approach]
        )
        own *= pace[:, None]
        piece.centre = piece.centre + self._integral(own, instant) * depth / self.focal
        piece.object = (np.linalg.norm(own[:, :2], axis=1) > _SLOWEST_OBJECT).astype(int)
        if lively and chance.happens(0.45):
            spin = np.clip(chance.normal(0, 0.35) * speed / half_px, -15, 15)
            normal = np.cross(*piece.axes.T)
            piece.axes = (
                rotations(self._integral(spin * pace[:, None] * normal / np.linalg.norm(normal), instant))
                @ piece.axes
            )
        if lively and not stops and chance.happens(0.2):
            piece.bend = chance.sway(self.seconds, 2, 4) * min(0.25, 0.05 * speed / half_px)

    def flicker(self, depth: float) -> np.ndarray:
        """The log intensity of a lamp on the mains, or of a blinking light."""
        chance = self.chance
        hertz = chance.choice([100, 120, 100, 120, 50, 60, chance.scale(5, 240)])
        wave = np.sin(2 * np.pi * (hertz * self.seconds + chance.random()))
        return depth * np.tanh(wave * chance.scale(1, 4))

    def background_velocity(self, depth: float, at: float = 0.0) -> np.ndarray:
        """Of a still point at the image centre, in px/s."""
        instant = self._instant(at)
        return (self._turning[instant, [1, 0]] * (-1, 1) - self._travel[instant, :2] / depth) * self.focal

    def _instant(self, at: float) -> int:
        return int(np.abs(self.seconds - at).argmin())

    def _varied(self, mean: np.ndarray, share: float) -> np.ndarray:
        sway = self.chance.sway(self.seconds, 3, self.chance.scale(1, 7))
        return mean + share * sway * (0.6 * np.abs(mean) + 0.3 * np.linalg.norm(mean) * np.array([1, 1, 0.3]))

    def _integral(self, rates: np.ndarray, zero_at: int | None = None) -> np.ndarray:
        path = np.cumsum(rates, 0) * (self.seconds[1] - self.seconds[0])
        return path - path[len(path) // 2 if zero_at is None else zero_at]

    def _pick(self, weights: dict[str, float]) -> str:
        shares = np.array(list(weights.values()))
        return list(weights)[self.chance.choice(len(shares), p=shares / shares.sum())]

    def _piece(
        self,
        centre: np.ndarray,
        axes: np.ndarray,
        half_px: tuple[float, float],
        kinds: dict[str, float],
        contrast: float,
        kind: str | None,
    ) -> Piece:
        chance = self.chance
        texture = pictures.texture(kind or self._pick(kinds), int(chance.integers(256)))
        angle = chance.normal(0, 0.05) if chance.happens(0.6) else chance.uniform(0, 7)
        texels = rotations(np.array([0, 0, angle]))[:2, :2] * half_px * chance.scale(0.4, 1.3) * chance.sign()
        paint = np.append(chance.uniform(0, pictures.TEXTURE_SIDE, 2), texels)
        level = chance.normal(0, 0.45) + self.light
        return Piece(centre, axes, texture, paint, level, contrast * chance.scale(0.6, 1.6) * chance.sign())
