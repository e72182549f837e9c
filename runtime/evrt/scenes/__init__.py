"""The simulator: labelled scenes for the demo, for calibration and for training."""

from evrt.scenes.scene import Scene, ownership_field
from evrt.scenes.simulator import demo_scene, simulate
from evrt.scenes.world import FRAME_US

__all__ = ["FRAME_US", "Scene", "demo_scene", "ownership_field", "simulate"]
