"""A CSV file as people and spreadsheets save it."""

import csv
import dataclasses
import io
import itertools
import math
import pathlib
import re
import statistics
from collections.abc import Collection, Iterator, Sequence

from rlf_jax.data.formats import contents
from rlf_jax.errors import UserError

_DELIMITERS = ",;\t|"
_UNCLOSED = 'a quote (") opens in this row and does not close in it'


@dataclasses.dataclass(frozen=True)
class Row:
    """Cells by lower-case column name. `where` names the file and the line.

    `width` counts the cells as they were typed, and `delimiter` is what divided them.
    """

    where: str
    cells: dict[str, str]
    width: int
    delimiter: str

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise UserError(f"{self.where}: the {column} is empty")
        if "\n" in self.cells[column]:
            raise UserError(f"{self.where}: {_UNCLOSED}")
        return self.cells[column]

    def number(self, column: str) -> float:
        typed = self.text(column)
        plain = typed.removesuffix("°").replace("\N{MINUS SIGN}", "-")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise UserError(f"{self.where}: the {column} {typed!r} is not a finite number")
        return value


def read_rows(file: pathlib.Path, required: Collection[str]) -> list[Row]:
    """The non-blank rows below the header, which is the first line with the required columns."""
    lines = io.StringIO(contents.read_text(file)).readlines()
    start, delimiter, header = _find_header(file, lines, required)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f"{file}: the column {repeated[0]!r} appears twice")
    rows = []
    for where, record in _records(file, lines, start + 1, delimiter, len(header)):
        cells = _stripped(record)
        if any(cells[len(header) :]):
            raise UserError(
                f"{where}: {len(cells)} cells under {len(header)} columns; "
                f"put quotes around any value that holds {delimiter!r}"
            )
        if any(cells) and _names(cells) != header:
            cells += [""] * (len(header) - len(cells))
            rows.append(Row(where, dict(zip(header, cells, strict=False)), len(record), delimiter))
    if not rows:
        raise UserError(f"{file} has no rows below its header")
    return rows


def split_numbers(rows: Sequence[Row], columns: Collection[str]) -> list[str]:
    """The rows in which an unquoted decimal comma, as in 22,5, seems to have made two cells.

    Such a row has digits further right than most rows go, or in a column of words.
    """
    names = list(rows[0].cells)
    pairs = [pair for pair in itertools.pairwise(names) if pair[0] in columns]
    if rows[0].delimiter != ",":
        return []
    reaches = [max(i for i, cell in enumerate(row.cells.values()) if cell) for row in rows]
    usual_reach = statistics.median_low(reaches)
    usual_width = max(len(names), statistics.median_low(row.width for row in rows))
    labels = {name for _, name in pairs if not all(row.cells[name].isdigit() for row in rows)}
    labels -= set(columns)
    return [
        f"{row.where}: {row.cells[whole]},{row.cells[rest]}"
        for row, reach in zip(rows, reaches, strict=True)
        for whole, rest in pairs
        if row.cells[whole].lstrip("-+\N{MINUS SIGN}").isdigit() and row.cells[rest].isdigit()
        if (reach > usual_reach and row.cells[names[reach]].isdigit())
        or row.width > usual_width
        or rest in labels
    ]


def _records(
    file: pathlib.Path, lines: list[str], start: int, delimiter: str, width: int
) -> Iterator[tuple[str, list[str]]]:
    """Where each record begins, and its cells. A cell may span lines, but not swallow rows."""
    # A blank row at the end is swallowed by a quote that the last row leaves open.
    reader = csv.reader(
        [*lines[start:], "\n", width * delimiter], delimiter=delimiter, skipinitialspace=True
    )
    where = f"{file}, line {start + 1}"
    try:
        for record in reader:
            if any("\n" in cell and cell.count(delimiter) >= width - 1 for cell in record):
                raise UserError(f"{where}: {_UNCLOSED}")
            yield where, record
            where = f"{file}, line {start + 1 + reader.line_num}"
    except csv.Error as error:
        raise UserError(f"{where}: a cell is too long, or {_UNCLOSED}") from error


def _find_header(
    file: pathlib.Path, lines: list[str], required: Collection[str]
) -> tuple[int, str, list[str]]:
    for start, line in enumerate(lines):
        if len(line) > csv.field_size_limit():
            break
        for delimiter in _DELIMITERS:
            header = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            if set(required) <= set(header):
                return start, delimiter, header
    raise UserError(f"{file} has no header row with the columns {' and '.join(required)}")


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    """Column names in lower case, without a trailing "(degrees)"."""
    return [re.sub(r"\s*\((deg|degrees|°)\)$", "", cell.lower()) for cell in _stripped(cells)]
