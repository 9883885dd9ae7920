"""Heuristics that find the line that caused a YAML syntax error, which often precedes the reported line.

`locate_error` returns the result as a `YamlSyntaxError`. All line indices are 0-based.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import yaml

from generator.errors import truncate_text
from generator.gallery.yaml_error_recovery import HEAD_PATTERN, KEY_PATTERN, strip_comment

NOT_A_LIST_MESSAGE = (
    "a gallery is a list; start each sentence's line with a hyphen and a space: - The cat [MASK] here."
)
UNCLOSED_QUOTE_MESSAGE = "this quote is not closed"

_FLOW_STYLE_ADVICE = (
    "check that the brackets close, and put quotes around any item that has brackets, a # or a colon"
)
_LOOKS_LIKE_YAML = re.compile(rf'\s*(?:-\s|\[?\s*\{{|\[\s*(?:"|$)|{KEY_PATTERN}\s*:)', re.IGNORECASE)
_OPENS_BLOCK = re.compile(r"(?::|[:-] +[|>][-+]?)$")
_ITEM_OR_KEY_START = re.compile(rf"( *)(?:(-\s)|{KEY_PATTERN}:(?:\s|$))")


class YamlSyntaxError(NamedTuple):
    """The position of a syntax error, the lines that may have caused it, and its message."""

    line_index: int  # the line where parsing failed, or where the unclosed construct began
    column: int
    candidate_indices: list[int]
    message: str
    # For an unclosed quote, the part of `message` before the quoted source line. For any other error, "".
    unclosed_quote_reason: str = ""


def get_indent(line: str) -> int:
    """Return the number of leading whitespace characters in `line`."""
    return len(line) - len(line.lstrip())


def has_content(line: str) -> bool:
    """Return whether `line` is neither blank nor only a comment."""
    return line.strip()[:1] not in ("", "#")


def is_plain_text(lines: Sequence[str]) -> bool:
    """Return whether none of `lines` looks like a YAML list item, flow collection or gallery key."""
    return not any(map(_LOOKS_LIKE_YAML.match, lines))


def locate_error(lines: Sequence[str], error: yaml.MarkedYAMLError) -> YamlSyntaxError:
    """Return the probable location of PyYAML's `error` in `lines`, with a message that suggests a fix."""
    context, problem = error.context or "", error.problem or ""
    # PyYAML detects an unclosed quote or bracket, or a key without a colon, only on a later line. For these
    # errors, use `context_mark`, which is where the construct starts.
    context_mark = error.context_mark if re.search("quoted|flow|simple key", context) else None
    mark = context_mark or error.problem_mark
    assert mark and error.problem_mark
    line_index, detected_index = (
        min(error_mark.line, len(lines) - 1) for error_mark in (mark, error.problem_mark)
    )
    if "single document" in context:
        return YamlSyntaxError(
            line_index, 0, [line_index], "a second YAML document starts here; remove the ---"
        )
    if problem.startswith(UNCLOSED_QUOTE_MESSAGE) or ("quoted" in context and "end of stream" in problem):
        reason = UNCLOSED_QUOTE_MESSAGE if context_mark else problem
        return YamlSyntaxError(
            line_index,
            mark.column,
            [line_index],
            f"{reason}: {format_source_lines(lines, [line_index])}",
            reason,
        )
    is_in_value = ": " in lines[line_index][: mark.column]
    related_index = line_index if context_mark or is_in_value else _find_related_line(lines, line_index)
    if "flow" in context and has_content(lines[detected_index]):
        related_index = detected_index
    candidate_indices = sorted({line_index, related_index})
    advice = (
        _FLOW_STYLE_ADVICE if "flow" in context else _suggest_fix(lines[related_index], lines[line_index])
    )
    return YamlSyntaxError(
        line_index,
        mark.column,
        candidate_indices,
        f"YAML cannot read {format_source_lines(lines, candidate_indices)}; {advice}",
    )


def _suggest_fix(upper_line: str, lower_line: str) -> str:
    advice = "check the indent, the hyphen, and the colon and space after a key"
    has_key_below = get_indent(lower_line) > get_indent(upper_line) and re.match(
        rf" *{KEY_PATTERN}:", lower_line
    )
    if has_key_below and re.match(rf" *- (?!{KEY_PATTERN}\b)", upper_line):
        return f"{advice}. A sentence with keys below it starts `- text:`"
    if has_key_below and re.match(rf" *{HEAD_PATTERN}: +[^\s#]", upper_line):
        return f"{advice}. A note with keys below it goes on the next line, after `note:`"
    if re.search(r": +[^\w\s]|: .*: ", strip_comment(lower_line)):
        return f"{advice}. Text that has a colon or starts with a symbol goes in quotes"
    return advice


def _find_related_line(lines: Sequence[str], index: int) -> int:
    """Return the index of the earlier line that `lines[index]` should align with or be nested under.

    An indent that is off by one space counts as aligned. If lines with a larger indent lie between
    `lines[index]` and its parent, return the first of those lines, because it set the expected indent.
    """
    below_index = index
    for line_index in range(index - 1, -1, -1):
        if not has_content(lines[line_index]):
            continue
        opens_block = _OPENS_BLOCK.search(strip_comment(lines[line_index]))
        if opens_block and below_index == index:
            return line_index
        if get_indent(lines[line_index]) <= get_indent(lines[index]) + 1:
            is_one_space_off = abs(get_indent(lines[line_index]) - get_indent(lines[index])) == 1
            return below_index if opens_block and not is_one_space_off else line_index
        below_index = line_index
    return below_index


def has_continuation_line(lines: Sequence[str], index: int) -> bool:
    """Return whether the next line with content is indented to continue the value in `lines[index]`."""
    next_line = next(filter(has_content, lines[index + 1 :]), "")
    has_key = re.match(rf"[\s-]*{KEY_PATTERN}:", lines[index])
    return get_indent(next_line) > get_indent(lines[index].replace("-", " ", 1) if has_key else lines[index])


def find_consumed_line(
    lines: Sequence[str], first_index: int, last_index: int, columns: Collection[int]
) -> int | None:
    """Return the index of a line inside a quoted scalar that looks like the next entry or key, or None.

    The scalar spans `first_index` to `last_index`. `columns` has the indents of the enclosing collections; a
    real continuation line is indented further.
    """
    for index in range(first_index + 1, last_index + 1):
        opening = _ITEM_OR_KEY_START.match(lines[index])
        if not opening or len(opening[1]) not in columns:
            continue
        if not opening[2] or any(
            lines[line_index].startswith(opening[0]) for line_index in range(first_index, -1, -1)
        ):
            return index
    return None


def format_source_lines(lines: Sequence[str], indices: Collection[int]) -> str:
    """Format the `lines` at `indices` for an error message, with their line numbers.

    Indentation is preserved, because it is often the cause of the error.
    """
    return " or ".join(
        f"line {line_index + 1} `{truncate_text(strip_comment(lines[line_index]), 80)}`"
        for line_index in sorted(indices)
    )
