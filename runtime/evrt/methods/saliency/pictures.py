"""The RGB pictures that the networks look at: float32 (3, H, W), from 0 to 255."""

import numpy as np

from evrt import cmax
from evrt.device import Buffer, Device
from evrt.events import EVENT_DTYPE, Sensor
from evrt.methods.saliency.frames import Frame
from evrt.methods.saliency.kernels import put_events, run


class SurfacePainter:
    """Paints the time surface: an event's colour fades to grey over twice `decay_us`."""

    def __init__(self, device: Device, sensor: Sensor, decay_us: int) -> None:
        self._device, self._sensor, self._decay_us = device, sensor, decay_us
        self._events = device.buffer(1024, EVENT_DTYPE)
        self._surface = device.buffer(sensor[::-1], np.float32)
        self._picture = device.buffer((3, *sensor[::-1]), np.float32)

    def __call__(self, frame: Frame, t: int) -> Buffer:
        device, t_first = self._device, t - 2 * self._decay_us
        events = frame.events(t_first, t)
        if len(events) > len(self._events.host):
            device.wait()
            self._events = device.buffer(2 * len(events), EVENT_DTYPE)
        put_events(device, self._events, events)
        stretch = cmax.event_run(self._events, events["t"], self._sensor)
        stretch |= {"t_first": t_first, "duration": t - t_first}
        device.kernel("time_surface", stretch, self._decay_us, self._surface)()
        run(device, "colour_surface", self._surface, self._surface.host.size, self._picture)
        return self._picture


class FlowPainter:
    """Paints flow (2, H, W) in any unit: hue is direction, and white is rest."""

    def __init__(self, device: Device, shape: tuple[int, ...]) -> None:
        self._device, self._pixels = device, shape[0] * shape[1]
        self._peak = device.buffer(1, np.int32)
        self._picture = device.buffer((3, *shape), np.float32)

    def __call__(self, flow: Buffer) -> Buffer:
        run(self._device, "colour_flow", flow, self._pixels, self._peak, self._picture)
        return self._picture
