"""Snapshot tests of each page type, built with the 2-layer, 2-head model.

After an intended change, run these tests with UPDATE_SNAPSHOTS=1 and review the git diff.
"""

import os
import re
import shutil

import pytest

import generator
from generator.site.templating import read_script_bundle, read_sentence_styles

from helpers.galleries import ROOT

SNAPSHOT_DIRECTORY = ROOT / "tests/snapshots"
PAGE_PATHS = [
    "index.html",
    "guide.html",
    "compare.html",
    "study.html",
    "404.html",
    "claims.html",
    "heads/L1H2.html",
    "heads/L2H1.html",
    "sentences/bees/index.html",
]
DECIMAL_PATTERN = re.compile(r"(-?\d+\.\d+(?:e-?\d+)?)")


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("snapshots")
    shutil.copytree(ROOT / "tests/stored", directory, dirs_exist_ok=True)
    return generator.build(directory / "format-1.yaml").folder


def normalize_html(html):
    """Return `html` with placeholders for the parts that depend on the code version or installed fonts."""
    html = html.replace(read_sentence_styles(), "STYLES").replace(read_script_bundle("sentence"), "SCRIPT")
    html = re.sub(r"\b[0-9a-f]{24}\b", "KEY", html)
    html = re.sub(r'(?<=max-width:)\d+|(?<=width=")\d+|(?<=height=")\d+', "N", html)
    return "".join(f"{line.strip()}\n" for line in html.splitlines() if line.strip())


@pytest.mark.parametrize("path", PAGE_PATHS)
def test_page_matches_snapshot(site_directory, path):
    page, snapshot_file = (
        normalize_html((site_directory / path).read_text(encoding="utf-8")),
        SNAPSHOT_DIRECTORY / path.replace("/", "-"),
    )
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot_file.write_text(page, encoding="utf-8", newline="\n")
    actual_parts, expected_parts = (
        DECIMAL_PATTERN.split(page),
        DECIMAL_PATTERN.split(snapshot_file.read_text(encoding="utf-8")),
    )
    assert "#".join(actual_parts[::2]) == "#".join(expected_parts[::2])
    # Rounding differs between CPUs, so allow a difference of 1 in the last digit.
    for actual, expected in zip(actual_parts[1::2], expected_parts[1::2], strict=True):
        last_digit_unit = 10.0 ** -min(4, len(expected.partition(".")[2]))
        assert float(actual) == pytest.approx(float(expected), abs=1.01 * last_digit_unit)
