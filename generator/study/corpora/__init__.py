"""Corpus readers. Reading needs no model, so an error in a file is reported before the model loads.

A `CorpusSource` is a validated corpus, with counts of what was skipped. Its items are words or model inputs
for plain text, a `Tree` per sentence for a treebank, or a `Window` of sentences for coreference.
"""
