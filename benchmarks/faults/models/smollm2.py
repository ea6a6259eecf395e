"""SmolLM2-135M: a Llama, with RMS norms, grouped queries and rotary positions from 1,000."""

from functools import partial

import numpy as np
from jax import Array
from transformers import AutoModelForCausalLM

from benchmarks.faults import layers, port_faults, training
from benchmarks.faults.layers import Rotation, linear, residual, rms_norm
from benchmarks.faults.models import data
from benchmarks.faults.models.model import Model, pretrained, weights_of
from benchmarks.faults.port_faults import at, swapped
from benchmarks.faults.scopes import Scope, followed_by, given, instead

NAME, HEAD_SIZE, EPS, BASE = "HuggingFaceTB/SmolLM2-135M-Instruct", 64, 1e-5, 100_000.0


def port(scope: Scope, input_ids: Array, position_ids: Array, depth: int) -> Array:
    x = scope("model.embed_tokens", layers.embedding, input_ids)
    rotation = scope(
        "model.rotary_emb", layers.rotation, position_ids, HEAD_SIZE, base=BASE, dtype=x.dtype
    )
    for i in range(depth):
        x = scope(f"model.layers.{i}", block, x, rotation)
    x = scope("model.norm", rms_norm, x, eps=EPS)
    return scope("lm_head", layers.tied_head, x, "model.embed_tokens.weight")


def block(scope: Scope, x: Array, rotation: Rotation) -> Array:
    normed = scope("input_layernorm", rms_norm, x, eps=EPS)
    x = scope("add_1", residual, x, scope("self_attn", self_attention, normed, rotation))
    normed = scope("post_attention_layernorm", rms_norm, x, eps=EPS)
    return scope("add_2", residual, x, scope("mlp", mlp, normed))


def self_attention(scope: Scope, x: Array, rotation: Rotation) -> Array:
    q, k, v = (layers.split_heads(scope(f"{n}_proj", linear, x), HEAD_SIZE) for n in "qkv")
    q, k = (scope("rotate", layers.rotate, each, *rotation) for each in (q, k))
    k, v = (each.repeat(q.shape[2] // each.shape[2], axis=2) for each in (k, v))
    mixed = scope("heads", layers.attention, q, k, v, mask=layers.causal_mask(x.shape[1]))
    return scope("o_proj", linear, mixed)


def mlp(scope: Scope, x: Array) -> Array:
    gate = scope("act_fn", layers.silu, scope("gate_proj", linear, x))
    return scope("down_proj", linear, gate * scope("up_proj", linear, x))


A, B, C = (f"model.layers.{i}" for i in range(3))
FAULTS = {
    "wrong rotary base": at(
        "model.rotary_emb",
        given(base=10_000.0),
        "model.rotary_emb",
        "model.rotary_emb[1]",
        f"{A}.self_attn.o_proj",
    ),
    "wrong epsilon": at(f"{A}.input_layernorm", given(eps=1e-6)),
    "other activation": at(f"{A}.mlp.act_fn", instead(layers.gelu)),
    "interleaved rotation": at(
        f"{B}.self_attn.rotate",
        instead(port_faults.interleaved_rotate),
        f"{B}.self_attn.o_proj",
    ),
    "swapped gate and up": swapped(f"{B}.mlp.gate_proj", f"{B}.mlp.up_proj", f"{B}.mlp.act_fn"),
    "transposed weight": at(f"{C}.self_attn.o_proj", instead(port_faults.transposed_linear)),
    "no causal mask": at(f"{C}.self_attn.heads", given(mask=None), f"{C}.self_attn.o_proj"),
    "zeroed elements": at(
        f"{C}.mlp.up_proj",
        followed_by(port_faults.zero_some),
        f"{C}.mlp.up_proj",
        f"{C}.mlp.down_proj",
    ),
}


def load(depth: int) -> Model:
    golden = pretrained(AutoModelForCausalLM, NAME, depth)
    tokens = data.tokens(golden, NAME)
    positions = 1000 + np.arange(data.LENGTH, dtype=np.int32)[None]
    return Model(
        golden,
        partial(port, depth=golden.config.num_hidden_layers),
        weights_of(golden),
        batches=[{"input_ids": text[:, :-1], "position_ids": positions} for text in tokens],
        labels=[text[:, 1:] for text in tokens],
        port_faults=FAULTS,
        optimiser=training.ADAM,
        trained=f"{A}.",
    )
