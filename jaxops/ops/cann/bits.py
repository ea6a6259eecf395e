"""Eight flags to a byte. They are packed by arithmetic, which every backend has."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.core.registry import Conventions
from jaxops.kernels.exact.comparisons import less
from jaxops.ops.arguments import ArgumentError, check_choice, gathered, jit
from jaxops.ops.cann.operands import (
    as_count,
    as_given,
    as_scalar,
    jit_attributes,
    result_dtype,
)
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import comparable, exact_scalars

LOWEST_FIRST = np.uint8(2) ** np.arange(8, dtype=np.uint8)
PACKINGS = ("negative_msb", "nonnegative_lsb")


def _packed(flags: Array, bits: np.ndarray = LOWEST_FIRST[::-1]) -> Array:
    """Along the last axis, by default with the first of eight in the top bit."""
    eights = flags.reshape(*flags.shape[:-1], flags.shape[-1] // 8, 8)
    places = lax.broadcast_to_rank(jnp.asarray(bits), eights.ndim)
    return (eights.astype(np.uint8) * places).sum(-1, np.uint8)


def _as_vector(x: ArrayLike) -> Array:
    if jnp.ndim(x) != 1:
        raise ValueError(f"`x` has the shape {jnp.shape(x)}. Flatten it with `ravel`.")
    return gathered(jnp.asarray(x))


def _in_rows(x: Array, size: Any) -> Array:
    rows = as_count("size", size, 1)
    if x.size % rows != 0:
        raise ValueError(f"size is {rows}. Give one that divides the result's {x.size} elements.")
    return x.reshape(rows, x.size // rows)


@op(cann="compare_and_bit_pack", namespace="cann", takes=dtypes.REALS)
@exact_scalars
@jit()
def compare_and_bit_pack(x: ArrayLike, threshold: ArrayLike) -> Array:
    """The flags `x > threshold`, eight to a byte along the last axis, the first in the top bit.

    Args:
        x: An array whose last axis has a multiple of 8 elements.
        threshold: A scalar.

    Returns:
        An array of uint8, whose last axis is an eighth as long.

    Error: exact.

    >>> jaxops.cann.compare_and_bit_pack(jnp.arange(16), 5)
    Array([  3, 255], dtype=uint8)
    """
    if jnp.ndim(x) == 0 or jnp.shape(x)[-1] % 8 != 0:
        raise ValueError(f"`x` has the shape {jnp.shape(x)}. Pad its last axis to a multiple of 8.")
    return _packed(less(*comparable(as_scalar("threshold", threshold), x)))


@op(
    cann="sign_bits_pack",
    namespace="cann",
    takes=dtypes.FLOATS,
    operands=("x",),
    conventions=Conventions(PACKINGS, "packing"),
)
@jit_attributes("size", "packing")
def sign_bits_pack(x: ArrayLike, size: int, *, packing: str = "negative_msb") -> Array:
    """The signs of a vector, eight to a byte. Negative signs fill the last byte.

    Args:
        x: A vector. -0 and NaN are not negative.
        size: The number of rows of the result. It divides the number of bytes.
        packing: "negative_msb" is the ascend950's: a negative element sets its bit, and the first
            has the top one. "nonnegative_lsb" is that of the A2, A3 and 310P: any other element
            sets its bit, and the first has the lowest.

    Returns:
        A matrix of uint8.

    Error: exact.

    >>> x = jnp.array([5.0, 4, -3, 2, -1, -2])
    >>> jaxops.cann.sign_bits_pack(x, 1)
    Array([[47]], dtype=uint8)
    >>> jaxops.cann.sign_bits_pack(x, 1, packing="nonnegative_lsb")
    Array([[11]], dtype=uint8)
    """
    check_choice("packing", packing, *PACKINGS)
    x = _as_vector(x)
    missing = 8 * ((x.size + 7) // 8) - x.size
    negative = lax.pad(less(x, jnp.zeros_like(x)), True, [(0, missing, 0)])
    if packing == "negative_msb":
        return _in_rows(_packed(negative), size)
    return _in_rows(_packed(~negative, LOWEST_FIRST), size)


@op(cann="sign_bits_unpack", namespace="cann", takes=("uint8",), operands=("x",), routed=as_given)
@jit_attributes("size", "dtype")
def sign_bits_unpack(x: ArrayLike, size: int, dtype: DTypeLike) -> Array:
    """1 for each bit that is set and -1 for each that is clear, from the lowest bit up.

    It undoes the "nonnegative_lsb" packing of `sign_bits_pack`. Of the ascend950's packing it gives
    the opposite signs, with each eight reversed, as that chip does.

    Args:
        x: A vector of uint8.
        size: The number of rows of the result. It divides the number of bits.
        dtype: The floating dtype of the result.

    Returns:
        A matrix of 1 and -1.

    Error: exact.

    >>> jaxops.cann.sign_bits_unpack(jnp.array([3], "uint8"), 2, "float32").tolist()
    [[1.0, 1.0, -1.0, -1.0], [-1.0, -1.0, -1.0, -1.0]]
    """
    x, one = _as_vector(x), jnp.ones((), result_dtype("dtype", dtype, "floating"))
    if x.dtype != np.uint8:
        raise ArgumentError(f"`x` is of {x.dtype}. Convert it with `astype` to uint8.")
    return _in_rows(jnp.where(x[:, None] & LOWEST_FIRST[None] != 0, one, -one), size)
