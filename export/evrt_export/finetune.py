"""Tunes DINO's output tokens to the objects of a recording, for dynamic mask refinement.

The masks are the saliency method's own, so no labels are needed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from evrt.device.cpu import CpuDevice
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.io.recording import Recording
from evrt.methods.saliency.cells import grow
from evrt.methods.saliency.filters import Resizer
from evrt.methods.saliency.frames import Framer
from evrt.methods.saliency.networks import input_size
from evrt.methods.saliency.options import Options
from evrt.methods.saliency.pictures import SurfacePainter
from evrt.results import Window
from evrt.segmenter import segment
from evrt_export.dino import PatchFeatures, export_vit

MOST_FRAMES = 200
_FARTHEST_PAIR, _NEGATIVE_MARGIN = 5, 5
_TEMPERATURE, _MOST_LOSS = 0.07, 0.65
_LEARNING_RATE, _WARM_UP_STEPS = 1e-5, 100


@dataclass(frozen=True)
class Sample:
    number: int
    """Of its window, on the recording's grid."""
    trunk: torch.Tensor
    """The input of the blocks that are tuned."""
    positives: torch.Tensor
    negatives: torch.Tensor


def samples_of(features: PatchFeatures, recording: Recording) -> list[Sample]:
    """Runs the saliency method with the model as it is, and takes its masks."""
    with TemporaryDirectory() as folder:
        network = export_vit(features, Path(folder))
        windows = segment(recording, method="saliency", model=folder, device="cpu", masks=True)
        size = input_size(network, recording.sensor, Options().refine_side)
        return make_samples(features, windows, recording.sensor, size)


def make_samples(
    features: PatchFeatures, windows: Iterable[Window], sensor: Sensor, size: tuple[int, int]
) -> list[Sample]:
    """Of the first MOST_FRAMES windows whose masks hold an object, seen at `size`."""
    device, decay_us = CpuDevice(), Options().decay_us
    paint, framer = SurfacePainter(device, sensor, decay_us), Framer(2 * decay_us, 0)
    resize = Resizer(device, (1, 3), size, Image.Resampling.LANCZOS)
    samples: list[Sample] = []
    for window in windows:
        frame = framer.push(window)[0]
        assert window.mask is not None
        patches = size[0] // features.patch, size[1] // features.patch
        mask = np.array(Image.fromarray(window.mask > 0).resize(patches, Image.Resampling.NEAREST))
        core, outside = ~grow(~mask, 1), ~grow(mask, _NEGATIVE_MARGIN)
        if not (mask.any() and outside.any()):
            continue
        with torch.no_grad():
            trunk = features.trunk(torch.from_numpy(resize(paint(frame, window.t_end)).host))
        # Erosion leaves nothing of an object that is under three patches wide.
        sides = (torch.from_numpy(side.ravel()) for side in (core if core.any() else mask, outside))
        samples.append(Sample(window.t_start // (window.t_end - window.t_start), trunk, *sides))
        if len(samples) == MOST_FRAMES:
            break
    return samples


def pair_loss(
    tokens: torch.Tensor, positives: torch.Tensor, others: torch.Tensor, other: Sample
) -> torch.Tensor:
    """How much of the likeness of one frame's object patches goes to the other frame's background."""
    affinity = functional.softmax(tokens[positives] @ others.T / _TEMPERATURE, 1)
    right, wrong = affinity[:, other.positives].sum(1), affinity[:, other.negatives].sum(1)
    # The clip keeps a patch that the mask has wrong from pulling.
    return (-torch.log(right / (right + wrong + 1e-12) + 1e-12)).clamp(max=_MOST_LOSS).mean()


def tune(features: PatchFeatures, samples: list[Sample], steps: int) -> Iterator[float]:
    """Trains the tokens' copy of the last blocks on random pairs of near frames, and yields each loss."""
    pairs = [(a, b) for a in samples for b in samples if 0 < b.number - a.number <= _FARTHEST_PAIR]
    if not pairs:
        raise InputError(
            "The saliency method finds no object in two near windows of this recording, so there is "
            "nothing to tune on.\nChoose a recording in which something moves."
        )
    blocks, random = features.start_tuning(), np.random.default_rng(0)
    optimiser = torch.optim.Adam(blocks.parameters(), _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / _WARM_UP_STEPS, 1))
    for choice in random.integers(len(pairs), size=steps):
        a, b = pairs[choice]
        first, second = (features.tokens(blocks(sample.trunk)) for sample in (a, b))
        loss = (pair_loss(first, a.positives, second, b) + pair_loss(second, b.positives, first, a)) / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        yield loss.item()
