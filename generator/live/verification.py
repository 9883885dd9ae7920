"""Verification of a live model: its files run in Node.js, and the outputs are compared with PyTorch's."""

import base64
import json
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from generator.datatypes.live_model import LiveModel
from generator.datatypes.model_output import FloatArray, ModelOutput
from generator.datatypes.tokenized_text import TokenizedText
from generator.errors import GeneratorError, truncate_text
from generator.live.npm import BUNDLED_DIRECTORY

TOLERANCE = 0.005  # the largest allowed absolute error in an attention weight or a probability
# The largest allowed error in value norms, queries and keys, as a fraction of the largest expected magnitude.
RELATIVE_TOLERANCE = 0.02


class LiveModelError(GeneratorError):
    """A model cannot run correctly in a browser. `build_live_model` adds the model's name to the message."""


class ToleranceError(LiveModelError):
    """An output differs by more than the tolerance, which float32 weights may fix."""


def run_worker(model: LiveModel, directory: Path, texts: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
    """Run the model's web worker in Node.js, and return its tokens, attention and predictions for `texts`.

    Each item of `texts` is one text or a pair, and gets one dict, whose arrays are base64 strings. The dict
    has the key `error` if that item failed. Raises `LiveModelError` if the model does not start.
    """
    # Node.js loads the scripts in `directory` as ES modules only if a package.json there declares it.
    shutil.copyfile(BUNDLED_DIRECTORY / "package.json", directory / "package.json")
    process = subprocess.run(
        [str(shutil.which("node")), str(BUNDLED_DIRECTORY / "run.js"), str(directory)],
        input=json.dumps({"model": model.to_worker_config(), "texts": texts}),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if process.returncode:
        reason = truncate_text(" ".join(process.stderr.split()), 240) or "Node.js was stopped"
        raise LiveModelError(f"onnxruntime-web cannot start it ({reason})")
    results: list[dict[str, Any]] = json.loads(process.stdout)
    return results


def decode_float_array(encoded: str) -> FloatArray:
    """Decode a base64 string as a flat float32 array."""
    return np.frombuffer(base64.b64decode(encoded), np.float32)


def verify_live_model(
    model: LiveModel, directory: Path, expected_outputs: Mapping[TokenizedText, ModelOutput], tolerance: float
) -> None:
    """Raise `LiveModelError` unless the live model in `directory` reproduces `expected_outputs`.

    `tolerance` is the largest absolute error in an attention weight. A numeric difference raises
    `ToleranceError`.
    """
    results = run_worker(model, directory, [tokenized_text.texts for tokenized_text in expected_outputs])
    for (tokenized_text, expected), result in zip(expected_outputs.items(), results, strict=True):
        context = f"on “{truncate_text(tokenized_text.text, 40)}”"
        if "error" in result:
            raise LiveModelError(
                f"{context}, it fails in the browser ({truncate_text(result['error'], 200)})"
            )
        if [token["id"] for token in result["tokenizedText"]["tokens"]] != [
            token.id for token in tokenized_text.tokens
        ]:
            raise LiveModelError(
                f"{context}, the browser's tokenizer gives other tokens than the model's own"
            )
        _check_absolute_error(
            f"{context}, its attention",
            decode_float_array(result["attention"]),
            expected.attention,
            tolerance,
        )
        _check_relative_error(
            f"{context}, a value norm", decode_float_array(result["norms"]), expected.value_norms
        )
        if result["vectors"] and expected.queries_and_keys is not None:
            _check_relative_error(
                f"{context}, a query or a key",
                decode_float_array(result["vectors"]),
                expected.queries_and_keys,
            )
        if len(result["predictionLists"]) != len(expected.probabilities):
            raise LiveModelError(
                f"{context}, it has a different number of output positions than the real model"
            )
        for predictions, probabilities in zip(result["predictionLists"], expected.probabilities, strict=True):
            _check_predictions(f"{context}, its prediction", predictions, probabilities)


def _check_predictions(
    description: str, predictions: list[dict[str, Any]], probabilities: FloatArray
) -> None:
    """Raise `ToleranceError` if the worker's top `predictions` differ from `probabilities` [output].

    Each prediction is matched by its `id` (a vocabulary or label index), not by its rank, because two nearly
    tied predictions may be in either order.
    """
    values, tolerance = (
        np.array([prediction["value"] for prediction in predictions], float),
        TOLERANCE * max(1, float(abs(probabilities).max())),
    )
    _check_absolute_error(
        description, values, probabilities[[prediction["id"] for prediction in predictions]], tolerance
    )
    _check_absolute_error(description, values.max(keepdims=True), probabilities.max(keepdims=True), tolerance)


def _check_relative_error(description: str, actual: FloatArray, expected: FloatArray) -> None:
    _check_absolute_error(description, actual, expected, RELATIVE_TOLERANCE * float(abs(expected).max()))


def _check_absolute_error(
    description: str, actual: FloatArray, expected: FloatArray, tolerance: float
) -> None:
    """Raise `ToleranceError` if the flat `actual` differs from `expected` by more than `tolerance`.

    Raises `LiveModelError` if their sizes differ. `description` is the subject of the error message.
    """
    if actual.size != expected.size:
        raise LiveModelError(f"{description} has a different shape from the real model's")
    # Unlike `>`, `not <=` is also true if `max_error` is NaN.
    if not (max_error := abs(actual - expected.ravel()).max()) <= tolerance:
        raise ToleranceError(
            f"{description} differs from the real model's by {max_error:.2g}, "
            f"and the limit is {tolerance:.2g}"
        )
