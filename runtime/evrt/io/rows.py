"""The rows of a text table as columns of numbers. Arrow parses them, tidied if it refuses them."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from evrt.errors import InputError
from evrt.io.table import has_events, named_columns

Types = dict[int, np.dtype | None]
"""The wanted columns, each with its likely type if known."""

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.I | re.A)
# A spreadsheet's error, such as #N/A, is a bad value and not a comment.
_COMMENT = r"(?:#(?!(?i:n/a|div/0!|name\?|null!|num!|ref!|value!))|%|//|```)[^\r\n]*"
_TRUTHS = {"true": "1", "false": "0", "on": "1", "off": "0"}
_LOOKALIKES = {"\ufeff": "", "\u00a0": " ", "\u2212": "-"}


def split_cells(line: str, delimiter: str) -> list[str]:
    """A space as the delimiter stands for any run of blanks."""
    line = re.sub(_COMMENT, "", line).replace("\0", "\ufffd").replace("\u2212", "-").strip(" \r\n")
    if delimiter == " ":
        line = re.sub(r"\s", " ", line).strip()
    cells = next(csv.reader([line[:4096].replace("\r", " ")], delimiter=delimiter, skipinitialspace=True), [])
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.lower() in _TRUTHS


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int
    """Cells in a row."""
    decimal_point: str = "."
    headings: frozenset[bytes] = frozenset()
    """The lines above the rows, which come again where files were joined."""

    def fitted(self, sample: bytes, above: list[bytes]) -> "Dialect":
        comma = rb'"-?\d+,\d+"' if self.delimiter == "," else rb"\d,\d"
        possible = (b'"' if self.delimiter == "," else b",") in sample  # Far quicker than the search.
        point = "," if possible and re.search(comma, re.sub(_COMMENT.encode(), b"", sample)) else "."
        return replace(self, decimal_point=point, headings=frozenset(self._tidy(b"".join(above))))

    def parse(self, block: bytes, types: Types, first_line: int) -> dict[int, np.ndarray]:
        """The wanted columns of whole lines."""
        if (columns := self._numbers(block, types)) is not None:
            return columns
        lines = [b"" if line in self.headings else line for line in self._tidy(block)]
        if not any(lines):
            return {index: np.empty(0, np.int64) for index in types}
        if (columns := self._numbers(b"\n".join(lines), dict.fromkeys(types))) is not None:
            return columns
        for offset, (line, written) in enumerate(zip(lines, block.splitlines(), strict=False)):
            if line and (cause := self._fault(line.decode(errors="replace"), types)):
                raise InputError(
                    f"Line {first_line + offset} {cause}: {written[:60].decode(errors='replace')!r}\n"
                    "Mend that line, or put # in front of it."
                )
        raise InputError(f"The lines from {first_line} on mix ways of writing numbers. Use one decimal sign.")

    def _numbers(self, block: bytes, types: Types) -> dict[int, np.ndarray] | None:
        names = [str(index) for index in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, quote_char=b'"' in block and '"'),
                pyarrow.csv.ConvertOptions(
                    column_types={str(i): pa.from_numpy_dtype(kind) for i, kind in types.items() if kind},
                    include_columns=[str(index) for index in types],
                    decimal_point=self.decimal_point,
                    null_values=[],
                    true_values=[],
                    false_values=[],
                ),
                memory_pool=pa.system_memory_pool(),
            )
        except pa.ArrowInvalid:
            return None
        if not all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in table.schema.types):
            return None
        columns = {index: table[str(index)].to_numpy() for index in types}
        finite = all(values.dtype.kind != "f" or np.isfinite(values).all() for values in columns.values())
        return columns if finite else None

    def _tidy(self, block: bytes) -> list[bytes]:
        """The same lines without comments, padding, spare empty cells, or words for numbers."""
        block = re.sub(_COMMENT.encode(), b"", block.lower().translate(None, b"+\x1a"))
        for written, meant in (_LOOKALIKES | _TRUTHS).items():
            block = block.replace(written.encode(), meant.encode())
        if self.delimiter != ",":
            block = block.translate(bytes.maketrans(b".,", 2 * self.decimal_point.encode()), b'"')
        if self.delimiter == " ":
            return [b" ".join(line.split()) for line in block.splitlines()]
        mark = self.delimiter.encode()
        padding = mark + b" \t"

        def trimmed(line: bytes) -> bytes:
            filled = line.rstrip(padding)
            return filled + mark * (min(line.count(mark), self.width - 1) - filled.count(mark))

        return [trimmed(line) if line.strip(padding + b'"') else b"" for line in block.splitlines()]

    def _fault(self, line: str, types: Types) -> str | None:
        cells = split_cells(line, self.delimiter)
        cells += [""] * (min(line.count(self.delimiter) + 1, self.width) - len(cells))
        if len(cells) != self.width:
            return f"has {len(cells)} value(s) where the first row has {self.width}"
        bad = [cells[index] for index in types if not _NUMBER.fullmatch(cells[index])]
        return f"has {bad[0][:30]!r} where a number belongs" if bad else None


def _dialect_of(line: str) -> Dialect | None:
    """How the line is written, if it is a row of values."""
    for delimiter in ";\t|, ":
        cells = split_cells(line, delimiter)
        values = sum(map(_is_value, cells))
        if values >= 4 and [*filter(None, cells)] == [str(index) for index in range(values)]:
            return None  # What pandas calls columns that have no names.
        if values >= 3 and 2 * values > sum(map(bool, cells)):
            return Dialect(delimiter, len(cells))
    return None


def _heading_of(line: str) -> Dialect | None:
    """How the line is written, if it names the four columns and is no comment or sentence."""
    for delimiter in ";\t|, ":
        names = split_cells(line, delimiter)
        fields = named_columns(names)[0]
        if has_events(fields) and (delimiter != " " or len(names) == len(fields)):
            return Dialect(delimiter, len(names))
    return None


def find_rows(lines: Iterable[str]) -> tuple[int, Dialect] | None:
    """The index of the table's first row, and how it is written."""
    found: list[tuple[int, str, Dialect]] = []
    heading = None
    for index, line in enumerate(lines):
        dialect = _dialect_of(line)
        if heading and (not dialect or dialect.delimiter == heading.delimiter):
            # Under a heading, any line with a value is a row, even a bad one.
            cells = split_cells(line, heading.delimiter)
            if any(map(_is_value, cells)):
                width = max(len(cells), min(heading.width, line.strip(" ").count(heading.delimiter) + 1))
                return index, replace(heading, width=width)
        if not dialect:
            heading = heading if found else _heading_of(line) or heading
        elif len(found := [*found, (index, line, dialect)]) == 2:
            break
    if len(found) == 2 and found[0][2] != found[1][2]:
        # A title can be mostly numbers too, as with a date, but it has words and is unlike the row below.
        _, line, dialect = found[0]
        if not all(_is_value(cell) for cell in split_cells(line, dialect.delimiter) if cell):
            del found[0]
    return (found[0][0], found[0][2]) if found else None
