"""Tests models with edited layers, configs, vocabularies or `forward` against plain eager transformers."""

import copy

import numpy as np
import pytest
import torch
import transformers

import generator
from generator.errors import GeneratorError

from helpers import small_models
from helpers.built_site import read_gallery_json
from helpers.cli import get_single_error_line, run_cli
from helpers.small_models import compute_eager_output

MASKED_TEXT, CAUSAL_TEXT = "The owl [MASK] awake.", "The owl is"
SMALL_DIMENSIONS = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 3,
    "initializer_range": 0.3,
}


def create_llama(model_class=transformers.LlamaForCausalLM, **overrides):
    torch.manual_seed(0)
    tokenizer = small_models.create_byte_tokenizer()
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **SMALL_DIMENSIONS, **overrides)
    return model_class(config).eval(), tokenizer


def assert_matches_plain(model, tokenizer, text, reference_model=None):
    """Compare attention and the top probability with those of `reference_model`, by default `model`."""
    result = generator.read(text, model=model, tokenizer=tokenizer)
    expected = compute_eager_output(copy.deepcopy(reference_model or model), tokenizer, text)
    np.testing.assert_allclose(result.attention, torch.cat(expected.attentions), atol=1e-5)
    position = result.tokens.index("[MASK]") if "[MASK]" in text else -1
    expected_probability = expected.logits[0, position].softmax(-1).max().item()
    assert result.predictions[0][0].probability == pytest.approx(expected_probability, abs=1e-5)
    return result


@pytest.mark.parametrize("indices", [[0], [1], [1, 0]])
def test_bert_with_edited_layer_list_matches_plain(indices):
    model, tokenizer = small_models.load_tiny_masked_lm()
    model.bert.encoder.layer = torch.nn.ModuleList(model.bert.encoder.layer[index] for index in indices)
    assert len(assert_matches_plain(model, tokenizer, MASKED_TEXT).attention) == len(indices)


def test_gpt2_with_repeated_layer_matches_plain():
    model, tokenizer = small_models.create_tiny_causal_lm(use_cache=False)
    model.transformer.h.append(model.transformer.h[0])
    assert len(assert_matches_plain(model, tokenizer, CAUSAL_TEXT).attention) == 3


def test_llama_with_removed_layer_matches_plain():
    model, tokenizer = create_llama(use_cache=False)
    del model.model.layers[1]
    assert len(assert_matches_plain(model, tokenizer, CAUSAL_TEXT).attention) == 2


def test_albert_with_inner_groups_matches_plain():
    config = transformers.AlbertConfig(vocab_size=30522, inner_group_num=2, **SMALL_DIMENSIONS)
    torch.manual_seed(0)
    model, tokenizer = transformers.AlbertForMaskedLM(config), small_models.load_tiny_masked_lm()[1]
    assert len(assert_matches_plain(model, tokenizer, MASKED_TEXT).attention) == 6


def test_layer_without_attention_is_rejected():
    model, tokenizer = small_models.load_tiny_masked_lm()
    model.bert.encoder.layer[1].forward = lambda hidden_states, *_, **__: hidden_states
    with pytest.raises(GeneratorError, match="layer 2 of this model does not call"):
        generator.read(MASKED_TEXT, model=model, tokenizer=tokenizer)


def test_bidirectional_llama_can_be_read_but_build_and_study_reject_it(build, tmp_path):
    model, tokenizer = create_llama(is_causal=False)
    read_result = assert_matches_plain(model, tokenizer, "The owl\n  is")
    assert np.triu(read_result.attention, 1).max() > 0.1
    (row,) = generator.measure([{"text": CAUSAL_TEXT, "link": "owl -> is"}], model, tokenizer=tokenizer)
    expected = compute_eager_output(copy.deepcopy(model), tokenizer, CAUSAL_TEXT).attentions[0][0, 0, 1, 2]
    assert row["L1H1"] == pytest.approx(expected.item(), abs=1e-5)

    directory = small_models.save_model_and_tokenizer(tmp_path / "llama", model, tokenizer)
    assert (
        read_result.predictions[0][0].word in run_cli("predict", "The owl\n  is", "--model", directory).stdout
    )
    with pytest.raises(GeneratorError, match="decoder with is_causal=False"):
        build(f"sentences:\n  - {CAUSAL_TEXT}", model="llama")
    (tmp_path / "corpus.txt").write_text("The owl is awake.")
    result = run_cli(
        "study", "--model", directory, "--text", "corpus.txt", "--out", "study.json", cwd=tmp_path
    )
    assert "decoder with is_causal=False" in get_single_error_line(result)


@pytest.mark.parametrize("pad_token_id", [None, -1, 9999])
@pytest.mark.parametrize("model_class", ["GPT2LMHeadModel", "GPT2ForSequenceClassification"])
def test_measure_matches_plain_with_unusable_pad_token_id(model_class, pad_token_id):
    language_model, tokenizer = small_models.create_tiny_causal_lm()
    model = getattr(transformers, model_class)(language_model.config)
    model.config.pad_token_id = pad_token_id
    texts = ["The owl", "The owl is awake", "The owl<|endoftext|>"]
    rows = generator.measure([{"text": text} for text in texts], model, tokenizer=tokenizer)
    expected = [
        compute_eager_output(model, tokenizer, text).logits.flatten(0, -2)[-1].softmax(-1).max().item()
        for text in texts
    ]
    assert [row["probability"] for row in rows] == pytest.approx(expected, abs=1e-5)


def test_read_and_measure_ignore_autocast():
    model, tokenizer = small_models.load_tiny_masked_lm()
    rows = [{"text": MASKED_TEXT, "link": "owl -> the"}]
    with torch.autocast("cpu"):
        read_result = generator.read(MASKED_TEXT, model=model, tokenizer=tokenizer)
        results = generator.measure(rows, model, tokenizer=tokenizer)
        assert torch.is_autocast_enabled("cpu")
    assert results == generator.measure(rows, model, tokenizer=tokenizer)
    assert (read_result.attention == assert_matches_plain(model, tokenizer, MASKED_TEXT).attention).all()


def test_build_ignores_autocast(build, tmp_path):
    gallery_text = f"sentences:\n  - {MASKED_TEXT}"
    with torch.autocast("cpu"):
        actual = read_gallery_json(build(gallery_text))
    (tmp_path / ".generator-cache").rename(tmp_path / "previous-cache")
    (tmp_path / "site").rename(tmp_path / "previous-site")
    assert actual["sentences"] == read_gallery_json(build(gallery_text))["sentences"]


def test_unused_added_pad_token_is_accepted():
    model, tokenizer = small_models.create_tiny_causal_lm()
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    model.config.pad_token_id = tokenizer.pad_token_id
    assert_matches_plain(model, tokenizer, CAUSAL_TEXT)


@pytest.mark.parametrize("is_saved", [False, True])
def test_added_token_without_embedding_fails_only_where_used(tmp_path, is_saved):
    model, tokenizer = small_models.load_tiny_masked_lm()
    tokenizer.add_tokens(["owlbear"])
    arguments = {"model": model, "tokenizer": tokenizer}
    if is_saved:
        arguments = {"model": small_models.save_model_and_tokenizer(tmp_path, model, tokenizer)}
    with pytest.raises(GeneratorError, match=r"`owlbear` has id 30,522.*resize_token_embeddings"):
        generator.read("The owlbear [MASK].", **arguments)
    with pytest.raises(GeneratorError, match="the choice `owlbear`"):
        generator.read(MASKED_TEXT, choices=["owlbear", "is"], **arguments)
    with pytest.warns(UserWarning, match="resize_token_embeddings"):
        rows = generator.measure([{"text": "An owlbear [MASK]."}, {"text": MASKED_TEXT}], **arguments)
    assert [row["top"] for row in rows] == [None, "is"]


def test_pair_with_one_segment_embedding_matches_plain():
    torch.manual_seed(0)
    model = transformers.BertForMaskedLM(transformers.BertConfig(type_vocab_size=1, **SMALL_DIMENSIONS))
    tokenizer = small_models.load_tiny_masked_lm()[1]
    result = generator.read(MASKED_TEXT, "Bees hum.", model, tokenizer=tokenizer)
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    expected = compute_eager_output(model, tokenizer, MASKED_TEXT, "Bees hum.").attentions
    np.testing.assert_allclose(result.attention, torch.cat(expected), atol=1e-5)


def override_forward(model, convert_logits):
    """Return a copy of the masked LM `model` whose `forward` returns `convert_logits(logits)`.

    The copy's class has no source file, like a class that is defined in a notebook.
    """

    def forward(self, **inputs):
        return convert_logits(self.cls(self.bert(**inputs, return_dict=False)[0]))

    model = copy.deepcopy(model)
    model.__class__ = type("Custom", (type(model),), {"forward": forward, "__module__": "notebook_cell"})
    return model


@pytest.mark.parametrize(
    "convert_logits",
    [
        lambda logits: logits,
        lambda logits: (logits,),
        lambda logits: (None, logits),
        lambda logits: (logits.sum(), logits),
        lambda logits: {"logits": logits},
    ],
)
def test_forward_with_custom_return_type_matches_plain(convert_logits):
    model, tokenizer = small_models.load_tiny_masked_lm()
    assert_matches_plain(override_forward(model, convert_logits), tokenizer, MASKED_TEXT, model)


@pytest.mark.parametrize(
    ("convert_logits", "expected"),
    [
        (lambda logits: (logits.argmax(-1),), "returns no logits"),
        (lambda logits: {}["labels"], "raised KeyError: 'labels'"),
    ],
)
def test_unusable_forward_is_rejected(convert_logits, expected):
    model, tokenizer = small_models.load_tiny_masked_lm()
    with pytest.raises(GeneratorError, match=expected):
        generator.read(MASKED_TEXT, model=override_forward(model, convert_logits), tokenizer=tokenizer)


class AdaptedLinear(torch.nn.Module):
    """A linear layer plus an additive update, with the structure of peft's LoRA layers."""

    def __init__(self, base_layer):
        super().__init__()
        self.base_layer = base_layer
        self.update = torch.nn.Linear(base_layer.in_features, base_layer.out_features, bias=False)

    def forward(self, hidden_states):
        return self.base_layer(hidden_states) + self.update(hidden_states)


def test_adapter_on_output_projection_equals_merged_weights():
    model, tokenizer = create_llama(attention_bias=True)
    merged_model = copy.deepcopy(model)
    attention = model.model.layers[2].self_attn
    attention.o_proj = AdaptedLinear(attention.o_proj)
    merged_model.model.layers[2].self_attn.o_proj.weight.data += attention.o_proj.update.weight.data
    result = assert_matches_plain(model, tokenizer, CAUSAL_TEXT, merged_model)
    expected = generator.read(CAUSAL_TEXT, model=merged_model, tokenizer=tokenizer)
    np.testing.assert_allclose(
        result._model_output.value_norms, expected._model_output.value_norms, atol=1e-4
    )
