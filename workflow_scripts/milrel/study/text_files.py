"""Reading the text files that people write: any text, and tables as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from milrel.errors import InputError
from milrel.study.spelling import listing

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 30


class Record(NamedTuple):
    line: int
    cells: dict[str, str]  # by column; every column is present, and no cell has outer spaces


class Table(NamedTuple):
    header_line: int
    columns: tuple[str, ...]  # in lower case, with underscores for spaces and hyphens
    records: list[Record]
    problems: list[str]  # of the rows that are not among `records`


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: is larger than the limit of {max_bytes // 1_000_000} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f'{path}: is not UTF-8 text; save it in that encoding (in a spreadsheet, as "CSV UTF-8")'
        ) from error


def split_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is not closed properly ({error})") from error


def read_table(path: Path, known: Collection[str]) -> Table:
    """Read a table whose header is the line that names most of the `known` columns."""
    text = read_text(path)
    header_line, separator = _find_header(path, text, known)
    # Blanking the title lines keeps the line numbers, and any stray quotation mark out of the way.
    body = "\n" * (header_line - 1) + text.split("\n", header_line - 1)[-1]
    rows = list(islice(split_rows(path, body, separator), MAX_ROWS + 2))
    if len(rows) > MAX_ROWS + 1:
        raise InputError(f"{path}: has more rows than the limit of {MAX_ROWS:,}")

    header = rows[0][1]
    columns = [_column_name(cell) for cell in header]
    while not columns[-1]:
        columns.pop()
    if repeated := [name for name in known if columns.count(name) > 1]:
        raise InputError(f"{path}, line {header_line}: more than one column is named {listing(repeated)}")

    table = Table(header_line, tuple(columns), [], [])
    for line, cells in rows[1:]:
        if any(cells[len(columns) :]):
            table.problems.append(
                f"{path}, line {line}: has {len(cells)} cells for {len(columns)} columns; "
                f"put quotation marks round any value that holds {separator!r}"
            )
        elif cells != header:  # tables that were joined repeat their header
            cells += [""] * (len(columns) - len(cells))
            table.records.append(Record(line, dict(zip(columns, cells, strict=False))))
    return table


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip()).casefold()


def _find_header(path: Path, text: str, known: Collection[str]) -> tuple[int, str]:
    lines = text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    matches = {
        (number, separator): len({_column_name(cell) for cell in line.split(separator)}.intersection(known))
        for number, line in enumerate(lines, start=1)
        for separator in _SEPARATORS
    }
    best = max(matches, key=matches.__getitem__)
    if not matches[best]:
        raise InputError(
            f"{path}: has no header line; expected columns such as {listing(list(known)[:3])}, "
            "separated by commas, semicolons or tabs"
        )
    return best
