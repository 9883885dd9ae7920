"""Tests of `replace_content`, which the preview server uses to save the gallery file."""

import os
import stat
import subprocess

import pytest

from generator.preview.gallery_writer import FileChangedError, replace_content

from helpers.built_site import read_file_tree
from helpers.cli import build_cli_command, create_file_size_limiter
from helpers.galleries import write_gallery


def test_external_edit_during_save_is_not_overwritten(tmp_path, monkeypatch):
    file = tmp_path / "sentences.yaml"
    file.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", lambda _handle: file.write_bytes(b"external edit"))
    with pytest.raises(FileChangedError):
        replace_content(file, b"old", b"preview edit")
    assert read_file_tree(tmp_path) == {"sentences.yaml": b"external edit"}


def test_save_preserves_symlink_and_file_mode(tmp_path):
    target, link = tmp_path / "real.yaml", tmp_path / "sentences.yaml"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    replace_content(link, b"old", b"new")
    assert (link.is_symlink(), target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (
        True,
        b"new",
        0o640,
    )


@pytest.mark.skipif(os.name != "posix", reason="uses resource limits")
def test_full_disk_during_save_leaves_gallery_file_unchanged(tmp_path):
    file = write_gallery(tmp_path, "sentences:\n  - One [MASK].")
    program = (
        "import sys; from pathlib import Path; from generator.preview.gallery_writer import replace_content;"
        "file = Path(sys.argv[1]); replace_content(file, file.read_bytes(), b'x' * 5000)"
    )
    before = read_file_tree(tmp_path)
    result = subprocess.run(
        [build_cli_command()[0], "-B", "-c", program, file],
        preexec_fn=create_file_size_limiter(1000),
        capture_output=True,
        text=True,
    )
    assert "File too large" in result.stderr
    assert read_file_tree(tmp_path) == before
