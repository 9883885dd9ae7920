"""Tests of atomic writes: file modes, and the cleanup of temporary files that SIGKILL leaves."""

import os
import stat

import pytest

from generator.cache.store import Cache
from generator.utils import files
from generator.utils.files import remove_stale_temporary_files, replace_atomically, write_atomically

from helpers.built_site import read_file_tree
from helpers.killed_writes import kill_during_write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals, modes and resource limits")


def test_cleanup_removes_only_temporary_files_of_dead_processes(tmp_path):
    kill_during_write(tmp_path / "killed.csv")
    other_files = {"video.mp4.part": b"download", ".notes.txt.123.part": b"another program"}
    for name, content in other_files.items():
        (tmp_path / name).write_bytes(content)
    with replace_atomically(tmp_path / "running.csv") as temporary_file:
        temporary_file.write_bytes(b"complete")
        remove_stale_temporary_files(tmp_path)
    assert read_file_tree(tmp_path) == other_files | {"running.csv": b"complete"}


def test_write_survives_cleanup_between_creation_and_lock(tmp_path, monkeypatch):
    def lock_after_cleanup(*arguments):
        monkeypatch.undo()
        remove_stale_temporary_files(tmp_path)
        files.fcntl.flock(*arguments)

    monkeypatch.setattr(files.fcntl, "flock", lock_after_cleanup)
    with replace_atomically(tmp_path / "out.csv") as temporary_file:
        temporary_file.write_bytes(b"complete")
        remove_stale_temporary_files(tmp_path)
    assert read_file_tree(tmp_path) == {"out.csv": b"complete"}


@pytest.mark.parametrize("use_cache", [Cache.prune, lambda cache: cache.memoize("a" * 24, int, int).get()])
def test_cache_removes_stale_temporary_file(tmp_path, use_cache):
    temporary_file = kill_during_write(tmp_path / f"{'b' * 24}.npz")
    use_cache(Cache(tmp_path))
    assert not temporary_file.exists()


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o444], ids=oct)
def test_replacement_preserves_mode_and_temporary_file_is_no_more_permissive(tmp_path, mode):
    file = tmp_path / "out.csv"
    file.touch()
    file.chmod(mode)
    with replace_atomically(file) as temporary_file:
        temporary_file.write_text("new")
        assert temporary_file.stat().st_mode & 0o077 & ~mode == 0
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", mode)


def test_new_file_with_longest_name_gets_default_mode(tmp_path):
    (tmp_path / "plain").touch()
    write_atomically(file := tmp_path / ("x" * 255), b"new")
    assert file.stat().st_mode == (tmp_path / "plain").stat().st_mode
