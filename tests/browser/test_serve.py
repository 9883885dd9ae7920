"""Tests the `serve` command: live reload of an open page, error reporting, and which files it serves."""

import http.client
import shutil
import socket

import pytest
from PIL import Image
from playwright.sync_api import expect

from generator.utils.resources import DEFAULT_FONT

from helpers.built_site import read_file_tree
from helpers.cli import get_single_error_line, run_cli
from helpers.galleries import write_gallery

GALLERY = """
sentences:
  - id: tea
    text: Tea is [MASK].
    notes:
      L2H2: First thought.
"""
LONG_TIMEOUT = {"timeout": 60_000}


@pytest.fixture
def start_preview(preview, tmp_path):
    return lambda text: preview(write_gallery(tmp_path, text)).url


def test_save_reloads_page_at_same_scroll_position_or_shows_error_overlay(start_preview, visit, tmp_path):
    # Until the first build is done, the server returns a 404 page that reloads after the build.
    page = visit(start_preview(GALLERY) + "/sentences/tea/index.html", "#L2H2&view=lines", allow_errors=True)
    expect(page.locator(".head-notes")).to_contain_text("First thought.", **LONG_TIMEOUT)
    # Wait for the ablation results: without them, the page is too short to scroll by 500 px.
    expect(page.locator(".effect-list")).to_be_visible(**LONG_TIMEOUT)
    page.wait_for_selector("[data-drawn]")
    # Wait for the load event, at which the browser restores the 404 page's scroll position. That would undo
    # an earlier `scrollTo`.
    page.wait_for_load_state()
    assert page.evaluate("scrollTo(0, 500), scrollY") == 500

    write_gallery(tmp_path, GALLERY.replace("First", "Second"))
    expect(page.locator(".head-notes")).to_contain_text("Second thought.", **LONG_TIMEOUT)
    expect(page.locator(".lines")).to_be_attached()
    page.wait_for_function("Math.abs(scrollY - 500) < 5")

    write_gallery(tmp_path, GALLERY.replace("L2H2", "<b>"))
    expect(page.locator("#build-errors")).to_contain_text(
        "sentences.yaml:5: `<b>` is not a head", **LONG_TIMEOUT
    )
    expect(page.locator(".head-notes")).to_contain_text("Second thought.")

    # Save by replacing the file, as many editors do.
    write_gallery(tmp_path / "draft", GALLERY + "  - Milk is [MASK].").replace(tmp_path / "sentences.yaml")
    expect(page.locator(".neighbours")).to_contain_text("Milk is", **LONG_TIMEOUT)
    expect(page.locator("#build-errors")).to_have_count(0)
    assert not any(b"__preview" in content for content in read_file_tree(tmp_path / "site").values())


def test_page_redirects_to_reworded_sentence_and_retains_remark(build, start_preview, visit, tmp_path):
    sentence_id = next((build("sentences:\n  - Tea is [MASK].").folder / "sentences").iterdir()).name
    page = visit(
        start_preview("title: Up\nsentences:\n  - Tea is [MASK].") + f"/sentences/{sentence_id}/index.html",
        "#L2H1&panel=note",
    )
    page.get_by_label("Your remark").fill("Half a")
    page.get_by_label("Your remark").blur()
    write_gallery(tmp_path, "title: Saved\nsentences:\n  - Tea is [MASK].")
    expect(page.locator(".home")).to_have_text("Saved", **LONG_TIMEOUT)
    expect(page.get_by_label("Your remark")).to_have_value("Half a")
    write_gallery(tmp_path, "sentences:\n  - Milk is [MASK].")
    expect(page.locator("h1")).to_have_text("Milk is [MASK].", **LONG_TIMEOUT)
    expect(page.locator(".view-container")).to_have_attribute("data-drawn", "L2H1")


@pytest.mark.thorough
def test_general_note_edit_reloads_sentence_page(build, start_preview, visit, tmp_path):
    text = GALLERY + "heads:\n  L1H1: At large."
    build(text)
    page = visit(start_preview(text) + "/sentences/tea/index.html", "#L1H1")
    expect(page.locator(".head-notes")).to_contain_text("At large.")
    write_gallery(tmp_path, text.replace("At large", "Overall"))
    expect(page.locator(".head-notes")).to_contain_text("Overall.", **LONG_TIMEOUT)


@pytest.mark.thorough
def test_build_recovers_when_missing_font_is_added(start_preview, visit, tmp_path):
    page = visit(start_preview(GALLERY + "font: mine.ttf") + "/", allow_errors=True)
    expect(page.locator("#build-errors")).to_contain_text("no file", **LONG_TIMEOUT)
    shutil.copy(DEFAULT_FONT, tmp_path / "mine.ttf")
    expect(page.locator(".cards")).to_be_visible(**LONG_TIMEOUT)


def test_server_serves_only_site_files(build, start_preview, tmp_path):
    build(GALLERY)
    port = int(start_preview(GALLERY).rpartition(":")[2])
    (tmp_path / "site/.leak").symlink_to(tmp_path / "sentences.yaml")

    def get_status(path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    assert [get_status(path) for path in ("/", "/gallery.json", "/sentences/tea")] == [200, 200, 301]
    private_paths = [
        "/../sentences.yaml",
        "/%2e%2e/sentences.yaml",
        "/.generator-manifest.json",
        "/.leak",
        "/heads/",
    ]
    assert [get_status(path) for path in private_paths] == [404] * 5
    assert get_status("/", Host="elsewhere.example") == 403


def test_busy_port_gives_one_line_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_cli("serve", write_gallery(tmp_path, GALLERY), "--port", listener.getsockname()[1])
    assert "is in use; choose another with --port" in get_single_error_line(result)


@pytest.mark.thorough
def test_lesson_and_image_changes_trigger_rebuild(start_preview, visit, tmp_path):
    lesson = tmp_path / "week/a.md"
    lesson.parent.mkdir()
    lesson.write_text("First thought.")
    page = visit(start_preview("pages: week/a.md" + GALLERY) + "/pages/a.html", allow_errors=True)
    expect(page.locator(".lesson-text")).to_contain_text("First thought.", **LONG_TIMEOUT)
    lesson.write_text("\n![A](sentence:coffee#L1H1)")
    expect(page.locator("#build-errors")).to_contain_text("a.md:2: no sentence has the id", **LONG_TIMEOUT)
    lesson.write_text("![A dot](dot.png)")
    expect(page.locator(".lesson-text")).to_contain_text("![A dot](dot.png)", **LONG_TIMEOUT)
    for width in (5, 9):
        Image.new("RGB", (width, 5)).save(lesson.parent / "dot.png")
        page.wait_for_function(f"document.querySelector('img')?.naturalWidth == {width}", **LONG_TIMEOUT)
