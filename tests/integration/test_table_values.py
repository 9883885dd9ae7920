"""Tests of missing values and `--by` groups in `measure`."""

import csv
import itertools
import json

import pytest

import generator
from generator.model.source import resolve_model_source
from generator.tables.runner import measure_file
from generator.tables.table_file import TableFile
from generator.utils.progress import Progress

from helpers.galleries import TINY


def measure_csv(directory, content, by=None):
    input_path, output_path = directory / "table.csv", directory / "results.csv"
    input_path.write_text(content, encoding="utf-8")
    summary = measure_file(input_path, output_path, by, resolve_model_source(TINY), None, Progress())
    with output_path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream)), summary


def test_unquoted_missing_value_marker_is_an_empty_cell(tmp_path):
    text, markers = "The dog [MASK] here.", ["NA", "NaN", "NULL", r"\N", "<NA>"]
    lines = ["region,text,pair,link,choices", *(f'"NA",{text},{marker},{marker},-' for marker in markers)]
    rows, _ = measure_csv(tmp_path, "\n".join([*lines, f'NA,{text},"NA",,', f"x,{text},None,,", "x,NA,,,"]))
    *missing_rows, quoted_row, ambiguous_row, blank_row = rows

    def get_probability(pair):
        return pytest.approx(generator.read(text, pair, TINY).predictions[0][0].probability, abs=1e-5)

    assert [float(row["probability"]) for row in missing_rows] == [get_probability(None)] * len(markers)
    assert [row["pair"] for row in missing_rows] == markers
    assert float(quoted_row["probability"]) == get_probability("NA") != float(rows[0]["probability"])
    assert "either a missing value or a second segment" in ambiguous_row["problem"]
    assert "`text` is blank" in blank_row["problem"]


@pytest.mark.parametrize("output_suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("input_name", ["table.csv", "table.jsonl"])
def test_measuring_output_again_gives_same_results(tmp_path, input_name, output_suffix):
    text = "The dog [MASK]."
    markers = ["NA", "NA\t", "NULL", r"\N", "None", "-", "- ", "—"]
    columns = ["text", "pair", "link", "choices"]
    objects = [{"text": text, column: marker} for column in columns for marker in markers]
    lines = [json.dumps(values) for values in objects]
    if input_name == "table.csv":
        lines = [",".join(columns)] + [
            ",".join(f"{quote}{values[name]}{quote}" if name in values else "" for name in columns)
            for values in objects
            for quote in ("", '"')
        ]
    paths = [tmp_path / name for name in (input_name, f"first{output_suffix}", f"second{output_suffix}")]
    paths[0].write_text("\n".join(lines), encoding="utf-8")
    for input_path, output_path in itertools.pairwise(paths):
        measure_file(input_path, output_path, None, resolve_model_source(TINY), None, Progress())

    with paths[2].open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="," if output_suffix == ".csv" else "\t"))
    assert len({row["probability"] for row in rows}) > 3
    for column in ("probability", "problem"):
        assert [row[column] for row in rows] == [row[f"input_{column}"] for row in rows]


def test_output_keeps_quoted_markers_and_leading_spaces(tmp_path):
    measure_csv(tmp_path, 'region,text,pair\n"NA",A [MASK].,NA\nNA,A [MASK].,"NA"\n" x",A [MASK].,"  b"\n')
    lines = (tmp_path / "results.csv").read_text(encoding="utf-8-sig").splitlines()
    assert [line.split(",")[:3] for line in lines[1:3]] == [
        ['"NA"', "A [MASK].", "NA"],
        ["NA", "A [MASK].", '"NA"'],
    ]
    assert list(TableFile(tmp_path / "results.csv"))[2].cells[:3] == [" x", "A [MASK].", "  b"]


def test_groups_ignore_letter_case(tmp_path):
    values = ["singular", "Plural", "SINGULAR ", "plural", "Singular"]
    content = "text,number\n" + "".join(f"A [MASK].,{value}\n" for value in values)
    rows, summary = measure_csv(tmp_path, content, by="number")
    assert {name: group.row_count for name, group in summary.groups.items()} == {"singular": 3, "Plural": 2}
    assert [row["number"] for row in rows] == values
