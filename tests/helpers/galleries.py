"""Model names, the repository's root, and a writer of gallery files."""

import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
BERT = "google-bert/bert-base-uncased"
# A small BERT with 2 layers of 2 heads, which the tests also call the 2 x 2 model.
TINY = "google/bert_uncased_L-2_H-128_A-2"
SUPERMARKET = "He went to the supermarket to get some [MASK]."


def write_gallery(directory, text, model=TINY):
    """Write the dedented YAML `text` to `sentences.yaml` in `directory`, and return the file's path.

    The `model` key is appended last, so that line numbers in the file match those in `text`.
    """
    directory.mkdir(parents=True, exist_ok=True)
    file = directory / "sentences.yaml"
    file.write_text(textwrap.dedent(text).lstrip("\n").rstrip() + f"\nmodel: {model}\n", encoding="utf-8")
    return file
