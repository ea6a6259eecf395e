"""distilgpt2: a causal decoder with learnt positions."""

from functools import partial

import jax.numpy as jnp
from jax import Array
from transformers import AutoModelForCausalLM

from benchmarks.faults import layers, port_faults, training
from benchmarks.faults.layers import layer_norm, linear, residual
from benchmarks.faults.models import data
from benchmarks.faults.models.model import Model, pretrained, weights_of
from benchmarks.faults.port_faults import at, swapped
from benchmarks.faults.scopes import Scope, followed_by, given, instead

NAME, HEAD_SIZE, EPS = "distilbert/distilgpt2", 64, 1e-5


def port(scope: Scope, input_ids: Array, depth: int) -> Array:
    x = scope("transformer.wte", layers.embedding, input_ids)
    x += scope("transformer.wpe", layers.position_table, x.shape[1])
    for i in range(depth):
        x = scope(f"transformer.h.{i}", block, x)
    x = scope("transformer.ln_f", layer_norm, x, eps=EPS)
    return scope("lm_head", layers.tied_head, x, "transformer.wte.weight")


def block(scope: Scope, x: Array) -> Array:
    branch = scope("attn", self_attention, scope("ln_1", layer_norm, x, eps=EPS))
    x = scope("add_1", residual, x, branch)
    branch = scope("mlp", mlp, scope("ln_2", layer_norm, x, eps=EPS))
    return scope("add_2", residual, x, branch)


def self_attention(scope: Scope, x: Array) -> Array:
    q, k, v = jnp.split(layers.split_heads(scope("c_attn", linear, x), HEAD_SIZE), 3, axis=2)
    mixed = scope("heads", layers.attention, q, k, v, mask=layers.causal_mask(x.shape[1]))
    return scope("c_proj", linear, mixed)


def mlp(scope: Scope, x: Array) -> Array:
    return scope("c_proj", linear, scope("act", layers.tanh_gelu, scope("c_fc", linear, x)))


A, B, C = (f"transformer.h.{i}" for i in range(3))
FAULTS = {
    "wrong epsilon": at(f"{A}.ln_1", given(eps=1e-6)),
    "no attention scale": at(f"{A}.attn.heads", given(scale=1), f"{A}.attn.c_proj"),
    "transposed weight": at(f"{B}.attn.c_proj", instead(port_faults.transposed_linear)),
    "other GELU": at(f"{B}.mlp.act", instead(layers.gelu)),
    "swapped norms": swapped(f"{B}.ln_1", f"{B}.ln_2"),
    "no causal mask": at(f"{C}.attn.heads", given(mask=None), f"{C}.attn.c_proj"),
    "no bias": at(f"{C}.mlp.c_fc", instead(port_faults.linear_without_bias)),
    "zeroed elements": at(
        f"{C}.ln_2", followed_by(port_faults.zero_some), f"{C}.ln_2", f"{C}.mlp.c_fc"
    ),
}


def load(depth: int) -> Model:
    golden = pretrained(AutoModelForCausalLM, NAME, depth)
    tokens = data.tokens(golden, NAME)
    # GPT-2 stores the weights of its linear layers as (inputs, outputs).
    weights = {name: w.T if ".c_" in name else w for name, w in weights_of(golden).items()}
    return Model(
        golden,
        partial(port, depth=golden.config.num_hidden_layers),
        weights,
        batches=[{"input_ids": text[:, :-1]} for text in tokens],
        labels=[text[:, 1:] for text in tokens],
        port_faults=FAULTS,
        optimiser=training.SGD,
        trained=f"{A}.",
    )
