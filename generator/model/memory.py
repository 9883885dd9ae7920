"""The memory available to this process, and the check that a model's weights fit in it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from generator.model.source import ModelError

BYTES_PER_PARAMETER = 4
CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def check_memory(model_name: str, parameter_count: int) -> None:
    """Raise ModelError if `parameter_count` float32 values exceed physical memory or a cgroup's limit."""
    required_bytes = BYTES_PER_PARAMETER * parameter_count
    physical_bytes = psutil.virtual_memory().total
    limit_bytes = min([physical_bytes, *_read_cgroup_limits()])
    if required_bytes <= limit_bytes:
        return
    requirement = f"{model_name} needs {_format_gigabytes(required_bytes)} of memory"
    if required_bytes > physical_bytes:
        raise ModelError(
            f"{requirement}, and this machine has {_format_gigabytes(physical_bytes)}; choose a smaller model"
        )
    raise ModelError(
        f"{requirement}, and this container or job is limited to {_format_gigabytes(limit_bytes)}; "
        "raise its memory limit or choose a smaller model"
    )


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the memory limit, in bytes, of this process's cgroup and of each ancestor that has one."""
    try:
        memberships = CGROUP_MEMBERSHIP_FILE.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:  # the file exists only on Linux
        return
    for line in memberships.splitlines():
        _, controllers, cgroup_path = line.split(":", 2)
        if not controllers:  # cgroup v2
            mount_directory, file_name = CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            mount_directory, file_name = CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        cgroup = PurePosixPath(cgroup_path.lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            # The file may be missing (OSError), because a container mounts only its own cgroup subtree. In
            # cgroup v2 it contains "max" (ValueError) if there is no limit.
            with suppress(OSError, ValueError):
                yield int((mount_directory / ancestor / file_name).read_bytes())


def _format_gigabytes(byte_count: int) -> str:
    gigabytes = byte_count / 1e9
    return f"{gigabytes:,.0f} GB" if gigabytes >= 100 else f"{gigabytes:.3g} GB"
