"""Finds the files of a corpus: those of one `FileKind` under a path, returned as a `CorpusListing`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from generator.errors import GeneratorError

# Matches README.md, license.txt and LICENSE-MIT.txt, but not license-plates.txt or source.txt.
_METADATA_NAME_PATTERN = (
    r"(?i:readme|licen[cs]e|copying|changelog|requirements)(\.\w+)?|SOURCE(\.\w+)?|(README|LICEN[CS]E)[-_.].*"
)


class FileKind(NamedTuple):
    """The file name patterns of one corpus format."""

    name: str
    suffix: re.Pattern[str]
    metadata_name: re.Pattern[str]  # matches documentation files, such as README.md, which are ignored


TEXT = FileKind(".txt", re.compile(r"\.txt", re.IGNORECASE), re.compile(_METADATA_NAME_PATTERN))
CONLL = FileKind(
    ".conll",
    re.compile(r"\.conll(-?[ux]p?|\d*)", re.IGNORECASE),
    re.compile(rf"(?!.*\.(?i:conll))({_METADATA_NAME_PATTERN}|.*\.md)"),
)


class CorpusListing(NamedTuple):
    """The files under `path` that belong to a corpus, and those that are ignored."""

    path: Path
    files: list[Path]
    ignored_files: list[Path]
    # The number of ignored files by reason, not counting hidden files and documentation.
    skipped_counts: Counter[str]


def list_corpus(path: Path, kind: FileKind) -> CorpusListing:
    """List the files of `kind` under the directory `path`. If `path` is a file, list only that file.

    Raises GeneratorError if `path` does not exist or has no such files.
    """
    if not path.exists():
        raise GeneratorError(f"{path}: no such file or directory")
    if not path.is_dir():
        return CorpusListing(path, [path], [], Counter())
    listing = CorpusListing(path, [], [], Counter())
    for entry in _walk_directory(path):
        if entry.name.startswith(".") or kind.metadata_name.fullmatch(entry.name):
            listing.ignored_files.append(entry)
        elif entry.is_file() and kind.suffix.fullmatch(entry.suffix):
            listing.files.append(entry)
        else:
            listing.ignored_files.append(entry)
            reason = f"files that are not {kind.name}" if entry.is_file() else "links that lead to no file"
            listing.skipped_counts[reason] += 1
    if not listing.files:
        raise GeneratorError(f"{path}: the directory has no {kind.name} files")
    return listing


def _walk_directory(directory: Path) -> Iterator[Path]:
    """Yield the paths under `directory` recursively, in sorted order.

    Hidden directories and symlinks to directories, which may form a cycle, are yielded without being entered.
    """
    for entry in sorted(directory.iterdir()):
        if entry.is_dir() and not entry.is_symlink() and not entry.name.startswith("."):
            yield from _walk_directory(entry)
        else:
            yield entry
