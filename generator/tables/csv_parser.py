"""Parsing of delimited text into records.

A `CsvDialect` holds the parsing options of one file. A `CsvRecord` is one row, with its source text.
"""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_COLUMN_COUNT = 16_384  # as in Excel


class TableSyntaxError(Exception):
    """A syntax error in a table file. The caller adds the file's path to the message."""

    def __init__(self, line_number: int, message: str) -> None:
        super().__init__(message)
        self.line_number = line_number


class CsvDialect(NamedTuple):
    """The parsing options of one delimited file."""

    delimiter: str
    has_quoting: bool = True  # if False, a double quote is an ordinary character


class CsvRecord(NamedTuple):
    """One parsed row of a delimited file, with the lines that it was parsed from."""

    # The number of the record's first line. A record spans several lines if a quoted cell has a line break.
    line_number: int
    cells: list[str]  # the cell values, without their quotes or the spaces that precede them
    source_lines: list[str]
    syntax_error: str = ""  # the error message if the record is malformed, in which case `cells` is empty


def parse_records(
    lines: Iterable[str], dialect: CsvDialect, first_line_number: int = 1, strict: bool = True
) -> Iterator[CsvRecord]:
    """Yield each record of `lines`. After a syntax error, parsing resumes at the next line."""
    source_lines: list[str] = []

    def capture_lines() -> Iterator[str]:
        for line in lines:
            source_lines.append(line)
            yield line

    reader = csv.reader(
        capture_lines(),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    while True:
        line_number = first_line_number + reader.line_num
        source_lines, cells, syntax_error = [], [], ""
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            syntax_error = _describe_csv_error(error, dialect)
        if len(cells) > MAX_COLUMN_COUNT:
            cells, syntax_error = [], f"this row is over the limit of {MAX_COLUMN_COUNT:,} columns"
        yield CsvRecord(line_number, cells, source_lines, syntax_error)


def _describe_csv_error(error: csv.Error, dialect: CsvDialect) -> str:
    size_message = f"is over {csv.field_size_limit():,} characters"
    if not dialect.has_quoting:
        return f"a cell in this row {size_message}"
    reason = "opens with a double quote, and does not end with one"
    if "limit" in str(error):
        reason = f"lacks its last quote, or {size_message}"
    return f'a cell in this row {reason}; quote a whole cell, and write "" for a quote inside it'


def get_source_cells(record: CsvRecord, dialect: CsvDialect) -> list[str]:
    """Return each cell as the file spells it, with its leading spaces and its quoting."""
    source = "".join(record.source_lines)
    source_cells, start = [], 0
    for cell in record.cells:
        end = start
        while source.startswith(" ", end):
            end += 1
        if dialect.has_quoting and source.startswith('"', end):
            end += cell.count('"') + 2
        end += len(cell)
        source_cells.append(source[start:end])
        start = end + 1
    return source_cells


def is_quoted(source_cell: str, dialect: CsvDialect) -> bool:
    """Return whether `source_cell`, an item of `get_source_cells`, is a quoted cell in `dialect`."""
    return dialect.has_quoting and source_cell.lstrip(" ").startswith('"')
