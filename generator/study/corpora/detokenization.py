"""Restores the original text of a treebank's sentence, such as "doesn't" from the words "does" and "n't"."""

from collections import Counter
from collections.abc import Iterable

from generator.datatypes.parts_of_speech import OTHER_POS, POS_BY_UPOS_TAG
from generator.study.corpora.conll import Tree
from generator.text.normalization import MASK
from generator.text.segmentation import iter_word_spans
from generator.text.tagged_sentences import TaggedSentence


def detokenize_tree(tree: Tree) -> tuple[str, list[int]]:
    """Return the text of `tree`, and for each word of that text an index into `tree.words`.

    Where one word of the text covers several treebank words, `_find_main_word` selects the index.
    """
    # `word_ranges` holds, for each character of `text`, the indices of the treebank words that it belongs to.
    text, word_ranges = "", list[range]()
    index = 0
    while index < len(tree.words):
        word_count, form, misc = tree.multiword.get(index) or (
            1,
            tree.words[index].form,
            tree.words[index].misc,
        )
        segment = form if "SpaceAfter=No" in misc.split("|") else f"{form} "
        text += segment
        word_ranges += [range(index, min(index + word_count, len(tree.words)))] * len(segment)
        index += word_count
    index_groups = (
        sorted({word_index for indices in word_ranges[start:end] for word_index in indices})
        for start, end in iter_word_spans(text, MASK)
    )
    return text.rstrip(), [_find_main_word(tree, indices) for indices in index_groups]


def _find_main_word(tree: Tree, word_indices: list[int]) -> int:
    """Return the index of the syntactic head among `word_indices`, such as "does" in "does" + "n't".

    Words that are not punctuation are preferred, then words that depend on no word in `word_indices`, then
    the earliest word.
    """
    return min(
        word_indices,
        key=lambda index: (tree.words[index].upos == "PUNCT", tree.words[index].governor in word_indices),
    )


def build_tagged_sentence(tree: Tree) -> TaggedSentence:
    """Return the detokenized text of `tree`, with the part of speech of each word of that text."""
    text, main_indices = detokenize_tree(tree)
    return TaggedSentence(
        text, tuple(POS_BY_UPOS_TAG.get(tree.words[index].upos, OTHER_POS) for index in main_indices)
    )


def has_upos_tags(trees: Iterable[Tree]) -> bool:
    """Return whether most words have a UPOS tag in the UPOS column.

    A majority is required, because other tag sets share one or two tags with UPOS (Universal POS).
    """
    counts = Counter(word.upos in POS_BY_UPOS_TAG for tree in trees for word in tree.words)
    return counts[True] > counts[False]
