"""Random numbers. The standard fixes only their distribution."""

from typing import Any

import jax
import numpy as np
from jax import Array

from jaxops.frontends.onnx.loading import ELEMENT_TYPES
from jaxops.frontends.onnx.ops.table import Ints, movement
from jaxops.frontends.onnx.values import accumulator, convert

Draw = tuple[int, int]
"""The seed of the model, and which of its random nodes this is."""


def _key(draw: Draw, seed: float | None) -> Array:
    """A node's own seed stands for its place, so nodes with equal seeds draw the same."""
    place = draw[1] if seed is None else int(np.float32(seed).view(np.uint32))
    key = jax.random.fold_in(jax.random.key(int(seed is None)), np.uint32(draw[0]))
    return jax.random.fold_in(key, np.uint32(place))


def _drawn(
    sampler: Any, key: Array, like: Any, shape: Any, dtype: int, a: float, b: float
) -> Array:
    """`a + b * x` for a standard sample `x`, in the shape and the type that the node asks for."""
    wanted = np.dtype(ELEMENT_TYPES[dtype]) if dtype else like.dtype
    with jax.enable_x64(wanted == np.float64):
        sample = sampler(key, shape if like is None else like.shape, accumulator(wanted))
        return convert(a + b * sample, wanted)


@movement("RandomNormal", "RandomNormalLike")
def normal(
    like: Any = None,
    *,
    draw: Draw,
    mean: float,
    scale: float,
    dtype: int = 0,
    seed: float | None = None,
    shape: Ints = (),
) -> Array:
    return _drawn(jax.random.normal, _key(draw, seed), like, shape, dtype, mean, scale)


@movement("RandomUniform", "RandomUniformLike")
def uniform(
    like: Any = None,
    *,
    draw: Draw,
    low: float,
    high: float,
    dtype: int = 0,
    seed: float | None = None,
    shape: Ints = (),
) -> Array:
    return _drawn(jax.random.uniform, _key(draw, seed), like, shape, dtype, low, high - low)


@movement("Bernoulli")
def bernoulli(p: Array, *, draw: Draw, dtype: int = 0, seed: float | None = None) -> Array:
    drawn = jax.random.bernoulli(_key(draw, seed), convert(p, accumulator(p.dtype)))
    return convert(drawn, ELEMENT_TYPES[dtype] if dtype else p.dtype)
