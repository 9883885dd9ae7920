"""Tests of study file validation, and of the values in the default study."""

import json

import numpy as np
import pytest

from generator.datatypes.study import read_study
from generator.errors import GeneratorError
from generator.utils.resources import DEFAULT_STUDY

from helpers.galleries import ROOT


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda study: study.pop("is_causal"),
        lambda study: study["texts"]["prose"]["shares"].pop("first"),
        lambda study: study["treebanks"]["trees"]["relations"]["det"].update(reverse=None),
    ],
)
def test_corrupt_causal_study_is_rejected(tmp_path, corrupt):
    content = json.loads((ROOT / "tests/stored/format-3.study.json").read_text())
    corrupt(content)
    (tmp_path / "study.json").write_text(json.dumps(content))
    with pytest.raises(GeneratorError, match="not a whole study file"):
        read_study(tmp_path / "study.json")


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda statistics: statistics["pairs"].popitem(),
        lambda statistics: statistics["tagger"]["bias"].pop(),
        lambda statistics: statistics["tagger"]["weights"][3].pop(),
        lambda statistics: statistics["pairs"]["noun -> later verb"]["apart"]["hits"].pop(),
        lambda statistics: statistics["pairs"]["noun -> later verb"]["adjacent"].update(cases=-1),
        lambda statistics: statistics["quotes"][0]["units"].pop(),
        lambda statistics: statistics["quotes"][0].update(picked="AAAA"),
    ],
)
def test_corrupt_pos_statistics_are_rejected(tmp_path, corrupt):
    content = json.loads((ROOT / "tests/stored/format-2.study.json").read_text())
    corrupt(content["classes"])
    (tmp_path / "study.json").write_text(json.dumps(content))
    with pytest.raises(GeneratorError, match="not a whole study file"):
        read_study(tmp_path / "study.json")


@pytest.mark.parametrize(
    ("label", "count", "head", "direction", "accuracy", "baseline"),
    [
        ("prep", 7605, "L8H5", "forward", 70.5, 67.4),
        ("pobj", 7402, "L9H6", "reverse", 75.7, 38.5),
        ("det", 5958, "L8H11", "forward", 92.6, 55.6),
        ("nsubj", 4331, "L8H2", "forward", 55.0, 43.7),
        ("dobj", 2637, "L8H10", "forward", 83.0, 38.1),
        ("prt", 229, "L4H10", "reverse", 98.7, 89.1),
    ],
)
def test_default_study_relations_match_reference_values(label, count, head, direction, accuracy, baseline):
    _, relation = read_study(DEFAULT_STUDY).get_relations()[label]
    assert (relation.count, relation.head, relation.direction) == (count, head, direction)
    assert (100 * relation.accuracy, 100 * relation.baseline) == pytest.approx((accuracy, baseline), abs=0.1)


def test_default_study_has_expected_attention_fractions_and_size():
    fractions = read_study(DEFAULT_STUDY).texts["wikitext-2-raw"].shares
    expected_by_layer = {
        "cls": [0.05, 0.26, 0.25, 0.17, 0.03, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.00],
        "sep": [0.02, 0.04, 0.06, 0.21, 0.47, 0.55, 0.55, 0.60, 0.59, 0.48, 0.09, 0.11],
        "punctuation": [0.06, 0.10, 0.08, 0.07, 0.05, 0.04, 0.04, 0.04, 0.04, 0.08, 0.50, 0.57],
    }
    for name, expected in expected_by_layer.items():
        assert np.mean(fractions[name], axis=1) == pytest.approx(expected, abs=0.05)
    assert (fractions["next"][2][0], fractions["previous"][3][5]) == pytest.approx((0.98, 0.66), abs=0.05)
    assert DEFAULT_STUDY.stat().st_size < 1_000_000
