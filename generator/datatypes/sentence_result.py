"""`SentenceResult`: one model's lazy results for one sentence."""

from dataclasses import dataclass

from generator.cache.keys import Lazy
from generator.datatypes.attention_summary import AttentionSummary
from generator.datatypes.model_output import FloatArray, ModelOutput
from generator.datatypes.tokenized_text import TokenizedText


@dataclass(frozen=True)
class SentenceResult:
    """A sentence's tokens, and its results, each of which is loaded or computed only on first use."""

    id: str
    tokenized_text: TokenizedText
    model_output: Lazy[ModelOutput]
    attention: Lazy[FloatArray]  # `ModelOutput.attention` alone, which loads faster than the whole output
    pos_tags: Lazy[tuple[str, ...]]  # the part of speech of each span
    summary: Lazy[AttentionSummary]
