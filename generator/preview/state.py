"""The state that the build loop in `watcher` shares with the server's threads.

A `StateStore` holds the current `PreviewState`, which includes the latest `SiteSnapshot`. `SharedProgress`
copies a build's progress into that state.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from generator.datatypes.results import GalleryResults
from generator.site.build_target import BuildTarget
from generator.utils.progress import Progress

PROGRESS_INTERVAL_SECONDS = 0.3


class PreviewState(NamedTuple):
    """An immutable record of the build's progress and latest outcome."""

    is_building: bool = True
    activity: str = ""  # the progress message that pages show
    error: str = ""  # the last build's error message
    snapshot: SiteSnapshot | None = None  # the planned site of the last gallery version that had no errors
    # Maps the path of each site file on disk to the `BuildTarget.key` with which it was written.
    written_keys: Mapping[str, str] = {}
    redirects: Mapping[str, str] = {}  # maps the old id of each edited sentence to its current id


class StateStore:
    """Holds the current state, which is replaced atomically so that no thread sees a partial update."""

    def __init__(self) -> None:
        self.current = PreviewState()
        self._condition = threading.Condition()

    def update(self, **changes: Any) -> None:
        """Replace the state's fields that `changes` names, and wake the waiting threads."""
        with self._condition:
            self.current = self.current._replace(**changes)
            self._condition.notify_all()

    def wait_for(self, is_ready: Callable[[PreviewState], object], timeout_seconds: float) -> PreviewState:
        """Return the current state once `is_ready` is true of it, or after `timeout_seconds`."""
        with self._condition:
            self._condition.wait_for(lambda: is_ready(self.current), timeout_seconds)
            return self.current


class SharedProgress(Progress):
    """Reports progress to `console`, and to open pages through `PreviewState.activity`."""

    def __init__(self, console: Progress, state_store: StateStore) -> None:
        self._console = console
        self._state_store = state_store

    def log(self, message: str) -> None:
        """Log `message` to the console only."""
        self._console.log(message)

    def log_delay(self, reason: str) -> None:
        """Report the `reason` for a delay to the console and to open pages."""
        self._console.log_delay(reason)
        self._state_store.update(activity=reason)

    def track[T](self, items: Iterable[T], description: str, total: int) -> Iterator[T]:
        """Yield `items`, updating the activity at most once in PROGRESS_INTERVAL_SECONDS."""
        next_report_time = 0.0
        for index, item in enumerate(self._console.track(items, description, total)):
            if time.monotonic() > next_report_time:
                self._state_store.update(activity=f"{description}: {index + 1:,} of {total:,}")
                next_report_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
            yield item


class SiteSnapshot:
    """The files that a build will write (`plan`), which can be rendered on demand before they are on disk.

    `target_keys` maps each path to its `BuildTarget.key`, a hash of the file's inputs. `render_file(path)`
    returns the file's content, memoized.
    """

    def __init__(self, results: GalleryResults, plan: Sequence[BuildTarget]) -> None:
        self.results = results
        self.target_keys = {path: target.key for target in plan for path in target.paths}
        self._targets_by_path = {path: target for target in plan for path in target.paths}
        self.render_file = cache(self._render_file)

    def _render_file(self, path: str) -> bytes:
        target = self._targets_by_path[path]
        return next(
            content
            for target_path, content in zip(target.paths, target.build(), strict=True)
            if target_path == path
        )
