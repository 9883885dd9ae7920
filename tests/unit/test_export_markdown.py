"""Tests of escaping text and converting notes to GitHub-flavored Markdown for an export."""

import re

import pytest

from generator.site.export.gfm import GfmConverter, escape_markdown
from generator.site.markdown.renderer import render_markdown

from helpers.exported_files import render_commonmark


@pytest.mark.parametrize(
    "text",
    [
        "1. a",
        "- a",
        "+ a",
        "# a #",
        "a_b_ *c* `d` ~~e~~",
        "<b>&amp;</b> \\",
        "![a](b) [MASK]",
        "$5 | :smile:",
    ],
)
def test_escaped_text_renders_literally(text):
    rendered_text = re.fullmatch(r"<p>(.*)</p>\n", render_commonmark(escape_markdown(text)))[1]
    expected = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert rendered_text.replace("<span>:</span>", ":") == expected


@pytest.mark.parametrize(
    "note",
    [
        "<script>alert(1)</script> and <!-- this",
        "![an image](https://example.org/a.png) ~~struck~~",
        '**"Bold"**ly, *a **b** c*, un*believ*able, ***both***',
        "Wow![a link](https://example.org/a_(b)) Wow\\![another](https://example.org/)",
        "```\nan open fence",
        "````\n```\n\n  <code>\n````",
        "``a`b`` and `|`",
        "- one\n    - two\n- three\n\nThen:\n\n1. first\n\n    more\n\n2. second",
        "> quoted\n>\n> > twice",
        "a | b\n--|--\n`x|y` | **z**",
        "one  \ntwo\n\n---\n\n##ing\n1986\\. A year",
    ],
)
def test_converted_note_renders_like_site_note(note):
    def normalize_html(html):
        return re.sub(r"\s*(<[^>]*?)(?: /)?>\s*", r"\1>", " ".join(html.split())).replace("&quot;", '"')

    converted = GfmConverter(str, lambda url, caption: caption).convert(note)
    exported_html = render_commonmark(converted).replace("%28", "(").replace("%29", ")")
    assert normalize_html(exported_html) == normalize_html(str(render_markdown(note, "")))


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("```python\nx\n```", "```python\nx\n```"),
        ("~~~ c++ title=`a`\nx\n~~~", "```c++\nx\n```"),
        ("    x\n\n> ```sh\n> y\n> ```", "```\nx\n```\n\n> ```sh\n> y\n> ```"),
        ("<!--\n```c\n```\n-->\n\n- ```js\n  x\n  ```", "- ```js\n  x\n  ```"),
        ("```mermaid\nx\n```\n\n```math\ny\n```", "```\nx\n```\n\n```\ny\n```"),
    ],
)
def test_code_block_keeps_language_unless_github_would_render_it(note, expected):
    assert GfmConverter(str, max).convert(note) == expected
