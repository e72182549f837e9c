"""Gets the engine for a bundle: from the cache if it is there and whole, else built, checked and stored."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from evrt.bundle import Bundle, Shapes
from evrt.deploy import check, samples
from evrt.deploy.cache import Entry, digest, engine_folder
from evrt.deploy.tensorrt import EngineError, TensorRT
from evrt.device.base import Rehearsal
from evrt.device.cuda import CudaDevice
from evrt.device.cuda.engine import Engine
from evrt.errors import EvrtWarning

if TYPE_CHECKING:
    import onnx

CALIBRATION_WINDOWS = 160
_HIGHER = {"int8": "fp16", "fp16": "fp32"}
_ANY_GPU = "any RTX"
"""Stands for the GPU of an engine that was built without one, and so is not checked yet."""


class Engines:
    """The engines of one bundle at one set of shapes. `path` is the file of the last one obtained.

    With `recordings`, INT8 is calibrated on them anew. With `force`, cached engines are passed over.
    """

    path: Path

    def __init__(
        self,
        bundle: Bundle,
        shapes: Shapes,
        rehearsal: Rehearsal | None,
        *,
        folder: Path | None = None,
        recordings: Sequence[samples.Stream] = (),
        force: bool = False,
    ) -> None:
        self._bundle, self._shapes, self._rehearsal = bundle, shapes, rehearsal
        self._folder, self._recordings, self._force = folder or engine_folder(), recordings, force

    def load(self, device: CudaDevice) -> Engine:
        """A checked engine in the device's precision or, if that fails, in the next higher that passes."""
        precision = device.precision
        while True:
            try:
                return self._load(device, precision)
            except EngineError as error:
                if precision not in _HIGHER:
                    raise type(error)(f"{error}\nUse --device cpu, or another TensorRT.") from error
                failed, precision = precision, _HIGHER[precision]
                warnings.warn(f"Using {precision} instead of {failed}. {error}", EvrtWarning, stacklevel=2)

    def build_portable(self, tensorrt: TensorRT, precision: str) -> None:
        """Build without a GPU. The machine that first loads the engine checks it."""
        entry = self._entry(tensorrt, _ANY_GPU, precision)
        if self._force or entry.read() is None:
            entry.write(self._build(tensorrt, _ANY_GPU, precision))
        self.path = entry.path

    def _load(self, device: CudaDevice, precision: str) -> Engine:
        entry = self._entry(device.tensorrt, device.gpu.name, precision)
        self.path = entry.path
        plan = engine = None
        if not self._force:
            if reason := entry.refusal():
                raise EngineError(f"{reason} `evrt build-engine --force` tries again.")
            checked = entry.read()
            plan = checked or self._entry(device.tensorrt, _ANY_GPU, precision).read()
            with suppress(EngineError):  # A new driver can refuse an old engine.
                engine = device.engine(plan) if plan else None
            if engine and checked:
                return engine
        if plan is None or engine is None:
            plan = self._build(device.tensorrt, device.gpu.name, precision)
            engine = device.engine(plan)
        with _progress(f"Checking the {precision} engine against ONNX Runtime"):
            error, output = check.worst_error(device, engine.bind, self._bundle, self._shapes, self._trial)
        if error > (limit := check.TOLERANCE[precision]):
            reason = (
                f"The {precision} engine's '{output}' is {error:.1%} off ONNX Runtime's (limit {limit:.1%})."
            )
            entry.refuse(reason)
            raise EngineError(reason)
        entry.write(plan)
        return engine

    def _entry(self, tensorrt: TensorRT, gpu: str, precision: str) -> Entry:
        graph = digest(self._int8_graph) if precision == "int8" else self._bundle.hash
        key = {"model": graph, "shapes": self._shapes, "precision": precision}
        return Entry(self._folder, self._label(precision), ".engine", tensorrt=tensorrt.name, gpu=gpu, **key)

    def _label(self, precision: str) -> str:
        """Starts a file's name, for people to read. The kind is text from a manifest, hence the filter."""
        size = "-{}x{}".format(*self._rehearsal.sensor) if self._rehearsal else ""
        return f"{''.join(filter(str.isalnum, self._bundle.kind))}{size}-{precision}"

    def _build(self, tensorrt: TensorRT, gpu: str, precision: str) -> bytes:
        timings = Entry(self._folder, "timings", ".cache", tensorrt=tensorrt.name, gpu=gpu)
        self._folder.mkdir(parents=True, exist_ok=True)
        with _progress(f"Building the engine {self._label(precision)} with {tensorrt.name}") as show:
            plan, learnt = tensorrt.build(self.graph(precision), timings.read() or b"", show, gpu == _ANY_GPU)
        if learnt:
            timings.write(learnt)
        return plan

    def graph(self, precision: str) -> bytes:
        """The ONNX graph that TensorRT is given."""
        from evrt.deploy.precision import to_fp16

        if precision == "int8":
            return self._int8_graph
        model = to_fp16(self._fixed, self._bundle.state.values()) if precision == "fp16" else self._fixed
        return bytes(model.SerializeToString())

    @cached_property
    def _fixed(self) -> "onnx.ModelProto":
        from evrt.deploy.precision import fix_shapes

        return fix_shapes(self._bundle, self._shapes)

    @cached_property
    def _int8_graph(self) -> bytes:
        """Stored apart from its engines, so that a calibration outlives an upgrade of TensorRT."""
        entry = Entry(
            self._folder, self._label("int8"), ".onnx", model=self._bundle.hash, shapes=self._shapes
        )
        if not self._recordings and (graph := entry.read()):
            return graph
        from evrt.deploy.precision import to_int8

        with _progress(f"Calibrating INT8 on {'your recordings' if self._recordings else 'built-in scenes'}"):
            graph = bytes(to_int8(self._fixed, self._feeds(CALIBRATION_WINDOWS)).SerializeToString())
        entry.write(graph)
        return graph

    @cached_property
    def _trial(self) -> list[samples.Feed]:
        return list(self._feeds(check.WINDOWS))

    def _feeds(self, limit: int) -> Iterator[samples.Feed]:
        return samples.feeds(self._bundle, self._shapes, self._rehearsal, limit, self._recordings)


@contextmanager
def _progress(task: str) -> Iterator[Callable[[str], object]]:
    """Announces a long task on stderr. A terminal also shows the phases passed to the callback."""
    from rich.console import Console
    from rich.text import Text

    console, start = Console(stderr=True, soft_wrap=True), perf_counter()
    console.print(Text(f"{task}..."))
    with console.status("working") as status:
        yield lambda phase: status.update(Text(phase))
    console.print(Text(f"  done in {perf_counter() - start:.1f} s"))
