"""Tests of rendering a lesson's formulas and footnotes, and of the syntax that stays literal."""

import re

import pytest

from generator.site.markdown.lesson_parser import build_lesson_outline
from generator.site.markdown.lesson_renderer import render_lesson_html


def render_lesson(text):
    return str(render_lesson_html(text, {}, str)[0])


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $6",
        "$5-$6",
        "from 5$ to 6$",
        "US$5, or CA$ 6",
        "$ x $",
        "$$",
        "<b>x</b> <!-- y",
        "[MASK]^[a]",
    ],
)
def test_currency_html_and_inline_footnote_render_literally(text):
    assert render_lesson(text).strip() == f"<p>{text.replace('<', '&lt;').replace('>', '&gt;')}</p>"


@pytest.mark.lowest
def test_formulas_render_as_mathml_and_footnote_links_resolve():
    assert render_lesson("$5, or $a_1*b_2*c$").count("<math>") == 1
    assert "<msup><mi>x</mi><mn>2</mn></msup>" in render_lesson("Both $x^2$.")
    assert render_lesson("$5 in `$HOME`, and \\$x\\$").strip() == "<p>$5 in <code>$HOME</code>, and $x$</p>"
    for display_formula in ("$$\na\n- b\n$$", "So\n$$\na - b\n$$\nholds", "So $$ a - b $$ holds"):
        assert render_lesson(display_formula).count('<math display="block">') == 1
    assert "<script" not in render_lesson(r"$\text{<script>alert(1)</script>}$")
    footnote_html = render_lesson("A[^x] and B[^x]\n\n## fn1\n\n[^x]: The note.")
    element_ids = re.findall(r' id="([^"]+)"', footnote_html)
    assert len(set(element_ids)) == len(element_ids) == 4 and set(
        re.findall(r'href="#([^"]+)"', footnote_html)
    ) == set(element_ids)


def test_invalid_formula_or_image_renders_literally_with_warning():
    text = "One\ntwo $\\href{javascript:x}{y}$\n\n![A](my pic.png)\n\n$" + "x" * 2001 + "$"
    assert [line for line, _ in build_lesson_outline(text).warnings] == [2, 4, 6]
    assert "<code>$\\href{javascript:x}{y}$</code>" in render_lesson(
        text
    ) and "![A](my pic.png)" in render_lesson(text)
    assert "href" not in render_lesson("[A](javascript:alert(1)) <vbscript:x> [B](data:image/png;base64,AA)")
