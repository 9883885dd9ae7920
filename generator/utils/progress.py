"""`Progress`, the interface through which long operations report to the user, and the tqdm progress bar."""

import importlib
import threading
import warnings
from collections.abc import Iterable, Iterator

lazy from tqdm import tqdm  # type: ignore[import-untyped]


class Progress:
    """A reporter that prints nothing, which the Python interface uses. `ConsoleProgress` overrides it."""

    def track[T](self, items: Iterable[T], description: str, total: int) -> Iterator[T]:
        """Yield `items`, of which there are `total`, and report the progress under `description`."""
        yield from items

    def log(self, message: str) -> None:
        """Report a warning or a status `message`."""

    def log_delay(self, reason: str) -> None:
        """Report `reason`, the cause of a long wait that has no progress count."""
        self.log(reason)


def track_with_bar[T](
    items: Iterable[T], description: str, total: int, initial: int = 0, delay_seconds: float = 0
) -> Iterator[T]:
    """Yield `items` while a transient bar on standard error counts from `initial` to `total`."""

    class ProgressBar(tqdm):  # type: ignore[misc]
        # tqdm's default multiprocessing lock starts a resource tracker process, which prints a warning if the
        # main process is killed. A thread lock starts none.
        _lock = threading.RLock()

    yield from ProgressBar(items, description, total, leave=False, initial=initial, delay=delay_seconds)


def import_tqdm() -> None:
    """Import `tqdm.auto`, and suppress the warning that it gives in a notebook without ipywidgets.

    Call this before importing transformers, which would import it with the warning.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        importlib.import_module("tqdm.auto")
