"""The saliency method: DINO, a normalised cut, mask refinement and B-CMax (Arja et al.).

`method` leads a window through `frames`, `flow`, `masks` and `bcmax`.
"""

from pathlib import Path
from typing import Any

from evrt.device import Device
from evrt.events import Sensor
from evrt.methods import Method
from evrt.methods.saliency.method import SaliencyMethod
from evrt.methods.saliency.networks import load_network
from evrt.methods.saliency.options import Options

DEFAULT_WINDOW_US = 20_000


def create(
    device: Device,
    sensor: Sensor,
    *,
    model: str | Path | None,
    window_us: int | None,
    masks: bool,
    **options: Any,
) -> Method:
    parsed = Options.parse(options)
    return SaliencyMethod(
        device, sensor, load_network(model, "dino"), window_us or DEFAULT_WINDOW_US, masks, parsed
    )
