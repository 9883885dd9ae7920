"""Atomic file replacement, and the cleanup of temporary files that a killed process left."""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_TEMPORARY_NAME = re.compile(r"\.attention-gallery-[0-9a-f]{16}\.part")


@contextmanager
def replace_atomically(file: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, then rename it to `file`. A kill or a full disk leaves the old file intact.

    The new file keeps the permissions of the old one. A caller that holds a lock on the directory may pass
    `scratch`, a fixed temporary path. The new file then gets the default permissions, and the caller must
    delete any `scratch` file that a killed process left.
    """
    temporary_file = scratch or file.with_name(f".attention-gallery-{os.urandom(8).hex()}.part")
    try:
        if scratch:
            yield scratch
            scratch.replace(file)
        else:
            mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else None
            # Create the temporary file with the old permissions, so that a private file's new content is not
            # readable by others while it is being written.
            with _lock_new_file(temporary_file, 0o666 if mode is None else mode | 0o600):
                yield temporary_file
                if mode is not None:
                    with suppress(OSError):  # FAT and some network file systems have no modes
                        temporary_file.chmod(mode)
                temporary_file.replace(file)
    except OSError as error:
        if error.filename not in (None, str(temporary_file)):
            raise
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        with suppress(OSError):
            temporary_file.unlink()


def write_atomically(file: Path, content: bytes | memoryview, scratch: Path | None = None) -> None:
    """Replace `file` with `content`, through `replace_atomically`."""
    with replace_atomically(file, scratch) as new:
        new.write_bytes(content)


@contextmanager
def _lock_new_file(file: Path, mode: int) -> Iterator[None]:
    """Create `file` and lock it, so that `remove_stale_temporary_files` does not delete it.

    The kernel releases the lock even if the process is killed.
    """
    # Take no lock on Windows: a lock needs an open handle, and Windows cannot rename an open file.
    if sys.platform == "win32":
        yield
        return
    while True:
        with os.fdopen(
            os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb", buffering=0
        ) as stream:
            # If the file system has no locks, continue without one. `remove_stale_temporary_files` cannot
            # lock the file there either, so it does not delete it.
            with suppress(OSError):
                fcntl.flock(stream, fcntl.LOCK_EX)
            # Another process's `remove_stale_temporary_files` may have deleted `file` before it was locked.
            # In that case, loop and create it again.
            if file.exists():
                yield
                return


def remove_stale_temporary_files(directory: Path) -> None:
    """Delete the temporary files that `replace_atomically` left in `directory`, except those in use."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if _TEMPORARY_NAME.fullmatch(entry.name):
                with suppress(OSError):
                    _remove_if_unlocked(Path(entry))


def _remove_if_unlocked(file: Path) -> None:
    """Delete `file`, or raise OSError if a running process is writing it."""
    if sys.platform == "win32":
        file.unlink()
    else:
        with file.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            file.unlink()


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Return `path` with a leading `~` expanded. An unknown user name stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on `~fonts/x`)


def compute_file_hash(*files: Path) -> str:
    """Return the hexadecimal SHA-256 of the concatenated contents of `files`."""
    contents = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                contents.update(block)
    return contents.hexdigest()
