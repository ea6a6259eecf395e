"""all-MiniLM-L6-v2: a BERT encoder, which norms after each residual, on a padded batch."""

from functools import partial

import numpy as np
from jax import Array
from transformers import AutoModel

from benchmarks.faults import layers, port_faults, training
from benchmarks.faults.layers import layer_norm, linear, residual
from benchmarks.faults.models import data
from benchmarks.faults.models.model import Model, pretrained, weights_of
from benchmarks.faults.port_faults import at, swapped
from benchmarks.faults.scopes import Scope, followed_by, given, instead

NAME, HEAD_SIZE, EPS = "sentence-transformers/all-MiniLM-L6-v2", 32, 1e-12


def port(scope: Scope, input_ids: Array, attention_mask: Array, depth: int) -> Array:
    x = scope("embeddings", embeddings, input_ids)
    for i in range(depth):
        x = scope(f"encoder.layer.{i}", block, x, attention_mask[:, None, None] > 0)
    return x


def embeddings(scope: Scope, tokens: Array) -> Array:
    x = scope("word_embeddings", layers.embedding, tokens)
    x += scope["token_type_embeddings.weight"][0]
    x += scope("position_embeddings", layers.position_table, x.shape[1])
    return scope("LayerNorm", layer_norm, x, eps=EPS)


def block(scope: Scope, x: Array, mask: Array) -> Array:
    x = scope("attention.output", output, x, scope("attention.self", self_attention, x, mask))
    hidden = scope("intermediate.dense", linear, x)
    hidden = scope("intermediate.intermediate_act_fn", layers.gelu, hidden)
    return scope("output", output, x, hidden)


def self_attention(scope: Scope, x: Array, mask: Array) -> Array:
    q, k, v = (
        layers.split_heads(scope(n, linear, x), HEAD_SIZE) for n in ("query", "key", "value")
    )
    return scope("heads", layers.attention, q, k, v, mask=mask)


def output(scope: Scope, x: Array, hidden: Array) -> Array:
    x = scope("add", residual, x, scope("dense", linear, hidden))
    return scope("LayerNorm", layer_norm, x, eps=EPS)


A, B, C = (f"encoder.layer.{i}" for i in range(3))
FAULTS = {
    "wrong epsilon": at("embeddings.LayerNorm", given(eps=1e-5)),
    "no padding mask": at(f"{A}.attention.self.heads", given(mask=None), f"{A}.attention.self"),
    "other GELU": at(f"{A}.intermediate.intermediate_act_fn", instead(layers.tanh_gelu)),
    "transposed weight": at(f"{B}.attention.self.query", instead(port_faults.transposed_linear)),
    "no bias": at(f"{B}.output.dense", instead(port_faults.linear_without_bias)),
    "wrong attention scale": at(
        f"{B}.attention.self.heads", given(scale=1 / 8), f"{B}.attention.self"
    ),
    "swapped keys and values": swapped(
        f"{C}.attention.self.key", f"{C}.attention.self.value", f"{C}.attention.self"
    ),
    "no residual": at(
        f"{C}.attention.output.add",
        instead(port_faults.no_residual),
        f"{C}.attention.output.LayerNorm",
    ),
    "zeroed elements": at(
        f"{C}.intermediate.dense",
        followed_by(port_faults.zero_some),
        f"{C}.intermediate.dense",
        f"{C}.intermediate.intermediate_act_fn",
    ),
}


def load(depth: int) -> Model:
    golden = pretrained(AutoModel, NAME, depth, add_pooling_layer=False)
    halves = data.tokens(golden, NAME)[..., :-1].reshape(-1, 2, data.LENGTH // 2)
    mask = np.ones_like(halves[0])
    mask[1, -7:] = 0
    return Model(
        golden,
        partial(port, depth=golden.config.num_hidden_layers),
        weights_of(golden),
        batches=[{"input_ids": pair * mask, "attention_mask": mask} for pair in halves],
        port_faults=FAULTS,
        optimiser=training.ADAM,
        trained=f"{A}.",
    )
