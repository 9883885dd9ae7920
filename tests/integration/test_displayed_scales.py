"""Tests that bars, colors and captions on built pages agree with the numbers beside them."""

import re

import pytest
import torch

import generator

from helpers.built_site import ParsedPage
from helpers.galleries import TINY, write_gallery
from helpers.oracles import run_oracle_model
from helpers.small_models import load_tiny_masked_lm, save_model_and_tokenizer

TEXT = "The cat sat on the [MASK]."


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A comparison with a second model in which only L2H1 differs, and only slightly."""
    directory = tmp_path_factory.mktemp("scales")
    model, tokenizer = load_tiny_masked_lm()
    with torch.no_grad():
        model.bert.encoder.layer[1].attention.self.query.weight[:64] *= 1.15
    save_model_and_tokenizer(directory / "tuned", model, tokenizer)
    return generator.build(write_gallery(directory, f"versus_model: ./tuned\nsentences:\n  - {TEXT}"))


def test_small_divergence_has_proportional_color_and_bar_length(site):
    html = (site.folder / "index.html").read_text(encoding="utf-8")
    shade, change = map(
        float, re.search(r'--shade:([\d.]+)" title="L2H1: a change of ([\d.]+)', html).groups()
    )
    bar_percent = float(re.search(r'class="most-changed".*?--bar-percent:([\d.]+)%', html, re.DOTALL)[1])
    assert 0 < change < 0.01
    assert [shade, bar_percent / 100] == pytest.approx([change / 0.1] * 2, abs=0.011)
    assert "a full bar, is 0.100" in html


def test_both_attention_fraction_tables_explain_overlap(site):
    assert ParsedPage(site.folder / "heads/L1H1.html").text.count("one token can count in two rows") == 2


def test_guide_states_fraction_of_pictured_head_before_mean(site):
    pattern = r"figure’s head, L(\d)H(\d), \[CLS\] takes (\d+)%.*?all heads it takes (\d+)%"
    layer, head, head_percent, mean_percent = map(
        int, re.search(pattern, ParsedPage(site.folder / "guide.html").text).groups()
    )
    percentages = 100 * run_oracle_model(TINY, TEXT)[0][:, :, 1:-1, 0].mean(-1)
    assert [head_percent, mean_percent] == pytest.approx(
        [percentages[layer - 1, head - 1], percentages.mean()], abs=0.51
    )
