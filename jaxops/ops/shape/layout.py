"""Ops that join, split and rearrange arrays. `jax.numpy` does the moving, and no bit changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike, DTypeLike

from jaxops.core.dtypes import holds
from jaxops.kernels.exact.casts import cast
from jaxops.kernels.exact.moves import move, pad_with_statistic
from jaxops.ops.arguments import (
    as_fill_value,
    as_static,
    canonical_dtype,
    jit,
    ndim_of_shape,
    refuse_keywords,
)
from jaxops.ops.dispatch import op

_COPYING = ("constant", "edge", "wrap", "reflect", "symmetric")
_STATISTICS = ("maximum", "minimum", "mean", "median", "linear_ramp")
Arrays = np.ndarray | Array | Sequence[ArrayLike]


def _rearranged(function: Callable[..., Any], *arrays: Any, **keywords: Any) -> Any:
    return _compiled(function, tuple((k, as_static(k, v)) for k, v in keywords.items()), *arrays)


@jit("function", "keywords")
def _compiled(function: Callable[..., Any], keywords: Any, *arrays: Array) -> Any:
    return move(partial(function, **dict(keywords)), *map(jnp.asarray, arrays))


def _members(arrays: Arrays, *_: Any, **__: Any) -> Sequence[Any]:
    return arrays if isinstance(arrays, list | tuple) else [arrays]


def _joined_route(added: int, dtype: Any, rank: int, given: Mapping[str, Any]) -> tuple[Any, int]:
    """An array that stands for a sequence has one axis more than its members."""
    stacked = not isinstance(given["arrays"], list | tuple)
    return canonical_dtype(given.get("dtype"), dtype or float), rank + added - stacked


@jit("join", "axis", "dtype")
def _joined(join: Callable[..., Array], arrays: Any, axis: int | None, dtype: Any) -> Array:
    members = [jnp.asarray(x) for x in _members(arrays)]
    if not members:
        raise ValueError("the sequence is empty. Give at least one array.")
    common = jnp.result_type(*members) if dtype is None else canonical_dtype(dtype)
    many = isinstance(arrays, list | tuple)
    result = move(
        lambda *xs: join(xs if many else xs[0], axis), *(cast(x, common) for x in members)
    )
    return result if dtype is None else result.astype(dtype)


@op(cann="concat_d", aliases=("concat",), operands=_members, routed=partial(_joined_route, 0))
def concatenate(arrays: Arrays, axis: int | None = 0, dtype: DTypeLike | None = None) -> Array:
    """The arrays end to end along an axis, or flattened if it is None.

    Args:
        arrays: A list or tuple of arrays whose shapes differ only along `axis`. One array stands
            for its slices along the first axis.
        axis: The axis to join along, or None to flatten each array first. It is static under `jit`.
        dtype: The dtype to convert each array to, as `astype` does. None is their promoted dtype.

    Returns:
        One array, whose length along `axis` is the sum of theirs.

    Error: exact.

    >>> jaxops.concatenate([jnp.array([1, 2]), jnp.array([0.5])])
    Array([1. , 2. , 0.5], dtype=float32)
    """
    return _joined(jnp.concatenate, arrays, as_static("axis", axis), dtype)


@op(cann="pack", operands=_members, routed=partial(_joined_route, 1))
def stack(arrays: Arrays, axis: int = 0, out: None = None, dtype: DTypeLike | None = None) -> Array:
    """The arrays, all of one shape, along a new axis.

    Args:
        arrays: A list or tuple of arrays. One array stands for its slices along the first axis.
        axis: Where the new axis goes in the result. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        dtype: The dtype to convert each array to, as `astype` does. None is their promoted dtype.

    Returns:
        One array, whose new axis has the length `len(arrays)`.

    Error: exact.

    >>> jaxops.stack([jnp.array([1, 2]), jnp.array([3, 4])], axis=1)
    Array([[1, 3],
           [2, 4]], dtype=int32)
    """
    refuse_keywords(out=out)
    return _joined(jnp.stack, arrays, as_static("axis", axis), dtype)


@op(cann="split_v", operands=("ary",))
def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """`ary` in equal parts along an axis, or in the parts between given indices.

    Args:
        ary: The array to split.
        indices_or_sections: The number of parts, which must divide the axis, or the ascending
            indices at which each later part starts. An index may count from the end, or lie past
            it. It is static under `jit`.
        axis: The axis to split along.

    Returns:
        A list of the parts, in order.

    Error: exact.

    >>> jaxops.split(jnp.arange(4), [-1])
    [Array([0, 1, 2], dtype=int32), Array([3], dtype=int32)]
    """
    return _rearranged(_split, ary, indices_or_sections=indices_or_sections, axis=axis)


def _split(x: Array, indices_or_sections: Any, axis: int) -> list[Array]:
    cuts = indices_or_sections
    if not -x.ndim <= axis < x.ndim:
        raise np.exceptions.AxisError(
            f"split: there is no axis {axis} in the shape {x.shape}. Choose one that it has."
        )
    size = x.shape[axis]
    if isinstance(cuts, int) and cuts < 1:
        raise ValueError(f"cannot make {cuts} parts. Ask for at least one.")
    if isinstance(cuts, tuple) and isinstance(size, int):
        cuts = tuple(slice(cut).indices(size)[1] for cut in cuts)
    return jnp.split(x, cuts, axis)


@op(cann="transpose", aliases=("permute_dims",))
def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """`a` with its axes in the order given, or reversed.

    Args:
        a: The array to transpose.
        axes: For each axis of the result, the axis of `a` that it is. None reverses them.

    Returns:
        An array of the same elements and dtype.

    Error: exact.

    >>> jaxops.transpose(jnp.zeros((1, 2, 3)), (2, 0, 1)).shape
    (3, 1, 2)
    """
    return _rearranged(jnp.transpose, a, axes=axes)


@op(
    cann="broadcast_to",
    operands=("array",),
    routed=lambda dtype, rank, given: (dtype, max(rank, ndim_of_shape(given["shape"]))),
)
def broadcast_to(array: ArrayLike, shape: Any, *, out_sharding: Any = None) -> Array:
    """`array` repeated along new leading axes, and along those of length 1.

    Args:
        array: An array or a scalar.
        shape: The shape of the result, or the length of a vector. It is static under `jit`.
        out_sharding: The sharding of the result, on a mesh with explicit axes.

    Returns:
        An array of that shape, in the dtype of `array`.

    Error: exact.

    >>> jaxops.broadcast_to(jnp.array([1, 2]), (2, 2))
    Array([[1, 2],
           [1, 2]], dtype=int32)
    """
    result = _rearranged(jnp.broadcast_to, array, shape=shape)
    return result if out_sharding is None else jax.sharding.reshard(result, out_sharding)


@op(
    cann="tile",
    operands=("A",),
    routed=lambda dtype, rank, given: (dtype, max(rank, ndim_of_shape(given["reps"]))),
)
def tile(A: ArrayLike, reps: Any) -> Array:
    """Copies of `A` side by side, a number of them along each of the last axes.

    Args:
        A: The array to repeat.
        reps: The number of copies along the last axis, or one number for each of the last axes.
            More numbers than axes add leading axes. It is static under `jit`.

    Returns:
        An array of the dtype of `A`.

    Error: exact.

    >>> jaxops.tile(jnp.array([1, 2]), 2)
    Array([1, 2, 1, 2], dtype=int32)
    """
    return _rearranged(jnp.tile, A, reps=reps)


@op(cann="pad_v3", operands=("array",))
def pad(
    array: ArrayLike, pad_width: Any, mode: str | Callable[..., Any] = "constant", **kwargs: Any
) -> Array:
    """`array` with a border, in any of the modes of `jax.numpy.pad`.

    Args:
        array: The array to pad.
        pad_width: How many elements to add: one number, a `(before, after)` pair, or a pair for
            each axis. It is static under `jit`.
        mode: "constant", "edge", "wrap", "reflect", "symmetric", "maximum", "minimum", "mean",
            "median", "linear_ramp", "empty", or a function that pads one vector.
        **kwargs: The mode's own keywords: `constant_values`, `stat_length`, `end_values` or
            `reflect_type`.

    Returns:
        A larger array of the same dtype.

    Error: exact. The exceptions are "mean", "median", "linear_ramp" and odd reflection, which are
    plain arithmetic and may flush subnormals.

    >>> jaxops.pad(jnp.array([1, 2, 3]), (2, 1), "reflect")
    Array([3, 2, 1, 2, 3, 2], dtype=int32)
    """
    if mode == "constant" and kwargs.keys() == {"constant_values"}:
        value = as_fill_value(kwargs["constant_values"], jnp.result_type(array))
        return _rearranged(_pad_with, array, value, pad_width=pad_width)
    if mode in _STATISTICS and not any(isinstance(x, Tracer) for x in jax.tree.leaves(kwargs)):
        keywords = tuple((name, as_static(name, value)) for name, value in kwargs.items())
        return _pad_with_statistic(array, as_static("pad_width", pad_width), mode, keywords)
    if mode in _COPYING and kwargs.get("reflect_type") != "odd":
        return _rearranged(jnp.pad, array, pad_width=pad_width, mode=mode, **kwargs)
    return jnp.pad(array, pad_width, mode, **kwargs)


def _pad_with(x: Array, value: Array, pad_width: Any) -> Array:
    return jnp.pad(x, pad_width, constant_values=value)


@jit("pad_width", "mode", "keywords")
def _pad_with_statistic(x: ArrayLike, pad_width: Any, mode: str, keywords: Any) -> Array:
    return pad_with_statistic(x, pad_width=pad_width, mode=mode, keywords=keywords)


@op(cann="roll", operands=("a",))
def roll(a: ArrayLike, shift: Any, axis: int | Sequence[int] | None = None) -> Array:
    """`a` shifted in a circle along some axes, or as if it were flat. The shift may be traced.

    Args:
        a: The array to shift.
        shift: The number of places towards higher indices, or one number for each axis in `axis`.
        axis: The axis or axes to shift along, or None for the flattened array. It is static under
            `jit`.

    Returns:
        An array of the shape and dtype of `a`.

    Error: exact.

    >>> jaxops.roll(jnp.array([1, 2, 3]), 1)
    Array([3, 1, 2], dtype=int32)
    """
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(shift)):
        return _roll_by_array(a, shift, as_static("axis", axis))
    return _rearranged(jnp.roll, a, shift=shift, axis=axis)


@jit("axis")
def _roll_by_array(x: ArrayLike, shift: Any, axis: Any) -> Array:
    x, shift = jnp.asarray(x), jnp.asarray(shift)
    if shift.dtype.kind in "iu" and not holds(np.dtype(np.int32), shift.dtype):  # JAX would wrap it
        sizes = x.size if axis is None else jax.tree.map(lambda i: jnp.size(x, i), axis)
        shift = shift % jnp.maximum(jnp.asarray(sizes).astype(shift.dtype), 1)
    return move(partial(jnp.roll, axis=axis), x, shift)


@op(cann="tril")
def tril(m: ArrayLike, k: int = 0) -> Array:
    """`m` with zeros above the `k`-th diagonal of its last two axes.

    Args:
        m: A matrix, or a batch of them in the last two axes.
        k: The diagonal: 0 is the main one, and a positive one is above it. It is static under
            `jit`.

    Returns:
        An array of the shape and dtype of `m`. The diagonal itself is kept.

    Error: exact.

    >>> jaxops.tril(jnp.array([[1, 2], [3, 4]]))
    Array([[1, 0],
           [3, 4]], dtype=int32)
    """
    return _rearranged(jnp.tril, m, k=k)


@op(cann="triu")
def triu(m: ArrayLike, k: int = 0) -> Array:
    """`m` with zeros below the `k`-th diagonal of its last two axes.

    Args:
        m: A matrix, or a batch of them in the last two axes.
        k: The diagonal: 0 is the main one, and a positive one is above it. It is static under
            `jit`.

    Returns:
        An array of the shape and dtype of `m`. The diagonal itself is kept.

    Error: exact.

    >>> jaxops.triu(jnp.array([[1, 2], [3, 4]]))
    Array([[1, 2],
           [0, 4]], dtype=int32)
    """
    return _rearranged(jnp.triu, m, k=k)
