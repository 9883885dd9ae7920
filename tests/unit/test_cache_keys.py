"""Tests that cache key functions reject inputs that they cannot distinguish."""

import re

import numpy as np
import pytest

from generator.cache.keys import compute_hash
from generator.cache.source_hash import compute_source_hash
from generator.utils.resources import PACKAGE_DIRECTORY


@pytest.mark.parametrize("module", ["generator.model.absent", "generator.model"])
def test_source_hash_raises_for_missing_module_or_package(module):
    with pytest.raises(ModuleNotFoundError, match=module):
        compute_source_hash(module)


def test_every_module_named_by_a_string_literal_exists():
    sources = (file.read_text(encoding="utf-8") for file in PACKAGE_DIRECTORY.rglob("*.py"))
    modules = {module for source in sources for module in re.findall(r'"(generator(?:\.\w+)+)"', source)}
    assert len({compute_source_hash(module) for module in modules}) == len(modules) > 0


@pytest.mark.parametrize("size", [3, 10_000])
def test_hash_raises_for_nested_array(size):
    with pytest.raises(TypeError, match="array of shape"):
        compute_hash("label", {"weights": [np.zeros(size)]})


def test_hash_accepts_text_that_mentions_an_array():
    assert compute_hash("np.array([1])") != compute_hash("np.array([2])")
