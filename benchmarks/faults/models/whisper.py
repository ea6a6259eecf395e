"""whisper-tiny's encoder: convolutions and a transformer, on a second of sound."""

from functools import partial

import torch
from jax import Array
from transformers import AutoModel

from benchmarks.faults import layers, port_faults, training
from benchmarks.faults.layers import convolution, gelu, layer_norm, linear, residual
from benchmarks.faults.models import data
from benchmarks.faults.models.model import Model, pretrained, weights_of
from benchmarks.faults.port_faults import at, swapped
from benchmarks.faults.scopes import Scope, given, instead

NAME, HEAD_SIZE, EPS = "openai/whisper-tiny", 64, 1e-5


def port(scope: Scope, input_features: Array, depth: int) -> Array:
    x = input_features.swapaxes(1, 2)
    x = scope("act1", gelu, scope("conv1", convolution, x, padding=1))
    x = scope("act2", gelu, scope("conv2", convolution, x, stride=2, padding=1))
    x += scope("embed_positions", layers.sinusoid_table, x.shape[1])
    for i in range(depth):
        x = scope(f"layers.{i}", block, x)
    return scope("layer_norm", layer_norm, x, eps=EPS)


def block(scope: Scope, x: Array) -> Array:
    normed = scope("self_attn_layer_norm", layer_norm, x, eps=EPS)
    x = scope("add_1", residual, x, scope("self_attn", self_attention, normed))
    normed = scope("final_layer_norm", layer_norm, x, eps=EPS)
    hidden = scope("activation_fn", gelu, scope("fc1", linear, normed))
    return scope("add_2", residual, x, scope("fc2", linear, hidden))


def self_attention(scope: Scope, x: Array) -> Array:
    q, k, v = (layers.split_heads(scope(f"{n}_proj", linear, x), HEAD_SIZE) for n in "qkv")
    return scope("out_proj", linear, scope("heads", layers.attention, q, k, v))


A, B, C = (f"layers.{i}" for i in range(3))
FAULTS = {
    "SAME padding": at("conv2", given(padding="SAME")),
    "other GELU": at("act1", instead(layers.tanh_gelu), "conv2"),
    "wrong epsilon": at(f"{A}.final_layer_norm", given(eps=1e-6)),
    "no bias": at(f"{A}.self_attn.v_proj", instead(port_faults.linear_without_bias)),
    "attention scaled twice": at(
        f"{B}.self_attn.heads", given(scale=1 / HEAD_SIZE), f"{B}.self_attn.out_proj"
    ),
    "swapped norms": swapped(f"{B}.self_attn_layer_norm", f"{B}.final_layer_norm"),
    "transposed weight": at(f"{C}.self_attn.k_proj", instead(port_faults.transposed_linear)),
    "no residual": at(f"{C}.add_1", instead(port_faults.no_residual), f"{C}.final_layer_norm"),
}


def load(depth: int) -> Model:
    golden = pretrained(AutoModel, NAME, depth).encoder
    # The encoder takes only as many frames as its table has positions for.
    table = golden.embed_positions.weight[: data.LENGTH]
    golden.embed_positions = torch.nn.Embedding.from_pretrained(table)
    golden.config.max_source_positions = data.LENGTH
    return Model(
        golden,
        partial(port, depth=len(golden.layers)),
        weights_of(golden),
        batches=[{"input_features": x} for x in data.spectrograms(2 * data.LENGTH)],
        port_faults=FAULTS,
        optimiser=training.ADAM,
        trained=f"{A}.",
    )
