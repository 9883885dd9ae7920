"""A table rule that keeps the `|` of `a|b` in code or of $P(a|b)$ inside its cell."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine, table

from generator.errors import truncate_text
from generator.site.markdown.comments import EMPTY_COMMENT

_CODE_OR_FORMULA = re.compile(
    r"\\.|(?<!`)(`{1,9}+)(?!`).{1,2000}?(?<!`)\1(?!`)"
    r"|\$\$(?:\\.|[^\\$`])++\$\$|\$(?!\s)(?:\\.|[^\\$`])++(?<!\s)\$(?!\d)"
)
_DELIMITER_ROW = re.compile(r"[ \t|:]*+-[ \t|:-]*")
# Stands for a `|` that must not split a cell. The source cannot contain NUL, because markdown-it replaces it
# with U+FFFD.
_PIPE_PLACEHOLDER = "\0"


def tables_plugin(parser: MarkdownIt) -> None:
    """Replace the table rule of `parser` with `_parse_table`."""
    parser.block.ruler.at("table", _parse_table, {"alt": ["paragraph", "reference"]})


def _split_row(row: str) -> list[str]:
    cells = escapedSplit(row.strip())
    return cells[cells[0] == "" : len(cells) - (cells[-1] == "")]


def _mask_pipes(row: str, column_count: int) -> str:
    """Return `row` with each `|` in code or in a formula replaced by `_PIPE_PLACEHOLDER`.

    A row with at most `column_count` cells is unchanged, because `|a ($)|b ($)|` is two cells, not a formula.
    """
    if len(_split_row(row)) <= column_count:
        return row
    return _CODE_OR_FORMULA.sub(lambda match: re.sub(r"(?<!\\)\|", _PIPE_PLACEHOLDER, match[0]), row)


def _parse_table(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Parse a table with the library's rule, then split its rows again to keep pipes in code and formulas.

    A row that still has more cells than the header gets a `meta["warning"]`.
    """
    if start_line + 2 > end_line or not _DELIMITER_ROW.fullmatch(delimiter := getLine(state, start_line + 1)):
        return False
    column_count, source, first_index = len(_split_row(delimiter)), state.src, len(state.tokens)
    header, header_end = getLine(state, start_line), state.eMarks[start_line]
    if (masked_header := _mask_pipes(header, column_count)) != header:
        state.src = source[: header_end - len(header)] + masked_header + source[header_end:]
    is_table = table(state, start_line, end_line, silent)
    state.src = source
    cells: list[str] = []
    for token in state.tokens[first_index:]:
        if token.type == "tr_open" and token.map:
            row = _mask_pipes(getLine(state, token.map[0]), column_count)
            cells = [cell.replace(_PIPE_PLACEHOLDER, "|").strip() for cell in _split_row(row)]
            if excess := " | ".join(cells[column_count:]).replace(EMPTY_COMMENT, "").strip(" |"):
                token.meta["warning"] = (
                    f"this row has more cells than its header, so `{truncate_text(excess)}` is dropped; "
                    "add a column, or write `\\|` for a literal `|`"
                )
        elif token.type == "inline" and cells:
            token.content = cells.pop(0)
    return is_table
