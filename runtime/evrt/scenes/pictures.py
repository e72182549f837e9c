"""Procedural textures and outlines, packed for the renderer."""

from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from evrt.scenes.chance import Chance

TEXTURE_SIDE, SHAPE_SIDE = 256, 64
SHAPE_RANGE = 0.4
"""A shape holds the distance to its outline, and is ±1 at this many half-widths."""

_FREQUENCY = np.hypot(np.fft.fftfreq(TEXTURE_SIDE)[:, None], np.fft.rfftfreq(TEXTURE_SIDE)).astype(np.float32)
_V, _U = (np.mgrid[:SHAPE_SIDE, :SHAPE_SIDE].astype(np.float32) + 0.5) / (SHAPE_SIDE / 2) - 1


def _pack(picture: np.ndarray) -> np.ndarray:
    texels = np.rint((picture.clip(-1, 1) + 1) * 127.5).astype(np.uint32)
    pairs = texels | np.roll(texels, -1, 1) << 8
    return pairs | np.roll(pairs, -1, 0) << 16


def _filtered(picture: np.ndarray, response: np.ndarray) -> np.ndarray:
    return np.fft.irfft2(np.fft.rfft2(picture) * response)


def _clouds(chance: Chance, slope: float, longest: float) -> np.ndarray:
    noise = chance.standard_normal((TEXTURE_SIDE, TEXTURE_SIDE), np.float32)
    clouds = _filtered(noise, (_FREQUENCY + 1 / longest) ** -slope)
    return (clouds - clouds.mean()) / clouds.std()


def _clutter(chance: Chance, count: int, outlined: float) -> np.ndarray:
    """Boxes, discs, triangles and lines of many sizes, lying on each other."""
    image = Image.new("L", (TEXTURE_SIDE, TEXTURE_SIDE), 128)
    draw = ImageDraw.Draw(image)
    kinds = chance.choice(4, count, p=chance.dirichlet([1, 0.6, 0.4, 0.7]))
    smallest = chance.scale(2, 12)
    sizes = np.sort(np.minimum(smallest * (1 + chance.pareto(1.2, count)), 120))[::-1]
    for kind, size in zip(kinds, sizes, strict=True):
        x, y = chance.uniform(0, TEXTURE_SIDE, 2)
        w, h = size * chance.uniform(0.3, 1.3, 2)
        grey, width = int(chance.integers(256)), int(chance.integers(1, 4))
        style: dict[str, Any] = (
            {"outline": grey, "width": width} if chance.happens(outlined) else {"fill": grey}
        )
        if kind < 2:
            (draw.rectangle, draw.ellipse)[kind]((x - w, y - h, x + w, y + h), **style)
        elif kind == 2:
            draw.polygon((chance.normal(0, size, (3, 2)) + np.array([x, y])).ravel().tolist(), fill=grey)
        else:
            dx, dy = chance.permutation(chance.heading(0.6)) * size * 5
            draw.line((x - dx, y - dy, x + dx, y + dy), fill=grey, width=width)
    return np.asarray(image, np.float32) / 127.5 - 1


def _pattern(chance: Chance) -> np.ndarray:
    """Stripes, a grid or a chequerboard."""
    phases = np.arange(TEXTURE_SIDE) * (2 * np.pi / TEXTURE_SIDE)
    duty = chance.choice([0, 0.8, 0.95])
    a, b = (np.sign(np.sin(phases * round(chance.scale(2, 28))) - duty) for _ in range(2))
    a, b = np.broadcast_arrays(a[:, None], b)
    return (a, np.maximum(a, b), np.maximum(a, b), a * b)[chance.integers(4)] * 0.7 * chance.sign()


TEXTURE_KINDS = "clouds", "blots", "veins", "clutter", "sparse", "pattern", "shading", "grain"


@lru_cache(maxsize=2048)
def texture(kind: str, number: int) -> np.ndarray:
    """One of an endless series of textures of a kind. Making one takes longer than filming it."""
    chance = Chance(TEXTURE_KINDS.index(kind), number)
    if kind == "clouds":
        picture = 0.45 * _clouds(chance, chance.uniform(0.8, 2), chance.scale(16, 200))
    elif kind == "blots":
        picture = 0.7 * np.tanh(
            5 * (_clouds(chance, chance.uniform(1.5, 4), chance.scale(8, 80)) - chance.normal(0, 0.8))
        )
    elif kind == "veins":
        picture = chance.sign() * np.exp(
            -((_clouds(chance, 4, chance.scale(15, 90)) * chance.scale(3, 9)) ** 2)
        )
    elif kind == "clutter":
        picture = _clutter(chance, round(chance.scale(40, 500)), 0.15)
    elif kind == "sparse":
        picture = _clutter(chance, round(chance.scale(4, 40)), 0.4)
    elif kind == "pattern":
        picture = _pattern(chance)
    elif kind == "grain":
        noise = chance.standard_normal((TEXTURE_SIDE, TEXTURE_SIDE), np.float32)
        grain = _filtered(noise, np.exp(-2 * (np.pi * chance.scale(1, 7) * _FREQUENCY) ** 2))
        picture = 0.8 * np.tanh(grain / grain.std() * chance.scale(0.4, 2))
    else:
        picture = 0.4 * _clouds(chance, 4, 400)
    if kind != "shading" and chance.happens(0.6):
        picture = picture + chance.scale(0.02, 0.2) * _clouds(chance, chance.uniform(0.5, 1.5), 40)
    return _pack(_filtered(picture, np.exp(-2 * (np.pi * chance.uniform(0.5, 1.1) * _FREQUENCY) ** 2)))


def _rounded_box(x: float, y: float, w: float, h: float, angle: float, rounding: float) -> np.ndarray:
    cos, sin, radius = np.cos(angle), np.sin(angle), rounding * min(w, h)
    a = np.abs(cos * (_U - x) + sin * (_V - y)) - w + radius
    b = np.abs(cos * (_V - y) - sin * (_U - x)) - h + radius
    return radius - np.hypot(a.clip(0), b.clip(0)) - np.minimum(np.maximum(a, b), 0)


SHAPE_KINDS = "disc", "box", "polygon", "blob", "limbs", "net"


@lru_cache(maxsize=4096)
def shape(kind: str, number: int) -> np.ndarray:
    chance = Chance(SHAPE_KINDS.index(kind), number, 1)
    radius, angle = np.hypot(_U, _V), np.arctan2(_V, _U)
    if kind == "disc":
        inside = 0.8 - radius
    elif kind == "box":
        inside = _rounded_box(0, 0, 0.8, 0.8, 0, chance.uniform(0, 0.6))
    elif kind == "polygon":
        sides = chance.integers(3, 8)
        normals = (np.arange(sides) + chance.uniform(-0.25, 0.25, sides)) * 2 * np.pi / sides
        walls = [chance.uniform(0.45, 0.75) - _U * np.cos(a) - _V * np.sin(a) for a in normals]
        inside = np.min([*walls, 0.85 - radius], 0)
    elif kind == "blob":
        bumps = sum(chance.normal(0, 0.3 / k) * np.cos(k * angle + chance.uniform(0, 7)) for k in range(2, 7))
        outline = np.exp(bumps)
        inside = 0.85 * outline / outline.max() - radius
    elif kind == "limbs":
        across, down = chance.uniform(0.2, 0.55, 2)
        inside = _rounded_box(0, 0, across, down, 0, chance.random())
        for turn in chance.uniform(0, 2 * np.pi, chance.integers(2, 6)):
            x, y, thickness = 0.42 * np.cos(turn), 0.42 * np.sin(turn), chance.uniform(0.06, 0.2)
            inside = np.maximum(inside, _rounded_box(x, y, 0.42, thickness, turn, 1))
    else:
        inside = chance.uniform(0.06, 0.2) - (
            np.minimum(abs(_U), abs(_V)) if chance.happens(0.6) else abs(_U)
        )
    return _pack(inside / SHAPE_RANGE)
