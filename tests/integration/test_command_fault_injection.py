"""Tests of recovery from interrupts, full disks and races in `measure` and in complex builds.

The gallery has a lesson, a minimal pair and a second model. See test_fault_injection.py for plain builds.
"""

import os
import random
import shutil
import signal
import subprocess

import pytest
from PIL import Image

import generator
from generator.cache import store
from generator.site import writer

from helpers.built_site import read_file_tree
from helpers.cli import (
    build_cli_command,
    create_file_size_limiter,
    get_single_error_line,
    run_cli,
    wait_while_running,
)
from helpers.galleries import TINY, write_gallery
from helpers.oracles import save_untrained_model

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")

GALLERY = """
    versus_model: {other}
    pages: lesson.md
    sentences:
      - id: key
        text: The key [MASK] here.
        versus: The {word} [MASK] here.
        choices: was, were
        notes:
          L1H1: {{changes: key -> here}}
    """
LESSON = """# {word}

![A tree](tree.png)

![Two sentences](sentence:key#L1H1&versus=1)

![Two models](sentence:key#L1H1&versus_model=1&headB=L2H4)
"""


@pytest.fixture(scope="module")
def write_version(tmp_path_factory):
    """A function that writes the gallery, its lesson and its image, all of which vary with `word`."""
    other = save_untrained_model(tmp_path_factory.mktemp("models") / "other", "bert", "AutoModelForMaskedLM")

    def write_files(directory, word):
        file = write_gallery(directory, GALLERY.format(other=other, word=word))
        (directory / "lesson.md").write_text(LESSON.format(word=word))
        Image.new("L", (len(word), 4)).save(directory / "tree.png")
        return file

    return write_files


@pytest.fixture(scope="module")
def clean_snapshots(write_version, tmp_path_factory):
    """The files of a clean build of each gallery version, keyed by its `word`."""
    return {
        word: read_file_tree(generator.build(write_version(tmp_path_factory.mktemp(word), word)))
        for word in ("keys", "horses")
    }


@pytest.mark.parametrize("module", [writer, store], ids=["site", "cache"])
@pytest.mark.thorough
def test_build_of_either_version_recovers_from_interrupted_write(
    write_version, clean_snapshots, tmp_path, monkeypatch, module
):
    original_write, rng = module.write_atomically, random.Random(0)
    for interrupt_index in rng.sample(range(8), 4):
        shutil.rmtree(tmp_path / ".generator-cache", ignore_errors=True)
        generator.build(write_version(tmp_path, "keys"))
        counter = iter(range(10_000))

        def write_or_interrupt(*arguments, counter=counter, interrupt_index=interrupt_index):
            if next(counter) == interrupt_index:
                raise KeyboardInterrupt
            original_write(*arguments)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(module, "write_atomically", write_or_interrupt)
            generator.build(write_version(tmp_path, "horses"))
        next_version = rng.choice(list(clean_snapshots))
        assert (
            read_file_tree(generator.build(write_version(tmp_path, next_version)))
            == clean_snapshots[next_version]
        )


@pytest.mark.thorough
def test_truncated_cache_of_two_models_is_recomputed(write_version, clean_snapshots, tmp_path):
    generator.build(write_version(tmp_path, "keys"))
    for file in (tmp_path / ".generator-cache").iterdir():
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    shutil.rmtree(tmp_path / "site")
    assert read_file_tree(generator.build(tmp_path / "sentences.yaml")) == clean_snapshots["keys"]


@pytest.mark.thorough
def test_concurrent_builds_recover_from_full_disk(write_version, clean_snapshots, tmp_path):
    file = write_version(tmp_path, "keys")
    generator.build(file)
    shutil.rmtree(tmp_path / "site")
    assert "site/" in get_single_error_line(
        run_cli("build", cwd=tmp_path, preexec_fn=create_file_size_limiter(30_000))
    )
    processes = [subprocess.Popen(build_cli_command("build", file)) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert read_file_tree(tmp_path / "site") == clean_snapshots["keys"]


@pytest.fixture
def measure_arguments(tmp_path):
    """The arguments of a `measure` command that reads 3,000 rows and replaces an existing out.csv."""
    rows = "".join(f"Crate {number} holds [MASK].,crate -> holds\n" for number in range(3000))
    (tmp_path / "table.csv").write_text(f"text,link\n{rows}")
    (tmp_path / "out.csv").write_text("text,top,probability\nAn earlier [MASK].,result,0.5\n")
    return ["measure", "table.csv", "--out", "out.csv", "--model", TINY, "--force"]


@pytest.mark.thorough
def test_measure_preserves_previous_output_on_full_disk_or_sigkill(measure_arguments, tmp_path):
    before = read_file_tree(tmp_path)
    result = run_cli(*measure_arguments, cwd=tmp_path, preexec_fn=create_file_size_limiter(50_000))
    assert result.returncode == 2 and result.stderr.endswith("out.csv: File too large\n")
    assert read_file_tree(tmp_path) == before

    process = subprocess.Popen(build_cli_command(*measure_arguments), cwd=tmp_path, stderr=subprocess.DEVNULL)
    wait_while_running(
        lambda: any(temporary_file.stat().st_size for temporary_file in tmp_path.glob(".*.part")), process
    )
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert (tmp_path / "out.csv").read_bytes() == before["out.csv"]
