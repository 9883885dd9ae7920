"""`CorpusSource`, a seeded sample of a corpus's items, and the line readers that all corpus formats share."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from generator.errors import GeneratorError, join_alternatives
from generator.study.corpora.file_discovery import CorpusListing
from generator.utils.files import compute_file_hash

# A reader yields the items in a list of files, and counts what it skips in the Counter, by reason.
type CorpusReader[T] = Callable[[list[Path], Counter[str]], Iterator[T]]

MAX_LINE_LENGTH = 1_000_000
# The items of a corpus up to this size are kept in memory. A larger corpus is read again on each iteration,
# to bound memory use.
MAX_CACHED_BYTES = 5_000_000
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")
_CREDIT = re.compile(r"^\W*(credit|licen[cs]e):\s*(.+?)\s*$", re.IGNORECASE | re.MULTILINE)


class CorpusError(GeneratorError):
    """An error at one line of a corpus file."""

    def __init__(self, file: Path, line: int, message: str) -> None:
        super().__init__(f"{file}:{line}: {message}")


def read_line_chunks(file: Path, max_length: int) -> Iterator[tuple[int, str]]:
    """Yield each line of `file` as (line number, text with its newline), in chunks of up to `max_length`.

    Raises CorpusError if the file is not UTF-8.
    """
    line_number = 1
    with file.open(encoding="utf-8-sig", errors="surrogateescape") as stream:
        while chunk := stream.readline(max_length):
            if _NOT_UTF8.search(chunk):
                raise CorpusError(file, line_number, "this file's encoding is not UTF-8; save it as UTF-8")
            yield line_number, chunk
            line_number += chunk.count("\n")


def read_numbered_lines(file: Path) -> Iterator[tuple[int, str]]:
    """Yield each line of `file` as (line number, text without its newline).

    Raises CorpusError if a line is longer than `MAX_LINE_LENGTH` or the file is not UTF-8.
    """
    for line_number, line in read_line_chunks(file, MAX_LINE_LENGTH + 1):
        if len(line) > MAX_LINE_LENGTH:
            raise CorpusError(
                file, line_number, f"this line is over the limit of {MAX_LINE_LENGTH:,} characters"
            )
        # Concatenated files have byte-order marks at the start of later lines too.
        yield line_number, line.rstrip("\n").removeprefix("\ufeff")


class CorpusSource[T]:
    """An iterable of a corpus's items: all of them, or `limit` items sampled with `seed`.

    The constructor reads the whole corpus once, so that its errors are raised before the model loads.
    """

    def __init__(self, listing: CorpusListing, read: CorpusReader[T], limit: int | None, seed: int) -> None:
        self.path, self.files = listing.path, listing.files
        self._listing, self._read, self._limit, self._seed = listing, read, limit, seed
        # The number of sampled items that the tokenizer rejects, by reason. `CorpusRunner` fills it.
        self.rejected_counts: Counter[str] = Counter()
        self._skipped_counts: Counter[str] = Counter()  # the number of items that `read` skips, by reason
        items = read(self.files, self._skipped_counts)
        self._cached_items = list(items) if self._count_bytes() <= MAX_CACHED_BYTES else None
        self._item_count = sum(1 for _ in items) if self._cached_items is None else len(self._cached_items)
        if not self._item_count:
            reasons = f" but {join_alternatives(self._skipped_counts)}" if self._skipped_counts else ""
            raise GeneratorError(f"{self.path}: there is nothing here to study{reasons}")
        self._sampled_indices: range | set[int] = range(self._item_count)
        if limit is not None and limit < self._item_count:
            self._sampled_indices = set(random.Random(seed).sample(range(self._item_count), limit))

    def read_as[U](self, read: CorpusReader[U]) -> CorpusSource[U]:
        """Return a `CorpusSource` that parses the same files with `read`, with the same limit and seed."""
        return CorpusSource(self._listing, read, self._limit, self._seed)

    @property
    def name(self) -> str:
        """The name of the corpus in a study file: the directory's name, or the file's stem."""
        return self.path.resolve().name if self.path.is_dir() else self.path.stem

    def __iter__(self) -> Iterator[T]:
        items = self._cached_items or self._read(self.files, Counter())
        return (item for index, item in enumerate(items) if index in self._sampled_indices)

    def __len__(self) -> int:
        return len(self._sampled_indices)

    def build_corpus_fields(self) -> dict[str, Any]:
        """Return the field values of a `datatypes.study.Corpus` that describes this corpus.

        Call this after the corpus has run through the model, because that run fills `rejected_counts`.
        """
        used_count = len(self) - self.rejected_counts.total()
        unsampled = Counter({"beyond --limit": self._item_count - len(self)})
        return {
            "sha256": compute_file_hash(*self.files),
            "bytes": self._count_bytes(),
            "credit": self._read_credit(),
            "used": used_count,
            "left_out": dict(
                self._listing.skipped_counts + self._skipped_counts + self.rejected_counts + unsampled
            ),
        }

    def _count_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def _read_credit(self) -> str:
        """Return the `Credit:` and `License:` lines of the corpus's SOURCE.md as one string, if any."""
        credit_file = (self.path if self.path.is_dir() else self.path.parent) / "SOURCE.md"
        text = credit_file.read_text(encoding="utf-8-sig", errors="replace") if credit_file.is_file() else ""
        matches = sorted(_CREDIT.findall(text))
        return " ".join(f"{key.capitalize()}: {value.rstrip('.')}." for key, value in matches)
