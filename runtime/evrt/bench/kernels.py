"""The images of events, and one motion fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from evrt import cmax, ops
from evrt.bench.baselines import BINS, VELOCITY, Way, numpy_ways
from evrt.bench.race import OURS, Entrant, Row, race
from evrt.device import Buffer, Device
from evrt.events import EVENT_DTYPE, Sensor, pack_events

Ways = Callable[[np.ndarray, Sensor], Iterable[Way]]

_DURATION_US = 30_000
_OPTIONS: dict[str, tuple[tuple[Any, ...], tuple[float, ...]]] = {  # For the Python call, and for the kernel.
    "voxel_grid": ((BINS,), (BINS,)),
    "time_surface": ((), (0,)),
    "warp": ((VELOCITY,), VELOCITY),
}


def _dots(count: int, sensor: Sensor, dots: int) -> np.ndarray:
    """Events of random dots that move at VELOCITY, and wrap round the sensor."""
    chance = np.random.default_rng(0)
    t, dot = np.sort(chance.integers(0, _DURATION_US, count)), chance.integers(0, dots, count)
    places = chance.uniform(0, sensor, (dots, 2))[dot] + np.outer(t / 1e6, VELOCITY)
    x, y = (places.astype(int) % sensor).T
    return pack_events(t, x, y, dot % 2)


def _uploaded(device: Device, events: np.ndarray) -> Buffer:
    buffer = device.buffer(len(events), EVENT_DTYPE)
    buffer.host[:] = events
    device.upload(buffer)
    return buffer


def _matches(wanted: np.ndarray, found: Any) -> bool:
    found = np.asarray(found.cpu() if hasattr(found, "cpu") else found)
    wanted = wanted[: max(len(found), BINS - 1)] if wanted.ndim == 3 else wanted
    return found.shape == wanted.shape and np.allclose(found, wanted, rtol=1e-3, atol=2e-3)


def _ours(device: Device, op: str, events: np.ndarray, sensor: Sensor, wanted: np.ndarray) -> Entrant:
    """The Python call, which runs on the CPU; on a GPU, the kernel with events and image in its memory."""
    options, numbers = _OPTIONS[op]
    if device.name == "cpu":
        return Entrant(OURS, partial(getattr(ops, op), events, sensor, *options), partial(_matches, wanted))
    image = device.buffer(wanted.shape, np.float32)
    step = device.kernel(op, cmax.event_run(_uploaded(device, events), events["t"], sensor), *numbers, image)

    def run() -> None:
        step()
        device.wait()

    def is_right(_: None) -> bool:
        device.download(image)
        device.wait()
        return _matches(wanted, image.host)

    return Entrant(OURS, run, is_right)


def image_rows(
    device: Device, sensor: Sensor, count: int, others: Sequence[Ways], bandwidth_gb_s: float
) -> Iterator[Row]:
    events = _dots(count, sensor, dots=count)
    ways = [way for find in (numpy_ways, *others) for way in find(events, sensor)]
    for op in _OPTIONS:
        calls = {name: call for kind, name, call in ways if kind == op}
        wanted = next(iter(calls.values()))()
        baselines = [Entrant(name, call, partial(_matches, wanted)) for name, call in calls.items()]
        size = "{:,} events, {}x{}".format(count, *sensor)
        row = race(op.replace("_", " "), size, _ours(device, op, events, sensor, wanted), baselines)
        # The least that any way must move: each event read once, and the image written once.
        row.details["bandwidth_share"] = (events.nbytes + 4 * wanted.size) / row.ms / 1e6 / bandwidth_gb_s
        yield row


def motion_row(device: Device, sensor: Sensor = (346, 260), count: int = 26_000) -> Row:
    fit = partial(
        cmax.MotionEstimator(device, sensor).fit, _uploaded(device, _dots(count, sensor, 1500)), count
    )
    ours = Entrant(OURS, fit, lambda motion: np.allclose(motion[:2], VELOCITY, rtol=0.02, atol=8))
    return race("motion fit", "{:,} events, {}x{}".format(count, *sensor), ours)
