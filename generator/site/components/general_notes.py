"""The script that holds the rendered general notes, which every sentence page loads.

A general note is about a head rather than one sentence. Embedding these notes would duplicate them in every
sentence page.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from generator.datatypes.model_info import ModelInfo
from generator.datatypes.results import EvaluatedNote
from generator.site import explorer_data
from generator.site.components.notes import build_note_context, compute_note_id
from generator.site.templating import render_template
from generator.site.urls import UrlBuilder, get_sentence_path


class GeneralNotesInputs(NamedTuple):
    """Everything that the general notes script depends on."""

    model_info: ModelInfo
    notes: list[EvaluatedNote]
    # A hash of the templates. No code reads it, but the build key is a hash of this tuple, so editing a
    # template rebuilds the script.
    templates_version: str


def build_general_notes_script(inputs: GeneralNotesInputs) -> Iterator[bytes]:
    """Yield the content of the script, which maps each head's name to the ids and HTML of its notes."""
    # All sentence pages are at the same depth, so URLs relative to one of them are valid on all. The
    # placeholder id "-" belongs to no sentence, so no URL is shortened as a link to the current page.
    urls = UrlBuilder(get_sentence_path("-"))
    notes_by_head = defaultdict(list)
    for evaluated_note in inputs.notes:
        html = render_template(
            "general_note.html", note=build_note_context(evaluated_note, None, inputs.model_info, urls)
        )
        notes_by_head[str(evaluated_note.note.head)].append(
            {"id": compute_note_id(evaluated_note.note), "html": html}
        )
    yield explorer_data.encode_data_script("notes", notes_by_head)
