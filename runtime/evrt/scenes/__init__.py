"""The simulator: labelled scenes for the demo, for calibration and for training."""

from evrt.scenes.scene import Scene, ownership_field
from evrt.scenes.simulator import demo_scene, simulate

__all__ = ["Scene", "demo_scene", "ownership_field", "simulate"]
