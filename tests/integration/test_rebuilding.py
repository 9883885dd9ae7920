"""Tests of incremental builds: the files that an edit rewrites, and the work that it repeats."""

import json
import shutil
from importlib.metadata import version

import grimp
import numpy as np
import pytest
from PIL import ImageFont

import generator
from generator.cache import source_hash, store
from generator.datatypes.attention_summary import AttentionSummary
from generator.gallery import model_validation
from generator.site import templating
from generator.site.components import head_figures
from generator.utils import resources

from helpers.built_site import ParsedPage, read_file_tree
from helpers.cli import run_cli, run_cli_tracing_imports
from helpers.galleries import BERT, ROOT, write_gallery

GALLERY = """
sentences:
  - id: one
    text: Fish swim in [MASK].
    notes:
      L1H2:
        note: First thought.
        links: fish -> swim
  - {id: two, text: "Birds fly in [MASK]."}
  - {id: three, text: "Moles dig in [MASK]."}
heads:
  L2H1: In general.
"""
HEAD_PAGES = {f"heads/L{layer}H{head}.html" for layer in (1, 2) for head in (1, 2)}


def test_unchanged_gallery_rewrites_no_files(build):
    build(GALLERY)
    assert build(GALLERY).written == []
    assert build("# A comment moves every line.\n" + GALLERY).written == []


def test_note_edit_rewrites_only_pages_that_show_note(build):
    build(GALLERY)
    written = build(GALLERY.replace("First", "Second")).written
    assert set(written) == {"index.html", "heads/L1H2.html", "sentences/one/index.html"}


def test_edit_loads_only_model_outputs_of_changed_links(build, monkeypatch):
    text = GALLERY.replace("In general.", "{examples: {two: birds -> fly, three: moles <-> dig}}")
    initial_claims, loaded_files, original_load = build(text).claims, [], np.load
    monkeypatch.setattr(np, "load", lambda file: loaded_files.append(file) or original_load(file))
    assert repr(build(text.replace("First", "Second")).claims) == repr(initial_claims)
    assert loaded_files == []
    build(text.replace("birds -> fly", "fly -> birds"))
    assert len(loaded_files) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [("First", "Second"), ("fish -> swim", "swim -> fish"), ("id: one", "id: one\n    title: Fish")],
)
def test_edit_cost_is_independent_of_gallery_size(build, monkeypatch, old, new):
    arc_calls, decoded_types, original_arcs, original_decode = (
        [],
        [],
        head_figures.build_arc_diagram,
        store.decode,
    )
    monkeypatch.setattr(
        head_figures, "build_arc_diagram", lambda *inputs: arc_calls.append(inputs) or original_arcs(*inputs)
    )
    monkeypatch.setattr(
        store,
        "decode",
        lambda value_type, content: decoded_types.append(value_type) or original_decode(value_type, content),
    )

    def count_edit_calls(extra_sentence_count, note_word):
        crates = "".join(f"  - Crate {number} holds [MASK].\n" for number in range(extra_sentence_count))
        text = GALLERY.replace("heads:", f"{crates}heads:").replace("thought", note_word)
        build(text)
        arc_calls.clear()
        decoded_types.clear()
        build(text.replace(old, new))
        return len(arc_calls), decoded_types.count(AttentionSummary)

    assert count_edit_calls(9, "idea") == count_edit_calls(0, "guess") != (0, 0)


@pytest.mark.thorough
def test_template_edit_invalidates_pages_and_cached_fragments(tmp_path):
    for directory in ("generator", "templates"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    write_gallery(tmp_path, GALLERY)
    assert run_cli("build", cwd=tmp_path).returncode == 0
    for name in ("card", "head_sentences"):
        with (tmp_path / f"templates/pages/{name}.html").open("a") as template:
            template.write("<p>Postscript</p>")
    # `run_cli_tracing_imports` starts a new interpreter, which imports the package copy in `tmp_path` and so
    # uses the edited templates.
    assert run_cli_tracing_imports("build", cwd=tmp_path)[0].returncode == 0
    assert ParsedPage(tmp_path / "site/index.html").text.count("Postscript") == 3
    assert "Postscript" in ParsedPage(tmp_path / "site/heads/L1H1.html").text
    for inlined_path in ("styles/views.css", "bundles/sentence.js"):
        with (tmp_path / "templates" / inlined_path).open("a") as file:
            file.write(f"/* {inlined_path} */")
        assert run_cli_tracing_imports("build", cwd=tmp_path)[0].returncode == 0
        assert f"/* {inlined_path} */" in (tmp_path / "site/sentences/one/index.html").read_text(
            encoding="utf-8"
        )


def test_general_note_edit_rewrites_only_cited_sentence_pages(build):
    gallery_text = GALLERY.replace("In general.", "{note: In general., examples: {two: birds -> fly}}")
    build(gallery_text)
    site = build(gallery_text.replace("In general", "Overall"))
    assert set(site.written) == {
        "index.html",
        "heads/L2H1.html",
        "assets/notes.js",
        "sentences/two/index.html",
    }
    uncited_page = ParsedPage(site.folder / "sentences/three/index.html")
    assert "Overall" not in uncited_page.text
    assert "../../heads/L2H1.html" in uncited_page.urls


def test_general_note_size_is_independent_of_sentence_count(tmp_path):
    def measure_site_bytes(sentence_count, note_count):
        text = "sentences:\n" + "".join(
            f"  - Crate {number} holds [MASK].\n" for number in range(sentence_count)
        )
        text += "heads:\n  L1H1:\n" + "".join(
            f"    - Thought {number} {'on ' * 99}\n" for number in range(note_count)
        )
        return sum(map(len, read_file_tree(generator.build(write_gallery(tmp_path, text))).values()))

    assert measure_site_bytes(12, 41) - measure_site_bytes(12, 1) == pytest.approx(
        measure_site_bytes(2, 41) - measure_site_bytes(2, 1), abs=500
    )


@pytest.mark.parametrize(
    ("old", "new", "expected_paths"),
    [
        ("id: three,", "id: three, expect: [mud],", {"sentences/three/index.html", "gallery.json"}),
        (
            "id: three,",
            "id: three, tags: [soil],",
            {"sentences/three/index.html", "index.html", "gallery.json"},
        ),
    ],
)
def test_expect_and_tags_rewrite_no_image_or_head_page(build, old, new, expected_paths):
    build(GALLERY)
    assert set(build(GALLERY.replace(old, new)).written) == expected_paths


def test_knockout_change_rewrites_no_image_or_weights(build):
    build(GALLERY)
    written = build("knockout: all" + GALLERY).written
    assert written
    assert not [path for path in written if path.endswith(".png") or "weights" in path]


def test_source_hash_dependencies_match_import_graph():
    graph = grimp.build_graph("generator", cache_dir=None)
    for module in graph.modules:
        if not graph.find_children(module) and module != "generator.__main__":
            dependencies = {
                name for name in source_hash.find_dependencies(module) if name.startswith("generator.")
            }
            assert dependencies == {module, *graph.find_upstream_modules(module)}, module


@pytest.mark.parametrize(
    ("edited_path", "loads_model", "redraws"),
    [
        ("publish/push.py", False, False),
        ("claims/link_messages.py", False, False),
        ("site/graphics/diagrams.py", False, True),
        ("model/hooks.py", True, True),
    ],
)
@pytest.mark.sampled
def test_source_edit_invalidates_only_dependent_results(tmp_path, edited_path, loads_model, redraws):
    for directory in ("generator", "templates"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    write_gallery(tmp_path, GALLERY)
    assert run_cli("build", cwd=tmp_path).returncode == 0
    image_file = tmp_path / "site/sentences/one/overview.png"
    original_mtime_ns = image_file.stat().st_mtime_ns
    with (tmp_path / "generator" / edited_path).open("a") as source:
        source.write("# A comment.\n")
    assert ("torch" in run_cli_tracing_imports("build", cwd=tmp_path)[1]) == loads_model
    assert (image_file.stat().st_mtime_ns != original_mtime_ns) == redraws


def test_text_edit_redraws_only_edited_sentence(build):
    build(GALLERY)
    site = build(GALLERY.replace("Moles", "Worms"))
    sentence_paths = {path for path in read_file_tree(site) if path.startswith("sentences/three/")}
    gallery_wide_paths = {
        "index.html",
        "compare.html",
        "guide.html",
        "study.html",
        "gallery.json",
        *HEAD_PAGES,
    }
    # The page of sentence "two" is rewritten too, because its previous/next link quotes the edited sentence.
    assert set(site.written) == sentence_paths | gallery_wide_paths | {"sentences/two/index.html"}


def test_removed_sentence_is_deleted_without_redrawing_others(build):
    build(GALLERY)
    site = build(GALLERY.replace('  - {id: two, text: "Birds fly in [MASK]."}\n', ""))
    assert sorted(directory.name for directory in (site.folder / "sentences").iterdir()) == ["one", "three"]
    assert not [path for path in site.written if path.endswith(".png")]


@pytest.mark.thorough
def test_incremental_build_matches_clean_build_after_every_edit(build, tmp_path):
    text = GALLERY
    edits = [
        ("fish -> swim", "swim -> MASK"),
        ("L2H1: In general.", "L2H2: {examples: {two: birds -> fly}, pattern: sep}"),
        ("L1H2:", "L1H1:"),
        ("in [MASK].\n    notes", "in [MASK].\n    versus: Eels swim in [MASK].\n    notes"),
        ("Eels swim", "Boats swim"),
        ("Birds fly", "Many birds fly"),
        ("sentences:", "title: Renamed\ntop_k: 2\nsentences:"),
        ("id: three,", "id: three, tags: [soil], expect: [mud],"),
        ("id: one", "id: first"),
        ("id: two,", "id: two, title: Birds, section: Air, description: They fly.,"),
        ("sentences:", "description: Words.\nknockout: all\nsentences:"),
    ]
    build(text)
    for number, (old, new) in enumerate(edits):
        text = text.replace(old, new)
        clean_site = generator.build(write_gallery(tmp_path / f"clean {number}", text))
        assert read_file_tree(build(text)) == read_file_tree(clean_site), new


def test_note_edits_claim_edits_errors_and_help_do_not_import_torch(build, tmp_path):
    build(GALLERY)
    for old, new, arguments, expected_status in [
        ("First", "Second", ["build"], 0),
        ("fish -> swim", "swim -> fish\n        pattern: next", ["build"], 0),
        ("fish -> swim", "in -> fish", ["check"], 0),
        ("id: two,", "id: two, expect: [flocks],", ["build"], 0),
        ("sentences:", "top_k: 7\nsentences:", ["build"], 0),
        ("fish -> swim", "fish -> chips", ["build"], 2),
        ("Birds fly", "word " * 600, ["build"], 2),
        ("", "", ["--help"], 0),
    ]:
        write_gallery(tmp_path, GALLERY.replace(old, new))
        result, packages = run_cli_tracing_imports(*arguments, cwd=tmp_path)
        assert result.returncode == expected_status
        assert not packages & {"torch", "transformers"}


def test_cache_prunes_only_its_own_unused_files(build, tmp_path, monkeypatch):
    monkeypatch.setattr("generator.cache.store.MAX_UNUSED_BYTES", 0)
    directory = tmp_path / ".generator-cache"
    build(GALLERY)
    (directory / "mine.json").write_text("{}")
    build(GALLERY.replace("Moles", "Worms"))
    assert len(list(directory.glob("*.npz"))) == 3
    assert (directory / "mine.json").exists()
    write_gallery(tmp_path, GALLERY.replace("Moles dig", "word " * 600))
    assert "torch" not in run_cli_tracing_imports("build", cwd=tmp_path)[1]


def test_note_edit_does_not_read_bundled_study(build, monkeypatch):
    text = "sentences: [{text: Hi., notes: {L8H11: First.}}]\nheads: {L8H11: {relation: determiner}}"
    before = ParsedPage(build(text, model=BERT).folder / "heads/L8H11.html").text
    model_validation._load_default_study.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(model_validation, "read_study", pytest.fail)
        after = ParsedPage(
            build(text.replace("First.", "Second."), model=BERT).folder / "heads/L8H11.html"
        ).text
    assert after == before.replace("First.", "Second.") != before


def test_study_or_font_edit_matches_clean_build(build, tmp_path):
    text = GALLERY.replace("In general.", "{relation: det}") + "study: study.json\nfont: font.ttf"
    study, font = tmp_path / "study.json", tmp_path / "font.ttf"
    shutil.copy(ROOT / "tests/stored/format-1.study.json", study)
    shutil.copy(resources.DEFAULT_FONT, font)
    build(text)

    def rebuild_and_compare(name):
        site = build(text)
        (tmp_path / name).mkdir()
        for file in (study, font):
            shutil.copy(file, tmp_path / name)
        assert read_file_tree(site) == read_file_tree(generator.build(write_gallery(tmp_path / name, text)))
        return set(site.written)

    study_json = json.loads(study.read_text())
    next(iter(study_json["treebanks"].values()))["relations"]["det"]["forward"]["correct"][1][0] = 120
    study.write_text(json.dumps(study_json))
    written = rebuild_and_compare("new study")
    assert {"heads/L2H1.html", "gallery.json"} <= written
    assert "in 100.0% of" in ParsedPage(tmp_path / "site/heads/L2H1.html").text
    assert not [path for path in written if path.endswith(".png")]

    font.write_bytes(ImageFont.load_default(14).font_bytes)
    assert "sentences/two/Attention_Layer1_Head1.png" in rebuild_and_compare("new font")


@pytest.mark.parametrize(
    ("library", "expected_npz_count"), [("torch", 6), ("tokenizers", 6), ("markdown-it-py", 3)]
)
@pytest.mark.sampled
def test_library_upgrade_invalidates_dependent_results(
    build, tmp_path, monkeypatch, library, expected_npz_count
):
    def clear_version_caches():
        source_hash.compute_source_hash.cache_clear()
        source_hash._get_version.cache_clear()

    build(GALLERY)
    with monkeypatch.context() as patch:
        patch.setattr(source_hash, "version", lambda name: "99" if name == library else version(name))
        clear_version_caches()
        written = build(GALLERY).written
    clear_version_caches()
    assert "index.html" in written
    assert len(list(tmp_path.glob(".generator-cache/*.npz"))) == expected_npz_count


def test_template_bytecode_cache_depends_on_environment_options(build, monkeypatch):
    def render_404_page():
        templating._get_environment.cache_clear()
        page = templating.render_template("404.html", layout={"home": {"text": "<b>"}})
        templating._get_environment.cache_clear()
        return page

    assert "&lt;b&gt;" in render_404_page()
    monkeypatch.setitem(templating._OPTIONS, "autoescape", False)
    assert "&lt;b&gt;" not in render_404_page()
