"""Detection of whether the double quotes in a TSV file are CSV quoting or text.

Excel, pandas and R quote cells as in CSV. Google Sheets, shell tools and most corpora write quotes verbatim.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from generator.tables.columns import find_input_columns
from generator.tables.csv_parser import (
    CsvDialect,
    CsvRecord,
    TableSyntaxError,
    get_source_cells,
    is_quoted,
    parse_records,
)

_TAB_INDENTATION = re.compile(r"(?<=[\r\n])\t+")


class _Evidence(Enum):
    """What one record indicates about the meaning of the file's double quotes."""

    QUOTING = auto()  # the record has quoting that only a CSV writer produces, such as "" in a cell
    VERBATIM = auto()  # the record is malformed unless its quotes are ordinary characters
    UNESCAPED_QUOTE = auto()  # an unquoted cell contains a quote, which a CSV writer would have escaped
    AMBIGUOUS = auto()  # the quoted text could be one cell, or could span several cells or rows


def detect_quoting(lines: Iterable[str], delimiter: str, header_line_number: int) -> bool:
    """Return whether the file uses CSV quoting. `lines` starts at the header.

    Raises TableSyntaxError if both interpretations are plausible and give different rows.
    """
    dialect = CsvDialect(delimiter)
    records = parse_records(lines, dialect, header_line_number)
    header = next(records)
    if header.syntax_error:
        return False
    if any(is_quoted(cell, dialect) for cell in get_source_cells(header, dialect)):
        return True
    choices_index = find_input_columns(header.cells).get("choices")
    line_numbers: dict[_Evidence, int] = {}
    for record in records:
        if any('"' in line for line in record.source_lines):
            for evidence in _find_evidence(record, dialect, len(header.cells), choices_index):
                line_numbers.setdefault(evidence, record.line_number)

    if _Evidence.QUOTING in line_numbers:
        if _Evidence.VERBATIM in line_numbers:
            raise TableSyntaxError(
                line_numbers[_Evidence.VERBATIM],
                f"this row has a double quote as text, but line {line_numbers[_Evidence.QUOTING]} uses CSV "
                'quoting; quote this row\'s whole cell, and write "" for a quote inside it',
            )
        return True
    if _Evidence.VERBATIM in line_numbers:
        return False
    if _Evidence.AMBIGUOUS in line_numbers:
        raise TableSyntaxError(
            line_numbers[_Evidence.AMBIGUOUS],
            "a double quote opens in this row and closes on a later line, which is either one multiline cell "
            "or a quotation across rows; save the table as CSV or JSON Lines",
        )
    return _Evidence.UNESCAPED_QUOTE not in line_numbers


def _find_evidence(
    record: CsvRecord, dialect: CsvDialect, column_count: int, choices_index: int | None
) -> Iterator[_Evidence]:
    if record.syntax_error:
        yield _Evidence.VERBATIM
        return
    if len(record.source_lines) > 1 or any("\t" in cell for cell in record.cells):
        yield _classify_spanning_quote(record, column_count)
        return
    for index, (cell, source_cell) in enumerate(
        zip(record.cells, get_source_cells(record, dialect), strict=True)
    ):
        if is_quoted(source_cell, dialect):
            if '"' in cell or index == choices_index:
                yield _Evidence.QUOTING
        elif '"' in cell:
            yield _Evidence.UNESCAPED_QUOTE


def _classify_spanning_quote(record: CsvRecord, column_count: int) -> _Evidence:
    """Return whether quotes that enclose a tab or line break in `record` are quoting, text, or ambiguous.

    The test is whether its source lines, split at every tab, could be rows with `column_count` cells.
    """
    cell_counts = [line.count("\t") + 1 for line in record.source_lines if line.strip()]
    has_inner_tab = any("\t" in _TAB_INDENTATION.sub("", cell) for cell in record.cells)
    if all(cell_count == column_count for cell_count in cell_counts):
        return _Evidence.VERBATIM if has_inner_tab else _Evidence.AMBIGUOUS
    if has_inner_tab and max(cell_counts) <= column_count:
        return _Evidence.AMBIGUOUS
    return _Evidence.QUOTING
