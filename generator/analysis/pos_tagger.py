"""A linear part-of-speech tagger on the model's own hidden states.

At the middle layer, a word's vector already encodes its part of speech, so one linear map is enough.
`TaggerTrainer` fits it by ridge regression, which needs only running sums, so memory use does not depend on
the corpus size.
"""

from collections.abc import Sequence

import numpy as np

from generator.datatypes.model_output import FloatArray
from generator.datatypes.parts_of_speech import OTHER_POS, POS_NAMES, Tagger
from generator.datatypes.tokenized_text import TokenizedText

# The penalty does not grow with the word count, so a small training set is regularized more than a large one.
RIDGE_PENALTY = 500
# A word is tagged `OTHER_POS` unless its best score exceeds its second best by at least this margin.
MIN_SCORE_MARGIN = 0.1
_BATCH_ROW_COUNT = 2048
_LABELS = (*POS_NAMES, OTHER_POS)


def compute_word_states(tokenized_text: TokenizedText, hidden_states: FloatArray) -> FloatArray:
    """Return the mean of `hidden_states` [token, dimension] over each word, as [word, dimension]."""
    word_spans = [span for span in tokenized_text.spans if span.is_word]
    return np.array([hidden_states[span.start : span.end].mean(0) for span in word_spans]).reshape(
        len(word_spans), hidden_states.shape[1]
    )


def predict_pos_tags(
    tagger: Tagger | None, tokenized_text: TokenizedText, hidden_states: FloatArray
) -> tuple[str, ...]:
    """Return a part of speech for each span.

    The tag is `OTHER_POS` for a span that is not a word or whose margin is under `MIN_SCORE_MARGIN`, and for
    all spans if `tagger` is None or was fitted to another hidden size.
    """
    pos_tags = [OTHER_POS] * len(tokenized_text.spans)
    if tagger and len(tagger.weights[0]) == hidden_states.shape[1]:
        scores = compute_word_states(tokenized_text, hidden_states) @ np.array(tagger.weights).T + tagger.bias
        for span_index, row in zip(tokenized_text.word_indices, scores, strict=True):
            second_score, best_score = np.sort(row)[-2:]
            if best_score - second_score >= MIN_SCORE_MARGIN:
                pos_tags[span_index] = _LABELS[row.argmax()]
    return tuple(pos_tags)


class TaggerTrainer:
    """An incremental ridge regression from word vectors to one-hot parts of speech."""

    def __init__(self) -> None:
        self._pending_rows: list[FloatArray] = []
        self._gram_matrix = np.zeros(())  # X.T @ X, where a row of X is [state, 1, one-hot tag]

    def add_words(self, states: FloatArray, pos_tags: Sequence[str]) -> None:
        """Add training words: their `states` [word, dimension] and their `pos_tags`."""
        one_hot_tags = np.eye(len(_LABELS))[[_LABELS.index(name) for name in pos_tags]]
        self._pending_rows += list(np.hstack((states, np.ones((len(states), 1)), one_hot_tags)))
        if len(self._pending_rows) >= _BATCH_ROW_COUNT:
            self._flush_rows()

    def _flush_rows(self) -> None:
        """Add the pending rows to the Gram matrix."""
        if self._pending_rows:
            rows, self._pending_rows = np.array(self._pending_rows), []
            self._gram_matrix = self._gram_matrix + rows.T @ rows

    def fit(self) -> Tagger:
        """Solve the regression on all words added so far, and return the tagger."""
        self._flush_rows()
        hidden_size = len(self._gram_matrix) - len(_LABELS) - 1
        word_count = self._gram_matrix[hidden_size, hidden_size]
        means = self._gram_matrix[hidden_size] / word_count
        centered = self._gram_matrix - word_count * np.outer(means, means)
        # Scaling each dimension's penalty by its variance is equivalent to standardizing the inputs.
        variances = centered.diagonal()[:hidden_size] / word_count + 1e-12
        weights = np.linalg.solve(
            centered[:hidden_size, :hidden_size] + np.diag(RIDGE_PENALTY * variances),
            centered[:hidden_size, hidden_size + 1 :],
        )
        bias = means[hidden_size + 1 :] - means[:hidden_size] @ weights
        return Tagger(weights.T.round(5).tolist(), bias.round(5).tolist())
