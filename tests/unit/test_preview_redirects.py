"""Tests of the preview's redirects from a sentence's old id to its id after an edit."""

import pytest

from generator.gallery.loader import parse_gallery
from generator.preview.redirects import RedirectTracker


@pytest.mark.parametrize(
    "versions",
    [
        ["First., Tea is hot., Last.", "First., Quite another., Last."],
        ["First., Tea is hot.", "New one., Tea is very hot., First., More."],
        ["Tea is hot., Last.", "Tea is cold., Last.", "Milk was cold., Last."],
        ["Tea is hot., Last.", "Last.", "Last., Tea is hot!"],
        ["Tea is hot.", "Tea is cold.", "Tea is hot.", "{id: tea, text: Tea is hot.}"],
    ],
)
def test_edited_sentence_redirects_to_its_new_id(versions, tmp_path):
    galleries = [parse_gallery(tmp_path, f"[{version}]".encode())[0].sentences for version in versions]
    tracker = RedirectTracker()
    redirects = [tracker.update_redirects(sentences) for sentences in galleries][-1]
    (old_sentence,) = (sentence for sentence in galleries[0] if sentence.texts == ("Tea is hot.",))
    (new_sentence,) = (
        sentence for sentence in galleries[-1] if sentence.texts[0].startswith(("Quite", "Tea", "Milk"))
    )
    assert redirects[old_sentence.id] == new_sentence.id
    assert not redirects.keys() & {sentence.id for sentence in galleries[-1]}


def test_deleted_sentence_has_no_redirect(tmp_path):
    tracker = RedirectTracker()
    for version in ("Tea is hot., Last.", "Last.", "Last., Something else."):
        assert tracker.update_redirects(parse_gallery(tmp_path, f"[{version}]".encode())[0].sentences) == {}
