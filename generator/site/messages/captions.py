"""Captions for the guide and the study page that depend on measurements."""

from collections.abc import Mapping

import numpy as np

from generator.datatypes.heads import Head
from generator.datatypes.model_info import ModelInfo
from generator.datatypes.patterns import describe_pattern_target
from generator.datatypes.study import Probes, TextStatistics
from generator.datatypes.tokenized_text import TokenSpan
from generator.errors import truncate_text
from generator.text.word_references import format_span_text
from generator.utils.formatting import format_percent

# A token is an attention sink if it receives at least this many times the weight that uniform attention would
# give it.
MIN_SINK_RATIO = 2
TOKEN_KINDS = ("cls", "sep", "punctuation")


def _format_span_name(span: TokenSpan) -> str:
    """Return the name of `span` for use in a sentence, with its text truncated to 30 characters."""
    return format_span_text(span._replace(text=truncate_text(span.text, 30)))


def describe_top1_link(source: TokenSpan, target: TokenSpan, weight: float) -> str:
    """Return the caption of the arc view, in which `source` attends most to `target`."""
    target_name = "itself" if source == target else _format_span_name(target)
    if source != target and source.text == target.text:
        target_name = f"another {target_name}"
    return f"Here {_format_span_name(source)} looks most at {target_name}, with a weight of {weight:.2f}."


def describe_marked_cell(source: TokenSpan, target: TokenSpan, weight: float, are_pieces_joined: bool) -> str:
    """Return the caption of the heatmap in which the cell (`source`, `target`) is marked."""
    caption = (
        f"The same head and sentence. The marked cell is that same weight, {weight:.2f}: "
        f"the row is {_format_span_name(source)}, and the column is {_format_span_name(target)}."
    )
    return f"{caption} A word’s pieces are joined here." if are_pieces_joined else caption


def _format_row_count(row_count: int, total_row_count: int) -> str:
    return (
        f"all {total_row_count} rows"
        if row_count == total_row_count
        else f"{row_count or 'none'} of the {total_row_count} rows"
    )


def describe_neighbor_rows(side: str, row_count: int, total_row_count: int) -> str:
    """Return the caption of a head that attends to the `side` ("next" or "previous") token.

    That token has the largest weight in `row_count` of the `total_row_count` rows.
    """
    return (
        "In this sentence, no head comes nearer to that line than this one. "
        f"The {side} token has the largest weight in {_format_row_count(row_count, total_row_count)}."
    )


def describe_sink_rows(token: str, row_count: int, total_row_count: int) -> str:
    """Return the caption that says that `token` has the largest weight in `row_count` rows."""
    return f"The column of {token} has the largest weight in {_format_row_count(row_count, total_row_count)}."


def format_sink_heading(token: str, mean_fraction: float, uniform_fraction: float) -> str:
    """Return the heading of the attention sink section, which names `token` only if it is a sink."""
    if mean_fraction >= MIN_SINK_RATIO * uniform_fraction:
        return f"Why so much lands on {token}"
    return "Where attention rests"


def describe_sink_fractions(
    token: str,
    is_causal: bool,
    mean_fraction: float,
    uniform_fraction: float,
    head: Head,
    head_fraction: float,
) -> str:
    """Return sentences that report what fraction of the attention `token` receives.

    It receives `head_fraction` in `head`, `mean_fraction` on average over all heads, and would receive
    `uniform_fraction` under uniform attention.
    """
    return (
        f"In the figure’s head, {head}, {token} takes {format_percent(head_fraction)} of the attention "
        f"that the {'later' if is_causal else 'text’s own'} tokens give, and no head gives it more. "
        f"Averaged over all heads it takes {format_percent(mean_fraction)}, "
        f"where even attention would give it {format_percent(uniform_fraction)}."
    )


def format_series_name(pattern: str, model_info: ModelInfo) -> str:
    """Return a short chart legend label for `pattern`, an attention target such as "sep" or "next"."""
    if pattern in TOKEN_KINDS:
        return describe_pattern_target(pattern, model_info, in_study=True)
    return "other tokens" if pattern == "other" else pattern


def describe_token_kinds(statistics: TextStatistics, model_info: ModelInfo) -> str:
    """Return the caption of the study's two charts of attention to special tokens and punctuation.

    It gives the largest per-layer mean attention to each of `TOKEN_KINDS`, in descending order. For the layer
    that attends most to [SEP], it then gives the attention to [SEP] from [SEP] and from other tokens.
    """
    by_layer = {kind: np.mean(statistics.shares[kind], axis=1) for kind in TOKEN_KINDS}
    peaks = [
        f"{format_percent(means.max())} for {describe_pattern_target(kind, model_info, in_study=True)} "
        f"in layer {means.argmax() + 1}"
        for kind, means in sorted(by_layer.items(), key=lambda item: -item[1].max())
    ]
    layer = int(by_layer["sep"].argmax())
    assert statistics.sep_to_sep and statistics.others_to_sep
    sep_to_sep, others_to_sep = (
        format_percent(float(np.mean(grid[layer])))
        for grid in (statistics.sep_to_sep, statistics.others_to_sep)
    )
    return (
        f"Attention to tokens that carry little meaning. It peaks at {peaks[0]}, {peaks[1]}, and {peaks[2]}. "
        f"The second chart splits the attention to {model_info.sep} by where it comes from: "
        f"in layer {layer + 1}, {model_info.sep} gives {sep_to_sep} to {model_info.sep}, "
        f"and other tokens give {others_to_sep}."
    )


def describe_probe_gains(probes_by_treebank: Mapping[str, Probes]) -> str:
    """Return a sentence per treebank on how much trained attention improves a probe's parsing accuracy.

    It compares the probe "attention_and_words" with the best of the probes that use no trained attention.
    """
    sentences = []
    for name, probes in probes_by_treebank.items():
        scores = {key: round(100 * score, 1) for key, score in probes.scores.items()}
        control = max(scores[key] for key in ("right_branching", "distances_and_words", "random_and_words"))
        gain = scores["attention_and_words"] - control
        comparison = f"{abs(gain):.1f} points {'above' if gain > 0 else 'below'}" if gain else "level with"
        sentences.append(f"On {name}, the last row is {comparison} the best of those.")
    return " ".join(sentences)
