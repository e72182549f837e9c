"""Events over UDP in faery's format t64_x16_y16_on8, which is EVENT_DTYPE's 13 bytes with no header."""

import select
import socket
import struct
import sys
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE, Sensor
from evrt.io.live.base import Input

_LARGEST_DATAGRAM = 2**16
_BATCH_BYTES = 2**18
_SOCKET_BYTES = 2**25  # Linux grants twice net.core.rmem_max at most.
_SO_MEMINFO = 55


class UdpReceiver(Input):
    """Listens at udp://HOST:PORT, on loopback where HOST is left out. Port 0 takes any free port."""

    live = True

    def __init__(self, url: str, sensor: Sensor) -> None:
        super().__init__(url, sensor)
        try:
            parts = urlsplit(f"udp://:{url[6:]}" if url[6:].isdigit() else url)
            if parts.port is None:
                raise ValueError("it names no port")
            found = socket.getaddrinfo(parts.hostname or "127.0.0.1", parts.port, type=socket.SOCK_DGRAM)
        except (ValueError, OSError) as error:
            raise InputError(f"{url} is no address: {error}. Write udp://:PORT or udp://HOST:PORT.") from None
        family, kind, _, _, address = min(found)  # IPv4 first, where a name has both.
        self.address: tuple[Any, ...] = address
        self._socket = socket.socket(family, kind)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BYTES)
        self._socket.setblocking(False)
        self._malformed = 0

    def start(self) -> None:
        try:
            self._socket.bind(self.address)
        except OSError as error:
            raise InputError(f"Cannot listen at {self.name}: {error.strerror}. Choose another.") from error
        self.address = self._socket.getsockname()
        host, port = self.address[:2]
        self.name = f"udp://[{host}]:{port}" if ":" in host else f"udp://{host}:{port}"

    def __iter__(self) -> Iterator[np.ndarray]:
        space = memoryview(bytearray(_BATCH_BYTES + _LARGEST_DATAGRAM))
        while True:
            select.select([self._socket], [], [], 0.1)
            filled = 0
            while filled < _BATCH_BYTES:
                try:
                    size = self._socket.recv_into(space[filled:])
                except BlockingIOError:
                    break
                if size % EVENT_DTYPE.itemsize:
                    self._malformed += 1
                else:
                    filled += size
            yield np.frombuffer(bytes(space[:filled]), EVENT_DTYPE)
            if filled < _BATCH_BYTES // 16:
                time.sleep(0.0005)  # Let a few datagrams gather: each array costs the pipeline some time.

    def losses(self) -> list[str]:
        losses = []
        if self._malformed:
            losses.append(
                f"Ignored {self._malformed:,} datagrams that were not whole 13-byte events. "
                "Send faery's format t64_x16_y16_on8."
            )
        if sys.platform == "linux":
            dropped = struct.unpack("9I", self._socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 36))[8]
            if dropped:
                losses.append(
                    f"The system dropped {dropped:,} datagrams because the socket was full. "
                    "Pace the sender, or raise net.core.rmem_max."
                )
        return losses

    def close(self) -> None:
        self._socket.close()
