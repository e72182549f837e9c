"""Event Stream (.es), in its DVS and ATIS types.

Not through faery, which stops at the first event off the sensor and is silent about a cut file.
"""

import struct

from evrt.errors import InputError
from evrt.io.feed import Feed
from evrt.io.source import CutShort, Options, Source
from evrt.io.words import Decoder

_HEADER = struct.Struct("<15xBHH")
_TYPES = {0: "generic", 1: "dvs", 2: "atis", 3: "display", 4: "colour"}


def open_source(feed: Feed, options: Options) -> Source:
    head = feed.head(lambda head: len(head) >= _HEADER.size, _HEADER.size)
    if len(head) < _HEADER.size:
        raise CutShort("it ends in its header")
    number, width, height = _HEADER.unpack_from(head)
    if (kind := _TYPES.get(number, "unknown")) not in ("dvs", "atis"):
        raise InputError(
            f"This Event Stream file is of the {kind} type. Only dvs and atis hold camera events."
        )
    sensor = width, height
    return Source(
        "Event Stream", lambda: Decoder(f"es_{kind}", sensor).blocks(feed.pieces(_HEADER.size)), sensor
    )
