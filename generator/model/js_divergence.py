"""Jensen-Shannon divergences between all pairs of heads.

Computing them takes as long as the forward pass, so it is done on the device that holds the attention.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from generator.datatypes.model_output import FloatArray

# The number of attention weights, over all heads, that one thread processes at a time. It is small enough
# that the weights and their logarithms fit in the CPU cache.
_CELLS_PER_BLOCK = 144 * 4096


def compute_divergence_sums(attention: Tensor) -> FloatArray:
    """Return the Jensen-Shannon divergence of each pair of heads, in nats, summed over the queries.

    `attention` is [layer, head, query, key]. The result is the upper triangle of the matrix over all heads,
    in row-major order. JS(p, q) = H((p + q) / 2) - (H(p) + H(q)) / 2, so only the entropy of the mixture is
    computed per pair.
    """
    half_weights = attention.flatten(0, 1).flatten(1) / 2 + 1e-30  # [layer * head, query * key]
    half_entropies = -(half_weights * (2 * half_weights).log()).sum(1)  # [layer * head]: H(p) / 2
    head_count, device = len(half_weights), half_weights.device
    head_indices = torch.arange(head_count, device=device)
    # Pairing head i with head (i + offset) % head_count covers every pair, with one tensor shape per offset.
    offsets = torch.arange(1, head_count // 2 + 1, device=device)
    # NumPy's logarithm is up to three times as fast as torch's on a CPU, but uses only one core, so blocks of
    # columns are processed in a thread pool.
    if half_weights.is_cpu:
        blocks = [
            block.numpy() for block in half_weights.split(max(1, _CELLS_PER_BLOCK // head_count), dim=1)
        ]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            entropies = torch.as_tensor(sum(pool.map(partial(_compute_mixture_entropies, np), blocks)))
    else:
        entropies = _compute_mixture_entropies(torch, half_weights)

    partner_indices = (head_indices + offsets[:, None]) % head_count  # [offset, head]
    matrix = half_weights.new_zeros(head_count, head_count)
    matrix[head_indices, partner_indices] = entropies - half_entropies - half_entropies[partner_indices]
    triangle: FloatArray = matrix.maximum(matrix.T).cpu().numpy()[np.triu_indices(head_count, 1)]
    return triangle.clip(min=0)  # rounding can give identical heads a slightly negative divergence


def _compute_mixture_entropies(library: Any, half_weights: Any) -> Any:
    """Return the entropy [offset, head] of the mean of the attention of heads i and i + offset, for each i.

    `half_weights` is the attention weights divided by 2, as [head, query * key]. `library` is `numpy` if it
    is an array, or `torch` if it is a tensor. Offsets start at 1 and wrap around.
    """
    head_count, repeated_weights = len(half_weights), library.concatenate((half_weights, half_weights))
    mixtures, logs = (
        library.empty_like(repeated_weights[:head_count]),
        library.empty_like(repeated_weights[:head_count]),
    )
    entropies = library.zeros(
        (head_count // 2, head_count), dtype=half_weights.dtype, device=half_weights.device
    )
    for offset in range(1, head_count // 2 + 1):
        library.add(
            repeated_weights[:head_count], repeated_weights[offset : offset + head_count], out=mixtures
        )
        entropies[offset - 1] = -library.linalg.vecdot(library.log(mixtures, out=logs), mixtures)
    return entropies
