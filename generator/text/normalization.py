"""Normalization of typed or pasted text: characters, whitespace and the spelling of masks.

`Segments` holds the normalized text and optional pair of one input.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from generator.errors import TextError, suggest_choices, truncate_text

MASK = "[MASK]"
# If a user types one of these, it is tokenized as ordinary text and not as a special token.
TEXT_ONLY_TOKENS = ("[CLS]", "[SEP]", "[PAD]")
BIDIRECTIONAL_ARROW = "(?:<[-–—]{1,2}>|[↔⟷⇄⇆])"
# Matches the arrow of a link. Word processors turn "->" into an arrow character, or its hyphen into a dash.
ARROW = "(?:[-–—]{1,2}>|[→⟶➔])"

_MASK_SPELLING = re.compile(r"\\?\[\s*mask\s*\\?\]|<\s*mask\s*>", re.IGNORECASE)
# Matches MASK without a pair of square brackets, including an unpaired bracket or a brace next to it. `\b`
# would not match in Chinese text, which has no spaces, so only an adjacent Latin letter, digit or underscore
# prevents a match.
_BARE_MASK = re.compile(r"[\[{]?(?<![0-9A-Za-zÀ-ɏ_])MASK(?![0-9A-Za-zÀ-ɏ_])[\]}]?")
_FINAL_MASK_SPELLING = re.compile(rf"(?<!\S)(?:{_MASK_SPELLING.pattern})(?=\s*\Z)", re.IGNORECASE)
_FINAL_BARE_MASK = re.compile(r"(?<!\S)MASK(?=\s*\Z)")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u2060\ufeff]")
# Glyphs that text copied from a PDF has in place of letters: Latin, Armenian, Hebrew and Arabic ligatures and
# presentation forms, and radicals that look like Chinese characters. Full NFKC would also rewrite x² and ½.
_GLYPH = re.compile("[Ĳĳ\u01c4-\u01cc\u01f1-\u01f3\u2e80-\u2fdf\ufb00-\ufdef\ufdf2\ufe70-\ufefc]")
_HYPHEN = re.compile("[\u2010\u2011]")
_LINE_BREAK_HYPHEN = re.compile(r"(?<=\w)[\u00ad\ufffe]\s*")  # a soft hyphen at the end of a printed line
_UNUSUAL_SPACE = re.compile(r"[^\S \t\n]")

# These symbols make whitespace visible in labels. templates/scripts/live/text/whitespace.js duplicates them
# for the browser.
SPACE_SYMBOL = "␣"
NEWLINE_SYMBOL = "↵"
_WHITESPACE_SYMBOLS = str.maketrans({" ": SPACE_SYMBOL, "\n": NEWLINE_SYMBOL, "\t": "⇥"})
_SIGNIFICANT_WHITESPACE = re.compile(r"[\n\t]|(?<![^ \n\t]) | (?![^ \n\t])")


class Segments(NamedTuple):
    """An entry's text and optional pair, normalized in two ways: for the model, and for the default id."""

    # The text for the model. Whitespace and mask spellings are unchanged, because `Tokenizer` normalizes them
    # later, and differently for encoders and decoders.
    texts: tuple[str, ...]
    # The text that `compute_default_id` hashes. Whitespace is collapsed and every mask is spelled [MASK], but
    # ligatures are not replaced.
    id_texts: tuple[str, ...]


def clean_text(text: str) -> str:
    """Return `text` in NFC, without invisible characters, and with each run of whitespace as one space.

    Leading and trailing whitespace is removed.
    """
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def normalize_text(text: str) -> str:
    """Return `clean_text(text)`, with ligatures and typeset hyphens replaced by ordinary letters and `-`."""
    return clean_text(_replace_glyphs(text))


def _replace_glyphs(text: str) -> str:
    text = _GLYPH.sub(lambda glyph: unicodedata.normalize("NFKC", glyph[0]).lstrip(), text)
    return _HYPHEN.sub("-", _LINE_BREAK_HYPHEN.sub("", text))


def normalize_characters(text: str) -> str:
    """Normalize `text` as `clean_text` does, but keep each space, tab and newline. Return "" if it is blank.

    CRLF and CR become LF, and any other whitespace character becomes one space.
    """
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return _UNUSUAL_SPACE.sub(" ", re.sub(r"\r\n?", "\n", text)) if text.strip() else ""


def normalize_whitespace(texts: tuple[str, ...], is_decoder: bool) -> tuple[str, ...]:
    """Return `texts` with the whitespace that the model reads.

    A decoder reads it as typed, except after a final mask. For any other model, each run becomes one space.
    """
    if not is_decoder:
        return tuple(" ".join(text.split()) for text in texts)
    return tuple(text.rstrip() if text.rstrip().endswith(MASK) else text for text in texts)


def split_comma_list(text: str) -> list[str]:
    """Split `text` at commas. `tea, coffee` gives two words; `1,000` and a comma alone each give one."""
    return [part.strip() for part in re.split(r"(?<=\D),(?=.)|,\s", text)]


def remove_final_mask(text: str) -> str:
    """Return a causal model's prompt: `text` without a final mask, which only marks the next token.

    One space before the mask belongs to that token, and is removed with it.
    """
    return text.removesuffix(MASK).removesuffix(" ") if text.endswith(MASK) else text


def parse_choice(text: str, choices: Sequence[str]) -> str:
    """Return the item of `choices` that equals `text`, ignoring case and brackets, or raise ValueError."""
    choice = text.strip("[] \n").lower()
    if choice not in choices:
        raise ValueError(f"`{truncate_text(text)}` is not a choice here; {suggest_choices(choice, choices)}")
    return choice


def parse_choices(input_words: Iterable[str]) -> tuple[str, str]:
    """Return the two non-blank `input_words`, normalized. Raise TextError if there are not exactly two."""
    words = [word for word in map(normalize_text, input_words) if word]
    if len(words) != 2:
        raise TextError(f"`choices` takes two words or labels, such as `was, were`; this has {len(words)}")
    return words[0], words[1]


@lru_cache(maxsize=2048)  # the same text is normalized repeatedly, such as on each rebuild of a preview
def normalize_segments(text: str, pair: str | None = None) -> Segments:
    """Return the `Segments` of `text` and, unless it is None or empty, `pair`."""
    input_texts = (text, pair) if pair else (text,)
    return Segments(
        texts=tuple(normalize_characters(_replace_glyphs(segment)) for segment in input_texts),
        id_texts=normalize_masks(tuple(map(clean_text, input_texts)), is_decoder=False),
    )


def normalize_masks(texts: tuple[str, ...], is_decoder: bool) -> tuple[str, ...]:
    """Return `texts` with each alternative spelling of a mask, such as `<mask>`, replaced by `[MASK]`.

    A decoder's prompt may be code, such as `x[mask]`, so with `is_decoder` only a mask that is a separate
    last word is replaced.
    """
    texts = _normalize_bracketed_masks(texts, is_decoder)
    if not has_bare_mask(texts, is_decoder):
        return texts
    return tuple((_FINAL_BARE_MASK if is_decoder else _BARE_MASK).sub(MASK, text) for text in texts)


def has_bare_mask(texts: tuple[str, ...], is_decoder: bool) -> bool:
    """Return whether the model reads a `MASK` without brackets in `texts` as a mask.

    The result is False if `texts` has another mask, or is all capitals.
    """
    joined_text = " ".join(_normalize_bracketed_masks(texts, is_decoder))
    if MASK in joined_text or _BARE_MASK.sub("", joined_text).isupper():
        return False
    return (_FINAL_BARE_MASK if is_decoder else _BARE_MASK).search(joined_text) is not None


def _normalize_bracketed_masks(texts: tuple[str, ...], is_decoder: bool) -> tuple[str, ...]:
    return tuple((_FINAL_MASK_SPELLING if is_decoder else _MASK_SPELLING).sub(MASK, text) for text in texts)


def normalize_input(texts: tuple[str, ...], is_decoder: bool) -> tuple[str, ...]:
    """Return `texts` as the model reads them: after `normalize_masks` and `normalize_whitespace`."""
    return normalize_whitespace(normalize_masks(texts, is_decoder), is_decoder)


def show_whitespace(text: str) -> str:
    """Replace each space, tab and newline with its symbol, except a single space between two words."""
    return _SIGNIFICANT_WHITESPACE.sub(lambda match: match[0].translate(_WHITESPACE_SYMBOLS), text)


def is_whitespace_label(label: str) -> bool:
    """Return whether `label` has only whitespace symbols, optionally followed by the "…" of truncation."""
    return re.fullmatch("[␣↵⇥]+…?", label) is not None
