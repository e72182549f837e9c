"""The saliency method: DINO, a normalised cut, mask refinement and B-CMax (Arja et al.).

`method` leads a window through `frames`, `flow`, `masks`, `bcmax` and `labels`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evrt.device import Device
from evrt.device.base import Rehearsal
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
    parsed, length_us = Options.parse(options), window_us or DEFAULT_WINDOW_US
    network = load_network(model, "dino")
    # Engines are checked on built-in scenes, which a user's flow file and pictures have no part in.
    trial = replace(parsed, sharp_images="", flow="cmax" if parsed.flow_is_file else parsed.flow)
    device.rehearsal = Rehearsal(
        sensor, lambda on: SaliencyMethod(on, sensor, network, length_us, False, trial)
    )
    return SaliencyMethod(device, sensor, network, length_us, masks, parsed)
