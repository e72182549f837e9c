"""Times the method's frames beside their DINO passes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from evrt import timing
from evrt.device import Device
from evrt.segmenter import Segmenter

_SCENE_US = 300_000


class FrameTimes(NamedTuple):
    """Means for a frame."""

    frame_ms: float
    dino_ms: float
    """The network alone."""
    passes: float


def time_frames(device: Device, model: str | Path | None = None) -> FrameTimes:
    """With the default options, on the start of the demo's scene: three objects at 346 × 260."""
    from evrt.scenes import demo_scene

    scene = demo_scene()
    segmenter = Segmenter(scene.sensor, method="saliency", model=model, device=device)
    earlier, device.timer = device.timer, (timer := timing.Timer())
    try:
        frames = sum(1 for _ in segmenter.run([scene.events[scene.events["t"] < _SCENE_US]]))
    finally:
        device.timer = earlier
    passes = np.array([seconds for name, _, seconds in timer.take() if name == "dino"])
    return FrameTimes(1000 * segmenter.busy_s / frames, 1000 * passes.sum() / frames, len(passes) / frames)
