"""CANN's fused reductions, which are rounded once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.reductions import formulas
from jaxops.kernels.reductions.axes import Axes
from jaxops.kernels.reductions.sums import total
from jaxops.ops.arguments import as_size, check_broadcast, check_choice, jit
from jaxops.ops.cann.operands import (
    REAL_NUMBERS,
    as_scalar,
    check_fits,
    fused,
    jit_attributes,
    of_kind,
    rounded,
)
from jaxops.ops.dispatch import op
from jaxops.ops.reductions.arguments import normalize_axis, with_kept_axes

Dims = int | Sequence[int] | None
REDUCTIONS = ("none", "mean", "sum", "batchmean")


def _axes(x: Array, dims: Dims, empty_is_none: bool = False) -> Axes:
    """As in CANN, an empty list means every axis, and one that is named twice counts once."""
    named = () if dims is None else dims if isinstance(dims, Sequence) else (dims,)
    if not named and not empty_is_none:
        return tuple(range(x.ndim))
    return tuple(sorted({normalize_axis(x, axis) for axis in named}))


def _square_sum(x: ArrayLike, axes: Axes | None = None, halved: bool = False) -> Array:
    x = jnp.asarray(x)
    wide, axes = upcast_half(x), tuple(range(x.ndim)) if axes is None else axes
    if dtypes.kind(x.dtype) == "integer":
        return (x * x).sum(axes, x.dtype)
    return cast(total(wide * (wide / 2 if halved else wide), axes), x.dtype)


@op(cann="square_sum_v1", namespace="cann", takes=REAL_NUMBERS, operands=("x",))
@jit_attributes("axis", "keep_dims", "noop_with_empty_axes")
def square_sum_v1(
    x: ArrayLike, axis: Dims, keep_dims: bool = False, noop_with_empty_axes: bool = False
) -> Array:
    """The sum of the squares over axes. The squares of a half type do not overflow or underflow.

    Args:
        x: An array.
        axis: An axis or a list of them. An empty list means all.
        keep_dims: Whether the reduced axes stay, with a length of 1.
        noop_with_empty_axes: Whether an empty list means no axis instead.

    Returns:
        An array of the dtype of `x`. Integers wrap.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. Subnormals may be
    flushed to zero.

    >>> jaxops.cann.square_sum_v1(jnp.array([[3.0, 4.0], [1.0, 2.0]]), [1])
    Array([25.,  5.], dtype=float32)
    """
    axes = _axes(jnp.asarray(x), axis, noop_with_empty_axes)
    return with_kept_axes(_square_sum(x, axes), axes, keep_dims)


@op(cann="square_sum_all", namespace="cann", takes=dtypes.FLOATS)
@jit()
def square_sum_all(x1: ArrayLike, x2: ArrayLike) -> tuple[Array, Array]:
    """The sum of the squares of each of two arrays, as LARS needs of a weight and its gradient.

    Args:
        x1: An array.
        x2: Another.

    Returns:
        Two scalars, each in the dtype of its array.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. Subnormals may be
    flushed to zero.

    >>> jaxops.cann.square_sum_all(jnp.array([3.0, 4.0]), jnp.array([1.0, 2.0]))
    (Array(25., dtype=float32), Array(5., dtype=float32))
    """
    return _square_sum(x1), _square_sum(x2)


@op(cann="fused_mul_addn_l2loss", namespace="cann", takes=dtypes.FLOATS, operands=("x1", "x2"))
@jit()
def fused_mul_addn_l2loss(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike) -> tuple[Array, Array]:
    """A gradient with weight decay, `x1 * x3 + x2`, and the weights' loss, `sum(x1**2) / 2`.

    Args:
        x1: The weights.
        x2: The gradient.
        x3: The decay: a scalar, or an array of one element.

    Returns:
        The result of `fused_mul_add_n`, and a scalar in the dtype of `x1`.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. ULPs are measured
    at the sum of the terms' magnitudes. Subnormals may be flushed to zero.

    >>> jaxops.cann.fused_mul_addn_l2loss(jnp.array([2.0, 4.0]), jnp.ones(2), 0.5)
    (Array([2., 3.], dtype=float32), Array(10., dtype=float32))
    """
    decay = as_scalar("x3", of_kind("x3", x3, "integer", "floating"))
    return fused([x1, decay], [x2]), _square_sum(x1, halved=True)


@op(cann="kl_div_v2", namespace="cann", takes=dtypes.FLOATS)
@jit("reduction", "log_target")
def kl_div_v2(
    x: ArrayLike, target: ArrayLike, reduction: str = "mean", log_target: bool = False
) -> Array:
    """The Kullback-Leibler loss `target * (log(target) - x)`, as in PyTorch's `kl_div`.

    A target of 0 adds 0 if `x` is finite. Beside an `x` of `-inf` it gives NaN, as in PyTorch and
    CANN, and so does a `log_target` of `-inf`.

    Args:
        x: The logarithms of the predicted probabilities.
        target: The true probabilities. They broadcast with `x`.
        reduction: "none", "mean", "sum", or "batchmean", which divides the sum by the length of
            the first axis after broadcasting.
        log_target: Whether `target` holds logarithms too.

    Returns:
        A scalar of the promoted dtype, or the terms if `reduction` is "none".

    Error on the CPU: at most 0.501 ULP in half types and float32; 32 in float64. ULPs are measured
    at the same reduction of `target * (abs(log(target)) + abs(x))`. Subnormals may be flushed to
    zero.

    >>> x = jnp.log(jnp.array([0.5, 0.25, 0.25]))
    >>> jaxops.cann.kl_div_v2(x, jnp.array([1.0, 0.0, 0.0]), "sum")
    Array(0.6931472, dtype=float32)
    """
    check_choice("reduction", reduction, *REDUCTIONS)
    check_broadcast(x, target)
    return rounded(formulas.divergence, x, target, reduction=reduction, log_target=bool(log_target))


def _spread(
    x: Any, mean: Any, *epsilon: Array, dim: Dims, keepdim: bool, correction: int, root: bool
) -> Array:
    x, axes = jnp.asarray(x), _axes(jnp.asarray(x), dim)
    check_fits("mean", mean, x.shape)
    if 0 < jnp.ndim(mean) < x.ndim:  # which would broadcast along the wrong axes, unnoticed
        raise ValueError(
            f"`mean` has the shape {jnp.shape(mean)}. Give it the {x.ndim} axes of `x`, as "
            "`keepdims=True` does."
        )
    result = rounded(
        formulas.spread,
        *(x, lax.broadcast_to_rank(jnp.asarray(mean), x.ndim), *epsilon),
        dtype=jnp.result_type(x, mean),
        axes=axes,
        correction=as_size("correction", correction),
        root=bool(root),
    )
    return with_kept_axes(result, axes, keepdim)


@op(cann="reduce_std_with_mean", namespace="cann", takes=dtypes.FLOATS)
@jit_attributes("dim", "unbiased", "keepdim", "invert", "correction")
def reduce_std_with_mean(
    x: ArrayLike,
    mean: ArrayLike,
    dim: Dims = (),
    unbiased: bool = True,
    keepdim: bool = False,
    invert: bool = False,
    epsilon: ArrayLike = 0.001,
    correction: int = 1,
) -> Array:
    """The standard deviation about a given mean, or its reciprocal for a batch norm.

    Args:
        x: An array.
        mean: A scalar, or an array of the rank of `x` that broadcasts to it.
        dim: An axis or a list of them. An empty list means all.
        unbiased: If false, `correction` is 0.
        keepdim: Whether the reduced axes stay, with a length of 1.
        invert: Whether to give `1 / sqrt(variance + epsilon)`.
        epsilon: It counts only with `invert`.
        correction: What is taken from the number of elements before it divides.

    Returns:
        An array of the promoted dtype of `x` and `mean`.

    Error on the CPU: at most 0.501 ULP in half types and float32; 32 in float64. Subnormals may be
    flushed to zero.

    >>> x = jnp.array([[1.0, 5.0], [2.0, 3.0]])
    >>> jaxops.cann.reduce_std_with_mean(x, x.mean(1, keepdims=True), [1], unbiased=False)
    Array([2. , 0.5], dtype=float32)
    """
    guard = [as_scalar("epsilon", of_kind("epsilon", epsilon, "integer", "floating"))] * bool(
        invert
    )
    correction = correction if unbiased else 0
    return _spread(x, mean, *guard, dim=dim, keepdim=keepdim, correction=correction, root=True)


@op(cann="reduce_std_v2_update", namespace="cann", takes=dtypes.FLOATS, operands=("x", "mean"))
@jit_attributes("dim", "if_std", "unbiased", "keepdim", "correction")
def reduce_std_v2_update(
    x: ArrayLike,
    mean: ArrayLike,
    dim: Dims,
    if_std: bool = False,
    unbiased: bool = True,
    keepdim: bool = False,
    correction: int = 1,
) -> Array:
    """The variance about a given mean, or its root.

    Args:
        x: An array.
        mean: A scalar, or an array of the rank of `x` that broadcasts to it.
        dim: An axis or a list of them. An empty list means all.
        if_std: Whether to take the root.
        unbiased: If false, `correction` is 0.
        keepdim: Whether the reduced axes stay, with a length of 1.
        correction: What is taken from the number of elements before it divides.

    Returns:
        An array of the promoted dtype of `x` and `mean`.

    Error on the CPU: at most 0.501 ULP in half types and float32; 32 in float64. Subnormals may be
    flushed to zero.

    >>> jaxops.cann.reduce_std_v2_update(jnp.array([1.0, 3.0, 5.0]), 3.0, [0])
    Array(4., dtype=float32)
    """
    correction = correction if unbiased else 0
    return _spread(x, mean, dim=dim, keepdim=keepdim, correction=correction, root=if_std)


@op(cann="reduce_mean_with_count", namespace="cann", takes=dtypes.FLOATS, operands=("x",))
@jit_attributes("axes", "keep_dims")
def reduce_mean_with_count(
    x: ArrayLike, count: ArrayLike, count_sum: ArrayLike, axes: Dims, keep_dims: bool = False
) -> Array:
    """The sum of `x * count / count_sum`, which merges the means of batches of unequal size.

    Args:
        x: The means of the batches.
        count: Their sizes. It broadcasts to `x`.
        count_sum: The sum of their sizes, likewise.
        axes: An axis or a list of them. An empty list means all.
        keep_dims: Whether the reduced axes stay, with a length of 1.

    Returns:
        An array of the dtype of `x`.

    Error on the CPU: at most 0.501 ULP in half types and float32; 32 in float64. ULPs are measured
    at the sum of the terms' magnitudes. Subnormals may be flushed to zero.

    >>> jaxops.cann.reduce_mean_with_count(jnp.array([1.0, 5.0]), jnp.array([3, 1]), 4, [0])
    Array(2., dtype=float32)
    """
    x, named = jnp.asarray(x), {"count": count, "count_sum": count_sum}
    for name, sizes in named.items():
        check_fits(name, of_kind(name, sizes, "integer", "floating"), x.shape)
    axes = _axes(x, axes)
    result = rounded(formulas.weighted_mean, x, count, count_sum, dtype=x.dtype, axes=axes)
    return with_kept_axes(result, axes, keep_dims)


@op(cann="reduce_log_sum", namespace="cann", takes=dtypes.FLOATS, operands=("x",))
@jit_attributes("axes", "keep_dims", "noop_with_empty_axes")
def reduce_log_sum(
    x: ArrayLike, axes: Dims, keep_dims: bool = False, noop_with_empty_axes: bool = False
) -> Array:
    """The logarithm of the sum over axes. The sum of a half type does not overflow.

    Args:
        x: An array.
        axes: An axis or a list of them. An empty list means all.
        keep_dims: Whether the reduced axes stay, with a length of 1.
        noop_with_empty_axes: Whether an empty list gives `x` itself instead, with no logarithm.

    Returns:
        An array of the dtype of `x`.

    Error on the CPU: at most 0.501 ULP in half types and float32; 32 in float64. ULPs are measured
    at `sum(abs(x)) / sum(x)` if the result is smaller. Subnormals may be flushed to zero.

    >>> jaxops.cann.reduce_log_sum(jnp.full(4, 60000, "float16"), [0])
    Array(12.39, dtype=float16)
    """
    axes = _axes(jnp.asarray(x), axes, noop_with_empty_axes)
    if noop_with_empty_axes and not axes:
        return jnp.asarray(x)
    return with_kept_axes(rounded(formulas.log_sum, x, axes=axes), axes, keep_dims)


@op(cann="logdet", namespace="cann", takes=dtypes.FLOATS + dtypes.COMPLEX)
@jit()
def logdet(x: ArrayLike) -> Array:
    """The logarithm of the determinant, which itself may be out of range.

    Args:
        x: A square matrix, or a batch of them.

    Returns:
        One value of the dtype of `x` for each matrix: `-inf` if it is singular, and NaN if its
        determinant is real and negative.

    Error on the CPU: at most 0.501 ULP in half types and float32; 32 in float64 and complex128; 1
    in complex64. ULPs are measured at the matrix's order times its condition number, if the result
    is smaller. Subnormals may be flushed to zero.

    >>> jaxops.cann.logdet(1e20 * jnp.eye(3))
    Array(138.1551, dtype=float32)
    """
    shape = jnp.shape(x)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ValueError(f"`x` has the shape {shape}. Give a square matrix, or a batch of them.")
    return rounded(formulas.log_determinant, x)
