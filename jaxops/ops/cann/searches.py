"""CANN's operators that find, select and reorder elements. Subnormals count in all of them."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.kernels.exact.comparisons import not_equal
from jaxops.kernels.exact.logic import select
from jaxops.kernels.exact.moves import move
from jaxops.kernels.reductions.extrema import position
from jaxops.kernels.sorting.sort import argsort
from jaxops.ops.arguments import TracedError, as_fill_value, as_size, check_broadcast, gathered, jit
from jaxops.ops.cann.operands import (
    REAL_NUMBERS,
    as_scalar,
    jit_attributes,
    of_kind,
    result_dtype,
)
from jaxops.ops.dispatch import op
from jaxops.ops.reductions.arguments import normalize_axis


def _take(x: Array, index: Array, axis: int) -> Array:
    return move(lambda x, index: jnp.take_along_axis(x, index, axis, mode="clip"), x, index)


def _best(x: Any, dimension: int, keep_dims: bool, dtype: Any, least: bool) -> tuple[Array, Array]:
    x, dtype = jnp.asarray(x), result_dtype("indice_dtype", dtype, "integer")
    axis = normalize_axis(x, dimension)
    length = x.shape[axis]
    if length == 0:
        raise ValueError(f"axis {dimension} of the shape {x.shape} is empty. Test the size first.")
    if isinstance(length, int) and length - 1 > jnp.iinfo(dtype).max:
        raise ValueError(f"indice_dtype is {dtype}. Give an integer type that holds {length - 1}.")
    x = gathered(x) if jax.typeof(x).sharding.spec[axis] else x
    index = jnp.expand_dims(position(x, axes=(axis,), least=least), axis)
    found = index.astype(dtype), _take(x, index, axis)
    return found if keep_dims else (found[0].squeeze(axis), found[1].squeeze(axis))


@op(cann="arg_max_with_value", namespace="cann", takes=dtypes.REALS, operands=("x",))
@jit_attributes("dimension", "keep_dims", "indice_dtype")
def arg_max_with_value(
    x: ArrayLike, dimension: int, keep_dims: bool = False, indice_dtype: DTypeLike = "int32"
) -> tuple[Array, Array]:
    """Along an axis, the index of the first NaN or greatest element, and that element.

    Args:
        x: An array.
        dimension: The axis.
        keep_dims: Whether the axis stays, with a length of 1.
        indice_dtype: The dtype of the indices.

    Returns:
        The indices, and then the values: the reverse of PyTorch's order. Of tied elements, only
        the first has a gradient.

    Error: exact.

    >>> jaxops.cann.arg_max_with_value(jnp.array([[1.0, 7.0, 7.0], [9.0, 0.0, 2.0]]), 1)
    (Array([1, 0], dtype=int32), Array([7., 9.], dtype=float32))
    """
    return _best(x, dimension, keep_dims, indice_dtype, least=False)


@op(cann="arg_min_with_value", namespace="cann", takes=dtypes.REALS, operands=("x",))
@jit_attributes("dimension", "keep_dims", "indice_dtype")
def arg_min_with_value(
    x: ArrayLike, dimension: int, keep_dims: bool = False, indice_dtype: DTypeLike = "int32"
) -> tuple[Array, Array]:
    """Along an axis, the index of the first NaN or least element, and that element.

    Args:
        x: An array.
        dimension: The axis.
        keep_dims: Whether the axis stays, with a length of 1.
        indice_dtype: The dtype of the indices.

    Returns:
        The indices, and then the values: the reverse of PyTorch's order. Of tied elements, only
        the first has a gradient.

    Error: exact.

    >>> jaxops.cann.arg_min_with_value(jnp.array([[1.0, 7.0, 1.0], [9.0, 0.0, 2.0]]), 1)
    (Array([0, 1], dtype=int32), Array([1., 0.], dtype=float32))
    """
    return _best(x, dimension, keep_dims, indice_dtype, least=True)


@op(cann="sort_with_index", namespace="cann", takes=REAL_NUMBERS, operands=("x",))
@jit_attributes("axis", "descending", "stable")
def sort_with_index(
    x: ArrayLike, index: ArrayLike, axis: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Array, Array]:
    """Sorts an array, and puts an array of indices in the same order.

    Args:
        x: The values. The zeros are equal, and NaN is the greatest.
        index: Integers, in the shape of `x`.
        axis: The axis to sort along.
        descending: Whether the greatest comes first.
        stable: It changes nothing, since ties always keep their order.

    Returns:
        The sorted values, and their indices.

    Error: exact.

    >>> jaxops.cann.sort_with_index(jnp.array([3.0, 1.0, 2.0]), jnp.array([10, 20, 30]))
    (Array([1., 2., 3.], dtype=float32), Array([20, 30, 10], dtype=int32))
    """
    x, index = jnp.asarray(x), of_kind("index", index, "integer")
    if index.shape != x.shape:
        raise ValueError(f"`index` has the shape {index.shape}. Give that of `x`, {x.shape}.")
    axis = normalize_axis(x, axis)
    order = argsort(x, axis, bool(descending))
    return _take(x, order, axis), _take(index, order, axis)


@op(cann="adjacent_difference", namespace="cann", takes=REAL_NUMBERS)
@jit("y_dtype")
def adjacent_difference(x: ArrayLike, y_dtype: DTypeLike = "int32") -> Array:
    """1 where an element differs from the one before it in row-major order, and else 0.

    Args:
        x: An array. A NaN differs from everything.
        y_dtype: The integer dtype of the result.

    Returns:
        An array of the shape of `x`, whose first element is 0. Its `cumsum` numbers the runs.

    Error: exact.

    >>> jaxops.cann.adjacent_difference(jnp.array([5, 5, 7, 7, 5]))
    Array([0, 0, 1, 0, 1], dtype=int32)
    """
    flat, dtype = gathered(jnp.asarray(x)).ravel(), result_dtype("y_dtype", y_dtype, "integer")
    changes = jnp.concatenate([jnp.zeros_like(flat[:1], bool), not_equal(flat[1:], flat[:-1])])
    return changes.astype(dtype).reshape(jnp.shape(x))


@op(cann="masked_select_v3", namespace="cann", operands=("x",))
def masked_select_v3(
    x: ArrayLike, mask: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = 0
) -> Array:
    """The elements where the mask is true, in row-major order.

    Args:
        x: An array.
        mask: Bools, which broadcast with `x`.
        size: The length of the result, which a traced mask needs. Further elements are left out.
        fill_value: What follows if there are fewer than `size`.

    Returns:
        A vector of the dtype of `x`.

    Error: exact.

    >>> x = jnp.array([[1, 2], [3, 4]])
    >>> jaxops.cann.masked_select_v3(x, x > 1)
    Array([2, 3, 4], dtype=int32)
    >>> jax.jit(lambda x: jaxops.cann.masked_select_v3(x, x > 2, size=3, fill_value=-1))(x)
    Array([ 3,  4, -1], dtype=int32)
    """
    if size is None:
        if isinstance(mask, Tracer):
            raise TracedError("the length depends on `mask`, which is traced. Give `size`.")
        check_broadcast(x, mask)
        shape = np.broadcast_shapes(np.shape(x), np.shape(mask))
        size = int(np.count_nonzero(np.broadcast_to(mask, shape)))
    return _selected(x, mask, as_fill_value(fill_value, jnp.result_type(x)), as_size("size", size))


@jit("size")
def _selected(x: Any, mask: Any, fill: Array, size: Any) -> Array:
    check_broadcast(x, mask)
    operands = gathered(x), gathered(of_kind("mask", mask, "bool"))
    (x, mask), fill = map(jnp.ravel, jnp.broadcast_arrays(*operands)), as_scalar("fill_value", fill)
    if x.size == 0:
        return jnp.broadcast_to(fill, (size,))
    (index,) = jnp.nonzero(mask, size=size)
    return select(jnp.arange(size) < mask.sum(), _take(x, index, 0), fill)
