"""Rounding to whole numbers, and to decimal places."""

import operator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import rounding as kernels
from jaxops.ops import references
from jaxops.ops.operands import refuse_keywords
from jaxops.ops.record import Op, directly


@Op(cann="ceil", reference=references.whole(np.ceil), takes=dtypes.REALS)
@jax.jit
def ceil(x: ArrayLike, /) -> Array:
    """The least whole number that is not below `x`. Integers pass through.

    >>> jaxops.ceil(jnp.array([-0.5, 1e-40, 2.5]))
    Array([-0.,  1.,  3.], dtype=float32)
    """
    return kernels.ceil(jnp.asarray(x))


@Op(cann="floor", reference=references.whole(np.floor), takes=dtypes.REALS)
@jax.jit
def floor(x: ArrayLike, /) -> Array:
    """The greatest whole number that is not above `x`. Integers pass through.

    >>> jaxops.floor(jnp.array([-1e-40, -0.0, 2.5]))
    Array([-1., -0.,  2.], dtype=float32)
    """
    return kernels.floor(jnp.asarray(x))


@Op(cann="trunc", reference=references.whole(np.trunc), takes=dtypes.REALS)
@jax.jit
@jax.jit
def trunc(x: ArrayLike) -> Array:
    """The whole part of `x`, with its sign. Integers pass through."""
    return kernels.trunc(jnp.asarray(x))


@Op(
    cann="rint",
    reference=lambda x: np.rint(x.astype(float) if x.dtype.kind in "biu" else x),
    result=lambda dtype: np.dtype(float) if dtype.kind in "biu" else dtype,
)
@jax.jit
def rint(x: ArrayLike, /) -> Array:
    """The nearest whole number, ties to even. Integers become floats."""
    return jnp.rint(x)


@Op(
    cann="round",
    reference=references.round,
    examples=(directly, lambda f, x: f(x, decimals=2), lambda f, x: f(x, decimals=-1)),
    aliases=("around",),
)
def round(a: ArrayLike, decimals: int = 0, out: None = None) -> Array:
    """The nearest number with `decimals` places, ties to even. They may be negative.

    >>> jaxops.round(jnp.array([0.125, 3e38]), 2)
    Array([1.2e-01, 3.0e+38], dtype=float32)
    >>> jaxops.round(jnp.array([15, 25, 2_000_000_051]), -1)
    Array([        20,         20, 2000000050], dtype=int32)
    """
    refuse_keywords("round", out=out)
    try:
        places = operator.index(decimals)
    except TypeError:
        raise TypeError(
            f"round: decimals is {decimals!r}. Give an integer, as a static value under `jit`."
        ) from None
    return _round(a, max(-400, min(places, 400)))  # no dtype tells more places apart


@partial(jax.jit, static_argnums=1)
def _round(a: ArrayLike, decimals: int) -> Array:
    return kernels.round_to(jnp.asarray(a), decimals)
