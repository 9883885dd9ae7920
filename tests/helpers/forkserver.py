"""Functions that run the CLI in a process forked from a server that has already imported torch.

That import is most of a short command's time. Tests of startup, and of settings that are read at import
time, use a new interpreter instead.
"""

import gc
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def _get_import_time_environment():
    """Return the hub and proxy environment variables, which libraries read when they are imported."""
    return {
        name: value
        for name, value in os.environ.items()
        if re.search("^HF_|^TRANSFORMERS_|(?i:_proxy$)", name)
    }


_INITIAL_ENVIRONMENT = _get_import_time_environment()


def can_fork():
    """Return whether the platform has a fork server and no test has changed the hub or proxy variables."""
    return (
        "forkserver" in multiprocessing.get_all_start_methods()
        and _get_import_time_environment() == _INITIAL_ENVIRONMENT
    )


def _run_main(arguments, cwd, environment, output_files):
    """Run the CLI's `main` in the forked child, with the caller's directory and environment."""
    from generator.__main__ import main

    # Exclude the inherited objects from garbage collection, which writes to them and so would trigger
    # copy-on-write for their memory pages.
    gc.freeze()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, file in enumerate(output_files, 1):
        os.dup2(os.open(file, os.O_WRONLY), descriptor)
    sys.argv = ["attention-gallery", *arguments]
    sys.exit(main())


def start_forked_cli(arguments, cwd, output_files):
    """Start the CLI with `arguments`, and return its `multiprocessing.Process`.

    `output_files` lists the file for standard output and, optionally, the file for standard error.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["generator.model.loader", "transformers.models.bert.modeling_bert"])
    for file in output_files:
        file.touch()
    process = context.Process(
        target=_run_main, args=(list(map(str, arguments)), cwd or Path.cwd(), dict(os.environ), output_files)
    )
    process.start()
    return process


def run_forked_cli(arguments, cwd, timeout):
    """Run the CLI, and return a `CompletedProcess`. Raise `TimeoutExpired` after `timeout` seconds."""
    with tempfile.TemporaryDirectory() as directory:
        output_files = [Path(directory, name) for name in ("out", "err")]
        process = start_forked_cli(arguments, cwd, output_files)
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        output_texts = [file.read_text(encoding="utf-8") for file in output_files]
    return subprocess.CompletedProcess(arguments, process.exitcode, *output_texts)
