"""Builds a bundle's engines ahead of their use."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from evrt import bundle as bundles
from evrt.deploy import samples
from evrt.deploy.engines import Engines
from evrt.deploy.tensorrt import find_tensorrt
from evrt.device import CudaDevice, open_device
from evrt.device.base import Rehearsal
from evrt.device.cuda.gpu import driver_present
from evrt.errors import EvrtWarning, InputError, MissingError
from evrt.events import Sensor, check_sensor
from evrt.methods import create_method
from evrt.methods.saliency.networks import load_network

_METHODS = {"ownership": "ownership", "dino": "saliency"}
"""For a kind of bundle, the method whose model it is."""


def rehearsal_for(bundle: bundles.Bundle, sensor: Sensor) -> Rehearsal:
    if bundle.kind == "raft":
        from evrt.methods.saliency.rehearsal import RaftRehearsal

        return Rehearsal(sensor, lambda device: RaftRehearsal(device, sensor, bundle))
    if bundle.kind not in _METHODS:
        raise InputError(
            f"The bundle in {bundle.folder} is of kind {bundle.kind}, not ownership, dino or raft."
        )
    return Rehearsal(
        sensor, lambda device: create_method(_METHODS[bundle.kind], device, sensor, model=bundle.folder)
    )


def build_engines(
    model: str | Path,
    sensor: Sensor,
    precision: str = "fp16",
    *,
    folder: Path | None = None,
    recordings: Sequence[samples.Stream] = (),
    force: bool = False,
) -> list[Path]:
    """The engine files that `infer` needs for this model and sensor, one for each size that it runs at."""
    if recordings and precision != "int8":
        raise InputError(f"Only int8 is calibrated, not {precision}. Add --precision int8.")
    bundle = load_network(model, str(model)) if model in ("dino", "raft") else bundles.load(model)
    rehearsal = rehearsal_for(bundle, check_sensor(sensor))
    device = _gpu_to_check_on(precision)
    paths = []
    for shapes in samples.bindings(bundle, rehearsal):
        engines = Engines(bundle, shapes, rehearsal, folder=folder, recordings=recordings, force=force)
        if device:
            with device.active():
                engines.load(device)
        else:
            engines.build_portable(find_tensorrt(have_gpu=False), precision)
        paths.append(engines.path)
    return paths


def _gpu_to_check_on(precision: str) -> CudaDevice | None:
    """None where TensorRT-RTX has to build without one."""
    try:
        return cast(CudaDevice, open_device("cuda", precision=precision))
    except MissingError as error:
        try:
            find_tensorrt(have_gpu=False)
        except MissingError:
            if driver_present():
                raise error from None
            raise
        cause = str(error).splitlines()[0]
        message = f"{cause} The engine is for RTX cards, and is checked there before its first use."
        warnings.warn(message, EvrtWarning, stacklevel=3)
        return None
