"""Tests the output of `generator.read` in an executed notebook, and the page that `generator.show` saves."""

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import generator

from helpers.galleries import TINY
from helpers.oracles import run_oracle_model


@pytest.fixture(scope="module")
def notebook():
    generator.read("a", model=TINY)  # download now, so that no cell prints progress bars
    cells = [
        f"import generator\ngenerator.read('Owls hunt at [MASK].', model={TINY!r})",
        f"generator.read('A </script> \"b\"', pair='C [MASK].', model={TINY!r})",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    return NotebookClient(notebook, kernel_name="python3").execute()


def test_cell_outputs_only_its_result(notebook):
    for cell in notebook.cells:
        assert [output.get("text", output.output_type) for output in cell.outputs] == ["execute_result"]


@pytest.fixture
def notebook_page(notebook, tmp_path):
    html, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    file = tmp_path / "notebook.html"
    file.write_text(f"<meta charset=utf-8>{html}", encoding="utf-8")
    return file


def test_two_notebook_explorers_are_independent(notebook_page, visit):
    page = visit(notebook_page)
    first, second = (page.locator("iframe").nth(index).content_frame for index in range(2))
    first.locator(".tile").nth(2).click()
    page.keyboard.press("ArrowRight")
    expect(first.locator(".view-container")).to_have_attribute("data-drawn", "L2H2")
    expect(second.locator(".view-container")).to_have_attribute("data-drawn", "L1H1")
    expect(second.locator("h1")).to_contain_text('A </script> "b"')

    first.locator(".strip button").nth(1).click()
    strip_values = list(map(float, first.locator(".strip small").all_text_contents()))
    assert strip_values == pytest.approx(run_oracle_model(TINY, "Owls hunt at [MASK].")[0][1, 1, 1], abs=1e-3)
    second.get_by_role("button", name="Why this weight").click()
    expect(second.locator(".query-key .key").first).to_be_visible()


def test_saved_show_page_draws_weights_and_omits_unavailable_features(tmp_path, visit):
    weights = [[1, 0, 0], [0.75, 0.25, 0], [0.125, 0.5, 0.375]]
    page = visit(generator.show(weights, ["The", "Ġowl", "Ġsat"]).save(tmp_path / "owl.html"))
    page.locator(".strip button").nth(2).click()
    expect(page.locator(".strip small")).to_have_text(["0.125", "0.500", "0.375"])
    page.get_by_role("button", name="Options").click()
    expect(page.locator("main")).to_contain_text("Hide the first token")
    for absent_text in ("Why this weight", "Weighted by norm", "Predictions", "SEP"):
        expect(page.locator("main")).not_to_contain_text(absent_text, use_inner_text=True)
