"""The immutable values that the other packages exchange. No module here runs a model or writes a page.

In the order of a build: a `Gallery` is the parsed gallery file. A `TokenizedText` is one entry's tokens,
grouped into words. A `ModelOutput` is one forward pass over it, an `AttentionSummary` is the part of that
which pages need, and a `SentenceResult` holds both. Each `Claim` has its `Evidence`, and `Attributions`
measure what changes the prediction. `GalleryResults` holds all of these.

`ModelInfo` describes the model, `HeadStatistics` its heads on the reference sentences, and a `Study` its
heads on corpora.
"""
