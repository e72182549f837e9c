"""Stands in for `tensorrt` 10.3. An engine is its ONNX graph, and ONNX Runtime runs it."""

import ctypes
import enum
from types import ModuleType, SimpleNamespace

import numpy as np
import onnxruntime

from fake_cuda.driver import ALIGNMENT

_MAGIC = b"stand-in engine"


def make_tensorrt(driver):
    """The module. Tests set `spoil(graph, output)`, `refuse(call, graph)` and `stale`, and read `builds`."""
    trt = ModuleType("tensorrt")
    trt.__version__, trt.builds, trt.timings_seen = "10.3.0", [], []
    trt.spoil, trt.refuse, trt.stale = lambda graph, output: output, lambda call, graph: False, set()
    trt.NetworkDefinitionCreationFlag = enum.IntEnum("Flag", {"STRONGLY_TYPED": 1})
    trt.BuilderFlag = enum.IntEnum("BuilderFlag", {"TF32": 6})
    trt.nptype = {"tensor(float)": np.float32}.__getitem__

    def public(kind):
        setattr(trt, kind.__name__, kind)
        return kind

    def refused(logger, call, graph):
        if refuses := trt.refuse(call, graph):
            logger.log(ILogger.ERROR, f"{call} was\nrefused")
        return refuses

    @public
    class ILogger:
        ERROR, INFO = 1, 3

    @public
    class IProgressMonitor:
        pass

    @public
    class ITimingCache:
        content = b""

        def serialize(self):
            return memoryview(self.content)

    @public
    class IBuilderConfig:
        progress_monitor, timings, flags = None, None, frozenset(trt.BuilderFlag)

        def clear_flag(self, flag):
            self.flags -= {flag}

        def create_timing_cache(self, serialized_timing_cache):
            cache = ITimingCache()
            cache.content = serialized_timing_cache
            return cache

        def set_timing_cache(self, cache, ignore_mismatch):
            self.timings = None if cache.content and trt.refuse("set_timing_cache", b"") else cache
            return self.timings is not None

    @public
    class OnnxParser:
        def __init__(self, network, logger):
            self._network = network

        def parse(self, model, path=None):
            self._network.graph = model
            return True

    @public
    class Builder:
        def __init__(self, logger):
            if refused(logger, "Builder", b""):
                raise TypeError("pybind11::init(): factory function returned nullptr")
            self._logger = logger

        def create_network(self, flags=0):
            driver.require(flags == 2, "a network that is not strongly typed")
            return SimpleNamespace()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            driver.require(not config.flags, "TF32 was left on")
            monitor = config.progress_monitor
            monitor.phase_start("Timing [tactics]", None, 1)
            self._logger.log(ILogger.INFO, "chatter")
            if refused(self._logger, "build", network.graph) or not monitor.step_complete("Timing", 0):
                return None
            monitor.phase_finish("Timing")
            trt.builds.append(network.graph)
            trt.timings_seen.append(config.timings.content)
            config.timings.content += b"+"
            return memoryview(_MAGIC + len(trt.builds).to_bytes(4, "little") + network.graph)

    @public
    class Runtime:
        def __init__(self, logger):
            driver.current("Runtime")
            self.logger, self.engines = logger, 0

        def deserialize_cuda_engine(self, serialized_engine):
            driver.not_capturing("loading an engine")
            driver.require(serialized_engine.startswith(_MAGIC), "a damaged engine reached TensorRT")
            if serialized_engine in trt.stale:
                return None
            return ICudaEngine(self.__dict__, serialized_engine[len(_MAGIC) + 4 :])

        def __del__(self):
            driver.require(not self.engines, "a runtime was destroyed before its engine")

    @public
    class ICudaEngine:
        def __init__(self, runtime, graph):
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 3
            self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            self.tensors = {
                one.name: one for one in (*self.session.get_inputs(), *self.session.get_outputs())
            }
            self.num_io_tensors, self.graph, self.contexts, self.runtime = (
                len(self.tensors),
                graph,
                0,
                runtime,
            )
            runtime["engines"] += 1

        def get_tensor_name(self, index):
            return list(self.tensors)[index]

        def get_tensor_shape(self, name):
            return self.tensors[name].shape

        def get_tensor_dtype(self, name):
            return self.tensors[name].type

        def create_execution_context(self):
            driver.not_capturing("making an execution context")
            return IExecutionContext(self.__dict__)

        def __del__(self):
            driver.not_capturing("destroying an engine")
            driver.require(not self.contexts, "an engine was destroyed before its context")
            self.runtime["engines"] -= 1

    @public
    class IExecutionContext:
        def __init__(self, engine):
            self._engine, self._arrays, self._enqueued = engine, {}, False
            engine["contexts"] += 1

        def set_tensor_address(self, name, memory):
            shape = self._engine["tensors"][name].shape
            driver.on_device(memory, 4 * int(np.prod(shape)))
            pointer = ctypes.cast(memory, ctypes.POINTER(ctypes.c_float))
            self._arrays[name] = np.ctypeslib.as_array(pointer, shape)
            return memory % ALIGNMENT == 0

        def execute_async_v3(self, stream_handle):
            stream, arrays = driver.streams[stream_handle], dict(self._arrays)
            session, graph = self._engine["session"], self._engine["graph"]
            driver.require(arrays.keys() == self._engine["tensors"].keys(), "a tensor has no address")
            driver.require(self._enqueued or not stream.capturer, "a capture before the first enqueue")
            if refused(self._engine["runtime"]["logger"], "capture" if stream.capturer else "run", graph):
                return False

            def run():
                found = session.run(None, {one.name: arrays[one.name] for one in session.get_inputs()})
                for one, values in zip(session.get_outputs(), found, strict=True):
                    arrays[one.name][...] = trt.spoil(graph, values)

            stream.enqueue(run)
            self._enqueued = True
            return True

        def __del__(self):
            driver.not_capturing("destroying an execution context")
            self._engine["contexts"] -= 1

    return trt
