"""Devices: where buffers live and steps run."""

import warnings

from evrt.device.base import Buffer, Device, Step
from evrt.device.cpu import CpuDevice
from evrt.device.cuda import CudaDevice, gpu
from evrt.errors import EvrtWarning, InputError, MissingError

__all__ = ["Buffer", "CpuDevice", "CudaDevice", "Device", "Step", "open_device"]


def open_device(name: str = "auto", threads: int | None = None, precision: str = "fp16") -> Device:
    """The device called auto, cpu or cuda. `threads` is for the CPU, and `precision` for TensorRT engines."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device '{name}': choose auto, cpu or cuda.")
    if precision not in ("fp32", "fp16", "int8"):
        raise InputError(f"Unknown precision '{precision}': choose fp32, fp16 or int8.")
    if name == "cuda" or (name == "auto" and gpu.driver_present()):
        from evrt.deploy.kernel_check import check_kernels

        try:
            device = CudaDevice(precision)
            check_kernels(device)
            return device
        except MissingError as error:
            if name == "cuda":
                raise
            warnings.warn(f"Running on the CPU. {error}", EvrtWarning, stacklevel=2)
    return CpuDevice(threads)
