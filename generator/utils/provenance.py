"""A per-user log of which job wrote which file content, from which `check_outputs` detects edited files.

It is keyed by content hash and kept outside the output directories, so an output needs no marker or sidecar
file and can be moved. Each log file holds the hashes with one prefix, as lines of `<SHA-256> <job name as
JSON>`. Logs are append-only, so concurrent runs need no lock. If a line is lost, the output is only treated
as edited by the user, and is not overwritten by default.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

lazy import platformdirs

from generator.utils.files import compute_file_hash, expand_home


def get_recorded_jobs(file: Path) -> set[str]:
    """Return the names of the jobs that have written the current content of `file`."""
    return _read_job_names(compute_file_hash(file))


def record_job(file: Path, job_name: str) -> None:
    """Record that `job_name` wrote the current content of `file`, unless the log cannot be written."""
    content_hash = compute_file_hash(file)
    if job_name not in _read_job_names(content_hash):
        log_file = _get_log_file(content_hash)
        with suppress(OSError):
            log_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with log_file.open("ab") as stream:
                # Write the newline first, to terminate any previous line that a full disk truncated.
                stream.write(f"\n{content_hash} {json.dumps(job_name)}".encode())


def _read_job_names(content_hash: str) -> set[str]:
    prefix = f"{content_hash} ".encode()
    job_names: set[str] = set()
    with suppress(OSError), _get_log_file(content_hash).open("rb") as stream:
        for line in stream:
            if line.startswith(prefix):
                with suppress(ValueError):
                    job_names.add(str(json.loads(line.removeprefix(prefix))))
    return job_names


def _get_log_file(content_hash: str) -> Path:
    directory = os.environ.get("ATTENTION_GALLERY_CACHE") or platformdirs.user_state_dir("attention-gallery")
    return expand_home(directory) / "outputs" / f"{content_hash[:2]}.log"
