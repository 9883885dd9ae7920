"""Tests of token ids against each model's own tokenizer, and of the browser's tokenizer against Python's."""

import json
import random
import subprocess
from functools import cache

import pytest
import transformers
from filelock import FileLock

from generator.claims.link_syntax import parse_link
from generator.datatypes import tasks
from generator.datatypes.model_info import ModelInfo
from generator.datatypes.tasks import OutputPosition
from generator.live import npm
from generator.model.tokenizer_serialization import get_boundary_tokens, serialize_tokenizer
from generator.text.normalization import MASK, normalize_segments
from generator.text.tokenizer import MAX_CHARACTER_COUNT, MAX_LABEL_LENGTH, Tokenizer
from generator.text.word_references import get_span_names, resolve_link
from generator.utils.progress import Progress

from helpers.galleries import ROOT, TINY

CAUSAL_MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
ENCODERS = [
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "albert/albert-base-v2",
    "answerdotai/ModernBERT-base",
]
MODELS = [TINY, *CAUSAL_MODELS, *(pytest.param(name, marks=pytest.mark.more_models) for name in ENCODERS)]
ADDED_SPECIAL_TOKENS = ["[E1]", "[/E1]", "<｜User｜>", "<|im_start|>", "<|im_end|>", "<|endoftext|>"]
ADDED_WORDS = ["covid", "<ent>"]
WORDS = [
    "def",
    "f(x):",
    "return",
    "Paris",
    "unbelievably",
    "isn't",
    "42",
    "café",
    "朋友",
    "🍣",
    ".",
    ",",
    "#",
]
SEPARATORS = ["", " ", " ", " ", "  ", "\t", "\n", "\n\n", "\n    ", "\n\t\t", " \n", "\n" + " " * 40]
SAMPLE_COUNT = 300
# Maps each text to the prompt that a causal model reads: a trailing mask placeholder is removed, while other
# text that resembles a mask is kept.
PROMPTS_BY_TEXT = {
    **{
        text: text
        for text in (
            "y = x[mask]",
            "x = a[mask]\nprint(x",
            "MASK = 0xFF\nx = y &",
            "y = x[ MASK ]",
            "y = x[i, MASK]",
            "y = flags.MASK",
            "Vec<Mask>",
            "The <mask> sat on the [mask].",
            "WEAR A MASK",
        )
    },
    **{
        f"The cat sat on the {mask}": "The cat sat on the"
        for mask in ("[mask]", "[ MASK ]", "\\[MASK]", "<mask>\n", "MASK")
    },
    "x[mask] = [mask]": "x[mask] =",
    "y = x & MASK [MASK]": "y = x & MASK",
}


@cache
def load_tokenizers(model_name):
    """Return the transformers tokenizer, with tokens added, and `generator`'s tokenizer built from it.

    No model weights are loaded.
    """
    reference = transformers.AutoTokenizer.from_pretrained(model_name)
    reference.add_tokens(ADDED_SPECIAL_TOKENS, special_tokens=True)
    reference.add_tokens(ADDED_WORDS)
    is_causal = model_name in CAUSAL_MODELS
    model_info = ModelInfo(
        model_name,
        "",
        1,
        1,
        512,
        *get_boundary_tokens(reference, is_causal),
        mask="" if is_causal else reference.mask_token,
        unknown=reference.unk_token,
        task=tasks.CAUSAL_LM if is_causal else tasks.MASKED_LM,
        is_causal=is_causal,
    )
    serialized = serialize_tokenizer(reference, is_causal)
    return reference, Tokenizer(model_info, serialized), serialized


def generate_texts(model_info):
    """Return seeded texts of words and added tokens, with whitespace between and around them."""
    rng = random.Random(0)
    fragments = [*WORDS, *ADDED_SPECIAL_TOKENS, *ADDED_WORDS, model_info.unknown]
    fragments += [] if model_info.is_causal else [MASK]
    return [
        rng.choice(SEPARATORS)
        + "".join(rng.choice(fragments) + rng.choice(SEPARATORS) for _ in range(rng.randint(1, 8)))
        for _ in range(SAMPLE_COUNT)
    ]


@pytest.mark.parametrize("model_name", MODELS)
def test_token_ids_match_reference_tokenizer(model_name):
    reference, tokenizer, _ = load_tokenizers(model_name)
    for text in generate_texts(tokenizer.model_info):
        tokenized_text = tokenizer.tokenize_input(normalize_segments(text).texts)
        reference_text = text
        # For a non-causal model, the generator collapses whitespace and converts [MASK] to the model's mask
        # token (see docs/models.md), so do the same for the reference tokenizer.
        if not tokenizer.model_info.is_causal:
            reference_text = " ".join(text.split()).replace(MASK, reference.mask_token)
        assert [token.id for token in tokenized_text.tokens] == reference(reference_text).input_ids, repr(
            text
        )
        positions = [position for span in tokenized_text.spans for position in range(span.start, span.end)]
        assert positions == list(range(len(tokenized_text.tokens))), repr(text)
        assert all(label.strip() and label.isprintable() for label in tokenized_text.labels), repr(text)
        for index, name in enumerate(get_span_names(tokenized_text)):
            assert resolve_link(parse_link(f"{name} -> {name}"), tokenized_text) == (index, (index,)), repr(
                text
            )


@pytest.mark.parametrize("model_name", MODELS)
def test_literal_cls_sep_and_pad_are_tokenized_as_text(model_name):
    reference, tokenizer, _ = load_tokenizers(model_name)
    text = "one [SEP] two [CLS] three [PAD]"
    expected_ids = reference(text, split_special_tokens=True).input_ids
    assert [token.id for token in tokenizer.tokenize((text,)).tokens] == expected_ids


@pytest.mark.parametrize("model_name", CAUSAL_MODELS)
def test_causal_prompt_keeps_code_that_resembles_a_mask(model_name):
    reference, tokenizer, _ = load_tokenizers(model_name)
    for text, prompt in PROMPTS_BY_TEXT.items():
        tokenized_text = tokenizer.tokenize_input(normalize_segments(text).texts)
        assert [token.id for token in tokenized_text.tokens] == reference(prompt).input_ids, repr(text)


def test_chat_template_matches_reference_tokenizer():
    reference, tokenizer, _ = load_tokenizers(CAUSAL_MODELS[1])
    messages = [{"role": "user", "content": "Name the capital of Italy."}]
    prompt = reference.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    tokenized_text = tokenizer.tokenize_input(normalize_segments(prompt).texts)
    assert [token.id for token in tokenized_text.tokens] == reference(prompt).input_ids
    assert len(tokenized_text.tokens) == 36
    assert [span.text for span in tokenized_text.spans[-5:]] == [
        "<|im_end|>",
        "↵",
        "<|im_start|>",
        "assistant",
        "↵",
    ]


@pytest.mark.parametrize(
    ("model_name", "text", "expected_spans"),
    [
        (CAUSAL_MODELS[0], "if x:\n    go\n\t", ["if", "x", ":", "↵", "␣␣␣", "go", "↵", "⇥"]),
        (CAUSAL_MODELS[1], "if x:\n    go 1 ", ["if", "x", ":", "↵␣␣␣", "go", "1", "␣"]),
        (TINY, "[E1]Paris[/E1] covid19", ["[CLS]", "[E1]", "Paris", "[/E1]", "covid19", "[SEP]"]),
    ],
)
def test_whitespace_and_marker_tokens_are_separate_spans(model_name, text, expected_spans):
    assert [span.text for span in load_tokenizers(model_name)[1].tokenize((text,)).spans] == expected_spans


@pytest.mark.parametrize("model_name", MODELS)
def test_browser_tokenizer_matches_python(model_name, shared, tmp_path):
    _, tokenizer, serialized = load_tokenizers(model_name)
    model_info, library_file = tokenizer.model_info, tmp_path / "tokenizers.mjs"
    with FileLock(shared / "npm-packages.lock"):
        library_file.write_bytes(
            npm.fetch_package_files(shared / "npm-packages", Progress())["tokenizers.js"]
        )
    texts = [*generate_texts(model_info), "a\r\nb\u00a0 c [SEP]\r", "if x:\n    [MASK] \n", *PROMPTS_BY_TEXT]
    model = {
        "fillsMasks": model_info.task.position is OutputPosition.MASK,
        "continuesText": model_info.task.position is OutputPosition.LAST_TOKEN,
        "isCausal": model_info.is_causal,
        "labels": [],
        "mask": model_info.mask,
        "unknown": model_info.unknown,
        "maxTokenCount": model_info.max_token_count,
        "maxCharacterCount": MAX_CHARACTER_COUNT,
        "maxLabelLength": MAX_LABEL_LENGTH,
    }
    result = subprocess.run(
        ["node", ROOT / "tests/scripts/tokenize.js", library_file.as_uri()],
        input=json.dumps({"description": json.loads(serialized), "model": model, "texts": texts}),
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr
    for text, actual in zip(texts, json.loads(result.stdout), strict=True):
        tokenized_text = tokenizer.tokenize_input(normalize_segments(text).texts)
        assert [(token["id"], token["label"], token["followsSpace"]) for token in actual["tokens"]] == [
            (token.id, token.label, token.follows_space) for token in tokenized_text.tokens
        ], repr(text)
        named_spans = zip(tokenized_text.spans, get_span_names(tokenized_text), strict=True)
        assert actual["spans"] == [span._asdict() | {"name": name} for span, name in named_spans], repr(text)
        assert (actual["texts"], actual["outputPositions"]) == (
            list(tokenized_text.texts),
            list(tokenized_text.output_positions),
        ), repr(text)
