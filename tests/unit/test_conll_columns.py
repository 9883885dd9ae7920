"""Tests of unannotated HEAD values and CoNLL-U Plus column declarations."""

from collections import Counter

import pytest

from generator.errors import GeneratorError
from generator.study.corpora.conll import read_trees
from generator.study.corpora.mentions import Mention, read_windows

STANDARD_COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
WORDS = [
    {"ID": "1", "FORM": "#tags", "UPOS": "NOUN", "HEAD": "2", "DEPREL": "nsubj", "MISC": "Entity=(e1"},
    {"ID": "2", "FORM": "help", "UPOS": "VERB", "HEAD": "0", "DEPREL": "root", "MISC": "Entity=e1)"},
]


def format_sentence(words, columns=STANDARD_COLUMNS):
    return "".join("\t".join(word.get(name, "_") for name in columns.split()) + "\n" for word in words) + "\n"


def read_corpus(directory, *contents, reader=read_trees):
    paths = [directory / f"{index}.conllup" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content, encoding="utf-8")
    skip_counts = Counter()
    return list(reader(paths, skip_counts)), skip_counts


def test_sentence_with_unannotated_head_is_skipped(tmp_path):
    unparsed = [word | {"HEAD": "_"} for word in WORDS]
    sentences = [unparsed, WORDS, unparsed[:1], [WORDS[0], unparsed[1]]]
    trees, skip_counts = read_corpus(tmp_path, "".join(map(format_sentence, sentences)))
    assert [[word.governor for word in tree.words] for tree in trees] == [[1, -1]]
    assert skip_counts == {
        "sentences in which no word has a governor": 2,
        "sentences in which some words have `_` under HEAD": 1,
    }


def test_coreference_without_trees_uses_only_declared_heads(tmp_path):
    first, second = (word | {"HEAD": "_"} for word in WORDS)
    content = "# global.Entity = eid-etype-head\n" + format_sentence(
        [first | {"MISC": "Entity=(e1-x-2"}, second]
    )
    (window,), skip_counts = read_corpus(
        tmp_path, content + format_sentence([first, second]), reader=read_windows
    )
    assert window.mentions == [Mention(head=1, first=0, last=1, entity="e1")]
    assert skip_counts == {"mentions with no declared head and no tree": 1}


@pytest.mark.parametrize(
    "columns",
    [
        "ID FORM UPOS HEAD DEPREL",
        f"{STANDARD_COLUMNS} PARSEME:MWE",
        "ID LEMMA FORM XPOS UPOS FEATS HEAD DEPS DEPREL MISC",
        "FORM ID DEPREL HEAD UPOS",
    ],
)
def test_global_columns_applies_to_its_own_file(tmp_path, columns):
    content = f"# global.columns = {columns}\n# sent_id = 1\n{format_sentence(WORDS, columns)}"
    trees, _ = read_corpus(tmp_path, content, format_sentence(WORDS))
    expected = [("#tags", "NOUN", 1, "nsubj"), ("help", "VERB", -1, "root")]
    for tree in trees:
        assert [(word.form, word.upos, word.governor, word.relation) for word in tree.words] == expected
    assert len(trees) == 2


@pytest.mark.parametrize(
    ("columns", "expected_message"),
    [
        ("ID LEMMA HEAD", ":1: .*lacks the required column FORM"),
        ("ID FORM HEAD HEAD", ":1: .*lists HEAD more than once"),
        ("ID FORM HEAD DEPREL", ":2: a word's line has 4 columns"),
        ("ID FORM HEAD", ":2: column 3 .*not `x`"),
    ],
)
def test_column_error_names_line_and_cause(tmp_path, columns, expected_message):
    with pytest.raises(GeneratorError, match=expected_message):
        read_corpus(tmp_path, f"# global.columns = {columns}\n1\tword\tx\n")
