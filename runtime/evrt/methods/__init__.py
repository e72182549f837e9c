"""Segmentation methods. Each is a module here with a function `create`; see `create_method`."""

from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from evrt.device import Device
from evrt.device.base import Rehearsal
from evrt.errors import InputError
from evrt.events import Sensor
from evrt.results import Span, Window

METHODS = ("ownership", "saliency")


class Method(Protocol):
    """Takes spans in time order, each `window_us` long; there may be gaps of any length between them.

    A method enters `device.active()` itself. It is warmed up and reset when it is created.
    """

    window_us: int
    model_hash: str

    def process(self, span: Span) -> list[Window]:
        """The windows that this span completes: its own, or earlier ones for a method that looks ahead."""

    def flush(self) -> list[Window]:
        """The windows still held back."""

    def reset(self) -> None:
        """Forget the stream, as if newly made."""


def create_method(
    name: str,
    device: Device,
    sensor: Sensor,
    *,
    model: str | Path | None = None,
    window_us: int | None = None,
    masks: bool = False,
    **options: Any,
) -> Method:
    """Build a method. None takes the method's own default, and `options` are the method's own."""
    if name not in METHODS:
        raise InputError(f"Unknown method '{name}': choose {' or '.join(METHODS)}.")
    create = import_module(f"evrt.methods.{name}").create
    device.rehearsal = Rehearsal(
        sensor, lambda on: create(on, sensor, model=model, window_us=window_us, masks=masks, **options)
    )
    method: Method = device.rehearsal.create(device)
    return method
