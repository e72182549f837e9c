"""AEDAT 2, which jAER writes, from DAVIS and DVS128 cameras."""

import re

from evrt.errors import InputError
from evrt.events import Sensor
from evrt.io.feed import Feed
from evrt.io.source import Options, Source
from evrt.io.words import Decoder

_LONGEST_HEADER_BYTES = 1 << 23  # jAER writes all its preferences there, often a megabyte.
_CHIPS = {
    "dvs128|tmpdiff128": (128, 128),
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
    sensor: Sensor | None = next((size for name, size in _CHIPS.items() if re.search(name, chip, re.I)), None)
    # Addresses count from the far corner, so without the size no event can be placed.
    size = sensor or options.sensor
    if size is None:
        raise InputError(
            f"Its header names {f'the unknown chip {chip}' if chip else 'no chip'}.\n"
            "Give the size with --sensor WxH: 128x128 is read as a DVS128, and any other as a DAVIS."
        )
    encoding = "dvs128" if size == (128, 128) and "davis" not in chip.lower() else "davis"
    return Source("AEDAT 2", lambda: Decoder(encoding, size).blocks(feed.pieces(start)), sensor)


def _header_end(head: bytes) -> int:
    """The first event may start with # too, but holds a zero byte before any CR LF."""
    header = re.match(rb"#.*\n(?:#(?:[^\0\n]{3}[^\0\n]*|[^\0\n]?\r)\n|#[^\0\n]{0,2}\n(?=#))*", head)
    return header.end() if header else len(head)
