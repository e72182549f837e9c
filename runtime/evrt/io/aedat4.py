"""AEDAT 4, which iniVation's DV writes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from faery.extension import aedat

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE, join_events
from evrt.io.source import BLOCK_EVENTS, Blocks, CutShort, Options, Source, batches, choose_topic

_LARGEST_HEADER_BYTES = 1 << 24


@contextmanager
def _open_decoder(path: Path) -> Iterator[Any]:
    try:
        with aedat.Decoder(path) as decoder:
            yield decoder
    except BaseException as error:
        # A panic in faery's Rust is no Exception, and its class cannot be imported.
        if isinstance(error, RuntimeError) or type(error).__name__ == "PanicException":
            raise CutShort("a packet cannot be read") from error
        raise


def _camera_names(path: Path) -> dict[str | None, str | None]:
    """Each track's camera, from the header's XML. faery would end the process if that were damaged."""
    with path.open("rb") as file:
        file.readline()
        header = file.read(min(int.from_bytes(file.read(4), "little"), _LARGEST_HEADER_BYTES))
    start = found.start() if (found := re.search(rb"<\?xml|<dv", header)) else 0
    try:
        length = int.from_bytes(header[start - 4 : start], "little")
        description = ElementTree.fromstring(header[start : start + length].decode())
    except (ElementTree.ParseError, UnicodeError) as error:
        raise CutShort("its header cannot be read") from error
    tracks = description.iterfind("node[@name='outInfo']/node")
    return {track.get("name"): track.findtext("node[@name='info']/attr[@key='source']") for track in tracks}


def open_source(path: Path, options: Options) -> Source:
    names = _camera_names(path)
    with _open_decoder(path) as decoder:
        tracks = {
            f"{track.id}/{names.get(str(track.id)) or ''}".rstrip("/"): track
            for track in decoder.tracks()
            if track.data_type == "events"
        }
    if not tracks:
        raise InputError("This AEDAT 4 file holds no events, only frames, IMU samples or triggers.")
    topic = choose_topic(list(tracks), options.topic)
    chosen = tracks[topic]

    def packets() -> Iterator[np.ndarray]:
        with _open_decoder(path) as decoder:
            for track, packet in decoder:
                if track.id == chosen.id:
                    yield packet

    def blocks() -> Blocks:
        for batch in batches(packets(), lambda packet: len(packet) + 16, BLOCK_EVENTS // 4):
            yield (join_events(batch) if len(batch) > 1 else batch[0]).view(EVENT_DTYPE), None

    return Source("AEDAT 4", blocks, chosen.dimensions, topic=topic, topics=list(tracks))
