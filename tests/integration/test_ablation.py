"""Tests which heads a build ablates, and how pages report the ablations.

Also tests the two phases of a build: the first writes a usable site, and the second adds the attributions
(saliency, ablation and patching results).
"""

import math
import re

import pytest

import generator
from generator import pipeline
from generator.attributions import should_measure_all_heads
from generator.datatypes.heads import list_heads, parse_head
from generator.model.cached_model import CachedModel
from generator.model.loader import load_hooked_model
from generator.model.source import resolve_model_source
from generator.utils.progress import Progress

from helpers.built_site import ParsedPage, find_broken_links, read_file_tree, read_gallery_json
from helpers.cli import run_cli
from helpers.galleries import BERT, write_gallery
from helpers.oracles import OracleModel, save_untrained_model

GPT2 = "openai-community/gpt2"
PAIR_GALLERY = """
sentences:
  - id: key
    text: The key [MASK] on the table.
    versus: The dogs [MASK] on the table.
    choices: was, were
  - {id: fish, text: "Fish swim in [MASK]."}
  - {id: unmasked, text: "Birds fly."}
"""
ATTRIBUTION_FILES = {
    "gallery.json",
    "guide.html",
    "sentences/key/index.html",
    "sentences/fish/index.html",
    *(f"heads/{head}.html" for head in list_heads(2, 2)),
}


class InterruptingProgress(Progress):
    """A `Progress` that calls `interrupt` once, when attribution progress reaches `step_count` steps."""

    def __init__(self, step_count, interrupt):
        self.remaining_steps, self.interrupt = step_count, interrupt

    def track(self, items, description, total):
        for item in items:
            if "effects" in description:
                if self.remaining_steps == 0:
                    self.interrupt()
                self.remaining_steps -= 1
            yield item


def raise_keyboard_interrupt():
    raise KeyboardInterrupt


def read_page_text(site, sentence_id):
    return ParsedPage(site.folder / f"sentences/{sentence_id}/index.html").text


@pytest.fixture(scope="module")
def sixteen_head_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    return save_untrained_model(directory / "bert", "bert", "AutoModelForMaskedLM", num_hidden_layers=4)


@pytest.mark.more_models
def test_default_page_lists_first_the_head_that_gradient_misses(build):
    site = build(
        "sentences: [{id: amy, text: 'When Amy and Dan went to the park, Dan gave a book to'}]", model=GPT2
    )
    (entry,) = read_gallery_json(site)["sentences"]
    assert len(entry["knockout"]) == 144
    assert entry["predictions"][0][0]["probability"] - entry["knockout"]["L1H11"] == pytest.approx(
        0.63, abs=0.01
    )
    text = read_page_text(site, "amy")
    assert re.search(r"without (L\d+H\d+)", text)[1] == "L1H11"
    assert "Every head was measured" in text and "stimate" not in text


def test_auto_scope_measures_all_heads_up_to_cost_of_bert_base_at_32_tokens():
    bert_info = load_hooked_model(resolve_model_source(BERT), "cpu").model_info
    assert should_measure_all_heads("auto", bert_info, 32) and not should_measure_all_heads(
        "auto", bert_info, 33
    )
    assert should_measure_all_heads("auto", bert_info._replace(layer_count=6), 100)
    assert not should_measure_all_heads("auto", bert_info._replace(layer_count=24), 12)
    assert should_measure_all_heads("all", bert_info, 512) and not should_measure_all_heads(
        "top", bert_info, 3
    )


def test_top_scope_measures_candidates_and_annotated_heads(build, sixteen_head_model):
    text, versus = "The plot was [MASK] and long", "One man said [MASK] or bad"
    fields = f"id: plot\n    text: {text}\n    versus: {versus}\n    choices: a, b"
    gallery = f"knockout: top\nsentences:\n  - {fields}\n"
    (entry,) = read_gallery_json(build(gallery, model=sixteen_head_model))["sentences"]
    assert len(entry["knockout"]) == len(entry["patching"]) == 8
    unmeasured = [head for head in list_heads(4, 4) if str(head) not in entry["knockout"] | entry["patching"]]
    sentence_head, general_head = unmeasured[:2]

    notes = f"    notes:\n      {sentence_head}: Own.\nheads:\n  {general_head}: General."
    site = build(gallery + notes, model=sixteen_head_model)
    (entry,), plain = (
        read_gallery_json(site)["sentences"],
        OracleModel(sixteen_head_model, "AutoModelForMaskedLM"),
    )
    first_id, second_id = plain.tokenizer.convert_tokens_to_ids(["a", "b"])

    def compute_log_ratio(logits):
        return float(logits[first_id] - logits[second_id])

    base_ratio, versus_ratio = compute_log_ratio(plain.run(text)[1]), compute_log_ratio(plain.run(versus)[1])
    for head in (sentence_head, general_head):
        ablated, patched = (
            compute_log_ratio(plain.compute_intervened_logits(text, head, donor)) for donor in (None, versus)
        )
        assert entry["knockout_log_ratio"][str(head)] == pytest.approx(ablated, abs=1e-3)
        assert entry["patching"][str(head)] == pytest.approx(
            (patched - base_ratio) / (versus_ratio - base_ratio), abs=1e-3
        )
    page_text = read_page_text(site, "plot")
    assert page_text.count("Only 10 of the 16 heads were measured") == page_text.count("knockout: all") == 2
    assert "Which heads" not in page_text and "stimate" not in page_text


@pytest.mark.parametrize("scope", ["auto", "top"])
def test_editing_or_deleting_note_loads_no_model(build, monkeypatch, scope):
    gallery = f"knockout: {scope}\n{PAIR_GALLERY}"
    build(gallery + "heads: {L1H1: First., L2H2: Second.}")
    monkeypatch.setattr(CachedModel, "_loaded_model", property(lambda _: pytest.fail("the model was loaded")))
    site = build(gallery + "heads: {L1H1: Edited.}")
    assert len(read_gallery_json(site)["sentences"][0]["knockout"]) == 4


def test_none_scope_skips_ablation_and_patching_and_keeps_saliency(build):
    site = build("knockout: none" + PAIR_GALLERY)
    entry = read_gallery_json(site)["sentences"][0]
    assert entry["knockout"] == {} and "patching" not in entry and "knockout_pending" not in entry
    text = read_page_text(site, "key")
    assert "Is attention explanation?" in text and "Remove one head" not in text and "not ready" not in text


@pytest.mark.parametrize("step_count", [0, 2, 4])
def test_interrupted_second_phase_leaves_valid_site_and_resumes(tmp_path, step_count):
    file = write_gallery(tmp_path, PAIR_GALLERY)
    with pytest.raises(KeyboardInterrupt):
        pipeline.build(file, None, None, InterruptingProgress(step_count, raise_keyboard_interrupt))
    entry = read_gallery_json(tmp_path / "site")["sentences"][0]
    assert entry["predictions"] and entry["knockout"] == {} and entry["knockout_pending"]
    assert "not ready" in ParsedPage(tmp_path / "site/sentences/key/index.html").text
    assert find_broken_links(tmp_path / "site") == []

    remaining_totals = []

    class RecordingProgress(Progress):
        def track(self, items, description, total):
            remaining_totals.extend([total] * ("effects" in description))
            yield from items

    build_result = pipeline.build(file, None, None, RecordingProgress())
    assert remaining_totals == [5 - step_count]
    assert set(build_result.changes.written) == ATTRIBUTION_FILES
    assert read_file_tree(build_result.directory) == read_file_tree(
        generator.build(write_gallery(tmp_path / "clean", PAIR_GALLERY))
    )


def test_save_during_second_phase_is_published_before_remaining_ablations(tmp_path):
    file, phases = write_gallery(tmp_path, PAIR_GALLERY), []

    class RecordingListener(pipeline.BuildListener):
        def on_write(self, build_result, is_complete):
            phases.append((build_result.results.gallery.title, is_complete))

    progress = InterruptingProgress(1, lambda: write_gallery(tmp_path, "title: Edited" + PAIR_GALLERY))
    pipeline.build(file, None, None, progress, RecordingListener())
    assert phases[1:] == [("Edited", False), ("Edited", True)]


def test_build_prints_site_path_before_second_phase(tmp_path):
    write_gallery(tmp_path, PAIR_GALLERY)
    first_result, second_result = (run_cli("build", cwd=tmp_path) for _ in range(2))
    assert first_result.stdout.splitlines()[-2].endswith("index.html")
    assert (
        first_result.stdout.splitlines()[-1] == f"Added the heads’ effects to {len(ATTRIBUTION_FILES)} files."
    )
    assert (
        "Ctrl-C" in first_result.stderr and not second_result.stderr and "effects" not in second_result.stdout
    )


def test_check_and_export_run_no_ablation(tmp_path):
    file = write_gallery(tmp_path, PAIR_GALLERY + "heads: {L1H1: A note.}")
    for arguments in (["check"], ["export", "--out", "export"]):
        assert run_cli(*arguments, cwd=tmp_path).returncode == 0
    with pytest.raises(KeyboardInterrupt):
        # `KeyboardInterrupt` is raised only if the build reaches a fifth attribution step. This gallery has 5
        # such steps, so reaching it shows that `check` and `export` computed and cached none of them.
        pipeline.build(file, None, None, InterruptingProgress(4, raise_keyboard_interrupt))


def test_classifier_page_shows_log_odds_and_json_keeps_probability(build, tmp_path):
    loader, text = "AutoModelForSequenceClassification", "The plot was thin and long"
    model = save_untrained_model(tmp_path / "classifier", "bert", loader, num_labels=3)
    site, plain = build(f"sentences: [{{id: plot, text: {text}}}]", model=model), OracleModel(model, loader)
    (entry,), top1_index = read_gallery_json(site)["sentences"], plain.run(text)[1].argmax()
    assert len(entry["knockout"]) == 8
    for name, probability in entry["knockout"].items():
        expected = float(
            plain.compute_intervened_logits(text, parse_head(name)).double().softmax(-1)[top1_index]
        )
        assert probability == pytest.approx(expected, abs=1e-4)
        assert entry["knockout_log_odds"][name] == pytest.approx(
            math.log(expected / (1 - expected)), abs=1e-3
        )
    name, log_odds = next(iter(entry["knockout_log_odds"].items()))
    formatted = f"{log_odds:.2f}".replace("-", "−")
    assert re.search(f"without {name}, the log-odds of .*? to {formatted} ", read_page_text(site, "plot"))


def test_saliency_table_shows_attention_without_rescaling(build, tmp_path):
    text, model = (
        "The plot was thin and long",
        save_untrained_model(tmp_path / "gpt2", "gpt2", "AutoModelForCausalLM"),
    )
    html = (
        build(f"sentences: [{{id: plot, text: {text}}}]", model=model).folder / "sentences/plot/index.html"
    ).read_text(encoding="utf-8")
    displayed_weights = [float(number) for number in re.findall(r"</th><td>.*?(\d\.\d\d)</td>", html)]
    expected = OracleModel(model, "AutoModelForCausalLM").run(text)[0].mean((0, 1))[-1, 1:-1]
    assert displayed_weights == pytest.approx(expected.tolist(), abs=0.0051)
    assert f"The other {1 - expected.sum():.2f} of the attention" in html
