"""Examples of dependency relations in the gallery's sentences, each drawn in its most accurate head.

A gallery has no dependency trees, so a link is shown only where the words alone determine its relation. That
is the case in English phrases such as "with my dog." and "to the top of": the word between a determiner and
the end of the phrase is its noun. The head's attention plays no part in identifying that word.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from generator.analysis.word_attention import merge_attention_row
from generator.claims.link_messages import format_span_name
from generator.claims.relation_labels import describe_relation_direction
from generator.datatypes.attention_summary import WeightedLink
from generator.datatypes.heads import parse_head
from generator.datatypes.sentence_result import SentenceResult
from generator.datatypes.study import Relation
from generator.datatypes.tokenized_text import TokenizedText
from generator.site.components.base_layout import Anchor, build_head_anchor
from generator.site.components.head_figures import HeadFigure, build_head_figure
from generator.site.urls import UrlBuilder

MAX_SEARCHED_SENTENCE_COUNT = 30

# `_POSSESSIVES` and `_PREPOSITIONS` omit ambiguous words: "her" may be an object, and "on" a verb particle.
_POSSESSIVES = {"my", "your", "its", "our", "their"}
_PREPOSITIONS = {"of", "at", "to", "for", "with", "from", "into"}
_ADJECTIVES_BEFORE_TO = {"easy", "hard", "difficult", "simple", "ready", "close", "next", "soon", "up"}
_SYNONYMS = {"nmod:poss": "poss"}


class ExampleCard(NamedTuple):
    """One occurrence of a dependency relation, drawn in the head that the study found most accurate on it."""

    figure: HeadFigure
    head: Anchor
    label: str
    meaning: str
    finding: str


def build_example_cards(
    relations: Mapping[str, Relation], sentence_results: Sequence[SentenceResult], urls: UrlBuilder
) -> list[ExampleCard]:
    """Return one card for each of `relations` that occurs in the gallery's sentences.

    The card shows the occurrence that has the largest attention weight in the relation's best head.
    """
    cases = [
        (sentence_result, sentence_cases)
        for sentence_result in sentence_results
        if (
            sentence_cases := [
                case
                for case in find_unambiguous_dependencies(sentence_result.tokenized_text)
                if case[0] in relations
            ]
        )
    ]
    best_by_label: dict[str, tuple[str, SentenceResult, WeightedLink]] = {}
    for sentence_result, sentence_cases in cases[:MAX_SEARCHED_SENTENCE_COUNT]:
        attention = sentence_result.attention.get()
        for label, dependent, governor in sentence_cases:
            relation, canonical_label = relations[label], _SYNONYMS.get(label, label)
            source, target = (
                (governor, dependent) if relation.direction == "reverse" else (dependent, governor)
            )
            # In a causal model, the source cannot attend to a later target.
            if target not in sentence_result.tokenized_text.get_candidate_words(source):
                continue
            weight = float(
                merge_attention_row(
                    attention[parse_head(relation.head)], sentence_result.tokenized_text, source
                )[target]
            )
            if canonical_label not in best_by_label or weight > best_by_label[canonical_label][2][2]:
                best_by_label[canonical_label] = (label, sentence_result, (source, target, weight))
    return [
        _build_example_card(label, relations[label], sentence_result, link, urls)
        for label, sentence_result, link in best_by_label.values()
    ]


def find_unambiguous_dependencies(tokenized_text: TokenizedText) -> Iterator[tuple[str, int, int]]:
    """Yield (label, dependent span index, governor span index) for each unambiguous dependency.

    A dependency is yielded with its Stanford label and, where that differs, its Universal Dependencies
    label.
    """
    words = [span.text.casefold() for span in tokenized_text.spans]
    for noun_index in tokenized_text.word_indices:
        determiner_index, next_words = noun_index - 1, words[noun_index + 1 : noun_index + 2]
        is_last = next_words in (["."], ["!"], ["?"]) and noun_index + 3 >= len(words)
        ends_phrase = (
            is_last
            or next_words == ["of"]
            or (next_words == ["to"] and words[noun_index] not in _ADJECTIVES_BEFORE_TO)
        )
        if not ends_phrase or noun_index == 0 or tokenized_text.spans[noun_index].kind == "mask":
            continue
        if words[determiner_index] == "the":
            yield "det", determiner_index, noun_index
        elif words[determiner_index] in _POSSESSIVES:
            yield "poss", determiner_index, noun_index
            yield "nmod:poss", determiner_index, noun_index
        else:
            continue
        if determiner_index and words[determiner_index - 1] in _PREPOSITIONS:
            yield "pobj", noun_index, determiner_index - 1
            yield "case", determiner_index - 1, noun_index


def _build_example_card(
    label: str, relation: Relation, sentence_result: SentenceResult, link: WeightedLink, urls: UrlBuilder
) -> ExampleCard:
    head, (source, target, weight) = parse_head(relation.head), link
    return ExampleCard(
        figure=build_head_figure(sentence_result, head, urls, [link]),
        head=build_head_anchor(head, urls),
        label=label,
        meaning=describe_relation_direction(label, relation.direction),
        finding=f"{format_span_name(sentence_result.tokenized_text, source)} gives {weight:.2f} "
        f"to {format_span_name(sentence_result.tokenized_text, target)}",
    )
