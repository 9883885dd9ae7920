"""Tests try.html in a live site, served under a sub-path from the branch that `publish` pushed."""

import re
import shutil
import threading
from contextlib import closing
from urllib.parse import urlencode

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import visibility_of_element_located
from selenium.webdriver.support.ui import WebDriverWait

import generator

from helpers.explorer_page import download_weight_matrix
from helpers.firefox import requires_firefox
from helpers.galleries import BERT, TINY, write_gallery
from helpers.live_page import HEN, download_model, submit_sentence
from helpers.live_site import KEYS, publish_live_gallery
from helpers.oracles import load_oracle_model, run_oracle_model

DECIMAL_PATTERN = re.compile(r"\d*\.\d+")
SLOW_CACHE_SCRIPT = """
if (window.caches) {
  const match = caches.match.bind(caches);
  caches.match = (...args) =>
    new Promise((resolve) => setTimeout(resolve, 300)).then(() => match(...args));
}
"""
CLASSIFIER_CLASS = "BertForSequenceClassification"
MODELS = [TINY, pytest.param(BERT, marks=pytest.mark.more_models)]


def predict_top_word(model_name, text):
    return load_oracle_model(model_name)[0].decode([run_oracle_model(model_name, text)[1][0].argmax()])


@pytest.mark.parametrize("model_name", MODELS)
def test_edited_sentence_runs_in_browser_and_is_never_sent_to_host(live_host, visit, model_name):
    page = visit(live_host.base_url + "sentences/keys/index.html")
    # Delay the page's cache lookup, so that Enter is pressed before the download button appears.
    page.add_init_script(SLOW_CACHE_SCRIPT)
    page.get_by_role("link", name="Change this sentence").click()
    expect(page.get_by_label("Try a sentence")).to_have_value(KEYS)
    download_button = page.get_by_role("button", name="Download the model")
    page.get_by_label("Try a sentence").press("Enter")
    expect(download_button).to_be_focused()
    assert not live_host.count_requests("/live/")
    assert not Axe().run(page).violations_count

    button_text = download_button.text_content()
    download_model(page)
    paths = [request.split()[1] for request in live_host.requests if "/live/" in request.split()[1]]
    downloaded_bytes = sum((live_host.directory / path[1:]).stat().st_size for path in paths)
    assert button_text == f"Download the model ({downloaded_bytes / 1e6:.0f} MB)"
    expect(page.locator(".head-title")).to_have_text("Layer 2, head 2")
    np.testing.assert_allclose(
        download_weight_matrix(page)[1], run_oracle_model(model_name, KEYS)[0][1, 1], atol=0.005
    )

    page.get_by_label("Try a sentence").fill("word " * 600)
    page.keyboard.press("Enter")
    expect(page.locator("#try-error")).to_have_text("this text has 602 tokens, and the limit is 512")
    submit_sentence(page, "The hen laid an egg.")
    expect(page.locator("#try-error")).to_be_empty()
    page.locator(".try-result-text").get_by_role("button", name="egg").click()
    expect(page.locator(".predictions bdi").first).to_have_text(predict_top_word(model_name, HEN))
    expect(page.locator(".verdict, .overview-bar label, #try-add").locator("visible=true")).to_have_count(0)
    assert not Axe().run(page).violations_count
    page.get_by_role("button", name="L2H1", exact=False).first.click()

    # Reopening the URL restores the state and uses the cached model.
    url, download_count = page.url, live_host.count_requests("/weights-")
    page.goto("about:blank")
    page.goto(url)
    expect(page.locator(".try-result-text")).to_have_text(HEN)
    np.testing.assert_allclose(
        download_weight_matrix(page)[1], run_oracle_model(model_name, HEN)[0][1, 0], atol=0.005
    )
    assert live_host.count_requests("/weights-") == download_count
    assert not [request for request in live_host.requests if "laid" in request or "cabinet" in request]

    page.get_by_role("button", name="Remove it from this browser").click()
    expect(page.locator("#model-not-cached")).to_be_visible()
    page.reload()
    expect(download_button).to_be_visible()


def mark_more_models(*values):
    return pytest.param(*values, marks=pytest.mark.more_models)


@pytest.mark.parametrize(
    ("model_name", "texts"),
    [
        (TINY, ["The bee[MASK] sold café 🙂 to [MASK]", "No blank, <b>here</b>."]),
        mark_more_models("distilbert/distilbert-base-uncased-finetuned-sst-2-english", ["A thin plot."]),
        mark_more_models("openai-community/gpt2", ["John gave a 🍕 to", "It is unbeliev"]),
        mark_more_models(
            (CLASSIFIER_CLASS, {"num_labels": 7, "problem_type": "multi_label_classification"}),
            ["A thin plot."],
        ),
        mark_more_models((CLASSIFIER_CLASS, {"num_labels": 1}), ["A thin plot."]),
        mark_more_models(("BertModel", {}), ["A thin plot."]),
    ],
    indirect=["model_name"],
)
@pytest.mark.sampled
def test_live_page_matches_built_page(live_host, visit, tmp_path, model_name, texts):
    entries = "".join(f'  - {{id: s{index}, text: "{text}"}}\n' for index, text in enumerate(texts))
    site = generator.build(write_gallery(tmp_path, f"sentences:\n{entries}", model_name)).folder
    page, built_page = download_model(visit(live_host.base_url + "try.html")), visit(site / "index.html")
    assert ("mask" in page.locator("main").inner_text().lower()) == (model_name == TINY)

    def get_words_and_numbers(target_page, selector):
        """Return (words, decimal numbers) of the element, so that numbers can be compared approximately."""
        target_page.wait_for_selector("[data-drawn]")
        target_page.locator(".sentence-summary details").evaluate("(details) => (details.open = true)")
        text = target_page.locator(selector).inner_text()
        return DECIMAL_PATTERN.sub("N", text).split(), [
            float(number) for number in DECIMAL_PATTERN.findall(text)
        ]

    for index, text in enumerate(texts):
        submit_sentence(page, text)
        for state, selector in (
            ("", ".sentence-summary"),
            ("&view=why&token=2", ".stage"),
            ("&norm=1&words=1&token=1", ".stage"),
        ):
            built_page.goto("about:blank")
            built_page.goto(f"{(site / f'sentences/s{index}/index.html').as_uri()}#L2H1{state}")
            page.evaluate("(hash) => (location.hash = hash)", f"#L2H1{state}&{urlencode({'text': text})}")
            (words, numbers), (built_words, built_numbers) = (
                get_words_and_numbers(page, selector),
                get_words_and_numbers(built_page, selector),
            )
            assert words == built_words
            np.testing.assert_allclose(numbers, built_numbers, atol=0.11)


def send_content(handler, content, content_length):
    handler.send_response(200)
    handler.send_header("Content-Length", str(content_length))
    handler.end_headers()
    handler.wfile.write(content)


@pytest.mark.thorough
def test_interrupted_download_shows_progress_reports_errors_and_resumes(live_host, visit):
    progress_checked = threading.Event()

    def send_first_half(handler, content):
        send_content(handler, content[: len(content) // 2], len(content))
        progress_checked.wait(90)

    live_host.weights_handler = send_first_half
    page = visit(live_host.base_url + "try.html#text=Rain+fell.", allow_errors=True)
    page.get_by_role("button", name="Download the model").click()
    expect(page.locator("#download-size")).to_have_text(re.compile("(19|20) of 24 MB"))
    page.get_by_role("button", name="Stop").click()
    progress_checked.set()
    resume_button = page.get_by_role("button", name="Download the rest (9 MB)")
    resume_button.click()
    expect(page.locator("#download-error")).to_have_text("The download failed: the connection broke.")

    live_host.weights_handler = lambda handler, content: send_content(handler, content[::-1], len(content))
    resume_button.click()
    expect(page.locator("#download-error")).to_have_text("The download failed: a file arrived damaged.")

    def send_error_once(handler, _content):
        live_host.weights_handler = None
        handler.send_error(503)

    live_host.weights_handler = send_error_once
    resume_button.click()
    expect(page.locator(".try-result-text")).to_have_text("Rain fell.")
    assert live_host.count_requests(".wasm") == 1


def test_file_url_shows_error_instead_of_download_button(shared, visit):
    page = visit(publish_live_gallery(shared, TINY).site / "try.html")
    expect(page.locator("#download-error")).to_contain_text("opened as a file")
    expect(page.locator("#download-start")).to_be_hidden()


@pytest.mark.parametrize(("max_memory_pages", "is_downloaded"), [(200, False), (400, True)])
@pytest.mark.thorough
def test_insufficient_memory_shows_error(live_host, browser, max_memory_pages, is_downloaded):
    """`max_memory_pages` limits the browser's WebAssembly memory, in pages of 64 KiB."""
    executable_path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    flags = [f"--js-flags=--wasm-max-mem-pages={max_memory_pages}"]
    with closing(browser.browser_type.launch(executable_path=executable_path, args=flags)) as limited_browser:
        page = limited_browser.new_page()
        page.goto(live_host.base_url + "try.html")
        page.get_by_role("button", name="Download the model").click()
        expect(page.locator("#download-error")).to_contain_text("too little memory")
    assert bool(live_host.count_requests("/weights-")) == is_downloaded


@requires_firefox
@pytest.mark.parametrize("model_name", MODELS)
@pytest.mark.thorough
def test_model_runs_and_is_cached_in_firefox(live_host, model_name, firefox_tab):
    def wait_until_visible(selector):
        is_visible = visibility_of_element_located((By.CSS_SELECTOR, selector))
        return WebDriverWait(firefox_tab.driver, 90, 0.05).until(is_visible)

    firefox_tab.driver.get(live_host.base_url + "try.html")
    wait_until_visible("#download-start").click()
    wait_until_visible("#try-text").send_keys(HEN, Keys.ENTER)
    assert wait_until_visible(".predictions bdi").text == predict_top_word(model_name, HEN)

    download_count = live_host.count_requests("/weights-")
    firefox_tab.driver.get("about:blank")
    firefox_tab.driver.get(f"{live_host.base_url}try.html#L2H1&token=2&{urlencode({'text': HEN})}")
    wait_until_visible("[data-drawn]")
    weights = [float(element.text) for element in firefox_tab.find_elements(".strip small")]
    np.testing.assert_allclose(weights, run_oracle_model(model_name, HEN)[0][1, 0, 2], atol=0.01)
    assert live_host.count_requests("/weights-") == download_count


@pytest.mark.thorough
def test_note_panel_disables_masking_and_retains_remark(live_host, visit):
    page = download_model(visit(live_host.base_url + "try.html"))
    submit_sentence(page, HEN)
    page.get_by_role("button", name="Add a note").click()
    page.get_by_label("Your remark").fill("Mine")
    expect(page.locator(".try-result-text").get_by_role("button", name="hen")).to_be_disabled()
    submit_sentence(page, "The hen laid two [MASK].")
    expect(page.get_by_label("Your remark")).to_have_value("Mine")
    submit_sentence(page, KEYS)
    expect(page.get_by_role("link", name="its page")).to_have_attribute("href", "sentences/keys/index.html")
