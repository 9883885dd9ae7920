"""Tests of how a study packs plain text into model inputs, checked with the transformers tokenizer."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source
from generator.study.corpora.plain_text import InputPacker

from helpers.galleries import TINY

WORDS = ["the", "beekeeper", "left.", "Why?", '"Stop!"', "naïve", "3.5", "unquestionably", "x" * 150]


@pytest.fixture(scope="module", params=[TINY, "FacebookAI/roberta-base"])
def pack_text(request, tmp_path_factory):
    """A function that returns the inputs packed from a text, and asserts that each fits in 128 tokens."""
    packer = InputPacker(load_hooked_model(resolve_model_source(request.param), None).tokenizer)
    reference_tokenizer, file = (
        AutoTokenizer.from_pretrained(request.param),
        tmp_path_factory.mktemp("text") / "a.txt",
    )

    def read_inputs(text):
        file.write_bytes(text.encode())
        inputs = list(packer.read([file], Counter()))
        assert all(len(reference_tokenizer(*texts).input_ids) <= 128 for texts in inputs)
        return inputs

    return read_inputs


@given(
    st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from([" ", "\n", "\r\n\r\n", "\t "])), min_size=90)
)
def test_every_word_is_read_once_regardless_of_line_breaks(pack_text, words_and_separators):
    words = [word for word, _ in words_and_separators]
    inputs = pack_text("".join(word + separator for word, separator in words_and_separators))
    assert inputs == pack_text(" ".join(words))
    assert [word for texts in inputs for text in texts for word in text.split()] == words


def test_inputs_are_segment_pairs_split_at_sentence_boundaries(pack_text):
    # This sentence has 10 tokens, so 12 copies (two segments of 6) fit in one 128-token input.
    sentence = "The old man and the dog went home again."
    segment = " ".join([sentence] * 6)
    assert pack_text(f"{sentence} " * 25) == [(segment, segment), (segment, segment), (sentence,)]


@pytest.mark.parametrize(
    "text",
    ["unstoppable word " * 9_000, "蜜蜂在花园里飞。" * 9_000, "蜜蜂" * 400, "a," * 40_000],
    ids=["no full stop", "Chinese", "Chinese with no stop", "no space"],
)
def test_long_line_is_not_truncated(pack_text, text):
    rejoined_text = " ".join(segment for texts in pack_text(text) for segment in texts)
    assert rejoined_text.replace(" ", "") == text.replace(" ", "")
    assert rejoined_text.count("unstoppable") == text.count("unstoppable")


def test_wikitext_markup_is_removed_across_lines(pack_text):
    assert pack_text(" = = Title = = \nA well\n@-@\nworn 1 @,@ 000 @.@\n5 m") == [("A well-worn 1,000.5 m",)]
