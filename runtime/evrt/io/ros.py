"""Event messages in ROS bags, taken apart here since a general deserialiser makes an object an event."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evrt.errors import InputError
from evrt.events import pack_events
from evrt.io.bags import Topic, topics_of
from evrt.io.feed import PIECE_BYTES
from evrt.io.source import Blocks, CutShort, Options, Source, choose_topic
from evrt.io.words import Decoder

_PACKET_TYPE = re.compile(r"event_(camera|array)_msgs/(msg/)?Event(Packet|Array)")
_ARRAY_TYPE = re.compile(r"(dvs|dv_ros2?|prophesee_event)_msgs/(msg/)?Event(Array|Packet)")
_ENCODINGS = ("evt3", "libcaer", "libcaer_cmp", "mono")
_FIELDS = {"names": ["x", "y", "seconds", "nanoseconds", "p"], "formats": ["<u2", "<u2", "<u4", "<u4", "?"]}
_ROS1_EVENT = np.dtype(_FIELDS)  # type: ignore[call-overload]
_CDR_EVENT = np.dtype(_FIELDS | {"offsets": [0, 2, 6, 10, 14], "itemsize": 16})  # type: ignore[call-overload]


@dataclass(frozen=True)
class _Packet:
    sensor: tuple[int, int]
    encoding: str
    """One of _ENCODINGS, or "ros1" or "cdr" for an array of event messages."""
    base_ns: int
    payload: bytes | memoryview


class _Fields:
    """Reads a message's fields in turn. CDR aligns each number, counting from the end of its preamble."""

    def __init__(self, data: bytes, cdr: bool) -> None:
        if cdr and data[:2] != b"\0\1":
            raise CutShort("a message is not little-endian CDR")
        self._data, self._cdr = memoryview(data)[4 * cdr :], cdr
        self._at = 8 if cdr else 12  # Past the header's stamp.

    def number(self, size: int) -> int:
        self._at += -self._at % size if self._cdr else 0
        return int.from_bytes(self.take(size), "little")

    def take(self, size: int) -> memoryview:
        self._at += size
        if self._at > len(self._data):
            raise CutShort("a message is shorter than its fields")
        return self._data[self._at - size : self._at]


def _parse(data: bytes, cdr: bool, is_encoded: bool) -> _Packet:
    fields = _Fields(data, cdr)
    fields.take(fields.number(4))  # The frame's name.
    height, width = fields.number(4), fields.number(4)
    if is_encoded:
        _, base_ns = fields.number(8), fields.number(8)
        encoding = str(fields.take(fields.number(4)), "ascii", "replace").rstrip("\0")
        if fields.number(1):
            encoding = f"big-endian {encoding}"
        return _Packet((width, height), encoding, base_ns, fields.take(fields.number(4)))
    count = fields.number(4)
    if not (cdr and count):
        return _Packet((width, height), "cdr" if cdr else "ros1", 0, fields.take(13 * count))
    # Alignment puts two bytes of padding before the stamp in every event but the first. Make them all alike.
    events = fields.take(16 * count - 3)
    return _Packet((width, height), "cdr", 0, b"".join([events[:4], b"\0\0", events[4:], b"\0"]))


def _packets(parts: list[Topic]) -> Iterator[_Packet]:
    for part in parts:
        is_encoded = bool(_PACKET_TYPE.fullmatch(part.type))
        for data in part.messages():
            yield _parse(data, part.cdr, is_encoded)


def _batches(packets: Iterator[_Packet]) -> Iterator[list[_Packet]]:
    """Packets are often a few hundred events, too few to be worth a call each."""
    batch: list[_Packet] = []
    size = 0
    try:
        for packet in packets:
            if batch and (size > PIECE_BYTES // 2 or packet.encoding != batch[0].encoding):
                yield batch
                batch, size = [], 0
            batch.append(packet)
            size += len(packet.payload) + 256
    except CutShort:
        yield from [batch] * bool(batch)
        raise
    yield from [batch] * bool(batch)


def _decode(batch: list[_Packet], decoders: dict[str, Decoder]) -> Iterator[np.ndarray]:
    encoding = batch[0].encoding
    if encoding in ("ros1", "cdr"):
        payload = b"".join(packet.payload for packet in batch)
        raw = np.frombuffer(payload, _CDR_EVENT if encoding == "cdr" else _ROS1_EVENT)
        t_us = raw["seconds"].astype(np.int64) * 1_000_000 + raw["nanoseconds"] // 1000
        yield pack_events(t_us, raw["x"], raw["y"], raw["p"])
    elif encoding == "evt3":
        yield from decoders[encoding].decode(b"".join(packet.payload for packet in batch))
    elif encoding in decoders:
        for packet in batch:
            decoders[encoding].start_packet(packet.base_ns)
            yield from decoders[encoding].decode(packet.payload)
    else:
        raise InputError(f"Its packets are encoded as {encoding!r}, and evrt reads {', '.join(_ENCODINGS)}.")


def open_source(path: Path, options: Options) -> Source:
    found = topics_of(path)
    streams: dict[str, list[Topic]] = {}
    for part in found:
        if part.count and (_PACKET_TYPE.fullmatch(part.type) or _ARRAY_TYPE.fullmatch(part.type)):
            streams.setdefault(part.name, []).append(part)
    firsts = {name: next(_packets(parts), None) for name, parts in streams.items()}
    firsts_of_events = {
        name: first for name, first in firsts.items() if first and first.encoding != "trigger"
    }
    if not firsts_of_events:
        contents = ", ".join(
            dict.fromkeys(f"{part.name} ({part.count} of {part.type})" for part in found[:8])
        )
        raise InputError(
            f"This bag holds no event messages, only: {contents or 'nothing'}.\n"
            "evrt reads event_camera_msgs, dvs_msgs, dv_ros_msgs and prophesee_event_msgs."
        )
    topic = choose_topic(list(firsts_of_events), options.topic)
    first, parts = firsts_of_events[topic], streams[topic]

    def blocks() -> Blocks:
        decoders = {encoding: Decoder(encoding) for encoding in _ENCODINGS}
        done, total = 0, sum(part.count for part in parts)
        for batch in _batches(_packets(parts)):
            done += len(batch)
            for events in _decode(batch, decoders):
                yield events, min(1.0, done / total)

    kind = first.encoding if first.encoding in _ENCODINGS else parts[0].type.partition("/")[0]
    return Source(
        f"ROS {1 + parts[0].cdr} bag ({kind})",
        blocks,
        first.sensor if all(first.sensor) else None,
        topic=topic,
        topics=list(firsts_of_events),
    )
