"""A profile as a picture: each window's latency above, each stage's spread below."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from evrt.profiler import Profile

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM, _ROW = 1000, 130, 880, 50, 330, 26
_INK, _GRID, _DARK, _LIGHT, _ALARM = "#222222", "#e4e4e4", "#1f5fa8", "#a9c8ea", "#c62828"


def plot(profile: Profile, title: str) -> Image.Image:
    figures, latencies_ms = profile.figures(), profile.latencies_ms
    spread, stages = figures["latency_ms"], figures["stages"]
    picture = Image.new("RGB", (_WIDTH, _BOTTOM + 90 + _ROW * len(stages)), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(14)

    def write(x: float, y: float, text: str, anchor: str, colour: str = _INK) -> None:
        pen.text((x, y), text, colour, font, anchor)

    step_ms = _round_step(spread["max"] / 5)
    steps = math.ceil(spread["max"] / step_ms)

    def level(ms: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * ms / (steps * step_ms)

    write(_LEFT, _TOP - 25, title, "lm")
    for ms in np.arange(steps + 1) * step_ms:
        pen.line((_LEFT, level(ms), _RIGHT, level(ms)), _GRID)
        write(_LEFT - 8, level(ms), f"{ms:g} ms", "rm")
    # A column stands for several windows of a long run, and shows the slowest so that no spike is lost.
    columns = np.array_split(latencies_ms, min(len(latencies_ms), _RIGHT - _LEFT))
    edges = np.linspace(_LEFT, _RIGHT, len(columns) + 1)
    for left, right, column in zip(edges[:-1], edges[1:], columns, strict=True):
        late = column.max() > figures["window_ms"]
        pen.rectangle((left, level(column.max()), right, _BOTTOM), _ALARM if late else _LIGHT)
    lines = [("p50", spread["p50"], "lt"), ("p99", spread["p99"], "lb")]
    for name, ms, anchor in lines:
        pen.line((_LEFT, level(ms), _RIGHT, level(ms)), _DARK)
        write(_RIGHT + 8, level(ms), f"{name} {ms:.2f} ms", anchor, _DARK)
    write(_LEFT, _BOTTOM + 14, "window 1", "lm")
    write((_LEFT + _RIGHT) / 2, _BOTTOM + 14, f"red: over the {figures['window_ms']:g} ms deadline", "mm")
    write(_RIGHT, _BOTTOM + 14, f"{len(latencies_ms):,}", "rm")

    write(_LEFT, _BOTTOM + 50, "Stages: p50 dark, p99 light", "lm")
    pixels_a_ms = (_RIGHT - _LEFT - 40) / max(1e-6, *(stage["p99"] for stage in stages.values()))
    for row, (name, stage) in enumerate(stages.items()):
        y = _BOTTOM + 78 + row * _ROW
        write(_LEFT - 8, y, name, "rm")
        for key, colour in ("p99", _LIGHT), ("p50", _DARK):
            pen.rectangle((_LEFT, y - 8, _LEFT + stage[key] * pixels_a_ms, y + 8), colour)
        write(_LEFT + stage["p99"] * pixels_a_ms + 8, y, f"{stage['p50']:.2f} / {stage['p99']:.2f} ms", "lm")
    return picture


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
