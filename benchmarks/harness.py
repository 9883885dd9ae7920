"""Input generators, timers and row builders that the benchmarks share.

A benchmark yields `Row` objects. `ProcessMetrics` holds the measurements of one subprocess.
"""

import os
import random
import re
import statistics
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from generator.datatypes.model_info import DEFAULT_MODEL
from generator.model.hub import cap_hub_timeout
from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source

ROOT = Path(__file__).parent.parent
# The baselines call transformers directly, where a very large hub timeout overflows, so cap it for them too.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(cap_hub_timeout())


class Row(NamedTuple):
    """One row of the results table: five formatted cells, and whether the target was met."""

    label: str
    measured: str
    baseline: str = ""
    ratio: str = ""
    target: str = ""
    is_met: bool | None = None  # None if the row has no target


def build_speedup_row(label, measured_seconds, baseline_seconds, baseline_name, min_speedup=None):
    """Return a row for `baseline_seconds / measured_seconds`, which should be at least `min_speedup`."""
    speedup = baseline_seconds / measured_seconds
    return Row(
        label=label,
        measured=format_seconds(measured_seconds),
        baseline=f"{baseline_name}: {format_seconds(baseline_seconds)}",
        ratio=f"{speedup:.3g}x faster",
        target=f"{min_speedup}x" if min_speedup else "",
        is_met=speedup >= min_speedup if min_speedup else None,
    )


def build_ratio_row(label, measured, baseline, baseline_name, max_ratio=None, format_value=None):
    """Return a row for `measured / baseline`, which should be at most `max_ratio`.

    `format_value` formats both values, by default as durations.
    """
    format_value = format_value or format_seconds
    ratio = measured / baseline
    return Row(
        label=label,
        measured=format_value(measured),
        baseline=f"{baseline_name}: {format_value(baseline)}",
        ratio=f"{ratio:.3g}",
        target=f"at most {max_ratio:.3g}" if max_ratio else "",
        is_met=ratio <= max_ratio if max_ratio else None,
    )


def build_size_row(label, size_bytes, limit_bytes):
    """Return a row whose target is that `size_bytes` is under `limit_bytes`."""
    target = f"under {format_megabytes(limit_bytes)}"
    return Row(label, format_megabytes(size_bytes), target=target, is_met=size_bytes < limit_bytes)


def format_seconds(duration_seconds):
    """Format a duration in milliseconds if it is under a second, and otherwise in seconds."""
    return f"{1000 * duration_seconds:.0f} ms" if duration_seconds < 1 else f"{duration_seconds:.1f} s"


def format_megabytes(size_bytes):
    """Format a size in megabytes, with two decimals if it is under 10 MB."""
    return f"{size_bytes / 1e6:,.{2 if size_bytes < 1e7 else 0}f} MB"


def measure_seconds(function, repeat_count=1):
    """Call `function` `repeat_count` times, and return the median duration in seconds."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


class ProcessMetrics(NamedTuple):
    """The wall-clock times and the peak resident memory of one subprocess."""

    elapsed_seconds: float
    peak_memory_bytes: int
    # `build` prints its first output when the site is usable, so this field measures the time until then.
    first_output_seconds: float


# Runs the command in its arguments, and prints the duration, peak memory and time to first output. A child
# process's peak memory starts at its parent's, so this small script is the parent instead of the benchmark.
_MEASURING_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as process:
    process.stdout.read(1)
    first_output = time.perf_counter() - start
    process.stdout.read()
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, first_output)
sys.exit(process.returncode)
"""


def run_python(*arguments, cwd=None):
    """Run Python with `arguments`, and return its `ProcessMetrics`.

    `ATTENTION_GALLERY_CACHE` is set to a directory under `cwd`.
    """
    result = subprocess.run(
        [sys.executable, "-c", _MEASURING_SCRIPT, sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"ATTENTION_GALLERY_CACHE": str(Path(cwd or ".", "user-cache"))},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise RuntimeError(result.stderr)
    elapsed, max_rss, first_output = result.stdout.split()
    return ProcessMetrics(
        float(elapsed), int(max_rss) * (1 if sys.platform == "darwin" else 1024), float(first_output)
    )


def run_cli(*arguments, cwd):
    """Run the CLI with `arguments` in a new process, and return its `ProcessMetrics`."""
    return run_python("-m", "generator", *arguments, cwd=cwd)


def measure_import_seconds():
    """Return the time that a new process takes to import torch and transformers."""
    return run_python("-c", "import torch, transformers").elapsed_seconds


@cache
def get_median_import_seconds():
    """Return the median of five import times, measured on the first call."""
    return statistics.median(measure_import_seconds() for _ in range(5))


def load_default_model():
    """Return the `HookedModel` of the default model on the CPU. The loader caches it."""
    return load_hooked_model(resolve_model_source(DEFAULT_MODEL), "cpu")


@cache
def load_prose_sentences():
    """Return shuffled sentences of Python's reference manual, which is real text that every machine has."""
    text = " ".join(" ".join(topics.values()).replace('"', "").split())
    matches = re.findall(r"(?<=\. )[A-Z][a-z]*(?:,? [A-Za-z-]+){5,}\.(?= )", text)
    unique_sentences = sorted(set(matches))
    random.Random(0).shuffle(unique_sentences)
    return unique_sentences


def mask_middle_word(text):
    """Return `text` with its middle word replaced by [MASK]."""
    words = text.split()
    words[len(words) // 2] = "[MASK]"
    return " ".join(words)


def generate_sentences(count):
    """Return `count` sentences with one mask each. Every 20 of them range evenly from 6 to 26 words."""
    unused, texts = list(load_prose_sentences()), []
    for index in range(count):
        word_count = 6 + round(20 * (index % 20) / 19)
        unused.remove(
            sentence := next(candidate for candidate in unused if len(candidate.split()) >= word_count)
        )
        texts.append(mask_middle_word(" ".join(sentence.split()[:word_count]).rstrip(".,") + "."))
    return texts


def generate_text(token_count):
    """Return prose of exactly `token_count` tokens, counting [CLS] and [SEP], that ends with a mask."""
    tokenizer, words = load_default_model().tokenizer, ["[MASK]"]
    for word in " ".join(load_prose_sentences()).split():
        if len(tokenizer.encode_word(" ".join([*words, word]), False)) <= token_count - 2:
            words.insert(-1, word)
        elif len(tokenizer.encode_word(" ".join(words), False)) == token_count - 2:
            break
    return " ".join(words)


def write_gallery(directory, texts, extra_yaml=""):
    """Write `sentences.yaml` to `directory`, and return `directory`.

    Each of `texts` becomes an entry with one note and one link. `extra_yaml` is appended to the file.
    """
    directory.mkdir(parents=True, exist_ok=True)
    entries = "".join(
        f'  - id: s{index}\n    text: "{text}"\n    notes:\n      L3H1:\n        note: Note {index}.\n'
        f"        links: MASK -> SEP\n"
        for index, text in enumerate(texts)
    )
    (directory / "sentences.yaml").write_text(f"sentences:\n{entries}{extra_yaml}", encoding="utf-8")
    return directory


def get_directory_bytes(directory):
    """Return the total size of the files under `directory`."""
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file())
