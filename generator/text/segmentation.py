"""Segmentation of text into words, and grouping of tokens into `TokenSpan` values by character offset.

A `CharacterSpan` is a range of characters in a text, whereas a `TokenSpan` is a range of tokens.
"""

import re
import string
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from generator.datatypes.tokenized_text import SpanKind, TokenSpan
from generator.text.normalization import (
    MASK,
    NEWLINE_SYMBOL,
    SPACE_SYMBOL,
    is_whitespace_label,
    show_whitespace,
)

CharacterSpan = tuple[int, int]  # start and exclusive end offsets

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
# A dash that separates words. A single hyphen does not, nor does the en dash in a range such as 1990–95.
DASH = r"(?:[—―⸺⸻…⋯]|-{2}|\.{2}|(?<!\d)[–‒]|[–‒](?!\d))"


def is_punctuation(character: str) -> bool:
    """Return whether `character` is Unicode punctuation or an ASCII symbol, which is BERT's definition."""
    return character in string.punctuation or unicodedata.category(character).startswith("P")


def _is_trimmable(character: str) -> bool:
    # Unicode category Cf (format characters) includes the direction marks in pasted right-to-left text.
    return is_punctuation(character) or unicodedata.category(character) == "Cf"


def trim_punctuation(text: str, start: int, end: int) -> CharacterSpan:
    """Return the span `start` to `end` of `text`, without its leading and trailing punctuation."""
    while start < end and _is_trimmable(text[start]):
        start += 1
    while start < end and _is_trimmable(text[end - 1]):
        end -= 1
    return start, end


def iter_word_spans(text: str, mask: str) -> Iterator[CharacterSpan]:
    """Yield the character span of each word of `text`.

    A word is `mask`, a Chinese character, or the text between spaces or dashes without its outer punctuation.
    """
    standalone_word = f"{re.escape(mask)}|[{HAN}]"
    for match in re.finditer(rf"({standalone_word})|(?:(?!{standalone_word}|{DASH})\S)+", text):
        start, end = match.span() if match[1] else trim_punctuation(text, *match.span())
        if start < end:
            yield start, end


def is_marker(added_token: str) -> bool:
    """Return whether a tokenizer's `added_token` is a name inside punctuation, such as `<|im_end|>`."""
    start, end = trim_punctuation(added_token, 0, len(added_token))
    return 0 < start < end < len(added_token)


def find_word_spans(text: str, mask: str, marker_spans: Sequence[CharacterSpan]) -> list[CharacterSpan]:
    """Return the character spans of the words of `text`, in order.

    `marker_spans` locates the tokenizer's added tokens, such as `[E1]`. Each is one word, with its brackets.
    """
    for start, end in marker_spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return sorted([*iter_word_spans(text, mask), *marker_spans])


@dataclass
class _TokenGroup:
    """The consecutive tokens that will become one `TokenSpan`."""

    start_position: int
    end_position: int  # the position after the group's last token
    end_offset: int  # the character offset at which the group's tokens, and the words they overlap, end
    text_span: CharacterSpan  # the range of characters that becomes `TokenSpan.text`
    is_word: bool
    whitespace_label: str = ""  # the joined token labels if the group is only whitespace, and otherwise ""


def group_tokens(
    text: str,
    tokens: Sequence[CharacterSpan],
    labels: Sequence[str],
    words: Sequence[CharacterSpan],
    first_position: int,
    mask: str,
) -> list[TokenSpan]:
    """Return the `TokenSpan` values of one segment, whose first token is at `first_position`.

    `tokens` and `words` are character spans in `text`. Words that share a token become one span. A token for
    the single space before a word joins that word. Other whitespace is punctuation: one span for each newline
    token, and one for each run of other tokens.
    """
    starts, ends = [start for start, _ in words], [end for _, end in words]
    groups: list[_TokenGroup] = []
    for index, (start, end) in enumerate(tokens):
        position = first_position + index
        if not text[start:end].strip():
            if not _is_word_prefix(text, tokens, labels, index):
                _append_whitespace(groups, labels[index], position, first_position)
            continue
        start = end - len(text[start:end].lstrip() or text[start:end])
        overlapping_words = words[bisect_right(ends, start) : bisect_left(starts, end)]
        text_span = (overlapping_words[0][0], overlapping_words[-1][1]) if overlapping_words else (start, end)
        if groups and min(start, text_span[0]) < groups[-1].end_offset:
            group = groups[-1]
            group.end_position, group.end_offset = position + 1, max(group.end_offset, end, text_span[1])
            if overlapping_words:
                group.text_span, group.is_word = (
                    (group.text_span[0] if group.is_word else text_span[0], text_span[1]),
                    True,
                )
        else:
            start_position = groups[-1].end_position if groups else first_position
            groups.append(
                _TokenGroup(
                    start_position=start_position,
                    end_position=position + 1,
                    end_offset=max(end, text_span[1]),
                    text_span=text_span,
                    is_word=bool(overlapping_words),
                )
            )
    if not groups:
        return [TokenSpan(show_whitespace(text), "punctuation", first_position, first_position + len(tokens))]
    groups[-1].end_position = first_position + len(tokens)
    return [_create_span(text[slice(*group.text_span)], group, mask) for group in groups]


def _is_word_prefix(text: str, tokens: Sequence[CharacterSpan], labels: Sequence[str], index: int) -> bool:
    """Return whether the token at `index`, whose text is blank, belongs to the span that follows it."""
    if not is_whitespace_label(labels[index]):
        return True
    if labels[index] != SPACE_SYMBOL or index + 1 == len(tokens):
        return False
    start, end = tokens[index + 1]
    content = text[start:end].lstrip()
    content_start = end - len(content)
    return bool(content) and not (content_start > 1 and text[content_start - 2 : content_start].isspace())


def _append_whitespace(groups: list[_TokenGroup], label: str, position: int, first_position: int) -> None:
    """Add the whitespace token at `position` to `groups`.

    The token extends the last group if that group is whitespace and neither contains a newline.
    """
    if groups and groups[-1].whitespace_label and NEWLINE_SYMBOL not in groups[-1].whitespace_label + label:
        groups[-1].end_position = position + 1
        groups[-1].whitespace_label += label
    else:
        groups.append(
            _TokenGroup(
                start_position=groups[-1].end_position if groups else first_position,
                end_position=position + 1,
                end_offset=0,
                text_span=(0, 0),
                is_word=False,
                whitespace_label=label,
            )
        )


def _create_span(text: str, group: _TokenGroup, mask: str) -> TokenSpan:
    if text == mask:
        return TokenSpan(MASK, "mask", group.start_position, group.end_position)
    kind: SpanKind = "word" if group.is_word else "punctuation"
    return TokenSpan(
        group.whitespace_label or show_whitespace(text), kind, group.start_position, group.end_position
    )
