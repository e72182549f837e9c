"""Tables of events as text: CSV and its relatives, as programs, spreadsheets and people write them."""

import re
from collections.abc import Sequence

import numpy as np

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE, Sensor
from evrt.io.feed import PIECE_BYTES, Feed
from evrt.io.rows import Dialect, Types, dialect_of, split_cells
from evrt.io.source import Columns, CutShort, Options, Source
from evrt.io.table import has_events, named_columns, parse_unit, table_source, unnamed_columns

_SAMPLE_BYTES = 1 << 17
_PIPE_SAMPLE_LINES = 64
_SIZES = (
    r"^[#%\s\"]*(?P<width>\d+)[ \t,;x×\"]+(?P<height>\d+)[ \t,;\"]*\r?$",
    r"\bwidth\W{1,4}(?P<width>\d+)\b.*\bheight\W{1,4}(?P<height>\d+)",
    r"\bheight\W{1,4}(?P<height>\d+)\b.*\bwidth\W{1,4}(?P<width>\d+)",
    r"\b(?:geometry|resolution|sensor|sensor.size)\W{1,4}(?P<width>\d+) ?[x×,] ?(?P<height>\d+)",
)


def open_source(feed: Feed, options: Options) -> Source:
    head = feed.head(lambda head: head.count(b"\n") > _PIPE_SAMPLE_LINES, _SAMPLE_BYTES)
    lines = head.splitlines(keepends=True)
    above: list[str] = []
    for line in lines:
        text = line.decode("utf-8-sig", errors="replace")
        if dialect := dialect_of(text):
            break
        above.append(text)
    else:
        if not _names(above, Dialect(",", 64)):
            raise InputError(_why_not_a_table(head))
        return Source("text", lambda: iter([(np.empty(0, EVENT_DTYPE), 1.0)]), _stated_size(above))

    rows = lines[len(above) :]
    sample = b"".join(rows if rows[-1].endswith((b"\n", b"\r")) else rows[:-1] or rows)
    names = _names(above, dialect)
    dialect = dialect.fitted(sample, lines[: len(above)])
    first_line = len(above) + 1
    unit = note = None
    if names and not options.columns:
        fields, unit = named_columns(names)
        indexes = {field: names.index(name) for field, name in fields.items()}
    else:
        values = dialect.parse(sample, dict.fromkeys(range(dialect.width)), first_line)
        indexes, note = unnamed_columns(list(values.values()), options.columns)
    # The parser is quicker when told the types. A later row that does not fit them is still read.
    first = dialect.parse(sample, dict.fromkeys(indexes[field] for field in "txyp"), first_line)
    types: Types = {index: values.dtype for index, values in first.items()}
    for field in "xy":
        if first[indexes[field]].dtype.kind == "i":
            types[indexes[field]] = np.dtype(np.uint16)
    start = sum(map(len, lines[: len(above)]))

    def columns(fields: Sequence[str]) -> Columns:
        places = {field: indexes[field] for field in fields}
        wanted = {index: types.get(index) for index in places.values()}
        rest, line_number, run = b"", first_line, first
        for piece, progress in feed.pieces(start):
            piece = rest + piece
            end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            block, rest = piece[:end], piece[end:]
            if len(rest) > PIECE_BYTES:
                raise CutShort(f"line {line_number} never ends")
            if block:
                run = dialect.parse(block, wanted, line_number)
                line_number += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                yield {field: run[index] for field, index in places.items()}, progress
        # A last line with no end is whole if it has every cell, and its last cell is not a time that was cut.
        try:
            last = dialect.parse(rest, wanted, line_number)
        except InputError:
            raise CutShort("its last line is incomplete") from None
        if (time := places.get("t")) == dialect.width - 1 and (last[time][:, None] < run[time][-1:]).any():
            raise CutShort("its last line is incomplete")
        yield {field: last[index] for field, index in places.items()}, progress

    return table_source(
        "text",
        columns,
        first[indexes["t"]],
        options,
        sensor=_stated_size(above),
        stated_unit=unit or _stated_unit(above),
        has_labels="label" in indexes,
        order_note=note,
    )


def _names(lines: list[str], dialect: Dialect) -> list[str] | None:
    """The names of the columns, from the last line above the rows that has them, even in a comment."""
    for line in reversed(lines):
        line = re.sub(r"^[\s\"]*(#+|%+|//)\s*((columns|format|fields)\s*[:=]\s*)?", "", line, flags=re.I)
        # A unit in brackets belongs to the name before it, even where blanks part the names.
        line = re.sub(r" +(?=[(\[])", "", line)
        for delimiter in dict.fromkeys(f"{dialect.delimiter},; "):
            names = split_cells(line, delimiter)
            fields = named_columns(names)[0]
            if has_events(fields) and max(names.index(fields[field]) for field in "txyp") < dialect.width:
                return names
    return None


def _stated_size(lines: list[str]) -> Sensor | None:
    for pattern in _SIZES:
        if match := re.search(pattern, "".join(lines), re.I | re.S | re.M):
            return int(match["width"][:9]), int(match["height"][:9])
    return None


def _stated_unit(lines: list[str]) -> str | None:
    match = re.search(r"\btime(?:stamp)?s?(?:[ _]unit\W{1,4}| in )(\w+)", "".join(lines), re.I)
    return parse_unit(match[1]) if match else None


def _why_not_a_table(head: bytes) -> str:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "It is UTF-16 text. Save it as UTF-8."
    if head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")):
        return "It is compressed. Unpack it first."
    if b"\0" in head:
        cause = "It is not an event recording: its first bytes match no format"
    else:
        cause = "It is not an event recording: it is text, with no rows of t, x, y and p"
    return f"{cause}.\nevrt reads RAW, DAT, AEDAT 2 and 4, Event Stream, HDF5, NumPy, CSV and ROS bags."
