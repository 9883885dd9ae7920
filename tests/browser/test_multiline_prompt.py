"""Tests a causal prompt with indentation and newlines, on the preview's try page and on its saved page."""

from playwright.sync_api import expect

from generator.gallery.loader import load_gallery

from helpers import small_models
from helpers.galleries import write_gallery


def test_try_page_reads_and_saves_multiline_prompt(preview, visit, tmp_path):
    model_directory = small_models.save_model_and_tokenizer(
        tmp_path / "model", *small_models.create_tiny_causal_lm()
    )
    gallery_file = write_gallery(tmp_path, "sentences:\n- The owl is", model=model_directory)
    server = preview(gallery_file)
    server.wait_until_built(gallery_file)
    page = visit(server.url + "/try.html")
    text_box, prompt = page.get_by_label("Try a sentence"), "The owl\n   is\n"
    text_box.fill(prompt.removesuffix("\n"))
    text_box.press("Shift+Enter")
    text_box.press("Enter")
    expected_labels = ["The", "owl", "↵", "␣", "␣", "is", "↵"]
    expect(page.locator(".strip bdi")).to_have_text(expected_labels)

    page.reload()
    expect(text_box).to_have_value(prompt)
    page.get_by_role("button", name="Add to the gallery").click()
    page.wait_for_url("**/sentences/**")
    expect(page.locator(".strip bdi")).to_have_text(expected_labels)
    assert page.locator("h1.sentence").inner_text() == prompt
    assert [sentence.texts for sentence in load_gallery(gallery_file)[0].sentences] == [
        ("The owl is",),
        (prompt,),
    ]
