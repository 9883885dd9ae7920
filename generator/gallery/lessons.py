"""Reading of lessons (the Markdown files under `pages`) and of the files that they reference.

All of these files must be inside the gallery file's directory.
"""

import json
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from generator.datatypes.markdown import LessonFile
from generator.errors import Diagnostic, describe_error, truncate_text
from generator.gallery.validators import get_line_number

MAX_LESSON_COUNT = 100
MAX_LESSON_BYTES = 200_000
MAX_IMAGE_BYTES = 10_000_000
LESSON_SUFFIXES = (".md", ".markdown", ".txt")


def get_lesson_path(relative_path: str, gallery_file: Path) -> Path:
    """Return the path of an item of `pages`, which is relative to `gallery_file` and may use backslashes."""
    return gallery_file.parent / relative_path.strip().replace("\\", "/")


def read_lessons(
    pages: Iterable[str], gallery_file: Path, diagnostics: list[Diagnostic]
) -> tuple[LessonFile, ...]:
    """Read the lesson files in `pages`. An invalid file is omitted and reported in `diagnostics`."""
    lessons: dict[str, LessonFile] = {}
    for lesson_count, relative_path in enumerate(pages, 1):
        if lesson_count > MAX_LESSON_COUNT:
            diagnostics.append(
                Diagnostic(
                    get_line_number(relative_path), f"`pages` is over the limit of {MAX_LESSON_COUNT} files"
                )
            )
            break
        try:
            lesson = _read_lesson(get_lesson_path(relative_path, gallery_file), gallery_file)
            # Compare case-folded names, because Windows and macOS treat `A.html` and `a.html` as one file.
            if duplicate := lessons.get(lesson.name.casefold()):
                page = f"pages/{duplicate.name}.html"
                raise ValueError(f"this and {duplicate.file} would both be {page}; rename or remove one")
            lessons[lesson.name.casefold()] = lesson
        except ValueError as error:
            diagnostics.append(
                Diagnostic(get_line_number(relative_path), f"`{truncate_text(relative_path)}`: {error}")
            )
    return tuple(lessons.values())


def _read_lesson(file: Path, gallery_file: Path) -> LessonFile:
    if file.suffix.lower() not in LESSON_SUFFIXES:
        raise ValueError("a lesson is a Markdown file, whose name ends in .md")
    modified_time_ns = get_modified_time_ns(file)
    content = read_contained_file(file, gallery_file, MAX_LESSON_BYTES)
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise ValueError("this file's encoding is not UTF-8; save it as plain text in UTF-8") from None
    return LessonFile(slugify_name(file.stem) or "lesson", file, text, modified_time_ns)


def get_modified_time_ns(file: Path) -> int:
    """Return the modification time of `file` in nanoseconds, or 0 if it is not a file."""
    return file.stat().st_mtime_ns if os.path.isfile(file) else 0  # noqa: PTH113 (Path's own can raise)


def slugify_name(stem: str) -> str:
    """Return a file's `stem` in a form that is safe in a URL: `Week 1` becomes `Week-1`."""
    return re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", stem))[:60].strip("-.")


def resolve_local_url(url: str, lesson: LessonFile) -> Path | None:
    """Return the local path that `url` in `lesson` refers to, or None if `url` has a scheme or a host."""
    if re.match(r"[A-Za-z][\w+.-]+:|//", url):
        return None
    return lesson.file.parent / unquote(re.split(r"[?#]", url)[0]).replace("\\", "/")


def resolve_symlinks(file: Path) -> Path:
    """Return `file` as an absolute path with symbolic links resolved."""
    # `os.path.realpath` does not raise an error on a symlink loop.
    return Path(os.path.realpath(file))


def read_contained_file(file: Path, gallery_file: Path, max_bytes: int) -> bytes:
    """Return the content of `file`, which must be inside the directory of `gallery_file`.

    Raises a ValueError if `file` is missing, unreadable or larger than `max_bytes`. It also does so if the
    path or a symbolic link leads outside that directory, because the content will be published.
    """
    resolved_path = resolve_symlinks(file)
    if not resolved_path.is_relative_to(resolve_symlinks(gallery_file.parent)):
        raise ValueError("it is outside the gallery's directory; copy it in")
    try:
        if not resolved_path.is_file():
            raise ValueError("there is no such file")
        if (size := resolved_path.stat().st_size) > max_bytes:
            raise ValueError(f"the file has {size:,} bytes, and the limit is {max_bytes:,}")
        return resolved_path.read_bytes()
    except OSError as error:
        raise ValueError(describe_error(error)) from None
