"""Prophesee's RAW (EVT 2, 2.1 and 3) and DAT files."""

import re

import numpy as np

from evrt.errors import InputError
from evrt.events import Sensor
from evrt.io.feed import Feed
from evrt.io.source import CutShort, Options, Source
from evrt.io.words import Decoder

# The header need not close, and the events may start with a percent sign: a line has to look like text.
_LINE = re.compile(rb"(?:%[ \t]*\r?\n)*%[ \t]*([A-Za-z][^\x00-\x08\x0a-\x1f]{2,})\r?\n")
_SYSTEM_IDS = {(640, 480): "21 23 25 28 29 33 34 35 40 41", (1280, 720): "26 30 31 39 46 48 49 50"}
_PLUGINS = {(640, 480): "gen3", (1280, 720): "gen4|imx636|imx646", (320, 320): "genx320"}
_VERSIONS = {"2": "evt2", "20": "evt2", "21": "evt21", "3": "evt3", "30": "evt3"}
_NAMES = {"evt2": "EVT 2", "evt21": "EVT 2.1", "evt21_legacy": "EVT 2.1", "evt3": "EVT 3"}
_DAT_EVENT_TYPES = (0, 12)


def _header(head: bytes) -> tuple[dict[str, str], int]:
    """The header's values by their first word, in lower case, and where the header ends."""
    values: dict[str, str] = {}
    end = 0
    while "end" not in values and (line := _LINE.match(head, end)):
        key, _, value = line[1].decode(errors="replace").strip().lower().partition(" ")
        values[key], end = value.strip(), line.end()
    return values, end


def _is_past_header(head: bytes) -> bool:
    values, end = _header(head)
    return len(head) >= end + 2 and ("end" in values or not re.fullmatch(rb"%[\t\r -~]*", head[end:]))


def _stated_version(values: dict[str, str]) -> str | None:
    version = re.match(r"evt([\d.]+)", values.get("format", "")) or re.match(
        r"([\d.]+)", values.get("evt", "")
    )
    return version[1] if version else None


def recognises(feed: Feed) -> bool:
    """Tells these files from a table whose comments start with a percent sign."""
    head = feed.head(_is_past_header)
    values, end = _header(head)
    is_binary = re.search(rb"[\x00-\x08\x0e-\x19]", head[end : end + 256])
    return bool(_stated_version(values) or (values and is_binary))


def open_source(feed: Feed, options: Options) -> Source:
    head = feed.head(_is_past_header)
    values, start = _header(head)
    version = _stated_version(values)
    # A DAT file that was converted from RAW may have kept the line that names the RAW file's format.
    if "data" in values or (version is None and ("version" in values or "system_id" not in values)):
        name, encoding, start = "DAT", _dat_encoding(values, head[start : start + 2]), start + 2
    else:
        encoding = _raw_encoding(version, values, head[start:])
        name = f"RAW ({_NAMES[encoding]})"
    return Source(f"Prophesee {name}", lambda: Decoder(encoding).blocks(feed.pieces(start)), _sensor(values))


def _dat_encoding(values: dict[str, str], kind: bytes) -> str:
    if len(kind) < 2:
        raise CutShort("it ends in its header")
    if kind[0] not in _DAT_EVENT_TYPES or kind[1] != 8:
        raise InputError(
            f"It has a Prophesee header that names no EVT format, and as a DAT file its type is {kind[0]} "
            f"({kind[1]} bytes each), not camera events.\nUse the recording's _cd.dat or _td.dat file."
        )
    return "dat1" if values.get("version") in ("0", "1") else "dat2"


def _raw_encoding(version: str | None, values: dict[str, str], payload: bytes) -> str:
    if version is None:
        # Old files name no format. Each has word types that the other never uses.
        for encoding, word_bytes, unused in ("evt2", 4, (2, 3, 4, 5, 6, 7)), ("evt3", 2, (1, 9, 11, 13)):
            types = np.frombuffer(payload, np.uint8)[word_bytes - 1 :: word_bytes] >> 4
            if np.isin(types, unused).sum() <= len(types) // 1000:
                return encoding
        raise InputError("Its header names no format. Add a line such as `% evt 2.1` at the top of the file.")
    if not (encoding := _VERSIONS.get(version.replace(".", ""), "")):
        raise InputError(f"It is in EVT {version}. Convert it to EVT 2, 2.1 or 3 with Prophesee's tools.")
    little = "endianness=little" in values.get("format", "") or values.get("endianness") == "little"
    return "evt21_legacy" if encoding == "evt21" and not little else encoding


def _sensor(values: dict[str, str]) -> Sensor | None:
    stated = dict(re.findall(r"(width|height)=(\d+)", values.get("format", "")))
    in_format, in_lines = (f"{sides.get('width')}x{sides.get('height')}" for sides in (stated, values))
    for text in in_format, values.get("geometry", ""), in_lines:
        if size := re.fullmatch(r"(\d{1,9}) ?x ?(\d{1,9})", text):
            return int(size[1]), int(size[2])
    by_system = (sensor for sensor, ids in _SYSTEM_IDS.items() if values.get("system_id") in ids.split())
    by_plugin = (
        sensor for sensor, name in _PLUGINS.items() if re.search(name, values.get("plugin_name", ""))
    )
    return next(by_system, None) or next(by_plugin, None)
