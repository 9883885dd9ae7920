"""Functions that run the command-line interface in a subprocess and inspect its output."""

import os
import subprocess
import sys
import time

from helpers import forkserver


def build_cli_command(*arguments, python=()):
    """Return the argument list that runs the CLI with `arguments`. `python` lists interpreter options."""
    return [sys.executable, *python, "-m", "generator", *map(str, arguments)]


def run_cli(*arguments, cwd=None, env=None, python=(), prefix=(), **options):
    """Run the CLI with `arguments`, and return the `CompletedProcess` with its output as text.

    `env` is added to the environment, `python` lists interpreter options, `prefix` is a wrapper command,
    and `options` go to `subprocess.run`. Without any of these, the faster fork server is used if possible.
    """
    if forkserver.can_fork() and not (env or python or prefix or options):
        return forkserver.run_forked_cli(arguments, cwd, timeout=300)
    return subprocess.run(
        [*prefix, *build_cli_command(*arguments, python=python)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **options,
    )


def create_file_size_limiter(max_bytes):
    """Return a `preexec_fn` that limits each written file to `max_bytes`, to simulate a full disk."""
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))


def wait_while_running(condition, process):
    """Poll until `condition()` is true. Fail if `process` exits first."""
    while not condition():
        assert process.poll() is None, "the process exited before the condition became true"
        time.sleep(0.002)


def run_cli_tracing_imports(*arguments, cwd=None):
    """Run the CLI, and return its `CompletedProcess` and the set of top-level packages that it imported."""
    result = run_cli(*arguments, cwd=cwd, python=["-X", "importtime"])
    lines = [line for line in result.stderr.splitlines() if line.startswith("import time:")]
    assert lines
    return result, {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def get_single_error_line(result):
    """Assert that `result` has exit status 2 and one stderr line besides progress, and return that line."""
    lines = [
        line
        for line in result.stderr.splitlines()
        if not line.startswith(("Loading ", "Reading ", "Writing "))
    ]
    assert result.returncode == 2, result.stderr
    assert len(lines) == 1, result.stderr
    return lines[0]
