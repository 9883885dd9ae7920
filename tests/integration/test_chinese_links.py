"""Tests of links that name a Chinese word of several characters."""

import pytest

from generator.claims.link_syntax import parse_link
from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source
from generator.text.word_references import merge_named_spans, resolve_link

from helpers.built_site import read_gallery_json
from helpers.galleries import TINY
from helpers.oracles import run_oracle_model


def resolve_token_ranges(text, link_text):
    link = parse_link(link_text)
    tokenized_text = load_hooked_model(resolve_model_source(TINY)).tokenizer.tokenize((text,))
    tokenized_text = merge_named_spans(tokenized_text, [name.text for name in link.references])
    source, targets = resolve_link(link, tokenized_text)
    return [
        (tokenized_text.spans[index].start, tokenized_text.spans[index].end) for index in (source, *targets)
    ]


@pytest.mark.parametrize(
    ("text", "link", "expected_ranges"),
    [
        ("我们是好朋友。", "我们 -> 朋友", [(1, 3), (5, 7)]),
        ("我们是好朋友。", "是 -> 好朋友", [(3, 4), (4, 7)]),
        ("朋友的朋友", "朋友#2 -> 朋友#1", [(4, 6), (1, 3)]),
        ("北京大学在北京", "北京 -> 北京大学", [(6, 8), (1, 5)]),
        ("我说我们去", "我们 -> 我", [(3, 5), (1, 2)]),
        ("我的T恤", "t恤 -> 我", [(3, 5), (1, 2)]),
        ("哈哈哈好", "哈哈 -> 哈", [(1, 3), (3, 4)]),
    ],
)
def test_link_resolves_multi_character_word(text, link, expected_ranges):
    assert resolve_token_ranges(text, link) == expected_ranges


@pytest.mark.parametrize("text", ["我 们是", "我，们是", "我[MASK]们是"])
def test_separated_characters_are_not_joined(text):
    with pytest.RaisesGroup(pytest.RaisesExc(ValueError, match="there is no word")):
        resolve_token_ranges(text, "是 -> 我们")


def test_gallery_link_weight_matches_eager_attention(build):
    site = build("sentences:\n- text: 我们是好朋友。\n  notes: {L1H1: {links: 我们 -> 朋友}}\n")
    expected_weight = run_oracle_model(TINY, "我们是好朋友。")[0][0, 0, 1:3, 5:7].sum(-1).mean()
    (claim,) = read_gallery_json(site)["claims"]
    assert claim["value"] == pytest.approx(expected_weight, abs=1e-4)
