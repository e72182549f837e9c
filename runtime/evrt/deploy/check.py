"""Compares an engine with ONNX Runtime. TensorRT has been known to build engines that are silently wrong."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from evrt.bundle import Bundle, Shapes
from evrt.deploy.samples import Feed
from evrt.device.base import Buffer, Device, Step
from evrt.device.cpu import CpuDevice

WINDOWS = 8
TOLERANCE = {"fp32": 0.005, "fp16": 0.05, "int8": 0.35}
"""Of an output's root-mean-square error, over its standard deviation. A constant output scores 1 or more."""

Bind = Callable[[Mapping[str, Buffer]], Step]


def worst_error(
    device: Device, bind: Bind, bundle: Bundle, shapes: Shapes, feeds: Sequence[Feed]
) -> tuple[float, str]:
    """The largest error of any output, and that output's name. One that is not finite scores infinity."""
    cpu = CpuDevice()
    squares: dict[str, np.ndarray] = {}
    for found, wanted in zip(
        _play(device, bind, bundle, shapes, feeds),
        _play(cpu, partial(cpu.model, bundle), bundle, shapes, feeds),
        strict=True,
    ):
        for name, values in wanted.items():
            exact = values.astype(np.float64)
            spread = exact.var() + 1e-4 * np.mean(exact**2) + 1e-12  # The floor is for a constant output.
            squares[name] = squares.get(name, 0) + np.array([np.mean((found[name] - exact) ** 2), spread])
    errors = {name: np.sqrt(error / spread) for name, (error, spread) in squares.items()}
    return max((float(error) if np.isfinite(error) else np.inf, name) for name, error in errors.items())


def _play(
    device: Device, bind: Bind, bundle: Bundle, shapes: Shapes, feeds: Sequence[Feed]
) -> Iterator[Feed]:
    """Each window's outputs, run as a method would: joined, and with its own recurrent state."""
    tensors = {name: device.buffer(shape, np.float32) for name, shape in shapes.items()}
    outputs = {name: buffer for name, buffer in tensors.items() if name not in feeds[0]}
    carry = [device.copy(tensors[name], tensors[source]) for name, source in bundle.state.items()]
    run = device.join({"check": [bind(tensors), *carry]})
    for feed in feeds:
        for name in feed.keys() - bundle.state.keys():
            tensors[name].host[...] = feed[name]
            device.upload(tensors[name])
        run()
        for buffer in outputs.values():
            device.download(buffer)
        device.wait()
        yield {name: buffer.host for name, buffer in outputs.items()}
