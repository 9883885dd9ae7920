"""Tests of parsing table files in the formats that other programs write."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generator.errors import GeneratorError
from generator.tables.csv_parser import CsvDialect, get_source_cells, parse_records
from generator.tables.table_file import TableFile


@pytest.fixture
def read_table(tmp_path):
    def read_content(content, name="table.tsv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        table = TableFile(tmp_path / name)
        rows = [row.cells for row in table]
        assert len(table) == len(rows)
        return [table.header, *rows]

    return read_content


def format_csv(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        'text\tgroup\n"Go home," she [MASK].\ta\nThe dog [MASK].\tb\n',
        'text\tgroup\n"The cat sat.\ta\nThe dog sat.\tb\nHe [MASK] home."\tc\nA bird [MASK].\td\n',
        'group\ttext\na\t"The cat sat.\nb\tHe [MASK] home."\n',
        'text\tgroup\n"Never closed [MASK].\ta\nThe dog [MASK].\tb\n',
        'text\tpair\n"The cat sat.\tHe [MASK] home."\n',
        'text\tgroup\n"Go [MASK]."\ta\nShe said "go" [MASK].\tb\n',
        'text\n"Go home," she [MASK].\n"Go [MASK]."\n',
        "group\ttext\na\t    return x\n",
    ],
)
def test_unquoted_tsv_is_split_at_tabs_and_line_breaks(read_table, content):
    assert read_table(content) == [line.split("\t") for line in content.splitlines()]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "text", ['"Go home," she [MASK].', '"Go."', "Two\nlines", "a\tb", "def f():\n\treturn", "    return x"]
)
def test_quoted_tsv_round_trips(read_table, text, quoting):
    rows = [["text", "group"], [text, "a"], ["The dog [MASK].", "b"]]
    assert read_table(format_csv(rows, delimiter="\t", quoting=quoting)) == rows


def test_quoted_choices_in_tsv_are_unquoted(read_table):
    assert read_table('text\tchoices\nA 5" nail [MASK].\t"is, are"\n')[1] == ['A 5" nail [MASK].', "is, are"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_byte_order_mark_selects_encoding(read_table, encoding):
    rows = [["text", "group"], ["Le café [MASK] 🐝.", "a"]]
    content = ("\ufeff" + format_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL)).encode(encoding)
    assert read_table(content, "table.txt") == rows
    assert read_table(content * 2, "table.txt") == [*rows, rows[1]]


@pytest.mark.parametrize("name", ["table.jsonl", "table.json", "table.txt"])
def test_json_lines_gives_one_row_per_object(read_table, name):
    objects = [
        {"text": '"Go," she\u2028[MASK].', "choices": ["said", "says"], "id": 1, "pair": None},
        {"id": 2.5, "text": "Café [MASK].", "pair": float("nan"), "tags": {"é": [True]}},
    ]
    assert read_table("\r\n\n".join(json.dumps(row, ensure_ascii=False) for row in objects), name) == [
        ["text", "choices", "id", "pair", "tags"],
        ['"Go," she\u2028[MASK].', "said, says", "1", "", ""],
        ["Café [MASK].", "", "2.5", "", '{"é": [true]}'],
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.tsv", 'text\n"The cat sat.\nHe went."\n', ":2: .*one multiline cell or a quotation across rows"),
        ("a.tsv", 'text\tn\n"The cat.\nA dog.\t2\nHe went."\t3\n', ":2: .*or a quotation across rows"),
        ("a.tsv", 'text\tn\n"A ""b"" c"\t1\n"Go," she said.\t2\n', ":3: .*line 2 uses CSV quoting"),
        ("a.tsv", '"text"\t"n"\n"Go," she said.\t2\n', ":2: .*opens with a double quote"),
        ("a.txt", "text\nA cat.\n".encode("utf-16")[:-1], "invalid UTF-16: truncated"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"\n', ":2: invalid JSON"),
        ("a.jsonl", '{"sentence": "a"}\n', "no column is named `text`.*`sentence`"),
        ("a.jsonl", '{"text": ["a"]}\n', ":1: `text` must be a string"),
        ("a.jsonl", '{"text": "\\ud83d"}\n', ":1: .*unpaired surrogate"),
        ("a.jsonl", "", "there are no rows"),
        ("a.json", '[{"text": "a"}]', ":1: .*one object on each line"),
        ("a.parquet", b"PAR1\0", "binary format"),
    ],
)
def test_error_names_line_and_cause(read_table, name, content, expected_message):
    with pytest.raises(GeneratorError, match=expected_message):
        read_table(content, name)


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.text('a", \n', max_size=5), st.sampled_from(["", "  "])), min_size=1))
def test_source_cells_keep_quoting_and_padding(cells):
    source_cells = [
        padding + ("x" if text == "a" else '"' + text.replace('"', '""') + '"') for text, padding in cells
    ]
    (record,) = parse_records(io.StringIO(",".join(source_cells)), CsvDialect(","))
    assert get_source_cells(record, CsvDialect(",")) == source_cells


def test_markdown_code_fence_is_not_a_row(read_table):
    assert read_table("```csv\ntext,n\nA cat,1\n```\n", "table.csv") == [["text", "n"], ["A cat", "1"]]
