"""Probes: small dependency parsers that are trained on the features of a frozen model.

A `Probe` takes the arrays of a `TrainingSentence` and returns scores [word, 1 + word]. A word's governor is
the word that it depends on syntactically. Each row scores one word's possible governors: the root in column
0, then every word.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from generator.datatypes.model_output import BoolArray, FloatArray, IntArray

MAX_DISTANCE = 20  # in words; a greater distance is clamped to this one before its embedding lookup
HIDDEN_UNIT_COUNT = 128
SENTENCES_PER_STEP = 4
# The label of a word whose governor is the word at a causal model's first token, which is an attention sink
# and is left out of the features. The loss ignores this label, because -100 is the default `ignore_index` of
# `cross_entropy`.
UNKNOWN_GOVERNOR = -100


class TrainingSentence(NamedTuple):
    """The features and the gold parse of one sentence."""

    # [word, 1 + word, feature]: each head's attention from the word to each possible governor, and back.
    attention: FloatArray
    vectors: FloatArray  # [word, hidden]: input embeddings
    governors: IntArray  # [word]: 1 + the governor's index, 0 for the root, or `UNKNOWN_GOVERNOR`
    # [word]: whether the word counts in the probe's accuracy. It is false for punctuation, and for a word
    # labeled `UNKNOWN_GOVERNOR`.
    scored: BoolArray


def _prepend_root(vectors: Tensor) -> Tensor:
    """Prepend a zero vector for the root to `vectors` [word, hidden], giving [1 + word, hidden]."""
    return nn.functional.pad(vectors, (0, 0, 1, 0))


class AttentionProbe(nn.Module):
    """A probe that scores a governor by a weighted sum of attention, with one weight per feature."""

    learning_rate = 0.02

    def __init__(self, feature_count: int, hidden_size: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(feature_count))

    def forward(self, attention: Tensor, vectors: Tensor) -> Tensor:
        """Return the governor scores [word, 1 + word]. `vectors` is unused."""
        return attention @ self.weights


class AttentionAndWordsProbe(nn.Module):
    """A probe whose weights on the attention features are a linear function of the two words' vectors."""

    learning_rate = 0.004

    def __init__(self, feature_count: int, hidden_size: int) -> None:
        super().__init__()
        self.dependent = nn.Linear(hidden_size, feature_count)
        self.governor = nn.Linear(hidden_size, feature_count)

    def forward(self, attention: Tensor, vectors: Tensor) -> Tensor:
        """Return the governor scores [word, 1 + word]."""
        # [word, 1 + word, feature]
        weights: Tensor = self.dependent(vectors)[:, None] + self.governor(_prepend_root(vectors))
        return (attention * weights).sum(-1)


class DistancesAndWordsProbe(nn.Module):
    """A baseline without attention: one hidden layer over the two words' vectors and their distance."""

    learning_rate = 0.004

    def __init__(self, feature_count: int, hidden_size: int) -> None:
        super().__init__()
        self.dependent = nn.Linear(hidden_size, HIDDEN_UNIT_COUNT)
        self.governor = nn.Linear(hidden_size, HIDDEN_UNIT_COUNT)
        self.distance = nn.Embedding(2 * MAX_DISTANCE + 2, HIDDEN_UNIT_COUNT)
        self.score = nn.Linear(HIDDEN_UNIT_COUNT, 1)

    def forward(self, attention: Tensor, vectors: Tensor) -> Tensor:
        """Return the governor scores [word, 1 + word]. `attention` is unused."""
        word_indices = torch.arange(len(vectors))
        # [word, word]: each signed distance as an index into `self.distance`. Index 0 is reserved for the
        # root.
        distances = (
            (word_indices - word_indices[:, None]).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE + 1
        )
        # [word, 1 + word, hidden unit]
        hidden = self.dependent(vectors)[:, None] + self.governor(_prepend_root(vectors))
        hidden = hidden + self.distance(nn.functional.pad(distances, (1, 0)))
        scores: Tensor = self.score(hidden.tanh())[..., 0]
        return scores


Probe = AttentionProbe | AttentionAndWordsProbe | DistancesAndWordsProbe


def _score_governors(probe: Probe, example: TrainingSentence) -> Tensor:
    """Return the governor scores [word, 1 + word], with -inf for a word as its own governor."""
    vectors = nn.functional.normalize(torch.from_numpy(example.vectors).float(), dim=-1)
    scores: Tensor = probe(torch.from_numpy(example.attention).float(), vectors)
    return scores.masked_fill(torch.eye(len(scores) + 1, dtype=torch.bool)[1:], -torch.inf)


def train_probe(
    probe_class: type[Probe],
    first_example: TrainingSentence,
    examples: Iterable[TrainingSentence],
    example_count: int,
    seed: int,
) -> Probe:
    """Train a new `probe_class` on `examples` with Adam, and return it.

    `first_example` only sets the input sizes. The learning rate starts at twice `learning_rate` and falls
    linearly to zero over `example_count` examples.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        probe = probe_class(first_example.attention.shape[-1], first_example.vectors.shape[-1])
    optimizer = torch.optim.Adam(probe.parameters(), fused=True)
    with torch.enable_grad():
        for example_number, example in enumerate(examples, 1):
            governors = torch.from_numpy(example.governors).long()
            nn.functional.cross_entropy(
                _score_governors(probe, example), governors, reduction="sum"
            ).backward()
            if example_number % SENTENCES_PER_STEP == 0:
                optimizer.param_groups[0]["lr"] = (
                    2 * probe_class.learning_rate * (1 - example_number / example_count)
                )
                optimizer.step()
                optimizer.zero_grad()
    return probe


@torch.no_grad()
def predict_governors(probe: Probe, example: TrainingSentence) -> IntArray:
    """Return each word's highest-scoring governor [word]: 0 for the root, or 1 + the governor's index."""
    return np.asarray(_score_governors(probe, example).argmax(-1))
