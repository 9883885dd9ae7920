"""Tests of the overwrite policy of `measure`, `study`, `predict --diagrams`, `export` and `.save()`."""

import json
import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple

import pytest
import typer.main
from transformers import AutoModelForMaskedLM, AutoTokenizer

import generator
from generator import GeneratorError, pipeline
from generator.commands.app import app
from generator.model.cached_model import CachedModel
from generator.site.export.directory import MANIFEST_FILE_NAME
from generator.study import runner as study_run
from generator.tables import runner as table_run

from helpers.built_site import read_file_tree
from helpers.galleries import TINY, write_gallery
from helpers.oracles import save_untrained_model

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses modes, links or pipes")
GALLERY = "sentences:\n- {id: owls, text: Owls hunt mice., notes: {L1H1: Owls., L2H1: Mice.}}"
DIAGRAM = "out/Attention_Layer1_Head1.png"


class Case(NamedTuple):
    arguments: list[str]
    output_file: str
    # Appending these to `arguments` gives a command with different inputs and the same output path. They can
    # override an option, because the CLI uses an option's last value.
    other_job_arguments: list[str]


CASES = {
    "measure": Case(
        ["measure", "table.csv", "--model", TINY, "--out", "out.csv"], "out.csv", ["--model", "org/other"]
    ),
    "study": Case(
        ["study", "--text", "corpus.txt", "--model", TINY, "--out", "out.json"], "out.json", ["--limit", "2"]
    ),
    "predict": Case(
        ["predict", "Owls [MASK].", "--model", TINY, "--diagrams", "out"], DIAGRAM, ["--model", "org/other"]
    ),
    "export": Case(["export", "--out", "out"], "out/analysis.md", ["other/sentences.yaml"]),
}
every_command = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    directory = tmp_path / "project"
    for gallery_directory in (directory, directory / "other"):
        write_gallery(gallery_directory, GALLERY)
    (directory / "table.csv").write_text("text\nOwls hunt [MASK].\n")
    (directory / "corpus.txt").write_text("Owls hunt mice. " * 8)
    monkeypatch.chdir(directory)
    return directory


def run_command(*arguments):
    typer.main.get_command(app).main(list(map(str, arguments)), standalone_mode=False)


def assert_rejected(arguments, message):
    """Assert that the command stops before it uses a model, and changes no file."""

    def fail_on_model_use(*_, **__):
        pytest.fail("the work started before the output was checked")

    before = read_file_tree(Path.cwd())
    with pytest.MonkeyPatch.context() as patch, pytest.raises(GeneratorError, match=message):
        patch.setattr(table_run, "load_hooked_model", fail_on_model_use)
        patch.setattr(study_run, "load_hooked_model", fail_on_model_use)
        patch.setattr(pipeline, "evaluate_gallery", fail_on_model_use)
        patch.setattr(CachedModel, "tokenize", fail_on_model_use)
        run_command(*arguments)
    assert read_file_tree(Path.cwd()) == before


@every_command
@posix_only
def test_rerun_after_input_edit_and_project_move_needs_no_flag(case, project, monkeypatch):
    run_command(*case.arguments)
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    output_file = Path(case.output_file)
    output_file.chmod(0o640)
    old_content = output_file.read_bytes()
    for input_file in map(Path, ("table.csv", "corpus.txt", "sentences.yaml")):
        input_file.write_text(input_file.read_text().replace("Owls", "Old cats"))
    run_command(*(argument.replace("Owls", "Old cats") for argument in case.arguments))
    assert output_file.read_bytes() != old_content
    assert stat.S_IMODE(output_file.stat().st_mode) == 0o640


@every_command
def test_edited_output_needs_force(case):
    run_command(*case.arguments)
    output_file = Path(case.output_file)
    original = output_file.read_bytes()
    output_file.write_bytes(original + b"\n")
    assert_rejected(case.arguments, f"{output_file.name}: this file was edited.*--force")
    run_command(*case.arguments, "--force")
    assert output_file.read_bytes() == original
    run_command(*case.arguments)


@every_command
def test_output_of_another_job_needs_force(case):
    run_command(*case.arguments)
    assert_rejected([*case.arguments, *case.other_job_arguments], "output of another job.*--force")


@every_command
def test_lost_record_needs_force(case, tmp_path, monkeypatch):
    run_command(*case.arguments)
    monkeypatch.setenv("ATTENTION_GALLERY_CACHE", str(tmp_path / "empty"))
    Path("out", MANIFEST_FILE_NAME).unlink(missing_ok=True)
    assert_rejected(case.arguments, "not recorded.*--force")


def test_study_of_another_model_needs_force():
    arguments = CASES["study"].arguments
    run_command(*arguments)
    assert_rejected([*arguments, "--model", "org/other"], f"another job .*{TINY}")


def test_table_with_same_name_in_another_directory_is_another_job():
    run_command(*CASES["measure"].arguments)
    shutil.copy("table.csv", "other")
    assert_rejected(["measure", "other/table.csv", "--model", TINY, "--out", "out.csv"], "another job")


def test_unrelated_file_with_result_columns_needs_force():
    Path("out.csv").write_text("text,top,probability\nMine,mine,0.5\n")
    assert_rejected(CASES["measure"].arguments, "--force")


def test_forced_diagrams_replace_all_of_another_model(tmp_path):
    large_model = save_untrained_model(tmp_path / "first/checkpoint", "bert", "AutoModelForMaskedLM")
    arguments = CASES["predict"].arguments
    run_command(*arguments, "--model", large_model)
    assert len(read_file_tree("out")) > 4
    same_name = shutil.copytree(large_model, tmp_path / "second/checkpoint")
    assert_rejected([*arguments, "--model", same_name], "another job")
    Path("out/photo.png").write_bytes(b"unrelated")
    run_command(*arguments, "--force")
    run_command(*arguments, "--diagrams", "clean")
    assert read_file_tree("out") == read_file_tree("clean") | {"photo.png": b"unrelated"}


@posix_only
@pytest.mark.parametrize(
    "arguments",
    [
        ["measure", "table.csv", "--out", "table.csv"],
        ["measure", "table.csv", "--out", "link.csv"],
        ["measure", "table.csv", "--model", "./model", "--out", "model/vocab.txt"],
        ["study", "--text", "corpus.txt", "--out", "other/../corpus.txt"],
        ["study", "--text", ".", "--out", "corpus.txt"],
        ["export", "--out", "."],
    ],
    ids=" ".join,
)
def test_force_never_overwrites_input(arguments, project):
    Path("link.csv").symlink_to("table.csv")
    Path("model").mkdir()
    for name in ("model/config.json", "model/vocab.txt", "analysis.md"):
        Path(name).write_text("# Input")
    write_gallery(project, f"pages: analysis.md\n{GALLERY}")
    assert_rejected([*arguments, "--force"], "this is an input")


def test_edited_export_image_conflicts_only_while_referenced(project):
    arguments = CASES["export"].arguments
    run_command(*arguments)
    image_file = Path("out/pictures/l2h1-owls.png")
    image_file.write_bytes(b"edited")
    assert_rejected(arguments, f"{image_file.name}: this file was edited")
    write_gallery(project, GALLERY.replace(", L2H1: Mice.", ""))
    run_command(*arguments)
    assert image_file.read_bytes() == b"edited"


def test_export_manifest_works_in_clone_and_has_no_machine_path(project, tmp_path, monkeypatch):
    run_command("export", project / "sentences.yaml", "--out", tmp_path / "out")
    assert project.name not in (tmp_path / "out" / MANIFEST_FILE_NAME).read_text()
    run_command("export", "--out", "out")
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "clone"))
    monkeypatch.setenv("ATTENTION_GALLERY_CACHE", str(tmp_path / "another-machine"))
    write_gallery(Path.cwd(), GALLERY.replace("Mice.", "Voles."))
    run_command("export", "--out", "out")
    assert "Voles." in Path("out/analysis.md").read_text(encoding="utf-8")


def test_export_accepts_manifest_without_job(project):
    run_command("export", "--out", "out")
    manifest_file = Path("out", MANIFEST_FILE_NAME)
    manifest_file.write_text(
        json.dumps({"format": 1, "files": json.loads(manifest_file.read_text())["files"]})
    )
    write_gallery(project, GALLERY.replace("Mice.", "Voles."))
    run_command("export", "--out", "out")
    assert "Voles." in Path("out/analysis.md").read_text(encoding="utf-8")


def test_save_replaces_only_unedited_save_of_same_model():
    page = Path("index.html")
    page.write_text("<p>Mine")
    result = generator.read("Owls hunt [MASK].", model=TINY)
    with pytest.raises(GeneratorError, match="overwrite=True"):
        result.save(page)
    assert page.read_text() == "<p>Mine"
    result.save(page, overwrite=True)
    generator.read("Zebras eat [MASK].", model=TINY).save(page)
    with pytest.raises(GeneratorError, match=r"another job.*overwrite=True"):
        generator.show([[1.0]], ["token"]).save(page)
    assert "Zebras eat" in page.read_text(encoding="utf-8")


def test_save_conflict_distinguishes_hub_model_from_its_loaded_copy():
    model, tokenizer = AutoModelForMaskedLM.from_pretrained(TINY), AutoTokenizer.from_pretrained(TINY)
    # No other test may save these sentences. All tests share the log of which job wrote which content, and
    # content that two jobs have written counts as the output of both, so either could overwrite it.
    hub_result = generator.read("Herons catch [MASK].", model=TINY)
    in_memory_result = generator.read("Okapis eat [MASK].", model=model, tokenizer=tokenizer)
    in_memory_result.save("in_memory.html")
    hub_result.save("hub.html")
    with pytest.raises(GeneratorError, match=rf"another job \(read with an in-memory model named {TINY}\)"):
        hub_result.save("in_memory.html")
    with pytest.raises(GeneratorError, match=rf"another job \(read with {TINY}@[0-9a-f]{{40}}\)"):
        in_memory_result.save("hub.html")
    in_memory_result.save("in_memory.html")


@pytest.mark.parametrize("name", ["f.svg", "f.PNG", "f.pdf", "f.ipynb"])
def test_save_rejects_suffix_of_another_format(name):
    with pytest.raises(GeneratorError, match="writes only HTML"):
        generator.show([[1.0]], ["token"]).save(name, overwrite=True)
    assert not Path(name).exists()
