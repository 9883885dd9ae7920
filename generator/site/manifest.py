"""A site's manifest: the list of files that builds wrote, as one `ManifestRecord` per build target."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json, to_json  # several times faster than the `json` module

from generator.errors import GeneratorError
from generator.site.build_target import BuildTarget

MANIFEST_FILE_NAME = ".generator-manifest.json"
FORMAT_VERSION = 3


class ManifestRecord(NamedTuple):
    """The key of a build target, and the path and CRC-32 of each of its files.

    `paths` and `checksums` are parallel lists, because a large site has tens of thousands of files and a dict
    is slower to parse.
    """

    key: str
    paths: list[str]
    checksums: list[int | None]  # a file's checksum is None until that file has been written


def create_pending_record(key: str, paths: list[str]) -> ManifestRecord:
    """Return a record of `paths` in which no file has been written yet."""
    return ManifestRecord(key, paths, [None] * len(paths))


def match_records(
    old_records: list[ManifestRecord], targets: Sequence[BuildTarget]
) -> tuple[list[ManifestRecord], set[str], set[str]]:
    """Match `targets` to `old_records` by key and paths, and return (records, added paths, dropped paths).

    Each target gets its old record, or a pending one if none matches. The added paths are those of the
    pending records, and the dropped paths those of the unmatched old records. A rebuilt file is in both sets.
    """
    unmatched = dict(enumerate(old_records))
    indices = {(record.key, *record.paths[:1]): index for index, record in unmatched.items()}
    records, added_paths = [], set[str]()
    for paths, key, _ in targets:
        index = indices.get((key, *paths[:1]), -1)
        if index in unmatched and unmatched[index].paths == paths:
            records.append(unmatched.pop(index))
        else:
            records.append(create_pending_record(key, paths))
            added_paths.update(paths)
    return records, added_paths, {path for record in unmatched.values() for path in record.paths}


def read_manifest(directory: Path) -> list[ManifestRecord]:
    """Return the records of the site in `directory`, or [] if it has no manifest.

    Raises GeneratorError if the manifest is damaged or has another format version.
    """
    try:
        stored = from_json((directory / MANIFEST_FILE_NAME).read_bytes(), cache_strings=False)
        if stored["format"] != FORMAT_VERSION:
            raise GeneratorError(f"{directory}: another version built this site; delete it and build again")
        records = list(map(ManifestRecord._make, stored["files"]))
        if all(map(_is_valid_record, records)):
            return records
    except FileNotFoundError:
        return []
    except ValueError, LookupError, TypeError, AttributeError:
        pass
    raise GeneratorError(
        f"{directory / MANIFEST_FILE_NAME}: this is damaged; delete the site directory and build again"
    )


def _is_valid_record(record: ManifestRecord) -> bool:
    key, paths, checksums = record
    types = {type(paths), type(checksums)}, {type(key), *map(type, paths)}
    return types == ({list}, {str}) and len(paths) == len(checksums) > 0


def serialize_manifest(records: Sequence[ManifestRecord]) -> bytes:
    """Serialize `records` as the content of a manifest file, omitting those without paths."""
    # Convert the records to plain tuples, because `to_json` is slow on named tuples.
    tuples = [tuple(record) for record in records if record.paths]
    return to_json({"format": FORMAT_VERSION, "files": tuples})
