"""Measures every head on corpora, following Clark, Khandelwal, Levy and Manning (2019).

`runner.run_study` takes a `StudyPlan` and writes a `Study`. `corpora/` reads the files, and a `CorpusRunner`
runs a corpus through the model in batches. `surface`, `syntax` and `coreference` accumulate sums per batch,
and `probes` stores its examples on disk, so that memory use does not grow with the corpus.
"""
