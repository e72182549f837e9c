"""Separable linear filters on the device: every resize and blur of the method."""

import math
from collections.abc import Mapping

import numpy as np
from PIL import Image

from evrt.device import Buffer, Device
from evrt.methods.saliency.kernels import constant, run


class Filter:
    """Multiplies some axes of an array by banded matrices, each of shape (new length, old length)."""

    def __init__(
        self,
        device: Device,
        shape: tuple[int, ...],
        matrices: Mapping[int, np.ndarray],
        result: Buffer | None = None,
    ) -> None:
        self._device = device
        self._passes: list[tuple[dict[str, object], int, int, Buffer]] = []
        for axis, matrix in matrices.items():
            before, after = shape[:axis], shape[axis + 1 :]
            shape = (*before, len(matrix), *after)
            last = len(self._passes) == len(matrices) - 1
            self.result = result if result and last else device.buffer(shape, np.float32)
            self._passes.append((self._band(matrix), math.prod(before), math.prod(after), self.result))

    def __call__(self, source: Buffer) -> Buffer:
        for band, outer, inner, target in self._passes:
            run(self._device, "filter_axis", source, band, outer, inner, target)
            source = target
        return source

    def _band(self, matrix: np.ndarray) -> dict[str, object]:
        rows, columns = matrix.shape
        first, after = (matrix != 0).argmax(1), columns - (matrix != 0)[:, ::-1].argmax(1)
        taps = int((after - first).max())
        first = np.minimum(first, columns - taps)
        weights = np.take_along_axis(matrix, first[:, None] + np.arange(taps), 1)
        return {
            "first": constant(self._device, first.astype(np.int32)),
            "weights": constant(self._device, weights.astype(np.float32)),
            "rows": rows,
            "columns": columns,
            "taps": taps,
        }


class Resizer:
    """Resizes `planes` of images to `size`, which is (width, height), with the weights that Pillow uses."""

    def __init__(
        self, device: Device, planes: tuple[int, ...], size: tuple[int, int], kind: Image.Resampling
    ) -> None:
        self._device, self._kind = device, kind
        self._filters: dict[tuple[int, ...], Filter] = {}
        self.result = device.buffer((*planes, *size[::-1]), np.float32)

    def __call__(self, source: Buffer) -> Buffer:
        shape = source.host.shape
        if shape not in self._filters:
            matrices = {
                len(shape) + axis: self._matrix(shape[axis], self.result.host.shape[axis])
                for axis in (-1, -2)
            }
            self._filters[shape] = Filter(self._device, shape, matrices, self.result)
        return self._filters[shape](source)

    def _matrix(self, old: int, new: int) -> np.ndarray:
        return np.asarray(Image.fromarray(np.eye(old, dtype=np.float32)).resize((old, new), self._kind))


def gaussian(device: Device, shape: tuple[int, ...], sigma: float, axes: tuple[int, ...]) -> Filter:
    """Blurs some axes, with a weight of 1 at the centre and nothing beyond the borders."""

    def matrix(length: int) -> np.ndarray:
        distance = np.abs(np.subtract.outer(*[np.arange(length, dtype=np.float32)] * 2)) / sigma
        return np.where(distance <= 3, np.exp(-(distance**2) / 2), 0)

    return Filter(device, shape, {axis: matrix(shape[axis]) for axis in axes})
