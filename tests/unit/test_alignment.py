"""Tests the word alignment between the two texts of a comparison."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generator.analysis.alignment import align_spans
from generator.datatypes.tokenized_text import TokenizedText, TokenSpan


def build_tokenized_words(text):
    kinds = {"<": "cls", ">": "sep"}
    spans = [
        TokenSpan(word, kinds.get(word, "word"), index, index + 1) for index, word in enumerate(text.split())
    ]
    return TokenizedText((text,), (), tuple(spans), ())


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("< the key was >", "< The keys was >", "<< theThe keykeys waswas >>"),
        ("john and mary", "mary and john", "johnmary andand maryjohn"),
        ("the cat quickly sat", "the big cat sat", "thethe catcat satsat"),
        ("the old chest shut", "the box shut", "thethe shutshut"),
        ("< he ran >", "she ran", "heshe ranran"),
    ],
)
def test_alignment_pairs_corresponding_words(first, second, expected):
    pairs = align_spans(build_tokenized_words(first), build_tokenized_words(second))
    assert (
        " ".join(
            first.split()[first_index] + second.split()[second_index] for first_index, second_index in pairs
        )
        == expected
    )


@given(*[st.lists(st.sampled_from("abcd"), min_size=1, max_size=9).map(" ".join)] * 2)
def test_alignment_preserves_order_and_uses_no_word_twice(first, second):
    pairs = align_spans(build_tokenized_words(first), build_tokenized_words(second))
    for side in zip(*pairs, strict=True):
        assert list(side) == sorted(set(side))
