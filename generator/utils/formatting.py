"""Formatting of numbers and quoted words for messages and pages.

Where rounding would mislead, decimals are added: 0.197, described as below 0.2, must not print as 0.20.
"""

import unicodedata

MAX_DECIMAL_COUNT = 8


def format_percent(fraction: float, decimal_count: int = 0) -> str:
    """Format `fraction` as a percentage with `decimal_count` decimals.

    A value near 0 or 1 gets at least one decimal, or prints as "under ..." or "over ...", so that it does not
    round to 0% or 100%.
    """
    if 0 < fraction < 0.01 or 0.995 <= fraction < 1:
        decimal_count = max(decimal_count, 1)
        resolution = 1 / 10 ** (decimal_count + 2)
        if fraction < resolution:
            return f"under {resolution:.{decimal_count}%}"
        if fraction > 1 - resolution:
            return f"over {1 - resolution:.{decimal_count}%}"
    return f"{fraction:.{decimal_count}%}"


def format_probability(fraction: float, omit_decimals: bool = False) -> str:
    """Format a softmax or sigmoid output as a percentage.

    It has no decimals if `omit_decimals`; otherwise one, or three within 0.1% of 0 or 1. Such an output
    equals 0 or 1 only through floating-point rounding, so those values print as "under ..." and "over ...".
    """
    decimal_count = 0 if omit_decimals else 1 if 0.001 <= fraction <= 0.999 else 3
    return format_percent(min(max(fraction, 1e-9), 1 - 1e-9), decimal_count)


def format_signed(value: float, decimal_count: int = 2, show_plus: bool = True) -> str:
    """Format `value` with U+2212 as its minus sign, and with no sign if it rounds to zero."""
    magnitude = f"{abs(value):.{decimal_count}f}"
    return (
        magnitude
        if not float(magnitude)
        else f"−{magnitude}"
        if value < 0
        else f"+{magnitude}"
        if show_plus
        else magnitude
    )


def count_distinguishing_decimals(value: float, *others: float, min_count: int = 2) -> int:
    """Return the fewest decimals, from `min_count`, at which `value` rounds differently from all `others`.

    For example, 0.197 needs three decimals to differ from 0.2.
    """
    for decimal_count in range(min_count, MAX_DECIMAL_COUNT):
        if all(
            value == other or round(value, decimal_count) != round(other, decimal_count) for other in others
        ):
            return decimal_count
    return MAX_DECIMAL_COUNT


def format_distinct_percent(fraction: float, *others: float, min_decimal_count: int = 0) -> str:
    """Format `fraction` as a percentage with enough decimals to differ from each of `others`."""
    return format_percent(
        fraction, count_distinguishing_decimals(fraction, *others, min_count=min_decimal_count + 2) - 2
    )


def format_count(number: int, noun: str) -> str:
    """Return `number` and `noun`, with an s unless `number` is 1."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def format_ordinal(number: int) -> str:
    """Return `number` as an English ordinal, such as 22nd."""
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{suffix}"


def isolate_direction(word: str) -> str:
    """Wrap `word` in Unicode directional isolates if it is right-to-left.

    Otherwise the bidirectional algorithm would reorder the words and numbers next to it.
    """
    is_right_to_left = any(unicodedata.bidirectional(character) in ("R", "AL") for character in word)
    return f"\N{FIRST STRONG ISOLATE}{word}\N{POP DIRECTIONAL ISOLATE}" if is_right_to_left else word


def quote_text(text: str) -> str:
    """Return `text` in curly quotes, wrapped by `isolate_direction` if it is right-to-left."""
    return f"“{isolate_direction(text)}”"


def format_percent_below(fraction: float, *thresholds: float) -> str:
    """Format `fraction` as a percentage that does not round up to any of the `thresholds` above it."""
    return format_distinct_percent(fraction, *(threshold for threshold in thresholds if fraction < threshold))


def round_for_json(value: float | None) -> float | None:
    """Round `value` to the five significant digits that JSON output has."""
    return None if value is None else float(f"{value:.5g}")
