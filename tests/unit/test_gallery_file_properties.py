"""Property tests of the gallery loader and of default sentence ids on arbitrary text."""

from hypothesis import given, settings
from hypothesis import strategies as st

from generator.errors import GeneratorError
from generator.gallery.ids import check_id, compute_default_id
from generator.gallery.loader import load_gallery

from helpers.text_strategies import ARBITRARY_TEXT


def test_any_file_loads_or_raises_error_with_file_name(tmp_path):
    file = tmp_path / "sentences.yaml"
    line_prefixes = [
        "",
        "- ",
        "  - ",
        "sentences:",
        "  text: ",
        "- text: ",
        "  notes:",
        "    L1H1: ",
        "heads:",
        "  1-1: ",
    ]
    line_prefixes += [
        "      links: ",
        "    examples: ",
        "      - ",
        "top_k: ",
        "  id: ",
        "font: ",
        "? ",
        "\t",
    ]
    values = (
        st.sampled_from(["", "a", "a -> b", "[a]", "{a: b}", "{}", "[]", "[[a]]", "&x a", "*x", "|", "~x"])
        | ARBITRARY_TEXT
    )

    @settings(max_examples=1500)
    @given(st.lists(st.tuples(st.sampled_from(line_prefixes), values).map("".join), max_size=7))
    def check_property(lines):
        file.write_text("\n".join(lines), encoding="utf-8")
        try:
            gallery, diagnostics = load_gallery(file)
        except GeneratorError as error:
            assert str(error).startswith(f"{file}:")
        else:
            assert gallery.sentences or diagnostics

    check_property()


@given(st.sets(ARBITRARY_TEXT, min_size=2))
def test_default_ids_are_unique_and_safe_as_directory_names(texts):
    ids = {compute_default_id((text,)) for text in texts}
    assert len(ids) == len(texts)
    for sentence_id in ids:
        check_id(sentence_id)
        assert not set(sentence_id) & set("./\\:")
