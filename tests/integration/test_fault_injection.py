"""Tests that `build` loses no data and reports a clear error after a fault.

The faults are signals, full disks, corrupt files, races, invalid output directories and oversized input.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

import generator
from generator.site import writer
from generator.site.manifest import MANIFEST_FILE_NAME

from helpers.built_site import read_file_tree
from helpers.cli import (
    build_cli_command,
    create_file_size_limiter,
    get_single_error_line,
    run_cli,
    wait_while_running,
)
from helpers.galleries import TINY, write_gallery

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses signals, symlinks or resource limits")
OLD_GALLERY = "sentences:\n" + "".join(f"  - Crate {number} holds [MASK].\n" for number in range(12))
NEW_GALLERY = "title: New\n" + OLD_GALLERY.replace("Crate 1", "Barrel 1")


@pytest.fixture
def clean_snapshot(tmp_path):
    """A function that builds a gallery text in a separate directory and returns the site's files."""
    return lambda text: read_file_tree(generator.build(write_gallery(tmp_path / "clean", text)))


@pytest.mark.thorough
def test_build_of_either_version_recovers_from_interrupted_write(build, clean_snapshot, monkeypatch):
    expected = {text: clean_snapshot(text) for text in (OLD_GALLERY, NEW_GALLERY)}
    build(OLD_GALLERY)
    write_count = len(build(NEW_GALLERY).written) + 2
    original_write, rng = writer.write_atomically, random.Random(0)
    for interrupt_index in [0, 1, write_count - 1, *rng.sample(range(write_count), 8)]:
        build(OLD_GALLERY)
        counter = iter(range(write_count))

        def write_or_interrupt(*arguments, counter=counter, interrupt_index=interrupt_index):
            if next(counter) == interrupt_index:
                raise KeyboardInterrupt
            original_write(*arguments)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(writer, "write_atomically", write_or_interrupt)
            build(NEW_GALLERY)
        next_version = rng.choice([OLD_GALLERY, NEW_GALLERY])
        assert read_file_tree(build(next_version)) == expected[next_version]


@posix_only
@pytest.mark.parametrize(
    ("signal_name", "glob_pattern", "file_count"),
    [
        ("SIGKILL", ".generator-cache/*.npz", 5),
        ("SIGINT", ".generator-cache/*.npz", 5),
        ("SIGKILL", "site/sentences/*/overview.png", 3),
        ("SIGINT", "site/sentences/*/overview.png", 3),
    ],
)
@pytest.mark.thorough
def test_killed_build_preserves_cached_model_outputs(
    tmp_path, clean_snapshot, signal_name, glob_pattern, file_count
):
    text = "sentences:\n" + "".join(f"  - Crate {number} holds [MASK].\n" for number in range(40))
    file = write_gallery(tmp_path, text)
    process = subprocess.Popen(
        build_cli_command("build", file),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_while_running(lambda: len(list(tmp_path.glob(glob_pattern))) >= file_count, process)
    process.send_signal(getattr(signal, signal_name))
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode in (-signal.SIGKILL, 130)
    cache_mtimes = {
        cache_file: cache_file.stat().st_mtime_ns for cache_file in tmp_path.glob(".generator-cache/*.npz")
    }
    assert read_file_tree(generator.build(file)) == clean_snapshot(text)
    assert all(file.stat().st_mtime_ns == mtime_ns for file, mtime_ns in cache_mtimes.items())


@posix_only
def test_failed_write_names_file_and_leaves_no_partial_file(build, clean_snapshot, tmp_path):
    before, longer_gallery = read_file_tree(build(OLD_GALLERY)), f"title: {'Long ' * 3000}\n{OLD_GALLERY}"
    write_gallery(tmp_path, longer_gallery)
    result = run_cli(
        "build", cwd=tmp_path, preexec_fn=create_file_size_limiter(len(before[MANIFEST_FILE_NAME]) + 100)
    )
    assert get_single_error_line(result).startswith("site/sentences/")
    after = read_file_tree(tmp_path / "site")
    assert {path for path in after if after[path] != before[path]} == {MANIFEST_FILE_NAME}
    assert read_file_tree(build(longer_gallery)) == clean_snapshot(longer_gallery)


@posix_only
@pytest.mark.parametrize("read_only_path", [".", "site", "site/heads", ".generator-cache"])
@pytest.mark.sampled
def test_read_only_directory_gives_permission_error(build, tmp_path, read_only_path):
    build(OLD_GALLERY)
    write_gallery(tmp_path, NEW_GALLERY)
    if read_only_path == ".":
        shutil.rmtree(tmp_path / "site")
    (tmp_path / read_only_path).chmod(0o555)
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    message = get_single_error_line(run_cli("build", cwd=tmp_path, prefix=prefix))
    (tmp_path / read_only_path).chmod(0o755)
    assert "permission" in message.lower()


@posix_only
def test_note_edit_builds_with_read_only_cache(build, clean_snapshot, tmp_path):
    text = OLD_GALLERY + "  - {text: Crates hold tea, notes: {L1H1: {links: crates -> hold}}}"
    build(text)
    write_gallery(tmp_path, edited_text := text.replace("-> hold", "-> tea"))
    (tmp_path / ".generator-cache").chmod(0o555)
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    result = run_cli("build", cwd=tmp_path, prefix=prefix)
    (tmp_path / ".generator-cache").chmod(0o755)
    assert result.returncode == 0
    assert read_file_tree(tmp_path / "site") == clean_snapshot(edited_text)


@pytest.mark.parametrize("remaining_fraction", [0, 0.5])
@pytest.mark.sampled
def test_truncated_cache_is_recomputed(build, tmp_path, remaining_fraction):
    expected = read_file_tree(build(OLD_GALLERY))
    for file in (tmp_path / ".generator-cache").iterdir():
        file.write_bytes(file.read_bytes()[: int(remaining_fraction * file.stat().st_size)])
    shutil.rmtree(tmp_path / "site")
    assert read_file_tree(build(OLD_GALLERY)) == expected


def test_deleted_or_truncated_site_file_is_restored(build):
    site = build(OLD_GALLERY)
    expected = read_file_tree(site)
    next(site.folder.glob("sentences/*/Attention_Layer2_Head1.png")).unlink()
    (site.folder / "index.html").write_text("cut")
    assert len(build(OLD_GALLERY).written) == 2
    assert read_file_tree(site) == expected


def zero_third_quarter(file):
    """Zero the third quarter of `file` but preserve its size and mtime, as a failing disk does."""
    content, stat = file.read_bytes(), file.stat()
    quarter = len(content) // 4
    file.write_bytes(content[: 2 * quarter] + bytes(quarter) + content[3 * quarter :])
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_zeroed_cache_arrays_are_recomputed(build, tmp_path):
    text = OLD_GALLERY + "  - {text: Crates hold tea, notes: {L1H1: {links: crates -> hold}}}"
    expected = read_file_tree(build(text))
    for file in (tmp_path / ".generator-cache").glob("*.npz"):
        zero_third_quarter(file)
    shutil.rmtree(tmp_path / "site")
    assert read_file_tree(build(text)) == expected


def test_cache_file_with_changed_digit_is_recomputed(build, tmp_path):
    expected = read_file_tree(build(OLD_GALLERY))
    for file in (tmp_path / ".generator-cache").glob("*.gz"):
        file.write_bytes(file.read_bytes().replace(b"0.1", b"0.9"))
    shutil.rmtree(tmp_path / "site")
    assert read_file_tree(build(OLD_GALLERY)) == expected


def test_zeroed_site_file_is_restored_and_copied_site_is_not_rewritten(build, tmp_path):
    site = build(OLD_GALLERY).folder
    expected = read_file_tree(site)
    for file in (site / "index.html", next(site.glob("sentences/*/overview.png"))):
        zero_third_quarter(file)
    assert len(build(OLD_GALLERY).written) == 2
    assert read_file_tree(site) == expected
    shutil.copytree(site, tmp_path / "copy")
    assert generator.build(tmp_path / "sentences.yaml", tmp_path / "copy").written == []


def test_default_site_and_cache_are_ignored_by_git(build, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    build(OLD_GALLERY)
    generator.build(tmp_path / "sentences.yaml", tmp_path / "docs")
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path, text=True)
    assert status.splitlines() == ["?? docs/", "?? sentences.yaml"]
    (tmp_path / "site/.gitignore").unlink()
    assert not (build(NEW_GALLERY).folder / ".gitignore").exists()


@posix_only
@pytest.mark.parametrize(
    ("arguments", "extra_yaml"),
    [
        (["build", "--out", "loop"], ""),
        (["build", "--out", "loop/site"], ""),
        (["build", "loop"], ""),
        (["build"], "font: loop"),
        (["build"], "study: loop"),
        (["serve", "--out", "loop"], ""),
        (["init", "loop"], ""),
        (["predict", "A [MASK].", "--model", "./loop"], ""),
        (["predict", "A [MASK].", "--model", TINY, "--diagrams", "loop"], ""),
        (["study", "--text", "loop", "--out", "study.json"], ""),
        (["study", "--text", "sentences.yaml", "--out", "loop/study.json"], ""),
    ],
)
@pytest.mark.sampled
def test_symlink_loop_gives_one_line_error(tmp_path, arguments, extra_yaml):
    write_gallery(tmp_path, OLD_GALLERY + extra_yaml)
    (tmp_path / "loop").symlink_to("loop")
    assert "loop" in get_single_error_line(run_cli(*arguments, cwd=tmp_path))


@pytest.mark.thorough
def test_concurrent_builds_match_clean_build(tmp_path, clean_snapshot):
    file = write_gallery(tmp_path, OLD_GALLERY)
    processes = [subprocess.Popen(build_cli_command("build", file)) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert read_file_tree(tmp_path / "site") == clean_snapshot(OLD_GALLERY)


def test_slow_build_does_not_overwrite_later_build(build, clean_snapshot, monkeypatch):
    original_lock = writer.lock_directory

    def build_then_lock(*arguments):
        monkeypatch.undo()
        build(NEW_GALLERY)
        return original_lock(*arguments)

    monkeypatch.setattr(writer, "lock_directory", build_then_lock)
    assert read_file_tree(build(OLD_GALLERY)) == clean_snapshot(NEW_GALLERY)


@posix_only
@pytest.mark.parametrize("link", ["sentences", "index.html", MANIFEST_FILE_NAME])
@pytest.mark.sampled
def test_symlink_in_site_is_rejected_and_target_is_unchanged(build, tmp_path, link):
    site = build(OLD_GALLERY).folder
    (tmp_path / "elsewhere").mkdir()
    (site / link).symlink_to((site / link).rename(tmp_path / "elsewhere" / link))
    before = read_file_tree(tmp_path / "elsewhere")
    with pytest.raises(generator.GeneratorError, match="symbolic link"):
        build(NEW_GALLERY)
    assert read_file_tree(tmp_path / "elsewhere") == before


def test_output_directory_not_created_by_build_is_rejected(tmp_path, monkeypatch):
    file = write_gallery(tmp_path / "project", OLD_GALLERY)
    for name in ("home", "thesis"):
        (tmp_path / name).mkdir()
    (tmp_path / "thesis/index.html").write_text("Years of work")
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path / "home")
    before = read_file_tree(tmp_path)
    for output_path, expected_message in [
        ("project", "the gallery file"),
        (".", "the gallery file"),
        ("home", "home directory"),
        ("thesis", "no build made"),
        ("thesis/index.html/site", "is a file"),
    ]:
        with pytest.raises(generator.GeneratorError, match=expected_message):
            generator.build(file, tmp_path / output_path)
    assert read_file_tree(tmp_path) == before


def test_build_deletes_only_files_that_it_wrote(build, tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    user_files = [site / "CNAME", site / ".well-known", tmp_path / "outside.txt"]
    for file in user_files:
        file.write_text("mine")
    build(OLD_GALLERY)
    user_files.append(next(site.glob("sentences/crate-1-*")) / "sketch.txt")
    user_files[-1].write_text("mine")
    manifest = json.loads((site / MANIFEST_FILE_NAME).read_text())
    manifest["files"].append(["key", ["../outside.txt", str(user_files[2])], [4, 4]])
    (site / MANIFEST_FILE_NAME).write_text(json.dumps(manifest))
    build(NEW_GALLERY)
    assert [file.read_text() for file in user_files] == ["mine"] * 4


def test_manifest_of_another_format_is_rejected_and_site_is_unchanged(build):
    site = build(OLD_GALLERY).folder
    (site / MANIFEST_FILE_NAME).write_text(json.dumps({"format": 2, "files": {}}))
    before = read_file_tree(site)
    with pytest.raises(generator.GeneratorError, match="another version built this site"):
        build(NEW_GALLERY)
    assert read_file_tree(site) == before


@pytest.mark.parametrize("files_json", ["[4]", '[["key", [4], [4]]]', '[["key", ["index.html"], []]]', "{"])
@pytest.mark.sampled
def test_corrupt_manifest_is_reported(build, files_json):
    (build(OLD_GALLERY).folder / MANIFEST_FILE_NAME).write_text(f'{{"format": 3, "files": {files_json}}}')
    with pytest.raises(generator.GeneratorError, match="this is damaged"):
        build(OLD_GALLERY)


def test_gallery_error_leaves_site_unchanged(build, tmp_path):
    before = read_file_tree(build(OLD_GALLERY))
    write_gallery(tmp_path, NEW_GALLERY + "heads:\n  L9H9: Too far.")
    assert get_single_error_line(run_cli("build", cwd=tmp_path)).startswith("sentences.yaml:16: ")
    assert read_file_tree(tmp_path / "site") == before


@pytest.mark.skipif(sys.platform != "linux", reason="uses the Linux semantics of RLIMIT_DATA")
@pytest.mark.parametrize(
    "text",
    [
        "- " + "x" * 2_000_000,
        "[" * 900_000,
        "- &a " + "x" * 19_000 + "\n" + "- *a\n" * 900,
        "[" + "a," * 450_000 + "]",
        "- text: a\n  notes: {L1H1: '" + "[" * 500_000 + "'}",
    ],
    ids=["size", "depth", "aliases", "values", "note"],
)
@pytest.mark.sampled
def test_oversized_input_is_rejected_within_memory_and_cpu_limits(tmp_path, text):
    import resource

    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (600_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "sentences.yaml").write_text(text)
    assert "limit" in get_single_error_line(run_cli("build", cwd=tmp_path, preexec_fn=set_resource_limits))
