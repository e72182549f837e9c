"""TensorRT 10.3 to 11 and TensorRT-RTX, through the calls that they share."""

import re
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from threading import Event
from types import ModuleType
from typing import Any, TypeVar

from evrt.errors import EvrtError, InputError, MissingError

T = TypeVar("T")

_OLDEST = (10, 3)


class EngineError(EvrtError):
    """An engine could not be built, loaded or run, or gave wrong results."""


class GraphError(EngineError, InputError):
    """TensorRT cannot take the model's graph."""


class TensorRT:
    def __init__(self, module: ModuleType) -> None:
        self.module = module
        self.is_rtx = module.__name__ == "tensorrt_rtx"
        self.name = f"TensorRT{'-RTX' * self.is_rtx} {module.__version__}"
        complaints = self._complaints = deque[str](maxlen=2)

        class Logger(module.ILogger):  # type: ignore[name-defined]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(module.ILogger.ERROR):
                    complaints.append(" ".join(message.split()))

        self.logger = Logger()  # TensorRT keeps one logger for the whole process.

    def need(self, result: T | None, action: str) -> T:
        """The result, unless it is None or False: then an error with TensorRT's own complaint."""
        if result is None or result is False:
            complaints = "".join(f": {complaint}" for complaint in self._complaints)
            self._complaints.clear()
            raise EngineError(f"{self.name} could not {action}{complaints.rstrip('.')}.")
        return result

    def build(
        self, graph: bytes, timings: bytes, show: Callable[[str], object], portable: bool = False
    ) -> tuple[bytes, bytes]:
        """An engine for an ONNX graph, whose types set the precision, and the timing cache after it.

        It is for this machine's GPU or, if `portable`, for the cards that TensorRT-RTX serves by default.
        """
        stop = Event()

        class Monitor(self.module.IProgressMonitor):  # type: ignore[name-defined]
            def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
                show(phase)

            def step_complete(self, phase: str, step: int) -> bool:
                return not stop.is_set()

            def phase_finish(self, phase: str) -> None:
                pass

        # A build can take minutes. On its own thread, it leaves this one free to notice Ctrl-C.
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(self._build, graph, timings, Monitor(), portable).result()
            finally:
                stop.set()

    def _build(self, graph: bytes, timings: bytes, monitor: Any, portable: bool) -> tuple[bytes, bytes]:
        trt = self.module
        try:
            builder = trt.Builder(self.logger)
        except TypeError:  # How the bindings report a null builder.
            builder = None
        builder = self.need(builder, "start on this GPU and driver")
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self.logger)
        if not parser.parse(graph):
            complaint = " ".join(str(parser.get_error(0)).split())
            raise GraphError(f"{self.name} cannot parse the model. {complaint}")
        config = builder.create_builder_config()
        config.progress_monitor = monitor
        if hasattr(trt.BuilderFlag, "TF32"):
            config.clear_flag(trt.BuilderFlag.TF32)  # Else FP32 keeps only 10 bits of mantissa.
        if self.is_rtx and not portable:  # Its default list of cards may lack this one.
            config.num_compute_capabilities = 1
            self.need(config.set_compute_capability(trt.ComputeCapability.CURRENT, 0), "target this GPU")
        known = None if self.is_rtx else _attach_timings(config, timings)  # TensorRT-RTX times nothing.
        plan = self.need(builder.build_serialized_network(network, config), "build the engine")
        self._complaints.clear()  # Without a driver, even a build that succeeds leaves some.
        return bytes(plan), b"" if known is None else bytes(known.serialize())


def _attach_timings(config: Any, timings: bytes) -> Any:
    """The timing cache now in use: an empty one where TensorRT refuses the stored one."""
    caches = map(config.create_timing_cache, (timings, b""))
    return next((one for one in caches if one is not None and config.set_timing_cache(one, False)), None)


@cache
def find_tensorrt(have_gpu: bool = True) -> TensorRT:
    """Standard TensorRT if it is there, else TensorRT-RTX, which alone builds without a GPU."""
    causes = []
    for name in ("tensorrt", "tensorrt_rtx") if have_gpu else ("tensorrt_rtx",):
        try:
            module = import_module(name)
        except (ImportError, OSError) as error:
            causes.append(str(error))
            continue
        if name == "tensorrt_rtx" or tuple(map(int, re.findall(r"\d+", module.__version__))) >= _OLDEST:
            return _wrap(module)
        causes.append(f"found {module.__version__}")
    wanted = "CUDA needs TensorRT 10.3 or newer" if have_gpu else "Without a GPU, engines need TensorRT-RTX"
    extra = "cuda" if have_gpu else "rtx"
    raise MissingError(
        f"{wanted} ({causes[0]}).\n"
        f"In evrt's folder, run: pip install '.[{extra}]'. For a Jetson, see `evrt doctor`."
    )


_wrap = cache(TensorRT)
