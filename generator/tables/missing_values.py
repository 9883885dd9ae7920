"""The markers that R, pandas and databases write in place of a missing value."""

from collections.abc import Mapping

from generator.tables.columns import Row

_MISSING_MARKERS = {"NA", "<NA>", "NaN", "nan", "NULL", r"\N"}
# These markers can mean a missing value, but can also be real text, such as the answer to a question.
_AMBIGUOUS_MARKERS = {"None", "null", "N/A", "n/a", "-", "–", "—"}
_ALL_MARKERS = _MISSING_MARKERS | _AMBIGUOUS_MARKERS


def is_missing_value_marker(cell: str) -> bool:
    """Return whether `cell`, written without quotes, could be read as a missing value."""
    return cell.strip() in _ALL_MARKERS


def find_unquoted_markers(source_cells: list[str]) -> frozenset[int]:
    """Return the indices of the cells that are a missing-value marker, such as NA, without quotes.

    `source_cells` retain their quotes, so a quoted "NA" does not match.
    """
    return frozenset(index for index, cell in enumerate(source_cells) if is_missing_value_marker(cell))


def mark_missing_values(row: Row, source_cells: list[str], column_indices: Mapping[str, int]) -> Row:
    """Return `row` with `missing_indices` and `unquoted_marker_indices` set.

    If its `pair` is one of `_AMBIGUOUS_MARKERS`, `error_message` is set too, because the cell could be either
    a missing value or a second text. `source_cells` retain their quotes, so a quoted "NA" counts as text,
    which is also R's convention.
    """
    missing_indices = set()
    for name, index in column_indices.items():
        marker = source_cells[index].strip() if index < len(source_cells) else ""
        if marker in _MISSING_MARKERS or (marker in _AMBIGUOUS_MARKERS and name in ("link", "choices")):
            missing_indices.add(index)
        elif marker in _AMBIGUOUS_MARKERS and name == "pair":
            row = row._replace(
                error_message=f"its `pair` is `{marker}`, which is either a missing value or a second "
                "segment; leave the cell empty, or put double quotes around it"
            )
    return row._replace(
        missing_indices=frozenset(missing_indices),
        unquoted_marker_indices=find_unquoted_markers(source_cells),
    )
