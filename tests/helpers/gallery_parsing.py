"""Parsing of gallery file content without building a site."""

from generator.gallery.loader import parse_gallery


def parse_sentences(content, directory):
    """Return the sentences of the gallery file bytes `content`, asserting that it has no diagnostics."""
    gallery, diagnostics = parse_gallery(directory / "sentences.yaml", content)
    assert not diagnostics
    return gallery.sentences
