"""Random draws that the simulator's parts share."""

import math

import numpy as np


class Chance(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return low * (high / low) ** self.random()

    def sign(self) -> int:
        return 1 if self.happens(0.5) else -1

    def heading(self, level: float = 0.0) -> np.ndarray:
        """A unit vector in the image, which is nearly horizontal with probability `level`."""
        angle = self.normal(0, 0.15) if self.happens(level) else self.uniform(0, math.pi)
        return self.sign() * np.array([math.cos(angle), math.sin(angle)])

    def sway(self, seconds: np.ndarray, axes: int, highest_hz: float) -> np.ndarray:
        """(times, axes) of smooth noise, of about unit size."""
        hertz = highest_hz * self.uniform(0.1, 1, (3, axes))
        angles = 2 * math.pi * (seconds[:, None, None] * hertz + self.random((3, axes)))
        return np.sin(angles).sum(1) * 0.8
