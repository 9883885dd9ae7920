"""The study's figures that are measured on unannotated text (`SurfaceFigures`).

They show which kinds of token the heads attend to, the loss gradient with respect to that attention, the
attention entropy, and a 2D embedding in which similar heads are close together.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from generator.analysis.attention_fractions import find_dominant_pattern, find_sink_pattern, get_top_heads
from generator.datatypes.heads import Head, list_heads
from generator.datatypes.model_info import ModelInfo
from generator.datatypes.patterns import describe_pattern_target
from generator.datatypes.study import TextStatistics
from generator.site.components.base_layout import Anchor, build_head_anchor
from generator.site.components.head_figures import HeadFigure, build_pattern_figure
from generator.site.graphics import charts
from generator.site.graphics.charts import Chart
from generator.site.graphics.geometry import EntryWithLayout
from generator.site.messages import captions, clark_2019
from generator.site.urls import UrlBuilder
from generator.utils.formatting import format_count, format_percent

_TOKEN_KINDS_LABEL = "Attention to kinds of token, by layer"
_MAP_GROUPS = ("sep", "next", "previous", "cls", "punctuation")
_CAUSAL_MAP_GROUPS = ("first", "previous", "self", "punctuation")


class PatternExample(NamedTuple):
    """The head with the most attention to one kind of token, or the highest entropy, in the corpus.

    `figure` draws that head on a sentence of the gallery.
    """

    head: Anchor
    figure: HeadFigure
    finding: str


class SurfaceFigures(NamedTuple):
    """The template context of Figures 1 to 4 and 6, numbered as in Clark et al. (2019)."""

    corpus: str
    input_count_text: str
    model_info: ModelInfo
    pattern_examples: list[PatternExample]
    token_kind_charts: list[Chart]
    token_kinds_caption: str
    gradient_chart: Chart | None
    entropy_charts: list[Chart]
    # The mean entropy of the attention from [CLS] in the last layer; None for a causal model.
    last_cls_entropy: str | None
    # The value of `last_cls_entropy` that Clark et al. report; None unless the study uses their model.
    paper_entropy: float | None
    map_charts: list[Chart]
    # The mean Jensen-Shannon divergence between two heads of the same layer, and of different layers.
    mean_divergences: tuple[str, str] | None


def build_surface_figures(
    model_info: ModelInfo,
    corpus: str,
    text_statistics: TextStatistics,
    sentence_result: EntryWithLayout,
    is_paper_model: bool,
    urls: UrlBuilder,
) -> SurfaceFigures:
    """Return the figures for `text_statistics`, drawing the pattern examples on `sentence_result`.

    `is_paper_model` adds the values published by Clark et al. (2019).
    """
    token_kind_charts, token_kinds_caption = (
        _build_causal_token_kind_charts if model_info.is_causal else _build_token_kind_charts
    )(model_info, text_statistics, urls)
    gradients = {
        captions.format_series_name(kind, model_info): line
        for kind, line in (text_statistics.gradients or {}).items()
    }
    uniform_line = {"even attention": [text_statistics.uniform_entropy] * model_info.layer_count}
    build_entropy_chart = partial(
        charts.build_layer_chart, urls, y_label="Entropy (nats)", lines=uniform_line
    )
    entropy_charts = [
        build_entropy_chart("Entropy of attention, by layer", grids={"all rows": text_statistics.entropy})
    ]
    if text_statistics.cls_entropy:
        cls_grids = {f"the {model_info.cls} row": text_statistics.cls_entropy}
        entropy_charts.append(
            build_entropy_chart("Entropy of the first token’s attention, by layer", grids=cls_grids)
        )
    adjacent_pattern = "previous" if model_info.is_causal else "next"
    return SurfaceFigures(
        corpus=corpus,
        input_count_text=format_count(text_statistics.used, "input"),
        model_info=model_info,
        pattern_examples=[
            _build_pattern_example(model_info, text_statistics, pattern, sentence_result, urls)
            for pattern in (
                "broad",
                adjacent_pattern,
                find_sink_pattern(text_statistics.shares),
                "punctuation",
            )
        ],
        token_kind_charts=token_kind_charts,
        token_kinds_caption=token_kinds_caption,
        gradient_chart=charts.build_layer_chart(
            urls, "Gradient of the loss, by kind of target and layer", "Mean size of gradient", {}, gradients
        )
        if gradients
        else None,
        entropy_charts=entropy_charts,
        last_cls_entropy=f"{np.mean(text_statistics.cls_entropy[-1]):.2f}"
        if text_statistics.cls_entropy
        else None,
        paper_entropy=clark_2019.LAST_CLS_ENTROPY if is_paper_model else None,
        map_charts=_build_map_charts(model_info, text_statistics, urls),
        mean_divergences=_format_mean_divergences(model_info, text_statistics),
    )


def _build_fractions_chart(
    label: str,
    patterns: Sequence[str],
    model_info: ModelInfo,
    text_statistics: TextStatistics,
    urls: UrlBuilder,
) -> Chart:
    grids = {
        captions.format_series_name(pattern, model_info): text_statistics.shares[pattern]
        for pattern in patterns
    }
    return charts.build_layer_chart(urls, label, "Share of attention", grids)


def _build_token_kind_charts(
    model_info: ModelInfo, text_statistics: TextStatistics, urls: UrlBuilder
) -> tuple[list[Chart], str]:
    """Return the charts of attention to [CLS], [SEP] and punctuation by layer, and their caption."""
    assert text_statistics.sep_to_sep and text_statistics.others_to_sep
    to_sep = {
        f"from {model_info.sep}": text_statistics.sep_to_sep,
        "from other tokens": text_statistics.others_to_sep,
    }
    label = "Attention to the separator, from itself and from other tokens"
    return [
        _build_fractions_chart(_TOKEN_KINDS_LABEL, captions.TOKEN_KINDS, model_info, text_statistics, urls),
        charts.build_layer_chart(urls, label, f"Share to {model_info.sep}", to_sep),
    ], captions.describe_token_kinds(text_statistics, model_info)


def _build_causal_token_kind_charts(
    model_info: ModelInfo, text_statistics: TextStatistics, urls: UrlBuilder
) -> tuple[list[Chart], str]:
    """Return the charts of attention by layer for a causal model, and their caption.

    One chart has the first token and punctuation; the other has the previous token and the token itself.
    """

    def describe_peak(pattern: str) -> str:
        means = np.mean(text_statistics.shares[pattern], axis=1)
        target = describe_pattern_target(pattern, model_info, in_study=True)
        return f"{format_percent(means.max())} for {target} in layer {means.argmax() + 1}"

    return [
        _build_fractions_chart(
            _TOKEN_KINDS_LABEL, ("first", "punctuation"), model_info, text_statistics, urls
        ),
        _build_fractions_chart(
            "Attention to nearby tokens, by layer", ("previous", "self"), model_info, text_statistics, urls
        ),
    ], (
        f"Attention to fixed places and marks. A layer’s mean peaks at {describe_peak('first')}, and "
        f"{describe_peak('punctuation')}. In the second chart it peaks at {describe_peak('previous')}, "
        f"and {describe_peak('self')}."
    )


def _build_pattern_example(
    model_info: ModelInfo,
    text_statistics: TextStatistics,
    pattern: str,
    sentence_result: EntryWithLayout,
    urls: UrlBuilder,
) -> PatternExample:
    head, value = get_top_heads(
        np.array(text_statistics.entropy if pattern == "broad" else text_statistics.shares[pattern])
    )[0]
    finding = "spreads its attention widest"
    if pattern != "broad":
        finding = (
            f"gives {format_percent(value)} to {describe_pattern_target(pattern, model_info, in_study=True)}"
        )
    return PatternExample(
        build_head_anchor(head, urls),
        build_pattern_figure(sentence_result, head, urls)._replace(remark=""),
        finding,
    )


def _build_map_charts(
    model_info: ModelInfo, text_statistics: TextStatistics, urls: UrlBuilder
) -> list[Chart]:
    """Return two scatter plots of the heads' 2D embedding, colored by main attention target and by layer."""
    heads = list_heads(model_info.layer_count, model_info.head_count)
    coordinates = dict(zip(heads, text_statistics.map, strict=True))
    patterns = _CAUSAL_MAP_GROUPS if model_info.is_causal else _MAP_GROUPS
    fractions = {pattern: text_statistics.shares[pattern] for pattern in patterns}
    names = {pattern: captions.format_series_name(pattern, model_info) for pattern in patterns}
    groups: dict[str, list[Head]] = {name: [] for name in (*names.values(), "other")}
    for head in heads:
        groups[names.get(find_dominant_pattern(fractions, head) or "", "other")].append(head)
    return [
        charts.build_head_scatter_plot(urls, "Map of heads, by what they look at most", coordinates, groups),
        charts.build_head_scatter_plot(
            urls, "Map of heads, by layer", coordinates, {"layer": heads}
        )._replace(shows_layers=True),
    ]


def _format_mean_divergences(
    model_info: ModelInfo, text_statistics: TextStatistics
) -> tuple[str, str] | None:
    """Return the mean Jensen-Shannon divergence of two heads in the same layer, and in different layers.

    Returns None if the model has only one layer, or only one head per layer.
    """
    if model_info.layer_count == 1 or model_info.head_count == 1:
        return None
    first_indices, second_indices = np.triu_indices(model_info.layer_count * model_info.head_count, 1)
    is_same_layer = first_indices // model_info.head_count == second_indices // model_info.head_count
    distances = np.array(text_statistics.distances)
    return f"{distances[is_same_layer].mean():.2f}", f"{distances[~is_same_layer].mean():.2f}"
