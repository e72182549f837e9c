"""Devices: where buffers live and steps run."""

from evrt.device.base import Buffer, Device, Step
from evrt.device.cpu import CpuDevice
from evrt.errors import InputError

__all__ = ["Buffer", "CpuDevice", "Device", "Step", "open_device"]


def open_device(name: str = "auto", threads: int | None = None) -> Device:
    """The device called auto, cpu or cuda."""
    if name not in ("auto", "cpu"):
        raise InputError(f"Unknown device '{name}': choose auto or cpu.")
    return CpuDevice(threads)
