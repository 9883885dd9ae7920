"""Reads plain text as a stream of words, which `InputPacker` packs into model inputs.

Line breaks count as spaces.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from generator.study.corpora.source import read_line_chunks
from generator.text.normalization import normalize_text
from generator.text.tokenizer import Tokenizer

MAX_INPUT_TOKEN_COUNT = 128
CHUNK_CHARACTER_COUNT = 65_536
# A word counts as at least one token per this many characters. BERT turns any longer word into one unknown
# token, so token counts alone would not limit an input's length.
MAX_CHARACTERS_PER_TOKEN = 100

_HEADING = re.compile(r"=.*=")
_WIKITEXT_JOINS = {"@-@": "-", "@.@": ".", "@,@": ","}
_SOFT_HYPHENS = "\u00ad\ufffe"
# Matches a soft hyphen inside a word, with any whitespace after it. One at the end of the text is not
# matched, because `_read_file_words` needs it to detect a word that continues on the next line.
_SOFT_BREAK = re.compile(rf"(?<=\w)[{_SOFT_HYPHENS}]\s*(?=\S)")
_CLOSING_MARKS = "\"'”’»)]」』）"
_TERMINATORS = (".", "!", "?", "…", "؟", "।", "。", "！", "？")
# Matches the end of a Chinese or Japanese sentence. No space follows one, so `_read_file_words` inserts a
# space to split at, and `_build_segments` removes it.
_UNSPACED_TERMINATOR = re.compile(f"([。！？]+[{re.escape(_CLOSING_MARKS)}]*) ?")


def read_words(files: list[Path], skipped_counts: Counter[str]) -> Iterator[str]:
    """Yield the normalized words of `files`. Skip WikiText headings, and count them in `skipped_counts`."""
    for file in files:
        yield from _join_wikitext_words(_read_file_words(file, skipped_counts))


def _read_file_words(file: Path, skipped_counts: Counter[str]) -> Iterator[str]:
    """Yield the words of `file`, joining those that a chunk boundary or a soft hyphen splits."""
    partial_word, starts_line = "", True
    for _, chunk in read_line_chunks(file, CHUNK_CHARACTER_COUNT):
        is_whole_line = starts_line and len(chunk) < CHUNK_CHARACTER_COUNT
        starts_line = chunk.endswith("\n")
        if is_whole_line and "=" in chunk and _HEADING.fullmatch(normalize_text(chunk)):
            skipped_counts["headings between = signs"] += 1
            continue
        text = _UNSPACED_TERMINATOR.sub(r"\1 ", _SOFT_BREAK.sub("", partial_word + chunk))
        words = text.split()
        may_continue = not chunk[-1].isspace() or text.rstrip().endswith(tuple(_SOFT_HYPHENS))
        partial_word = ""
        if may_continue and len(words[-1]) < CHUNK_CHARACTER_COUNT:
            partial_word = words.pop() + (" " if chunk[-1].isspace() else "")
        yield from normalize_text(" ".join(words)).split()
    yield from normalize_text(partial_word).split()


def _join_wikitext_words(words: Iterator[str]) -> Iterator[str]:
    """Join the words that WikiText splits, such as "well @-@ worn" for "well-worn"."""
    current_word = next(words, "")
    for word in words:
        if word in _WIKITEXT_JOINS and len(current_word) < CHUNK_CHARACTER_COUNT:
            current_word += _WIKITEXT_JOINS[word] + next(words, "")
        else:
            yield current_word
            current_word = word
    if current_word:
        yield current_word


class _Sentence(NamedTuple):
    """A sentence, or as much of a long sentence as fits in one input."""

    text: str
    token_count: int


class InputPacker:
    """Packs consecutive sentences into inputs of at most `MAX_INPUT_TOKEN_COUNT` tokens."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._has_pairs = not tokenizer.model_info.is_causal
        sample_input = ("a", "a") if self._has_pairs else ("a",)
        special_token_count = len(tokenizer.tokenize(sample_input).get_positions("cls", "sep"))
        self._max_token_count = (
            min(MAX_INPUT_TOKEN_COUNT, tokenizer.model_info.max_token_count) - special_token_count
        )
        # No token spans a space, so each distinct word needs to be tokenized only once.
        self._count_tokens_cached = lru_cache(maxsize=1 << 16)(self._count_tokens)

    def read(self, files: list[Path], skipped_counts: Counter[str]) -> Iterator[tuple[str, ...]]:
        """Yield model inputs, each one text or a pair, that together contain every word once, in order.

        An input never spans two files.
        """
        for file in files:
            sentences: list[_Sentence] = []
            token_count = 0
            for sentence in self._split_sentences(read_words([file], skipped_counts)):
                if sentences and token_count + sentence.token_count > self._max_token_count:
                    yield _build_segments(sentences, self._has_pairs)
                    sentences, token_count = [], 0
                sentences.append(sentence)
                token_count += sentence.token_count
            if sentences:
                yield _build_segments(sentences, self._has_pairs)

    def _count_tokens(self, word: str) -> tuple[int, int]:
        """Return the token count of `word` after a space, and an upper bound on its count with no space.

        The second count applies to the first word of an input text, which has no space before it.
        """
        min_count = len(word) // MAX_CHARACTERS_PER_TOKEN + 1
        if min_count > self._max_token_count:
            return min_count, min_count
        spaced_count = max(min_count, self._tokenizer.count_tokens(" " + word))
        return spaced_count, max(spaced_count, self._tokenizer.count_tokens(word))

    def _split_long_words(self, words: Iterable[str]) -> Iterator[tuple[str, int, int]]:
        """Yield each word with both counts from `_count_tokens`, splitting any word too long for an input."""
        for word in words:
            spaced_count, leading_count = self._count_tokens_cached(word)
            if leading_count <= self._max_token_count or len(word) == 1:
                yield word, spaced_count, leading_count
            else:
                yield from self._split_long_words((word[: len(word) // 2], word[len(word) // 2 :]))

    def _split_sentences(self, words: Iterable[str]) -> Iterator[_Sentence]:
        """Group `words` into sentences, splitting any sentence that does not fit in one input."""
        sentence_words: list[str] = []
        token_count = 0
        for word, spaced_count, leading_count in self._split_long_words(words):
            if sentence_words and token_count + spaced_count > self._max_token_count:
                yield _Sentence(" ".join(sentence_words), token_count)
                sentence_words = []
            token_count = token_count + spaced_count if sentence_words else leading_count
            sentence_words.append(word)
            if word.rstrip(_CLOSING_MARKS).endswith(_TERMINATORS):
                yield _Sentence(" ".join(sentence_words), token_count)
                sentence_words = []
        if sentence_words:
            yield _Sentence(" ".join(sentence_words), token_count)


def _build_segments(sentences: list[_Sentence], has_pairs: bool) -> tuple[str, ...]:
    """Join `sentences` into two segments, split at the sentence boundary nearest the middle token.

    Returns one segment if there is only one sentence or `has_pairs` is false.
    """
    *ends, total_count = itertools.accumulate(sentence.token_count for sentence in sentences)
    split_index = 1 + min(range(len(ends)), key=lambda index: abs(2 * ends[index] - total_count), default=0)
    if not has_pairs:
        split_index = len(sentences)
    texts = (
        " ".join(sentence.text for sentence in half)
        for half in (sentences[:split_index], sentences[split_index:])
    )
    return tuple(_UNSPACED_TERMINATOR.sub(r"\1", text) for text in texts if text)
