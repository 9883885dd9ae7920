"""`CorpusRunner`, which runs a corpus through the model and counts the items that cannot be tokenized."""

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from generator.analysis.word_attention import merge_attention
from generator.datatypes.model_output import FloatArray
from generator.datatypes.tokenized_text import TokenizedText
from generator.errors import GeneratorError, TextError, TextTooLongError
from generator.model.batches import compute_layer_attention, iter_batches, stream_attention
from generator.model.hooked_model import HookedModel
from generator.study.corpora.conll import Tree
from generator.study.corpora.mentions import Window
from generator.study.corpora.source import CorpusSource
from generator.utils.progress import Progress

if TYPE_CHECKING:
    from torch import Tensor


class CorpusRunner(NamedTuple):
    """The model, progress reporter and random seed that all measurements of a study share."""

    hooked_model: HookedModel
    progress: Progress
    seed: int

    def tokenize_items[T](
        self, source: CorpusSource[T], tokenize: Callable[[T], TokenizedText]
    ) -> Iterator[tuple[T, TokenizedText]]:
        """Yield each item of `source` that `tokenize` accepts, with its tokenized text.

        The other items are counted by reason in `source.rejected_counts`. Raises GeneratorError if every item
        is rejected.
        """
        source.rejected_counts.clear()
        for item in source:
            try:
                yield item, tokenize(item)
            except TextTooLongError:
                source.rejected_counts[
                    f"over the limit of {self.hooked_model.model_info.max_token_count} tokens"
                ] += 1
            except TextError as error:
                source.rejected_counts[str(error).partition(";")[0]] += 1
        if source.rejected_counts.total() == len(source):
            raise GeneratorError(
                f"{source.path}: all of it was left out ({', '.join(source.rejected_counts)})"
            )

    def _tokenize_words[Item: (Tree, Window)](
        self, source: CorpusSource[Item]
    ) -> Iterator[tuple[Item, TokenizedText]]:
        """Yield each item with the tokenization of its `words`, skipping items that raise TextError."""
        tokenize = self.hooked_model.tokenizer.tokenize_words
        return self.tokenize_items(source, lambda item: tokenize([word.form for word in item.words]))

    def require_readable[Item: (Tree, Window)](self, source: CorpusSource[Item]) -> None:
        """Raise GeneratorError unless at least one item of `source` can be tokenized."""
        next(self._tokenize_words(source))

    def iter_batches[Item: (Tree, Window)](
        self, source: CorpusSource[Item], description: str
    ) -> Iterator[tuple[list[Item], list[TokenizedText], list[Tensor]]]:
        """Yield each batch as its items, their tokenized texts, and their attention.

        The attention is one padded [batch, head, query, key] tensor per layer, as `model.reductions` takes
        it. `description` labels the progress bar.
        """
        progress_steps = self.progress.track(range(len(source)), description, len(source))
        for batch in iter_batches(self.hooked_model, self._tokenize_words(source), lambda pair: pair[1]):
            tokenized_texts = [tokenized_text for _, tokenized_text in batch]
            yield (
                [item for item, _ in batch],
                tokenized_texts,
                compute_layer_attention(self.hooked_model, tokenized_texts),
            )
            list(itertools.islice(progress_steps, len(batch)))
        # The progress total is `len(source)`, which includes the items that `_tokenize_words` skipped on
        # TextError. Those items are in no batch, so consume their steps to bring the progress bar to 100%.
        list(progress_steps)

    def iter_word_attention[Item: (Tree, Window)](
        self, source: CorpusSource[Item], description: str
    ) -> Iterator[tuple[Item, TokenizedText, FloatArray]]:
        """Yield each item with its tokenized text and its attention [layer, head, span, span].

        The spans are the item's words and any special tokens. `description` labels the progress bar.
        """
        attention_stream = stream_attention(
            self.hooked_model, self._tokenize_words(source), lambda pair: pair[1]
        )
        for (item, tokenized_text), attention in self.progress.track(
            attention_stream, description, len(source)
        ):
            yield item, tokenized_text, merge_attention(attention, tokenized_text)
