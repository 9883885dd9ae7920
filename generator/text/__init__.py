"""Conversion of input text to tokens and words, and of model output back to words.

`normalization` converts typed or pasted text to a canonical form. `tokenizer` turns that into a
`TokenizedText`: the model's tokens, grouped into spans (words, punctuation marks and special tokens).
`word_references` finds the span that a word in a link claim such as `it -> cat` refers to, and `predictions`
turns the model's probabilities into ranked words or labels.
"""
