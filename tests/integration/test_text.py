"""Tests of token labels, word segmentation, and the resolution of the words that links name."""

import pytest

from generator.claims.link_syntax import parse_link
from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source
from generator.text.word_references import get_link_warnings, merge_named_spans, resolve_link

from helpers.galleries import TINY


def tokenize_texts(*texts, model=TINY):
    return load_hooked_model(resolve_model_source(model)).tokenizer.tokenize(texts)


@pytest.mark.parametrize(
    ("text", "expected_words"),
    [
        ("She doesn't (really) mind, does she?", ["She", "doesn't", "really", "mind", "does", "she"]),
        ("A well-known “fact” costs $3.50.", ["A", "well-known", "fact", "costs", "3.50"]),
        ("[MASK]'s dog ate [MASK][MASK].", ["[MASK]", "s", "dog", "ate", "[MASK]", "[MASK]"]),
        ("我喜欢[MASK]和tea。", ["我", "喜", "欢", "[MASK]", "和", "tea"]),
        ("שלום עולם 🌍 !", ["שלום", "עולם", "🌍"]),
        ("... -- !", []),
        (
            "An owl—a barn–owl--hoots…or...not―[MASK]",
            ["An", "owl", "a", "barn", "owl", "hoots", "or", "not", "[MASK]"],
        ),
        ("In 1990–95, e.g. a jack-in-the-box", ["In", "1990–95", "e.g", "a", "jack-in-the-box"]),
    ],
)
def test_segmentation_finds_expected_words(text, expected_words):
    tokenized_text = tokenize_texts(text)
    assert [tokenized_text.spans[index].text for index in tokenized_text.word_indices] == expected_words


def test_unknown_token_label_includes_original_text():
    assert tokenize_texts("hot 🌶 " + "z" * 200).labels[2:4] == ["[UNK] 🌶", "[UNK] " + "z" * 31 + "…"]


def test_special_token_in_input_is_tokenized_as_plain_text():
    tokenized_text = tokenize_texts("one [SEP] two [PAD]")
    assert tokenized_text.labels == ["[CLS]", "one", "[", "sep", "]", "two", "[", "pad", "]", "[SEP]"]
    assert tokenized_text.get_positions("sep") == [9]


@pytest.mark.parametrize(
    ("link", "expected_positions"),
    [
        ("ISN'T -> the#2", [4, 8]),
        ("isn’t → THE#1", [4, 1]),
        ("mask -> MASK", [2, 9]),
        ("[MASK] --> [CLS], sep", [9, 0, 14]),
        ('mask->",", "."', [2, 3, 13]),
        ("mask –> “,”", [2, 3]),
        ("on -> 1,000", [7, 10]),
    ],
)
def test_link_syntax_variants_resolve_to_token_positions(link, expected_positions):
    tokenized_text = tokenize_texts("The mask, isn’t on the [MASK] 1,000.")
    source, targets = resolve_link(parse_link(link), tokenized_text)
    assert [tokenized_text.spans[span_index].start for span_index in (source, *targets)] == expected_positions


@pytest.mark.thorough
def test_byte_level_labels_are_readable_and_a_pair_needs_no_segment_ids():
    tokenized_text = tokenize_texts("Noël has 🍣.", "At the café [MASK].", model="FacebookAI/roberta-base")
    assert tokenized_text.labels == [
        *("<s>", "No", "ë", "l", "has", "🍣 (1/3)", "🍣 (2/3)", "🍣 (3/3)", ".", "</s>", "</s>"),
        *("At", "the", "café", "<mask>", ".", "</s>"),
    ]
    assert [token.segment for token in tokenized_text.tokens] == [0] * 11 + [1] * 6


@pytest.mark.parametrize("model", [TINY, "FacebookAI/roberta-base"])
@pytest.mark.parametrize(
    ("link", "expected_texts"),
    [("owl -> rome", ["owl", "rome"]), ("owl—a -> PARIS–Rome", ["owl—a", "paris–rome"])],
)
def test_link_resolves_part_or_whole_of_dashed_compound(model, link, expected_texts):
    link = parse_link(link)
    tokenized_text = tokenize_texts("My owl—a pet—flew (Paris–Rome).", model=model)
    tokenized_text = merge_named_spans(tokenized_text, [name.text for name in link.references])
    source, (target,) = resolve_link(link, tokenized_text)
    spans = [tokenized_text.spans[source], tokenized_text.spans[target]]
    assert ["".join(tokenized_text.labels[span.start : span.end]).lower() for span in spans] == expected_texts


@pytest.mark.parametrize(
    ("name", "expected_position", "expected_warning"),
    [("a", 1, "read it as `a#1`"), ("a#2", 4, None), ("pet#1", 5, "also counts"), ("pet#2", 9, None)],
)
def test_repeated_word_beside_dash_resolves_and_warns_if_ambiguous(name, expected_position, expected_warning):
    tokenized_text, link = tokenize_texts("A cat—a pet—is my pet."), parse_link(f"{name} -> my")
    assert tokenized_text.spans[resolve_link(link, tokenized_text)[0]].start == expected_position
    assert [expected_warning in message for message in get_link_warnings(link, tokenized_text)] == (
        [True] if expected_warning else []
    )


def test_gallery_builds_with_links_to_part_and_whole_of_dashed_compound(build):
    entry = "- {{id: {}, text: 'The Paris–Rome train', notes: {{L1H1: {{links: train -> {}}}}}}}\n"
    site = build("sentences:\n" + entry.format("whole", "Paris–Rome") + entry.format("part", "Rome"))
    assert "Paris–Rome" in (site.folder / "sentences/whole/index.html").read_text(encoding="utf-8")
