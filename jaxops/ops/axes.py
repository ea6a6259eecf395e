"""The arguments that reductions, scans and sorts share."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike
from numpy.lib.array_utils import normalize_axis_index

from jaxops.kernels.along.forms import Axes
from jaxops.kernels.bits import cast
from jaxops.kernels.subnormals import apart, nonzero

F = TypeVar("F", bound=Callable[..., Any])
Axis = int | Sequence[int] | None


def jit_reduction(*static: str) -> Callable[[F], F]:
    """`jax.jit` with these static arguments besides `axis`, which may be a list, and `keepdims`."""

    def decorate(body: F) -> F:
        jitted = jax.jit(body, static_argnames=("axis", "keepdims", *static))

        @functools.wraps(body)
        def call(a: ArrayLike, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
            if axis is not None and type(axis) is not int:
                several = isinstance(axis, Sequence) or np.ndim(axis)
                axis = tuple(whole(body.__name__, "axis", i) for i in (axis if several else [axis]))
            return jitted(a, axis, *args, **kwargs)

        return call  # type: ignore[return-value]

    return decorate


def whole(op: str, name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(
            f"{op}: {name} is {value!r}. Give an integer, as a static value under `jit`."
        ) from None


def size(op: str, name: str, value: Any, least: int = 0) -> Any:
    """A count, which may be a symbolic dimension."""
    if jax.export.is_symbolic_dim(value):
        return value
    if (number := whole(op, name, value)) < least:
        raise ValueError(f"{op}: {name} is {number}. Give {least} or more.")
    return number


def one_axis(op: str, x: Array, axis: Any) -> int:
    return normalize_axis_index(whole(op, "axis", axis), x.ndim, op)


def axis_or_flat(op: str, x: Array, axis: Any) -> tuple[Array, int]:
    """No axis means the one of the flattened array."""
    return (x.ravel(), 0) if axis is None else (x, one_axis(op, x, axis))


def reduced(op: str, x: Array, axis: Axis) -> Axes:
    if axis is None:
        return tuple(range(x.ndim))
    axes = sorted(one_axis(op, x, i) for i in (axis if isinstance(axis, Sequence) else [axis]))
    if len(set(axes)) < len(axes):
        raise ValueError(f"{op}: axis is {axis}, which repeats an axis. Name each one once.")
    return tuple(axes)


def operand(op: str, a: ArrayLike, out: None = None) -> Array:
    if out is not None:
        raise TypeError(f"{op}: `out` must be None, as arrays are immutable. Use the result.")
    return jnp.asarray(a)


def mask(op: str, x: Array, where: ArrayLike | None) -> Array | None:
    """`where`, with the rank of `x`."""
    if where is None:
        return None
    where = jnp.asarray(where)
    if where.dtype != bool:
        raise TypeError(f"{op}: `where` is of {where.dtype}. Give booleans, such as `where != 0`.")
    sides = zip(where.shape[::-1], x.shape[::-1], strict=False)
    if where.ndim > x.ndim or any(side not in (1, length) for side, length in sides):
        raise ValueError(
            f"{op}: `where` has the shape {where.shape}. Give one that broadcasts to {x.shape}."
        )
    return jax.lax.broadcast_to_rank(apart(where, x), x.ndim)


def scalar(op: str, initial: ArrayLike, dtype: DTypeLike) -> Array:
    if jnp.ndim(initial):
        raise ValueError(f"{op}: `initial` has the shape {jnp.shape(initial)}. Give a scalar.")
    return converted(jnp.asarray(initial), dtype)


def converted(x: Array, dtype: DTypeLike | None) -> Array:
    """`x` in the dtype that the caller asked for, if any."""
    if dtype is None:
        return x
    wanted = jnp.zeros((), dtype).dtype  # with JAX's warning if it has to narrow the dtype
    return nonzero(x) if wanted.kind == "b" else cast(x, wanted)


def finished(result: Array, axes: Axes, keepdims: bool | None, out_sharding: Any = None) -> Array:
    result = jnp.expand_dims(result, axes) if keepdims else result
    return result if out_sharding is None else jax.sharding.reshard(result, out_sharding)
