"""Makes up other tokens for a language model, whose range depends on them more than on anything.

In T5, a few common tokens have activations 30 times as large as the rest, and a short example may
have none of them.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxops.frontends.onnx.structure import REARRANGE, Structure

_TOKENS = 512
_MOST_BATCHES = 8
_VOCABULARY = 64  # the fewest rows of a table of tokens


def batches(structure: Structure, inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The inputs, with other rows for each one that indexes a table. There may be none.

    A vocabulary lists its common tokens first, so the rows follow Zipf's law.
    """
    tables = {k: rows for k, rows in _tables(structure).items() if k in inputs and inputs[k].size}
    if not tables:
        return []
    count = min(math.ceil(_TOKENS / max(inputs[name].size for name in tables)), _MOST_BATCHES)
    found, rng = [dict(inputs) for _ in range(count)], np.random.default_rng(0)
    for name, rows in tables.items():
        x = inputs[name]
        quantiles = (rng.permutation(count * x.size) + 0.5) / (count * x.size)
        tokens = ((rows + 1) ** quantiles - 1).astype(x.dtype).reshape(count, *x.shape)
        for batch, each in zip(found, tokens, strict=True):
            batch[name] = each
    return found


def _tables(structure: Structure) -> dict[str, int]:
    """For each integer tensor that indexes tables of weights, the rows of the smallest."""
    found: dict[str, int] = {}
    for node in reversed(structure.nodes):
        table = node.input[0] if node.op_type == "Gather" else None
        if table in structure.constants and structure.is_float32(table):
            indices, rows = node.input[1], structure.constants[table].dims[0]
        elif node.op_type in REARRANGE and node.output[0] in found:
            indices, rows = node.input[0], found[node.output[0]]
        else:
            continue
        found[indices] = min(rows, found.get(indices, rows))
    return {k: n for k, n in found.items() if n >= _VOCABULARY and not structure.is_float32(k)}
