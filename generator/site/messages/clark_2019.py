"""Published results for BERT base from Clark, Khandelwal, Levy and Manning 2019 (arXiv 1906.04341).

Accuracies are in percent.
"""

# {relation label: (best head, its accuracy, accuracy of the fixed-offset baseline)}
SYNTAX = {
    "all": ("L7H6", 34.5, 26.3),
    "prep": ("L7H4", 66.7, 61.8),
    "pobj": ("L9H6", 76.3, 34.6),
    "det": ("L8H11", 94.3, 51.7),
    "nn": ("L4H10", 70.4, 70.2),
    "nsubj": ("L8H2", 58.5, 45.5),
    "amod": ("L4H10", 75.6, 68.3),
    "dobj": ("L8H10", 86.8, 40.0),
    "advmod": ("L7H6", 48.8, 40.2),
    "aux": ("L4H10", 81.1, 71.5),
    "poss": ("L7H6", 80.5, 47.7),
    "auxpass": ("L4H10", 82.5, 40.5),
    "ccomp": ("L8H1", 48.8, 12.4),
    "mark": ("L8H2", 50.7, 14.5),
    "prt": ("L6H7", 99.1, 91.4),
}

_MENTION_KINDS = ("all", "pronoun", "proper", "nominal")
# {baseline name, or "head" for the best head: {mention kind: accuracy}}
COREFERENCE = {
    row: dict(zip(_MENTION_KINDS, values, strict=True))
    for row, values in {
        "nearest": (27, 29, 29, 19),
        "same_head": (52, 47, 67, 40),
        "sieves": (69, 70, 77, 60),
        "head": (65, 64, 73, 58),  # the paper's best head is L5H4
    }.items()
}

# {probe name: unlabeled attachment score}
PROBES = {
    "right_branching": 26,
    "distances_and_words": 58,
    "random_and_words": 30,
    "attention": 61,
    "attention_and_words": 77,
}

LAST_CLS_ENTROPY = 3.89  # the entropy of the attention from [CLS] in the last layer, in nats
