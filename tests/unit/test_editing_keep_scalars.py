"""Tests of edits next to a keep-chomped scalar (`|+` or `>+`), whose value includes trailing blank lines."""

import pytest

from generator.datatypes.heads import parse_head
from generator.gallery.editing.operations import NoteDraft, add_note, add_sentence, delete_note

HEAD = parse_head("L1H1")
DRAFT = NoteDraft(HEAD, "A note")
NOTE_LINES = "  notes:\n    L1H1: A note\n"
ENTRY = "- id: roses\n  text: |+\n    Roses are red,\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("header", ["|+", ">+", "|2+", "|+2"])
@pytest.mark.parametrize("blank_line_count", [0, 1, 3])
@pytest.mark.parametrize("suffix", ["", "# A comment\n"])
def test_edit_is_inserted_after_blank_lines(newline, header, blank_line_count, suffix):
    entry = ENTRY.replace("|+", header) + "\n" * blank_line_count

    def build_file(inserted_lines):
        return (entry + inserted_lines + suffix).replace("\n", newline).encode()

    assert add_note(build_file(""), "roses", DRAFT) == build_file(NOTE_LINES)
    assert add_sentence(build_file(""), "Violets are") == build_file("- Violets are\n")


def test_add_sentence_omits_separator_line_after_keep_scalar():
    content = f"- The sky is\n\n{ENTRY}\n".encode()
    assert add_sentence(content, "Violets are") == content + b"- Violets are\n"


def test_add_note_preserves_blank_lines_before_next_entry():
    content = f"{ENTRY}\n- Violets are\n".encode()
    assert add_note(content, "roses", DRAFT) == f"{ENTRY}\n{NOTE_LINES}- Violets are\n".encode()


def test_delete_note_adds_no_blank_line_to_keep_scalar():
    content = f"{ENTRY}\n{NOTE_LINES}\n- Violets are\n".encode()
    assert delete_note(content, "roses", HEAD, 0) == f"{ENTRY}\n- Violets are\n".encode()
