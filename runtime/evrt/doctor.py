"""What is installed, which device `auto` picks and why, and how to mend what is missing."""

import platform
import re
import warnings
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

import evrt
from evrt import native
from evrt.deploy.cache import engine_folder
from evrt.deploy.tensorrt import find_tensorrt
from evrt.device import open_device
from evrt.device.cuda import gpu
from evrt.errors import EvrtError, EvrtWarning

TEGRA_RELEASE = Path("/etc/nv_tegra_release")

_EXTRAS = {
    "export": ("torch", "timm", "safetensors"),
    "io": ("hdf5plugin", "rosbags", "neuromorphic-drivers"),
}
_INSTALL = "PATH=/usr/local/cuda/bin:$PATH EVRT_CUDA=ON pip install --no-cache-dir '.[cuda]'"
_JETSON = (
    "sudo apt install nvidia-jetpack python3-dev python3-venv",
    "python3 -m venv --system-site-packages .venv && . .venv/bin/activate  # TensorRT is a system package",
)
_REMEDIES = {
    "desktop": (
        "# Install NVIDIA's driver and CUDA toolkit (12.6 or newer) first.",
        _INSTALL,
        "pip install '.[rtx]'  # or TensorRT-RTX, which also builds engines without a GPU",
    ),
    "JetPack 6": (
        "# JetPack 6.1 or newer is needed, for TensorRT 10.3.",
        *_JETSON,
        "pip install --upgrade pip",
        _INSTALL,
    ),
    "JetPack 7": (*_JETSON, _INSTALL),
    "JetPack 5 or older": ("# Flash JetPack 6.1 or newer: evrt needs TensorRT 10.3.",),
}


def machine() -> str:
    """desktop, or a Jetson's JetPack: release 36 of its Linux is JetPack 6, and 38 is JetPack 7."""
    release = re.search(r"R(\d+)", TEGRA_RELEASE.read_text()) if TEGRA_RELEASE.is_file() else None
    if release is None:
        return "desktop"
    return (
        "JetPack 7"
        if int(release[1]) > 36
        else "JetPack 6"
        if int(release[1]) == 36
        else "JetPack 5 or older"
    )


def report() -> Iterator[str]:
    """The lines of `evrt doctor`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EvrtWarning)
        device = open_device("auto")
    rows = {
        "evrt": f"{evrt.__version__}, Python {platform.python_version()}",
        "machine": f"{machine()}, {platform.system()} {platform.machine()}",
        "CPU kernels": native.instruction_set(),
        "ONNX Runtime": _version("onnxruntime"),
        "NVIDIA driver": "found" if gpu.driver_present() else "missing",
        "CUDA kernels": _attempt(lambda: gpu.load_kernels() and "built"),
        "PyCUDA": _version("pycuda"),
        "TensorRT": _attempt(lambda: find_tensorrt().name),
        "GPU": _attempt(lambda: gpu.find_gpu().name),
        **{f"extra {extra}": _extra(extra) for extra in _EXTRAS},
        "engines": f"{len(list(engine_folder().glob('*.engine')))} in {engine_folder()}",
        "device auto": device.description,
    }
    if device.name == "cpu":
        rows["because"] = _attempt(lambda: open_device("cuda").description)
    yield from (f"{name:<14} {value}" for name, value in rows.items())
    if device.name == "cpu":
        # A container on a Jetson may not show the release, so a desktop lists the Jetsons' commands too.
        for name in ("desktop", "JetPack 6", "JetPack 7") if machine() == "desktop" else (machine(),):
            yield f"\nFor the GPU ({name}), in evrt's folder:"
            yield from (f"  {line}" for line in _REMEDIES[name])


def _attempt(find: Callable[[], str]) -> str:
    try:
        return find()
    except EvrtError as error:
        return str(error).splitlines()[0]


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "missing"


def _extra(extra: str) -> str:
    versions = {package: _version(package) for package in _EXTRAS[extra]}
    remedy = f" (pip install '.[{extra}]')" if "missing" in versions.values() else ""
    return ", ".join(f"{package} {version}" for package, version in versions.items()) + remedy
