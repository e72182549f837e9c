"""Tables of events as text: CSV and its relatives, as programs, spreadsheets and people write them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from evrt.errors import InputError
from evrt.events import Sensor
from evrt.io.source import CutShort, Options, Source
from evrt.io.table import Columns, has_events, named_columns, table_source, unnamed_columns

_BLOCK_BYTES = 1 << 19
_HEAD_BYTES = 1 << 18
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.I)
_TRUTHS = {"true": "1", "on": "1", "false": "0", "off": "0"}
_COMMENT = re.compile(r"(#|%|//).*")
_SIZES = (
    re.compile(r"^\W*(\d+)[\s,;x×]+(\d+)[\s,;\"]*$"),
    re.compile(r"\bwidth\W{1,4}(\d+)\b.*\bheight\W{1,4}(\d+)", re.I | re.S),
    re.compile(r"\b(?:geometry|resolution|sensor|size)\W{1,4}(\d+) ?[x×,] ?(\d+)", re.I),
)


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    """A space stands for any run of blanks."""
    decimal_point: str
    width: int
    """Cells in a row."""

    def cells(self, line: str) -> list[str]:
        line = _COMMENT.sub("", line).strip("\ufeff\x1a \r\n")
        if self.delimiter == " ":
            return line.replace('"', "").split()
        cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True), [])
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.lower() in _TRUTHS


def _dialect_of(line: str) -> _Dialect | None:
    """How the line is written, if it is a row of values."""
    for delimiter in ";\t|, ":
        cells = _Dialect(delimiter, ".", 0).cells(line)
        if sum(map(_is_value, cells)) >= 4 or (len(cells) == 3 and all(map(_is_value, cells))):
            return _Dialect(delimiter, ".", len(cells))
    return None


def _header(lines: list[str], dialect: _Dialect) -> list[str] | None:
    """The names of the columns, from the last line above the rows that has them, even in a comment."""
    for line in reversed(lines):
        line = re.sub(r"^[\s\"]*(#+|%+|//)\s*((columns|format|fields)\s*[:=]\s*)?", "", line, flags=re.I)
        # A unit in brackets belongs to the name before it, even where blanks part the names.
        line = re.sub(r" +(?=[(\[])", "", line)
        for delimiter in dict.fromkeys(f"{dialect.delimiter},; "):
            names = _Dialect(delimiter, ".", 0).cells(line)
            fields = named_columns(names)[0]
            if has_events(fields) and max(names.index(fields[field]) for field in "txyp") < dialect.width:
                return names
    return None


def _stated_size(lines: list[str]) -> Sensor | None:
    for pattern, text in [
        *((_SIZES[0], line) for line in lines),
        *((size, "".join(lines)) for size in _SIZES[1:]),
    ]:
        if match := pattern.search(text):
            return int(match[1]), int(match[2])
    return None


class _Table:
    """The rows of a text file. Arrow parses them; rows that it refuses are tidied first."""

    def __init__(self, path: Path, start: int, dialect: _Dialect, names: list[str] | None) -> None:
        self._path, self._start, self._dialect, self._names = path, start, dialect, names

    def runs(self, types: dict[int, pa.DataType]) -> Iterator[tuple[dict[int, np.ndarray], float]]:
        size = self._path.stat().st_size
        with self._path.open("rb") as file:
            position = file.seek(self._start)
            while block := file.read(_BLOCK_BYTES):
                last = position + len(block) >= size
                end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
                if not end and not last:
                    raise InputError(f"Line {self._line_number(position)} never ends: this is not a table.")
                if end:
                    yield self.parse(block[:end], position, types), (position + end) / size
                if last:
                    yield from self._unended_row(block[:end], block[end:], position + end, types)
                    return
                position = file.seek(position + end)

    def _unended_row(
        self, before: bytes, row: bytes, position: int, types: dict[int, pa.DataType]
    ) -> Iterator[tuple[dict[int, np.ndarray], float]]:
        """A last line with no line end is whole if it has every cell, and its time was not cut."""
        try:
            values = self.parse(row, position, types)
        except InputError:
            raise CutShort("its last line is incomplete") from None
        time = next(iter(types))
        if time == self._dialect.width - 1 and len(values[time]) and before:
            earlier = self.parse(before, position - len(before), types)[time]
            if len(earlier) and values[time][0] < earlier[-1]:
                raise CutShort("its last line is incomplete")
        yield values, 1.0

    def parse(self, block: bytes, position: int, types: dict[int, pa.DataType]) -> dict[int, np.ndarray]:
        try:
            return self._arrow(block, self._dialect, types)
        except pa.ArrowInvalid:
            rows = list(self._tidy_rows(block, position, list(types)))
        if not rows:
            return {index: np.empty(0, np.int64) for index in types}
        tidy, dialect = "\n".join(rows).encode(), _Dialect(",", ".", len(types))
        columns = self._arrow(tidy, dialect, dict.fromkeys(range(len(types))))
        return dict(zip(types, columns.values(), strict=True))

    @staticmethod
    def _arrow(block: bytes, dialect: _Dialect, types: dict[int, pa.DataType]) -> dict[int, np.ndarray]:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(block) + 1,
                column_names=[str(i) for i in range(dialect.width)],
            ),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types={str(index): kind for index, kind in types.items() if kind},
                include_columns=[str(index) for index in types],
                decimal_point=dialect.decimal_point,
                null_values=[],
            ),
            memory_pool=pa.system_memory_pool(),
        )
        return {index: table[str(index)].to_numpy() for index in types}

    def _tidy_rows(self, block: bytes, position: int, indexes: list[int]) -> Iterator[str]:
        dialect = self._dialect
        for offset, line in enumerate(block.splitlines()):
            cells = dialect.cells(line.decode(errors="replace"))
            if not cells or cells == self._names:
                continue
            wanted = [
                _TRUTHS.get(cells[index].lower(), cells[index]) for index in indexes if index < len(cells)
            ]
            if len(wanted) < len(indexes) or len(cells) > max(dialect.width, len(self._names or ())):
                cause = f"has {len(cells)} value(s) where others have {dialect.width}"
            elif bad := [cell for cell in wanted if not _NUMBER.fullmatch(cell)]:
                cause = f"has {bad[0][:30]!r} where a number belongs"
            else:
                yield ",".join(cell.replace(",", ".").lstrip("+") for cell in wanted)
                continue
            raise InputError(
                f"Line {self._line_number(position) + offset} {cause}: {line[:60].decode(errors='replace')!r}\n"
                "Mend that line, or put # in front of it."
            )

    def _line_number(self, position: int) -> int:
        with self._path.open("rb") as file:
            sizes = [_BLOCK_BYTES] * (position // _BLOCK_BYTES) + [position % _BLOCK_BYTES]
            return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def open_source(path: Path, options: Options) -> Source:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    raw_lines = head.splitlines(keepends=True)
    above: list[str] = []
    dialect = None
    for raw_line in raw_lines:
        line = raw_line.decode("utf-8-sig", errors="replace")
        if dialect := _dialect_of(line):
            break
        above.append(line)
    start = sum(map(len, raw_lines[: len(above)]))
    names = _header(above, dialect or _Dialect(",", ".", 64))
    if dialect is None:
        raise InputError("It is not an event recording.")
    sample = b"".join(raw_lines[len(above) : -1] or raw_lines[len(above) :])
    if dialect.delimiter != "," and re.search(rb"\d,\d", sample):
        dialect = _Dialect(dialect.delimiter, ",", dialect.width)
    table = _Table(path, start, dialect, names)
    unit = note = None
    if names and not options.columns:
        fields, unit = named_columns(names)
        indexes = {field: names.index(name) for field, name in fields.items()}
    else:
        values = table.parse(sample, start, dict.fromkeys(range(dialect.width), pa.float64()))
        indexes, note = unnamed_columns(list(values.values()), options.columns)
    first = table.parse(sample, start, {indexes[field]: None for field in "txyp"})
    types = {index: pa.from_numpy_dtype(values.dtype) for index, values in first.items()}

    def columns(with_labels: bool) -> Columns:
        wanted = types | ({indexes["label"]: pa.int32()} if with_labels else {})
        for run, progress in table.runs(wanted):
            yield {field: run[index] for field, index in indexes.items() if index in run}, progress

    return table_source(
        "text",
        columns,
        options,
        sensor=_stated_size(above),
        stated_unit=unit,
        has_labels="label" in indexes,
        order_note=note,
        sample_times=first[indexes["t"]],
    )
