"""Runs one source through a Segmenter into its outputs: reading, computing and writing overlap."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from evrt.errors import EvrtError, EvrtWarning, InputError
from evrt.io.live.backlog import Backlog
from evrt.io.live.base import Input
from evrt.io.live.replay import paced
from evrt.io.outputs import Outputs, Writers
from evrt.results import Window
from evrt.segmenter import Segmenter

LIVE_DELAY_S = 1.0


@dataclass(frozen=True)
class Pace:
    realtime: bool = False
    """Replay a recording at its own pace."""
    max_delay_s: float | None = None
    """Skip ahead when this far behind. None is LIVE_DELAY_S for a live source, and never for any other."""
    idle_s: float | None = None
    """End when the events have stopped for this long."""


@dataclass
class Summary:
    windows: int = 0
    events: int = 0
    moving_events: int = 0
    object_ids: set[int] = field(default_factory=set)
    t_start: int = 0
    t_end: int = 0
    dropped_events: int = 0
    """Off the sensor."""
    skipped_events: int = 0
    """Passed over to catch up."""
    skips: int = 0
    busy_s: float = 0.0
    """Time spent on the windows, without reading and writing."""
    elapsed_s: float = 0.0
    interrupted: bool = False
    written: bool = False
    """False where a run was stopped before its first window, and earlier files were left alone."""

    @property
    def duration_s(self) -> float:
        return (self.t_end - self.t_start) / 1e6

    def add(self, window: Window) -> None:
        if not self.windows:
            self.t_start = self.t_end = window.t_start
        self.t_end = max(self.t_end, window.t_end)
        self.windows += 1
        self.events += len(window.events)
        if len(window.objects):
            self.moving_events += int(np.count_nonzero(window.labels))
            self.object_ids.update(np.asarray(window.objects)["id"].tolist())


class _NothingToKeep(Exception):
    """Leaves the outputs as they were."""


def infer(
    source: Input,
    segmenter: Segmenter,
    outputs: Outputs,
    pace: Pace | None = None,
    stopped: Callable[[], bool] = lambda: False,
    on_start: Callable[[], None] = lambda: None,
    on_window: Callable[[Window, Summary], None] = lambda *_: None,
) -> Summary:
    """Segment all of a source, or until `stopped()`, which keeps the windows that are finished.

    After an error the outputs are as they were, except that a live source's finished windows are kept, and
    a pipe's if they replace nothing.
    """
    pace, summary = pace or Pace(), Summary()
    max_delay_s = pace.max_delay_s or (LIVE_DELAY_S if source.live else None)
    backlog = Backlog(paced(source) if pace.realtime else source, max_delay_s, pace.idle_s, stopped)
    writers = Writers(outputs, source, segmenter)
    failure, replaces = None, any(path.exists() for path, _ in outputs.files)
    start = perf_counter()
    with suppress(_NothingToKeep), writers.open():
        source.start()
        with backlog:
            on_start()
            try:
                # Stopping ends a live source, and so finishes its last window. A recording is cut short.
                for window in _windows(segmenter, backlog, lambda: not source.live and stopped()):
                    summary.add(window)
                    writers.write(window)
                    on_window(window, summary)
                if backlog.error:
                    raise backlog.error
            except EvrtError as error:
                if not (summary.windows and (source.live or (source.piped and not replaces))):
                    raise
                failure = error
        summary.interrupted = stopped()
        summary.dropped_events = source.dropped + segmenter.dropped
        summary.skipped_events, summary.skips = backlog.skipped_events, backlog.skips
        for loss in source.losses():
            warnings.warn(loss, EvrtWarning, stacklevel=2)
        if not summary.windows and not summary.interrupted:
            raise InputError(
                f"{source.name} gave no events. Check the input, and any --start, --end or --sensor."
            )
        if not summary.windows and replaces:
            raise _NothingToKeep
        writers.annotate(
            complete=not (summary.interrupted or failure),
            dropped_events=summary.dropped_events,
            skipped_events=summary.skipped_events,
        )
        summary.written = True
    if failure:
        raise failure
    summary.busy_s, summary.elapsed_s = segmenter.busy_s, perf_counter() - start
    return summary


def _windows(
    segmenter: Segmenter, arrays: Iterable[np.ndarray], cut_short: Callable[[], bool]
) -> Iterator[Window]:
    for events in arrays:
        for window in segmenter.feed(events):
            yield window
            if cut_short():
                return
    if not cut_short():
        yield from segmenter.flush()
