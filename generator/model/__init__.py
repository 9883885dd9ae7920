"""Runs a model on a `TokenizedText` to get a `ModelOutput`. Only this package uses torch and transformers.

A build uses a `CachedModel`, which loads the model only when its `Cache` lacks a result. The `source` module
locates a model without loading it, and `loader` loads it as a `HookedModel`. A `ForwardHook` observes or
modifies one forward pass: recording, ablation and attention permutation are all hooks. A `Scoring` converts
logits to probabilities, and selects the `TargetMetric`: the one number, such as the top-1 probability, that
ablation, saliency, permutation and patching explain.

Tensor shapes are written as lists of axis names, such as [batch, head, query, key]. `query` and `key` are
token axes, and `output` is the axis of the vocabulary or of a classifier's labels.
"""
