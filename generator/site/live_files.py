"""Build targets for the `live` option: the script and styles of try.html, and the in-browser model."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from generator.cache.keys import compute_hash
from generator.datatypes.live_model import CachedLiveModel, LiveFile
from generator.errors import GeneratorError
from generator.site import urls
from generator.site.build_target import BuildTarget
from generator.site.pages.playground import read_playground_styles
from generator.utils.resources import TEMPLATE_DIRECTORY


def plan_live_files(live_model: CachedLiveModel) -> Iterator[BuildTarget]:
    """Yield one target for the script and styles of try.html, and one for each file of `live_model`."""
    assets = ((TEMPLATE_DIRECTORY / "bundles/live.js").read_bytes(), read_playground_styles("live").encode())
    yield BuildTarget([urls.LIVE_SCRIPT_PATH, urls.LIVE_STYLES_PATH], compute_hash(assets), lambda: assets)
    for file in dict.fromkeys(live_model.model.files):
        yield BuildTarget(
            [urls.get_live_file_path(file.name)],
            file.sha256,
            partial(_read_verified_file, file, live_model.directory),
        )


def _read_verified_file(file: LiveFile, directory: Path) -> Iterator[bytes]:
    """Yield the cached content of `file`. If its SHA-256 is wrong, delete it and raise GeneratorError."""
    content = (directory / file.name).read_bytes()
    if hashlib.sha256(content).hexdigest() != file.sha256:
        # With the damaged file deleted, the next build exports the model again.
        (directory / file.name).unlink()
        raise GeneratorError(f"{directory / file.name}: this file of the cache was damaged; build again")
    yield content
