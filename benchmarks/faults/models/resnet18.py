"""ResNet-18's first blocks and its pool. The port has its channels last."""

from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from benchmarks.faults import layers, port_faults, training
from benchmarks.faults.layers import batch_norm, convolution, relu, residual
from benchmarks.faults.models import data
from benchmarks.faults.models.model import Model, weights_of
from benchmarks.faults.port_faults import at, swapped
from benchmarks.faults.scopes import Scope, followed_by, given, instead
from tests.pretrained import resnet

BLOCKS = [f"layer{stage}.{i}" for stage in range(1, 5) for i in range(2)]


def port(scope: Scope, input: Array, depth: int) -> Array:
    x = scope("conv1", convolution, input.transpose(0, 2, 3, 1), stride=2, padding=3)
    x = scope("maxpool", max_pool, scope("act", relu, scope("bn1", batch_norm, x)))
    for name in BLOCKS[:depth]:
        x = scope(name, block, x)
    return scope("pool", layers.average_pool, x)


def max_pool(scope: Scope, x: Array, padding: str | None = None) -> Array:
    pads = padding or ((0, 0), (1, 1), (1, 1), (0, 0))
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), pads)


def block(scope: Scope, x: Array) -> Array:
    shrinks = "downsample.0.weight" in scope
    y = scope("conv1", convolution, x, stride=2 if shrinks else 1, padding=1)
    y = scope("act1", relu, scope("bn1", batch_norm, y))
    y = scope("bn2", batch_norm, scope("conv2", convolution, y, padding=1))
    if shrinks:
        x = scope("downsample.1", batch_norm, scope("downsample.0", convolution, x, stride=2))
    return scope("act2", relu, scope("add", residual, x, y))


A, B, C = BLOCKS[:3]
FAULTS = {
    "SAME pooling": at("maxpool", given(padding="SAME")),
    "wrong epsilon": at(f"{A}.bn2", given(eps=1e-3)),
    "other activation": at(f"{A}.act1", instead(layers.silu), f"{A}.act"),
    "swapped kernels": swapped(f"{B}.conv1", f"{B}.conv2"),
    "no residual": at(f"{B}.add", instead(port_faults.no_residual), f"{B}.act"),
    "SAME padding": at(f"{C}.conv1", given(padding="SAME")),
    "swapped norms": swapped(f"{C}.bn2", f"{C}.downsample.1"),
    "zeroed elements": at(
        f"{C}.conv2", followed_by(port_faults.zero_some), f"{C}.conv2", f"{C}.bn2"
    ),
}


def load(depth: int) -> Model:
    golden = resnet.golden()
    del golden.fc
    for name in reversed(BLOCKS[depth:]):
        stage, index = name.split(".")
        del getattr(golden, stage)[int(index)]
    return Model(
        golden,
        partial(port, depth=depth),
        weights_of(golden),
        batches=[{"input": x} for x in data.images(2, 64)],
        port_faults=FAULTS,
        optimiser=training.SGD,
        trained=f"{A}.",
    )
