"""Stage timing. The profiler passes a Timer to the pipeline that `infer` runs without one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import perf_counter

WINDOW = "window"
"""The name under which a Segmenter records each whole call of its method."""

Record = tuple[str, float, float]
"""A stage, its start on the clock of `time.perf_counter`, and its seconds."""


class Timer:
    def __init__(self) -> None:
        self.records: list[Record] = []

    def add(self, name: str, start: float, seconds: float) -> None:
        self.records.append((name, start, seconds))

    def take(self) -> list[Record]:
        """The records since the last take."""
        records, self.records = self.records, []
        return records

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.add(name, start, perf_counter() - start)


_UNTIMED = nullcontext()


def stage(timer: Timer | None, name: str) -> AbstractContextManager[None]:
    """Time a stretch of host code, if there is a timer."""
    return timer.stage(name) if timer else _UNTIMED
