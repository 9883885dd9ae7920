"""A Hypothesis strategy for text that mixes special tokens, markup, scripts and arbitrary Unicode."""

from hypothesis import strategies as st

TEXT_FRAGMENTS = [
    *(
        "[MASK]",
        "[SEP]",
        "[PAD]",
        "</s>",
        "<script>",
        "{{ 1 }}",
        "=1+1",
        "->",
        "the#2",
        "mask",
        "&amp;",
        "##s",
    ),
    *(
        "the",
        "unbelievably",
        "don't",
        "👩‍👩‍👧",
        "e\u0301",
        "\u0301",
        "שלום",
        "مرحبا",
        "漢字",
        "x" * 120,
        "\u200f",
    ),
    *" \n\t,.\"'“’\\#:",
]
ARBITRARY_TEXT = st.lists(
    st.sampled_from(TEXT_FRAGMENTS) | st.just(" ") | st.text(max_size=4), max_size=14
).map("".join)
