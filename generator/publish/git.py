"""`Repository`, which runs git commands as subprocesses."""

import os
import re
import subprocess
from pathlib import Path

from generator.errors import GeneratorError


def strip_credentials(text: str) -> str:
    """Remove the credentials from each URL in `text`, because they may be an access token."""
    return re.sub(r"://[^/\s]+@", "://", text)


class Repository:
    """Runs git in `directory`, with its own copy of the environment variables."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.environment = dict(os.environ)

    def _run_process(self, arguments: tuple[str, ...], stdin: str = "") -> subprocess.CompletedProcess[bytes]:
        # Use bytes, because file names can contain carriage returns, which text mode would translate, and
        # invalid UTF-8, which it would reject.
        return subprocess.run(
            ["git", *arguments],
            cwd=self.directory,
            env=self.environment,
            input=os.fsencode(stdin),
            capture_output=True,
        )

    def try_run(self, *arguments: str) -> str | None:
        """Run git with `arguments`, and return its standard output, or None if its exit status is not 0."""
        result = self._run_process(arguments)
        return None if result.returncode else os.fsdecode(result.stdout).removesuffix("\n")

    def run(self, description: str, *arguments: str, stdin: str = "") -> str:
        """Run git with `arguments`, and return its standard output without the final newline.

        On failure, raises GeneratorError with "cannot `description`" and git's error message.
        """
        result = self._run_process(arguments, stdin)
        if result.returncode:
            error_lines = [
                line for line in os.fsdecode(result.stderr).splitlines() if not line.startswith("hint:")
            ]
            raise GeneratorError(
                f"cannot {description}: {strip_credentials(' '.join(' '.join(error_lines).split()))}"
            )
        return os.fsdecode(result.stdout).removesuffix("\n")
