"""Property tests of tokenization and site building on arbitrary text."""

import json

import numpy as np
import pytest
from hypothesis import assume, given, settings

import generator
from generator.analysis.word_attention import merge_attention
from generator.claims.link_syntax import parse_link
from generator.errors import GeneratorError
from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source
from generator.text.normalization import normalize_segments
from generator.text.word_references import get_span_names, resolve_link

from helpers.built_site import ParsedPage, read_gallery_json
from helpers.galleries import TINY
from helpers.text_strategies import ARBITRARY_TEXT


@pytest.mark.parametrize("model", [TINY, "FacebookAI/roberta-base", "albert/albert-base-v2"])
def test_spans_partition_tokens_merge_to_unit_rows_and_resolve_by_name(model):
    tokenizer = load_hooked_model(resolve_model_source(model)).tokenizer

    @settings(max_examples=250)
    @given(ARBITRARY_TEXT)
    def check_property(text):
        try:
            tokenized_text = tokenizer.tokenize_input(normalize_segments(text).texts)
        except GeneratorError:
            assume(False)
        token_count = len(tokenized_text.tokens)
        assert [
            position for span in tokenized_text.spans for position in range(span.start, span.end)
        ] == list(range(token_count))
        assert (
            len(tokenized_text.mask_positions)
            == tokenized_text.text.count("[MASK]")
            == sum(span.kind == "mask" for span in tokenized_text.spans)
        )
        assert all(label.strip() and label.isprintable() for label in tokenized_text.labels)
        merged = merge_attention(
            np.random.default_rng(0).dirichlet(np.ones(token_count), token_count), tokenized_text
        )
        np.testing.assert_allclose(merged.sum(-1), 1, atol=1e-5)
        for index, name in enumerate(get_span_names(tokenized_text)):
            assert resolve_link(parse_link(f"{name} -> {name}"), tokenized_text) == (index, (index,))

    check_property()


def test_any_text_appears_on_page_or_raises_generator_error(tmp_path):
    file = tmp_path / "sentences.yaml"

    @settings(max_examples=50)
    @given(ARBITRARY_TEXT, ARBITRARY_TEXT)
    def check_property(text, note):
        entry = {
            "text": text,
            "tags": [note],
            "expect": [note],
            "notes": {"L1H1": {"title": note, "note": note}},
        }
        file.write_text(json.dumps({"model": TINY, "title": note, "sentences": [entry]}))
        try:
            site = generator.build(file)
        except GeneratorError:
            assume(False)
        (sentence,) = read_gallery_json(site)["sentences"]
        page = ParsedPage(site.folder / "sentences" / sentence["id"] / "index.html")
        assert sentence["text"] in page.text
        script_types = [attributes.get("type") for tag, attributes in page.tags if tag == "script"]
        assert script_types == ["module", "application/json"]

    check_property()
