"""Tables of events as text: CSV and its relatives, as programs, spreadsheets and people write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evrt.errors import InputError
from evrt.events import EVENT_DTYPE, Sensor
from evrt.io.feed import PIECE_BYTES, Feed
from evrt.io.lookahead import Lookahead
from evrt.io.rows import Dialect, find_rows, split_cells
from evrt.io.source import Columns, CutShort, Options, Source
from evrt.io.table import (
    SAMPLE_ROWS,
    counts_rows,
    fitted_sensor,
    given_columns,
    has_events,
    named_columns,
    parse_unit,
    table_source,
    unit_in,
    unnamed_columns,
)

_SAMPLE_BYTES = 1 << 17
_PIPE_SAMPLE_LINES = 64
_NARROW_TYPES = {"x": np.uint16, "y": np.uint16, "p": np.int8}
_GARBLED_MICRO = r"(?<![^\W_])\ufffd(?=s(ecs?)?\b)"  # No other unit of time has a letter outside ASCII.
_SIZES = (
    r"^[#% \t\"]*(?P<width>\d+)[ \t,;x×\"]+(?P<height>\d+)[ \t,;\"]*\r?$",
    r"\bwidth\W{1,4}(?P<width>\d+)\b.*\bheight\W{1,4}(?P<height>\d+)",
    r"\bheight\W{1,4}(?P<height>\d+)\b.*\bwidth\W{1,4}(?P<width>\d+)",
    r"\b(?:geometry|resolution|sensor|sensor.size)\W{1,4}(?P<width>\d+) ?[x×,] ?(?P<height>\d+)",
    r"\bx@(?P<width>\d+)\W+y@(?P<height>\d+)",
)


@dataclass(frozen=True)
class _Rows:
    feed: Feed
    start: int
    first_line: int
    dialect: Dialect
    indexes: dict[str, int]
    types: dict[str, np.dtype]

    def columns(self, fields: Sequence[str]) -> Columns:
        wanted = {self.indexes[field]: self.types.get(field) for field in fields}

        def parse(block: bytes) -> dict[str, np.ndarray]:
            run = self.dialect.parse(block, wanted, line)
            return {field: run[self.indexes[field]] for field in fields}

        rest, line, progress = b"", self.first_line, None
        run = parse(b"")
        for piece, progress in self.feed.pieces(self.start):
            end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            if end:
                block, rest = rest + memoryview(piece)[:end], piece[end:]
                run = parse(block)
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                yield run, progress
            elif len(rest := rest + piece) > PIECE_BYTES:
                raise CutShort(f"line {line} never ends")
        # A last line with no end is whole if it has every cell, and its last cell is not a time that was cut.
        try:
            last = parse(rest)
        except InputError:
            raise CutShort("its last line is incomplete") from None
        ends_in_time = "t" in last and self.indexes["t"] == self.dialect.width - 1
        if ends_in_time and (last["t"][:, np.newaxis] < run["t"][-1:]).any():
            raise CutShort("its last line is incomplete")
        yield last, progress


def open_source(feed: Feed, options: Options) -> Source:
    head = feed.head(lambda head: head.count(b"\n") > _PIPE_SAMPLE_LINES, _SAMPLE_BYTES)
    lines = head.splitlines(keepends=True)
    first_row, dialect = find_rows(map(_decode, lines)) or (len(lines), Dialect(",", 4))
    above = [re.sub(_GARBLED_MICRO, "µ", _decode(line)) for line in lines[:first_row]]
    rows = lines[first_row:][:SAMPLE_ROWS]
    if not rows:
        last = [line for line in above if line.strip()][-1:]
        if b"{" in head or not has_events(named_columns(_names(last, dialect))[0]):
            raise InputError(_why_not_a_table(head))
        return Source("text", lambda: iter([(np.empty(0, EVENT_DTYPE), 1.0)]), _stated_size(above))

    sample = b"".join(rows if rows[-1].endswith((b"\n", b"\r")) else rows[:-1] or rows)
    dialect = dialect.fitted(sample, lines[:first_row])
    names, unit, note = _names(above, dialect), None, None
    _check_commas(sample, dialect, first_row + 1)
    if options.columns:
        indexes, note = given_columns(options.columns, dialect.width)
        unit = unit_in(names[indexes["t"]]) if len(names) == dialect.width else None
    elif names:
        if len(names) == dialect.width - 1 and counts_rows(
            dialect.parse(sample, {0: None}, first_row + 1)[0]
        ):
            names = ["", *names]  # R gives its row numbers no heading.
        indexes, unit = _named_indexes(names)
        unit = unit or _unit_below_names(above, dialect, indexes["t"])
        if max(indexes[field] for field in "txyp") >= dialect.width:
            raise InputError(
                f"Line {first_row + 1} has {dialect.width} values for its {len(names)} named columns."
            )
    else:
        filled = [
            index for index, cell in enumerate(split_cells(_decode(rows[0]), dialect.delimiter)) if cell
        ]
        indexes, note = unnamed_columns(dialect.parse(sample, dict.fromkeys(filled), first_row + 1))
    # The parser is quicker when told the types. A later row that does not fit them is still read.
    first = dialect.parse(sample, dict.fromkeys(indexes[field] for field in "txyp"), first_row + 1)
    types = {field: first[indexes[field]].dtype for field in "txyp"}
    types |= {field: np.dtype(narrow) for field, narrow in _NARROW_TYPES.items() if types[field].kind == "i"}
    # Two numbers above the rows are not a size after all if the events say otherwise.
    if sensor := _stated_size(above):
        sensor = fitted_sensor(sensor, first[indexes["x"]], first[indexes["y"]])
    table = _Rows(feed, sum(map(len, lines[:first_row])), first_row + 1, dialect, indexes, types)
    source = table_source(
        "text",
        table.columns,
        first[indexes["t"]],
        options,
        sensor=sensor,
        stated_unit=unit or _stated_unit(above),
        has_labels=indexes.get("label", dialect.width) < dialect.width,
        order_note=note,
    )
    if not (sensor or options.sensor):
        ahead = Lookahead(source.blocks)
        source.places, source.blocks = ahead.scan, ahead.blocks
    return source


def _decode(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="replace")


def _names(lines: list[str], dialect: Dialect) -> list[str]:
    """The names of the columns, from the last line above the rows that has them, even in a comment."""
    for line in reversed(lines):
        line = re.sub(r"^[\s\"]*(#+|%+|//)\s*((columns|format|fields)\s*[:=]\s*)?", "", line, flags=re.I)
        # A unit in brackets belongs to the name before it, even where blanks part the names.
        line = re.sub(r" +(?=[(\[])", "", line)
        for delimiter in dict.fromkeys(f"{dialect.delimiter},; "):
            names = split_cells(line, delimiter)
            fields = named_columns(names)[0]
            # A sentence that mentions the fields has more words than there are columns.
            fits = len(names) == dialect.width or (
                delimiter == dialect.delimiter
                and has_events(fields)
                and (delimiter != " " or len(names) == dialect.width - 1)
            )
            if fits and len(fields) >= 2:
                return names
    return []


def _named_indexes(names: list[str]) -> tuple[dict[str, int], str | None]:
    fields, unit = named_columns(names)
    indexes = {field: names.index(name) for field, name in fields.items()}
    spare = [name for name in names if name not in fields.values()]
    times = [name for name in spare if unit_in(name) or "time" in name.lower()]
    if "t" not in fields and len(times) == 1:
        indexes["t"], unit = names.index(times[0]), unit_in(times[0])
    signs = [name for name in spare if re.search(r"pol|\bsign\b|on.?off", name, re.I)]
    if "p" not in fields and len(signs) == 1:
        indexes["p"] = names.index(signs[0])
    if missing := [field for field in "txyp" if field not in indexes]:
        raise InputError(
            f"Its columns ({', '.join(names)}) have no {' or '.join(missing)}.\n"
            "Rename them, or give their order, as in --columns t,x,y,p"
        )
    return indexes, unit


def _unit_below_names(above: list[str], dialect: Dialect, index: int) -> str | None:
    """The time's cell in a row of units, as instruments and spreadsheets put under the names."""
    cells = next(filter(None, (split_cells(line, dialect.delimiter) for line in reversed(above))), [])
    return parse_unit(cells[index].strip("[]()")) if index < len(cells) else None


def _check_commas(sample: bytes, dialect: Dialect, first_line: int) -> None:
    """Where semicolons part the cells a comma is the decimal sign. Elsewhere 5,173 can be read two ways."""
    if dialect.decimal_point == "," and dialect.delimiter != ";":
        numbers = re.findall(rb'"(-?\d+,\d+)"' if dialect.delimiter == "," else rb"-?\d+,\d+", sample)
        if all(re.fullmatch(rb"-?[1-9]\d{0,2},\d{3}", number) for number in numbers):
            raise InputError(
                f"From line {first_line} on, a comma as in {numbers[0].decode()} could mark decimals or "
                "thousands.\nWrite the numbers with a decimal point, and with nothing between thousands."
            )


def _stated_size(lines: list[str]) -> Sensor | None:
    for pattern in _SIZES:
        if match := re.search(pattern, "".join(lines), re.I | re.S | re.M):
            return int(match["width"][:9]), int(match["height"][:9])
    return None


def _stated_unit(lines: list[str]) -> str | None:
    match = re.search(r"\btime(?:stamp)?s?(?:[ _]units?\W{1,4}|(?: is| are)? in )(\w+)", "".join(lines), re.I)
    return parse_unit(match[1]) if match else None


def _why_not_a_table(head: bytes) -> str:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "It is UTF-16 text. Save it as UTF-8."
    if head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")):
        return "It is compressed. Unpack it first."
    if head.startswith(b"MATLAB"):
        return "It is a MATLAB file of the older kind. Save t, x, y and p with -v7.3, which writes HDF5."
    if b"\0" in head:
        cause = "It is not an event recording: its first bytes match no format"
    else:
        cause = "It is not an event recording: it is text, with no rows of t, x, y and p"
    return f"{cause}.\nevrt reads RAW, DAT, AEDAT 2 and 4, Event Stream, HDF5, NumPy, CSV and ROS bags."
