"""`LiveModel`: the files of a model that runs in the reader's browser.

templates/scripts/live/model.d.ts declares the same types.
"""

from pathlib import Path
from typing import Any, NamedTuple


class LiveFile(NamedTuple):
    """One file of a live model, with its size in bytes."""

    name: str  # the file name, which includes part of `sha256` so that no browser uses a stale cached copy
    size: int
    sha256: str


class LiveModel(NamedTuple):
    """The scripts and binary parts that a browser downloads, keyed by the names that its worker looks up."""

    metadata: dict[str, Any]  # the model's properties, which are passed to the web worker that runs it
    scripts: dict[str, LiveFile]
    parts: dict[str, list[LiveFile]]  # each part is the concatenation of its files
    licenses: list[LiveFile]

    @property
    def downloads(self) -> list[LiveFile]:
        return [*self.scripts.values(), *(file for part_files in self.parts.values() for file in part_files)]

    @property
    def files(self) -> list[LiveFile]:
        return [*self.downloads, *self.licenses]

    @property
    def memory_bytes(self) -> int:
        """The memory that a browser tab needs to start the model, by a formula fitted to Chromium's usage."""
        return (
            250_000_000
            + sum(file.size for file in self.downloads)
            + round(7.5 * int(self.metadata["parameters"]))
        )

    def to_worker_config(self) -> dict[str, Any]:
        """Return the JSON object from which the worker downloads and starts the model."""
        return self.metadata | {
            "memory": self.memory_bytes,
            "scripts": {role: file.name for role, file in self.scripts.items()},
            "parts": {
                role: [file._asdict() for file in part_files] for role, part_files in self.parts.items()
            },
        }


class CachedLiveModel(NamedTuple):
    """A live model, and the cache directory that holds its files."""

    model: LiveModel
    directory: Path
