"""A gallery with `live: true`, published to a temporary Git repository once per model and test run."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from generator import pipeline
from generator.live import model_cache
from generator.publish.push import publish_site
from generator.utils.progress import Progress

from helpers.galleries import write_gallery

SUB_PATH = "course/attention"
KEYS = "The keys to the cabinet were lost."
GALLERY = f"""
live: true
sentences:
  - id: keys
    text: {KEYS}
    notes:
      L2H2: A first thought.
"""


class PublishedGallery(NamedTuple):
    """The paths of a gallery file and of its published site."""

    file: Path
    host: Path  # a web root, with a clone of the pushed branch under `SUB_PATH`

    @property
    def site(self):
        """The directory of the published site."""
        return self.host / SUB_PATH

    def find_cached_model(self):
        """Return the gallery's `CachedLiveModel`, or None if its cache has none."""
        return model_cache.find_live_model(*pipeline.evaluate_gallery(self.file, None, Progress())[:2])


def run_git(directory, *arguments):
    """Run git with `arguments` in `directory`, and return its standard output. Raise if it fails."""
    return subprocess.run(
        ["git", *arguments], cwd=directory, check=True, capture_output=True, text=True
    ).stdout


def publish_live_gallery(shared_directory, model):
    """Publish `GALLERY` with `model` unless a worker already has, and return its paths."""
    root = shared_directory / f"live-{Path(model).name}"
    with FileLock(f"{root}.lock"):
        if not (root / "host").exists():
            _publish(root, model)
    return PublishedGallery(root / "gallery/sentences.yaml", root / "host")


def _publish(root, model):
    """Publish `GALLERY` to a new bare repository under `root`, and clone its gh-pages branch."""
    file = write_gallery(root / "gallery", GALLERY, model)
    run_git(root, "init", "--bare", "remote")
    run_git(file.parent, "init")
    run_git(file.parent, "remote", "add", "origin", str(root / "remote"))
    for key, value in {"user.name": "A", "user.email": "a@example.com", "core.compression": "0"}.items():
        run_git(file.parent, "config", key, value)
    publish_site(file, None, "origin", None, Progress())
    run_git(root, "clone", "--branch", "gh-pages", "remote", f"host/{SUB_PATH}")
