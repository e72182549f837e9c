"""Separable linear filters on the device: every resize and blur of the method."""

import math
from collections.abc import Mapping

import numpy as np
from PIL import Image

from evrt.device import Buffer, Device
from evrt.methods.saliency.kernels import constant, run


class Filter:
    """Multiplies some axes of an array by banded matrices, each of shape (new length, old length)."""

    def __init__(self, device: Device, shape: tuple[int, ...], matrices: Mapping[int, np.ndarray]) -> None:
        self._device = device
        self._passes = []
        for axis, matrix in matrices.items():
            before, after = shape[:axis], shape[axis + 1 :]
            shape = (*before, len(matrix), *after)
            self.result = device.buffer(shape, np.float32)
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


def resizer(device: Device, shape: tuple[int, ...], size: tuple[int, int], kind: Image.Resampling) -> Filter:
    """Resizes the last two axes to `size`, which is (width, height), with the weights that Pillow uses."""

    def matrix(old: int, new: int) -> np.ndarray:
        return np.asarray(Image.fromarray(np.eye(old, dtype=np.float32)).resize((old, new), kind))

    x = len(shape) - 1
    return Filter(device, shape, {x: matrix(shape[x], size[0]), x - 1: matrix(shape[x - 1], size[1])})


def gaussian(device: Device, shape: tuple[int, ...], sigma: float) -> Filter:
    """Blurs every axis, with a weight of 1 at the centre and nothing beyond the borders."""

    def matrix(length: int) -> np.ndarray:
        distance = np.abs(np.subtract.outer(*[np.arange(length, dtype=np.float32)] * 2)) / sigma
        return np.where(distance <= 3, np.exp(-(distance**2) / 2), 0)

    return Filter(device, shape, {axis: matrix(length) for axis, length in enumerate(shape)})
