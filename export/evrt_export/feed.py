"""Batches for a recurrent network: lanes that each play one clip after another and keep their state."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from evrt.events import Sensor
from evrt.scenes import simulate
from evrt_export.model import State
from evrt_export.samples import Clip, make_clip

UNROLL = 4
"""Windows that one step trains through."""

_KEPT_STATE = 0.15  # The share of clips that start on the last one's state, which teaches letting go of it.
_SIMULATED_PIXELS = 240_000  # In one window of a batch.
_SIMULATED_SENSORS = [
    [(160, 128), (157, 122), (150, 116)],
    [(192, 144), (190, 140), (180, 132)],
    [(176, 160), (170, 150), (165, 156)],
    [(240, 176), (232, 164), (240, 168)],
    [(224, 128), (213, 120), (218, 125)],
    [(346, 260), (352, 272), (340, 264)],
]
"""Each row pads to one size. The network must meet many sizes, and padding as it is in use."""


@dataclass
class Lanes:
    """Clips of one size, side by side. `state` is the trainer's to keep."""

    draw: Callable[[], Clip]
    count: int
    random: np.random.Generator
    state: State | None = None

    def __post_init__(self) -> None:
        self._playing: list[Iterator[Clip]] = [iter(())] * self.count

    def advance(self) -> tuple[Clip, torch.Tensor]:
        """The next UNROLL windows of every lane, and which lanes keep their state."""
        parts, keep = [], torch.ones(self.count, dtype=torch.bool)
        for lane in range(self.count):
            while (part := next(self._playing[lane], None)) is None:
                self._playing[lane] = _pieces(self.draw())
                keep[lane] = self.random.random() < _KEPT_STATE
            parts.append(part)
        return Clip(*(torch.stack(tensors, 1) for tensors in zip(*parts, strict=True))), keep


def _pieces(clip: Clip) -> Iterator[Clip]:
    for start in range(0, len(clip.features) - UNROLL + 1, UNROLL):
        yield Clip(*(tensor[start : start + UNROLL] for tensor in clip))


def recorded_lanes(
    clips: Iterable[Clip], seed: Sequence[int], count: int = 4, longest: int = 32
) -> list[Lanes]:
    """Lanes that play random stretches of the given clips. Those shorter than UNROLL are left out."""
    random = np.random.default_rng(seed)
    sizes: dict[torch.Size, list[Clip]] = {}
    for clip in clips:
        if len(clip.features) >= UNROLL:
            sizes.setdefault(clip.features.shape[1:], []).append(clip)

    def lanes(group: list[Clip]) -> Lanes:
        lengths = np.array([len(clip.features) for clip in group])

        def draw() -> Clip:
            number = random.choice(len(group), p=lengths / lengths.sum())
            start = np.clip(random.integers(-longest // 2, lengths[number]), 0, lengths[number] - UNROLL)
            return Clip(*(tensor[start : start + longest] for tensor in group[number]))

        return Lanes(draw, count, random)

    return [lanes(group) for group in sizes.values()]


def simulated_lanes(encoding: str, seed: Sequence[int], reuse: float = 6, kept: int = 120) -> list[Lanes]:
    """Lanes that play new scenes without end. Making a scene costs more than training on it, so each is
    played about `reuse` times while it is among the `kept` newest of its size."""
    random = np.random.default_rng(seed)

    def lanes(sensors: list[Sensor]) -> Lanes:
        pool: deque[Clip] = deque(maxlen=kept)

        def draw() -> Clip:
            if random.random() * len(pool) >= max(len(pool) / reuse, 8):
                return pool[random.integers(len(pool))]
            width, height = sensors[random.integers(len(sensors))]
            # A larger sensor, shrunk. It sees the same world in more detail, or a wider one in the same.
            scale = int(random.choice([1, 2, 3], p=[0.8, 0.17, 0.03])) if width * height < 30_000 else 1
            pixel = int(random.integers(1, scale + 1))
            number, duration_us = (
                int(random.integers(2**32, 2**62)),
                int(random.choice([16, 24, 24, 32, 56])) * 10_000,
            )
            scene = simulate(number, (width * scale, height * scale), duration_us, pixel=pixel)
            pool.append(make_clip(scene, encoding, number, scale))
            return pool[-1]

        return Lanes(draw, max(3, round(_SIMULATED_PIXELS / np.prod(sensors[0]))), random)

    return [lanes(sensors) for sensors in _SIMULATED_SENSORS]
