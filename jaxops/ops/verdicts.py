"""Checks of whole arrays, and CANN's test of closeness. NumPy operands are judged at full width."""

from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import mismatches, ordering
from jaxops.kernels.bits import is_nan
from jaxops.kernels.closeness import split_tolerance
from jaxops.kernels.masks import every
from jaxops.ops import references
from jaxops.ops.operands import TWO, check_broadcast, comparable
from jaxops.ops.record import Op, boolean, directly


@Op(
    cann="tensor_equal",
    reference=np.array_equal,
    result=boolean,
    domain=TWO,
    examples=(directly, lambda f, x, y: f(x, x), lambda f, x, y: f(x, x, equal_nan=True)),
    elementwise=False,
    verdict=True,
)
@partial(jax.jit, static_argnames="equal_nan")
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Array:
    """Whether two arrays have the same shape and the same values.

    >>> jaxops.array_equal(np.array([2**40, 1]), np.array([2**41, 1]))
    Array(False, dtype=bool)
    """
    if jnp.shape(a1) != jnp.shape(a2):
        return jnp.array(False)
    x, y = comparable(a1, a2)
    same = ordering.equal(x, y)
    for given, promoted in ((jnp.asarray(a1), x), (jnp.asarray(a2), y)):
        if given.dtype.kind in "iu" and jnp.issubdtype(promoted.dtype, jnp.inexact):
            # An integer that promotion has rounded equals no float of that type.
            below = promoted.real < float(jnp.iinfo(given.dtype).max + 1)
            same &= below & (promoted.real.astype(given.dtype) == given)
    return every(same | (is_nan(x) & is_nan(y)) if equal_nan else same)


def _tolerance(op: str, name: str, value: Any) -> Any:
    """A scalar that is not negative. A traced one is taken on trust."""
    kind = dtypes.kind(getattr(value, "dtype", type(value)))
    if kind not in ("integer", "floating") or jnp.ndim(value):
        raise TypeError(f"{op}: {name} is {value!r}. Give one real number.")
    if isinstance(value, Tracer):
        return value if kind == "floating" else value.astype(float)
    if not float(value) >= 0:
        raise ValueError(f"{op}: {name} is {value}. A tolerance is zero or positive.")
    return float(value)


@Op(
    cann="approximate_equal",
    reference=references.approximate_equal,
    result=boolean,
    domain=TWO,
    examples=(directly, lambda f, x, y: f(x, y, 2.0), lambda f, x, y: f(x, y, 1e-39)),
    verdict=True,
)
def approximate_equal(x1: ArrayLike, x2: ArrayLike, tolerance: ArrayLike = 1e-5) -> Array:
    """Where `abs(x1 - x2) < tolerance`, strictly. An infinity is near nothing, not even itself.

    >>> jaxops.approximate_equal(jnp.array([1.25, 1.5, jnp.inf]), jnp.array([1, 1, jnp.inf]), 0.5)
    Array([ True, False, False], dtype=bool)
    """
    limit = _tolerance("approximate_equal", "tolerance", tolerance)
    return _approximate_equal(x1, x2, limit, isinstance(limit, Tracer) or limit < 2.0**-70)


@partial(jax.jit, static_argnums=3)
def _approximate_equal(x1: ArrayLike, x2: ArrayLike, tolerance: Array, fine: bool) -> Array:
    check_broadcast("approximate_equal", x1, x2)
    x, y = comparable(x1, x2)
    return mismatches.nearer_than(x, y, jnp.asarray(tolerance), fine)


@Op(
    cann="data_compare",
    reference=references.data_compare,
    result=lambda _: np.dtype(np.float32),
    domain=TWO,
    examples=(directly, lambda f, x, y: f(x, y, atol=0, rtol=0.5)),
    elementwise=False,
    verdict=True,
)
def data_compare(
    x1: ArrayLike, x2: ArrayLike, atol: ArrayLike = 1e-5, rtol: ArrayLike = 1e-3
) -> Array:
    """How many elements have `abs(x1 - x2) > atol + rtol * abs(x2)`, as a float32.

    As in CANN, neither a NaN nor an infinite `x2` counts, so 0 does not mean that all is well.

    >>> jaxops.data_compare(jnp.array([1.0, 2.0, jnp.nan]), jnp.ones(3))
    Array(1., dtype=float32)
    """
    limits = _tolerance("data_compare", "rtol", rtol), _tolerance("data_compare", "atol", atol)
    x64 = jax.enable_x64.value
    pieces = [[t] if x64 or isinstance(t, Tracer) else split_tolerance(t) for t in limits]
    return _data_compare(x1, x2, *pieces)


@jax.jit
def _data_compare(x1: ArrayLike, x2: ArrayLike, rtol: Any, atol: Any) -> Array:
    if jnp.shape(x1) != jnp.shape(x2):
        raise ValueError(
            f"data_compare: the shapes {jnp.shape(x1)} and {jnp.shape(x2)} differ. "
            "Nothing is broadcast, so reshape one."
        )
    return mismatches.count_mismatches(*comparable(x1, x2), jnp.asarray(rtol), jnp.asarray(atol))


def _leaves(*tensors: Any) -> list[Any]:
    if leaves := jax.tree.leaves(tensors):
        return leaves
    raise TypeError(f"non_finite_check: {tensors} holds no array. Give at least one.")


@Op(
    cann="non_finite_check",
    reference=references.non_finite_check,
    result=lambda _: np.dtype(np.float32),
    operands=_leaves,
    elementwise=False,
    verdict=True,
)
@jax.jit
def non_finite_check(*tensors: Any) -> Array:
    """A float32 flag: 1 if any array, or list or pytree of them, holds NaN or an infinity, else 0.

    >>> jaxops.non_finite_check({"w": jnp.ones(3), "b": jnp.array([jnp.inf], "float16")})
    Array(1., dtype=float32)
    """
    finite = [every(jnp.isfinite(x)) for x in jax.tree.leaves(tensors)]
    return (~reduce(jnp.logical_and, finite)).astype(np.float32)
