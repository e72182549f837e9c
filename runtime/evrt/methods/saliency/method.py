"""The saliency method's flow of work, from windows of events to labelled ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evrt.bundle import Bundle
from evrt.device import Device
from evrt.events import Sensor
from evrt.methods.saliency import bcmax
from evrt.methods.saliency.cells import grow
from evrt.methods.saliency.chunk import Chunk
from evrt.methods.saliency.contest import Contest
from evrt.methods.saliency.flow import CmaxFlow, FileFlow, Flow, FlowSource, RaftFlow
from evrt.methods.saliency.frames import Frame, Framer
from evrt.methods.saliency.kernels import stage
from evrt.methods.saliency.labels import label, write_sharp_images
from evrt.methods.saliency.masks import Saliency
from evrt.methods.saliency.options import Options
from evrt.methods.saliency.pictures import SurfacePainter
from evrt.methods.saliency.scenery import Parallax, camera_is_still
from evrt.results import Motion, Span, Window
from evrt.tracker import Tracker

_SALIENT_RADIUS = 3  # In cells: the paper's 5 px, rounded up.


@dataclass
class _Pending:
    frame: Frame
    background: Motion
    flow: Flow


class SaliencyMethod:
    def __init__(
        self, device: Device, sensor: Sensor, network: Bundle, window_us: int, masks: bool, options: Options
    ) -> None:
        self.window_us, self.model_hash = window_us, network.hash
        self._device, self._masks, self._options = device, masks, options
        gap_us, decay_us = abs(options.gap) * window_us, options.decay_us
        chunk_us = max(round(options.chunk_ms * 1000), window_us)
        with device.active():
            paint_surface = SurfacePainter(device, sensor, decay_us)
            self._parallax = Parallax(options.parallax)
            self._chunk = chunk = Chunk(
                device, sensor, chunk_us + (gap_us - window_us) * (options.flow == "cmax")
            )
            self._flow: FlowSource
            if options.flow == "cmax":
                self._flow, gap_us = CmaxFlow(chunk, self._parallax), 0
            elif options.flow_is_file:
                self._flow, gap_us = FileFlow(chunk, Path(options.flow), options.flow_rows == "up"), 0
            else:
                self._flow = RaftFlow(chunk, options, paint_surface, options.gap * window_us)
            self._saliency = Saliency(chunk, network, paint_surface, options)
        overhang_us = (chunk.length_us - window_us) // 2
        self._reach_us = max(overhang_us, gap_us + 2 * decay_us), max(overhang_us, gap_us)
        self._tracker = Tracker()
        if options.sharp_images:
            Path(options.sharp_images).mkdir(parents=True, exist_ok=True)
        self.reset()

    def reset(self) -> None:
        self._framer = Framer(*self._reach_us)
        self._uncut: list[_Pending] = []
        self._unrefined: list[tuple[_Pending, np.ndarray]] = []
        self._parallax.reset()
        self._tracker.reset()

    def process(self, span: Span) -> list[Window]:
        with self._device.active():
            return [window for frame in self._framer.push(span) for window in self._take(frame)]

    def flush(self) -> list[Window]:
        with self._device.active():
            windows = [window for frame in self._framer.flush() for window in self._take(frame)]
            return windows + self._cut() + self._refine()

    def _take(self, frame: Frame) -> list[Window]:
        chunk = self._chunk
        with stage(self._device, "background"):
            chunk.load(frame)
            if camera_is_still(chunk):
                chunk.set_background(Motion())
        with stage(self._device, "flow"):
            flow = self._flow(frame)
        self._saliency.describe(len(self._uncut), frame, flow)
        self._uncut.append(_Pending(frame, chunk.background, flow))
        return self._cut() if len(self._uncut) == self._options.graph_frames else []

    def _cut(self) -> list[Window]:
        group, self._uncut = self._uncut, []
        windows = []
        masks = self._saliency.cut([each.frame for each in group], [each.flow for each in group])
        for pending, mask in zip(group, masks, strict=True):
            self._unrefined.append((pending, mask))
            if len(self._unrefined) >= self._options.refine_frames:
                windows += self._refine()
        return windows

    def _refine(self) -> list[Window]:
        run, self._unrefined = self._unrefined, []
        masks = self._saliency.refine([pending.frame for pending, _ in run], [mask for _, mask in run])
        return [self._label(pending, mask) for (pending, _), mask in zip(run, masks, strict=True)]

    def _label(self, pending: _Pending, salient: np.ndarray) -> Window:
        chunk, span, movers = self._chunk, pending.frame.span, []
        if salient.any():
            with stage(self._device, "b-cmax"):
                chunk.load(pending.frame, pending.background)
                contest = Contest(chunk, self._options.motion_model)
                bcmax.peel(contest, grow(salient, _SALIENT_RADIUS), pending.flow)
                movers = bcmax.movers(contest, self._parallax.objects(contest, pending.frame.t_middle))
        with stage(self._device, "labels"):
            window = label(chunk, span, pending.background, movers, self._tracker, self._masks)
        if self._options.sharp_images:
            write_sharp_images(Path(self._options.sharp_images), window, chunk.sensor)
        return window
