"""A small annotated corpus for the tests of studies, and a CoNLL-U formatter."""

# Each word is form/tag/governor/relation/entity. The governor is the CoNLL-U HEAD column (a 1-based word
# index, or 0 for the root), and the entity is the coreference annotation after `Entity=`.
ANNOTATED_SENTENCES = [
    "The/DET/3/det/(e1-person-2 old/ADJ/3/amod/ beekeeper/NOUN/4/nsubj/e1) lost/VERB/0/root/ "
    "her/PRON/6/poss/(e2-thing(e1-person) hat/NOUN/4/obj/e2) ./PUNCT/4/punct/",
    "She/PRON/2/nsubj/(e1) found/VERB/0/root/ the/DET/4/det/(e2 hat/NOUN/2/obj/e2) ./PUNCT/2/punct/",
    "Bees/NOUN/2/nsubj/(e3) hummed/VERB/0/root/",
]
SAMPLE_SENTENCES = [[word.split("/") for word in sentence.split()] for sentence in ANNOTATED_SENTENCES]
COREFUD_DECLARATION = "# global.Entity = eid-etype-head-other"


def format_conllu(sentences=SAMPLE_SENTENCES):
    """Return `sentences` as CoNLL-U text. Each word is [form, tag, governor, relation, entity]."""

    def format_row(number, form, tag, governor, relation, entity):
        misc = f"Entity={entity}" if entity else "_"
        return f"{number}\t{form}\t_\t{tag}\t_\t_\t{governor}\t{relation}\t_\t{misc}\n"

    return "".join(
        "# a comment\n" + "".join(format_row(number, *word) for number, word in enumerate(words, 1)) + "\n"
        for words in sentences
    )
