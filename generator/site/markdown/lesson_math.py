"""Converts TeX to MathML, which browsers render natively. Imported only for a lesson with formulas."""

import re
from functools import lru_cache

from math_core import LatexError, LatexToMathML

MAX_FORMULA_LENGTH = 2000


@lru_cache(maxsize=1024)  # each formula is converted twice: for validation, and for rendering
def convert_to_mathml(tex: str, is_display: bool) -> str:
    """Return unsanitized MathML for `tex`. Raises ValueError if `tex` is invalid or too long."""
    if len(tex) > MAX_FORMULA_LENGTH:
        raise ValueError(f"it is over the limit of {MAX_FORMULA_LENGTH:,} characters")
    converter = LatexToMathML(fancy_error=False, allow_unreliable_rendering=True)
    try:
        return converter.convert_with_local_state(tex, displaystyle=is_display)
    except LatexError as error:
        raise ValueError(re.sub(r"^\d+: ", "", str(error))) from None
