"""What the user sees of a run: a progress bar while it lasts, then a summary. Signals end it cleanly."""

import math
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from evrt.cli.messages import say

if TYPE_CHECKING:
    from evrt.inference import Pace, Summary
    from evrt.io.live.base import Input
    from evrt.io.outputs import Outputs
    from evrt.results import Window
    from evrt.segmenter import Segmenter

_REDRAW_S = 0.2
_LOG_S = 10
_ECHO_S = 1  # `timeout` and some supervisors send one signal twice.


@contextmanager
def stop_on_signal() -> Iterator[Callable[[], bool]]:
    """Ctrl-C or SIGTERM asks the work to stop, so that it can close its files. A later one insists."""
    asked_at = math.inf

    def ask(*_: object) -> None:
        nonlocal asked_at
        if monotonic() - asked_at > _ECHO_S:
            raise KeyboardInterrupt
        asked_at = min(asked_at, monotonic())

    earlier = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: asked_at < math.inf
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def progress(share: Callable[[], float | None]) -> Iterator[Callable[[Callable[[], str]], None]]:
    """Gives a function to call often, with a way to get the status. A terminal gets a bar, a log a line now
    and then."""
    due = monotonic() + (_REDRAW_S if sys.stderr.isatty() else _LOG_S)
    bar = None

    def update(status: Callable[[], str]) -> None:
        nonlocal due, bar
        if (now := monotonic()) < due:
            return
        done = share()
        if not sys.stderr.isatty():
            due = now + _LOG_S
            say(f"  {status()}" if done is None else f"  {done:.0%}, {status()}")
            return
        due = now + _REDRAW_S
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(
                console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
            )
            stack.enter_context(bar).add_task("", total=None if done is None else 1)
        bar.update(bar.task_ids[0], completed=done, description=status(), refresh=True)

    with ExitStack() as stack:
        yield update


def watch(
    source: "Input",
    segmenter: "Segmenter",
    outputs: "Outputs",
    pace: "Pace | None" = None,
    stopped: Callable[[], bool] = lambda: False,
    on_window: "Callable[[Window], None] | None" = None,
) -> "Summary":
    """Run `infer`, and tell of it on stderr."""
    from evrt.inference import infer

    events_done = 0

    def started() -> None:
        say(f"{'Listening to ' * source.live}{source.name}: {'; '.join(source.notes)}")
        window_ms = segmenter.window_us / 1000
        say(f"  {segmenter.method_name} on {segmenter.device.description}, windows of {window_ms:g} ms")

    def saw(window: "Window", summary: "Summary") -> None:
        nonlocal events_done
        events_done = summary.events
        if on_window:
            on_window(window)
        update(lambda: f"{summary.duration_s:.1f} s, {count(len(window.objects), 'object')} in view")

    with progress(lambda: source.share_done(events_done)) as update:
        summary = infer(source, segmenter, outputs, pace, stopped, started, saw)
    say("\n".join(f"  {line}" for line in _describe(summary, outputs)))
    return summary


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _describe(summary: "Summary", outputs: "Outputs") -> Iterator[str]:
    if summary.windows:
        yield (
            f"{count(summary.events, 'event')} in {count(summary.windows, 'window')} over "
            f"{summary.duration_s:.3f} s; {count(len(summary.object_ids), 'object')}, with "
            f"{summary.moving_events / summary.events:.1%} of the events"
        )
        yield (
            f"{summary.busy_s / summary.windows * 1000:.2f} ms a window, "
            f"{summary.duration_s / summary.busy_s:.2f} times real time; {summary.elapsed_s:.2f} s in all"
        )
    if summary.dropped_events:
        yield f"dropped {count(summary.dropped_events, 'event')} off the sensor"
    if summary.skips:
        yield f"skipped {count(summary.skipped_events, 'event')} in {count(summary.skips, 'place')}"
    if summary.interrupted:
        yield f"interrupted after {count(summary.windows, 'window')}"
    if summary.written and outputs.files:
        yield "wrote " + ", ".join(str(path) for path, _ in outputs.files)
