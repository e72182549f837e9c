"""The DCT sharpness map, with which B-CMax tells the events that a motion brings into focus."""

import numpy as np

from evrt.device import Buffer, Device
from evrt.methods.saliency.kernels import run


class Sharpness:
    """For images of up to `capacity` pixels."""

    def __init__(self, device: Device, capacity: int) -> None:
        self._device = device
        self._layers = device.buffer(6 * capacity, np.float32)
        self._peaks = device.buffer(6, np.int32)
        self._map = device.buffer(capacity, np.float32)

    def __call__(self, image: Buffer, width: int, height: int) -> Buffer:
        """From 0 for blurred to 1 for sharpest, in the first width × height values."""
        run(self._device, "sharpness", image, width, height, self._layers, self._peaks, self._map)
        return self._map
