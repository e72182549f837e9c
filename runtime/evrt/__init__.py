"""Real-time motion segmentation for event cameras.

Names load on first use, so that `evrt --help` does not wait for NumPy.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "EVENT_DTYPE": "events",
    "EvrtError": "errors",
    "InputError": "errors",
    "MissingError": "errors",
    "Motion": "results",
    "OBJECT_DTYPE": "results",
    "Window": "results",
    "read": "io",
    "Segmenter": "segmenter",
    "segment": "segmenter",
    "estimate_motion": "ops",
    "time_surface": "ops",
    "voxel_grid": "ops",
    "warp": "ops",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("evrt")
    if name not in _MODULES:
        raise AttributeError(f"module 'evrt' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"evrt.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
