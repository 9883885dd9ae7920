"""Tests interactive explorer figures and the guide's steps in Chromium."""

import re

import pytest
from playwright.sync_api import expect

import generator

from helpers.accessibility import find_serious_violations
from helpers.galleries import TINY, write_gallery
from helpers.oracles import run_oracle_model

TEXT = "The cat [MASK] on the mat."
VIEWS = ("grid", "arcs", "lines", "layer", "why")
GALLERY = f"""
pages: [many.md, views.md, long.md, parts.md]
sentences:
  - id: cat
    text: {TEXT}
    notes:
      L1H1: "![Own](sentence:far#L1H2&token=dogs)"
  - id: far
    text: Dogs bark at [MASK].
  - id: long
    text: {"It was the best of times, " * 30} and wisdom{" of the age" * 12}.
heads:
  L2H2: "![General](sentence:far#L2H1&token=bark)"
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("figures")
    near, far = "![Near](sentence:cat#L2H1&token=cat)\n\n", "![Far](sentence:far#L1H1)\n"
    (directory / "many.md").write_text(near * 19 + far)
    views = "".join(f"## {view}\n\n![$x$](sentence:cat#L2H1&view={view}&token=cat)\n\n" for view in VIEWS)
    parts = (f"## Part {index}\n\n![A](sentence:cat#L2H1&view={VIEWS[index % 3]})\n\n" for index in range(20))
    (directory / "parts.md").write_text("".join(parts))
    wide_content = "$$" + "+".join(["x"] * 60) + "$$\n\n" + "|long heading" * 12 + "|\n" + "|-" * 12 + "|\n"
    (directory / "views.md").write_text(f"# Views\n\nA note.[^1]\n\n{views}{wide_content}\n[^1]: This.")
    states = ("token=wisdom", "token=wisdom&side=column", "from=wisdom&to=best#2", "view=lines&token=wisdom")
    (directory / "long.md").write_text("".join(f"![A](sentence:long#L1H1&{state})\n" for state in states))
    return generator.build(write_gallery(directory, GALLERY)).folder


def test_figures_load_lazily_and_match_reference_weights(site, visit):
    page, requested_urls = visit("about:blank"), []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto((site / "pages/many.html").as_uri())
    first, last = page.locator(".figure-block").first, page.locator(".figure-block").last
    weights = run_oracle_model(TINY, TEXT)[0][1, 0]

    def get_displayed_weights():
        return list(map(float, first.locator(".strip small").all_text_contents()))

    expect(first.locator(".drawn")).to_be_visible()
    expect(first.locator(".static-figure")).to_be_hidden()
    assert get_displayed_weights() == pytest.approx(weights[2], abs=0.001)
    assert len({url for url in requested_urls if "/cat/" in url}) == 1
    assert page.locator(".live").count() < 6 and not any("/far/" in url for url in requested_urls)

    first.locator(".strip button").nth(4).click()
    assert get_displayed_weights() == pytest.approx(weights[4], abs=0.001)
    expect(first.locator(".figure-link")).to_have_attribute(
        "href", re.compile("cat/index.html#L2H1&token=4$")
    )
    assert page.url.endswith("many.html")

    last.scroll_into_view_if_needed()
    expect(last.locator(".drawn")).to_contain_text("bark")


def test_contents_link_scrolls_to_heading_past_unrendered_figures(site, visit):
    page = visit(site / "pages/parts.html")
    page.get_by_role("link", name="Part 12", exact=True).click()
    expect(page.locator("#part-12 + .figure-block .drawn")).to_be_visible()
    expect(page.locator("#part-13 + .figure-block .drawn")).to_be_visible()
    assert page.locator("#part-12").bounding_box()["y"] == pytest.approx(0, abs=20)


@pytest.mark.parametrize("width", [375, 1440])
def test_linked_heading_stays_in_position_while_figure_above_grows(site, visit, width):
    page = visit(site / "pages/views.html", "#arcs", width=width)
    for view in ("grid", "arcs"):
        expect(page.locator(f"#{view} + .figure-block .drawn")).to_be_attached()
    assert page.locator("#arcs").bounding_box()["y"] == pytest.approx(0, abs=20)
    page.evaluate("location.hash = 'views'")
    expect(page.locator("h1:target")).to_be_in_viewport()


def test_long_entry_figure_scrolls_to_named_word(site, visit):
    page = visit(site / "pages/long.html")
    for figure in page.locator("explorer-figure").all():
        figure.scroll_into_view_if_needed()
        expect(figure.locator(".drawn")).to_be_visible()
        figure.evaluate("figure => figure.scrollIntoView()")
        expect(figure.locator(".view-container .focused, .mark")).to_be_in_viewport(ratio=0.9)


def test_figure_is_static_in_print_without_javascript_or_after_load_error(site, visit):
    print_page = visit(site / "pages/views.html")
    print_page.wait_for_selector(".drawn")
    print_page.emulate_media(media="print")
    offline_page = visit("about:blank", allow_errors=True)
    offline_page.route("**/weights-*", lambda route: route.abort())
    # Use a long entry: a short entry's weights are inlined, so blocking weights files has no effect on it.
    offline_page.goto((site / "pages/long.html").as_uri())
    offline_page.wait_for_selector(".live [role=alert]", state="attached")
    no_script_page = visit(site / "pages/views.html", java_script_enabled=False)
    for page, figure_count in ((print_page, len(VIEWS)), (offline_page, 4), (no_script_page, len(VIEWS))):
        expect(page.locator(".static-figure:visible")).to_have_count(figure_count)
        expect(page.locator(".live:visible")).to_have_count(0)


def test_figure_in_note_is_interactive(site, visit):
    page = visit(site / "sentences/cat/index.html", "#L1H1")
    for head, word in (("L1H1", "dogs"), ("L2H2", "bark"), ("L1H1", "dogs")):
        page.mouse.move(0, 0)
        page.evaluate("head => location.hash = head", head)
        figure = page.locator(".head-notes .figure-block", has_text="Own" if word == "dogs" else "General")
        figure.scroll_into_view_if_needed()
        expect(figure.locator(".live .readout-caption")).to_contain_text(f"“{word}”")
        figure.locator(".strip button").nth(3).click()
        expect(figure.locator(".live .readout-caption")).to_contain_text("“at”")
        assert page.url.endswith(f"#{head}")


@pytest.mark.parametrize(("width", "scheme"), [(320, "dark"), (1440, "light")])
@pytest.mark.parametrize("path", ["pages/views.html", "guide.html"])
@pytest.mark.sampled
def test_figures_are_accessible_and_fit_viewport(site, visit, path, width, scheme):
    page = visit(site / path, width=width, color_scheme=scheme)
    for figure in page.locator("explorer-figure").all():
        figure.scroll_into_view_if_needed()
        expect(figure.locator(".drawn")).to_be_visible()
    assert not find_serious_violations(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_guide_steps_work_without_javascript(site, visit):
    page = visit(site / "guide.html", java_script_enabled=False)
    step_descriptions, scores = page.locator(".step-descriptions li:visible"), page.locator("td.step-3").first
    expect(step_descriptions).to_contain_text("what this token is looking for")
    expect(scores).to_be_hidden()
    page.get_by_label("3 Scores").check()
    expect(step_descriptions).to_contain_text("scores highest")
    expect(scores).to_be_visible()
    page.emulate_media(media="print")
    expect(step_descriptions).to_have_count(6)
