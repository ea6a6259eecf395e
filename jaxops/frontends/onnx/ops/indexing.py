"""Gathers and scatters, and the ops whose result's shape depends on data."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.frontends.onnx.ops.table import Flag, axis_of, movement, op, scalar
from jaxops.frontends.onnx.values import concrete, convert, is_float, on_device, required

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]


def positions(indices: Any, size: int) -> Any:
    """Indices from the front, in int32 if it will do. A traced one out of range becomes `size`."""
    dtype = np.int32 if size < 2**31 else np.int64
    if (known := concrete(indices)) is not None:
        if (outside := known[(known < -size) | (known >= size)]).size:
            raise IndexError(f"the index {outside[0]} is out of range for an axis of {size}.")
        return np.where(known < 0, known + size, known).astype(dtype)
    indices = jnp.clip(indices, -size - 1, size).astype(dtype)
    return jnp.where(indices < -size, size, jnp.where(indices < 0, indices + size, indices))


def _element_positions(x: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    """Each element keeps its own position on every other axis."""
    axis = axis_of(axis, x.ndim)
    sizes = enumerate(zip(indices.shape, x.shape, strict=False))
    if indices.ndim != x.ndim or any(n > m for i, (n, m) in sizes if i != axis):
        raise ValueError(f"indices of the shape {indices.shape} do not fit data of {x.shape}.")
    grid = list(np.indices(indices.shape, np.int32, sparse=True))
    grid[axis] = positions(indices, x.shape[axis])
    return tuple(grid)


def _tuple_positions(x: Any, indices: Any, batch: int = 0) -> tuple[Any, ...]:
    """The last axis of `indices` holds coordinates, which follow those of the batch."""
    known = concrete(indices)
    indices = indices if known is None else known
    grid = np.indices(indices.shape[:-1], np.int32, sparse=True)[:batch]
    return *grid, *(
        positions(indices[..., i], x.shape[batch + i]) for i in range(indices.shape[-1])
    )


@jax.jit
def _pick(x: Array, where: tuple[Array, ...]) -> Array:
    return x.at[where].get(mode="fill", wrap_negative_indices=False)


@movement("Gather", inspects=(1,))
def gather(x: Any, indices: Any, *, axis: int) -> Array:
    axis = axis_of(axis, x.ndim)
    return jnp.take(on_device(x), positions(indices, x.shape[axis]), axis, mode="fill")


@movement("GatherElements", inspects=(1,))
def gather_elements(x: Any, indices: Any, *, axis: int) -> Array:
    return _pick(on_device(x), _element_positions(x, indices, axis))


@movement("GatherND", inspects=(1,))
def gather_nd(x: Any, indices: Any, *, batch_dims: int = 0) -> Array:
    return _pick(on_device(x), _tuple_positions(x, indices, batch_dims))


@functools.partial(jax.jit, static_argnums=3)
def scatter(x: Array, where: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    place = x.at[where]
    if x.dtype == np.bool_:
        reduction = {"add": "max", "mul": "min"}.get(reduction, reduction)
    method = {"none": "set", "mul": "multiply", "mean": "add"}.get(reduction, reduction)
    result = getattr(place, method)(updates, mode="drop")
    if reduction == "mean":
        counts = jnp.ones_like(x).at[where].add(1, mode="drop")
        result = result / counts if is_float(x.dtype) else result // counts
    # An update that had nowhere to go must not pass unseen.
    lost = [jnp.any(index == size) for index, size in zip(where, x.shape, strict=False)]
    if x.dtype == np.bool_ or not lost:
        return result
    spoilt = jnp.nan if is_float(x.dtype) else jnp.iinfo(x.dtype).max
    return jnp.where(functools.reduce(jnp.logical_or, lost), jnp.array(spoilt, x.dtype), result)


def _scatter(x: Any, where: Sequence[Any], updates: Any, reduction: str) -> Array:
    """Only a reduction computes, and is widened."""
    x, updates = on_device(x), on_device(updates)
    if reduction != "none" and is_float(x.dtype) and x.dtype.itemsize < 4:
        x, updates = convert(x, np.float32), convert(updates, np.float32)
    return scatter(x, tuple(where), updates, reduction)


@movement("ScatterElements", "Scatter", inspects=(1,))
def scatter_elements(
    x: Any, indices: Any, updates: Any, *, axis: int, reduction: Reduction = "none"
) -> Array:
    return _scatter(x, _element_positions(x, indices, axis), updates, reduction)


@movement("ScatterND", inspects=(1,))
def scatter_nd(x: Any, indices: Any, updates: Any, *, reduction: Reduction = "none") -> Array:
    if indices.shape[-1] == 0:  # each update is for the whole array
        first = np.zeros(indices.shape[:-1], np.int32)
        return _scatter(x[None], [first], updates, reduction)[0]
    return _scatter(x, _tuple_positions(x, indices), updates, reduction)


@movement("TensorScatter", inspects=(2,))
def tensor_scatter(
    cache: Any, update: Any, starts: Any = None, *, axis: int, mode: Literal["linear", "circular"]
) -> Array:
    cache, update = (jnp.moveaxis(on_device(x), axis, 1) for x in (cache, update))
    batch, length = cache.shape[:2]
    starts = np.zeros(batch, np.int32) if starts is None else starts
    steps = starts[:, None] + np.arange(update.shape[1], dtype=starts.dtype)
    steps = positions(steps % length if mode == "circular" else steps, length)
    rows = np.arange(batch, dtype=np.int32)[:, None]
    return jnp.moveaxis(_scatter(cache, (rows, steps), update, "none"), 1, axis)


@movement("OneHot", static=(1,), since=11)
def one_hot(indices: Array, depth: Any, values: Array, *, axis: int) -> Array:
    depth, axis = int(scalar(depth)), axis_of(axis, indices.ndim + 1)
    if is_float(indices.dtype):
        indices = convert(indices, np.float32 if indices.dtype.itemsize < 4 else indices.dtype)
    elif indices.dtype.itemsize < 4:
        indices = indices.astype(np.int32)
    least = 0 if indices.dtype.kind == "u" else -depth - 1
    indices = jnp.expand_dims(jnp.clip(indices, least, depth).astype(np.int32), axis)
    classes = jnp.arange(depth, dtype=np.int32).reshape(depth, *[1] * (indices.ndim - axis - 1))
    return jnp.where((indices == classes) | (indices + depth == classes), values[1], values[0])


@op("NonZero", inspects=(0,))
def nonzero(x: Any) -> np.ndarray:
    return np.array(np.nonzero(np.atleast_1d(required(x, "X"))), np.int64)[: x.ndim or None]


@movement("Compress", inspects=(1,))
def compress(x: Any, condition: Any, *, axis: int | None = None) -> Array:
    chosen = np.flatnonzero(required(condition, "condition"))
    return gather(x.reshape(math.prod(x.shape)) if axis is None else x, chosen, axis=axis or 0)


@op("Unique", inspects=(0,))
def unique(x: Any, *, sorted: Flag, axis: int | None = None) -> tuple[Any, ...]:
    _, first, inverse, counts = np.unique(required(x, "X"), True, True, True, axis)
    order = np.arange(first.size) if sorted else np.argsort(first)
    found = gather(x.reshape(x.size) if axis is None else x, first[order], axis=axis or 0)
    return found, first[order], np.argsort(order)[inverse.ravel()], counts[order]
