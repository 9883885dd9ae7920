"""Tests that history, reload and links restore the screen, and that figures report changes and errors."""

import random
import re

import pytest
from playwright.sync_api import expect

import generator

from helpers.accessibility import find_serious_violations
from helpers.galleries import write_gallery
from helpers.small_models import load_tiny_masked_lm, save_model_and_tokenizer

GALLERY = """
versus_model: ./second
pages: [lesson.md]
sentences:
  - id: bees
    text: The beekeeper sells [MASK].
    versus: The farmer sells [MASK].
    choices: [it, them]
    notes:
      L2H1: Who sells.
      L1H2: Another note.
  - {id: owls, text: "The old owl sells [MASK]."}
"""
LESSON = """
![Pair caption.](sentence:bees#L2H1&versus=1&token=MASK)

![Arcs caption.](sentence:bees#L2H1&view=arcs&token=sells)

![Layer caption.](sentence:bees#L2H1&view=layer)

![Copied URL.](sentence:bees#L1H2&versus=1&explorer.head=L2H2&explorer.view=why&versus_model.head=L1H1)
"""
SENTENCE_PAGE = "sentences/bees/index.html"
COMPONENTS = (".explorer", "#versus .live", "#versus_model .live")
CONTROLS = (
    ".tile, .segmented button, .tools button, .strip button, .ranking button, input[type=checkbox], .cells"
)
ACTION_COUNT = 24

# Returns, for the element that each of `selectors` matches, its visible text, its controls' values, its
# highlights, and a hash of each drawing.
CAPTURE_SCREEN_SCRIPT = """selectors => selectors.map(selector => {
  const root = document.querySelector(selector);
  const findVisible = query => [...root.querySelectorAll(query)].filter(node => node.checkVisibility());
  const hash = text => [...text].reduce((sum, character) => (sum * 31 + character.codePointAt(0)) | 0, 0);
  return {
    heads: findVisible(".view-container").map(picture => picture.dataset.drawn),
    text: root.innerText,
    pressed: findVisible("button").map(node => [node.ariaPressed, node.ariaExpanded, node.ariaCurrent]),
    values: findVisible("select, [type=checkbox]").map(control => control.checked ?? control.value),
    highlights: findVisible(".focused, .focus-cell, .mark")
        .map(node => [node.textContent, node.style.cssText]),
    canvases: findVisible(".view-container canvas").map(canvas => hash(canvas.toDataURL())),
    paths: findVisible(".view-container svg path").map(path => path.getAttribute("d")).map(hash),
  };
})"""
WAIT_TWO_FRAMES_SCRIPT = "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("url-state")
    model, tokenizer = load_tiny_masked_lm()
    for layer in model.bert.encoder.layer:
        layer.attention.self.query.weight.data *= -1
    save_model_and_tokenizer(directory / "second", model, tokenizer)
    (directory / "lesson.md").write_text(LESSON)
    return generator.build(write_gallery(directory, GALLERY)).folder


def wait_until_drawn(page):
    page.wait_for_selector("body:not(.loading) .explorer [data-drawn]")
    for section in page.locator(".compared-section").all():
        if not section.locator(".drawn").count():
            section.scroll_into_view_if_needed()
            section.locator(".drawn").wait_for()
    page.evaluate(WAIT_TWO_FRAMES_SCRIPT)
    page.wait_for_function("!document.querySelector('[aria-busy=true]')")


def capture_screen(page):
    """Return what the explorer and both comparisons show. Clear hover and focus, which the URL omits."""
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur()")
    wait_until_drawn(page)
    return page.evaluate(CAPTURE_SCREEN_SCRIPT, COMPONENTS)


def get_heads(page):
    return [component["heads"][0] for component in capture_screen(page)]


def apply_random_action(page, rng):
    """Operate a random control, arrow key or link. Return the `COMPONENTS` selector that it may affect."""
    kind = rng.choices(["control", "key", "link"], [6, 2, 1])[0]
    if kind == "link":
        link = rng.choice(page.locator("a[href^='#L']:visible").all())
        selector = COMPONENTS[1 if "versus=1" in link.get_attribute("href") else 0]
        link.click()
        return selector
    selector = rng.choice(COMPONENTS)
    component = page.locator(selector)
    if kind == "key":
        component.locator(".segmented button").first.press(
            rng.choice(["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"])
        )
    else:
        control = rng.choice(component.locator(f":is({CONTROLS}):not(:disabled):visible").all())
        if control.evaluate("node => node.matches('.strip button')"):
            control.press("Enter")  # in the arcs view, token buttons take only keyboard input
        else:
            control.click()
    return selector


@pytest.mark.parametrize(
    ("seed", "fragment"), [(0, ""), (1, "#L2H2&versus=1&token=4"), (2, "#L1H2&view=lines")]
)
@pytest.mark.sampled
def test_random_actions_are_restored_by_history_reload_and_link(site, visit, seed, fragment):
    rng = random.Random(seed)
    page = visit(site / SENTENCE_PAGE, fragment)
    history = [(page.url, capture_screen(page))]
    index = 0
    changed_selectors = set()
    for _ in range(ACTION_COUNT):
        selector = apply_random_action(page, rng)
        screen = capture_screen(page)
        for other_selector, before, after in zip(COMPONENTS, history[index][1], screen, strict=True):
            assert other_selector == selector or after == before, page.url
        if page.url != history[index][0]:
            index += 1
            history[index:] = [(page.url, screen)]
            changed_selectors.add(selector)
        assert screen == history[index][1], page.url

        for navigation in rng.choices(["back", "forward", "reload", "none"], [2, 1, 1, 6], k=2):
            if navigation == "back" and index > 0:
                page.go_back()
                index -= 1
            elif navigation == "forward" and index < len(history) - 1:
                page.go_forward()
                index += 1
            elif navigation == "reload":
                page.reload()
            else:
                continue
            assert capture_screen(page) == history[index][1], (navigation, page.url)

    assert changed_selectors == set(COMPONENTS)
    assert capture_screen(visit(page.url)) == history[index][1]
    page.reload()
    for url, screen in reversed(history[:index]):
        page.go_back()
        assert capture_screen(page) == screen, url


@pytest.mark.parametrize(("section", "index"), [("versus", 1), ("versus_model", 2)])
def test_link_without_prefixed_keys_opens_section_and_explorer(site, visit, section, index):
    expected = get_heads(visit(site / SENTENCE_PAGE))
    head = next(name for name in ("L1H1", "L1H2", "L2H2") if name not in (expected[0], expected[index]))
    expected[0] = expected[index] = head
    assert get_heads(visit(site / SENTENCE_PAGE, f"#{head}&{section}=1")) == expected


def test_link_to_head_retains_comparison_state(site, visit):
    page = visit(site / SENTENCE_PAGE, "#L2H2&versus=1&versus_model.head=L1H1")
    wait_until_drawn(page)
    page.locator(".note a[href='#L1H2']").first.click()
    assert get_heads(page) == ["L1H2", "L2H2", "L1H1"]
    page.reload()
    assert get_heads(page) == ["L1H2", "L2H2", "L1H1"]


def test_saved_explorer_reads_and_writes_fragment(tmp_path, visit):
    weights = [[[[1, 0], [0.75, 0.25]], [[1, 0], [0.125, 0.875]]]]
    page = visit(generator.show(weights, ["The", "owl"]).save(tmp_path / "owl.html"), "#L1H2&token=1")
    shown_weights = page.locator(".strip small")
    expect(shown_weights).to_have_text(["0.125", "0.875"])
    page.keyboard.press("ArrowLeft")
    page.reload()
    expect(shown_weights).to_have_text(["0.750", "0.250"])
    page.go_back()
    expect(shown_weights).to_have_text(["0.125", "0.875"])


@pytest.mark.parametrize(
    "blocked_file", ["assets/compare.js", "versus/data/entry.js", "versus/data/weights-0.js"]
)
def test_comparison_section_reports_load_error(site, visit, blocked_file):
    page = visit("about:blank", allow_errors=True)
    page.route(f"**/{blocked_file}*", lambda route: route.abort())
    # A short entry's weights are inlined in entry.js. Rename their key, so that the page requests the blocked
    # weights file.
    if "weights" in blocked_file:
        script = (site / "sentences/bees/versus/data/entry.js").read_text().replace('"chunks"', '"unused"')
        page.route(
            "**/versus/data/entry.js*",
            lambda route: route.fulfill(body=script, content_type="text/javascript"),
        )
    page.goto(f"{(site / SENTENCE_PAGE).as_uri()}#L1H1&versus=1")
    expect(page.locator("#versus").get_by_role("alert")).to_contain_text("comparison could not be loaded")
    expect(page.locator("#versus .static-figure")).to_be_visible()


def test_compare_page_reports_missing_script(site, visit):
    page = visit(site / "compare.html", allow_errors=True)
    expect(page.locator(".compare [data-drawn]")).to_have_count(3)
    expect(page.locator(".compare")).not_to_contain_text("could not be loaded")
    page.route("**/compare.js", lambda route: route.abort())
    page.reload()
    expect(page.locator(".compare")).to_contain_text("could not be loaded")


@pytest.mark.parametrize(
    ("caption", "control", "expected_message"),
    [
        ("Pair caption.", ".ranking button:has-text('L1H2')", "You changed this figure to L1H2."),
        ("Pair caption.", ".strip button:has-text('sells')", "You changed this figure."),
        ("Arcs caption.", ".word:has-text('the')", "You changed this figure."),
        ("Layer caption.", ".view-container button", "You changed this figure to L2H1."),
    ],
)
def test_changed_figure_retains_caption_and_can_be_reset(site, visit, caption, control, expected_message):
    page = visit(site / "pages/lesson.html")
    figure = page.locator(".figure-block", has_text=caption)
    figure.scroll_into_view_if_needed()
    live_view, status_message, link = (
        figure.locator(selector) for selector in (".drawn", ".figure-changed", ".figure-link")
    )
    expect(live_view).to_be_visible()
    initial_text, initial_caption = live_view.inner_text(), figure.locator("figcaption").inner_text()
    for _ in range(2):
        expect(status_message).to_be_hidden()
        live_view.locator(control).first.click()
        expect(status_message).to_be_visible()
        expect(status_message).to_contain_text(expected_message)
        assert figure.locator("figcaption").inner_text() == initial_caption
        status_message.get_by_role("button", name="Reset the figure").click()
        expect(live_view).to_have_text(initial_text, use_inner_text=True)
        expect(link).to_be_focused()
        expect(link).to_have_attribute("href", re.compile("#L2H1&"))


def test_figure_changed_message_is_accessible_and_not_printed(site, visit):
    page = visit(site / "pages/lesson.html", width=320)
    figure = page.locator(".figure-block").first
    figure.get_by_role("button", name="L1H2").click()
    expect(figure.locator(".figure-changed")).to_be_visible()
    assert not find_serious_violations(page, ".figure-changed:not([hidden])")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.emulate_media(media="print")
    expect(figure.locator(".figure-changed")).to_be_hidden()
    expect(figure.locator(".static-figure .compared-head").first).to_have_text("Layer 2, head 1")
    expect(figure.locator(".figure-head")).to_have_text("L2H1")


def test_figure_ignores_other_components_in_copied_url(site, visit):
    link = visit(site / "pages/lesson.html").locator(".figure-link").last
    expect(link).to_have_attribute("href", re.compile("#L1H2&versus=1$"))
