"""Tests that rounding never moves a displayed value onto a threshold, such as 0.05 or 100%."""

from types import SimpleNamespace

import pytest

from generator.datatypes.heads import Head
from generator.datatypes.tokenized_text import Token, TokenizedText, TokenSpan
from generator.site.graphics.arcs import build_arc_diagram
from generator.site.pages.head import _format_strongest_link
from generator.utils.formatting import format_percent

TWO_WORDS = TokenizedText(
    ("a a",),
    (Token(0, "a", 0, 0, False),) * 2,
    (TokenSpan("a", "word", 0, 1), TokenSpan("a", "word", 1, 2)),
    (),
)


def test_dashed_arc_label_stays_below_threshold():
    (arc,) = build_arc_diagram(TWO_WORDS, [], [(0, 1, 0.047)]).drawings[0].arcs
    assert (arc.is_dashed, arc.weight) == (True, "0.047")


def test_top_link_label_stays_below_threshold():
    summary = SimpleNamespace(get_word_links=lambda head: [(0, 1, 0.047)])
    sentence_result = SimpleNamespace(tokenized_text=TWO_WORDS, summary=SimpleNamespace(get=lambda: summary))
    assert _format_strongest_link(sentence_result, Head(0, 0)).startswith("0.047: ")


@pytest.mark.parametrize(
    ("fraction", "expected"), [(0.994, "99%"), (0.996, "99.6%"), (0.9996, "over 99.9%"), (1, "100%")]
)
def test_only_exactly_one_is_formatted_as_100_percent(fraction, expected):
    assert format_percent(fraction) == expected
