"""Runs the method's ops at once. The host decides between them, so there is nothing to join."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from evrt import timing
from evrt.device import Buffer, Device
from evrt.events import opaque


def run(device: Device, op: str, *arguments: Any) -> None:
    device.kernel(op, *arguments, header="saliency")()


def put(device: Device, buffer: Buffer, values: Any) -> Buffer:
    """Fill a buffer from the host."""
    device.wait()  # An earlier upload may still be reading the host array.
    buffer.host[...] = values
    device.upload(buffer)
    return buffer


def put_events(device: Device, buffer: Buffer, events: np.ndarray) -> None:
    """Fill the start of a buffer of events."""
    device.wait()
    opaque(buffer.host)[: len(events)] = opaque(events)
    device.upload(buffer, len(events))


def constant(device: Device, values: np.ndarray) -> Buffer:
    return put(device, device.buffer(values.shape, values.dtype), values)


def get(device: Device, buffer: Buffer) -> np.ndarray:
    """A copy on the host."""
    device.download(buffer)
    device.wait()
    return buffer.host.copy()


@contextmanager
def stage(device: Device, name: str) -> Iterator[None]:
    """Report to the device's timer how long the work queued within takes."""
    with timing.stage(device.timer, name):
        yield
        device.wait()
