"""Cameras, through neuromorphic-drivers."""

from collections.abc import Iterator

import numpy as np

from evrt.errors import MissingError, require
from evrt.events import EVENT_DTYPE, as_events
from evrt.io.live.base import Input


class Camera(Input):
    """Opens the camera with that serial number, or the first one found. Looking for cameras may broadcast on
    the network, so nothing else in evrt does it."""

    live = True

    def __init__(self, serial: str | None = None) -> None:
        drivers = require("neuromorphic_drivers", "io", "A camera")
        try:
            self._device = drivers.open(serial=serial, iterator_timeout=0.1)
        except RuntimeError as error:
            raise MissingError(
                f"No camera opened: {error}.\n"
                "Check the cable, and install the udev rules with neuromorphic-drivers-install-udev-rules."
            ) from error
        properties = self._device.properties()
        super().__init__(f"camera:{self._device.serial()}", (int(properties.width), int(properties.height)))
        self._overflows = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        try:
            self._device.clear_backlog(until=0)  # What came while the model loaded is no longer live.
            for _, packet in self._device:
                if packet is None or packet.polarity_events is None:
                    yield np.empty(0, EVENT_DTYPE)
                    continue
                if packet.polarity_events_overflow_indices is not None:
                    self._overflows += len(packet.polarity_events_overflow_indices)
                yield as_events(packet.polarity_events)
        except RuntimeError as error:
            raise MissingError(f"The camera stopped: {error}. Check its cable.") from error

    def losses(self) -> list[str]:
        if not self._overflows:
            return []
        return [f"The camera's driver lost events {self._overflows:,} times. Lower the camera's event rate."]

    def close(self) -> None:
        self._device.close()
