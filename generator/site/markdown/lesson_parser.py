"""Parses a lesson, a page that the author writes in Markdown. Imported only for a gallery that has lessons.

Lessons use the dialect of `parser.py`, plus front matter, footnotes and display math.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from generator.datatypes.markdown import MarkdownOutline, UrlReference
from generator.site.markdown.front_matter import split_front_matter
from generator.site.markdown.parser import (
    ParsedMarkdown,
    create_parser,
    normalize_newlines,
    parse_markdown,
    summarize_source,
    walk_tokens,
)
from generator.site.markdown.renderer import FOOTNOTE_REFERENCE, escape_control_characters, is_figure_url
lazy from generator.site.markdown.lesson_math import convert_to_mathml

_FOOTNOTE_ID = re.compile(r"fn(ref)?\d+")


@cache
def get_lesson_parser() -> MarkdownIt:
    """Return the shared parser for lessons."""
    markdown = create_parser().use(footnote_plugin, inline=False)
    markdown.use(dollarmath_plugin, allow_labels=False, allow_blank_lines=False)
    # The "formula" rule of `create_parser` parses inline math instead, because it skips prices such as $5.
    return markdown.disable("math_inline")


def parse_lesson(text: str) -> tuple[str, ParsedMarkdown]:
    """Return the title, from the front matter or the opening top-level heading, and the parsed body."""
    title, body, front_matter_warnings = split_front_matter(normalize_newlines(text))
    tokens, warnings = parse_markdown(get_lesson_parser(), body)
    for token in tokens:
        if token.type == "fence" and token.info.strip() == "math":
            token.type, token.markup = "math_block", "$$"
    if (
        tokens
        and tokens[0].tag == "h1"
        and title in ("", heading := extract_plain_text(tokens[1].children or ()))
    ):
        has_no_image = not any(child.type == "image" for child in tokens[1].children or ())
        title, tokens = heading, tokens[3:] if has_no_image else tokens
    return escape_control_characters(title), ParsedMarkdown(tokens, front_matter_warnings + warnings)


def extract_plain_text(tokens: Sequence[Token]) -> str:
    """Return the content of the inline `tokens` without markup, with a space for each line break."""
    return "".join(" " if token.type.endswith("break") else token.content for token in tokens).strip()


def _slugify(heading: str) -> str:
    """Return `heading` in lowercase, with hyphens for spaces and without punctuation."""

    # \w does not match combining marks, such as Devanagari vowel signs, so the pattern below would remove
    # them with the punctuation. This function keeps them.
    def filter_combining_mark(match: re.Match[str]) -> str:
        return match[0] if unicodedata.category(match[0]).startswith("M") else ""

    return re.sub(r"[^\w -]", filter_combining_mark, heading.lower()).replace(" ", "-") or "section"


def get_title_id(title: str) -> str:
    """Return the HTML id of the lesson's title."""
    return _slugify(title) if title else "top"


def iter_headings(title: str, tokens: Sequence[Token]) -> Iterator[tuple[int, str, str]]:
    """Yield the opening token's index, the text and the HTML id of each heading after the title.

    Duplicate ids get a numeric suffix, as on GitHub.
    """
    used_ids = {get_title_id(title)}
    duplicate_counts: Counter[str] = Counter()
    for index, token in enumerate(tokens):
        if token.type != "heading_open":
            continue
        text = extract_plain_text(tokens[index + 1].children or ())
        heading_id = slug = _slugify(text)
        while heading_id in used_ids or _FOOTNOTE_ID.fullmatch(heading_id):
            duplicate_counts[slug] += 1
            heading_id = f"{slug}-{duplicate_counts[slug]}"
        used_ids.add(heading_id)
        yield index, text, heading_id


def render_formula(token: Token) -> str:
    """Return unsanitized MathML for a math `token`. Raises ValueError if its TeX cannot be converted."""
    return convert_to_mathml(token.content.strip(), token.markup == "$$")


def build_lesson_outline(text: str) -> MarkdownOutline:
    """Return the title, anchors, figures, images, links and warnings of the lesson `text`."""
    title, (tokens, warnings) = parse_lesson(text)
    heading_ids = [heading_id for _, _, heading_id in iter_headings(title, tokens)]
    lesson_outline = MarkdownOutline(
        title=title,
        anchors=[get_title_id(title), *heading_ids],
        figures=[],
        images=[],
        links=[],
        warnings=warnings,
    )
    for token in walk_tokens(tokens):
        line = token.meta.get("line", 1)
        if token.type in ("image", "link_open"):
            url = str(token.attrs.get("src", token.attrs.get("href")))
            references = lesson_outline.images if token.type == "image" else lesson_outline.links
            (lesson_outline.figures if is_figure_url(url) else references).append(UrlReference(url, line))
        elif token.type == "footnote_open":
            lesson_outline.anchors.append(f"fn{token.meta['id'] + 1}")
        elif token.type.startswith("math_"):
            try:
                render_formula(token)
            except ValueError as error:
                lesson_outline.warnings.append(
                    (line, f"the formula `{summarize_source(token.content)}` stays as typed: {error}")
                )
        elif token.type == "text" and (match := FOOTNOTE_REFERENCE.search(token.content)):
            lesson_outline.warnings.append(
                (
                    line,
                    f"`{match[0]}` stays as typed: no line starts with `{match[0]}:`",
                )
            )
    lesson_outline.warnings.sort(key=lambda warning: warning[0])
    return lesson_outline
