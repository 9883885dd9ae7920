"""Tests that `write_export` replaces its own files and preserves the user's."""

import pytest

from generator.errors import GeneratorError
from generator.site.export import directory
from generator.site.export.directory import write_export

from helpers.built_site import read_file_tree
from helpers.exported_files import EXPORT_JOB, read_exported_files

FIRST_EXPORT = {"pictures/a.png": b"a", "pictures/b.png": b"b", "analysis.md": b"first"}
SECOND_EXPORT = {"pictures/c.png": b"c", "analysis.md": b"second"}


def test_export_removes_only_its_own_unedited_images(tmp_path):
    write_export(tmp_path, FIRST_EXPORT, EXPORT_JOB)
    user_files = {"pictures/b.png": b"drawn on", "pictures/mine.png": b"mine"}
    for path, content in user_files.items():
        (tmp_path / path).write_bytes(content)
    assert write_export(tmp_path, SECOND_EXPORT, EXPORT_JOB) == (["pictures/a.png"], ["pictures/b.png"])
    assert read_exported_files(tmp_path) == SECOND_EXPORT | user_files


@pytest.mark.parametrize(("path", "reason"), [("analysis.md", "edited"), ("pictures/c.png", "not recorded")])
def test_conflicting_file_aborts_export_without_changes(tmp_path, path, reason):
    write_export(tmp_path, FIRST_EXPORT, EXPORT_JOB)
    (tmp_path / path).write_text("Mine")
    before = read_file_tree(tmp_path)
    with pytest.raises(GeneratorError, match=reason):
        write_export(tmp_path, SECOND_EXPORT, EXPORT_JOB)
    assert read_file_tree(tmp_path) == before


@pytest.mark.parametrize("write_count", range(4))
def test_interrupted_export_is_cleaned_up_by_next_export(tmp_path, monkeypatch, write_count):
    write_export(tmp_path, FIRST_EXPORT, EXPORT_JOB)
    remaining_writes = iter(range(write_count))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(
            directory,
            "write_atomically",
            lambda file, content: (next(remaining_writes), file.write_bytes(content)),
        )
        write_export(tmp_path, SECOND_EXPORT, EXPORT_JOB)
    write_export(tmp_path, {"analysis.md": b"third"}, EXPORT_JOB)
    assert read_exported_files(tmp_path) == {"analysis.md": b"third"}
