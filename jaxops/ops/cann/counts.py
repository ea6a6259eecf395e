"""CANN's counts by bin and sums by group."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.reductions.formulas import group_sums
from jaxops.kernels.reductions.sums import total
from jaxops.kernels.sorting.bins import nearest_bin, totals
from jaxops.ops.arguments import as_size, as_static, concrete, gathered, jit
from jaxops.ops.cann.operands import (
    REAL_NUMBERS,
    as_count,
    as_given,
    of_kind,
    result_dtype,
)
from jaxops.ops.dispatch import op


def _as_indices(name: str, x: Any, rank: int | None = None) -> Array:
    x = gathered(of_kind(name, x, "integer"))
    if rank is not None and x.ndim != rank:
        raise ValueError(f"`{name}` has the shape {x.shape}. Give an array of rank {rank}.")
    return x.astype(jnp.int32) if x.dtype.itemsize < 4 else x


def _check_ends(name: str, ends: np.ndarray, length: Any) -> None:
    """For the ends of consecutive groups, which have to cover `length` items."""
    if ends.ndim == 1 and isinstance(length, int):  # another rank is refused later
        bounds = np.append([0], ends)
        if (bounds[1:] < bounds[:-1]).any() or bounds[-1] != length:
            raise ValueError(
                f"by `{name}` the groups end at {ends}. Give ends that never fall, up to {length}."
            )


def _group_of(ends: Array, length: Any) -> Array:
    """For each item, how many groups end at or before it."""
    return jnp.zeros(length, jnp.int32).at[ends].add(1, mode="drop").cumsum()


@op(
    cann="histogram_fixed_width",
    namespace="cann",
    takes=REAL_NUMBERS,
    operands=("x",),
    routed=as_given,
)
def histogram_fixed_width(
    x: ArrayLike, range: Any, nbins: int, dtype: DTypeLike = "int32"
) -> Array:
    """Counts in equal bins, of which the first and last also take what lies beyond them.

    Args:
        x: An array. NaN and infinities are not counted.
        range: The lower edge of the first bin, and the upper edge of the last. From `-inf`, the
            last bin takes all, `-inf` too. Up to `inf`, the first does.
        nbins: The number of bins, which is static under `jit`.
        dtype: The integer dtype of the counts.

    Returns:
        A vector of `nbins` counts.

    Error: exact, for the bin `floor((x - low) * (1 / (high - low)) * nbins)`. As in CANN's kernel,
    each step is rounded to float32 or wider. Integers are divided last, in float64 on the CPU.

    >>> jaxops.cann.histogram_fixed_width(jnp.array([-1.0, 0.0, 1.5, 2.0, 5.0, 15.0]), [0, 5], 5)
    Array([2, 1, 1, 0, 2], dtype=int32)
    """
    ends = of_kind("range", range, "integer", "floating")
    if ends.shape != (2,):
        raise ValueError(f"`range` has the shape {ends.shape}. Give a lower and an upper edge.")
    if (known := concrete(range)) is not None and not known[0] < known[1]:
        raise ValueError(f"the range is {known[0]} to {known[1]}. Give a rising `range`.")
    bins = as_count("nbins", as_static("nbins", nbins), 1)
    return _histogram(x, ends, bins, result_dtype("dtype", dtype, "integer"))


@jit("bins", "dtype")
def _histogram(x: Any, ends: Array, bins: int, dtype: np.dtype) -> Array:
    index = gathered(nearest_bin(x, ends[0], ends[1], bins=bins)).ravel()
    return totals(index, jnp.ones((), dtype), bins, None)


def _by_row(
    rows: Array, values: Array, weights: Any, shape: tuple[Any, Any], binary: bool
) -> Array:
    """The weight of each value in each row. CANN's empty `weights` give the counts their dtype."""
    height, size = shape
    weights = jnp.zeros(0, int) if weights is None else weights
    weights = gathered(of_kind("weights", weights, "integer", "floating", "complex"))
    if weights.size != 0 and weights.shape != values.shape:
        raise ValueError(f"`weights` has the shape {weights.shape}. Give {values.shape}, or None.")
    rows, values = rows.ravel(), values.ravel()
    inside = (values >= 0) & (values < size) & (rows >= 0) & (rows < height)
    bins = jnp.where(inside, rows.astype(int) * size + values.astype(int), height * size)
    counted = binary or weights.size == 0
    found = totals(bins, None if counted else weights.ravel(), height * size, None).reshape(shape)
    return cast(found > 0 if binary else found, weights.dtype)


@op(cann="ragged_bin_count", namespace="cann", takes=dtypes.INTEGERS, operands=("values",))
def ragged_bin_count(
    splits: ArrayLike,
    values: ArrayLike,
    size: int,
    weights: ArrayLike | None = None,
    binary_output: bool = False,
) -> Array:
    """A `bincount` for each row of a ragged array.

    Args:
        splits: Row `i` is `values[splits[i]:splits[i + 1]]`. They rise from 0 to `values.size`.
            Traced ones that do not give a result of zeros.
        values: Integers. Those of `size` or more are not counted. As in CANN, a single negative
            one makes the whole result zero.
        size: The number of bins, which is static under `jit`.
        weights: One for each value. If it is None or empty, each counts 1.
        binary_output: Whether to give 1 for each bin that has a value, whatever the weights.

    Returns:
        An array of the shape `(len(splits) - 1, size)`, in the dtype of `weights` or else `int`.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. That
    is for positive weights. Counts are exact.

    >>> jaxops.cann.ragged_bin_count(jnp.array([0, 3, 4]), jnp.array([1, 1, 2, 0]), 3).tolist()
    [[0, 2, 1], [1, 0, 0]]
    """
    starts = _as_indices("splits", splits, 1)
    if (known := concrete(splits)) is not None:
        if known[:1].tolist() != [0]:
            raise ValueError(f"`splits` is {known}. Start it with 0.")
        _check_ends("splits", known[1:], jnp.size(values))
    size = as_count("size", as_static("size", size))
    return _ragged(starts, values, weights, size, bool(binary_output))


@jit("size", "binary")
def _ragged(splits: Array, values: Any, weights: Any, size: Any, binary: bool) -> Array:
    values, steps = _as_indices("values", values), splits[1:] >= splits[:-1]
    covers = (splits[:1] == 0).all() & steps.all() & (splits[-1:] == values.size).all()
    rows = jnp.where(covers & (values >= 0).all(), _group_of(splits, values.size) - 1, -1)
    return _by_row(rows, values, weights, (steps.size, size), binary)


@op(cann="sparse_bincount", namespace="cann", takes=dtypes.INTEGERS, operands=("values",))
def sparse_bincount(
    indices: ArrayLike,
    values: ArrayLike,
    dense_shape: Any,
    size: int,
    weights: ArrayLike | None = None,
    binary_output: bool = False,
) -> Array:
    """A `bincount` of the values of a sparse vector, or of each row of a sparse array.

    Args:
        indices: The coordinates of each value, in the shape `(len(values), len(dense_shape))`.
        values: A vector of integers. Those that are not from 0 to `size - 1` are not counted.
        dense_shape: The shape of the sparse array, which is static under `jit`.
        size: The number of bins, which is static too.
        weights: One for each value. If it is None or empty, each counts 1.
        binary_output: Whether to give 1 for each bin that has a value, whatever the weights.

    Returns:
        An array of the shape `(size,)` for a vector and else `(dense_shape[0], size)`, in the dtype
        of `weights` or else `int`.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. That
    is for positive weights. Counts are exact.

    >>> indices = jnp.array([[0, 0], [0, 3], [1, 2]])
    >>> jaxops.cann.sparse_bincount(indices, jnp.array([2, 2, 0]), (2, 4), 3).tolist()
    [[0, 0, 2], [1, 0, 0]]
    """
    shape = as_static("dense_shape", dense_shape)
    if not isinstance(shape, tuple) or not shape:
        raise ValueError(f"dense_shape is {shape!r}. Give the length of each axis, as in `[2, 4]`.")
    size = as_count("size", as_static("size", size))
    return _sparse(
        _as_indices("indices", indices), values, weights, shape, size, bool(binary_output)
    )


@jit("shape", "size", "binary")
def _sparse(
    indices: Array, values: Any, weights: Any, shape: Any, size: Any, binary: bool
) -> Array:
    values = _as_indices("values", values, 1)
    if indices.shape != (wanted := (values.size, len(shape))):
        raise ValueError(f"`indices` has the shape {indices.shape}. Give {wanted}.")
    if len(shape) == 1:
        return _by_row(jnp.zeros_like(values), values, weights, (1, size), binary)[0]
    height = as_size("dense_shape[0]", shape[0])
    return _by_row(indices[:, 0], values, weights, (height, size), binary)


@op(cann="grouped_bias_add_grad", namespace="cann", takes=dtypes.FLOATS)
def grouped_bias_add_grad(
    grad_y: ArrayLike, group_idx: ArrayLike | None = None, group_idx_type: int = 0
) -> Array:
    """The sum of each group of rows: the gradient of the biases of a mixture of experts.

    Args:
        grad_y: A matrix whose groups follow one another, or without `group_idx` a stack of them.
        group_idx: An integer for each group. Together the groups take every row.
        group_idx_type: 0 if those are the groups' ends, and 1 if they are their sizes.

    Returns:
        A matrix of the dtype of `grad_y`, with a row for each group.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. ULPs are measured
    at the sum of the terms' magnitudes. Subnormals may be flushed to zero.

    >>> grad = jnp.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    >>> jaxops.cann.grouped_bias_add_grad(grad, jnp.array([2, 2, 3])).tolist()
    [[4.0, 6.0], [0.0, 0.0], [5.0, 6.0]]
    """
    if (kind := as_static("group_idx_type", group_idx_type)) not in (0, 1):
        raise ValueError(f"group_idx_type is {kind!r}. Give 0 for ends, or 1 for sizes.")
    if jnp.ndim(grad_y) != (3 if group_idx is None else 2):
        raise ValueError(
            f"`grad_y` has the shape {jnp.shape(grad_y)}. Give two axes with `group_idx`, and "
            "three without."
        )
    if group_idx is None:
        return _stacked_sums(grad_y)
    groups = _as_indices("group_idx", group_idx, 1)
    if (known := concrete(group_idx)) is not None:
        _check_ends("group_idx", known.cumsum() if kind else known, jnp.shape(grad_y)[0])
    return _grouped_sums(grad_y, groups, bool(kind))


@jax.jit
def _stacked_sums(x: Array) -> Array:
    return cast(total(upcast_half(x), (1,)), x.dtype)


@jit("sizes")
def _grouped_sums(rows: Any, groups: Array, sizes: bool) -> Array:
    index = _group_of(groups.cumsum() if sizes else groups, rows.shape[0])
    return group_sums(gathered(rows), index, count=groups.size, dtype=rows.dtype)
