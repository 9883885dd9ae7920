"""Benchmarks of `study`: its overhead over the forward passes, its memory, and the head distances."""

import itertools
import os
import random
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel

from generator.model.batches import compute_attention_arrays, iter_batches
from generator.model.js_divergence import compute_divergence_sums
from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source
from generator.study.corpora.conll import read_trees
from generator.study.corpora.file_discovery import CONLL, list_corpus
from generator.study.corpora.source import CorpusSource
from generator.study.runner import StudyPlan, run_study
from generator.utils.progress import Progress

from harness import (
    build_ratio_row,
    build_speedup_row,
    format_megabytes,
    generate_text,
    load_default_model,
    load_prose_sentences,
    measure_seconds,
    run_cli,
)


def _write_synthetic_treebank(file, sentence_count):
    """Write real sentences with random trees to `file`, and return it. The trees do not affect the cost."""
    rng = random.Random(0)
    with file.open("w", encoding="utf-8") as stream:
        for sentence in itertools.islice(itertools.cycle(load_prose_sentences()), sentence_count):
            for word_id, word in enumerate(sentence.split(), 1):
                stream.write(
                    f"{word_id}\t{word}\t_\t_\t_\t_\t{rng.randrange(word_id)}\tr{rng.randrange(40)}\t_\t_\n"
                )
            stream.write("\n")
    return file


def _compute_numpy_divergences(attention):
    """Return the Jensen-Shannon divergence of each pair of heads, summed over queries, in plain NumPy."""
    heads = attention.reshape(-1, *attention.shape[-2:]) + 1e-30
    divergences = np.empty((len(heads), len(heads)))
    for index, head in enumerate(heads):
        mixture = (head + heads) / 2
        divergences[index] = (head * np.log(head / mixture) + heads * np.log(heads / mixture)).sum((1, 2)) / 2
    return divergences


def _benchmark_study_on_device(directory, treebank, device, max_ratio):
    """Return a row for the time to study `treebank`, relative to plain forward passes on its batches."""
    hooked_model = load_hooked_model(resolve_model_source(load_default_model().model_info.name), device)
    trees = CorpusSource(list_corpus(treebank, CONLL), read_trees, None, 0)
    tokenized_texts = [
        hooked_model.tokenizer.tokenize_words([word.form for word in tree.words]) for tree in trees
    ]
    inputs = [
        hooked_model.build_inputs(batch)
        for batch in iter_batches(hooked_model, tokenized_texts, lambda tokenized_text: tokenized_text)
    ]
    model = AutoModel.from_pretrained(hooked_model.model_info.name, add_pooling_layer=False).to(device)

    @torch.inference_mode()
    def run_forward_passes(batches):
        for batch in batches:
            hidden_states = model(**batch).last_hidden_state
        # Copying to the CPU waits for the GPU's queued work, so that the timing includes that work.
        hidden_states.cpu()

    run_forward_passes(inputs[:1])
    plan = StudyPlan(resolve_model_source(hooked_model.model_info.name), treebanks=[treebank])
    measured_seconds = measure_seconds(
        lambda: run_study(plan, directory / "study.json", device, Progress(), overwrite=True)
    )
    label = f"`study`, a treebank of {len(tokenized_texts):,} sentences, model loaded, {device}"
    return build_ratio_row(
        label,
        measured_seconds,
        measure_seconds(lambda: run_forward_passes(inputs)),
        "bare batched passes",
        max_ratio,
    )


def benchmark_study(directory):
    """Yield rows for the time and memory of `study`. `TREEBANK` may name a real treebank to time."""
    treebank = Path(os.environ.get("TREEBANK") or _write_synthetic_treebank(directory / "trees.conllu", 1000))
    if torch.cuda.is_available():
        yield _benchmark_study_on_device(directory, treebank, "cuda", 3)
    yield _benchmark_study_on_device(directory, treebank, "cpu", 1.3)

    small_run, large_run = (
        run_cli(
            "study",
            "--treebank",
            _write_synthetic_treebank(directory / "sized.conllu", sentence_count),
            "--out",
            "s.json",
            cwd=directory,
        )
        for sentence_count in (1100, 4400)
    )
    yield build_ratio_row(
        "Its peak memory, 4,400 sentences",
        large_run.peak_memory_bytes,
        small_run.peak_memory_bytes,
        "1,100 sentences",
        format_value=format_megabytes,
    )


def benchmark_head_distances(_directory):
    """Yield a row for the time to compute a 128-token input's pairwise head divergences, against NumPy's."""
    (attention,) = compute_attention_arrays(
        load_default_model(), [load_default_model().tokenizer.tokenize((generate_text(128),))]
    )
    measured_seconds, baseline_seconds = (
        measure_seconds(lambda: compute_divergence_sums(torch.from_numpy(attention)), 5),
        measure_seconds(lambda: _compute_numpy_divergences(attention), 3),
    )
    yield build_speedup_row(
        "Distances between heads, 128 tokens", measured_seconds, baseline_seconds, "plain NumPy", 15
    )
