"""`SiteContent`, which resolves a path of the preview to a file on disk or in the latest build plan."""

from contextlib import suppress
from pathlib import Path

from generator.cache.keys import compute_hash
from generator.preview import assets
from generator.preview.state import PreviewState
from generator.site.urls import GENERAL_NOTES_PATH, NOT_FOUND_PATH, PLAYGROUND_PATH, get_sentence_path


class SiteContent:
    """The site's files in one `PreviewState`. Paths are relative to the site's directory."""

    def __init__(self, directory: Path, state: PreviewState) -> None:
        self._directory = directory
        self._state = state

    def read(self, path: str) -> bytes | None:
        """Return the content of the site's file at `path`, or None if there is no such file.

        If the build has planned the file but not yet written its current version, it is rendered in memory.
        """
        snapshot, written_keys = self._state.snapshot, self._state.written_keys
        if path == PLAYGROUND_PATH:
            return assets.render_try_page(snapshot) if snapshot else None
        if snapshot and (key := snapshot.target_keys.get(path)):
            content = self._read_from_disk(path) if written_keys.get(path) == key else None
            return snapshot.render_file(path) if content is None else content
        return None if path in written_keys else self._read_from_disk(path)

    def _read_from_disk(self, path: str) -> bytes | None:
        """Return the file's content, or None if it is unreadable, hidden, or outside the site's directory."""
        with suppress(OSError, ValueError):  # ValueError: the path is outside the directory
            file = (self._directory / path).resolve()
            if not any(part.startswith(".") for part in file.relative_to(self._directory).parts):
                return file.read_bytes()
        return None

    def get_redirect_path(self, path: str) -> str | None:
        """Return the new path if `path` is the page of a sentence whose id has changed, or else None."""
        return next(
            (
                get_sentence_path(new_id)
                for old_id, new_id in self._state.redirects.items()
                if get_sentence_path(old_id) == path
            ),
            None,
        )

    def get_fallback_page(self) -> bytes:
        """Return the page for a missing path: the waiting page during a build, or else the site's 404 page.

        The waiting page is also returned if no build has produced a 404 page yet.
        """
        content = None if self._state.is_building or not self._state.snapshot else self.read(NOT_FOUND_PATH)
        if content is None:
            return assets.render_waiting_page()
        return content.replace(b"</main>", b'<p><a href="/">The front page</a></p></main>')

    def compute_version(self, path: str) -> str:
        """Hash the response for `path` and, for a sentence's page, the shared notes script that it loads."""
        if redirect_path := self.get_redirect_path(path):
            return compute_hash(redirect_path)
        if (content := self.read(path)) is None:
            return compute_hash(self.get_fallback_page())
        return compute_hash(content, self.read(GENERAL_NOTES_PATH) if path.startswith("sentences/") else None)
