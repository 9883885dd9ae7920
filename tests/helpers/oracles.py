"""Test oracles: expected values computed by plain transformers with eager attention, without `generator`.

`OracleModel` also runs ablation and patching through torch hooks. `save_untrained_model` creates small models
of other architectures to test on.
"""

import re
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
lazy import torch
lazy import transformers

from helpers.galleries import TINY

GPT2_TOKENIZER = "distilbert/distilgpt2"
_OUTPUT_PROJECTION_PATTERN = re.compile(
    r"(attention\.(output\.dense|out_lin|dense)|attn\.(Wo|c_proj|o_proj))$"
)


def find_oracle_projections(model):
    """Return the attention output projection of each layer of `model`, in layer order."""
    return [module for name, module in model.named_modules() if _OUTPUT_PROJECTION_PATTERN.search(name)]


class OracleModel:
    """A transformers model and its tokenizer. `loader` names the auto class that loads the model `name`."""

    def __init__(self, name, loader):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = getattr(transformers, loader).from_pretrained(name, attn_implementation="eager")
        self.model.float().eval()

    @torch.no_grad()
    def run(self, *texts):
        """Return the attention [layer, head, query, key] and the output logits for a text or a pair.

        The logits are a classifier's, or those at the first mask, or else those at the last token.
        """
        inputs = self.tokenizer(*texts, return_tensors="pt")
        output = self.model(**inputs, output_attentions=True)
        logits, ids = output.logits[0], inputs["input_ids"][0].tolist()
        if logits.dim() == 2:
            mask_id = self.tokenizer.mask_token_id
            logits = logits[ids.index(mask_id) if mask_id in ids else -1]
        return torch.cat(output.attentions).numpy(), logits

    @contextmanager
    def _attach_hook(self, layer, hook):
        """Register `hook` as a pre-hook on the output projection of `layer` for the `with` block."""
        with ExitStack() as stack:
            stack.callback(find_oracle_projections(self.model)[layer].register_forward_pre_hook(hook).remove)
            yield

    def compute_intervened_logits(self, text, head, donor=None):
        """Return the logits for `text` with the output of `head`, a 0-based (layer, head) pair, replaced.

        The replacement is that head's output on the text `donor` (patching), or zero without one (ablation).
        """
        layer, head_index = head
        donor_outputs = []
        if donor:
            with self._attach_hook(layer, lambda _module, inputs: donor_outputs.append(inputs[0])):
                self.run(donor)

        def replace_head_output(_module, inputs):
            outputs = inputs[0].clone()
            head_size = outputs.shape[-1] // self.model.config.num_attention_heads
            head_slice = slice(head_size * head_index, head_size * (head_index + 1))
            outputs[..., head_slice] = donor_outputs[0][..., head_slice] if donor_outputs else 0
            return outputs

        with self._attach_hook(layer, replace_head_output):
            return self.run(text)[1]


def save_untrained_model(directory, model_type, loader, **options):
    """Save a randomly initialized model and a tokenizer to `directory`, and return `directory`.

    The model has 2 layers of 4 heads, and weights large enough to give non-uniform attention. `loader` names
    the auto class, and `options` override the configuration.
    """
    is_bert = model_type == "bert"
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY if is_bert else GPT2_TOKENIZER)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 16}
    if not is_bert and model_type != "gpt2":
        sizes |= {"num_key_value_heads": 2, "head_dim": 4}
    config = transformers.AutoConfig.for_model(
        model_type,
        **{"vocab_size": len(tokenizer), "initializer_range": 0.7 if is_bert else 0.4} | sizes | options,
    )
    torch.manual_seed(0)
    getattr(transformers, loader).from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


@cache
def load_oracle_model(name):
    """Return (tokenizer, model) for the masked language model `name`. All callers share the result."""
    model = (
        transformers.AutoModelForMaskedLM.from_pretrained(name, attn_implementation="eager").float().eval()
    )
    return transformers.AutoTokenizer.from_pretrained(name), model


def run_oracle_model(name, text, pair=None):
    """Return the attention [layer, head, query, key] and the probabilities [mask, vocabulary index]."""
    tokenizer, model = load_oracle_model(name)
    texts = [segment.replace("[MASK]", tokenizer.mask_token) for segment in (text, pair) if segment]
    inputs = tokenizer(*texts, return_tensors="pt")
    with torch.no_grad():
        output = model(**inputs, output_attentions=True)
    is_mask = inputs["input_ids"][0] == tokenizer.mask_token_id
    return torch.cat(output.attentions).numpy(), output.logits[0, is_mask].softmax(-1).numpy()


def merge_oracle_attention(weights, groups):
    """Merge token `weights` [query, key] into word weights, summing over keys and averaging over queries.

    `groups` lists each word's token positions.
    """
    return np.array(
        [
            [
                weights[np.ix_(query_positions, key_positions)].sum() / len(query_positions)
                for key_positions in groups
            ]
            for query_positions in groups
        ]
    )


def compute_oracle_value_norms(name, text, layer, head, pair=None):
    """Return the norm of each token's value vector after the head's slice of BERT's output projection.

    `layer` and `head` are 0-based, and the head size must be 64.
    """
    tokenizer, model = load_oracle_model(name)
    with torch.no_grad():
        hidden_states = model(
            **tokenizer(text, pair, return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        attention = model.bert.encoder.layer[layer].attention
        head_slice = slice(64 * head, 64 * head + 64)
        values = attention.self.value(hidden_states[layer][0])[:, head_slice]
        return (values @ attention.output.dense.weight[:, head_slice].T).norm(dim=-1).numpy()
