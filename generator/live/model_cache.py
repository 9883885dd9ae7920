"""Storage of the live model in a gallery's cache, as one directory that is used only if it is complete."""

import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from generator.cache.keys import compute_hash
from generator.cache.source_hash import compute_source_hash
from generator.cache.store import Cache, decode, encode
from generator.datatypes.live_model import CachedLiveModel, LiveModel
from generator.datatypes.results import GalleryResults
from generator.model.cached_model import CachedModel
from generator.model.source import DirectoryModel, resolve_model_source
from generator.utils.files import compute_file_hash, write_atomically
from generator.utils.progress import Progress
from generator.utils.resources import TEMPLATE_DIRECTORY
lazy from generator.live.build import build_live_model

_MANIFEST_FILE_NAME = "listing.json.gz"


def find_live_model(results: GalleryResults, cache: Cache) -> CachedLiveModel | None:
    """Return the gallery's live model from `cache`, or None if it is absent or incomplete."""
    directory = _get_model_directory(results, cache)
    with suppress(Exception):  # any missing or damaged file is a cache miss
        model = decode(LiveModel, (directory / _MANIFEST_FILE_NAME).read_bytes())
        if all((directory / file.name).stat().st_size == file.size for file in model.files):
            return CachedLiveModel(model, directory)
    return None


def prepare_live_model(results: GalleryResults, cache: Cache, progress: Progress) -> CachedLiveModel:
    """Return the gallery's live model, building it on a cache miss.

    For a local model, also log that the site will publish its weights.
    """
    gallery, directory = results.gallery, _get_model_directory(results, cache)
    source = resolve_model_source(gallery.model, gallery.revision, gallery.file.parent)
    cached_live_model = find_live_model(results, cache) or _build_in_cache(
        results, CachedModel(source, cache, "cpu", progress), directory, progress
    )
    if isinstance(source, DirectoryModel):
        progress.log(f"With `live`, the site holds the weights of {source.name}, for any reader to download")
    return cached_live_model


def _get_model_directory(results: GalleryResults, cache: Cache) -> Path:
    """Return the live model's directory in `cache`.

    Its name is a hash of the model, the source code, the worker script and the npm lock file.
    """
    bundled_files_hash = compute_file_hash(
        TEMPLATE_DIRECTORY / "bundles/live-worker.js", TEMPLATE_DIRECTORY / "live/package-lock.json"
    )
    return (
        cache.directory
        / "live"
        / compute_hash(compute_source_hash(__name__), bundled_files_hash, results.model_info)
    )


def _build_in_cache(
    results: GalleryResults, model: CachedModel, directory: Path, progress: Progress
) -> CachedLiveModel:
    """Build the live model in `directory` under a file lock.

    `find_live_model` requires the file `_MANIFEST_FILE_NAME`, which is written last, so it never returns an
    interrupted build.
    """
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.parent / "lock"):
        # Another process may have built the live model while this process waited for the lock.
        if cached_live_model := find_live_model(results, model.cache):
            return cached_live_model
        # A live model takes hundreds of megabytes, so all earlier ones are deleted.
        for old_directory in directory.parent.glob("[0-9a-f]" * len(directory.name)):
            shutil.rmtree(old_directory)
        directory.mkdir()
        try:
            live_model = build_live_model(model, directory, directory.parent / "packages", progress)
            write_atomically(directory / _MANIFEST_FILE_NAME, encode(LiveModel, live_model))
        except BaseException:
            shutil.rmtree(directory)
            raise
    return CachedLiveModel(live_model, directory)
