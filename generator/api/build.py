"""`generator.build`, and its result type `Site`."""

import os
from dataclasses import dataclass
from pathlib import Path

from generator.api.validation import check_optional_text, parse_path
from generator.datatypes.results import Claim
from generator.model.devices import disable_autocast
from generator.utils.files import expand_home
from generator.utils.progress import Progress
lazy from generator import pipeline


@dataclass(frozen=True)
class Site:
    """A built site, which is path-like and stands for its directory `folder`.

    `claims` has the gallery's evaluated claims. `written` and `removed` list the files that this build
    changed, relative to `folder`.
    """

    folder: Path
    claims: list[Claim]
    written: list[str]
    removed: list[str]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Site {self.folder}: {len(self.written)} files written, {len(self.claims)} claims>"


@disable_autocast()
def build(
    file: str | os.PathLike[str] = "sentences.yaml",
    out: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
) -> Site:
    """Write the site of the gallery `file` to `out`, by default `site/` beside `file`.

    If the gallery is invalid, raises GeneratorError with all its errors and leaves the existing site
    unchanged.
    """
    gallery_file = expand_home(parse_path("file", file))
    output_directory = None if out is None else expand_home(parse_path("out", out))
    check_optional_text(device=device)
    built = pipeline.build(gallery_file, output_directory, device, Progress())
    return Site(
        folder=built.directory,
        claims=built.results.claims,
        written=built.changes.written,
        removed=built.changes.removed,
    )
