"""Tests that `serve` and `init` recover from a full disk or a killed atomic write."""

import os

import pytest

from helpers.built_site import read_file_tree
from helpers.cli import create_file_size_limiter, get_single_error_line, run_cli
from helpers.galleries import write_gallery
from helpers.killed_writes import kill_during_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals, modes and resource limits")


def test_serve_removes_temporary_file_of_killed_save(tmp_path, preview):
    file = write_gallery(tmp_path, "sentences: [Tea.]")
    temporary_file = kill_during_write(file)
    preview(file)
    assert not temporary_file.exists()


@pytest.mark.parametrize(("size_limit", "failed_file"), [(0, "sentences.yaml"), (3000, "schema.json")])
def test_init_after_full_disk_and_kill_gives_clean_result(tmp_path, size_limit, failed_file):
    result = run_cli(
        "init", tmp_path / "retried", python=["-B"], preexec_fn=create_file_size_limiter(size_limit)
    )
    assert get_single_error_line(result).endswith(f"{failed_file}: File too large")
    kill_during_write(tmp_path / "retried/gallery.schema.json")
    for name in ("retried", "clean"):
        assert run_cli("init", tmp_path / name).returncode == 0
    assert read_file_tree(tmp_path / "retried") == read_file_tree(tmp_path / "clean")
