"""Checks and times the ways of doing one job."""

import os
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from evrt.device import Device
from evrt.errors import EvrtError

OURS = "evrt"
_TIMED_S, _LEAST_RUNS = 0.1, 5
_BANDWIDTH_BYTES = 2**27  # Beyond the caches.


class Entrant(NamedTuple):
    name: str
    run: Callable[[], Any]
    """Returns when the work is done."""
    is_right: Callable[[Any], bool]
    """Judges what `run` returned."""


@dataclass
class Row:
    """One job, and the median time that evrt and each baseline took."""

    job: str
    size: str
    ms: float
    baselines_ms: dict[str, float] = field(default_factory=dict)
    details: dict[str, float] = field(default_factory=dict)

    @property
    def fastest_baseline(self) -> str | None:
        return min(self.baselines_ms, key=self.baselines_ms.__getitem__, default=None)

    @property
    def speedup(self) -> float | None:
        return min(self.baselines_ms.values()) / self.ms if self.baselines_ms else None


def median_ms(run: Callable[[], Any]) -> float:
    seconds: list[float] = []
    end = perf_counter() + _TIMED_S
    while (start := perf_counter()) < end or len(seconds) < _LEAST_RUNS:
        run()
        seconds.append(perf_counter() - start)
    return 1000 * float(np.median(seconds))


def insist(right: bool, name: str, job: str) -> None:
    if not right:
        raise EvrtError(f"{name} gave a wrong result for {job}, so it was not timed. Run `evrt doctor`.")


def checked_ms(entrant: Entrant, job: str) -> float:
    insist(entrant.is_right(entrant.run()), entrant.name, job)
    return median_ms(entrant.run)


def race(job: str, size: str, ours: Entrant, baselines: Sequence[Entrant] = ()) -> Row:
    title = f"the {job} of {size}"
    return Row(job, size, checked_ms(ours, title), {one.name: checked_ms(one, title) for one in baselines})


def bandwidth_gb_s(device: Device) -> float:
    """Bytes read and written a second by one large copy on the device."""
    source, target = (device.buffer(_BANDWIDTH_BYTES, np.uint8) for _ in range(2))
    source.host[:] = 1  # Untouched pages would all be the one page of zeros.
    device.upload(source)
    copy = device.copy(target, source)

    def run() -> None:
        copy()
        device.wait()

    run()
    return 2 * _BANDWIDTH_BYTES / median_ms(run) / 1e6


def machine(device: Device) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    wanted = "evrt", "numpy", "onnxruntime", "faery", "tonic", "torch"
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "system": platform.platform(),
        "device": device.description,
        "bandwidth_gb_s": bandwidth_gb_s(device),
        "versions": {
            "python": platform.python_version(),
            **{name: found.version for name in wanted for found in metadata.distributions(name=name)},
        },
    }
