"""Stands in for `pycuda.driver` 2026.1."""

import ctypes
import threading
import weakref
from time import perf_counter

import numpy as np

ALIGNMENT = 256


class Driver:
    class Error(Exception):
        pass

    class MemoryError(Error):
        pass

    def __init__(self):
        self.faults = []
        self.card_name, self.capability, self.card_count = "Stand-in", (8, 7), 1
        self.free_bytes = 1 << 34
        self.round_trips = 0
        self.streams = weakref.WeakValueDictionary()
        self.allocations, self.pinned = {}, {}
        self._local, self._ready = threading.local(), False
        self.Context = _Context(self)

    def require(self, condition, rule):
        """A fault is also noted, because destructors and C callbacks swallow exceptions."""
        if not condition:
            self.faults.append(rule)
            raise AssertionError(rule)

    def contexts(self):
        return self._local.__dict__.setdefault("stack", [])

    def current(self, what):
        self.require(self.contexts(), f"{what} without a current context")

    def not_capturing(self, what):
        mine = threading.get_ident()
        self.current(what)
        self.require(all(s.capturer != mine for s in self.streams.values()), f"{what} during a capture")

    def on_device(self, address, size=1):
        self.require(_within(self.allocations, address, size), f"{size} bytes outside device memory")

    def init(self, flags=0):
        self._ready = True

    def Device(self, ordinal, /):
        self.require(self._ready, "Device before init")
        if ordinal >= self.card_count:
            raise self.Error("cuDeviceGet failed: invalid device ordinal")
        return _Card(self)

    def Stream(self, flags=0):
        self.current("Stream")
        self.require(flags == 1, "a blocking stream, whose capture any use of the default stream would void")
        return _Stream(self)

    def Event(self, flags=0):
        self.current("Event")
        return _Event(self)

    def mem_alloc(self, size, /):
        if size > self.free_bytes:
            raise self.MemoryError("cuMemAlloc failed: out of memory")
        return _Allocation(self, self.allocations, size)

    def pagelocked_zeros(self, shape, dtype, order="C", mem_flags=0):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        array = np.asarray(_Allocation(self, self.pinned, size)).view(dtype).reshape(shape)
        array.fill(0)
        return array

    def memset_d8_async(self, dest, data, size, stream=None):
        self.on_device(dest, size)
        # Freeing memory waits for the work on it, so the queue may hold on to it.
        memory = self.allocations[dest]
        stream.enqueue(lambda: memory[:size].fill(data))

    def memcpy_htod_async(self, dest, src, stream=None):
        self.memcpy(dest, self._pinned_address(src), src.nbytes, stream, [dest])

    def memcpy_dtoh_async(self, dest, src, stream=None):
        self.memcpy(self._pinned_address(dest), src, dest.nbytes, stream, [src])

    def memcpy_dtod_async(self, dest, src, size, stream=None):
        self.memcpy(dest, src, size, stream, [dest, src])

    def memcpy(self, dest, src, size, stream, device_addresses):
        for address in device_addresses:
            self.require(type(address) is int, "PyCUDA takes only a Python int for an address")
            self.on_device(address, size)
        stream.enqueue(lambda: ctypes.memmove(dest, src, size))

    def _pinned_address(self, array):
        self.require(array.flags.c_contiguous and memoryview(array), "a copy needs a contiguous buffer")
        self.require(_within(self.pinned, array.ctypes.data, array.nbytes), "a copy of pageable memory")
        return array.ctypes.data


def _within(blocks, address, size):
    return any(at <= address and address + size <= at + len(block) for at, block in list(blocks.items()))


class _Card:
    def __init__(self, driver):
        self._driver = driver

    def name(self):
        return self._driver.card_name

    def compute_capability(self):
        return self._driver.capability

    def retain_primary_context(self):
        return self._driver.Context


class _Context:
    def __init__(self, driver):
        self._driver = driver

    def push(self):
        self._driver.contexts().append(self)

    def pop(self):
        self._driver.current("pop")
        self._driver.contexts().pop()


class _Allocation:
    def __init__(self, driver, blocks, size):
        driver.not_capturing("allocating")
        driver.require(type(size) is int and size > 0, "an allocation needs a positive Python int")
        raw = np.full(size + ALIGNMENT, 0xA5, np.uint8)
        block = raw[-raw.ctypes.data % ALIGNMENT :][:size]
        self._driver, self._blocks, self._address = driver, blocks, block.ctypes.data
        self.__array_interface__ = block.__array_interface__
        blocks[self._address] = block

    def __int__(self):
        return self._address

    def __del__(self):
        self._driver.not_capturing("freeing")
        block = self._blocks.pop(self._address)
        for stream in list(self._driver.streams.values()):
            stream.keep_until_idle(block)


class _Stream:
    def __init__(self, driver):
        self._driver, self._queued, self._kept = driver, [], []
        self.handle = id(self)
        self.capturer = self.captured = None
        driver.streams[self.handle] = self

    def enqueue(self, work):
        self._driver.current("queueing work")
        (self.captured if self.capturer else self._queued).append(work)

    def keep_until_idle(self, block):
        if self._queued:
            self._kept.append(block)

    def synchronize(self):
        self._driver.not_capturing("waiting")
        self._driver.round_trips += 1
        while self._queued:
            self._queued.pop(0)()
        self._kept.clear()
        return self

    def __del__(self):
        self._driver.current("destroying a stream")


class _Event:
    def __init__(self, driver):
        self._driver, self._time = driver, None

    def record(self, stream=None):
        self._driver.not_capturing("timing")
        this = weakref.proxy(self)
        stream.enqueue(lambda: setattr(this, "_time", perf_counter()))
        return self

    def time_since(self, start, /):
        self._driver.require(self._time and start._time, "the time of an event that has not happened")
        return (self._time - start._time) * 1000

    def __del__(self):
        self._driver.current("destroying an event")
