"""The CPU device: our kernels and ONNX Runtime, working on the same memory."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from evrt import native
from evrt.bundle import Bundle
from evrt.device.base import Buffer, Device, Step
from evrt.errors import InputError

_ALIGNMENT = 64
_MOST_USEFUL_THREADS = 4  # A window's layers are too small to share among more.


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_USEFUL_THREADS)


def _free_axes(bundle: Bundle, tensors: Mapping[str, Buffer]) -> dict[str, int]:
    import onnxruntime

    # Loading a graph untouched is quicker than importing onnx to read it.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(bundle.graph, options, providers=["CPUExecutionProvider"])
    return {
        axis: size
        for tensor in session.get_inputs()
        for axis, size in zip(tensor.shape, tensors[tensor.name].host.shape, strict=True)
        if isinstance(axis, str)
    }


class CpuDevice(Device):
    name = "cpu"

    def __init__(self, threads: int | None = None, build: str | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"The number of threads is at least 1, not {threads}.")
        self.threads = threads or default_threads()
        self.build = build or native.instruction_set()
        self.description = f"cpu ({self.build}, {self.threads} thread{'s' * (self.threads > 1)})"
        self.queue = native.ffi.new("int32_t*", self.threads)

    def buffer(self, shape: int | Sequence[int], dtype: DTypeLike) -> Buffer:
        size = (math.prod(shape) if isinstance(shape, Sequence) else shape) * np.dtype(dtype).itemsize
        memory = np.zeros(size + _ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % _ALIGNMENT
        host = memory[start : start + size].view(dtype).reshape(shape)
        return Buffer(host, host.ctypes.data)

    def upload(self, buffer: Buffer, rows: int | None = None) -> None:
        """The host array is the device's memory."""

    def download(self, buffer: Buffer, rows: int | None = None) -> None:
        """The host array is the device's memory."""

    def wait(self) -> None:
        """Steps finish before they return."""

    def copy(self, target: Buffer, source: Buffer) -> Step:
        return partial(native.ffi.memmove, target.host, source.host, source.host.nbytes)

    def model(self, bundle: Bundle, tensors: Mapping[str, Buffer]) -> Step:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        # Its threads and the kernels' share the same cores, so neither may spin while the other works.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        rest = native.library("ops", self.build, "ops").evrt_rest
        try:
            # With its sizes known, ONNX Runtime folds sums and ReLUs into the convolutions.
            for axis, size in _free_axes(bundle, tensors).items():
                options.add_free_dimension_override_by_name(axis, size)
            session = onnxruntime.InferenceSession(bundle.graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"ONNX Runtime cannot load the model in {bundle.folder}: {error}") from error
        binding = session.io_binding()
        inputs = {tensor.name for tensor in session.get_inputs()}
        for name, buffer in tensors.items():
            bind = binding.bind_input if name in inputs else binding.bind_output
            bind(name, "cpu", 0, buffer.host.dtype, buffer.host.shape, buffer.address)

        def step(_alive: object = tuple(tensors.values())) -> None:
            rest()
            session.run_with_iobinding(binding)

        return step

    def join(self, stages: Mapping[str, Sequence[Step]]) -> Step:
        steps = [step for stage in stages.values() for step in stage]

        def run() -> None:
            if self.timer is None:
                for step in steps:
                    step()
                return
            for name, stage in stages.items():
                with self.timer.stage(name):
                    for step in stage:
                        step()

        return run
