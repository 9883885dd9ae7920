"""The policy for every file that a user names as an output: replace only the same job's unedited output.

A `Job` identifies what writes the file. Call `check_outputs` before the work starts, and `write_output` or
`replace_output` to store the result.
"""

import os
import shlex
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from generator.errors import GeneratorError, escape_control_characters
from generator.utils.files import remove_stale_temporary_files, replace_atomically
from generator.utils.provenance import get_recorded_jobs, record_job


class Job(NamedTuple):
    """A run that writes output files, and what it is allowed to overwrite."""

    # Identifies the command and its arguments (see `format_job_name`). A run may replace the output of an
    # earlier run with the same name.
    name: str
    input_files: Sequence[Path] = ()  # the job's inputs, which are never replaced, even with `overwrite`
    overwrite: bool = False
    overwrite_option: str = "--force"  # how the user sets `overwrite`, for error messages


def format_job_name(arguments: Iterable[str | Path], output_directory: Path) -> str:
    """Return a `Job.name`: `arguments` (a command and the options that affect its output), shell-quoted.

    Each path is made relative to `output_directory`, so that the name depends neither on the working
    directory nor on the location of the project. The name does not depend on an input file's content.
    """

    def format_path(path: Path) -> str:
        with suppress(ValueError):  # Windows has no relative path between drives
            path = path.resolve().relative_to(output_directory.resolve(), walk_up=True)
        return path.as_posix()

    return shlex.join(format_path(value) if isinstance(value, Path) else value for value in arguments)


def check_outputs(
    files: Iterable[Path], job: Job, get_jobs: Callable[[Path], Collection[str]] = get_recorded_jobs
) -> None:
    """Raise GeneratorError unless `job` may create, replace or delete each of `files`.

    `get_jobs` returns the names of the jobs that wrote a file's current content.
    """
    directories: set[Path] = set()
    conflicts: list[str] = []
    for file in files:
        if (directory := file.resolve().parent) not in directories:
            _check_output_directory(directory if file.is_symlink() else file.parent)
            directories.add(directory)
        try:
            status = file.stat()
        except FileNotFoundError:
            continue
        if not stat.S_ISREG(status.st_mode):
            file_type = "a directory" if stat.S_ISDIR(status.st_mode) else "a device, pipe or socket"
            raise GeneratorError(f"{file}: this is {file_type}; the output must be a regular file")
        if any(path.exists() and path.samefile(file) for path in job.input_files):
            raise GeneratorError(f"{file}: this is an input, which is never overwritten; choose another path")
        if job.overwrite or not status.st_size:
            continue
        if not (job_names := get_jobs(file)):
            conflicts.append(
                f"{file}: this file was edited, or is not recorded as attention-gallery's output"
            )
        elif job.name not in job_names:
            conflicts.append(
                f"{file}: this is the output of another job ({escape_control_characters(min(job_names))})"
            )
        elif not os.access(file, os.W_OK):
            conflicts.append(f"{file}: this file is read-only")
    if conflicts:
        subject = "it" if len(conflicts) == 1 else f"all {len(conflicts):,} conflicting files"
        raise GeneratorError(
            f"{conflicts[0]}; choose another path, or pass {job.overwrite_option} to overwrite {subject}"
        )
    for directory in directories:
        remove_stale_temporary_files(directory)


def _check_output_directory(directory: Path) -> None:
    """Raise GeneratorError unless `directory` is writable or can be created."""
    with suppress(FileNotFoundError, NotADirectoryError):
        directory.stat()  # raises OSError for a loop of symbolic links
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    if not nearest.is_dir():
        raise GeneratorError(f"{nearest}: this is a file, not a directory; choose another path")
    if not os.access(nearest, os.W_OK):
        raise GeneratorError(f"{nearest}: cannot write here; check the directory's permissions")


@contextmanager
def replace_output(file: Path, job: Job) -> Iterator[Path]:
    """Yield a temporary path, then record its content as the output of `job` and rename it to `file`.

    If `check_outputs` now rejects `file`, for example after an edit, keep it, save the new output beside it
    with a random suffix, and raise GeneratorError.
    """
    target = file.resolve() if file.is_symlink() else file
    target.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(target) as temporary_file:
        yield temporary_file
        # Record the content before the rename. Otherwise a kill between the two steps would leave `file`
        # unrecorded, and the next run would refuse to overwrite it.
        record_job(temporary_file, job.name)
        try:
            check_outputs([file], job)
        except GeneratorError:
            new_file = temporary_file.rename(target.with_stem(f"{target.stem}-{os.urandom(3).hex()}"))
            raise GeneratorError(
                f"{file}: this changed during the run, so it was kept; the new output is {new_file}"
            ) from None


def write_output(file: Path, content: bytes, job: Job) -> None:
    """Write `content` through `replace_output`."""
    with replace_output(file, job) as temporary_file:
        temporary_file.write_bytes(content)
