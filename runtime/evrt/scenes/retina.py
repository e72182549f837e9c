"""An event sensor with the faults of real ones, which turns frames into labelled events."""

from dataclasses import dataclass

import numpy as np

from evrt import native
from evrt.events import Sensor, pack_events
from evrt.scenes.chance import Chance

SPIKE_DTYPE = np.dtype([("t", "i4"), ("pixel", "i4"), ("on", "i2"), ("piece", "i2"), ("velocity", "f4", 2)])


@dataclass(frozen=True)
class Faults:
    """A sensor's character. The defaults are those of a good one."""

    threshold: float = 0.25
    """The change in log intensity that fires an event."""
    off_ratio: float = 1.0
    spread: float = 0.1
    """Of the thresholds between pixels, relative."""
    refractory_us: int = 200
    lag_us: float = 300
    dimming: float = 0.0
    """From 0 to 1: how much the lag grows in the dark."""
    jitter_us: float = 100
    settled: bool = True
    """Whether it was running before the first frame. If not, all pixels start from a fresh reset."""
    noise_hz: float = 0.1
    """For each pixel."""
    hot_pixels: int = 0
    lost: float = 0.0
    """The share of single events that is dropped."""
    holes_hz: float = 0.0
    """How often the stream drops out for some milliseconds."""

    @classmethod
    def random(cls, chance: Chance, ideal: float = 0.25) -> "Faults":
        """With probability `ideal`, a sensor as most simulators have it: no lag, no jitter and no losses."""
        threshold = chance.scale(0.14, 0.55)
        if chance.happens(ideal):
            noise_hz, spread = chance.scale(0.01, 1), max(0, chance.uniform(-0.1, 0.15))
            return cls(threshold, 1, spread, 0, 0, 0, 0, chance.happens(0.4), noise_hz)
        return cls(
            threshold=threshold,
            off_ratio=chance.scale(0.7, 1.4),
            spread=chance.uniform(0.05, 0.35),
            refractory_us=round(chance.scale(30, 4000)),
            lag_us=chance.scale(200, 7000),
            dimming=chance.random(),
            jitter_us=chance.scale(50, 2500),
            settled=chance.happens(0.9),
            noise_hz=chance.scale(0.02, 4),
            hot_pixels=round(chance.scale(1, 40)) * chance.happens(0.5),
            lost=chance.uniform(0, 0.6) * chance.happens(0.4),
            holes_hz=chance.uniform(4, 14) * chance.happens(0.2),
        )


class Retina:
    """Give it frames of log intensity with `expose`, a pixel of motion apart at most, and then call `finish`.

    Times are microseconds from the first frame, up to 35 minutes.
    """

    def __init__(self, sensor: Sensor, faults: Faults, chance: Chance) -> None:
        self.sensor, self.faults, self.chance = sensor, faults, chance
        pixels = sensor[0] * sensor[1]
        on, off = faults.threshold * np.exp(faults.spread * chance.standard_normal((2, pixels), np.float32))
        self._arrays = {"on_threshold": on, "off_threshold": off * np.float32(faults.off_ratio)}
        self._arrays |= {name: np.zeros(pixels, np.float32) for name in ("signal", "reference", "before")}
        self._arrays |= {name: np.zeros(pixels, np.int32) for name in ("ready_us", "cause", "cause_us")}
        self._arrays["cause_us"][:] = -(10**6)
        self._library = native.library("scene")
        self._state = native.ffi.new("EvrtRetina*", {name: pointer(a) for name, a in self._arrays.items()})
        self._state.pixels, self._state.refractory_us = pixels, faults.refractory_us
        self._state.lag_us, self._state.overshoot = faults.lag_us, faults.refractory_us > 0
        self._state.dimming = faults.dimming
        self._room = np.empty(16 * pixels, SPIKE_DTYPE)
        self._spikes: list[np.ndarray] = []
        self._labels: list[np.ndarray] = []
        self._t_us: int | None = None

    def expose(
        self, t_us: int, log_intensity: np.ndarray, pieces: np.ndarray, objects: np.ndarray
    ) -> np.ndarray:
        """Take a float32 frame in which pixel i shows object `objects[pieces[i]]` (both int32), or 0 for the
        background. Returns the new spikes, whose `velocity` the caller may fill in."""
        if self._t_us is None:
            arrays = self._arrays
            arrays["signal"][:] = log_intensity.ravel()
            offset = self.chance.uniform(-0.7, 0.7, len(arrays["signal"])) * self.faults.settled
            arrays["reference"][:] = arrays["signal"] + offset * np.minimum(
                arrays["on_threshold"], arrays["off_threshold"]
            )
            count = 0
        else:
            frame = map(pointer, (log_intensity, pieces, objects))
            room = native.ffi.from_buffer("EvrtSpike[]", self._room)
            count = self._library.evrt_expose(self._state[0], *frame, self._t_us, t_us, room, len(room))
        self._t_us = t_us
        words = self._room[:count].view(np.int32).reshape(count, 5).copy()
        spikes = words.view(SPIKE_DTYPE)[:, 0]
        self._spikes.append(words)
        self._labels.append(objects[spikes["piece"]])
        return spikes

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The events in time order, with noise added and losses taken; their labels; and their velocities."""
        chance, faults, duration = self.chance, self.faults, self._t_us or 0
        noise = self._noise(duration)
        words = np.concatenate([*self._spikes, noise.view(np.int32).reshape(-1, 5)])
        labels = np.concatenate([*self._labels, np.zeros(len(noise), np.int32)])
        t = words[:, 0] + (chance.standard_normal(len(words), np.float32) * faults.jitter_us).astype(np.int32)
        kept = (t >= 0) & (t < duration) & (chance.random(len(t), np.float32) >= faults.lost)
        for start in chance.uniform(0, duration, chance.poisson(faults.holes_hz * duration / 1e6)):
            kept &= (t < start) | (t > start + chance.uniform(3_000, 45_000))
        # One sort of times joined to their numbers is several times as fast as an argsort.
        numbers = np.flatnonzero(kept)
        keys = np.sort(t[numbers].astype(np.int64) << 32 | numbers)
        order = keys & 0xFFFFFFFF
        spikes = words.take(order, 0).view(SPIKE_DTYPE)[:, 0]
        y, x = np.divmod(spikes["pixel"], self.sensor[0])
        return (
            pack_events(keys >> 32, x, y, spikes["on"]),
            labels[order].astype(np.uint8),
            spikes["velocity"].copy(),
        )

    def _noise(self, duration_us: int) -> np.ndarray:
        chance, faults, pixels = self.chance, self.faults, self._state.pixels
        seconds = duration_us / 1e6
        rates = [chance.scale(20, 3000) * seconds for _ in range(faults.hot_pixels)]
        hot = np.repeat(chance.integers(pixels, size=len(rates)), chance.poisson(rates))
        spread = chance.integers(pixels, size=chance.poisson(faults.noise_hz * pixels * seconds))
        noise = np.zeros(len(hot) + len(spread), SPIKE_DTYPE)
        noise["pixel"] = np.concatenate([hot, spread])
        noise["t"] = chance.integers(max(duration_us, 1), size=len(noise))
        noise["on"] = chance.random(len(noise)) < chance.uniform(0.3, 0.95)
        noise["velocity"] = np.nan
        return noise


def pointer(array: np.ndarray) -> object:
    """A contiguous array of 32-bit numbers, for C."""
    return native.ffi.from_buffer(
        {"f": "float[]", "i": "int32_t[]", "u": "uint32_t[]"}[array.dtype.kind], array
    )
