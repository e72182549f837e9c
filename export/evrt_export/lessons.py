"""What `adapt` is given, as stretches to train on and stretches to score on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import evrt
from evrt.errors import InputError
from evrt.scenes import Scene
from evrt.scores.datasets import find_sequences
from evrt.scores.scenes import load_scenes
from evrt_export import stretches
from evrt_export.stretches import Trial
from evrt_export.teacher import model_labelled

LEAST_WINDOWS = 16
_MOST_WINDOWS = 4000
_MOST_TAUGHT_WINDOWS = 800  # Each is segmented in eight ways.
_MOST_BYTES = 2 << 30

OWN, MODEL, STILL = "own labels", "model-labelled", "nothing moves"


@dataclass(frozen=True)
class Source:
    """A recording, or a folder of them with ground truth. `labels` is OWN, MODEL or STILL."""

    path: Path
    labels: str
    only_scored: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    """`sensor` and `time_unit`."""


@dataclass
class Lessons:
    training: list[Scene] = field(default_factory=list)
    held_back: list[Trial] = field(default_factory=list)
    model_labelled: bool = False
    """Whether the held-back labels are the model's."""


def list_sources(
    recordings: Sequence[Path],
    background: Sequence[Path] = (),
    validate: Sequence[Path] = (),
    ignore_labels: bool = False,
    **reading: Any,
) -> list[Source]:
    """Nothing moves in `background`, and `validate` is only scored. `ignore_labels` is for `recordings`."""

    def kind(path: Path) -> str:
        if find_sequences(path):
            return OWN
        recording = evrt.read(path, **reading)
        return OWN if recording.has_labels and not recording.is_result else MODEL

    sources = [
        *(Source(path, MODEL if ignore_labels else kind(path), False, reading) for path in recordings),
        *(Source(path, STILL, False, reading) for path in background),
        *(Source(path, kind(path), True, reading) for path in validate),
    ]
    for first, second in combinations(sources, 2):
        one, other = first.path.resolve(), second.path.resolve()
        if one.is_relative_to(other) or other.is_relative_to(one):
            raise InputError(f"{first.path} and {second.path} share a recording. Name each one once.")
    return sources


def gather(sources: Sequence[Source], model: Path, say: Callable[[str], object]) -> Lessons:
    """Unless some sources are only scored, the end of each is held back. `model` makes missing labels."""
    separate = any(source.only_scored for source in sources)
    lessons, trials = Lessons(), {kind: list[Trial]() for kind in (OWN, MODEL, STILL)}
    for source in sources:
        sharing = sum(other.labels == source.labels for other in sources)
        most = (_MOST_TAUGHT_WINDOWS if source.labels == MODEL else _MOST_WINDOWS) // sharing
        scenes = stretches.spread(_scenes(source), most, _MOST_BYTES // len(sources))
        windows = sum(len(stretches.window_starts(scene)) for scene in scenes)
        if windows < LEAST_WINDOWS:
            raise InputError(
                f"{source.path} has events in {windows} windows of 10 ms; adapting needs {LEAST_WINDOWS}.\n"
                "Give a longer recording, or check its time unit with `evrt info`."
            )
        say(f"{source.path}: {windows:,} windows, {source.labels}{', only scored' * source.only_scored}")
        if source.labels == MODEL:
            scenes = [model_labelled(model, scene) for scene in scenes]
        if source.only_scored:
            training, held_back = list[Scene](), list(map(Trial, scenes))
        else:
            training, held_back = (scenes, []) if separate else stretches.hold_back(scenes)
        lessons.training += training
        trials[source.labels] += held_back
    # A score against the model's own labels says less, so it is never mixed with one against true objects.
    lessons.model_labelled = bool(trials[MODEL]) and not trials[OWN]
    lessons.held_back = [*(trials[OWN] or trials[MODEL]), *trials[STILL]]
    return lessons


def _scenes(source: Source) -> Iterable[Scene]:
    if source.labels == OWN:
        return load_scenes(source.path, **source.reading)
    paths = find_sequences(source.path) if source.path.is_dir() else []
    recordings = (evrt.read(path, **source.reading) for path in paths or [source.path])
    return (scene for one in recordings for scene in stretches.unlabelled(one, one.sensor))
