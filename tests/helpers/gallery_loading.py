"""A loader for gallery files that a test expects to be valid."""

from generator.gallery.loader import load_gallery


def load_valid_gallery(directory, content):
    """Write `content` (text or bytes) to `directory`, load it, and assert that it has no diagnostics."""
    file = directory / "sentences.yaml"
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    gallery, diagnostics = load_gallery(file)
    assert not diagnostics
    return gallery
