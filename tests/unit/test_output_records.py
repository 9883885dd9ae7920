"""Tests of `generator.utils.output_policy`: concurrent edits, corrupt records and special files."""

import os
from pathlib import Path

import pytest

from generator import GeneratorError
from generator.utils.output_policy import Job, check_outputs, replace_output, write_output

from helpers.built_site import read_file_tree

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses symlinks and pipes")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working directory, which contains an empty directory other/."""
    directory = tmp_path / "project"
    (directory / "other").mkdir(parents=True)
    monkeypatch.chdir(directory)
    return directory


def test_edit_during_run_preserves_both_versions():
    file, job = Path("results/out.csv"), Job("job")
    write_output(file, b"first", job)
    with pytest.raises(GeneratorError, match="changed during the run") as raised:  # noqa: SIM117
        with replace_output(file, job) as temporary_file:
            temporary_file.write_bytes(b"second")
            file.write_bytes(b"edited")
    new_file = Path(str(raised.value).split()[-1])
    assert read_file_tree("results") == {"out.csv": b"edited", new_file.name: b"second"}


def test_corrupt_or_unwritable_record_needs_force(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTENTION_GALLERY_CACHE", str(tmp_path / "state"))
    file, job = Path("out.csv"), Job("job")
    write_output(file, b"result", job)
    (log_file,) = tmp_path.glob("state/outputs/*")
    log_file.write_bytes(log_file.read_bytes()[:-2] + b"\xff")
    with pytest.raises(GeneratorError, match="--force"):
        check_outputs([file], job)
    write_output(file, b"result", job._replace(overwrite=True))
    check_outputs([file], job)

    # The cache path is a regular file, so the output log cannot be created under it.
    monkeypatch.setenv("ATTENTION_GALLERY_CACHE", str(log_file))
    write_output(new_file := Path("new.csv"), b"new result", job)
    with pytest.raises(GeneratorError, match="--force"):
        check_outputs([new_file], job)


@posix_only
def test_symbolic_link_is_followed_and_pipe_is_rejected():
    Path("link.csv").symlink_to("other/real.csv")
    for content in (b"first", b"second"):
        write_output(Path("link.csv"), content, Job("job"))
    assert Path("link.csv").is_symlink() and Path("other/real.csv").read_bytes() == b"second"
    os.mkfifo("pipe")
    with pytest.raises(GeneratorError, match="must be a regular file"):
        check_outputs([Path("pipe")], Job("job", overwrite=True))
