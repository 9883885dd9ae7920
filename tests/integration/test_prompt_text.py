"""Tests of whitespace, added tokens and mask spellings in each interface, against eager transformers."""

import json

import numpy as np
import pytest
import transformers

import generator
from generator.api.model_input import resolve_model_argument

from helpers import small_models
from helpers.built_site import read_gallery_json
from helpers.cli import run_cli
from helpers.galleries import TINY, write_gallery
from helpers.gallery_parsing import parse_sentences

CODE = "def f(x):\n    if x:\n\t\treturn  x<|endoftext|>\n"


@pytest.fixture(scope="module")
def causal_directory(tmp_path_factory):
    return small_models.save_model_and_tokenizer(
        tmp_path_factory.mktemp("causal"), *small_models.create_tiny_causal_lm()
    )


def compute_probabilities(text):
    return (
        small_models.compute_eager_output(*small_models.create_tiny_causal_lm(), text)
        .logits[0, -1]
        .softmax(-1)
        .numpy()
    )


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        (CODE, CODE),
        (CODE.replace("\n", "\r\n"), CODE),
        ("  The owl\n    ", "  The owl\n    "),
        ("The owl\n    [MASK] \n", "The owl\n   "),
    ],
)
def test_read_keeps_causal_whitespace(text, prompt):
    model, tokenizer = small_models.create_tiny_causal_lm()
    result = generator.read(text, model=model, tokenizer=tokenizer)
    expected = small_models.compute_eager_output(model, tokenizer, prompt)
    np.testing.assert_allclose(result.attention, np.concatenate(expected.attentions), atol=1e-5)
    assert result.predictions[0][0].probability == pytest.approx(
        compute_probabilities(prompt).max(), abs=1e-5
    )


@pytest.mark.parametrize(("pad_token_id", "expected_position"), [(0, 1), (None, 2)])
def test_causal_classifier_position_skips_padding_token_in_text(pad_token_id, expected_position):
    language_model, tokenizer = small_models.create_tiny_causal_lm(pad_token_id=pad_token_id)
    model, text = transformers.GPT2ForSequenceClassification(language_model.config), "The owl<|endoftext|>"
    assert resolve_model_argument(model, tokenizer, None, "cpu").tokenizer.tokenize(
        (text,)
    ).output_positions == (expected_position,)
    actual = generator.read(text, model=model, tokenizer=tokenizer).labels[0].probability
    expected = small_models.compute_eager_output(model, tokenizer, text).logits.softmax(-1).max()
    assert actual == pytest.approx(float(expected), abs=1e-5)


def test_read_matches_added_special_tokens():
    model, tokenizer = small_models.load_tiny_masked_lm()
    tokenizer.add_tokens(["[E1]", "[/E1]"], special_tokens=True)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    text = "[E1] Paris [/E1] is the [MASK] of France."
    result = generator.read(text, model=model, tokenizer=tokenizer)
    assert result.tokens == tokenizer(text).tokens()
    expected = small_models.compute_eager_output(model, tokenizer, text)
    np.testing.assert_allclose(result.attention, np.concatenate(expected.attentions), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"), [("The owl ", "ends in a space"), ("The [SEP] owl", r"read \[SEP\] as plain text")]
)
def test_read_warns_about_trailing_space_and_literal_separator(text, message):
    model, tokenizer = small_models.create_tiny_causal_lm()
    with pytest.warns(UserWarning, match=message):
        generator.read(text, model=model, tokenizer=tokenizer)


def test_build_reads_and_shows_whitespace(causal_directory, tmp_path):
    content = f"sentences:\n- id: code\n  text: {json.dumps(CODE)}\n  expect: <|endoftext|>"
    site = generator.build(write_gallery(tmp_path, content, model=causal_directory))
    (entry,) = read_gallery_json(site)["sentences"]
    assert entry["text"] == CODE
    assert len(entry["tokens"]) == len(small_models.create_byte_tokenizer()(CODE).input_ids)
    assert entry["tokens"][-2:] == ["<|endoftext|>", "↵"]
    assert entry["tokens"].count("⇥") == 2


def test_predict_keeps_whitespace_and_prints_one_line_per_prediction(causal_directory):
    result = run_cli("predict", CODE, "--model", causal_directory, "--top-k", 1)
    (line,) = result.stdout.splitlines()
    assert line.startswith("def f(x):↵␣␣␣␣if x:↵⇥⇥return␣␣x<|endoftext|>↵")
    assert f"{compute_probabilities(CODE).max():.1%}" in line


def test_measure_keeps_whitespace(causal_directory):
    (row,) = generator.measure([{"text": CODE}], model=causal_directory)
    assert row["probability"] == pytest.approx(compute_probabilities(CODE).max(), abs=1e-4)


@pytest.mark.parametrize("code", ["y = x[mask]", "x = a[mask]\nprint(x", "MASK = 0xFF\nx = y &"])
@pytest.mark.filterwarnings("error::UserWarning")
def test_causal_model_reads_mask_identifier_as_text(causal_directory, code):
    expected_probability = pytest.approx(compute_probabilities(code).max(), abs=1e-4)
    assert generator.read(code, model=causal_directory).predictions[0][0].probability == expected_probability
    assert (
        generator.measure([{"text": code}], model=causal_directory)[0]["probability"] == expected_probability
    )
    result = run_cli("predict", code, "--model", causal_directory, "--top-k", 1)
    assert result.stdout.startswith(code.replace("\n", "↵"))
    assert "[MASK]" not in result.stderr


def test_each_model_of_a_comparison_reads_mask_spellings_separately(causal_directory, tmp_path):
    content = f"versus_model: {TINY}\nknockout: none\nsentences:\n- y = x[mask] + 1\n- MASK = 1"
    gallery_file = write_gallery(tmp_path, content, model=causal_directory)
    entry, _ = read_gallery_json(generator.build(gallery_file))["sentences"]
    assert entry["text"] == "y = x[mask] + 1"
    assert entry["versus_model"]["text"] == "y = x[MASK] + 1"
    assert entry["id"] == parse_sentences(b"- y = x[MASK] + 1", tmp_path)[0].id
    assert "bare MASK" not in run_cli("check", gallery_file).stderr
