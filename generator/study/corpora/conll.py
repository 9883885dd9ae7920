"""Parses CoNLL-U, CoNLL-U Plus and CoNLL-X files into a `Tree` of `Word`s per sentence.

The conllu package is not used, because its errors have no line numbers.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from generator.errors import truncate_text
from generator.study.corpora.source import CorpusError, read_numbered_lines
from generator.text.normalization import normalize_text

DEFAULT_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
UNANNOTATED_GOVERNOR = -2  # the governor of a word whose HEAD column is `_`
MAX_SENTENCE_WORD_COUNT = 10_000
NO_FORMS_REASON = "sentences with no word forms"
_GOVERNOR = re.compile("[0-9]{1,6}")
_normalize_form = lru_cache(maxsize=1 << 14)(normalize_text)  # memoized, as most words repeat


class Word(NamedTuple):
    """The columns of one word line, and its line number in the file."""

    form: str
    upos: str
    xpos: str
    features: str
    # The index in the sentence of the word that this word depends on: -1 for the root, or
    # `UNANNOTATED_GOVERNOR`.
    governor: int
    relation: str
    misc: str
    line: int


class Tree(NamedTuple):
    """One sentence with its dependency annotation, which may be incomplete."""

    file: Path
    document: int  # the document's number, which increases with each file and each `# newdoc` line
    words: list[Word]
    # The (line number, MISC column) of each empty node: an elided word, with an ID such as 8.1.
    empty_nodes: list[tuple[int, str]]
    # The names of the fields in each `Entity=` annotation, as the file's `# global.Entity` line declares
    # them.
    entity_fields: tuple[str, ...]
    # The tokens that consist of several words, such as "don't", as {first word's index: (word count, FORM,
    # MISC)}.
    multiword: dict[int, tuple[int, str, str]]

    @property
    def has_forms(self) -> bool:
        """Whether any word has text in its FORM column. Treebanks of licensed text have only `_` there."""
        return any(word.form != "_" for word in self.words)

    @property
    def is_parsed(self) -> bool:
        """Whether every word has a HEAD value and, in a sentence of several words, not all are roots."""
        if any(word.governor == UNANNOTATED_GOVERNOR for word in self.words):
            return False
        return len(self.words) == 1 or self.has_governors

    @property
    def has_governors(self) -> bool:
        """Whether any word depends on another word."""
        return any(word.governor >= 0 for word in self.words)


def read_trees(files: list[Path], skipped_counts: Counter[str]) -> Iterator[Tree]:
    """Yield the sentences that have forms and a full parse. Count the others in `skipped_counts`."""
    for tree in read_sentences(files):
        if not tree.has_forms:
            skipped_counts[NO_FORMS_REASON] += 1
        elif tree.is_parsed:
            yield tree
        elif tree.has_governors:
            skipped_counts["sentences in which some words have `_` under HEAD"] += 1
        else:
            skipped_counts["sentences in which no word has a governor"] += 1


def read_sentences(files: list[Path]) -> Iterator[Tree]:
    """Yield every sentence of `files`, parsed or not. Raises CorpusError for a malformed line."""
    document = 0
    for file in files:
        document += 1
        tree = Tree(file=file, document=document, words=[], empty_nodes=[], entity_fields=(), multiword={})
        columns: tuple[str, ...] = DEFAULT_COLUMNS
        for line_number, line in read_numbered_lines(file):
            if not line.strip():
                if tree.words:
                    yield _validate_governors(tree)
                tree = tree._replace(words=[], empty_nodes=[], multiword={})
            elif not _is_comment(line, columns):
                _add_row(tree, line_number, line, columns)
            elif declaration_match := re.match(r"#\s*global\.columns\s*=(.*)", line):
                columns = _parse_column_names(file, line_number, declaration_match[1])
            elif re.match(r"#\s*newdoc\b", line):
                document += 1
                tree = tree._replace(document=document)
            elif declaration_match := re.match(r"#\s*global\.Entity\s*=\s*(\S+)", line):
                tree = tree._replace(entity_fields=tuple(declaration_match[1].split("-")))
        if tree.words:
            yield _validate_governors(tree)


def _is_comment(line: str, columns: tuple[str, ...]) -> bool:
    """Return whether `line` is a comment. A word line can start with `#` if column 1 is not ID."""
    return line.startswith("#") and (columns[0] == "ID" or line.count("\t") != len(columns) - 1)


def _parse_column_names(file: Path, line_number: int, declaration: str) -> tuple[str, ...]:
    """Parse and validate the value of `# global.columns`."""
    columns = tuple(declaration.upper().split())
    for name in DEFAULT_COLUMNS:
        if columns.count(name) > 1:
            raise CorpusError(file, line_number, f"`# global.columns` lists {name} more than once")
        if name in ("ID", "FORM") and name not in columns:
            raise CorpusError(file, line_number, f"`# global.columns` lacks the required column {name}")
    return columns


def _add_row(tree: Tree, line_number: int, line: str, columns: tuple[str, ...]) -> None:
    """Parse one line that is neither blank nor a comment, and add it to `tree`."""
    fields = list(map(str.strip, line.strip().split("\t")))
    if len(fields) != len(columns):
        message = f"a word's line has {len(columns)} columns with tabs between them"
        raise CorpusError(tree.file, line_number, f"{message}, and this has {len(fields)}")
    if columns != DEFAULT_COLUMNS:
        fields = [fields[columns.index(name)] if name in columns else "_" for name in DEFAULT_COLUMNS]
    identifier, form, _, upos, xpos, features, governor, relation, _, misc = fields
    if identifier != str(len(tree.words) + 1):
        _add_non_word_row(tree, line_number, identifier, form, misc)
        return
    if len(tree.words) == MAX_SENTENCE_WORD_COUNT:
        raise CorpusError(
            tree.file, line_number, f"this sentence is over the limit of {MAX_SENTENCE_WORD_COUNT:,} words"
        )
    if governor != "_" and not _GOVERNOR.fullmatch(governor):
        message = f"column {columns.index('HEAD') + 1} is the number of the word's governor"
        raise CorpusError(tree.file, line_number, f"{message}, not `{truncate_text(governor)}`")
    governor_index = UNANNOTATED_GOVERNOR if governor == "_" else int(governor) - 1
    word = Word(
        form=_normalize_form(form),
        upos=upos,
        xpos=xpos,
        features=features,
        governor=governor_index,
        relation=relation,
        misc=misc,
        line=line_number,
    )
    tree.words.append(word)


def _add_non_word_row(tree: Tree, line_number: int, identifier: str, form: str, misc: str) -> None:
    """Add a multiword token or an empty node to `tree`. Raises CorpusError for any other `identifier`."""
    # A range such as 3-4 is a multiword token, whose line precedes the lines of its words.
    if span := re.fullmatch(r"(\d{1,6})-(\d{1,6})", identifier):
        tree.multiword[len(tree.words)] = (
            max(1, int(span[2]) - int(span[1]) + 1),
            _normalize_form(form),
            misc,
        )
    elif re.fullmatch(r"\d+\.\d+", identifier):
        tree.empty_nodes.append((line_number, misc))
    else:
        message = f"word {len(tree.words) + 1} belongs here, not `{truncate_text(identifier)}`"
        raise CorpusError(tree.file, line_number, f"{message}; a blank line ends a sentence")


def _validate_governors(tree: Tree) -> Tree:
    """Return `tree`. Raises CorpusError if a word's governor is itself or lies outside the sentence."""
    for index, word in enumerate(tree.words):
        if word.governor >= len(tree.words) or word.governor == index:
            message = f"the governor {word.governor + 1} is not another word of this sentence"
            raise CorpusError(tree.file, word.line, message)
    return tree
