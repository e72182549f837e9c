"""Stands in for libevrt_ops_cuda.so. Every function takes its C signature from the real header."""

import threading
from functools import cache

from evrt import native
from evrt.native import ffi

_cpu_library = native.library


class Kernels:
    def __init__(self, driver):
        self._driver, self._graphs = driver, {}
        self.probe_status = self.capture_status = self.launch_status = 0
        self.launches, self.ranges = 0, []
        self._text = ffi.new("char[]", b"the stand-in was told to fail")
        self._one_thread = ffi.new("int32_t*", 1)
        self.function = cache(self._function)

    def declared_by(self, header):
        kernels, cpu = self, _cpu_library("ops", None, header)

        class Library:
            def __getattr__(self, name):
                return kernels.function(cpu, name)

        return Library()

    def _function(self, cpu, name):
        signature, _ = ffi._parser._declarations[f"function {name}"]
        with ffi._lock:
            kind = ffi._get_cached_btype(signature)
        if not hasattr(self, name) and kind.args[:1] != (ffi.typeof("void*"),):
            return getattr(cpu, name)  # It takes no queue, so it is host code in the CUDA library too.
        body = getattr(self, name, None) or self._op(getattr(cpu, name))
        return ffi.callback(kind, body, onerror=lambda _, error, __: self._driver.faults.append(repr(error)))

    def _stream(self, queue):
        return self._driver.streams[_address(queue)]

    def _op(self, function):
        def launch(queue, *arguments):
            frozen = [self._freeze(argument) for argument in arguments]
            self._stream(queue).enqueue(lambda: function(self._one_thread, *frozen))
            return 0

        return launch

    def _freeze(self, value):
        """A launch copies its arguments. Every pointer among them must be to device memory."""
        kind = ffi.typeof(value) if isinstance(value, ffi.CData) else None
        if kind and kind.kind == "struct":
            return {name: self._freeze(getattr(value, name)) for name, _ in kind.fields}
        if kind and kind.kind == "array":
            return [self._freeze(item) for item in value]
        if kind and value:
            self._driver.on_device(_address(value))
        return value

    def evrt_probe(self, stream):
        self._driver.current("probing")
        return self.probe_status

    def evrt_error_text(self, status):
        return self._text

    def evrt_capture_begin(self, queue):
        self._driver.not_capturing("beginning a capture")
        stream = self._stream(queue)
        stream.capturer, stream.captured = threading.get_ident(), []
        return 0

    def evrt_capture_end(self, queue, graph):
        stream = self._stream(queue)
        self._driver.require(stream.capturer == threading.get_ident(), "ending a capture that is not ours")
        work, stream.capturer, stream.captured = stream.captured, None, None
        if not self.capture_status:
            self._graphs[id(work)], graph[0] = work, ffi.cast("void*", id(work))
        return self.capture_status

    def evrt_graph_launch(self, queue, graph):
        self._driver.not_capturing("launching a graph")
        self.launches += 1
        for work in self._graphs[_address(graph)]:
            self._stream(queue).enqueue(work)
        return self.launch_status

    def evrt_graph_destroy(self, graph):
        self._driver.current("destroying a graph")
        del self._graphs[_address(graph)]

    def evrt_range_push(self, name):
        self.ranges.append(ffi.string(name).decode())

    def evrt_range_pop(self):
        self.ranges.append(None)


def _address(pointer):
    return int(ffi.cast("uintptr_t", pointer))
