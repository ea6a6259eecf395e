"""Moves values about without changing a bit of them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.kernels.bits import FLUSHED, from_bits, is_nan, magnitude_bits, to_bits


@jax.custom_jvp
def _with_tangent_of(_: Array, value: Array) -> Array:
    return value


@_with_tangent_of.defjvp
def _with_tangent_of_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    return _with_tangent_of(*primals), tangents[0]


def _as_bfloat16(bits: Array) -> Array:
    # The product of neighbours is even, so this changes nothing. The compilers do not know that,
    # and so cannot cancel this bit cast against the one before the move.
    return from_bits(bits ^ (bits * (bits + 1) & 1), jnp.bfloat16)


def moved(move: Callable[..., Any], *arrays: Array) -> Any:
    """`move(*arrays)`, for a function that only copies elements of one dtype, or writes zeros.

    Before JAX 0.12, on a CPU with AVX512-BF16, some loops carry bfloat16 through float32 and
    flush subnormals on the way back. It travels as integers instead, and the plain result survives
    only in derivatives.
    """
    plain = move(*arrays)
    if arrays[0].dtype != jnp.bfloat16:
        return plain
    exact = jax.tree.map(_as_bfloat16, move(*map(to_bits, arrays)))
    return jax.tree.map(_with_tangent_of, plain, exact)


def extreme(pick: Callable[[Array], Array], x: Array, largest: bool) -> Array:
    """`pick(x)`, for a function that copies elements and their maxima, or else their minima."""
    if x.dtype not in FLUSHED:
        return pick(x)
    # Integers that are ordered as the floats are, with every NaN at the end that wins.
    size = magnitude_bits(x)
    keys = pick(jnp.where(jnp.where(is_nan(x), not largest, to_bits(x) < 0), ~size, size))
    bits = jnp.where(keys < 0, keys ^ jnp.iinfo(keys.dtype).max, keys)
    return _with_tangent_of(pick(x), from_bits(bits, x.dtype))
