"""Joins steps into CUDA graphs, and times them on the GPU."""

import gc
import warnings
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter

from evrt import native
from evrt.device.base import Step
from evrt.device.cuda.gpu import Gpu, Held
from evrt.errors import EvrtError, EvrtWarning
from evrt.timing import Timer


class Recorder:
    """Captures and replays the work of the stream in `held`."""

    def __init__(self, gpu: Gpu, held: Held) -> None:
        self._gpu, self._held = gpu, held
        self._queue = native.ffi.cast("void*", held["stream"].handle)
        self._joined = False  # Within a joined step, another one is only its steps.
        self._timed: list[tuple[Timer, float, list[str], Held]] = []

    def join(self, stages: Mapping[str, Sequence[Step]]) -> Callable[[Timer | None], None]:
        """One graph for all stages; with a timer, one for each stage, between events."""
        steps = [step for stage in stages.values() for step in stage]
        whole = self._graph(steps)
        parts = {name: self._graph(stage) for name, stage in stages.items()}

        def run(timer: Timer | None) -> None:
            if self._joined:
                _run(steps)
            elif timer is None:
                whole()
            else:
                self._time(parts, timer)

        return run

    def report(self) -> None:
        """Hand the times of finished work to its timer. The stream must be idle."""
        while self._timed:
            timer, start, names, events = self._timed.pop(0)
            marks = [event.time_since(events["0"]) / 1000 for event in events.values()]
            for name, begin, end in zip(names, marks, marks[1:], strict=False):
                timer.add(name, start + begin, end - begin)

    def _time(self, parts: Mapping[str, Step], timer: Timer) -> None:
        kernels, events, start = self._gpu.kernels, Held(self._gpu), perf_counter()

        def mark() -> None:
            event = events[str(len(events))] = self._gpu.driver.Event()
            event.record(self._held["stream"])

        mark()
        for name, part in parts.items():
            kernels.evrt_range_push(name.encode())
            part()
            kernels.evrt_range_pop()
            mark()
        self._timed.append((timer, start, list(parts), events))

    def _graph(self, steps: Sequence[Step]) -> Step:
        """The first call runs the steps, as TensorRT needs before a capture, and then captures them."""
        graph: Held | None = None

        def run() -> None:
            nonlocal graph
            if graph:
                self._gpu.check(self._gpu.kernels.evrt_graph_launch(self._queue, graph["graph"]))
                return
            self._joined = True
            try:
                _run(steps)
                if graph is None and steps:
                    graph = self._capture(steps)
            finally:
                self._joined = False

        return run

    def _capture(self, steps: Sequence[Step]) -> Held:
        """Holds the graph, or nothing where CUDA refuses to make one."""
        kernels, graph = self._gpu.kernels, Held(self._gpu)
        handle = native.ffi.new("void**")
        collecting = gc.isenabled()
        gc.disable()  # The collector could free GPU memory, which voids a capture.
        try:
            self._gpu.check(kernels.evrt_capture_begin(self._queue))
            try:
                _run(steps)
            finally:
                status = kernels.evrt_capture_end(self._queue, handle)
                launchable = None if status else native.ffi.gc(handle[0], kernels.evrt_graph_destroy)
            self._gpu.check(status)
            graph["graph"] = launchable
        except (EvrtError, self._gpu.driver.Error) as error:
            cause = str(error).splitlines()[0]
            message = f"No CUDA graph could be captured, so windows take longer. {cause}"
            warnings.warn(message, EvrtWarning, stacklevel=2)
        finally:
            if collecting:
                gc.enable()
        return graph


def _run(steps: Sequence[Step]) -> None:
    for step in steps:
        step()
