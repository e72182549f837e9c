"""AEDAT 2, which jAER writes, from DAVIS and DVS128 cameras."""

import re

from evrt.errors import InputError
from evrt.io.feed import Feed
from evrt.io.source import Columns, Options, Source
from evrt.io.words import Decoder

_LONGEST_HEADER_BYTES = 1 << 23  # jAER writes all its preferences there, often a megabyte.
_DVS128 = "dvs128|tmpdiff128"
_CHIPS = {
    "davis128": (128, 128),
    "davis208": (208, 192),
    "davis240|sbret": (240, 180),
    "davis346": (346, 260),
    "davis640|dvs640|dvxplorer": (640, 480),
}


def open_source(feed: Feed, options: Options) -> Source:
    most_bytes = 1 << 16
    while (start := _header_end(head := feed.head(lambda _: False, most_bytes))) > most_bytes // 2:
        if (most_bytes := most_bytes * 4) > _LONGEST_HEADER_BYTES * 2:
            raise InputError("Its AEDAT header never ends.")
    if not head.startswith(b"#!AER-DAT2"):
        version = head[9:12].decode(errors="replace")
        raise InputError(
            f"It is AEDAT {version}, and evrt reads 2 and 4. Convert it with iniVation's DV or jAER."
        )
    line = re.search(rb"^# ?AEChip: *(\S+)", head[:start], re.M)
    chip = line[1].decode(errors="replace").rpartition(".")[2] if line else ""
    stated = next((size for name, size in _CHIPS.items() if re.search(name, chip, re.I)), None)
    # A DVS128's addresses fit in 16 bits, and a DAVIS has its rows above them.
    is_narrow = len(head) > start and not any(head[start::8] + head[start + 1 :: 8])
    if re.search(_DVS128, chip, re.I) or (stated is None and is_narrow):
        return Source("AEDAT 2", lambda: Decoder("dvs128").blocks(feed.pieces(start)), (128, 128))

    def addresses() -> Columns:
        for events, progress in Decoder("davis", (1024, 512)).blocks(feed.pieces(start)):
            yield {"x": 1023 - events["x"], "y": 511 - events["y"]}, progress

    # Addresses count from the far corner, so no event can be placed until the size is known.
    source: Source = Source(
        "AEDAT 2",
        lambda: Decoder("davis", source.sensor or (0, 0)).blocks(feed.pieces(start)),
        stated,
        places=addresses,
    )
    return source


def _header_end(head: bytes) -> int:
    """The first event may start with # too, but holds a zero byte before any CR LF."""
    header = re.match(rb"#.*\n(?:#(?:[^\0\n]{3}[^\0\n]*|[^\0\n]?\r)\n|#[^\0\n]{0,2}\n(?=#))*", head)
    return header.end() if header else len(head)
