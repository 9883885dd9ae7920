"""Incremental updates of the output directory.

`SiteChanges` lists the files that an update wrote and removed.

No other module writes to the output directory. The manifest lists the files that earlier builds wrote, and
this module deletes only those, so a user's files are safe.
"""

import os
import zlib
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import FileLock, Timeout

from generator.errors import GeneratorError
from generator.site.build_target import BuildTarget
from generator.site.manifest import (
    MANIFEST_FILE_NAME,
    ManifestRecord,
    create_pending_record,
    match_records,
    read_manifest,
    serialize_manifest,
)
from generator.utils.files import write_atomically
from generator.utils.progress import Progress

_LOCK_FILE_NAME = ".generator-lock"
_TEMPORARY_FILE_NAME = ".generator-part"


class SiteChanges(NamedTuple):
    """The result of updating a site. All paths are relative to the output directory."""

    paths: list[str]  # every file of the site, changed or not
    written: list[str]
    removed: list[str]

    def merge(self, later: SiteChanges) -> SiteChanges:
        """Return the net changes of this update followed by `later`."""
        paths = set(later.paths)
        return SiteChanges(
            paths=later.paths,
            written=[path for path in dict.fromkeys(self.written + later.written) if path in paths],
            removed=[path for path in dict.fromkeys(self.removed + later.removed) if path not in paths],
        )


def validate_output_directory(directory: Path, gallery_file: Path) -> None:
    """Raise GeneratorError unless the site can safely be written to `directory`.

    It must be writable, and must not contain `gallery_file` or the home directory. Unless it has an earlier
    build's manifest, it may hold only dotfiles and CNAME, the custom domain file of GitHub Pages. The check
    is fast, so that it can run before the model loads.
    """
    with suppress(FileNotFoundError, NotADirectoryError):
        # If `directory` is a symbolic link loop, `stat` raises an OSError that says so.
        directory.stat()
    resolved = directory.resolve()
    for path, description in (
        (gallery_file.resolve(), "the gallery file"),
        (Path.home().resolve(), "your home directory"),
    ):
        if path.is_relative_to(resolved):
            raise GeneratorError(
                f"{directory}: this holds {description}; give the site a directory of its own with --out"
            )
    nearest_existing = next(path for path in (resolved, *resolved.parents) if path.exists())
    if not nearest_existing.is_dir():
        raise GeneratorError(
            f"{directory}: {nearest_existing.name} is a file, not a directory; choose another with --out"
        )
    if not os.access(nearest_existing, os.W_OK):
        raise GeneratorError(f"{directory}: cannot write here; check its permissions, or use --out")
    if nearest_existing == resolved:
        # The directory is listed before the manifest's existence is tested. A concurrent build writes its
        # manifest before any page, so any of its files in `file_names` implies that the manifest exists. In
        # the opposite order, its new files could be mistaken for the user's files.
        file_names = os.listdir(resolved)  # noqa: PTH208
        visible_names = sorted(name for name in file_names if not name.startswith(".") and name != "CNAME")
        if visible_names and not (resolved / MANIFEST_FILE_NAME).exists():
            raise GeneratorError(_format_untracked_file_error(directory, visible_names[0]))


def _format_untracked_file_error(directory: Path, path: str) -> str:
    return f"{directory}: it holds files that no build made, such as {path}; move them, or use --out"


@contextmanager
def lock_directory(directory: Path, progress: Progress) -> Iterator[None]:
    """Create `directory` and hold its file lock, first waiting for any other build that holds it."""
    directory.mkdir(parents=True, exist_ok=True)
    for name in (MANIFEST_FILE_NAME, _LOCK_FILE_NAME, _TEMPORARY_FILE_NAME):
        _reject_symlink(directory / name)
    lock = FileLock(directory / _LOCK_FILE_NAME)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.log_delay(f"Waiting for another build of {directory}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_gitignore(directory: Path) -> None:
    """Write a .gitignore that ignores the whole site, unless `directory` has one or has a manifest.

    A manifest means that the site was built before. So if a user deletes the .gitignore in order to commit
    the site, later builds do not recreate it.
    """
    if not (directory / MANIFEST_FILE_NAME).exists() and not (directory / ".gitignore").exists():
        write_atomically(directory / ".gitignore", b"*\n", directory / _TEMPORARY_FILE_NAME)


def _reject_symlink(path: Path) -> None:
    if path.is_symlink():
        raise GeneratorError(f"{path}: this is a symbolic link, which a site cannot hold; remove it")


def write_site(directory: Path, targets: Sequence[BuildTarget], progress: Progress) -> SiteChanges:
    """Build the missing or outdated files of `targets`, and delete earlier builds' files not in `targets`.

    The caller must hold `lock_directory(directory)`. If the process is killed at any point, the next call
    gives the same result as a clean build. Raises GeneratorError if `directory` has a symbolic link, or if a
    file that the manifest does not list is at the path of a target.
    """
    (directory / _TEMPORARY_FILE_NAME).unlink(missing_ok=True)
    records, added_paths, dropped_paths = match_records(read_manifest(directory), targets)
    existing_paths, modified_paths, symlink_paths = _scan_site(directory)
    for path in sorted(symlink_paths):
        _reject_symlink(directory / path)
    if conflicting_paths := sorted(
        path for path in (added_paths - dropped_paths) & existing_paths if path[0] != "."
    ):
        raise GeneratorError(_format_untracked_file_error(directory, conflicting_paths[0]))

    stale_paths = set[str]()
    for record in records:
        # A large site has tens of thousands of files, so fast set operations first test whether any file of
        # `record` may be stale. Only then are its files checked one by one.
        if None in record.checksums or not (
            existing_paths.issuperset(record.paths) and modified_paths.isdisjoint(record.paths)
        ):
            for index in _find_stale_indices(directory, record, existing_paths, modified_paths):
                record.checksums[index] = None
                stale_paths.add(record.paths[index])
    obsolete_paths = sorted(dropped_paths - added_paths)
    written_paths: list[str] = []

    if stale_paths or obsolete_paths:
        # The manifest lists each stale file with no checksum before the file is written, so that if this
        # process is killed, the next build knows that it owns the file and must rewrite it.
        _write_manifest(directory, [*records, create_pending_record("", obsolete_paths)])
        _remove_files(directory, obsolete_paths, existing_paths)
        for parent in {path.rpartition("/")[0] for path in stale_paths}:
            (directory / parent).mkdir(parents=True, exist_ok=True)
        for record, index, content in progress.track(
            _build_stale_files(targets, records), "Writing the site", len(stale_paths)
        ):
            write_atomically(directory / record.paths[index], content, directory / _TEMPORARY_FILE_NAME)
            record.checksums[index] = zlib.crc32(content)
            written_paths.append(record.paths[index])
        _write_manifest(directory, records)
    else:
        # Only files that are newer than the manifest have their checksums verified, so updating the
        # manifest's modification time lets the next build skip the files that were just verified.
        (directory / MANIFEST_FILE_NAME).touch()
    return SiteChanges([path for record in records for path in record.paths], written_paths, obsolete_paths)


def _find_stale_indices(
    directory: Path, record: ManifestRecord, existing_paths: Set[str], modified_paths: Set[str]
) -> Iterator[int]:
    """Yield the index of each file of `record` that is missing, not yet written, or has a wrong checksum."""
    for index, (path, checksum) in enumerate(zip(record.paths, record.checksums, strict=True)):
        is_recorded = path in existing_paths and checksum is not None
        if not is_recorded or (
            path in modified_paths and checksum != zlib.crc32((directory / path).read_bytes())
        ):
            yield index


def _build_stale_files(
    targets: Sequence[BuildTarget], records: list[ManifestRecord]
) -> Iterator[tuple[ManifestRecord, int, bytes]]:
    """Build the targets with stale files, and yield (record, file index, content) for each stale file."""
    for target, record in zip(targets, records, strict=True):
        if None in record.checksums:
            for index, (checksum, content) in enumerate(zip(record.checksums, target.build(), strict=True)):
                if checksum is None:
                    yield record, index, content


def _scan_site(directory: Path) -> tuple[set[str], set[str], set[str]]:
    """Return three sets of relative paths: all files, files newer than the manifest, and symbolic links.

    Dotfiles other than .nojekyll are skipped. The caller verifies the checksums of only the newer files,
    because reading every file would slow each build.
    """
    manifest_time = (
        (directory / MANIFEST_FILE_NAME).stat().st_mtime_ns
        if (directory / MANIFEST_FILE_NAME).exists()
        else 0
    )
    existing_paths, modified_paths, symlink_paths, pending_prefixes = set[str](), set[str](), set[str](), [""]
    while pending_prefixes:
        prefix = pending_prefixes.pop()
        with os.scandir(directory / prefix) as listing:
            entries = [entry for entry in listing if entry.name[0] != "." or entry.name == ".nojekyll"]
        for entry in entries:
            path = prefix + entry.name
            if entry.is_symlink():
                symlink_paths.add(path)
            elif entry.is_dir():
                pending_prefixes.append(f"{path}/")
            else:
                stat = entry.stat()
                existing_paths.add(path)
                if stat.st_ctime_ns >= manifest_time or stat.st_mtime_ns >= manifest_time:
                    modified_paths.add(path)
    return existing_paths, modified_paths, symlink_paths


def _remove_files(directory: Path, paths: list[str], existing_paths: Set[str]) -> None:
    """Delete the files at `paths`, and any parent directories that become empty."""
    # `paths` comes from the manifest, which may have been edited. Deleting only those that `_scan_site` found
    # ensures that no file outside `directory` is deleted.
    for path in existing_paths & set(paths):
        (directory / path).unlink()
    parents = {parent for path in paths for parent in PurePosixPath(path).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        if (directory / parent).resolve().is_relative_to(directory.resolve()):
            with suppress(OSError):  # `rmdir` fails on a directory that still has files
                (directory / parent).rmdir()


def _write_manifest(directory: Path, records: Sequence[ManifestRecord]) -> None:
    write_atomically(
        directory / MANIFEST_FILE_NAME, serialize_manifest(records), directory / _TEMPORARY_FILE_NAME
    )
