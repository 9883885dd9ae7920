"""The benchmark of activation patching, relative to a plain transformers loop."""

from functools import partial

import torch

from generator.datatypes.heads import list_heads
from generator.model.patching import measure_patching
from generator.text.answers import find_choices

from commands import load_plain_model
from harness import build_speedup_row, generate_text, load_default_model, measure_seconds


def _patch_with_plain_hooks(model, base_inputs, versus_inputs, position):
    """Return the logits at `position` with each head patched from `versus_inputs`, in one pass per head."""
    projections = [layer.attention.output.dense for layer in model.bert.encoder.layer]
    versus_outputs, logits = [], []
    hooks = [
        projection.register_forward_pre_hook(lambda _, inputs: versus_outputs.append(inputs[0]))
        for projection in projections
    ]
    model(**versus_inputs)
    for hook in hooks:
        hook.remove()
    for projection, versus_output in zip(projections, versus_outputs, strict=True):
        for start in range(0, versus_output.shape[-1], 64):

            def replace_head_output(_, inputs, versus_output=versus_output, start=start):
                outputs = inputs[0].clone()
                outputs[..., start : start + 64] = versus_output[..., start : start + 64]
                return outputs

            with projection.register_forward_pre_hook(replace_head_output):
                logits.append(model(**base_inputs).logits[0, position])
    return logits


def benchmark_patching(_directory):
    """Yield rows for the speedup of patching over `_patch_with_plain_hooks`, on pairs of 12 and 48 tokens.

    Each pair is timed with `knockout: top`, which patches only a few heads, and with `knockout: all`.
    """
    hooked_model, model = load_default_model(), load_plain_model()
    for token_count in (12, 48):
        text = generate_text(token_count - 2).replace(" [MASK]", "")
        base_text, versus_text = (
            hooked_model.tokenizer.tokenize((f"{text}. {word} [MASK]",)) for word in ("He", "They")
        )
        choices = find_choices(hooked_model.tokenizer, base_text, ("is", "are"))
        assert measure_patching(hooked_model, base_text, versus_text, None, choices).measured
        with torch.no_grad():
            inputs = hooked_model.build_inputs([base_text]), hooked_model.build_inputs([versus_text])
            baseline_seconds = measure_seconds(
                partial(_patch_with_plain_hooks, model, *inputs, base_text.mask_positions[0])
            )
        for scope, heads, min_speedup in (("top", None, 15), ("all", list_heads(12, 12), None)):
            measured_seconds = measure_seconds(
                partial(measure_patching, hooked_model, base_text, versus_text, heads, choices), 3
            )
            yield build_speedup_row(
                f"Patching a pair, {token_count} tokens, `knockout: {scope}`",
                measured_seconds,
                baseline_seconds,
                "a pass a head",
                min_speedup,
            )
