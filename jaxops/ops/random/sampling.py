"""Draws of indices."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.core.registry import Conventions
from jaxops.kernels.random import sampling as kernels
from jaxops.ops.arguments import as_index, as_size, concrete, jit
from jaxops.ops.dispatch import op
from jaxops.ops.random.arguments import (
    FLOATS,
    Start,
    as_integer_dtype,
    as_parameter,
    as_start,
    by_result,
    check_size,
    draw_of,
    no_operands,
    sharding_of,
    single,
    state_of,
)


@op(
    cann="stateless_randperm",
    namespace="random",
    takes=dtypes.INTEGERS,
    operands=no_operands,
    routed=by_result(np.int32),
    conventions=Conventions(("pytorch",)),
)
def permutation(
    seed: ArrayLike, n: int, dtype: DTypeLike | None = None, *, offset: ArrayLike = 0
) -> Array:
    """The integers below `n` in a random order, in the PyTorch stream of StatelessRandperm.

    Args:
        seed: An integer of 64 bits, or its two uint32 words from the lowest up.
        n: How many, up to 2**28. It is static under `jit`.
        dtype: An integer dtype, which does not change the order. None is int32.
        offset: A multiple of 4, in the form of `seed`.

    Returns:
        A vector with each of them once.

    Error: exact.

    >>> jaxops.random.permutation(42, 6)
    Array([2, 3, 4, 1, 0, 5], dtype=int32)
    """
    n = as_size("n", as_index("n", n))
    if n > kernels.LONGEST_PERMUTATION:
        raise ValueError(f"n is {n}. Give {kernels.LONGEST_PERMUTATION} or less.")
    made = as_integer_dtype(dtype, 0, max(n - 1, 0))
    return _permutation(as_start(seed, offset), n).astype(made)


@jit("n")
def _permutation(start: Start, n: int) -> Array:
    return kernels.permutation(state_of(start), n).astype(np.int32)


@op(
    cann="stateless_sample_multinomial",
    namespace="random",
    takes=FLOATS,
    operands=("weights",),
    conventions=Conventions(("pytorch",)),
)
def multinomial(
    seed: ArrayLike,
    weights: ArrayLike,
    num_samples: int,
    replacement: bool = False,
    *,
    offset: ArrayLike = 0,
) -> Array:
    """Indices of categories, drawn in proportion to their weights, as by `torch.multinomial`.

    It has the PyTorch stream of aclnnMultinomial on the ascend950. That is
    StatelessSampleMultinomial's for several samples with replacement, and else
    StatelessExponential's. Both compute in the dtype of the weights, so a half type draws coarsely:
    of 1,000 equal bfloat16 weights, about half are never drawn with replacement, on the chip too.
    Convert them to float32 for a fair draw.

    Args:
        seed: An integer of 64 bits, or its two uint32 words from the lowest up.
        weights: One for each category along the last axis. They are finite and not negative, and
            need not sum to 1. That is checked unless they are traced. float64 is read as float32.
        num_samples: How many to draw from each row. It is static under `jit`.
        replacement: Whether a category can be drawn again. If not, those of weight zero come last.
        offset: A multiple of 4, in the form of `seed`.

    Returns:
        int32 indices, with `num_samples` in place of the last axis.

    Error: exact, given the roundings of the probabilities and of the exponential draws.

    >>> jaxops.random.multinomial(42, jnp.array([1.0, 0.0, 3.0]), 6, replacement=True)
    Array([2, 0, 2, 0, 0, 2], dtype=int32)
    """
    count, shape = (
        as_size("num_samples", as_index("num_samples", num_samples), 1),
        jnp.shape(weights),
    )
    if not shape or shape[-1] == 0:
        raise ValueError(f"weights have the shape {shape}. Give them a last axis of categories.")
    if not replacement and isinstance(shape[-1], int) and count > shape[-1]:
        raise ValueError(
            f"cannot draw {count} of {shape[-1]} categories. Ask for fewer, or for replacement."
        )
    if (values := concrete(weights)) is not None:
        as_parameter("weights", values, lambda w: (w >= 0) & (w < np.inf), "finite, and 0 or more")
        if not values.any(-1).all():
            raise ValueError("a row of weights is all zeros. Give each row a positive weight.")
    race = not replacement or count == 1
    check_size(math.prod(shape) if race else math.prod(shape[:-1]) * -(-count // 128) * 128)
    return _multinomial(as_start(seed, offset), weights, count, race)


@jit("count", "race")
def _multinomial(start: Start, weights: Any, count: int, race: bool) -> Array:
    weights = jax.lax.stop_gradient(weights if weights.dtype.name in FLOATS else single(weights))
    if race:
        draw = draw_of(start, weights.shape, sharding_of(weights))
        return kernels.without_replacement(draw, weights, count).astype(np.int32)
    found = kernels.with_replacement(state_of(start), weights, count, sharding_of(weights))
    return found.astype(np.int32)
