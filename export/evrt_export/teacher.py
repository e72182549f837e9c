"""Labels for a recording that has none, made by the model with the hindsight that it lacks when live."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from evrt.events import join_events
from evrt.scenes import Scene
from evrt.segmenter import Segmenter
from evrt_export.stretches import mirrored

_WINDOWS_MS = 10, 20


def segmented(model: Path, scene: Scene, window_ms: float | None = None) -> np.ndarray:
    """Whether the whole pipeline labels each event moving, in a stream that starts with this scene."""
    segmenter = Segmenter(scene.sensor, model=model, device="cpu", window_ms=window_ms, reorder_ms=0)
    return np.concatenate([window.labels for window in segmenter.run([scene.events])]) != 0


def model_labelled(model: Path, scene: Scene) -> Scene:
    """Segments a scene in eight ways, which seldom share a mistake. An event moves if half of them say so.

    Played backwards, an object is known from its first event, where the live model needs some windows to find
    it. Longer windows show slower objects, and a mirror undoes the model's lean to one side. Half must be
    enough, since near each end of the scene one direction has not found the object yet.
    """
    votes = []
    for view in scene, mirrored(scene, 0):
        for window_ms in _WINDOWS_MS:
            votes += [segmented(model, view, window_ms), segmented(model, _backwards(view), window_ms)[::-1]]
    return replace(scene, labels=np.asarray(2 * np.sum(votes, 0, np.uint8) >= len(votes), np.uint8))


def _backwards(scene: Scene) -> Scene:
    events = join_events([scene.events[::-1].copy()])
    events["t"], events["p"] = scene.events["t"][-1] - events["t"], 1 - events["p"]
    return Scene(scene.sensor, events, scene.labels[::-1])
