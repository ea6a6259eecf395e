"""Small matrices with the batch as their last axis, for algorithms that loop.

A grid of entries costs XLA a fusion for each entry of each step. Here a step is a few fusions
whatever the size, and the loop compiles once.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.primitives import Kernel, is_single_device, over_leading_axes

FEWEST = 256
"""The fewest matrices that repay the cost of starting the loops."""
BLOCK = 512
"""The most matrices that a loop works on at once, so that they stay in the cache."""
LANES = 16


def kernel(name: str, plain: Kernel, in_lanes: Kernel, jvp: Kernel) -> Kernel:
    """A factorisation that is `in_lanes` for many matrices on one CPU device, and else `plain`."""

    def cpu(a: Array, **params: Any) -> list[Array]:
        if is_single_device(a) and math.prod(a.shape[:-2]) >= FEWEST:
            return by_blocks(functools.partial(in_lanes, **params), a)
        return plain(a, **params)

    return over_leading_axes(name, plain, cpu=cpu, jvp=jvp, multiple_results=True)


def by_blocks(in_lanes: Kernel, a: Array, most: int = BLOCK) -> list[Array]:
    """A function of matrices in lanes, applied to those of `a`, at `most` so many at a time."""
    batch, matrix = a.shape[:-2], a.shape[-2:]
    flat = a.reshape(-1, *matrix)
    count = len(flat)
    blocks = -(-count // most)
    size = -(-count // (blocks * LANES)) * LANES
    padded = jnp.pad(flat, ((0, blocks * size - count), (0, 0), (0, 0)))

    def one(block: Array) -> list[Array]:
        return [jnp.moveaxis(y, -1, 0) for y in in_lanes(jnp.moveaxis(block, 0, -1))]

    results = lax.map(one, padded.reshape(blocks, size, *matrix))
    return [y.reshape(-1, *y.shape[2:])[:count].reshape(*batch, *y.shape[2:]) for y in results]


def identity(n: int, like: Array) -> Array:
    return jnp.broadcast_to(jnp.eye(n, dtype=like.dtype)[..., None], (n, n, like.shape[-1]))


def transpose(a: Array) -> Array:
    return a.swapaxes(0, 1)


def take(a: Array, *indices: Any) -> Array:
    """`a[indices]`, without the checks of bounds."""
    return a.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def total(rows: Iterable[Array]) -> Array:
    """A sum that is fused and vectorised, which a reduction is not."""
    return functools.reduce(jnp.add, rows)


def largest(rows: Iterable[Array]) -> Array:
    return functools.reduce(jnp.maximum, rows)
