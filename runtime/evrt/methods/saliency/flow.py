"""Optical flow, from contrast maximisation, from RAFT or from a file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from evrt.bundle import Bundle
from evrt.device import Buffer, Device
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.methods.saliency.chunk import Chunk
from evrt.methods.saliency.filters import Resizer
from evrt.methods.saliency.frames import Frame
from evrt.methods.saliency.kernels import get, put
from evrt.methods.saliency.matching import LocalMotions
from evrt.methods.saliency.networks import input_size, load_network
from evrt.methods.saliency.options import Options
from evrt.methods.saliency.pictures import FlowPainter, SurfacePainter
from evrt.methods.saliency.scenery import Parallax


@dataclass(frozen=True)
class Flow:
    picture: Buffer
    """Good until the next frame's flow is made."""
    velocities: np.ndarray
    """(2, rows, columns) on the chunk's cells, in px/s."""
    moving: np.ndarray | None = None
    """The cells that depart from the background, if the source can tell."""


FlowSource = Callable[[Frame], Flow]
"""Called while the chunk holds that frame."""


class CmaxFlow:
    """The background's motion, and a local motion wherever one clearly beats it. It has no speckle.

    The picture shows the direction of each local motion against the background, which is white.
    """

    def __init__(self, chunk: Chunk, parallax: Parallax) -> None:
        self._chunk, self._parallax, self._local_motions = chunk, parallax, LocalMotions(chunk)
        self._flow = chunk.device.buffer((2, *chunk.shape), np.float32)
        self._paint = FlowPainter(chunk.device, chunk.shape)

    def __call__(self, frame: Frame) -> Flow:
        chunk, contest = self._chunk, self._local_motions()
        objects = self._parallax.objects(contest, frame.t_middle)
        moving = np.isin(contest.owner, [claim.number for claim in objects])
        shown = (contest.flow - chunk.field(chunk.background)) * moving
        shown /= np.hypot(*shown) + 1e-6  # Or a fast object would make a slow one fade to white.
        return Flow(self._paint(put(chunk.device, self._flow, shown)), contest.flow, moving)


class _DenseFlow:
    def __init__(self, chunk: Chunk, size: tuple[int, int]) -> None:
        self._device = chunk.device
        self._paint = FlowPainter(chunk.device, size[::-1])
        self._to_cells = Resizer(chunk.device, (2,), chunk.shape[::-1], Image.Resampling.BOX)
        self._sensor_px = np.divide(chunk.sensor, size, dtype=np.float32)[:, None, None]

    def _finish(self, flow: Buffer, interval_us: float) -> Flow:
        """From displacements in the flow's own pixels."""
        velocities = get(self._device, self._to_cells(flow)) * self._sensor_px * (1e6 / interval_us)
        return Flow(self._paint(flow), velocities)


class RaftPairs:
    """RAFT from a frame's time surface to the one `gap_us` later, or earlier if that is negative."""

    def __init__(
        self,
        device: Device,
        network: Bundle,
        sensor: Sensor,
        short_side: int,
        paint: SurfacePainter,
        gap_us: int,
    ) -> None:
        self._paint, self._gap_us = paint, gap_us
        self.size = size = input_size(network, sensor, short_side)
        self._inputs = [Resizer(device, (1, 3), size, Image.Resampling.LANCZOS) for _ in range(2)]
        self._flow = device.buffer((1, 2, *size[::-1]), np.float32)
        tensors = {"first": self._inputs[0].result, "second": self._inputs[1].result, "flow": self._flow}
        self._network = device.model(network, tensors)
        self._network()

    def __call__(self, frame: Frame) -> tuple[Buffer, int]:
        """Displacements at `size`, and the time that they take."""
        t, gap_us = frame.span.t_end, self._gap_us
        if not frame.around[0].t_end <= t + gap_us <= frame.around[-1].t_end:
            gap_us = -gap_us  # At an end of the stream, only the other side has events.
        for resize, time in zip(self._inputs, (t, t + gap_us), strict=True):
            resize(self._paint(frame, time))
        self._network()
        return self._flow, gap_us


class RaftFlow(_DenseFlow):
    def __init__(self, chunk: Chunk, options: Options, paint: SurfacePainter, gap_us: int) -> None:
        network = load_network(options.flow, "raft")
        self._pairs = RaftPairs(chunk.device, network, chunk.sensor, options.short_side, paint, gap_us)
        super().__init__(chunk, self._pairs.size)

    def __call__(self, frame: Frame) -> Flow:
        return self._finish(*self._pairs(frame))


class FileFlow(_DenseFlow):
    """An .npz with times `t` in µs, and `flow` (frames, H, W, 2): the px moved until the next frame."""

    def __init__(self, chunk: Chunk, path: Path, rows_up: bool) -> None:
        layout = (
            "It needs two or more rising times `t` in µs, and `flow` of shape (frames, height, width, 2)."
        )
        try:
            with np.load(path) as arrays:
                self._times, flows = arrays["t"].astype(np.int64), arrays["flow"]
            self._intervals_us = np.diff(self._times)
            whole = flows.shape == (len(self._times), *flows.shape[1:3], 2) and np.isfinite(flows).all()
            usable = whole and flows.size and self._times.ndim == 1 and self._intervals_us.min() > 0
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"Cannot read flow from {path} ({error}).\n{layout}") from error
        if not usable:
            raise InputError(f"The flow in {path} has shape {flows.shape} or is not finite.\n{layout}")
        height, width = flows.shape[1:3]
        if abs(width * chunk.sensor[1] / (height * chunk.sensor[0]) - 1) > 0.05:
            raise InputError(f"The flow in {path} is {width}x{height}, which is not the sensor's shape.")
        super().__init__(chunk, (width, height))
        self._path, self._flows = path, flows[:, ::-1] * np.array([1, -1], np.int8) if rows_up else flows
        self._flow = self._device.buffer((2, height, width), np.float32)

    def __call__(self, frame: Frame) -> Flow:
        span, times = frame.span, self._times
        slack_us = span.t_end - span.t_start + 2 * self._intervals_us.max()
        distances = np.abs(times - (span.t_start + span.t_end + 1) / 2)
        if distances.min() > slack_us:
            raise InputError(
                f"{self._path} has flow from {times[0]} to {times[-1]} µs, and none at {span.t_start} µs."
                "\nGive flow for the whole recording, on its clock, or use --start and --end."
            )
        chosen = np.flatnonzero(distances <= max(distances.min(), (span.t_end - span.t_start) / 2))
        put(self._device, self._flow, self._flows[chosen].mean(0, np.float32).transpose(2, 0, 1))
        return self._finish(self._flow, self._intervals_us.take(chosen, mode="clip").mean())
