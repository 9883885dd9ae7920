"""Tests of reading words from corpus files: normalization of PDF text, and memory use."""

import tracemalloc
from collections import Counter

import pytest

from generator.study.corpora.conll import read_sentences
from generator.study.corpora.plain_text import CHUNK_CHARACTER_COUNT, read_words


@pytest.mark.parametrize(
    ("pdf_text", "expected"),
    [
        ("The oﬃcial ﬁsherman ﬁnally", "The official fisherman finally"),
        ("a well\u2010known \u2f08", "a well-known \u4eba"),
        ("a fish\u00ad\ner\u00ad \r\n\r\n  man sat\u00ad\n", "a fisherman sat"),
        ("a fish\ufffe er\ufffe\nman", "a fisherman"),
        ("Stop.\u00ad\nGo \u00ad\non", "Stop. Go on"),
    ],
)
def test_pdf_text_is_normalized_at_every_chunk_boundary(tmp_path, pdf_text, expected):
    for split_offset in (CHUNK_CHARACTER_COUNT, *range(1, len(pdf_text))):
        (tmp_path / "a.txt").write_bytes((" " * (CHUNK_CHARACTER_COUNT - split_offset) + pdf_text).encode())
        assert list(read_words([tmp_path / "a.txt"], Counter())) == expected.split()


def test_treebank_ligatures_are_normalized(tmp_path):
    rows = ["1\toﬃcial\t_\tADJ\t_\t_\t2\tamod\t_\t_", "2\tﬁsh\t_\tNOUN\t_\t_\t0\troot\t_\t_"]
    (tmp_path / "a.conllu").write_text("\n".join(rows), encoding="utf-8")
    (tree,) = read_sentences([tmp_path / "a.conllu"])
    assert [word.form for word in tree.words] == ["official", "fish"]


@pytest.mark.thorough
def test_huge_line_is_read_in_bounded_memory(tmp_path):
    (tmp_path / "a.txt").write_text("unquestionably " * 400_000)
    tracemalloc.start()
    word_counts = Counter(read_words([tmp_path / "a.txt"], Counter()))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert word_counts == {"unquestionably": 400_000}
    assert peak_bytes < 3_000_000
