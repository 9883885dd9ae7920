"""Tests `read` and `measure` on a model object that the caller has loaded, which they must not modify."""

import copy
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import generator
from generator.errors import GeneratorError

from helpers import small_models
from helpers.galleries import TINY
from helpers.small_models import LABELS, compute_eager_output

TEXTS = {"masked": "The owl [MASK] awake.", "classifier": "The owl is awake.", "causal": "The owl"}
MODEL_FACTORIES = {
    "masked": small_models.load_tiny_masked_lm,
    "classifier": small_models.create_tiny_classifier,
    "causal": small_models.create_tiny_causal_lm,
}


def capture_state(model, tokenizer):
    """Return a comparable snapshot of the model, the tokenizer and torch's global state.

    It covers every attribute of every module, including hooks, `forward`, weights and gradients.
    """

    def describe_value(value):
        if isinstance(value, torch.Tensor):
            gradient = value.grad if value.grad is None else (id(value.grad), value.grad._version)
            return id(value), value.data_ptr(), value._version, value.dtype, value.requires_grad, gradient
        if isinstance(value, dict):
            return {key: describe_value(item) for key, item in value.items()}
        return id(value), repr(value)

    return {
        "modules": {name: describe_value(vars(module)) for name, module in model.named_modules()},
        "config": copy.deepcopy(vars(model.config)),
        "tokenizer": (describe_value(vars(tokenizer)), tokenizer.backend_tokenizer.to_str()),
        "torch": (torch.get_rng_state().tolist(), torch.is_grad_enabled(), torch.get_default_dtype()),
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", TEXTS)
def test_read_and_measure_do_not_modify_model_in_training(kind, dtype):
    model, tokenizer = MODEL_FACTORIES[kind]()
    model.to(dtype).train()
    model.get_input_embeddings().requires_grad_(False).eval()
    model.base_model.register_forward_hook(lambda *_: None)
    inputs = tokenizer(TEXTS[kind], return_tensors="pt", truncation=True, max_length=20)

    def run_training_step():
        torch.manual_seed(1)
        logits = model(**inputs).logits
        logits.sum().backward()
        return logits

    logits = run_training_step()
    initial_state = capture_state(model, tokenizer)
    first, second = (generator.read(TEXTS[kind], model=model, tokenizer=tokenizer) for _ in range(2))
    generator.measure([{"text": TEXTS[kind], "link": "owl -> the"}], model, tokenizer=tokenizer)
    with pytest.raises(GeneratorError, match="limit"):
        generator.read("a " * 600, model=model, tokenizer=tokenizer)

    assert capture_state(model, tokenizer) == initial_state
    assert model.config._attn_implementation == "sdpa" and model.training
    assert torch.equal(run_training_step(), logits)
    assert (first.attention == second.attention).all()
    expected = torch.cat(compute_eager_output(model.float(), tokenizer, TEXTS[kind]).attentions)
    assert first.attention == pytest.approx(expected.numpy(), abs=1e-5)


def test_weight_update_affects_new_result_but_not_earlier_result():
    model, tokenizer = small_models.load_tiny_masked_lm()
    text = TEXTS["masked"]
    before = generator.read(text, model=model, tokenizer=tokenizer)
    with torch.no_grad():
        model.bert.encoder.layer[0].attention.self.query.weight.mul_(3)
    compute_eager_output(model, tokenizer, text)  # leaves transformers' own hooks on `model`
    with torch.inference_mode():
        after = generator.read(text, model=model, tokenizer=tokenizer)
    assert after.attention == pytest.approx(
        torch.cat(compute_eager_output(model, tokenizer, text).attentions), abs=1e-5
    )
    assert before.attention == pytest.approx(generator.read(text, model=TINY).attention, abs=1e-6)
    assert abs(after.attention - before.attention).max() > 0.1


def test_read_preserves_activations_stored_on_module():
    model, tokenizer = small_models.load_tiny_masked_lm()
    model.bert.encoder.register_forward_hook(
        lambda module, _, output: setattr(module, "activations", output[0])
    )
    model(**tokenizer("Bees hum.", return_tensors="pt"))
    activations = model.bert.encoder.activations
    assert generator.read(TEXTS["masked"], model=model, tokenizer=tokenizer).predictions[0][0].word == "is"
    assert model.bert.encoder.activations is activations


def test_classifier_labels_and_log_ratio_match_plain_logits():
    model, tokenizer = small_models.create_tiny_classifier()
    model.__class__ = type("MyOwn", (type(model),), {})
    result = generator.read("Bees hum.", "Owls hoot.", model, tokenizer=tokenizer, choices=["SAD", "glad"])
    logits = compute_eager_output(model, tokenizer, "Bees hum.", "Owls hoot.").logits[0]
    assert [prediction.label for prediction in result.labels] == [
        LABELS[index] for index in logits.argsort(descending=True)
    ]
    assert dict(result.labels) == pytest.approx(
        dict(zip(LABELS, logits.softmax(-1).tolist(), strict=True)), abs=1e-5
    )
    assert result.log_ratio == pytest.approx(float(logits[1] - logits[0]), abs=1e-4)
    assert result.predictions == []


def test_regression_score_matches_plain_logit():
    model, tokenizer = small_models.create_tiny_classifier(labels=["stars"])
    (score,) = generator.read("Bees hum.", model=model, tokenizer=tokenizer).labels
    assert score._asdict() == {
        "label": "stars",
        "score": pytest.approx(compute_eager_output(model, tokenizer, "Bees hum.").logits.item(), abs=1e-5),
    }


def test_causal_model_predicts_next_token():
    model, tokenizer = small_models.create_tiny_causal_lm()
    result = generator.read("The owl", model=model, tokenizer=tokenizer, choices="is, are", top_k=2)
    logits = compute_eager_output(model, tokenizer, "The owl").logits[0, -1]
    (predictions,), (first_id, second_id) = result.predictions, tokenizer(" is are").input_ids
    assert [prediction.probability for prediction in predictions] == pytest.approx(
        logits.softmax(-1).topk(2).values.tolist(), abs=1e-5
    )
    assert result.log_ratio == pytest.approx(float(logits[first_id] - logits[second_id]), abs=1e-4)
    assert result.labels == [] and generator.read("A [MASK].", model=TINY).log_ratio is None


def test_invalid_argument_combinations_are_rejected():
    model, tokenizer = small_models.load_tiny_masked_lm()
    for expected_message, arguments in {
        "needs its tokenizer": {"model": model},
        "`tokenizer` goes with a loaded model": {"model": TINY, "tokenizer": tokenizer},
        "`tokenizer` must be": {"model": model, "tokenizer": TINY},
        "`model` must be": {"model": torch.nn.Linear(1, 1), "tokenizer": tokenizer},
        "`revision` is for hub models": {"model": model, "tokenizer": tokenizer, "revision": "main"},
        "give the model's own": {"model": small_models.create_tiny_causal_lm()[0], "tokenizer": tokenizer},
        "`choices` must be": {"model": TINY, "choices": [1, 2]},
        "takes two words": {"model": TINY, "choices": ["was"]},
    }.items():
        with pytest.raises(GeneratorError, match=expected_message):
            generator.read("A [MASK].", **arguments)


@pytest.mark.more_models
def test_gpt2_results_agree_across_read_measure_and_show():
    name, text = "openai-community/gpt2", "When Mary and John went to the store, John gave a drink to"
    model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    result = generator.read(text, model=model, tokenizer=tokenizer)
    (row,) = generator.measure([{"text": text, "link": "to#2 -> Mary"}], model, tokenizer=tokenizer)
    assert (row["top"], row["probability"], row["L11H8"]) == pytest.approx(("Mary", 0.446, 0.582), abs=1e-3)
    view = generator.show(compute_eager_output(model, tokenizer, text).attentions, tokenizer.tokenize(text))
    assert view.tokens == result.tokens and view.attention == pytest.approx(result.attention, abs=1e-5)


THREADS_SCRIPT = f"""
import generator, psutil
from concurrent.futures import ThreadPoolExecutor
texts = [f"The {{number}} cats [MASK]." for number in range(60)]
read = lambda text: generator.read(text, model={TINY!r}, device="cpu").attention.tobytes()
with ThreadPoolExecutor(4) as pool:
    assert list(pool.map(read, texts)) == list(map(read, texts))
assert not psutil.Process().children()
"""


@pytest.mark.thorough
def test_concurrent_reads_match_serial_reads_and_leave_no_child_process():
    result = subprocess.run(
        [sys.executable, "-c", THREADS_SCRIPT], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
