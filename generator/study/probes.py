"""Trains dependency parsers (probes) on attention weights, to measure how much syntax attention encodes.

The probes are trained and scored on different documents. `_ExampleStore` keeps their examples on disk.
"""

import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from generator.datatypes.model_output import FloatArray, IntArray
from generator.datatypes.study import Probes
from generator.datatypes.tokenized_text import TokenizedText
from generator.model import probes
from generator.model.batches import compute_word_embeddings
from generator.model.loader import create_untrained_model
from generator.model.probes import TrainingSentence
from generator.study.corpora.conll import Tree
from generator.study.corpora.source import CorpusSource
from generator.study.corpus_runner import CorpusRunner
from generator.text.segmentation import is_punctuation

EPOCH_COUNT = 3
TEST_FRACTION = 0.2


def _build_features(span_attention: FloatArray, word_indices: list[int]) -> FloatArray:
    """Convert `span_attention` [layer, head, span, span] to features [word, 1 + word, feature].

    There is one feature per head and direction. Index 0 of the second axis is the root of the parse. Its
    feature is the total attention to or from the spans outside `word_indices`: the special tokens, or a
    causal model's first word.
    """
    head_weights = span_attention.reshape(-1, *span_attention.shape[-2:])
    sink_indices = [index for index in range(head_weights.shape[-1]) if index not in word_indices]
    rows = np.concatenate((head_weights, head_weights.swapaxes(1, 2)))[:, word_indices]
    candidates = np.concatenate(
        (rows[..., sink_indices].sum(-1, keepdims=True), rows[..., word_indices]), axis=-1
    )
    return np.ascontiguousarray(candidates.transpose(1, 2, 0), np.float16)


def build_training_sentence(
    tree: Tree, tokenized_text: TokenizedText, span_attention: FloatArray, vectors: FloatArray
) -> TrainingSentence:
    """Return the features and the gold parse of `tree`. `vectors` is the embeddings [word, hidden].

    The word that holds a causal model's first token is dropped, because that token is an attention sink. The
    words that depend on it are labeled `probes.UNKNOWN_GOVERNOR`.
    """
    skipped_count = 1 if tokenized_text.is_causal and tokenized_text.word_indices[0] == 0 else 0
    words = tree.words[skipped_count:]
    governors = np.array([word.governor for word in words], int)
    governor_labels = np.select(
        [governors < 0, governors < skipped_count],
        [0, probes.UNKNOWN_GOVERNOR],
        governors + 1 - skipped_count,
    )
    is_word = np.array(
        [word.relation != "punct" and not all(map(is_punctuation, word.form)) for word in words], bool
    )
    return TrainingSentence(
        _build_features(span_attention, tokenized_text.word_indices[skipped_count:]),
        vectors[skipped_count:].astype(np.float16),
        governor_labels,
        is_word & (governor_labels != probes.UNKNOWN_GOVERNOR),
    )


class _ExampleStore:
    """One model's training and test examples, stored in files because they grow with the corpus."""

    def __init__(self, directory: Path, test_documents: set[int]) -> None:
        self._directory = directory
        self._test_documents = test_documents
        self.train_files: list[Path] = []
        self.test_files: list[Path] = []

    def write_examples(
        self,
        runner: CorpusRunner,
        attention_runner: CorpusRunner,
        source: CorpusSource[Tree],
        description: str,
    ) -> None:
        """Replace the stored examples with those of `source`.

        The attention comes from the model of `attention_runner`, and the word vectors from that of `runner`.
        """
        self.train_files, self.test_files = [], []
        for index, (tree, tokenized_text, span_attention) in enumerate(
            attention_runner.iter_word_attention(source, description)
        ):
            example = build_training_sentence(
                tree,
                tokenized_text,
                span_attention,
                compute_word_embeddings(runner.hooked_model, tokenized_text),
            )
            if not len(example.governors):
                continue
            file = self._directory / f"{index}.safetensors"
            save_file(example._asdict(), file)
            (self.test_files if tree.document in self._test_documents else self.train_files).append(file)

    def compute_attachment_score(self, parse: Callable[[TrainingSentence], IntArray]) -> tuple[float, int]:
        """Return the unlabeled attachment score of `parse`, and the number of words scored.

        The score is the fraction of held-out words, except punctuation, whose governor (the word that they
        depend on) is predicted correctly.
        """
        correct_count = word_count = 0
        for example in _load_examples(self.test_files):
            correct_count += int((parse(example) == example.governors)[example.scored].sum())
            word_count += int(example.scored.sum())
        return round(correct_count / max(1, word_count), 4), word_count


def _load_examples(files: list[Path]) -> Iterator[TrainingSentence]:
    return (TrainingSentence(**load_file(file)) for file in files)


def _parse_right_branching(example: TrainingSentence) -> IntArray:
    """Predict the next word as each word's governor, numbered as in `TrainingSentence.governors`."""
    return np.arange(len(example.governors)) + 2


def run_probes(runner: CorpusRunner, source: CorpusSource[Tree]) -> Probes | None:
    """Train each probe on `source`, and return their unlabeled attachment scores on held-out documents.

    Returns None if either the training or the test documents have no sentence that the model accepts.
    """
    documents = sorted({tree.document for tree in source})
    test_documents = set(
        random.Random(runner.seed).sample(documents, max(1, round(TEST_FRACTION * len(documents))))
    )
    with tempfile.TemporaryDirectory(prefix="attention-gallery-") as directory:
        store = _ExampleStore(Path(directory), test_documents)

        def train_and_score(probe_class: type[probes.Probe], name: str) -> float:
            rng = random.Random(runner.seed)
            shuffled_files = [
                file
                for _ in range(EPOCH_COUNT)
                for file in rng.sample(store.train_files, len(store.train_files))
            ]
            examples = runner.progress.track(
                _load_examples(shuffled_files), f"Probe: {name}", len(shuffled_files)
            )
            probe = probes.train_probe(
                probe_class, next(_load_examples(shuffled_files)), examples, len(shuffled_files), runner.seed
            )
            return store.compute_attachment_score(lambda example: probes.predict_governors(probe, example))[0]

        store.write_examples(runner, runner, source, f"Features: {source.name}")
        if not store.train_files or not store.test_files:
            runner.progress.log(f"No probes for {source.name}: too few of its documents could be read")
            return None
        right_branching_score, test_word_count = store.compute_attachment_score(_parse_right_branching)
        scores = {
            "right_branching": right_branching_score,
            "distances_and_words": train_and_score(probes.DistancesAndWordsProbe, "distances and words"),
            "attention": train_and_score(probes.AttentionProbe, "attention"),
            "attention_and_words": train_and_score(probes.AttentionAndWordsProbe, "attention and words"),
        }
        untrained_runner = runner._replace(
            hooked_model=create_untrained_model(runner.hooked_model, runner.seed)
        )
        store.write_examples(
            runner, untrained_runner, source, f"Features of an untrained model: {source.name}"
        )
        scores["random_and_words"] = train_and_score(probes.AttentionAndWordsProbe, "untrained model")
    return Probes(
        train_documents=len(documents) - len(test_documents),
        test_documents=len(test_documents),
        test_words=test_word_count,
        scores=scores,
    )
