"""dinov2-small: a vision transformer that scales each branch, on 49 patches."""

from functools import partial

import jax.numpy as jnp
import torch
from jax import Array
from transformers import AutoModel

from benchmarks.faults import layers, port_faults, training
from benchmarks.faults.layers import layer_norm, linear, residual
from benchmarks.faults.models import data
from benchmarks.faults.models.model import Model, pretrained, weights_of
from benchmarks.faults.port_faults import at, swapped
from benchmarks.faults.scopes import Scope, followed_by, given, instead

NAME, HEAD_SIZE, EPS, PATCH, SIDE = "facebook/dinov2-small", 64, 1e-6, 14, 7


def port(scope: Scope, pixel_values: Array, depth: int) -> Array:
    x = scope("embeddings", embeddings, pixel_values.transpose(0, 2, 3, 1))
    for i in range(depth):
        x = scope(f"encoder.layer.{i}", block, x)
    return scope("layernorm", layer_norm, x, eps=EPS)


def embeddings(scope: Scope, images: Array) -> Array:
    grid = scope("patch_embeddings.projection", layers.convolution, images, stride=PATCH)
    patches = grid.reshape(len(grid), -1, grid.shape[-1])
    tokens = jnp.concatenate([scope["cls_token"].repeat(len(grid), axis=0), patches], axis=1)
    return tokens + scope["position_embeddings"]


def block(scope: Scope, x: Array) -> Array:
    branch = scope("attention", self_attention, scope("norm1", layer_norm, x, eps=EPS))
    x = scope("add_1", residual, x, scope("layer_scale1", layer_scale, branch))
    branch = scope("mlp", mlp, scope("norm2", layer_norm, x, eps=EPS))
    return scope("add_2", residual, x, scope("layer_scale2", layer_scale, branch))


def self_attention(scope: Scope, x: Array) -> Array:
    q, k, v = (layers.split_heads(scope(f"{n}_proj", linear, x), HEAD_SIZE) for n in "qkv")
    return scope("o_proj", linear, scope("heads", layers.attention, q, k, v))


def mlp(scope: Scope, x: Array) -> Array:
    return scope("fc2", linear, scope("activation_fn", layers.gelu, scope("fc1", linear, x)))


def layer_scale(scope: Scope, x: Array) -> Array:
    return x * scope["lambda1"]


A, B, C = (f"encoder.layer.{i}" for i in range(3))
FAULTS = {
    "wrong epsilon": at(f"{A}.norm1", given(eps=1e-5)),
    "transposed weight": at(f"{A}.attention.v_proj", instead(port_faults.transposed_linear)),
    "swapped layer scales": swapped(f"{A}.layer_scale1", f"{A}.layer_scale2"),
    "other GELU": at(f"{B}.mlp.activation_fn", instead(layers.tanh_gelu)),
    "wrong attention scale": at(
        f"{B}.attention.heads", given(scale=384**-0.5), f"{B}.attention.o_proj"
    ),
    "no residual": at(f"{B}.add_2", instead(port_faults.no_residual), B),
    "no bias": at(f"{C}.attention.q_proj", instead(port_faults.linear_without_bias)),
    "zeroed elements": at(
        f"{C}.mlp.fc2", followed_by(port_faults.zero_some), f"{C}.mlp.fc2", f"{C}.layer_scale2"
    ),
}


def load(depth: int) -> Model:
    golden = pretrained(AutoModel, NAME, depth)
    # The positions are resized to the images once, here, for both sides.
    size, tokens = SIDE * PATCH, torch.empty(1, 1 + SIDE**2, golden.config.hidden_size)
    resized = golden.embeddings.interpolate_pos_encoding(tokens, size, size)
    golden.embeddings.position_embeddings = torch.nn.Parameter(resized.detach())
    return Model(
        golden,
        partial(port, depth=golden.config.num_hidden_layers),
        weights_of(golden),
        batches=[{"pixel_values": x} for x in data.images(1, size)],
        port_faults=FAULTS,
        optimiser=training.SGD,
        trained=f"{A}.",
    )
