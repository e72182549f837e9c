"""A training run in a folder, which can be stopped and taken up again."""

import copy
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed

from evrt.errors import InputError
from evrt.events import Sensor
from evrt.io.staging import staged
from evrt.scenes import Scene
from evrt.scores.scenes import load_scenes
from evrt_export.checkpoint import CHECKPOINT, checkpoint_bytes, load_checkpoint
from evrt_export.feed import UNROLL, recorded_lanes, simulated_lanes
from evrt_export.losses import WEIGHTS
from evrt_export.model import create_network, find_variant
from evrt_export.samples import make_clip
from evrt_export.trainer import Trainer

_SAVE_EVERY_S = 30
_AVERAGE_STEPS = 300  # The weights that are kept average about this many steps, which smooths their noise.


@dataclass(frozen=True)
class Recipe:
    network: str = "small"
    steps: int = 28_000
    seed: int = 0
    rate: float = 0.002
    ownership_weight: float = 1.0
    start: str | None = None
    """A checkpoint or bundle to start from, in place of random weights."""
    data: tuple[str, ...] = ()
    """The names of the scenes trained on; none for the simulator's endless ones."""


def plan(folder: Path, data: Sequence[Path], chosen: Mapping[str, Any]) -> tuple[Recipe, int]:
    """The recipe of the folder's run, or the default one, with the chosen fields; and the steps done."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The output {folder} is a file. Name a folder for the run.")
    names = tuple(path.resolve().name for path in data)
    if not (folder / CHECKPOINT).exists():
        if "start" in chosen:
            chosen = {**chosen, "network": _network_in(chosen["start"], chosen.get("network"))}
        recipe = Recipe(**chosen, data=names)
        find_variant(recipe.network)
        return recipe, 0
    _network_in(folder / CHECKPOINT, chosen.get("network"))
    training = load_checkpoint(folder / CHECKPOINT)[1]
    done, earlier = training.pop("steps_done"), tuple(training.pop("data"))
    if earlier != names:
        raise InputError(
            f"The run in {folder} trains on {', '.join(earlier) or 'simulated scenes'}.\n"
            f"Name the same data to go on, or begin a new run from it: --start {folder} -o NEW."
        )
    return Recipe(**training | dict(chosen), data=names), done


def _network_in(checkpoint: str | Path, wanted: str | None) -> str:
    name = load_checkpoint(checkpoint)[0].variant.name
    if wanted not in (None, name):
        raise InputError(
            f"{checkpoint} holds the network '{name}', not '{wanted}'.\n"
            "Leave out --network, or begin a new run in another folder."
        )
    return name


def read_scenes(data: Sequence[Path], sensor: Sensor | None, time_unit: str | None) -> Iterator[Scene]:
    for path in data:
        yield from load_scenes(path, sensor, time_unit)


def train(
    folder: Path, recipe: Recipe, scenes: Iterable[Scene] = (), threads: int | None = None
) -> Generator[tuple[int, dict[str, float]], None, None]:
    """Train to `recipe.steps`, going on from the folder's checkpoint if it has one.

    Gives the steps done and the losses after each step, and saves the checkpoint when it ends or is closed.
    """
    path = folder / CHECKPOINT
    torch.manual_seed(recipe.seed)
    if threads:
        torch.set_num_threads(threads)
    first, extra = 0, dict[str, Tensor]()
    if path.exists():
        average, training, extra = load_checkpoint(path)
        first = training["steps_done"]
    else:
        average = load_checkpoint(recipe.start)[0] if recipe.start else create_network(recipe.network)
    weights = WEIGHTS | {name: WEIGHTS[name] * recipe.ownership_weight for name in ("ownership", "borders")}
    trainer = Trainer(copy.deepcopy(average), recipe.rate, weights)
    average.to(trainer.device)
    _restore(trainer, extra)

    rank = distributed.get_rank() if distributed.is_initialized() else 0
    seed, encoding = (recipe.seed, rank, first), average.variant.encoding
    clips = (make_clip(scene, encoding) for scene in scenes)
    feed = recorded_lanes(clips, seed) if recipe.data else simulated_lanes(encoding, seed)
    if not feed:
        raise InputError(f"Training needs a recording with events in at least {UNROLL} windows.")
    folder.mkdir(parents=True, exist_ok=True)

    def save(done: int) -> None:
        if rank == 0:
            training = asdict(recipe) | {
                "start": recipe.start and Path(recipe.start).name,
                "steps_done": done,
            }
            with staged(path) as file:
                file.write_bytes(checkpoint_bytes(average, training, _progress(trainer)))

    done, saved = first, time.monotonic()
    try:
        while done < recipe.steps:
            losses = trainer.step(feed, done, recipe.steps)
            with torch.no_grad():
                for kept, now in zip(average.parameters(), trainer.network.parameters(), strict=True):
                    kept.lerp_(now, max(1 / _AVERAGE_STEPS, 10 / (done + 10)))
            done += 1
            if time.monotonic() - saved > _SAVE_EVERY_S:
                save(done)
                saved = time.monotonic()
            yield done, losses
    finally:
        if done > first:
            save(done)


def _progress(trainer: Trainer) -> dict[str, Tensor]:
    """The latest weights and the optimisers' moments."""
    tensors = {f"latest/{name}": tensor for name, tensor in trainer.network.state_dict().items()}
    for number, optimizer in enumerate(trainer.optimizers):
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in moments.items()}
    return tensors


def _restore(trainer: Trainer, tensors: dict[str, Tensor]) -> None:
    states = [optimizer.state_dict() for optimizer in trainer.optimizers]
    latest = trainer.network.state_dict()
    for key, tensor in tensors.items():
        owner, *place = key.split("/")
        if owner == "latest":
            latest[place[0]].copy_(tensor)
        else:
            states[int(owner)]["state"].setdefault(int(place[0]), {})[place[1]] = tensor
    for optimizer, state in zip(trainer.optimizers, states, strict=True):
        optimizer.load_state_dict(state)
