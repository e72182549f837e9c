"""Compares the CUDA kernels with the CPU's, once for each install and GPU.

The ownership method runs a short scene on both. On the GPU the network's outputs are the CPU's, played back,
so that only evrt's own kernels and their CUDA graph can make a difference.
"""

import copy
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files

import numpy as np

from evrt.bundle import Bundle
from evrt.deploy.cache import Entry, digest, engine_folder
from evrt.deploy.samples import spans
from evrt.device.base import Buffer, Step
from evrt.device.cpu import CpuDevice
from evrt.device.cuda import CudaDevice
from evrt.errors import EvrtError, MissingError
from evrt.methods import create_method
from evrt.scenes import simulate

_SENSOR = 160, 128
_DURATION_US = 120_000
_TOLERANCE = {"network inputs": 0.05, "labels": 0.01, "velocities": 0.05}
"""The share of labels that differ, and for the others the mean difference over the mean size."""


def check_kernels(device: CudaDevice) -> None:
    """Raises MissingError if the kernels are wrong on this GPU."""
    libraries = (one for one in (files("evrt") / "lib").iterdir() if one.name.startswith("libevrt_ops_"))
    installed = sorted(digest(library.read_bytes()) for library in libraries)
    entry = Entry(engine_folder(), "kernels", ".checked", libraries=installed, gpu=device.gpu.name)
    if entry.read():
        return
    try:
        errors = {name: error for name, error in _errors(device).items() if not error <= _TOLERANCE[name]}
        faults = [f"their {name} are {error:.1%} off the CPU's" for name, error in errors.items()]
    except (EvrtError, IndexError, ValueError) as error:  # Nonsense from a kernel can trip the host too.
        faults = [str(error).splitlines()[0].rstrip(".")]
    if faults:
        raise MissingError(
            f"evrt's kernels are wrong on the {device.gpu.name}: {faults[0]}.\n"
            "Use --device cpu, and report this with `evrt doctor`'s output."
        )
    with suppress(OSError):  # With a folder of engines that is read-only, the check runs each time.
        entry.write(b"passed")


def _errors(device: CudaDevice) -> dict[str, float]:
    cpu, gpu = CpuDevice(1), copy.copy(device)
    exact, played = dict[str, Buffer](), dict[str, Buffer]()

    def run(bundle: Bundle, tensors: Mapping[str, Buffer]) -> Step:
        exact.update(tensors)
        return CpuDevice.model(cpu, bundle, tensors)

    def play(bundle: Bundle, tensors: Mapping[str, Buffer]) -> Step:
        played.update(tensors)
        return lambda: None

    cpu.model, gpu.model = run, play  # type: ignore[method-assign]
    on_cpu, on_gpu = (create_method("ownership", one, _SENSOR) for one in (cpu, gpu))
    sums = np.zeros((len(_TOLERANCE), 2))
    for span in spans([simulate(1, _SENSOR, _DURATION_US, objects=2).events], on_cpu.window_us):
        (wanted,) = on_cpu.process(span)
        with gpu.active():
            played["output"].host[...] = exact["output"].host
            gpu.upload(played["output"])
            (found,) = on_gpu.process(span)
            gpu.download(played["features"])
            gpu.wait()
        sums += (
            _difference(played["features"].host, exact["features"].host),
            (int(np.sum(found.labels != wanted.labels)), len(wanted.labels)),
            _difference(np.stack([found.vx, found.vy]), np.stack([wanted.vx, wanted.vy])),
        )
    return dict(zip(_TOLERANCE, (sums[:, 0] / sums[:, 1]).tolist(), strict=True))


def _difference(found: np.ndarray, wanted: np.ndarray) -> tuple[float, float]:
    return float(np.abs(found - wanted).sum()), float(np.abs(wanted).sum())
