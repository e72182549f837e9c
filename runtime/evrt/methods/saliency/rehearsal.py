"""RAFT on its own, so that its engines can be built and calibrated on a machine without DINO."""

from evrt.bundle import Bundle
from evrt.device import Device
from evrt.events import Sensor
from evrt.methods.saliency import DEFAULT_WINDOW_US
from evrt.methods.saliency.flow import RaftPairs
from evrt.methods.saliency.frames import Framer
from evrt.methods.saliency.options import Options
from evrt.methods.saliency.pictures import SurfacePainter
from evrt.results import Span, Window


class RaftRehearsal:
    """Has the calls of a method and gives no windows. RAFT is fed as it is under the default options."""

    window_us = DEFAULT_WINDOW_US

    def __init__(self, device: Device, sensor: Sensor, network: Bundle) -> None:
        self._options = options = Options()
        paint = SurfacePainter(device, sensor, options.decay_us)
        self._pairs = RaftPairs(device, network, sensor, options.short_side, paint, self.window_us)
        self.reset()

    def reset(self) -> None:
        self._framer = Framer(self.window_us + 2 * self._options.decay_us, self.window_us)

    def process(self, span: Span) -> list[Window]:
        for frame in self._framer.push(span):
            self._pairs(frame)
        return []

    def flush(self) -> list[Window]:
        for frame in self._framer.flush():
            self._pairs(frame)
        return []
