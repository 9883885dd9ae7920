"""The benchmark of `predict`, relative to the fill-mask pipeline of transformers."""

import statistics

from generator.model.source import resolve_model_source

from harness import build_ratio_row, generate_text, load_default_model, run_cli, run_python

_PIPELINE_SCRIPT = """
import sys
from transformers import pipeline
print(pipeline("fill-mask", model=sys.argv[1], device="cpu")(sys.argv[2], top_k=3))
"""


def benchmark_fill_mask(directory):
    """Yield a row that compares the durations of `predict` and transformers' fill-mask `pipeline`.

    Each run is a new process with a new text, to miss the cache. The pipeline loads from a directory, so that
    neither side waits for the hub.
    """
    model_directory = str(
        resolve_model_source(load_default_model().model_info.name).get_cache_directory()
        / "snapshots"
        / load_default_model().model_info.revision
    )
    measured_durations, baseline_durations = [], []
    for token_count in range(10, 15):
        measured_durations.append(
            run_cli("predict", generate_text(token_count), cwd=directory).elapsed_seconds
        )
        baseline_durations.append(
            run_python(
                "-c", _PIPELINE_SCRIPT, model_directory, generate_text(token_count), cwd=directory
            ).elapsed_seconds
        )
    label = "`predict` in a fresh process, 12 tokens"
    yield build_ratio_row(
        label,
        statistics.median(measured_durations),
        statistics.median(baseline_durations),
        "transformers' `pipeline`",
        1,
    )
