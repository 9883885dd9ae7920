"""Tests that text entered on a live site's try page survives a reload."""

import re

from playwright.sync_api import expect

from helpers.live_page import HEN, download_model


def test_draft_text_survives_reload(live_host, visit):
    page = visit(f"{live_host.base_url}try.html#L2H1&text=Rain+fell.")
    text_field, result = page.get_by_label("Try a sentence"), page.locator(".try-result-text")

    # A sentence that is submitted before the model is downloaded survives a reload.
    text_field.fill(HEN)
    text_field.press("Enter")
    page.reload()
    expect(text_field).to_have_value(HEN)
    download_model(page)
    expect(result).to_have_text(HEN)
    assert page.url.endswith("%2E")

    # Unsubmitted text in the two segment fields and in the note field survives a reload.
    page.get_by_role("button", name="Add a note").click()
    page.get_by_label("Your remark").fill("A remark")
    text_field.fill("The duck")
    page.locator("#try summary").click()
    page.locator("#try-pair").fill("It swam")
    for _ in range(2):
        page.reload()
        expect(result).to_have_text(HEN)
        expect(text_field).to_have_value("The duck")
        expect(page.locator("#try-pair")).to_be_visible()
        expect(page.locator("#try-pair")).to_have_value("It swam")
        expect(page.get_by_label("Your remark")).to_have_value("A remark")
        expect(page.get_by_label("YAML for the gallery file")).to_have_value(re.compile("A remark"))
    assert not [request for request in live_host.requests if "duck" in request or "laid" in request]

    # Opening a URL with a different sentence shows that sentence, and not the unsubmitted text.
    page.goto("about:blank")
    page.goto(f"{live_host.base_url}try.html#L1H1&text=Snow+fell%2E")
    expect(result).to_have_text("Snow fell.")
    expect(text_field).to_have_value("Snow fell.")
