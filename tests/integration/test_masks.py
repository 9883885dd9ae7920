"""Tests of predictions for a mask that is attached to a word, and for the maximum number of masks."""

import pytest

import generator

from helpers.built_site import ParsedPage, read_gallery_json
from helpers.galleries import BERT, TINY
from helpers.oracles import load_oracle_model, run_oracle_model

ROBERTA, ALBERT = "FacebookAI/roberta-base", "albert/albert-base-v2"
SUFFIX_MASK_TEXT = "She was the tall[MASK] girl in the class."


@pytest.mark.parametrize(("model", "suffix_token"), [(BERT, "##est"), (ROBERTA, "est"), (ALBERT, "est")])
def test_expected_suffix_is_ranked_as_continuation_token(build, model, suffix_token):
    site = build(
        f"sentences:\n  - {{id: s, text: '{SUFFIX_MASK_TEXT}', expect: [est, '{suffix_token}']}}", model=model
    )
    probabilities = run_oracle_model(model, SUFFIX_MASK_TEXT)[1][0]
    suffix_probability = probabilities[load_oracle_model(model)[0].convert_tokens_to_ids(suffix_token)]
    for expectation in read_gallery_json(site)["sentences"][0]["expected"][0]:
        assert expectation["rank"] == 1 + (probabilities > suffix_probability).sum()
        assert expectation["probability"] == pytest.approx(suffix_probability, abs=1e-4)
    if model == BERT:
        text = ParsedPage(site.folder / "sentences/s/index.html").text
        assert "est ranks 1st as ##est, with 72.6%" in text
        assert "##est ranks 1st, with 72.6%" in text


@pytest.mark.parametrize("model", [BERT, ROBERTA, ALBERT])
@pytest.mark.parametrize(
    "text", [SUFFIX_MASK_TEXT, "Two [MASK]s sat there.", "It was un[MASK]able.", "[MASK] ran."]
)
def test_filled_sentence_spacing_matches_tokenizer_decode(model, text):
    tokenizer = load_oracle_model(model)[0]
    ids = tokenizer(text.replace("[MASK]", tokenizer.mask_token)).input_ids
    top_ids = run_oracle_model(model, text)[1][0].argsort()[::-1][:20]
    compared_count = 0
    for predicted_id, prediction in zip(
        top_ids, generator.read(text, model=model, top_k=20).predictions[0], strict=True
    ):
        if prediction.word.lstrip("#").isalpha():
            filled_ids = [
                predicted_id if token_id == tokenizer.mask_token_id else token_id for token_id in ids
            ]
            decoded = tokenizer.decode(filled_ids, skip_special_tokens=True)
            assert prediction.sentence.lower()[:-1].split() == decoded.lower().lstrip("#")[:-1].split()
            compared_count += 1
    assert compared_count


def test_filled_chinese_sentence_has_no_spaces():
    assert " " not in generator.read("我想吃[MASK]了", model=BERT).predictions[0][0].sentence


@pytest.mark.thorough
def test_max_mask_count_with_max_top_k_gives_all_predictions(build):
    site = build(f"top_k: 100\nsentences:\n  - '{'[MASK] ' * 510}'", model=TINY)
    assert [len(predictions) for predictions in read_gallery_json(site)["sentences"][0]["predictions"]] == [
        100
    ] * 510
