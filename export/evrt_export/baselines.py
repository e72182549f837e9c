"""The baselines of `evrt bench` that are in eager PyTorch. Their inputs are on the device before timing."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evrt.bench.baselines import BINS, VELOCITY, Way, columns
from evrt.bench.race import Entrant
from evrt.errors import MissingError, require
from evrt.events import Sensor
from evrt_export.model import create_network


def prepare(device: str, threads: int) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise MissingError("This PyTorch cannot use the GPU. Install a build of it for CUDA.")
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True


def _finished(device: str, call: Callable[[], Tensor]) -> Callable[[], Tensor]:
    def run() -> Tensor:
        with torch.inference_mode():
            result = call()
        if device == "cuda":
            torch.cuda.synchronize()
        return result

    return run


def image_ways(device: str, events: np.ndarray, sensor: Sensor) -> Iterator[Way]:
    t, x, y, sign = (torch.from_numpy(column).to(device) for column in columns(events))
    (width, height), first_us, duration_us = sensor, int(t[0]), int(t[-1] - t[0])

    def since(unit_us: float) -> Tensor:
        return (t - first_us).float().mul_(1 / unit_us)

    def voxel_grid() -> Tensor:
        place, plane = since(duration_us / (BINS - 1)), width * height
        first = place.int().clamp_(max=BINS - 2)
        later, entries = place.sub_(first).mul_(sign), x.add(y, alpha=width).add_(first, alpha=plane).long()
        grid = sign.new_zeros(BINS * plane).scatter_add_(0, entries, sign - later)
        grid[plane:].scatter_add_(0, entries, later)
        return grid.view(BINS, height, width)

    def time_surface() -> Tensor:
        surface, entries = sign.new_zeros(height * width), x.add(y, alpha=width).long()
        return surface.scatter_reduce_(0, entries, since(duration_us), "amax").view(height, width)

    def warp() -> Tensor:
        seconds, pitch = since(1e6), width + 3  # A border takes what leaves the sensor.
        across = x.add(seconds, alpha=-VELOCITY[0]).clamp_(-1, width)
        down = y.add(seconds, alpha=-VELOCITY[1]).clamp_(-1, height)
        left, top = across.floor(), down.floor()
        right, below = across.sub_(left), down.sub_(top)
        entries, both = left.add_(top, alpha=pitch).add_(pitch + 1).long(), right * below
        image = sign.new_zeros(pitch * (height + 3))
        shares = {0: 1 - right - below + both, 1: right - both, pitch: below - both, pitch + 1: both}
        for step, share in shares.items():
            image[step:].scatter_add_(0, entries, share)
        return image.view(-1, pitch)[1:-2, 1:-2]

    for op in voxel_grid, time_surface, warp:
        yield op.__name__, "PyTorch", _finished(device, op)


def paper_network(device: str, sensor: Sensor) -> Iterator[Entrant]:
    """One step of the network alone, in each memory layout. Its weights are random, as the paper's are not
    public, so all that can be checked is that its output is whole."""
    require("timm", "export", "The paper-size network")
    for name, layout in ("", torch.contiguous_format), (", channels last", torch.channels_last):
        yield _paper_step(f"paper-size network{name}", {"device": device, "memory_format": layout}, sensor)


def _paper_step(name: str, place: dict[str, Any], sensor: Sensor) -> Entrant:
    network = create_network("paper").eval().to(**place)
    multiple = network.encoding.multiple
    width, height = (math.ceil(side / multiple) * multiple for side in sensor)
    surface = torch.rand(1, 1, height, width).to(**place)
    state = [part.to(**place) for part in network.initial_state(surface)]

    def is_whole(output: Tensor) -> bool:
        return output.shape[2:] == (height // 4, width // 4) and bool(output.isfinite().all())

    return Entrant(name, _finished(place["device"], lambda: network(surface, *state)[0]), is_whole)
