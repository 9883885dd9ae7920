"""Tests of arc diagrams, checked by parsing the rendered SVG."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generator.datatypes.tokenized_text import Token, TokenizedText, TokenSpan
from generator.site.graphics.arcs import NARROW_WIDTH, WIDE_WIDTH, build_arc_diagram
from generator.site.graphics.charts import build_layer_chart
from generator.site.templating import _get_environment
from generator.site.urls import UrlBuilder


def create_tokenized_text(text, has_spaces=True):
    words = ["[CLS]", *text.split(), "[SEP]"]
    kinds = {"[CLS]": "cls", "[SEP]": "sep", "[MASK]": "mask", ".": "punctuation"}
    return TokenizedText(
        (text,),
        tuple(Token(0, word, 0, 0, has_spaces and word != ".") for word in words),
        tuple(TokenSpan(word, kinds.get(word, "word"), index, index + 1) for index, word in enumerate(words)),
        (),
    )


def render_arc_svgs(*arguments):
    markup = (
        _get_environment().get_template("parts/arcs.html").module.render_arcs(build_arc_diagram(*arguments))
    )
    return list(ElementTree.fromstring(markup).iter("svg"))


def parse_word_boxes(svg):
    """Return (text, left x, right x) for each word of `svg`, from left to right."""
    text_elements = [element for element in svg.iter("text") if element.get("textLength")]
    boxes = [
        (element.text, int(element.get("x")), int(element.get("x")) + int(element.get("textLength")))
        for element in text_elements
    ]
    return sorted(boxes, key=lambda box: box[1])


def parse_arc_endpoints(svg):
    """Return (word under the start, word under the arrowhead) for each arc of `svg`."""

    def find_word(x):
        return next(text for text, left, right in parse_word_boxes(svg) if left <= x <= right)

    endpoints = []
    for arc in svg.findall("path[@style]"):
        start, end = re.match(r"M(\d+) .*A\S+ \S+ 0 0 [01] (\d+) ", arc.get("d")).groups()
        endpoints.append((find_word(int(start)), find_word(int(end))))
    return endpoints


def test_arcs_run_from_source_to_target_and_include_weak_claim():
    sentence = create_tokenized_text("The cat [MASK] on the mat .")
    [svg] = render_arc_svgs(sentence, [(1, 2, 0.9), (6, 4, 0.3), (4, 5, 0.01)], [(2, 3, 0.004)], "L8H11")
    assert [text for text, _, _ in parse_word_boxes(svg)] == sentence.text.split()
    assert parse_arc_endpoints(svg) == [("mat", "on"), ("The", "cat"), ("cat", "[MASK]")]
    *_, claimed_path = paths = svg.findall("path[@style]")
    assert [element.get("style") for element in paths] == ["--weight:0.30", "--weight:0.90", "--weight:0.004"]
    assert claimed_path.get("class") == "claimed faint"
    assert [element.text for element in svg.findall("text[@class='weight']")] == ["0.004"]
    assert svg.get("aria-label") == (
        "L8H11 on “The cat [MASK] on the mat .” Marked: cat to [MASK] 0.004. "
        "Also: The to cat 0.90, mat to on 0.30."
    )


@pytest.mark.parametrize(
    ("weight", "expected"),
    [(0.0, "0.00"), (1e-12, "<0.001"), (0.0009, "<0.001"), (0.002, "0.002"), (0.006, "0.01")],
)
def test_positive_weight_is_never_labeled_zero(weight, expected):
    [svg] = render_arc_svgs(create_tokenized_text("Birds sing"), [], [(1, 2, weight)])
    assert svg.find("text[@class='weight']").text == expected
    assert svg.get("aria-label").endswith(f"Birds to sing {expected}.")
    css_weight = float(svg.find("path[@style]").get("style").removeprefix("--weight:"))
    assert css_weight == pytest.approx(weight, abs=0.005)
    chart = build_layer_chart(UrlBuilder("study.html"), "Title", "Attention", {"next": [[weight]]})
    markup = _get_environment().get_template("parts/charts.html").module.render_chart(chart)
    assert ElementTree.fromstring(markup).find(".//title").text == f"L1H1, next: {expected}"


def test_special_token_is_drawn_only_if_linked():
    [svg] = render_arc_svgs(create_tokenized_text("Birds sing"), [], [(1, 3, 0.8), (2, 2, 0.1)])
    assert [text for text, _, _ in parse_word_boxes(svg)] == ["Birds", "sing", "[SEP]"]
    assert parse_arc_endpoints(svg) == [("Birds", "[SEP]"), ("sing", "sing")]


def test_right_to_left_text_is_reversed_except_latin_run():
    [svg] = render_arc_svgs(create_tokenized_text("[MASK] גר New York היום ."), [(2, 5, 0.5)])
    assert [text for text, _, _ in parse_word_boxes(svg)] == [".", "היום", "New", "York", "גר", "[MASK]"]
    assert parse_arc_endpoints(svg) == [("גר", "היום")]


def test_chinese_characters_are_full_width_without_spaces():
    [svg] = render_arc_svgs(create_tokenized_text("我 爱 猫", has_spaces=False), [(1, 2, 0.5)])
    assert parse_word_boxes(svg) == [("我", 0, 16), ("爱", 16, 32), ("猫", 32, 48)]


def test_markup_in_words_is_escaped():
    [svg] = render_arc_svgs(create_tokenized_text('<b> "a" &amp;'), [(1, 3, 0.5)])
    assert parse_arc_endpoints(svg) == [("<b>", "&amp;")]


@given(st.lists(st.text("ailmW猫", min_size=1, max_size=40), min_size=2, max_size=300), st.data())
def test_any_sentence_fits_max_width_and_includes_claimed_link(words, data):
    numbered_words = [f"{index}{word}" for index, word in enumerate(words, 1)]
    source, target = (data.draw(st.integers(1, len(numbered_words))) for _ in range(2))
    svgs = render_arc_svgs(
        create_tokenized_text(" ".join(numbered_words)), [(1, 2, 0.9)], [(source, target, 0.5)]
    )
    for svg, max_width in zip(svgs, (NARROW_WIDTH, WIDE_WIDTH), strict=False):
        word_boxes = parse_word_boxes(svg)
        assert word_boxes[-1][2] <= max_width
        assert [int(re.match(r"\d+", end)[0]) for end in parse_arc_endpoints(svg)[-1]] == [source, target]
        # An ellipsis appears exactly where words are omitted.
        expected_number = 1
        for (previous_text, *_), (text, *_) in zip(
            [("",), *word_boxes], [*word_boxes, (str(len(numbered_words) + 1),)], strict=True
        ):
            if text != "…":
                number = int(re.match(r"\d+", text)[0])
                assert (previous_text == "…") == (number > expected_number)
                expected_number = number + 1
