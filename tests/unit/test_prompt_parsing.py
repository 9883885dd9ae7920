"""Tests of whitespace in a gallery file's prompts, and of warnings about mask spellings."""

import pytest

from generator.gallery.editing.operations import add_sentence
from generator.gallery.editing.yaml_document import EditRejectedError
from generator.text.warnings import get_text_warnings

from helpers.gallery_parsing import parse_sentences


@pytest.mark.parametrize(
    ("value", "expected_text"),
    [
        ("|\n    a\n      b\n", "a\n  b"),
        ("|\n    a\n      b\n\n\n", "a\n  b"),
        ("|\n    a\n      b", "a\n  b"),
        ("|-\n    a\n      b\n", "a\n  b"),
        ("|+\n    a\n      b\n", "a\n  b\n"),
        ("|2+ # keep\n      a\n    b\n", "  a\nb\n"),
        (">\n    a\n    b\n", "a b"),
        ('"a\\n\\tb\\n"\n', "a\n\tb\n"),
    ],
)
def test_gallery_drops_only_the_implicit_newline(value, expected_text, tmp_path):
    (sentence,) = parse_sentences(f"- text: {value}".encode(), tmp_path)
    assert sentence.texts == (expected_text,)
    assert sentence.source.fields == (("text", expected_text),)
    assert sentence.id == parse_sentences(b"- a b", tmp_path)[0].id


def test_gallery_pair_and_versus_drop_the_implicit_newline(tmp_path):
    (sentence,) = parse_sentences(b"- text: a\n  pair: |\n    b\n  versus: |\n    c\n", tmp_path)
    assert (sentence.texts, sentence.versus) == (("a", "b"), ("c", "b"))


@pytest.mark.parametrize("content", [b"- a b\n", b'["a b"]', b"sentences:\n  - text: |\n      a b"])
def test_add_sentence_keeps_whitespace_and_assigns_distinct_ids(content, tmp_path):
    texts = ["a b\n", "  a b", "a\n    b", "a\n\tb", "a  b", "a b ", "a \n\n  \nb", "a\n b\n\n", "a\nb  "]
    for text in texts:
        content = add_sentence(content, text, keep_whitespace=True)
        with pytest.raises(EditRejectedError, match="already in the gallery"):
            add_sentence(content, text, keep_whitespace=True)
    assert [sentence.texts[0] for sentence in parse_sentences(content, tmp_path)] == ["a b", *texts]


@pytest.mark.parametrize(
    ("text", "is_decoder", "expected_warning"),
    [
        ("The [mask] sat.", True, "`[mask]` is not a mask"),
        ("The cat MASK", True, "read the bare MASK"),
        ("The MASK sat.", False, "read the bare MASK"),
    ],
)
def test_mask_spelling_warning_depends_on_model(text, is_decoder, expected_warning):
    (warning,) = get_text_warnings((text,), is_decoder)
    assert warning.startswith(expected_warning)
