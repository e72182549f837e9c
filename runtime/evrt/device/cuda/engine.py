"""A TensorRT engine on the GPU. TensorRT reports failure as None or False, so every result is checked."""

from collections.abc import Mapping

import numpy as np

from evrt.deploy.tensorrt import TensorRT
from evrt.device.base import Buffer, Step
from evrt.device.cuda.gpu import Gpu, Held


class Engine:
    def __init__(self, gpu: Gpu, tensorrt: TensorRT, plan: bytes, stream_handle: int) -> None:
        self._gpu, self._tensorrt, self._stream_handle = gpu, tensorrt, stream_handle
        held = self._held = Held(gpu, runtime=tensorrt.module.Runtime(tensorrt.logger))
        held["engine"] = tensorrt.need(held["runtime"].deserialize_cuda_engine(plan), "load the engine")

    def bind(self, tensors: Mapping[str, Buffer]) -> Step:
        """A step that runs the engine straight on these buffers."""
        need = self._tensorrt.need
        held = Held(self._gpu, buffers=tuple(tensors.values()), parent=self._held)
        held["context"] = need(self._held["engine"].create_execution_context(), "prepare the engine")
        for name, (shape, dtype) in self._layout().items():
            host = tensors[name].host if name in tensors else None
            fits = host is not None and (host.shape, host.dtype) == (shape, dtype)
            need(fits, f"bind {name}, which needs a {dtype} buffer of shape {shape}")
            need(held["context"].set_tensor_address(name, tensors[name].address), f"bind {name}")
        return lambda: need(held["context"].execute_async_v3(self._stream_handle), "run the engine")

    def _layout(self) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        engine, nptype = self._held["engine"], self._tensorrt.module.nptype
        return {
            name: (tuple(engine.get_tensor_shape(name)), np.dtype(nptype(engine.get_tensor_dtype(name))))
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
        }
