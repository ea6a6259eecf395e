"""Distances and angles between points, with PyTorch's arguments."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.core import Tracer
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.linalg import distances
from jaxops.kernels.linalg.cosine import cosine
from jaxops.ops.arguments import (
    ArgumentError,
    TracedError,
    as_index,
    as_static,
    check_broadcast,
    jit,
)
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact
from jaxops.ops.reductions.arguments import normalize_axis


def _not_negative(name: str, value: Any) -> float:
    if isinstance(value, Tracer):
        raise TracedError(f"{name} is traced. Make it static under `jit`.")
    number = as_static(name, value)
    if not (isinstance(number, int | float) and number >= 0):
        raise ArgumentError(f"{name} is {value!r}. Give a number that is 0 or more.")
    return float(number)


def _check_points(name: str, x: ArrayLike) -> None:
    if jnp.ndim(x) < 2:
        raise ArgumentError(
            f"{name} has the shape {jnp.shape(x)}. Give a row for each point: (..., points, d)."
        )


def _gathered(x: Array, axes: int) -> Array:
    """On an explicit mesh, `x` with its last axes whole on each device."""
    sharding = jax.typeof(x).sharding
    if not any(sharding.spec[-axes:]):
        return x
    spec = jax.sharding.PartitionSpec(*sharding.spec[:-axes])
    return jax.sharding.reshard(x, sharding.update(spec=spec))


def _of_one_rank(x1: ArrayLike, x2: ArrayLike) -> tuple[Array, Array, Any]:
    """The operands as they are computed, and the dtype of the result."""
    x, y = promote_inexact(x1, x2)
    a, b = (lax.broadcast_to_rank(upcast_half(v), max(x.ndim, y.ndim)) for v in (x, y))
    return a, b, x.dtype


@op(cann="cdist", takes=dtypes.REALS)
def cdist(x1: ArrayLike, x2: ArrayLike, p: float = 2.0) -> Array:
    """The distance from each row of `x1` to each row of `x2`.

    Near points keep their digits, and nothing overflows or underflows before the result does. The
    derivative is zero where two points coincide. Memory grows with the result and the operands,
    in the gradient too.

    It sums the differences of the coordinates, because the quicker formula with a matrix product
    cancels for near points. For an infinite `p`, every coordinate that ties for the largest
    difference gets the whole gradient.

    Args:
        x1: Points, of the shape `(..., n, d)`.
        x2: Points, of the shape `(..., m, d)`. The leading axes broadcast.
        p: The order of the norm. 0 counts the coordinates that differ, and infinity takes the
            largest difference. It is static under `jit`.

    Returns:
        The distances, of the shape `(..., n, m)`.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. That is for a `p`
    of 0, or of 1 or more. Subnormals may be flushed to zero.

    >>> jaxops.cdist(jnp.array([[1e6, 0.0]]), jnp.array([[1e6 + 3, 4.0], [1e6, 0.0]])).tolist()
    [[5.0, 0.0]]
    """
    return _cdist(x1, x2, _not_negative("p", p))


@jit("p")
def _cdist(x1: ArrayLike, x2: ArrayLike, p: float) -> Array:
    _check_points("x1", x1)
    _check_points("x2", x2)
    x, y, dtype = _of_one_rank(x1, x2)
    batches = zip(x.shape[:-2], y.shape[:-2], strict=True)
    if x.shape[-1] != y.shape[-1] or any(n != m and 1 not in (n, m) for n, m in batches):
        raise ArgumentError(
            f"the shapes are {jnp.shape(x1)} and {jnp.shape(x2)}. Give (..., n, d) and "
            "(..., m, d), with leading axes that broadcast."
        )
    by_rows = jax.typeof(x).sharding.spec[-2]  # the result cannot be split both ways by one axis
    return cast(distances.cdist(_gathered(x, 1), _gathered(y, 2 if by_rows else 1), p=p), dtype)


@op(cann="pdist", takes=dtypes.REALS)
def pdist(x: ArrayLike, p: float = 2.0) -> Array:
    """The distance between each pair of rows: what `cdist(x, x, p)` has above its diagonal.

    Args:
        x: Points, of the shape `(..., n, d)`.
        p: The order of the norm, as in `cdist`. It is static under `jit`.

    Returns:
        A last axis of `n * (n - 1) / 2` distances, for the pairs (0, 1), (0, 2), ..., (1, 2), ...

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. That is for a `p`
    of 0, or of 1 or more. Subnormals may be flushed to zero.

    >>> jaxops.pdist(jnp.array([[0.0, 0.0], [3.0, 4.0], [3.0, 0.0]])).tolist()
    [5.0, 3.0, 4.0]
    """
    return _pdist(x, _not_negative("p", p))


@jit("p")
def _pdist(x: ArrayLike, p: float) -> Array:
    _check_points("x", x)
    (points,) = promote_inexact(x)
    wide = _gathered(upcast_half(points), 2)
    return cast(distances.above_diagonal(distances.cdist(wide, wide, p=p)), points.dtype)


@op(cann="cosine_similarity", takes=dtypes.REALS)
def cosine_similarity(x1: ArrayLike, x2: ArrayLike, dim: int = 1, eps: float = 1e-8) -> Array:
    """The cosine of the angle between vectors: `x1 . x2 / (max(|x1|, eps) * max(|x2|, eps))`.

    It lies between -1 and 1, nothing overflows, and a zero vector has a finite gradient.

    Args:
        x1: The first vectors.
        x2: The second vectors, which broadcast with the first.
        dim: The axis of the components, after broadcasting. It is static under `jit`.
        eps: The least norm that a vector is divided by. It is static under `jit`.

    Returns:
        The cosines, without that axis.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. ULPs are measured
    at the cosine of the absolute values. Subnormals may be flushed to zero.

    >>> jaxops.cosine_similarity(jnp.array([[1e30, 0.0]]), jnp.array([[-2.0, 0.0]])).tolist()
    [-1.0]
    """
    return _cosine_similarity(x1, x2, as_index("dim", dim), _not_negative("eps", eps))


@jit("dim", "eps")
def _cosine_similarity(x1: ArrayLike, x2: ArrayLike, dim: int, eps: float) -> Array:
    check_broadcast(x1, x2)
    x, y, dtype = _of_one_rank(x1, x2)
    axis = normalize_axis(x, dim) - x.ndim
    if x.shape[axis] != y.shape[axis]:  # a norm counts every repeat of a component
        x, y = jnp.broadcast_arrays(x, y)
    return cast(cosine(x, y, axis=axis, eps=eps), dtype)
