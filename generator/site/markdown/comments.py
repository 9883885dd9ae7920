"""Locates `<!-- comments -->` in Markdown source, so that they can be removed before rendering.

The parser has raw HTML disabled, so it would otherwise show them as visible text.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

EMPTY_COMMENT = "<!---->"

_OPENER = re.compile(r"<!--(?!-?>)")


class Comment(NamedTuple):
    """The character range of a comment in the source, and whether it has a `-->`."""

    start: int
    # Equal to `start` for an unclosed `<!--` in the middle of a line, which is rendered as literal text.
    end: int
    is_closed: bool


def comments_plugin(parser: MarkdownIt) -> None:
    """Make `parser` skip comments, so that backticks inside a comment start no code span or code block."""
    parser.block.ruler.before(
        "table", "comment", _skip_block_comment, {"alt": ["paragraph", "reference", "blockquote"]}
    )
    parser.inline.ruler.before("autolink", "comment", _skip_inline_comment)


def _skip_block_comment(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    start = state.bMarks[start_line] + state.tShift[start_line]
    if state.is_code_block(start_line) or not _OPENER.match(state.src, start):
        return False
    line = start_line
    while (closer := state.src.find("-->", max(start + 4, state.bMarks[line]), state.eMarks[line])) < 0:
        if silent or line + 1 == end_line:
            break
        line += 1
    remainder = state.src[closer + 3 : state.eMarks[line]].strip() if closer >= 0 else ""
    if remainder and line == start_line:
        return False  # text follows the comment on its line, so the paragraph rule parses the line
    if not silent:
        state.line = line + 1
        if remainder:
            token = state.push("inline", "", 0)
            token.content, token.children = remainder, []
    return True


def _skip_inline_comment(state: StateInline, _silent: bool) -> bool:
    if not _OPENER.match(state.src, state.pos) or state.html_terminator_last("-->") < state.pos + 4:
        return False
    closer = state.src.find("-->", state.pos + 4, state.posMax)
    if closer >= 0:
        state.pos = closer + 3
    return closer >= 0


def find_comments(parser: MarkdownIt, text: str) -> Iterator[Comment]:
    """Yield the comments of `text` in order. A `<!--` that is in code or is escaped starts no comment."""
    openers = [match.start() for match in _OPENER.finditer(text)]
    if not openers:
        return
    # Inline tokens have no source offsets. So write each `<!--`'s offset after it before parsing, and read
    # the offsets back from the code tokens to learn which openers are inside code.
    tokens = parser.parse(_OPENER.sub(lambda match: f"<!--{match.start()}:", text))
    literal_openers = {int(offset) for offset in re.findall(r"<!--(\d+):", "\n".join(_iter_code(tokens)))}
    literal_openers |= {match.end() for match in re.finditer(r"(?<!\\)(?:\\\\)*+\\(?=<!--)", text)}
    line_start_openers = {match.end() for match in re.finditer(r"(?m)^[ \t]*+(?=<!--)", text)}
    closers = [match.start() for match in re.finditer("-->", text)]
    blank_lines = [match.start() for match in re.finditer(r"\n[ \t]*\n", text)]

    def find_next(offsets: list[int], start: int) -> int:
        """Return the first of the sorted `offsets` after the `<!--` at `start`, or `len(text)`."""
        index = bisect_left(offsets, start + 4)
        return offsets[index] if index < len(offsets) else len(text)

    end = 0
    for start in openers:
        if start < end or start in literal_openers:
            continue
        closer = find_next(closers, start)
        # An unclosed `<!--` in the middle of a line must not pair with the `-->` of a comment in a later
        # paragraph, which would hide the text between them.
        is_unpaired = closer == len(text) or closer > max(
            find_next(blank_lines, start), find_next(openers, start)
        )
        if is_unpaired and start not in line_start_openers:
            yield Comment(start, start, is_closed=False)
        else:
            end = min(closer + 3, len(text))
            yield Comment(start, end, is_closed=closer < len(text))


def _iter_code(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield the content of each code span and code block in `tokens`."""
    for token in tokens:
        if token.type in ("code_inline", "code_block", "fence"):
            yield token.content
        yield from _iter_code(token.children or ())
