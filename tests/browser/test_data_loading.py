"""Tests how the explorer loads data scripts and releases memory."""

import pytest
from playwright.sync_api import expect

GALLERY = """
sentences:
  - {id: owls, text: Owls hunt at night., notes: {L1H2: Of this sentence.}}
  - {id: bees, text: Bees make honey.}
  - {id: cats, text: Cats sleep all day long.}
"""

# Stores a WeakRef to each view element and each entry's weights, and counts the connected ResizeObservers.
TRACKING_SCRIPT = """
window.tracked = { views: [], weights: [], observers: 0 };
window.ResizeObserver = class extends ResizeObserver {
  observe(element) {
    tracked.observers++;
    tracked.views.push(new WeakRef(element));
    super.observe(element);
  }
  disconnect() { tracked.observers--; super.disconnect(); }
};
HTMLScriptElement.prototype.remove = function () {
  tracked.weights.push(new WeakRef(this.scriptResult.value.chunks["weights-0"]));
  Element.prototype.remove.call(this);
};
"""
RETAINED_COUNTS_SCRIPT = """({
  views: tracked.views.filter((reference) => reference.deref()).length,
  weights: tracked.weights.filter((reference) => reference.deref()).length,
  observers: tracked.observers,
})"""


@pytest.fixture
def site(build):
    return build(GALLERY).folder


def test_replaced_compare_sentence_is_garbage_collected(site, visit):
    page = visit(site / "compare.html")
    page.add_init_script(TRACKING_SCRIPT)
    page.reload()
    expect(page.locator(".compared [data-drawn]")).to_have_count(2)
    for sentence_id in ("cats", "bees", "owls", "cats"):
        page.get_by_label("First sentence").select_option(sentence_id)
        expect(page.locator(".compared").first.locator(".strip")).to_contain_text(sentence_id[:3])
    page.locator("h1").click()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".compared [data-drawn=L2H1]")).to_have_count(2)
    page.request_gc()
    assert page.evaluate("tracked.views.length") == 15
    assert page.evaluate("tracked.weights.length") > 2
    assert page.evaluate(RETAINED_COUNTS_SCRIPT) == {"views": 3, "weights": 2, "observers": 3}


def test_compare_page_handles_duplicate_and_missing_sentences(site, visit):
    (site / "sentences/cats/data/entry.js").unlink()
    page = visit(site / "compare.html", "#L1H1&a=bees&b=bees", allow_errors=True)
    expect(page.locator(".compared [data-drawn]")).to_have_count(2)
    page.get_by_label("Second sentence").select_option("cats")
    expect(page.locator(".compared").last).to_contain_text("could not be loaded")
    expect(page.locator(".compared [data-drawn]")).to_have_count(1)
    page.go_back()
    expect(page.locator(".compared [data-drawn]")).to_have_count(2)


def test_scripts_define_no_globals(site, visit):
    globals_script = "Object.keys(window)"
    page = visit(site / "sentences/owls/index.html")
    assert set(page.evaluate(globals_script)) == set(visit(site / "404.html").evaluate(globals_script))


@pytest.fixture
def general_notes_site(build):
    return build(
        """
        sentences:
          - {id: owls, text: Owls hunt., notes: {L1H2: Of this sentence.}}
        heads:
          L1H2: [{note: Cited here., examples: {owls: owls -> hunt}}, "[Elsewhere.](heads/L2H2.html)"]
          L2H2: {note: Only shared., pattern: next}
        """
    ).folder


def test_general_notes_load_after_first_draw_without_duplicates(general_notes_site, visit):
    with (general_notes_site / "assets/notes.js").open("a") as script:
        script.write("window.wasDrawn = Boolean(document.querySelector('[data-drawn]'));")
    page = visit(general_notes_site / "sentences/owls/index.html")
    notes = page.locator(".head-notes .prose")
    expect(notes).to_have_text(["Of this sentence.", "Cited here.", "Elsewhere."])
    assert (
        notes.locator("a").evaluate("link => link.href") == (general_notes_site / "heads/L2H2.html").as_uri()
    )
    assert page.evaluate("wasDrawn")
    page.keyboard.press("ArrowDown")
    expect(notes).to_have_text(["Only shared."])
    expect(page.locator(".head-notes .verdict")).to_have_count(1)
    page.keyboard.press("ArrowLeft")
    expect(notes).to_have_count(0)


def test_missing_general_notes_are_reported(general_notes_site, visit):
    (general_notes_site / "assets/notes.js").unlink()
    page = visit(general_notes_site / "sentences/owls/index.html", allow_errors=True)
    expect(page.get_by_role("alert")).to_contain_text("notes on heads in general could not be loaded")
    expect(page.locator(".head-notes")).to_contain_text("Of this sentence.")
