"""A scene as the tensors that training takes. The inputs come from the runtime's own kernels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from evrt.device import CpuDevice
from evrt.methods.ownership.inputs import CELL, WINDOW_US, Inputs, default_scale
from evrt.results import Span
from evrt.scenes import Scene

POINTS = 640
"""Events of a window that the loss looks at."""


class Clip(NamedTuple):
    """Consecutive windows along the first axis. A batch has a second axis of clips."""

    features: Tensor
    places: Tensor
    """(POINTS, 3): x and y from −1 to 1 over the padded canvas, and the phase in the window."""
    moving: Tensor
    weights: Tensor
    """How many of the window's events each point stands for."""
    velocities: Tensor
    """(POINTS, 2), squashed; NaN where unknown."""
    mask: Tensor
    """The share of each quarter cell that moving objects cover at the window's end; NaN where unknown."""
    field: Tensor
    """Each cell's ownership field over 10; NaN outside objects and where unknown."""
    borders: Tensor
    """Two planes of cells: whether two objects meet there, and near that, whether this side is in front."""


def squash_velocity(velocity: np.ndarray) -> np.ndarray:
    """From canvas px a window, so slow and fast objects count alike. kernels/ops/instances.cpp undoes it."""
    return velocity / np.sqrt(1 + np.linalg.norm(velocity, axis=-1, keepdims=True))


def make_clip(scene: Scene, encoding: str, seed: int = 0, scale: int | None = None) -> Clip:
    """Every window of a scene that has an event. Windows end at its masks, where those are regular."""
    device, random = CpuDevice(threads=1), np.random.default_rng(seed)
    inputs = Inputs(device, scene.sensor, encoding, WINDOW_US, scale or default_scale(scene.sensor))
    times = scene.events["t"].copy()
    frame_times = np.empty(0, np.int64) if scene.frame_times is None else scene.frame_times
    origin = int(frame_times[0] if len(frame_times) else times[0] if len(times) else 0)
    numbers = (times - origin) // WINDOW_US
    bounds = np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1, append=numbers[-1:] + 1))
    starts = origin + numbers[bounds[:-1]] * WINDOW_US
    inputs.grow(int(np.diff(bounds).max(initial=0)))
    places = device.buffer((len(inputs.events.host), 3), np.float32)
    run = device.join({**inputs.stages(), "places": [device.kernel("event_places", inputs.stream, places)]})

    features = torch.empty((len(starts), *inputs.features.host.shape[1:]), dtype=torch.bfloat16)
    chosen = np.empty((len(starts), POINTS), np.int64)
    weights, motions = np.empty(chosen.shape, np.float32), np.empty((len(starts), 6), np.float32)
    seen = np.empty((*chosen.shape, 3), np.float32)
    for row, (start, first, end) in enumerate(zip(starts.tolist(), bounds, bounds[1:], strict=False)):
        inputs.load(Span(start, start + WINDOW_US, scene.events[first:end]))
        run()
        features[row] = torch.from_numpy(inputs.features.host[0])
        picks, weights[row] = _choose(scene.labels[first:end] > 0, random)
        chosen[row], seen[row], motions[row] = first + picks, places.host[picks], inputs.motion.host[:6]

    moving, velocities = scene.labels[chosen] > 0, np.full((*chosen.shape, 2), np.nan, np.float32)
    frames = _frames_at(frame_times, starts + WINDOW_US)
    if scene.velocities is not None:
        offsets = seen[..., :2] - (np.array(inputs.size, np.float32) - 1) / 2
        background = motions[:, None, :2] + offsets @ motions[:, 2:].reshape(-1, 2, 2).transpose(0, 2, 1)
        own = scene.velocities[chosen] * np.float32(WINDOW_US / 1e6 / inputs.scale)
        velocities = squash_velocity(own - background * inputs.encoding.compensate)
        if scene.masks is not None and len(frame_times):
            # Noise on an object cannot be told from its events, and would only teach doubt.
            covered = scene.masks[frames[:, None], scene.events["y"][chosen], scene.events["x"][chosen]] > 0
            moving |= covered & np.isnan(own[..., 0]) & (frames[:, None] >= 0)
    seen[..., :2] = (seen[..., :2] + 0.5) / (CELL / 2 * np.array([inputs.columns, inputs.rows])) - 1
    points = map(torch.from_numpy, (seen, moving, weights, velocities))
    dense = *_dense_truth(scene, frames, inputs), _borders(scene, frames, inputs)
    return Clip._make([features, *points, *dense])


def _choose(moving: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """POINTS events, half of them moving if there are any, and how many events each stands for."""
    kinds = [numbers for numbers in (np.flatnonzero(moving), np.flatnonzero(~moving)) if len(numbers)]
    each = POINTS // len(kinds)
    steps = (np.arange(each) + random.random()) / each
    picks = np.concatenate([numbers[(steps * len(numbers)).astype(int)] for numbers in kinds])
    return picks, np.repeat([len(numbers) / each for numbers in kinds], each)


def _frames_at(frame_times: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The number of the mask at each time, or −1 where none is within a quarter of a window."""
    frames = np.searchsorted(frame_times, ends - WINDOW_US // 4)
    near = np.append(frame_times, np.iinfo(np.int64).max)[frames] <= ends + WINDOW_US // 4
    return np.where(near, frames, -1)


def _dense_truth(scene: Scene, frames: np.ndarray, inputs: Inputs) -> tuple[Tensor, Tensor]:
    mask = torch.full((len(frames), 2 * inputs.rows, 2 * inputs.columns), torch.nan, dtype=torch.float16)
    field = torch.full((len(frames), inputs.rows, inputs.columns), torch.nan, dtype=torch.float16)
    known, side = np.flatnonzero(frames >= 0), inputs.scale * CELL // 2
    for rows in np.array_split(known, len(known) // 64 + 1):
        if scene.masks is None or not len(rows):
            break
        inside = torch.from_numpy(scene.masks[frames[rows]] > 0).float()
        cover = functional.avg_pool2d(inside, side, ceil_mode=True)
        mask[rows, : cover.shape[1], : cover.shape[2]] = cover.half()
        if scene.ownership is not None:
            cover = functional.avg_pool2d(cover, 2, ceil_mode=True)
            depth = functional.avg_pool2d(
                torch.from_numpy(scene.ownership[frames[rows]]), 2 * side, ceil_mode=True
            )
            field[rows, : cover.shape[1], : cover.shape[2]] = (depth / cover / 10).half()
    return mask, field


def _borders(scene: Scene, frames: np.ndarray, inputs: Inputs) -> Tensor:
    """Borders between objects, which would be lost in the loss of the whole field. NaN where unknown."""
    borders = torch.full((len(frames), 2, inputs.rows, inputs.columns), torch.nan, dtype=torch.float16)
    if scene.masks is None:
        return borders
    side = inputs.scale * CELL // 2
    for row in np.flatnonzero(frames >= 0):
        quarters = np.s_[frames[row], side // 2 :: side, side // 2 :: side]
        ids = torch.from_numpy(scene.masks[quarters])[None].float()
        meet, front = torch.zeros_like(ids), torch.full_like(ids, torch.nan)
        if ids.any() and ids[ids > 0].min() < ids.max():
            meet = _beside_another(ids, 1)[0].float()
        if meet.any() and scene.ownership is not None:
            # The owner is the side whose field is nearer to 0 along the border.
            near, higher = _beside_another(ids, 4)
            field = torch.from_numpy(scene.ownership[quarters])
            sides = torch.cat([meet * higher, meet * ~higher])
            means = functional.avg_pool2d(sides * field, 9, 1, 4) / functional.avg_pool2d(sides, 9, 1, 4)
            known = near & ~means.sum(0).isnan()
            front = torch.where(known, ((means[0] > means[1]) == higher).float(), front)
        meet = functional.max_pool2d(meet, 2, ceil_mode=True)
        meet[functional.max_pool2d(ids, 2, ceil_mode=True) == 0] = torch.nan
        known = functional.avg_pool2d((~front.isnan()).float(), 2, ceil_mode=True)
        front = functional.avg_pool2d(front.nan_to_num(), 2, ceil_mode=True) / known
        borders[row, :, : meet.shape[1], : meet.shape[2]] = torch.cat([meet, front]).half()
    return borders


def _beside_another(ids: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Where an object has another within `reach` entries, and where it has the highest id there."""
    extremes = torch.cat([ids, torch.where(ids > 0, -ids, -torch.inf)])
    for size in (1, 2 * reach + 1), (2 * reach + 1, 1):
        extremes = functional.max_pool2d(extremes, size, 1, (size[0] // 2, size[1] // 2))
    return (ids > 0) & (extremes[0] > -extremes[1]), ids == extremes[0]
