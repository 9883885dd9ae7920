"""Tests the explorer and images for a causal model: a Llama with rotary positions and shared key heads."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import generator

from helpers.built_site import read_gallery_json
from helpers.explorer_page import (
    click_button,
    download_csv_rows,
    download_export,
    download_svg,
    get_canvas_pixels,
    get_svg_text,
    get_token_button,
    open_sentence,
)
from helpers.galleries import TINY, write_gallery
from helpers.oracles import OracleModel, merge_oracle_attention, run_oracle_model, save_untrained_model

CAUSAL_MODEL_CLASS = "AutoModelForCausalLM"
# The tokenizer splits this text into five tokens: Bee, keepers, sell, honey, to.
TEXT = "Beekeepers sell honey to"
GALLERY = f"""
versus_model: {TINY}
description: "![A row](sentence:bees#L2H3&grey=1)"
sentences:
  - {{id: bees, text: {TEXT}}}
"""
CAUSAL_MASK = np.triu(np.ones((5, 5), bool), 1)


@pytest.fixture(scope="module")
def llama_directory(tmp_path_factory):
    return save_untrained_model(tmp_path_factory.mktemp("gallery") / "llama", "llama", CAUSAL_MODEL_CLASS)


@pytest.fixture(scope="module")
def site(llama_directory):
    return generator.build(write_gallery(llama_directory.parent, GALLERY, "./llama")).folder


@pytest.fixture(scope="module")
def head_weights(llama_directory):
    """The reference attention weights of L2H3 on TEXT, of shape [query, key]."""
    return OracleModel(llama_directory, CAUSAL_MODEL_CLASS).run(TEXT)[0][1, 2]


def get_covered_cells(svg_path):
    """Return a 5 x 5 boolean array: whether each cell's center is in `svg_path`, whose unit is one cell."""
    script = "(path, cells) => cells.map(([y, x]) => path.isPointInFill(new DOMPoint(x + 0.5, y + 0.5)))"
    return np.reshape(svg_path.evaluate(script, list(np.ndindex(5, 5))), (5, 5))


def test_masked_cells_are_not_shown_or_exported_as_zero(site, visit, head_weights):
    page = open_sentence(visit, site, "bees", "#L2H3&token=2&other=4")
    explorer = page.locator(".explorer")
    np.testing.assert_array_equal(get_covered_cells(explorer.locator(".overlay .masked")), CAUSAL_MASK)
    expect(explorer.locator(".readout-caption")).to_have_text("“sell” cannot see “to”, which comes later.")
    *visible_weights, honey_text, to_text = explorer.locator(".strip small").all_inner_texts()
    assert (list(map(float, visible_weights)), honey_text, to_text) == (
        pytest.approx(head_weights[2, :3], abs=1e-3),
        "×",
        "×",
    )

    cells = np.array([row[1:] for row in download_csv_rows(page)[1:]])
    np.testing.assert_array_equal(cells == "", CAUSAL_MASK)
    np.testing.assert_allclose(cells[~CAUSAL_MASK].astype(float), head_weights[~CAUSAL_MASK], atol=1e-3)
    svg = download_svg(page)
    assert "Hatched cells are later tokens" in get_svg_text(svg) and svg.findall(".//*[@class='masked']")
    assert (
        (np.asarray(Image.open(io.BytesIO(download_export(page, "png"))).convert("RGB")) == (243, 241, 236))
        .all(-1)
        .any()
    )

    for view, mask_selector, expected_count in (
        ("Layer", ".overlay", 5),
        ("Lines", ".labels .masked", 2),
        ("Arcs", "rect.masked", 2),
    ):
        explorer.get_by_role("button", name=view, exact=True).click()
        expect(explorer.locator(f".view-container {mask_selector}")).to_have_count(expected_count)
    click_button(page, "Options")
    assert not re.search(r"(?i)mask|\[SEP\]|\[CLS\]", explorer.text_content())


def test_query_key_view_omits_later_tokens(site, visit, head_weights):
    page = open_sentence(visit, site, "bees", "#L2H3&view=why", width=320)
    expect(page.locator(".query-key .key")).to_have_count(5)  # the view initially selects the last token
    get_token_button(page, "sell").click()
    rows = download_csv_rows(page)[1:]
    assert [float(row[4]) for row in rows[:3]] == pytest.approx(head_weights[2, :3], abs=1e-3)
    assert [row[1:] for row in rows[3:]] == [[word, "", "", "", "", ""] for word in ("honey", "to")]
    assert page.locator(".explorer .view-container").evaluate("node => node.scrollWidth <= node.clientWidth")


def test_first_token_has_no_arcs_and_can_be_hidden(site, visit, head_weights):
    page = open_sentence(visit, site, "bees", "#L2H3&view=arcs&panel=options")
    explorer = page.locator(".explorer")
    expect(explorer.locator(".arc")).to_have_count(int((head_weights[1:, 1:] >= 0.05).sum()))
    caption_match = re.search(r"The first token has no arcs here, and takes ([\d.]+)%", explorer.inner_text())
    assert float(caption_match[1]) == pytest.approx(100 * head_weights[1:, 0].mean(), abs=0.1)
    explorer.get_by_role("button", name="Grid").click()
    explorer.get_by_label("Hide the first token").check()
    renormalized = head_weights[1:, 1:] / head_weights[1:, 1:].sum(1, keepdims=True)
    np.testing.assert_allclose(
        get_canvas_pixels(explorer.locator(".cells canvas"))[..., 3], 255 * renormalized, atol=1
    )
    explorer.get_by_label("Whole words").check()
    expect(explorer.locator(".strip bdi")).to_have_text(["sell", "honey", "to"])


def test_find_and_note_panels_reject_link_to_later_word(site, visit):
    page = open_sentence(visit, site, "bees", "#L1H1&panel=find&from=1&to=3")
    expect(page.locator(".find-status")).to_contain_text("cannot look ahead")
    expect(page.locator(".panel-find .ranking li, .overview.numbers")).to_have_count(0)
    page = open_sentence(visit, site, "bees", "#L1H1&panel=note&cells=1-3")
    expect(page.locator(".note-status")).to_contain_text("cannot look ahead")


def test_diagrams_thumbnails_and_static_figures_show_causal_mask(site, visit, head_weights):
    directory, grid = site / "sentences/bees", read_gallery_json(site)["sentences"][0]["grid"]
    left, top, cell_size = grid["left"], grid["top"], grid["cell"]
    pixels = np.asarray(Image.open(directory / "Attention_Layer2_Head3.png"))[top:, left:][
        : 5 * cell_size, : 5 * cell_size
    ]
    cells = pixels.reshape(5, cell_size, 5, cell_size).transpose(0, 2, 1, 3)
    np.testing.assert_array_equal(np.ptp(cells, axis=(2, 3)) > 0, CAUSAL_MASK)
    np.testing.assert_allclose(cells[..., cell_size // 2, cell_size // 2], 255 * head_weights, atol=0.6)

    tile = np.asarray(Image.open(directory / "overview.png").convert("RGBA"), int)[4:8, 8:12]
    np.testing.assert_array_equal(tile[..., 0] == tile[..., 2], CAUSAL_MASK[1:, 1:])  # future tokens are gray
    np.testing.assert_allclose(np.tril(tile[..., 3]), 255 * np.sqrt(head_weights[1:, 1:]), atol=1.6)

    page = visit(site / "index.html")
    page.emulate_media(media="print")
    np.testing.assert_array_equal(
        get_covered_cells(page.locator(".static-grid .masked path").first), CAUSAL_MASK
    )
    expect(page.locator(".static-grid rect")).to_have_css("fill", "rgb(0, 0, 0)")


def test_models_of_different_shapes_have_separate_head_selectors(site, visit, head_weights):
    page = visit(site / "index.html")
    page.locator("#two-models [data-head=L2H2]").click()
    comparison = page.locator("#versus_model .live")
    first, second = comparison.locator(".compared").first, comparison.locator(".compared").last
    expect(second.locator(".view-container")).to_have_attribute("data-drawn", "L2H2")
    first.get_by_label("Layer").first.select_option(label="2")
    first.locator("select").last.select_option(label="3")
    second.locator("select").first.select_option(label="1")
    comparison.get_by_label("Whole words").check()
    explorer_head = page.locator(".explorer .view-container").get_attribute("data-drawn")
    assert page.url.endswith(f"#L2H3&words=1&headB=L1H2&versus_model=1&explorer.head={explorer_head}")
    expected = [
        merge_oracle_attention(head_weights, [[0, 1], [2], [3], [4]]),
        merge_oracle_attention(run_oracle_model(TINY, TEXT)[0][0, 1], [[0], [1, 2], [3], [4], [5], [6]]),
    ]
    for canvas, expected_weights in zip(comparison.locator("canvas").all(), expected, strict=True):
        np.testing.assert_allclose(get_canvas_pixels(canvas)[..., 3], 255 * expected_weights, atol=1)
    expect(comparison.locator(".changes")).to_have_count(0)


@pytest.mark.parametrize(("layer_count", "head_count", "width"), [(30, 9, 1366), (24, 16, 375)])
def test_large_model_overview_fits_viewport(tmp_path, visit, layer_count, head_count, width):
    generator.show(np.full((layer_count, head_count, 2, 2), 0.5), ["a", "b"]).save(tmp_path / "shown.html")
    page = visit(tmp_path / "shown.html", width=width)
    page.locator(".tile").last.click()
    expect(page.locator(".view-container")).to_have_attribute("data-drawn", f"L{layer_count}H{head_count}")
    overview, tile = page.locator(".overview").bounding_box(), page.locator(".tile").last.bounding_box()
    assert overview["height"] < 640 and tile["width"] >= 16 and tile["x"] + tile["width"] <= width
    click_button(page, "Options")
    expect(page.get_by_text(re.compile("Weighted by norm|Why this weight$"))).to_have_count(0)
