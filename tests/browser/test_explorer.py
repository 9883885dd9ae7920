"""Tests the explorer in Chromium, comparing its values with those of plain transformers."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

import generator
from generator.analysis.word_attention import merge_attention
from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source

from helpers.built_site import read_gallery_json
from helpers.explorer_page import (
    click_button,
    click_cell,
    download_export,
    download_weight_matrix,
    expect_head_drawn,
    get_canvas_pixels,
    get_strip_weights,
    get_token_button,
    open_sentence,
)
from helpers.galleries import BERT, SUPERMARKET, TINY, write_gallery
from helpers.oracles import (
    compute_oracle_value_norms,
    load_oracle_model,
    merge_oracle_attention,
    run_oracle_model,
)

BEEKEEPER = "The unflappable beekeeper doesn't play the [MASK]."
BEEKEEPER_WORD_TOKENS = [[0], [1], [2, 3, 4, 5], [6, 7], [8, 9, 10], [11], [12], [13], [14], [15]]
FILM = ("The film was good.", "The actors were [MASK].")


@pytest.fixture
def open_explorer(example, visit):
    def open_page(sentence_id="supermarket", fragment="", site=example, **options):
        return open_sentence(visit, site, sentence_id, fragment, **options)

    return open_page


def test_arrow_keys_overview_and_back_button_select_head(open_explorer):
    page = open_explorer(fragment="#L3H1")
    expect(page.locator(".head-notes")).to_contain_text("The next token")
    for key, head in [
        ("Right", "L3H2"),
        ("Down", "L4H2"),
        ("Left", "L4H1"),
        ("Left", "L4H1"),
        ("Up", "L3H1"),
    ]:
        page.keyboard.press(f"Arrow{key}")
        expect_head_drawn(page, head)
    page.get_by_label("L12H8, has notes").click()
    expect(page.locator(".head-notes")).to_contain_text("The blank gathers")
    expect(page.locator(".cells .mark")).to_have_count(2)
    assert page.url.endswith("#L12H8")
    assert page.locator(".diagram-link").get_attribute("href").endswith("Attention_Layer12_Head8.png")
    page.go_back()
    page.go_back()
    expect_head_drawn(page, "L4H1")
    expect(page.locator(".head-notes")).to_be_empty()


def test_grid_uses_fixed_scale_unless_contrast_is_enabled(open_explorer):
    page = open_explorer(fragment="#L5H1")
    canvas, weights = page.locator(".cells canvas"), run_oracle_model(BERT, SUPERMARKET)[0][4, 0]
    np.testing.assert_allclose(get_canvas_pixels(canvas)[..., 3], 255 * weights, atol=1)
    click_button(page, "Options")
    page.get_by_label("Grey grid").check()
    for channel, expected in enumerate([255 * weights] * 3 + [255]):
        np.testing.assert_allclose(get_canvas_pixels(canvas)[..., channel], expected, atol=1)
    page.get_by_label("More contrast").check()
    np.testing.assert_allclose(
        get_canvas_pixels(canvas)[..., 0], 255 * np.sqrt(weights / weights.max()), atol=1
    )
    assert float(page.locator(".ticks span").last.text_content()) == pytest.approx(weights.max(), abs=0.01)


@pytest.mark.parametrize("view", ["grid", "lines"])
def test_hovering_label_shows_row_or_column_weights(open_explorer, view):
    page = open_explorer(fragment=f"#L1H5&view={view}")
    weights = run_oracle_model(BERT, SUPERMARKET)[0][0, 4]
    page.locator(".labels.rows bdi").nth(1).hover()
    assert get_strip_weights(page) == pytest.approx(weights[1], abs=1e-3)
    page.locator(".labels.columns bdi").nth(2).hover()
    assert get_strip_weights(page) == pytest.approx(weights[:, 2], abs=1e-3)


def test_lines_view_draws_line_to_attended_token(open_explorer):
    page = open_explorer(fragment="#L3H1&view=lines&token=1")
    max_alpha_script = """(canvas, row) => Math.max(...canvas.getContext('2d')
        .getImageData(canvas.width - 2, canvas.height * (row + 0.5) / 12 - 2, 1, 4)
        .data.filter((_, index) => index % 4 == 3))"""
    assert [page.locator(".lines canvas").evaluate(max_alpha_script, row) > 200 for row in range(12)] == [
        row == 2 for row in range(12)
    ]


def test_tap_selects_token(open_explorer):
    page = open_explorer(fragment="#L1H5", width=375, has_touch=True)
    get_token_button(page, "he").tap()
    assert get_strip_weights(page)[2] == 0.394
    assert page.url.endswith("#L1H5&token=1")


def test_find_panel_is_operable_by_keyboard(open_explorer):
    page = open_explorer(fragment="#L1H5")

    def focus_with_tab_key(text):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").startswith(text):
                return
        pytest.fail(f"80 Tab presses did not focus an element whose text starts with {text!r}")

    focus_with_tab_key("Find the head")
    page.keyboard.press("Enter")
    focus_with_tab_key("he")
    assert get_strip_weights(page)[2] == 0.394
    page.keyboard.press("Enter")
    focus_with_tab_key("supermarket")
    page.keyboard.press("Space")
    expect(page.locator(".find-status")).to_have_text("The strongest heads for He → supermarket:")
    page.keyboard.press("ArrowDown")
    expect_head_drawn(page, "L2H5")


@pytest.mark.thorough
def test_word_hiding_norm_and_mean_options_match_reference(open_explorer):
    page = open_explorer("beekeeper", "#L8H11")
    attention = run_oracle_model(BERT, BEEKEEPER)[0]
    np.testing.assert_allclose(download_weight_matrix(page)[1], attention[7, 10], atol=6e-4)

    def toggle_option(label):
        click_button(page, "Options")
        page.get_by_label(label).click()
        return download_weight_matrix(page)

    labels, word_weights = toggle_option("Whole words")
    assert labels[2:5] == ["unflappable", "beekeeper", "doesn't"]
    expected = merge_oracle_attention(attention[7, 10], BEEKEEPER_WORD_TOKENS)
    np.testing.assert_allclose(word_weights, expected, atol=1e-3)
    np.testing.assert_allclose(
        word_weights,
        merge_attention(
            attention[7, 10], load_hooked_model(resolve_model_source(BERT)).tokenizer.tokenize((BEEKEEPER,))
        ),
        atol=1e-3,
    )

    toggle_option("Hide punctuation")
    visible_weights = expected[1:-2, 1:-2]
    np.testing.assert_allclose(
        toggle_option("Hide [CLS] and [SEP]")[1],
        visible_weights / visible_weights.sum(1, keepdims=True),
        atol=2e-3,
    )
    expect(page.locator(".legend-text")).to_contain_text(
        f"Hidden tokens held {1 - visible_weights.sum(1).mean():.1%}"
    )

    page = open_explorer("beekeeper", "#L8H11")
    scaled_weights = attention[7, 10] * compute_oracle_value_norms(BERT, BEEKEEPER, 7, 10)
    norm_weights = toggle_option("Weighted by norm")[1]
    np.testing.assert_allclose(norm_weights, scaled_weights / scaled_weights.sum(1, keepdims=True), atol=2e-3)
    assert norm_weights[1:-1, -1].mean() < attention[7, 10, 1:-1, -1].mean() / 2

    page = open_explorer("beekeeper", "#L8H11&view=layer")
    expect(page.locator(".layer-heads canvas")).to_have_count(13)
    click_button(page, "Mean")
    np.testing.assert_allclose(download_weight_matrix(page)[1], attention[7].mean(0), atol=6e-4)


def test_sentence_pair_shows_boundary_and_exports_selected_block(open_explorer):
    page = open_explorer("film", "#L11H11&panel=options")
    expect(page.locator(".boundary")).to_have_count(2)
    click_button(page, "B → A")
    labels, block = download_weight_matrix(page)
    assert labels == ["[CLS]", "the", "film", "was", "good", ".", "[SEP]"]
    np.testing.assert_allclose(block, run_oracle_model(BERT, *FILM)[0][10, 10, 7:, :7], atol=6e-4)


def test_find_panel_ranks_heads_for_two_clicked_words(open_explorer):
    page = open_explorer("beekeeper")
    click_button(page, "Find the head")
    get_token_button(page, "##app").click()
    get_token_button(page, "bee").click()
    weights = np.array(
        [
            merge_oracle_attention(head, BEEKEEPER_WORD_TOKENS[2:4])[0, 1]
            for layer in run_oracle_model(BERT, BEEKEEPER)[0]
            for head in layer
        ]
    )
    expect(page.locator(".ranking button")).to_have_count(8)
    tile_weights = [float(text or 0) for text in page.locator(".tile").all_text_contents()]
    assert tile_weights == pytest.approx(weights, abs=0.006)
    page.locator(".ranking button").first.click()
    expect_head_drawn(page, "L{}H{}".format(*np.add(divmod(weights.argmax(), 12), 1)))


def test_query_key_view_matches_reference(open_explorer):
    page = open_explorer(fragment="#L8H11")
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    click_button(page, "Why this weight")
    get_token_button(page, "the").click()
    expect(page.locator(".query-key")).to_contain_text("of “the”")
    assert [url for url in requested_urls if "vectors-7" in url]

    tokenizer, model = load_oracle_model(BERT)
    with torch.no_grad():
        hidden = model(
            **tokenizer(SUPERMARKET, return_tensors="pt"), output_hidden_states=True
        ).hidden_states[7][0]
        attention = model.bert.encoder.layer[7].attention.self
        dot_products = (attention.key(hidden)[:, 640:704] @ attention.query(hidden)[4, 640:704]).numpy()
    weights, lengths = (
        run_oracle_model(BERT, SUPERMARKET)[0][7, 10, 4],
        compute_oracle_value_norms(BERT, SUPERMARKET, 7, 10),
    )
    displayed_columns = (
        np.array(page.locator(".query-key .key .number").all_text_contents(), float).reshape(12, 5).T
    )
    expected = [dot_products, dot_products / 8, weights, lengths, weights * lengths]
    for column, values, tolerance in zip(
        displayed_columns, expected, [0.06, 0.006, 0.0006, 0.01, 0.01], strict=True
    ):
        np.testing.assert_allclose(column, values, atol=tolerance)


def test_overview_shows_a_measured_effect_for_every_head(open_explorer):
    page = open_explorer(fragment="#L11H7&effect=1")
    expect(page.locator(".tile.measured")).to_have_count(144)
    expect(page.locator(".tile[aria-current=true]")).to_have_text("−7")
    expect(page.locator(".head-effect")).to_have_text(re.compile("^Measured.*20.3% to 13.[56]%"))
    page.get_by_label("L1H5, has notes").click()
    expect(page.locator(".head-effect")).to_have_text(re.compile("^Measured.*20.3% to 20.7%"))


def test_image_exports_and_shared_link_preserve_view(open_explorer, visit):
    page = open_explorer(fragment="#L3H1&words=1&grey=1")
    svg = ElementTree.fromstring(download_export(page, "svg"))
    assert {"Layer 3, head 1", "supermarket"} <= set(svg.itertext())
    left, top, cell_size = map(
        float, re.findall(r"[\d.]+", svg.find(".//*[@class='cells']").get("transform"))
    )
    image = Image.open(io.BytesIO(download_export(page, "png"))).convert("L")
    scale = image.width / float(svg.get("width"))
    gray_levels = [
        [
            image.getpixel(
                (scale * (12 + left + cell_size * (x + 0.5)), scale * (52 + top + cell_size * (y + 0.5)))
            )
            for x in range(12)
        ]
        for y in range(12)
    ]
    np.testing.assert_allclose(gray_levels, 255 * run_oracle_model(BERT, SUPERMARKET)[0][2, 0], atol=1)
    for view, expected_text in (("Lines", "Left attends to right"), ("Layer", "L3H12")):
        click_button(page, view)
        assert expected_text in download_export(page, "svg").decode()

    linked_page = visit(page.locator(".share-url").input_value())
    expect(linked_page.locator(".layer-heads")).to_be_visible()
    click_button(linked_page, "Options")
    expect(linked_page.get_by_label("Whole words")).to_be_checked()


@pytest.mark.parametrize(
    "fragment",
    [
        "#L99H0&token=500&from=77&to=-9&view=x&zoom=0&block=AB&panel=find",
        "#%zz",
        "#l2h2&cells=9-x_&panel=note",
    ],
)
def test_malformed_fragment_still_draws_grid(open_explorer, fragment):
    expect(open_explorer(fragment=fragment).locator(".cells canvas")).to_be_visible()


@pytest.mark.parametrize(
    ("prefix", "entry", "suffix"),
    [
        ("", "  - The fox, the hen.\n", "  - Next.\n"),
        ("", "- The fox, the hen.\n", "- Next.\n"),
        ("    ", "-   text: The fox, the hen.\n", "    - Next.\n"),
        ("", "  - {id: a, text: 'The fox, the hen.', tags: [x, y]}\n", "  - Next.\n"),
        ("  [", "'The fox, the hen.'", ", Next.]"),
        ("", "  - text: The fox, the hen.\n    pair: ~\n    notes:\n        L2H2: Other.\n", ""),
        ("  ", "- text: The fox, the hen.\n    notes:\n      L1H1: Earlier.\n", "  - Next.\n"),
    ],
    ids=["short", "unindented", "indented cursor", "braces", "brackets", "other head", "same head"],
)
@pytest.mark.sampled
def test_copied_note_yaml_builds(open_explorer, tmp_path, prefix, entry, suffix):
    site = generator.build(write_gallery(tmp_path, f"sentences:\n{prefix}{entry}{suffix}")).folder
    original_sentences = read_gallery_json(site)["sentences"]
    page = open_explorer(
        original_sentences[0]["id"], "#L1H1", site, permissions=["clipboard-read", "clipboard-write"]
    )
    click_button(page, "Add a note")
    for row, column in [(2, 4), (2, 3), (5, 5), (5, 5), (5, 6)]:
        click_cell(page, row, column, 8)
    remark = '**Look**: #1 "quoted" \\ and\na second line'
    page.get_by_label("Your remark").fill(remark)
    page.locator(".panel-note .copy").click()
    expect(page.locator(".panel-note .copy")).to_have_text("Copied")

    text = "sentences:\n" + prefix + page.evaluate("navigator.clipboard.readText()") + suffix
    click_button(page, "Clear")
    expect(page.get_by_label("Your remark")).to_have_value("")
    assert "links" not in page.locator(".panel-note .yaml").input_value()
    rebuilt = generator.build(write_gallery(tmp_path, text))
    assert [claim.text for claim in rebuilt.claims] == ["fox -> the#2", 'fox -> ","', 'hen -> "."']
    assert read_gallery_json(site)["sentences"] == original_sentences
    assert ("Other." in text) == ("Other." in entry)
    page.reload()
    expect(page.locator(".head-notes")).to_contain_text('Look: #1 "quoted" \\ and a second line')
    if "Earlier" in entry:
        expect(page.locator(".head-notes")).to_contain_text("Earlier.")


def test_suggestion_yaml_builds_and_its_link_claims_hold(open_explorer, tmp_path):
    entry = f"sentences:\n  - id: s\n    text: {SUPERMARKET}\n"
    site = generator.build(write_gallery(tmp_path, entry, model=BERT)).folder
    snippets = open_explorer("s", site=site).locator(".suggestions textarea").all_text_contents()
    assert len(snippets) == 4
    verdicts = [
        [
            claim.evidence.verdict
            for claim in generator.build(write_gallery(tmp_path, "sentences:" + snippet, model=BERT)).claims
        ]
        for snippet in snippets
    ]
    assert verdicts == [["holds"], ["holds"], [], []]


@pytest.mark.thorough
def test_special_characters_are_escaped_in_page_svg_and_csv(open_explorer, build):
    site = build(
        """sentences:\n  - {id: x, text: 'a</script><b>c  1,"2  =1+1 @x & [MASK]'}""",
        model="FacebookAI/roberta-base",
    )
    page = open_explorer("x", "#L1H1&words=1", site.folder)
    assert "a</script><b>c" in page.locator(".labels.rows bdi").all_text_contents()
    assert "a</script><b>c" in ElementTree.fromstring(download_export(page, "svg")).itertext()
    assert download_weight_matrix(page)[0] == [
        "<s>",
        "a</script><b>c",
        '1,"2',
        "'=",
        "1+1",
        "'@",
        "x",
        "&",
        "[MASK]",
        "</s>",
    ]


@pytest.mark.thorough
def test_long_entry_loads_chunks_zooms_and_has_sticky_labels(open_explorer, build):
    text = "The tide came in, and the boats rose. " * 50 + "We [MASK]."
    page = open_explorer("long", "#L2H2", build(f"sentences:\n  - id: long\n    text: {text}").folder)
    np.testing.assert_allclose(
        download_weight_matrix(page)[1], run_oracle_model(TINY, text)[0][1, 1], rtol=0.001, atol=1e-6
    )
    page.keyboard.press("ArrowUp")
    expect_head_drawn(page, "L1H2")

    width = page.locator(".cells").bounding_box()["width"]
    click_button(page, "Zoom in")
    assert page.locator(".cells").bounding_box()["width"] == 2 * width
    page.locator(".view-container").evaluate("picture => picture.scrollTo(3000, 3000)")
    container_box = page.locator(".view-container").bounding_box()
    assert page.locator(".labels.rows").bounding_box()["x"] == container_box["x"]
    assert page.locator(".labels.columns").bounding_box()["y"] == container_box["y"]


def test_legend_mentions_scrolling_only_when_grid_overflows(build, visit):
    site = build(f"sentences: [{{id: few, text: {'a ' * 20}}}, {{id: many, text: {'a ' * 80}}}]").folder
    for sentence_id, is_scrollable in (("few", False), ("many", True)):
        page = visit(site / f"sentences/{sentence_id}/index.html")
        picture = page.locator("[data-drawn]")
        assert picture.evaluate("frame => frame.scrollWidth > frame.clientWidth") is is_scrollable
        assert ("Scroll the grid" in page.locator(".legend-text").inner_text()) is is_scrollable


def test_missing_weights_file_shows_alert(build, visit):
    # With 150 words, the weights are too large to inline in the page, so they load from weights-0.js.
    site = build(f"sentences:\n  - {{id: x, text: {'a ' * 150}}}").folder
    (site / "sentences/x/data/weights-0.js").unlink()
    expect(visit(site / "sentences/x/index.html", allow_errors=True).get_by_role("alert")).to_contain_text(
        "could not be loaded"
    )


@pytest.mark.parametrize("view", ["grid", "arcs", "lines", "layer"])
@pytest.mark.thorough
def test_example_explorers_fit_laptop_viewport(example, visit, view):
    page = visit("about:blank")
    page.set_viewport_size({"width": 1366, "height": 768})
    for file in sorted(example.glob("sentences/*/index.html")):
        page.goto(f"{file.as_uri()}#L8H11&view={view}")
        page.wait_for_selector("body:not(.loading) [data-drawn]")
        fits_viewport_script = """picture => scrollY == 0
            && picture.getBoundingClientRect().bottom <= innerHeight
            && picture.scrollHeight <= picture.clientHeight && picture.scrollWidth <= picture.clientWidth"""
        assert page.locator(".view-container").evaluate(fits_viewport_script), file
        expect(page.locator(".sentence-summary .predictions").last).to_be_in_viewport(ratio=1)
    expect(page.locator(".tokens")).to_be_hidden()
    page.locator(".sentence-summary summary").click()
    expect(page.locator(".tokens")).to_be_visible()


def test_ablation_bars_show_signed_probability_change(open_explorer, example):
    entry = read_gallery_json(example)["sentences"][0]
    baseline_probability = entry["predictions"][0][0]["probability"]
    bar_length_script = """bar => { const { left, width } = getComputedStyle(bar, "::before");
        const half = bar.clientWidth / 2;
        return parseFloat(width) / half * (parseFloat(left) < half - 0.5 ? -1 : 1) }"""
    rows = open_explorer().locator(".effect-list li").all()
    changes = (
        np.array([entry["knockout"][re.search(r"L\d+H\d+", row.inner_text())[0]] for row in rows])
        - baseline_probability
    )
    assert changes.min() < 0 < changes.max()
    bar_lengths = [row.locator(".change").evaluate(bar_length_script) for row in rows]
    assert bar_lengths == pytest.approx(changes / np.abs(changes).max(), abs=0.01)
    numbers = [float(row.locator(".number").inner_text().replace("−", "-")) for row in rows]
    # The tolerance is 0.1 because the page rounds both probabilities before it subtracts them.
    assert numbers == pytest.approx(100 * changes, abs=0.1)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_thumbnails_match_caption_and_grid_color(open_explorer, example, scheme):
    page = open_explorer(fragment="#L3H1", color_scheme=scheme)
    expect(page.locator(".overview-caption")).to_contain_text("leave out [CLS] and [SEP]")
    sprite_sheet = np.array(Image.open(example / "sentences/supermarket/overview.png").convert("RGBA"))
    tiles = sprite_sheet[..., 3].reshape(12, 10, 12, 10).transpose(0, 2, 1, 3)
    np.testing.assert_allclose(
        tiles, 255 * np.sqrt(run_oracle_model(BERT, SUPERMARKET)[0][..., 1:-1, 1:-1]), atol=1
    )
    np.testing.assert_allclose(
        get_canvas_pixels(page.locator(".cells canvas"))[1, 2, :3], sprite_sheet[0, 0, :3], atol=1
    )


def test_overview_tiles_look_same_without_javascript(example, visit):
    screenshots = []
    for is_javascript_enabled in (True, False):
        page = visit(
            example / "sentences/supermarket/index.html", "#L1H1", java_script_enabled=is_javascript_enabled
        )
        tile = page.get_by_label("L8H11, has notes")
        screenshots.append(np.array(Image.open(io.BytesIO(tile.screenshot())), float))
    assert screenshots[0].std() > 10
    np.testing.assert_allclose(screenshots[0].mean((0, 1)), screenshots[1].mean((0, 1)), atol=3)
