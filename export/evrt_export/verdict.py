"""Whether an adapted model is better than the one it came from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evrt.scenes import simulate
from evrt.scores import WARM_UP_US
from evrt_export.stretches import Trial
from evrt_export.teacher import segmented

_LEAST_GAIN = 0.002  # Of IoU. Less is rounding.
_LEAST_FALSE_CHANGE = 0.0005
_ALLOWED_FALSE_SHARE = 0.01
_ALLOWED_FORGETTING = 0.05


class Score(NamedTuple):
    """Pooled over trials. NaN where there is nothing to count."""

    event_iou: float
    """Over all of them, if anything moves in one."""
    false_share: float
    """Over those in which nothing moves."""


def score(model: Path, trials: Iterable[Trial]) -> Score:
    both = either = true = false = still = 0
    for trial in trials:
        t = trial.scene.events["t"]
        first = max(trial.first, int(np.searchsorted(t, t[0] + WARM_UP_US)))
        found, moving = segmented(model, trial.scene)[first:], trial.scene.labels[first:] > 0
        both, either, true = (
            both + (found & moving).sum(),
            either + (found | moving).sum(),
            true + moving.sum(),
        )
        if not moving.any():
            false, still = false + found.sum(), still + len(found)
    return Score(float(both / either) if true else math.nan, float(false / still) if still else math.nan)


def built_in_trials() -> list[Trial]:
    """Scenes that show what a model still knows of the world at large. Training's seeds are all higher."""
    return [Trial(simulate(seed, (192, 144), objects=1 + seed % 3)) for seed in range(12)]


@dataclass(frozen=True)
class Comparison:
    before: Score
    after: Score
    built_in_before: Score
    built_in_after: Score
    model_labelled: bool

    @property
    def objection(self) -> str | None:
        """Why the adapted model does not count as better, if it does not. NaN fails every comparison."""
        before, after = self.before, self.after
        nothing_moves = math.isnan(before.event_iou)
        if nothing_moves:
            if not after.false_share <= before.false_share - _LEAST_FALSE_CHANGE:
                return "nothing moves in the held-back data, and its false share did not fall"
        elif not after.event_iou >= before.event_iou + _LEAST_GAIN:
            return "its event IoU on the held-back data did not rise"
        if after.false_share > max(before.false_share + _LEAST_FALSE_CHANGE, _ALLOWED_FALSE_SHARE):
            return "it finds more objects where nothing moves"
        # Without true objects to score on, a model that went blind, or astray with its labels, would pass.
        forgotten = self.built_in_before.event_iou - self.built_in_after.event_iou
        if (nothing_moves or self.model_labelled) and not forgotten <= _ALLOWED_FORGETTING:
            return "it is worse on the built-in scenes, the only ones with true objects"
        return None

    def report(self) -> dict[str, Any]:
        rows = zip(Score._fields, self.before, self.after, strict=True)
        return {
            "better": self.objection is None,
            "model_labelled": self.model_labelled,
            "held_back": {
                name: {"before": old, "after": new} for name, old, new in rows if not math.isnan(old)
            },
            "built_in": {
                "event_iou": {
                    "before": self.built_in_before.event_iou,
                    "after": self.built_in_after.event_iou,
                }
            },
        }
