"""Tests that the example gallery of the last release, which uses most keys of format 1, still works."""

import shutil

import pytest
import yaml

from generator import pipeline
from generator.gallery.loader import load_gallery
from generator.utils.progress import Progress

from helpers.galleries import ROOT

STORED_EXAMPLE = ROOT / "tests/stored/example"


def test_stored_example_loads_every_sentence_and_note():
    gallery, diagnostics = load_gallery(STORED_EXAMPLE / "sentences.yaml")
    expected = yaml.safe_load((STORED_EXAMPLE / "sentences.yaml").read_text(encoding="utf-8"))
    assert diagnostics == []
    assert [(sentence.id, sentence.texts[0], sentence.versus[:1]) for sentence in gallery.sentences] == [
        (entry["id"], entry["text"], (entry["versus"],) if "versus" in entry else ())
        for entry in expected["sentences"]
    ]
    scopes = [(entry["id"], entry.get("notes", {})) for entry in expected["sentences"]]
    assert [(note.sentence, str(note.head), note.title) for note in gallery.notes] == [
        (sentence_id, head, note["title"])
        for sentence_id, notes in [*scopes, (None, expected["heads"])]
        for head, note in notes.items()
    ]


@pytest.mark.thorough
def test_stored_example_evaluates_every_note_and_resolves_its_lessons(tmp_path):
    shutil.copytree(STORED_EXAMPLE, tmp_path, dirs_exist_ok=True)
    results, *_ = pipeline.evaluate_gallery(tmp_path / "sentences.yaml", None, Progress())
    assert len(results.notes) == 21 and all(note.claims for note in results.notes)
    assert [lesson.name for lesson in results.lessons] == ["grammar-or-position", "agreement"]
