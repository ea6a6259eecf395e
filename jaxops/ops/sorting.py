"""Sorting, selecting and searching. Subnormals count, the zeros are equal, and NaN is greatest."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops import dtypes
from jaxops.kernels.along import order as kernels
from jaxops.kernels.along.forms import widened
from jaxops.ops import axis_references as references
from jaxops.ops.axes import axis_or_flat, converted, one_axis, size
from jaxops.ops.extremes import index
from jaxops.ops.operands import promote
from jaxops.ops.record import Op, directly

SORTS = (directly, lambda f, x: f(x, axis=0, descending=True))
METHODS = ("scan", "scan_unrolled", "sort", "compare_all")


@Op(cann="sort", reference=references.sort, examples=SORTS, elementwise=False)
@partial(jax.jit, static_argnames=("axis", "kind", "order", "stable", "descending"))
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

    >>> jaxops.sort(jnp.array([jnp.nan, 2e-40, 1e-40, -1.0]))
    Array([-1.e+00,  1.e-40,  2.e-40,     nan], dtype=float32)
    """
    return kernels.sort(*_to_sort("sort", a, axis, kind, order), descending)


@Op(cann="sort", reference=references.argsort, result=index, examples=SORTS, elementwise=False)
@partial(jax.jit, static_argnames=("axis", "kind", "order", "stable", "descending", "dtype"))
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

    >>> jaxops.argsort(jnp.array([2e-40, 1e-40, 2e-40]), descending=True)
    Array([0, 2, 1], dtype=int32)
    """
    x, axis = _to_sort("argsort", a, axis, kind, order)
    if dtype is not None:
        last = x.shape[axis] - 1
        if dtypes.kind(dtype) != "integer" or (
            isinstance(last, int) and last > jnp.iinfo(dtype).max
        ):
            raise ValueError(
                f"argsort: dtype is {jnp.dtype(dtype)}. Give an integer type that holds {last}."
            )
    return converted(kernels.argsort(x, axis, descending), int if dtype is None else dtype)


def _to_sort(op: str, a: ArrayLike, axis: int | None, kind: None, order: None) -> tuple[Array, int]:
    if kind is not None or order is not None:
        raise TypeError(f"{op}: `kind` and `order` must be None. Leave them out: it is stable.")
    return axis_or_flat(op, jnp.asarray(a), axis)


@Op(
    cann="topk",
    reference=references.top_k,
    takes=dtypes.REALS,
    examples=(
        lambda f, x: f(x, 3)[0],
        lambda f, x: f(x, 3)[1],
        lambda f, x: f(x, 2, axis=0, mode="smallest")[1],
    ),
    elementwise=False,
)
@partial(jax.jit, static_argnums=1, static_argnames=("axis", "mode", "sorted"))
def top_k(
    a: ArrayLike, k: int, /, *, axis: int = -1, mode: str = "largest", sorted: bool = True
) -> tuple[Array, Array]:
    """The `k` largest or smallest elements along an axis, and their indices.

    They are always in order, and among equals the first comes first.

    >>> jaxops.top_k(jnp.array([1.0, 3.0, 2.0, 3.0]), 2)
    (Array([3., 3.], dtype=float32), Array([1, 3], dtype=int32))
    """
    x = jnp.asarray(a)
    axis = one_axis("top_k", x, axis)
    _check_choice("top_k", "mode", mode, ("largest", "smallest"))
    k = size("top_k", "k", k)
    if isinstance(x.shape[axis] - k, int) and k > x.shape[axis]:
        raise ValueError(f"top_k: k is {k}. Give one from 0 to the axis's length, {x.shape[axis]}.")
    return kernels.top_k(x, k, axis, mode == "smallest")


def _check_choice(op: str, name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{op}: {name} is {value!r}. Give one of {', '.join(map(repr, choices))}.")


def _ascending(x: Any) -> Any:
    """Up to 1024 elements of a sample operand, in order."""
    flat = x.ravel()
    flat = flat[:1024] if isinstance(flat.size, int) else flat
    return references.sort(flat) if isinstance(x, np.ndarray) else kernels.sort(flat, 0, False)


@Op(
    cann="search_sorted",
    reference=references.searchsorted,
    result=lambda _: np.dtype(np.int32),
    domain=((-10, 10), (-10, 10)),
    examples=(
        lambda f, a, v: f(_ascending(a), v),
        lambda f, a, _: f(_ascending(a), a, side="right"),
    ),
    elementwise=False,
)
@partial(jax.jit, static_argnames=("side", "method"))
def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: str = "left",
    sorter: ArrayLike | None = None,
    *,
    method: str = "scan",
) -> Array:
    """The index at which each of `v` would go into the sorted vector `a`.

    >>> jaxops.searchsorted(jnp.array([0.0, 1e-40, 3e-40]), 2e-40)
    Array(2, dtype=int32)
    """
    _check_choice("searchsorted", "side", side, ("left", "right"))
    _check_choice("searchsorted", "method", method, METHODS)
    a, v = map(widened, promote(a, v))
    if a.ndim != 1:
        raise ValueError(
            f"searchsorted: `a` has the shape {a.shape}. Give a vector, or use `vmap`."
        )
    if sorter is not None:
        sorter = jnp.asarray(sorter)
        if sorter.shape != a.shape or dtypes.kind(sorter.dtype) != "integer":
            raise ValueError(
                f"searchsorted: `sorter` is {jax.typeof(sorter)}. Give the result of `argsort(a)`."
            )
        a = a[sorter]
    return kernels.searchsorted(a, v, side, method)
