"""What `evrt bench` runs, in order."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from types import ModuleType
from typing import Any

from evrt.bench import baselines, decoding, kernels, race, windows
from evrt.bench.race import Row
from evrt.bench.windows import Load
from evrt.device import Device
from evrt.errors import MissingError, require
from evrt.scenes import Scene, demo_scene

FORMAT_VERSION = 1
SENSORS = (346, 260), (640, 480)
COUNTS = 10_000, 1_000_000
BESIDE_THE_PAPER = Load((346, 260), 1), Load((640, 480), 3)
LOADS = (
    *BESIDE_THE_PAPER,
    Load((346, 260), 10),
    Load((640, 480), 20),
    Load((1280, 720), 10),
    Load((1280, 720), 10, scale=4),
)


@dataclass
class Suite:
    device: Device
    load_torch: Callable[[], ModuleType]
    """Gives `evrt_export.baselines`, which the runtime may not import, or raises MissingError."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What was left out, and why."""

    def __post_init__(self) -> None:
        self._scene: Callable[[], Scene] = cache(demo_scene)
        with self.device.active():
            self.machine = race.machine(self.device)

    def run(self, parts: Collection[str]) -> Iterator[Row]:
        """The rows of the parts called kernels, decoding, windows and saliency."""
        with self.device.active():
            for part in parts:
                yield from getattr(self, f"_{part}")()

    def figures(self, rows: list[Row]) -> dict[str, Any]:
        results = [
            {**asdict(row), "fastest_baseline": row.fastest_baseline, "speedup": row.speedup} for row in rows
        ]
        return {
            "format_version": FORMAT_VERSION,
            "machine": self.machine,
            "results": results,
            "skipped": self.skipped,
        }

    def _unless_missing(self, name: str, find: Callable[[], Any]) -> Any:
        try:
            return find()
        except MissingError as error:
            self.skipped[name] = str(error).replace("\n", " ")
            return None

    def _kernels(self) -> Iterator[Row]:
        others: list[kernels.Ways] = []
        if self._unless_missing("tonic", partial(require, "tonic", "bench", "This baseline")):
            others.append(baselines.tonic_ways)
        if torch := self._unless_missing("PyTorch", self.load_torch):
            others.append(partial(torch.image_ways, self.device.name))
        for sensor in SENSORS:
            for count in COUNTS:
                yield from kernels.image_rows(
                    self.device, sensor, count, others, self.machine["bandwidth_gb_s"]
                )
        yield kernels.motion_row(self.device)

    def _decoding(self) -> Iterator[Row]:
        load = Load((640, 480), 3)
        yield from decoding.decoding_rows(windows.stream(self._scene(), load)[0], load.sensor)

    def _windows(self) -> Iterator[Row]:
        for load in LOADS:
            row = windows.window_row(self.device, self._scene(), load)
            if load in BESIDE_THE_PAPER:
                for entrant in self._unless_missing("paper-size network", partial(self._paper, load)) or ():
                    row.baselines_ms[entrant.name] = race.checked_ms(entrant, f"a window of {load}")
            yield row

    def _paper(self, load: Load) -> list[race.Entrant]:
        return list(self.load_torch().paper_network(self.device.name, load.sensor))

    def _saliency(self) -> Iterator[Row]:
        if row := self._unless_missing("saliency", partial(windows.saliency_row, self.device)):
            yield row
