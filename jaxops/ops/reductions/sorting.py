"""Sorting, selecting and searching. Subnormals count, the zeros are equal, and NaN is greatest."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.kernels.exact.moves import move
from jaxops.kernels.sorting import search
from jaxops.kernels.sorting import sort as sort_kernels
from jaxops.ops.arguments import as_size, check_choice, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import comparable, exact_scalars
from jaxops.ops.reductions.arguments import as_dtype, axis_or_flat, normalize_axis

METHODS = ("scan", "scan_unrolled", "sort", "compare_all")


@op(cann="sort")
@jit("axis", "kind", "order", "stable", "descending")
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    *,
    kind: None = None,
    order: None = None,
    stable: bool = True,
    descending: bool = False,
) -> Array:
    """The elements in order along an axis. The sort is always stable.

    Args:
        a: The array to sort. NaN is greatest, the two zeros are equal, and complex numbers are
            ordered by their real parts first.
        axis: The axis to sort along, or None for the flattened array. It is static under `jit`.
        kind: Must be None. It is NumPy's choice of algorithm.
        order: Must be None. It is NumPy's choice of fields.
        stable: Has no effect, because the sort is always stable.
        descending: Whether the greatest comes first. Equal elements still keep their order.

    Returns:
        An array of the shape and dtype of `a`, or a vector if `axis` is None.

    Error: exact.

    >>> jaxops.sort(jnp.array([jnp.nan, 2e-40, 1e-40, -1.0]))
    Array([-1.e+00,  1.e-40,  2.e-40,     nan], dtype=float32)
    """
    return sort_kernels.sort(*_to_sort(a, axis, kind, order), descending)


@op(cann="sort")
@jit("axis", "kind", "order", "stable", "descending", "dtype")
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    *,
    kind: None = None,
    order: None = None,
    stable: bool = True,
    descending: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """The indices that sort along an axis. Equal elements always keep their order.

    Args:
        a: The array to sort. NaN is greatest, the two zeros are equal, and complex numbers are
            ordered by their real parts first.
        axis: The axis to sort along, or None for the flattened array. It is static under `jit`.
        kind: Must be None. It is NumPy's choice of algorithm.
        order: Must be None. It is NumPy's choice of fields.
        stable: Has no effect, because the sort is always stable.
        descending: Whether the greatest comes first. Equal elements still keep their order.
        dtype: The integer dtype of the indices, which must hold the last one. None is the default
            integer.

    Returns:
        Indices in the shape of `a`, or a vector if `axis` is None.

    Error: exact.

    >>> jaxops.argsort(jnp.array([2e-40, 1e-40, 2e-40]), descending=True)
    Array([0, 2, 1], dtype=int32)
    """
    x, axis = _to_sort(a, axis, kind, order)
    if dtype is not None:
        last = x.shape[axis] - 1
        if dtypes.kind(dtype) != "integer" or (
            isinstance(last, int) and last > jnp.iinfo(dtype).max
        ):
            raise ValueError(
                f"dtype is {jnp.dtype(dtype)}. Give an integer type that holds {last}."
            )
    return as_dtype(sort_kernels.argsort(x, axis, descending), int if dtype is None else dtype)


def _to_sort(a: ArrayLike, axis: int | None, kind: None, order: None) -> tuple[Array, int]:
    if kind is not None or order is not None:
        raise TypeError("`kind` and `order` must be None. Leave them out: it is stable.")
    return axis_or_flat(jnp.asarray(a), axis)


@op(cann="topk", takes=dtypes.REALS, operands=("operand",))
@jit("k", "axis", "mode", "sorted")
def top_k(
    operand: ArrayLike, k: int, *, axis: int = -1, mode: str = "largest", sorted: bool = True
) -> tuple[Array, Array]:
    """The `k` largest or smallest elements along an axis, and their indices.

    They are always in order, and among equals the first comes first.

    Args:
        operand: A real array. NaN is its greatest value.
        k: How many to take, from 0 to the length of the axis. It is static under `jit`.
        axis: The axis to take them from.
        mode: "largest" or "smallest".
        sorted: Has no effect, because the result is always in order.

    Returns:
        The values and their indices along the axis. In both, that axis has length `k`.

    Error: exact.

    >>> jaxops.top_k(jnp.array([1.0, 3.0, 2.0, 3.0]), 2)
    (Array([3., 3.], dtype=float32), Array([1, 3], dtype=int32))
    """
    x = jnp.asarray(operand)
    axis = normalize_axis(x, axis)
    check_choice("mode", mode, "largest", "smallest")
    k = as_size("k", k)
    if isinstance(x.shape[axis] - k, int) and k > x.shape[axis]:
        raise ValueError(f"k is {k}. Give one from 0 to the axis's length, {x.shape[axis]}.")
    return sort_kernels.top_k(x, k, axis, mode == "smallest")


@op(cann="search_sorted")
@exact_scalars
@jit("side", "method")
def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: str = "left",
    sorter: ArrayLike | None = None,
    *,
    method: str = "scan",
) -> Array:
    """The index at which each of `v` would go into the sorted vector `a`.

    Args:
        a: A vector in ascending order, with any NaN last. The order is not checked.
        v: The values to look up, in any shape.
        side: "left" gives the index before any equal elements, and "right" the one after them.
        sorter: The result of `argsort(a)`, if `a` itself is not sorted.
        method: JAX's algorithm: "scan", "scan_unrolled", "sort" or "compare_all". It changes only
            the speed.

    Returns:
        Indices from 0 to `len(a)`, in the shape of `v`.

    Error: exact.

    >>> jaxops.searchsorted(jnp.array([0.0, 1e-40, 3e-40]), 2e-40)
    Array(2, dtype=int32)
    """
    check_choice("side", side, "left", "right")
    check_choice("method", method, *METHODS)
    a, v = comparable(a, v)
    if a.ndim != 1:
        raise ValueError(f"`a` has the shape {a.shape}. Give a vector, or use `vmap`.")
    if sorter is not None:
        sorter = jnp.asarray(sorter)
        if sorter.shape != a.shape or dtypes.kind(sorter.dtype) != "integer":
            raise ValueError(f"`sorter` is {jax.typeof(sorter)}. Give the result of `argsort(a)`.")
        a = move(lambda a, sorter: a[sorter], a, sorter)
    return search.searchsorted(a, v, side, method)
