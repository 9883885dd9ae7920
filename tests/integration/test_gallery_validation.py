"""Tests of the errors, warnings and sentence ids that a build or `predict` gives for user input."""

import pytest

from helpers.built_site import read_gallery_json
from helpers.cli import run_cli
from helpers.galleries import BERT, TINY
from helpers.gallery_loading import load_valid_gallery

SENTENCES_NEEDING_QUOTES = [
    "[MASK] rang the bell.",
    "[MASK]",
    "He warned: mind the [MASK].",
    "Note: mind the [MASK].",
    "One: two: [MASK].",
    "Room #4 is [MASK].",
    '"Stop," said the [MASK].',
    "'Tis the [MASK].",
    "@ana is [MASK].",
]
NOTES_NEEDING_QUOTES = [
    "**Bold** start.",
    "*Slanted* start.",
    "`code` start.",
    "!Surprising.",
    "![x](y) start.",
    "&c and so on.",
    "[CLS] takes it all.",
    "[SEP]",
    "{braces} start.",
    "Plain: a colon.",
    "See the piece ##ing here.",
    "#1 of all.",
    "> a quotation",
]


@pytest.mark.parametrize(
    ("template", "line_number", "value"),
    [("sentences:\n  - {}\n  - Fine.", 2, value) for value in SENTENCES_NEEDING_QUOTES]
    + [("sentences:\n  - text: {}\n  - Fine.", 2, value) for value in SENTENCES_NEEDING_QUOTES]
    + [
        ("sentences:\n  - text: Fine.\n    notes:\n      L1H1: {}", 4, value)
        for value in NOTES_NEEDING_QUOTES
    ],
)
def test_unquoted_value_error_suggests_line_that_loads(errors, tmp_path, template, line_number, value):
    (message,) = errors(template.format(value))
    assert message.startswith(f"{line_number}: ")
    lines = template.format(value).splitlines()
    indent = lines[line_number - 1][: -len(lines[line_number - 1].lstrip())]
    lines[line_number - 1] = indent + message.partition("quote it: ")[2]
    gallery = load_valid_gallery(tmp_path, "\n".join(lines))
    assert value in [gallery.sentences[0].texts[0], *(note.body for note in gallery.notes)]


NOTE_PREFIX = "sentences:\n  - text: The fox saw the hen.\n    notes:\n      L1H1:\n        "


@pytest.mark.parametrize(
    ("text", "expected_prefix", "expected_message"),
    [
        ("sentences:\n  - “[MASK] rang.”", "2: ", 'straight ones: - "[MASK] rang."'),
        ("sentences:\n\t- Tabs [MASK].", "2: ", "tab"),
        ("sentences:\n  – Dashes [MASK].", "2: ", "with a hyphen"),
        ("sentences:\n  - a\n  – Dashes [MASK].\n  - b", "3: ", "plain hyphen"),
        ("sentences:\n  - a\n - b", "3: ", "indent"),
        ("sentences:\n  - Same.\n  - Same.", "3: ", "also on line 2"),
        ("sentences:\n  - {id: Hen, text: a}\n  - {id: hen, text: b}", "3: ", "also on line 2"),
        ("sentences:\n  - id: ../up\n    text: a", "2: ", "cannot name a directory"),
        ("sentences:\n  - id: nul\n    text: a", "2: ", "Windows"),
        ("sentences:\n  - id: lonely", "2: ", "no sentence"),
        ("sentences:\n  - a\ntop_k: many", "3: ", "`top_k` should be a valid integer"),
        ("sentences:\n  - a\ntop_k: 0", "3: ", "greater than or equal to 1"),
        ("sentences:\n  - a\nknockout: everything", "3: ", "`auto`, `all`, `top` or `none`"),
        ("sentences:\n  - a\nfont: nowhere.ttf", "3: ", "no file"),
        ("sentences:\n  - a\nfont: sentences.yaml", "3: ", "not a font"),
        ("sentences:\n  - a\nstudy: sentences.yaml", "3: ", "not a whole study file"),
        ("sentences:\n  - a\nheads:\n  L1H1: x\n  L1H1: y", "5: ", "also on line 4"),
        ("sentences:\n  - a\nheads:\n  L1H1: x\n  1-1: y", "5: ", "also on line 4"),
        ("sentences:\n  - a\nheads:\n  L1H1:", "4: ", "empty"),
        ("sentences:\n  - a\nheads:\n  L1H1:\n    links: a -> a", "5: ", "examples"),
        (
            "sentences:\n  - {id: hen, text: a}\nheads:\n  L1H1:\n    examples:\n      hne: a -> a",
            "6: ",
            "`hen`",
        ),
        ("sentences:\n  - text: a\n    L1H1: Stray.", "3: ", "under `notes:`"),
        ("sentences:\n  - " + "word " * 600, "2: ", "602 tokens, and the limit is 512"),
        ("sentences:\n  - One.\n   - Two.", "3: ", "joins this line"),
        ("sentences:\n  - One.\n  -Two.\n  - Three.", "3: ", "hyphen and a space: - Two."),
        ("sentences:\n  * One.", "2: ", "hyphen and a space: - One."),
        ("sentences:\n  - text:One.", "2: ", "- text: One."),
        ("sentences:\n  - One.\n    notes:\n      L1H1: Hi.", "3: ", "starts `- text:`"),
        (
            "sentences:\n  - text: a\n    notes:\n      L1H1: Hi.\n        links: a -> a",
            "5: ",
            "after `note:`",
        ),
        ('sentences:\n  - "One.\n  - "Two."', "2: ", "not closed before line 3"),
        ("sentences:\n  - 'It's one.'", "2: ", ': - "It\'s one."'),
        ("sentences:\n  - text: One.\n    text: Two.", "3: ", "starts with a hyphen"),
        ("sentences:\nSentences:\n  - One.", "2: ", "also on line 1"),
        ("sentences:\n  - a\nfont: ~fonts/mine.ttf", "3: ", "no file"),
        ("sentences:\n  - a\nheads:\n  L1H1:\n  note: Hi.", "5: ", "indent it further"),
        ("```yaml\nsentences:\n  - One.", "1: ", "code fence"),
        ("title: Empty", "1: ", "no sentences"),
        (NOTE_PREFIX + "links: [fox -> saw, hen]", "5: ", "line of its own"),
        (NOTE_PREFIX + "links: fox saw", "5: ", "not a link"),
        (NOTE_PREFIX + "links: fox -> the", "5: ", "`the#1` or `the#2`"),
        (NOTE_PREFIX + "links: fox -> the#3", "5: ", "2 times"),
        (NOTE_PREFIX + "links: fox -> the #2", "5: ", "quote it"),
        (NOTE_PREFIX + "links: fo -> hen", "5: ", "part of a word; write `fox`"),
        (NOTE_PREFIX + "links: fox -> hen, HEN", "5: ", "twice"),
        (NOTE_PREFIX + "pattern: nxet", "5: ", "did you mean `next`"),
        (NOTE_PREFIX + "examples: {x: fox -> hen}", "5: ", "under `heads`"),
    ],
)
def test_invalid_gallery_error_gives_line_and_cause(
    errors, tmp_path, text, expected_prefix, expected_message
):
    (message,) = errors(text)
    assert message.startswith(expected_prefix)
    assert expected_message in message
    assert not (tmp_path / "site").exists()


def test_all_errors_are_reported_in_one_run(errors):
    messages = errors(
        """
        sentences:
          - [MASK] rang.
          - text: The fox saw the hen.
            tgas: [farm]
            notes:
              L3H1: Too deep.
              L1H0: From zero.
              L1H1:
                note: **Bold**
                links:
                  - fox -> the
                  - owl -> hen
        """
    )
    expected = ["quote it", "`tags`", "2 layers", "count from 1", "quote it", "the#1", 'no word "owl"']
    assert [int(message.partition(":")[0]) for message in messages] == [2, 4, 6, 7, 9, 11, 12]
    assert all(fragment in message for fragment, message in zip(expected, messages, strict=True))


def test_misspelled_relation_error_suggests_close_match(errors):
    (message,) = errors("sentences:\n  - a\nheads:\n  L1H1:\n    relation: dojb", model=BERT)
    assert message.startswith("5: ")
    assert "`dobj`" in message


def test_default_id_is_unique_and_independent_of_other_sentences(build):
    def build_sentence_ids(*texts):
        site = build("sentences:\n" + "".join(f"  - {text}\n" for text in texts))
        return {sentence["text"]: sentence["id"] for sentence in read_gallery_json(site)["sentences"]}

    ids_by_text = build_sentence_ids(
        "The door is [MASK].", "The door is [MASK]!", "the door is [MASK].", "门是[MASK]的", "窗是[MASK]的"
    )
    assert len(set(ids_by_text.values())) == 5
    assert build_sentence_ids("the door is [MASK].").items() <= ids_by_text.items()


def test_predict_command_normalizes_text_and_prints_placeholder_warnings():
    result = run_cli("predict", "Hens ﬁnd [[MASK]] and __.", "--model", TINY)
    stderr = " ".join(result.stderr.split())
    assert result.stdout.startswith("Hens find ")
    assert "reads `[[MASK]]`" in stderr
    assert "`__` is not a mask" in stderr
