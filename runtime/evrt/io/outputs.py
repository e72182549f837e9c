"""All the outputs of one run, written beside the pipeline and put in place together."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import evrt
from evrt.errors import InputError
from evrt.io.kinds import RESULT, TEXT, VIDEO
from evrt.io.live.base import Input
from evrt.io.staging import in_place, is_stream, naming, staged
from evrt.io.tracks import JsonLinesWriter, MotWriter
from evrt.results import Window
from evrt.segmenter import Segmenter

if TYPE_CHECKING:
    from evrt.io.result import ResultWriter

STDOUT = Path("-")

# Large enough that a call into HDF5 costs little beside the copying, and small enough to stay in the cache.
_BATCH_BYTES = 2**22
_BYTES_AN_EVENT, _BYTES_A_PIXEL, _BYTES_A_WINDOW = 25, 8, 2**13


class Writer(Protocol):
    def write(self, windows: Sequence[Window]) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Outputs:
    result: Path | None = None
    video: Path | None = None
    mot: Path | None = None
    jsonl: Path | None = None
    """STDOUT for standard output."""
    masks: bool = False
    """Keep dense masks in the result."""
    video_speed: float = 1.0

    def __post_init__(self) -> None:
        for path in self.result, self.video:
            if path and is_stream(path):
                raise InputError(
                    f"HDF5 and MP4 cannot be written to {path}, a pipe or a device. Name a file."
                )

    @property
    def files(self) -> list[tuple[Path, str]]:
        """Each file and its kind."""
        named = (self.result, RESULT), (self.video, VIDEO), (self.mot, TEXT), (self.jsonl, TEXT)
        return [(path, kind) for path, kind in named if path and path != STDOUT]


class Writers:
    """JSON lines go out with each window. The other files take batches, on another thread."""

    def __init__(self, outputs: Outputs, source: Input, segmenter: Segmenter) -> None:
        self._outputs, self._source, self._segmenter = outputs, source, segmenter
        self._result: ResultWriter | None = None
        self._lines: JsonLinesWriter | None = None
        self._batched: list[tuple[Path, Writer]] = []
        self._batch: list[Window] = []
        self._batch_bytes = 0
        self._thread = ThreadPoolExecutor(1, "evrt-write")
        self._writing: Future[None] | None = None

    @contextmanager
    def open(self) -> Iterator[None]:
        """Earlier files are replaced only if the block ends and every writer closes with no error."""
        outputs, sensor = self._outputs, self._segmenter.sensor
        with ExitStack() as files, ExitStack() as writers:

            def add(path: Path, place: Any, kind: Any, *arguments: Any) -> Any:
                with naming(path):
                    writer = kind(files.enter_context(place(path)), *arguments)
                writers.push(partial(_close, path, writer))
                if place is staged:
                    self._batched.append((path, writer))
                return writer

            # Each writer's imports take as long as a short recording.
            if outputs.result:
                from evrt.io.result import ResultWriter

                self._result = add(outputs.result, staged, ResultWriter, sensor, outputs.masks)
            if outputs.video:
                from evrt.io.video import VideoWriter

                add(outputs.video, staged, VideoWriter, sensor, outputs.video_speed)
            if outputs.mot:
                add(outputs.mot, staged, MotWriter)
            if outputs.jsonl == STDOUT:
                self._lines = JsonLinesWriter(None, self._source.name)
            elif outputs.jsonl:
                self._lines = add(outputs.jsonl, in_place, JsonLinesWriter, self._source.name)
            self.annotate(
                window_us=self._segmenter.window_us,
                method=self._segmenter.method_name,
                model_hash=self._segmenter.method.model_hash,
                device=self._segmenter.device.name,
                evrt_version=evrt.__version__,
            )
            with self._thread:
                yield
                self._hand_over()
                self._wait()

    def write(self, window: Window) -> None:
        if self._lines:
            try:
                with naming(self._outputs.jsonl or STDOUT):
                    self._lines.write([window])
            except BrokenPipeError:  # As with `| head`: the other outputs are still wanted.
                self._lines = None
                if not self._batched:
                    raise
        if self._batched:
            self._batch.append(window)
            pixels = 0 if window.mask is None else window.mask.size
            self._batch_bytes += (
                _BYTES_A_WINDOW + len(window.events) * _BYTES_AN_EVENT + pixels * _BYTES_A_PIXEL
            )
            if self._batch_bytes >= _BATCH_BYTES:
                self._hand_over()

    def annotate(self, **attributes: Any) -> None:
        """Set attributes of the result file."""
        if self._result:
            self._wait()
            self._result.annotate(**attributes)

    def _hand_over(self) -> None:
        self._wait()  # One batch at a time: a slow disk slows the pipeline, and memory stays bounded.
        if self._batch:
            self._writing = self._thread.submit(self._write_batch, self._batch)
            self._batch, self._batch_bytes = [], 0

    def _write_batch(self, windows: list[Window]) -> None:
        for path, writer in self._batched:
            with naming(path):
                writer.write(windows)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()


def _close(path: Path, writer: Writer, failure: type[BaseException] | None, *_: object) -> None:
    """After a failure the file is thrown away, and that failure is the one to report."""
    with suppress(OSError) if failure else naming(path):
        writer.close()
