"""Trains a ConvLoRA adapter on a user's recordings, and judges it on data that it has not seen."""

import copy
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from evrt import bundle
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.methods.ownership.inputs import WINDOW_US
from evrt.scenes import Scene
from evrt_export import adapters, lora, stretches
from evrt_export.checkpoint import load_checkpoint
from evrt_export.feed import UNROLL, Lanes, simulated_lanes
from evrt_export.lessons import Source, gather
from evrt_export.model import Network
from evrt_export.ownership import export_ownership
from evrt_export.samples import Clip, make_clip
from evrt_export.trainer import Trainer
from evrt_export.verdict import Comparison, built_in_trials, score

_LANES = 2
_CLIP_WINDOWS = 28
_REPLAY_EVERY = 4  # Steps. Simulated scenes keep what plain labels do not teach: ownership and velocity.


@dataclass(frozen=True)
class Settings:
    steps: int = 300
    rank: int = 4
    rate: float = 0.005
    seed: int = 0


@dataclass(frozen=True)
class Adaptation:
    comparison: Comparison
    report: dict[str, Any]
    content: bytes
    """The adapter's file."""


def adapt(
    sources: Sequence[Source],
    checkpoint: str | Path = bundle.DEFAULT_MODEL,
    settings: Settings = Settings(),
    start: Path | None = None,
    start_alpha: float | None = None,
    say: Callable[[str], object] = lambda text: None,
    on_step: Callable[[int], object] = lambda done: None,
) -> Adaptation:
    """Train a new adapter, or the one at `start` further. Models are scored as `infer` runs them."""
    torch.manual_seed(settings.seed)
    network = load_checkpoint(checkpoint)[0]
    base, total = lora.fingerprint(network), sum(parameter.numel() for parameter in network.parameters())
    adapter = adapters.load(start, network, base, start_alpha) if start else _new(network, settings.rank)
    lora.attach(network, adapter)
    with tempfile.TemporaryDirectory(prefix="evrt-") as folder:
        before = (not start and bundle.locate(checkpoint)) or _exported(
            checkpoint, adapter, Path(folder, "before")
        )
        lessons = gather(sources, before, say)
        say(f"Training {adapter.size:,} of {total:,} weights ({adapter.size / total:.1%})")
        _train(network, lessons.training, settings, on_step)
        say("Scoring before and after")
        models = before, _exported(checkpoint, adapter, Path(folder, "after"))
        held_back, built_in = (
            tuple(score(model, trials) for model in models)
            for trials in (lessons.held_back, built_in_trials())
        )
    comparison = Comparison(held_back[0], held_back[1], built_in[0], built_in[1], lessons.model_labelled)
    report = {
        **comparison.report(),
        "trained_weights": adapter.size,
        "model_weights": total,
        "data": [
            {"name": s.path.resolve().name, "labels": s.labels, "only_scored": s.only_scored} for s in sources
        ],
        "settings": asdict(settings) | ({"rank": None} if start else {}),
    }
    return Adaptation(comparison, report, adapters.serialise(adapter, base, report))


def _new(network: Network, rank: int) -> lora.Adapter:
    convolutions = [
        name
        for name, module in network.named_modules()
        if isinstance(module, torch.nn.Conv2d) and name.split(".")[0] in network.adapted
    ]
    return lora.create(network, convolutions, rank, 2 * rank, whole=["head.bias"])


def _exported(checkpoint: str | Path, adapter: lora.Adapter, folder: Path) -> Path:
    network = load_checkpoint(checkpoint)[0]
    lora.attach(network, copy.deepcopy(adapter))
    lora.merge(network)
    return export_ownership(network, {}, folder).folder


def _train(
    network: Network, scenes: list[Scene], settings: Settings, on_step: Callable[[int], object]
) -> None:
    random, encoding = np.random.default_rng(settings.seed), network.variant.encoding
    sensors: dict[Sensor, list[Scene]] = {}
    for scene in scenes:
        if len(stretches.window_starts(scene)) >= 2 * UNROLL:
            sensors.setdefault(scene.sensor, []).append(scene)
    if not sensors:
        raise InputError("Too little is left to train on once some is held back. Give a longer recording.")
    recorded = [_lanes(group, encoding, random) for group in sensors.values()]
    feed = [*recorded * (_REPLAY_EVERY - 1), *simulated_lanes(encoding, [settings.seed])[:1] * len(recorded)]
    trainer = Trainer(network, settings.rate)
    for step in range(settings.steps):
        trainer.step(feed, step, settings.steps)
        on_step(step + 1)


def _lanes(scenes: list[Scene], encoding: str, random: np.random.Generator) -> Lanes:
    """Each clip is a new variation from a new moment, since a few seconds are soon learnt by heart."""
    starts = [stretches.window_starts(scene) for scene in scenes]
    lengths = np.array([len(times) for times in starts])

    def draw() -> Clip:
        number = random.choice(len(scenes), p=lengths / lengths.sum())
        # Drawn from beyond both ends, so that the first and last windows are met as often as the rest.
        first = np.clip(
            random.integers(lengths[number]) - _CLIP_WINDOWS // 2, 0, lengths[number] - 2 * UNROLL
        )
        times = starts[number][first : first + _CLIP_WINDOWS]
        scene = stretches.cut(scenes[number], times[0] + random.integers(WINDOW_US), times[-1] + WINDOW_US)
        return make_clip(stretches.varied(scene, random), encoding, int(random.integers(2**32)))

    return Lanes(draw, _LANES, random)
