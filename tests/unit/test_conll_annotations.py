"""Tests of reading coreference mentions and part-of-speech tags from CoNLL-U files."""

from collections import Counter

import pytest

from generator.study.corpora.conll import read_trees
from generator.study.corpora.detokenization import build_tagged_sentence
from generator.study.corpora.mentions import read_windows

from helpers.corpora import COREFUD_DECLARATION


def parse_mentions(tmp_path, declaration, *sentences):
    """Write `sentences` as a CoNLL-U file, and return the mentions and skip counts read from it.

    Each sentence is a string of its words' `Entity=` values: `_` is none, and `~` marks an empty node.
    The first word governs the others.
    """
    lines = [declaration]
    for sentence in sentences:
        number = 0
        for value in sentence.split():
            is_empty = value.startswith("~")
            number += not is_empty
            word_id, governor = (f"{number}.1", "_") if is_empty else (number, int(number > 1))
            lines.append(f"{word_id}\tword\t_\tX\t_\t_\t{governor}\tdep\t_\tEntity={value.strip('~_')}")
        lines.append("")
    (tmp_path / "small.conllu").write_text("\n".join(lines))
    skip_counts = Counter()
    (window,) = read_windows([tmp_path / "small.conllu"], skip_counts)
    return window.mentions, skip_counts


@pytest.mark.parametrize(
    ("declaration", "sentences", "expected_mentions", "expected_skip_counts"),
    [
        (
            "# global.Entity = entity-GRP-identity",
            ["(person-1) (person-2 person-2)", "(person-1-Ann 1)"],
            [(0, 0, 0, "1"), (1, 1, 2, "2"), (3, 3, 4, "1")],
            {},
        ),
        (COREFUD_DECLARATION, ["(e1-x-3 _ e1)", "(e1-x- e1)"], [(2, 0, 2, "e1"), (3, 3, 4, "e1")], {}),
        ("", ["(e1-x-3 _ e1)"], [(0, 0, 2, "e1")], {}),
        (COREFUD_DECLARATION, ["(e1-x-3 ~ _ e1)"], [(1, 0, 2, "e1")], {}),
        (COREFUD_DECLARATION, ["(e1[1/2]-x-3) _ (e1[2/2]-x-3 e1[2/2])"], [(3, 2, 3, "e1")], {}),
        ("", ["(e1[1/2]) _ (e1[2/2])"], [(0, 0, 0, "e1")], {}),
        (COREFUD_DECLARATION, ["(e1-x-2 ~e1) ~(e2)"], [], {"mentions whose head is an empty node": 2}),
        (
            COREFUD_DECLARATION,
            ["(e1) (e2-x-4 (e3[1/2])", "(e2) e2) (e3[2/2])"],
            [(0, 0, 0, "e1"), (3, 3, 3, "e2")],
            {"mentions that cross sentences": 2},
        ),
    ],
    ids=[
        "type first",
        "head",
        "undeclared",
        "empty node",
        "head in part 2",
        "parts",
        "empty head",
        "crossing",
    ],
)
def test_mentions_follow_entity_declaration(
    tmp_path, declaration, sentences, expected_mentions, expected_skip_counts
):
    assert parse_mentions(tmp_path, declaration, *sentences) == (expected_mentions, expected_skip_counts)


def test_tagged_sentence_restores_original_spelling(tmp_path):
    rows = [
        ("1-2", "Don't", "_", "_", "_"), ("1", "Do", "AUX", "3", "_"), ("2", "n't", "PART", "3", "_"),
        ("3", "tease", "VERB", "0", "_"), ("4", "well", "ADV", "6", "SpaceAfter=No"),
        ("5", "-", "PUNCT", "4", "SpaceAfter=No"), ("6", "fed", "ADJ", "7", "_"),
        ("7", "cats", "NOUN", "3", "SpaceAfter=No"), ("8", "!", "PUNCT", "3", "_"),
    ]  # fmt: skip
    file = tmp_path / "one.conllu"
    file.write_text(
        "".join(
            f"{word_id}\t{form}\t_\t{tag}\t_\t_\t{governor}\tdep\t_\t{misc}\n"
            for word_id, form, tag, governor, misc in rows
        )
    )
    (tree,) = read_trees([file], Counter())
    assert build_tagged_sentence(tree) == (
        "Don't tease well-fed cats!",
        ("auxiliary", "verb", "adjective", "noun"),
    )
