"""From pictures to salient masks: DINO, the normalised cut, and the two refinements."""

from itertools import islice

import numpy as np
from PIL import Image

from evrt.bundle import Bundle
from evrt.device import Buffer
from evrt.methods.saliency.cells import close, grow, touching
from evrt.methods.saliency.chunk import Chunk
from evrt.methods.saliency.cut import NormalisedCut
from evrt.methods.saliency.edges import BilateralSolver, DenseCrf
from evrt.methods.saliency.filters import Resizer
from evrt.methods.saliency.flow import Flow
from evrt.methods.saliency.frames import Frame
from evrt.methods.saliency.kernels import get, put, stage
from evrt.methods.saliency.networks import Dino
from evrt.methods.saliency.options import Options
from evrt.methods.saliency.pictures import SurfacePainter
from evrt.methods.saliency.propagation import MaskPropagation

_EDGES: dict[str, type[BilateralSolver | DenseCrf]] = {"bilateral": BilateralSolver, "crf": DenseCrf}


class Saliency:
    """Masks are boolean, on the chunk's cells."""

    def __init__(
        self, chunk: Chunk, network: Bundle, paint_surface: SurfacePainter, options: Options
    ) -> None:
        device, sensor = chunk.device, chunk.sensor
        self._device, self._options, self._paint_surface = device, options, paint_surface
        self._dino = dino = Dino(device, network, sensor, options.short_side)
        self._image_keys, self._flow_keys = (dino.new_store(options.graph_frames) for _ in range(2))
        nodes = options.graph_frames * dino.rows * dino.columns
        self._cut = NormalisedCut(device, nodes, options.fusion, options.threshold)
        self._patches = device.buffer((dino.rows, dino.columns), np.float32)
        self._mask = device.buffer(chunk.shape, np.float32)
        self._to_pixels = Resizer(device, (), sensor, Image.Resampling.BICUBIC)
        self._to_cells = Resizer(device, (), chunk.shape[::-1], Image.Resampling.BICUBIC)
        self._edges = _EDGES[options.edges](device, sensor) if options.edges in _EDGES else None
        if options.refine_frames:
            same = options.refine_side == options.short_side
            self._fine_dino = dino if same else Dino(device, network, sensor, options.refine_side)
            self._tokens = self._fine_dino.new_store(options.refine_frames)
            self._soft = device.buffer(self._tokens.host.shape[1:3], np.float32)
            self._propagate = MaskPropagation(device, self._tokens)

    def describe(self, slot: int, frame: Frame, flow: Flow) -> None:
        """Make a frame's keys, as that frame of the next graph."""
        dino, fusion = self._dino, self._options.fusion
        if self._options.graph_frames == 1 and _at_rest([flow]):
            return
        if fusion != "image":
            dino(flow.picture)
            dino.keep(dino.keys, self._flow_keys, slot)
        if fusion != "flow":
            dino(self._surface(frame))
            dino.keep(dino.keys, self._image_keys, slot)

    def cut(self, frames: list[Frame], flows: list[Flow]) -> list[np.ndarray]:
        """The masks of the frames described. Cuts go on until they cover what is known to move."""
        masks = np.zeros((len(frames), *self._to_cells.result.host.shape), bool)
        if _at_rest(flows):
            return list(masks)
        with stage(self._device, "cut"):
            foregrounds = self._cut.foregrounds(self._image_keys, self._flow_keys, len(frames))
            for number, foreground in enumerate(islice(foregrounds, self._options.cuts)):
                if number and foreground.mean() > 0.25 and flows[0].moving is None:
                    break  # It has begun to split the background.
                for mask, patches, flow in zip(masks, foreground, flows, strict=True):
                    cells = self._cells(put(self._device, self._patches, patches))
                    mask |= cells if flow.moving is None else touching(cells, flow.moving)
                if all(_covers(mask, flow) for mask, flow in zip(masks, flows, strict=True)):
                    break
        return [self._sharpen(frame, mask) for frame, mask in zip(frames, masks, strict=True)]

    def refine(self, frames: list[Frame], masks: list[np.ndarray]) -> list[np.ndarray]:
        """Dynamic mask refinement, over at most `refine_frames` frames."""
        if len(frames) < 3 or not np.any(masks):
            return masks
        dino = self._fine_dino
        for slot, frame in enumerate(frames):
            dino(self._surface(frame))
            dino.keep(dino.tokens, self._tokens, slot)
        with stage(self._device, "refinement"):
            size = dino.columns, dino.rows
            patches = [Image.fromarray(mask).resize(size, Image.Resampling.NEAREST) for mask in masks]
            carried = self._propagate(np.array(patches))
            return [
                self._cells(put(self._device, self._soft, soft / max(soft.max(), 1e-6))) for soft in carried
            ]

    def _sharpen(self, frame: Frame, mask: np.ndarray) -> np.ndarray:
        if self._edges is None or not mask.any():
            return mask
        surface = self._surface(frame)
        with stage(self._device, "edges"):
            pixels = self._to_pixels(put(self._device, self._mask, mask))
            sharp = self._cells(self._edges(surface, pixels))
            return close(sharp, 1) | (mask & ~touching(mask, sharp))  # A part that it erased stays as it was.

    def _surface(self, frame: Frame) -> Buffer:
        with stage(self._device, "surface"):
            return self._paint_surface(frame, frame.span.t_end)

    def _cells(self, image: Buffer) -> np.ndarray:
        return get(self._device, self._to_cells(image)) > 0.5


def _at_rest(flows: list[Flow]) -> bool:
    return all(flow.moving is not None and not flow.moving.any() for flow in flows)


def _covers(mask: np.ndarray, flow: Flow) -> bool:
    return flow.moving is not None and (flow.moving & ~grow(mask, 3)).sum() < 16
