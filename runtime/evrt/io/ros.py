"""Event messages in ROS bags, taken apart here since a general deserialiser makes an object an event."""

import re
import struct
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evrt.errors import InputError
from evrt.events import pack_events
from evrt.io.bags import Topic, topics_of
from evrt.io.feed import PIECE_BYTES
from evrt.io.source import Blocks, CutShort, Options, Source, batches, choose_topic
from evrt.io.words import Decoder

_PACKET_TYPE = re.compile(r"event_(camera|array)_msgs/(msg/)?Event(Packet|Array)")
_ARRAY_TYPE = re.compile(r"(dvs|dv_ros2?|prophesee_event)_msgs/(msg/)?Event(Array|Packet)")
_ENCODINGS = ("evt3", "libcaer", "libcaer_cmp", "mono")
_FIELDS = {"names": ["x", "y", "seconds", "nanoseconds", "p"], "formats": ["<u2", "<u2", "<u4", "<u4", "?"]}
_ROS1_EVENT = np.dtype(_FIELDS)  # type: ignore[call-overload]
_CDR_EVENT = np.dtype(_FIELDS | {"offsets": [0, 2, 6, 10, 14], "itemsize": 16})  # type: ignore[call-overload]


_LENGTH, _SIZES, _PACKET_START = (struct.Struct(form).unpack_from for form in ("<I", "<III", "<8xQI"))


class _Packet(NamedTuple):
    sensor: tuple[int, int]
    encoding: str
    """One of _ENCODINGS, or "ros1" or "cdr" for an array of event messages."""
    base_ns: int
    payload: bytes | memoryview


def _parse(message: bytes, cdr: bool, is_encoded: bool) -> _Packet:
    """CDR aligns each number to its size, counting from the end of its preamble. ROS 1 aligns nothing."""
    if cdr and message[:2] != b"\0\1":
        raise CutShort("a message is not little-endian CDR")
    data = memoryview(message)[4 * cdr :]
    at = 8 if cdr else 12  # Past the header's stamp,
    at += 4 + _LENGTH(data, at)[0]  # and its frame's name.
    at += -at % 4 * cdr
    height, width, count = _SIZES(data, at)
    if is_encoded:
        at += 8 + -at % 8 * cdr
        base_ns, length = _PACKET_START(data, at)
        at += 20 + length
        encoding = "big-endian " * data[at] + str(data[at - length : at], "ascii", "replace").rstrip("\0")
        at += 1 + -(at + 1) % 4 * cdr
        return _Packet((width, height), encoding, base_ns, _take(data, at + 4, *_LENGTH(data, at)))
    if not (cdr and count):
        return _Packet((width, height), "cdr" if cdr else "ros1", 0, _take(data, at + 12, 13 * count))
    # Alignment puts two bytes of padding before the stamp in every event but the first. Make them all alike.
    events = _take(data, at + 12, 16 * count - 3)
    return _Packet((width, height), "cdr", 0, b"".join([events[:4], b"\0\0", events[4:], b"\0"]))


def _take(data: memoryview, at: int, size: int) -> memoryview:
    if at + size > len(data):
        raise IndexError
    return data[at : at + size]


def _packets(parts: list[Topic]) -> Iterator[_Packet]:
    for part in parts:
        is_encoded = bool(_PACKET_TYPE.fullmatch(part.type))
        for data in part.messages():
            try:
                yield _parse(data, part.cdr, is_encoded)
            except (struct.error, IndexError):
                raise CutShort("a message is shorter than its fields") from None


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
        for batch in batches(_packets(parts), lambda packet: len(packet.payload) + 256, PIECE_BYTES // 2):
            done += len(batch)
            for _, alike in groupby(batch, attrgetter("encoding")):
                for events in _decode(list(alike), decoders):
                    yield events, min(1.0, done / total)

    kind = first.encoding if first.encoding in _ENCODINGS else parts[0].type.partition("/")[0]
    return Source(
        f"ROS {1 + parts[0].cdr} bag ({kind})",
        blocks,
        first.sensor if all(first.sensor) else None,
        topic=topic,
        topics=list(firsts_of_events),
    )
