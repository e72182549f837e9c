"""The RGB pictures of a time surface and of optical flow."""

import numpy as np

from evrt.device import Buffer, Device
from evrt.events import Sensor
from evrt.methods.saliency.kernels import run


class Painter:
    """Paints into buffers from `new_picture`: float32 (3, H, W), from 0 to 255."""

    def __init__(self, device: Device, sensor: Sensor) -> None:
        self._device, self._shape = device, sensor[::-1]
        self._pixels = sensor[0] * sensor[1]
        self._peak = device.buffer(1, np.int32)

    def new_picture(self) -> Buffer:
        return self._device.buffer((3, *self._shape), np.float32)

    def surface(self, surface: Buffer, picture: Buffer) -> Buffer:
        """From a signed, decaying time surface."""
        run(self._device, "colour_surface", surface, self._pixels, picture)
        return picture

    def flow(self, flow: Buffer, picture: Buffer) -> Buffer:
        """From flow (2, H, W) in any unit: hue is direction, and white is rest."""
        run(self._device, "colour_flow", flow, self._pixels, self._peak, picture)
        return picture
