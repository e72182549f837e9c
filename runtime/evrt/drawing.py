"""Pictures of segmented windows, for the video and the preview."""

import colorsys
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from evrt.events import Sensor
from evrt.results import Window

EXPOSURE_US = 20_000
"""How much of the stream makes a good picture: shorter is sparse, longer is smeared."""

_LONG_SIDE = 768
_ARROW_S = 0.2
_LONGEST_ARROW = 120
_OWNED_ABOVE = -5  # Halfway between an owned border and an object's inside.

_HUES = 32
# Steps of the golden ratio keep neighbouring ids far apart in hue. Blues are paler, to show on black.
_COLOURS = [
    colorsys.hsv_to_rgb(hue, min(0.75, 0.48 + 1.5 * abs(hue - 0.68)), 255)
    for hue in (0.08 + 0.618034 * np.arange(_HUES)) % 1
]
# The picture is drawn in palette entries: the fixed ones, then each hue bright, then each hue as a tint.
_PAPER, _OFF, _ON, _WHITE, _BRIGHT = range(5)
_TINT = _BRIGHT + _HUES
_PALETTE = np.array(
    [(14, 16, 22), (84, 90, 104), (140, 146, 160), (255, 255, 255), *_COLOURS, *np.multiply(_COLOURS, 0.25)]
).astype(np.uint8)


def colour(identity: int) -> tuple[int, ...]:
    """An object's red, green and blue."""
    return tuple(_PALETTE[_BRIGHT + identity % _HUES].tolist())


def frame_size(sensor: Sensor, scale: int | None = None) -> tuple[int, int]:
    """Small sensors are enlarged, by default, so that there is room for text."""
    scale = scale or max(1, _LONG_SIDE // max(sensor))
    return sensor[0] * scale, sensor[1] * scale


def draw(windows: Sequence[Window], sensor: Sensor, scale: int | None = None) -> Image.Image:
    """The events of all the windows, grey or in their object's colour, under the last window's objects.

    Each object has its box, id, speed and an arrow to where it will be in 0.2 s. Windows with masks also show
    each object's area as a tint, and in white the borders that it owns.
    """
    last = windows[-1]
    pixels = np.full(sensor[::-1], _PAPER, np.uint8)
    if last.mask is not None and len(last.objects):
        inside = last.mask > 0
        pixels[inside] = _TINT + last.mask[inside] % _HUES
    for window in windows:
        events, labels = window.events, window.labels
        pixels[events["y"], events["x"]] = np.where(labels, _BRIGHT + labels % _HUES, _OFF + events["p"])
    if last.mask is not None and last.ownership is not None and len(last.objects):
        pixels[_borders(last.mask) & (last.ownership > _OWNED_ABOVE)] = _WHITE

    picture = Image.fromarray(pixels)
    picture.putpalette(_PALETTE.tobytes())
    picture = picture.resize(frame_size(sensor, scale), Image.Resampling.NEAREST).convert("RGB")
    pen, scale = ImageDraw.Draw(picture), picture.width // sensor[0]
    for identity, x, y, w, h, vx, vy, _, _, occluder in last.objects.tolist():
        left, top, right, bottom = (scale * edge for edge in (x, y, x + w, y + h))
        pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), outline=colour(identity))
        text = f"#{identity}  {math.hypot(vx, vy):.0f} px/s" + (f"  behind #{occluder}" if occluder else "")
        _caption(pen, left, top - 17 if top >= 17 else bottom, text, colour(identity), picture.width)
        _arrow(pen, complex(left + right, top + bottom) / 2, complex(vx, vy) * scale * _ARROW_S)
    vx, vy = np.rint(last.ego[:2]) + 0  # The sum turns -0 into 0.
    status = f"{last.t_end / 1e6:.2f} s   background {vx:.0f}, {vy:.0f} px/s"
    _caption(pen, 0, picture.height - 17, status, (200, 204, 212), picture.width)
    return picture


def recent(windows: Sequence[Window]) -> list[Window]:
    """The last window, and those before it that fall within one exposure."""
    return [window for window in windows[:-1] if window.t_start >= windows[-1].t_end - EXPOSURE_US] + [
        *windows[-1:]
    ]


def _borders(mask: np.ndarray) -> np.ndarray:
    around = np.pad(mask, 1, mode="edge")
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return np.logical_or.reduce([mask != neighbour for neighbour in neighbours]) & (mask > 0)


def _arrow(pen: ImageDraw.ImageDraw, tail: complex, shift: complex) -> None:
    if not abs(shift) >= 3:
        return
    direction = shift / abs(shift)
    tip = tail + direction * min(abs(shift), _LONGEST_ARROW)
    points = tail, tip, tip + direction * (-7 + 4j), tip, tip + direction * (-7 - 4j)
    pen.line([(point.real, point.imag) for point in points], fill="white", width=2)


def _caption(pen: ImageDraw.ImageDraw, x: int, y: int, text: str, fill: Any, width: int) -> None:
    glyphs = [_glyph(character) for character in text]
    length = sum(advance for _, advance in glyphs) + 6
    x = max(0, min(x, width - length))
    pen.rectangle((x, y, x + length, y + 16), fill="black")
    for glyph, advance in glyphs:
        pen.bitmap((x + 3, y), glyph, fill)
        x += advance


@cache
def _glyph(character: str) -> tuple[Image.Image, int]:
    """Setting a line of text anew takes longer than all the rest of a picture."""
    font = ImageFont.load_default(13)
    glyph = Image.new("L", (16, 17))
    ImageDraw.Draw(glyph).text((0, 0), character, 255, font)
    return glyph, round(font.getlength(character))
