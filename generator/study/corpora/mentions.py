"""Parses CorefUD's `Entity=` annotation into `Mention`s, and groups sentences into `Window`s.

In the MISC column, `Entity=(e1` opens a mention of the entity e1, and `Entity=e1)` closes it.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from generator.errors import truncate_text
from generator.study.corpora.conll import NO_FORMS_REASON, Tree, Word, read_sentences
from generator.study.corpora.source import CorpusError

MAX_WINDOW_WORD_COUNT = 100

_ENTITY = re.compile(r"(?:^|\|)Entity=([^|]*)")
_BRACKET = re.compile(r"\((?P<opens>[^()]+)(?P<alone>\))?|(?P<closes>[^()]+)\)")
_PART = re.compile(r"\[(\d+)/(\d+)\]$")
_TYPE_FIRST = re.compile(r"[^\d-]+-\d+(-.*)?")


class Mention(NamedTuple):
    """A phrase that refers to `entity`, with the indices of its head word and its first and last words.

    `head` is the first field, so that mentions sort by their head words.
    """

    head: int
    first: int
    last: int
    entity: str


class Window(NamedTuple):
    """Consecutive sentences of one document, which form one model input, with their mentions."""

    words: list[Word]
    mentions: list[Mention]

    @property
    def has_antecedents(self) -> bool:
        """Whether some entity has two mentions with different head words."""
        entities = {mention.entity for mention in self.mentions}
        return len({(mention.entity, mention.head) for mention in self.mentions}) > len(entities)


class _Span(NamedTuple):
    """The words and empty nodes between two `Entity=` brackets: a mention, or part of a discontinuous one."""

    tree: Tree  # the sentence of the opening bracket
    line: int
    name: str  # the entity's id; a part of a discontinuous mention adds its number, as in e1[1/2]
    # The head word that the annotation declares, as a 1-based index into the mention's nodes, or "" if it
    # declares none.
    head: str
    nodes: list[int | None]  # each node's word index in the sentence, or None for an empty node


def read_windows(files: list[Path], skipped_counts: Counter[str]) -> Iterator[Window]:
    """Yield windows of whole sentences, with at most `MAX_WINDOW_WORD_COUNT` words.

    A longer sentence forms a window by itself. Skipped sentences and mentions are counted by reason in
    `skipped_counts`.
    """
    for _, document in itertools.groupby(read_sentences(files), lambda tree: tree.document):
        window = Window([], [])
        for tree, mentions in _extract_mentions(document, skipped_counts):
            if not tree.has_forms:
                skipped_counts[NO_FORMS_REASON] += 1
                continue
            if window.words and len(window.words) + len(tree.words) > MAX_WINDOW_WORD_COUNT:
                yield window
                window = Window([], [])
            start = len(window.words)
            window.words.extend(tree.words)
            window.mentions.extend(
                Mention(head + start, first + start, last + start, entity)
                for head, first, last, entity in sorted(mentions)
            )
        if window.words:
            yield window


def _extract_mentions(
    document: Iterable[Tree], skipped_counts: Counter[str]
) -> Iterator[tuple[Tree, list[Mention]]]:
    """Yield each sentence of `document` with its mentions, whose indices are relative to the sentence."""
    matcher = _BracketMatcher()
    for tree in document:
        mentions = []
        for parts in matcher.match_sentence(tree):
            mention_or_reason = _build_mention(tree, parts)
            if isinstance(mention_or_reason, Mention):
                mentions.append(mention_or_reason)
            else:
                skipped_counts[mention_or_reason] += 1
        yield tree, mentions
    matcher.require_closed()


class _BracketMatcher:
    """Matches the opening and closing `Entity=` brackets of one document."""

    def __init__(self) -> None:
        # For each `_Span.name`, a stack of (index of the word or empty node that opens the span, span).
        self._open_spans: dict[str, list[tuple[int, _Span]]] = defaultdict(list)
        # For each entity id, a stack of the discontinuous mentions whose last part has not been read yet.
        self._incomplete_mentions: dict[str, list[list[_Span]]] = defaultdict(list)

    def match_sentence(self, tree: Tree) -> Iterator[list[_Span]]:
        """Process the brackets of `tree`, and yield the parts of each mention that ends in it."""
        rows: list[tuple[int, int | None, str]] = [
            (word.line, index, word.misc) for index, word in enumerate(tree.words)
        ]
        rows = sorted(rows + [(line, None, misc) for line, misc in tree.empty_nodes])
        for row_index, (line, _, misc) in enumerate(rows):
            entity_match = _ENTITY.search(misc)
            for bracket in _BRACKET.finditer(entity_match[1] if entity_match else ""):
                name, head = _parse_bracket(tree, line, bracket)
                if bracket["opens"]:
                    self._open_spans[name].append(
                        (row_index, _Span(tree=tree, line=line, name=name, head=head, nodes=[]))
                    )
                if bracket["alone"] or bracket["closes"]:
                    if not self._open_spans[name]:
                        raise CorpusError(
                            tree.file, line, f"this closes a mention of {name} that is not open"
                        )
                    start, span = self._open_spans[name].pop()
                    yield from self._complete_span(
                        span._replace(nodes=[index for _, index, _ in rows[start : row_index + 1]])
                    )

    def _complete_span(self, span: _Span) -> Iterator[list[_Span]]:
        """Record the closed `span`, and yield all parts of its mention if it is the last part."""
        part = _PART.search(span.name)
        if not part:
            yield [span]
            return
        incomplete_mentions = self._incomplete_mentions[span.name[: part.start()]]
        if part[1] == "1":
            incomplete_mentions.append([])
        if not incomplete_mentions:
            raise CorpusError(span.tree.file, span.line, f"{span.name} comes before its mention's first part")
        incomplete_mentions[-1].append(span)
        if part[1] == part[2]:
            yield incomplete_mentions.pop()

    def require_closed(self) -> None:
        """Raise CorpusError if a bracket is still open or a discontinuous mention lacks its last part."""
        spans = [span for stack in self._open_spans.values() for _, span in stack]
        spans += [parts[0] for stack in self._incomplete_mentions.values() for parts in stack]
        if spans:
            span = min(spans, key=lambda span: span.line)
            message = f"this mention of {span.name} is not closed in its document"
            raise CorpusError(span.tree.file, span.line, message)


def _parse_bracket(tree: Tree, line: int, bracket: re.Match[str]) -> tuple[str, str]:
    """Return the entity id and the `head` field ("" if absent) of one `Entity=` bracket.

    These are the values of `_Span.name` and `_Span.head`.
    """
    text = bracket["opens"] or bracket["closes"]
    values = text.split("-")
    if not tree.entity_fields and _TYPE_FIRST.fullmatch(text):
        message = f"either field of `{truncate_text(text)}` could be the entity's id"
        raise CorpusError(
            tree.file, line, f"{message}; declare their order, as in `# global.Entity = etype-eid`"
        )
    # A closing bracket may hold only the id, even if more fields are declared.
    if not tree.entity_fields or (bracket["closes"] and len(values) == 1):
        return values[0], ""
    fields = dict(zip(tree.entity_fields, values, strict=False))
    name = fields.get("eid") or fields.get("GRP")
    if not name:
        message = f"by `# global.Entity`, `{truncate_text(text)}` has no entity id (the field `eid` or `GRP`)"
        raise CorpusError(tree.file, line, message)
    return name, fields.get("head", "")


def _build_mention(tree: Tree, parts: list[_Span]) -> Mention | str:
    """Return the mention that `parts` form, or the reason for skipping it.

    A discontinuous mention is reduced to the part that contains its declared head word, or to its first part
    if the annotation declares none.
    """
    first_part = parts[0]
    if first_part.tree is not tree:
        return "mentions that cross sentences"
    head, span = _get_declared_head(parts) if first_part.head else (None, first_part)
    word_indices = [index for index in span.nodes if index is not None]
    if not word_indices or (first_part.head and head is None):
        return "mentions whose head is an empty node"
    if head is None:
        if len(word_indices) > 1 and not tree.is_parsed:
            return "mentions with no declared head and no tree"
        head = _find_head_word(tree.words, word_indices[0], word_indices[-1])
    return Mention(head, word_indices[0], word_indices[-1], _PART.sub("", span.name))


def _get_declared_head(parts: list[_Span]) -> tuple[int | None, _Span]:
    """Return the declared head's word index (None for an empty node), and the part that contains it."""
    first_part, nodes = parts[0], [(index, part) for part in parts for index in part.nodes]
    if not re.fullmatch(r"[1-9][0-9]{0,5}", first_part.head) or int(first_part.head) > len(nodes):
        message = (
            f"this mention's head is `{truncate_text(first_part.head)}`, not a number from 1 to {len(nodes)}"
        )
        raise CorpusError(first_part.tree.file, first_part.line, message)
    return nodes[int(first_part.head) - 1]


def _find_head_word(words: list[Word], first: int, last: int) -> int:
    """Return the index of the first word in `first..last` whose governor is outside that range.

    A punctuation mark is chosen only if no other word qualifies.
    """
    root_indices = [
        index for index in range(first, last + 1) if not first <= words[index].governor <= last
    ] or [first]
    return min(root_indices, key=lambda index: words[index].relation == "punct")
