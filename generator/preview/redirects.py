"""`RedirectTracker`, which maps a sentence's old id to its new one, so that its open page can be redirected.

A default id is derived from the sentence's text, so editing the text changes it.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher

from generator.datatypes.gallery import Sentence

# A removed and an added sentence count as one edited sentence if the `SequenceMatcher.ratio` of their words
# is at least this value.
MIN_SIMILARITY = 0.5
# At most this many removed and this many added sentences are compared. Comparing all pairs is slow, and an
# edit that replaces more sentences is not a rewording.
MAX_COMPARED_SENTENCE_COUNT = 50


class RedirectTracker:
    """Tracks changes of sentence ids across successive versions of a gallery."""

    def __init__(self) -> None:
        self._previous_sentences: list[Sentence] = []
        # Sentences that were removed and match no added sentence yet. They are kept because the user may
        # paste them back, reworded, in a later save.
        self._removed_sentences: list[Sentence] = []
        self._redirects: dict[str, str] = {}

    def update_redirects(self, sentences: Sequence[Sentence]) -> dict[str, str]:
        """Record the gallery's next version, and return {old id: current id} for all versions so far."""
        previous_ids = {sentence.id for sentence in self._previous_sentences}
        current_ids = {sentence.id for sentence in sentences}
        removed_sentences = [
            sentence
            for sentence in (*self._removed_sentences, *self._previous_sentences)
            if sentence.id not in current_ids
        ][-MAX_COMPARED_SENTENCE_COUNT:]
        added_sentences = [sentence for sentence in sentences if sentence.id not in previous_ids][
            :MAX_COMPARED_SENTENCE_COUNT
        ]
        matches = _match_by_similarity(removed_sentences, added_sentences)
        matches |= _match_by_position(self._previous_sentences, sentences, matches)
        earlier_redirects = {
            old_id: matches.get(new_id, new_id) for old_id, new_id in self._redirects.items()
        }
        self._redirects = {
            old_id: new_id
            for old_id, new_id in (earlier_redirects | matches).items()
            if old_id not in current_ids
        }
        self._previous_sentences = list(sentences)
        self._removed_sentences = [sentence for sentence in removed_sentences if sentence.id not in matches]
        return {old_id: new_id for old_id, new_id in self._redirects.items() if new_id in current_ids}


def _match_by_similarity(
    removed_sentences: Sequence[Sentence], added_sentences: Sequence[Sentence]
) -> dict[str, str]:
    """Return {old id: new id}, pairing removed and added sentences greedily by word similarity."""

    def split_words(sentence: Sentence) -> list[str]:
        return " ".join(sentence.texts).casefold().split()

    pairs = [
        (
            SequenceMatcher(None, split_words(old_sentence), split_words(new_sentence)).ratio(),
            old_sentence.id,
            new_sentence.id,
        )
        for old_sentence in removed_sentences
        for new_sentence in added_sentences
    ]
    matches: dict[str, str] = {}
    for similarity, old_id, new_id in sorted(pairs, key=lambda pair: -pair[0]):
        if similarity >= MIN_SIMILARITY and old_id not in matches and new_id not in matches.values():
            matches[old_id] = new_id
    return matches


def _match_by_position(
    old_sentences: Sequence[Sentence], new_sentences: Sequence[Sentence], known_matches: dict[str, str]
) -> dict[str, str]:
    """Return {old id: new id}, pairing each removed sentence with the one added at its position.

    Positions come from a diff of the two lists of ids, after `known_matches` is applied to the old ids.
    """
    old_ids = [known_matches.get(sentence.id, sentence.id) for sentence in old_sentences]
    new_ids = [sentence.id for sentence in new_sentences]
    common_ids = set(old_ids) & set(new_ids)
    matches: dict[str, str] = {}
    opcodes = SequenceMatcher(None, old_ids, new_ids, autojunk=False).get_opcodes()
    for _, old_start, old_end, new_start, new_end in opcodes:
        removed_ids = [
            sentence_id for sentence_id in old_ids[old_start:old_end] if sentence_id not in common_ids
        ]
        added_ids = [
            sentence_id for sentence_id in new_ids[new_start:new_end] if sentence_id not in common_ids
        ]
        matches.update(zip(removed_ids, added_ids, strict=False))
    return matches
