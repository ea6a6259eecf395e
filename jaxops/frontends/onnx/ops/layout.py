"""Ops that reshape, join, cut and pad."""

import itertools
import math
from typing import Any, Literal

import jax.numpy as jnp
from jax import Array, lax

from jaxops.frontends.onnx.ops.table import Flag, Ints, axis_of, movement, vector
from jaxops.ops.shape import layout

Order = Literal["DCR", "CRD"]

movement("Identity", compiles=False)(lambda x: x)
movement("Concat")(lambda *xs, axis: layout.concatenate(xs, axis))
movement("Transpose")(lambda x, *, perm=None: layout.transpose(x, perm))


@movement("Reshape", static=(1,))
def reshape(x: Array, shape: Ints, *, allowzero: Flag = 0) -> Array:
    sizes = [x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(vector(shape))]
    if -1 in sizes and 0 in sizes and not allowzero:  # the empty axes that it copies cancel
        sizes[sizes.index(-1)] = math.prod(filter(None, x.shape)) // -math.prod(filter(None, sizes))
    return x.reshape(sizes)


@movement("Flatten")
def flatten(x: Array, *, axis: int) -> Array:
    axis = axis if axis == x.ndim else axis_of(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@movement("Squeeze", static=(1,))
def squeeze(x: Array, axes: Ints | None = None) -> Array:
    return jnp.squeeze(x, None if axes in (None, ()) else axes)


@movement("Unsqueeze", static=(1,))
def unsqueeze(x: Array, axes: Ints) -> Array:
    return jnp.expand_dims(x, axes)


@movement("Expand", static=(1,))
def expand(x: Array, shape: Ints) -> Array:
    return layout.broadcast_to(x, jnp.broadcast_shapes(x.shape, vector(shape)))


@movement("Tile", static=(1,))
def tile(x: Array, repeats: Ints) -> Array:
    if len(vector(repeats)) != x.ndim:
        raise ValueError(f"it has {len(vector(repeats))} repeats for {x.ndim} axes.")
    return layout.tile(x, repeats)


def pieces(x: Array, sizes: Ints, axis: int) -> list[Array]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise ValueError(f"an axis of {x.shape[axis]} cannot be split into {list(sizes)}.")
    return layout.split(x, list(itertools.accumulate(sizes))[:-1], axis) if sizes else []


@movement("Split", static=(1,))
def split(
    x: Array, split: Ints | None = None, *, axis: int, num_outputs: int = 0, outputs: int
) -> tuple[Array, ...]:
    if not split:
        count, length = num_outputs or outputs, x.shape[axis]
        size = -(-length // count) if num_outputs else length // count
        split = [size] * (count - 1) + [length - size * (count - 1) if num_outputs else size]
    if len(split) < outputs:
        raise ValueError(f"it has {outputs} outputs for {len(split)} pieces.")
    return tuple(pieces(x, split, axis))


@movement("Slice", static=(1, 2, 3, 4))
def strided_slice(
    x: Array, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Array:
    starts, ends = vector(starts), vector(ends)
    axes = range(len(starts)) if axes is None else vector(axes)
    steps = [1] * len(starts) if steps is None else vector(steps)
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        axis = axis_of(axis, x.ndim)
        length = x.shape[axis]
        # Unlike Python, ONNX begins at the first element when it steps back from before it.
        taken = range(length)[max(start, -length) : end : step]
        first, last = sorted((taken[0], taken[-1])) if taken else (0, -1)
        x = lax.slice_in_dim(x, first, last + 1, min(abs(step), max(length, 1)), axis)
        x = lax.rev(x, [axis]) if step < 0 else x
    return x


@movement("Pad", static=(1, 3))
def pad(
    x: Array,
    pads: Ints,
    value: Any = None,
    axes: Ints | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"],
) -> Array:
    """A negative width cuts, before anything is added."""
    axes = range(x.ndim) if axes is None else axes
    widths = [(0, 0)] * x.ndim
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[axis_of(axis, x.ndim)] = before, after
    if mode == "constant":
        fill = jnp.asarray(0 if value is None or jnp.size(value) == 0 else value, x.dtype).reshape(
            ()
        )
        if min(pads, default=0) < 0:
            return lax.pad(x, fill, [(*width, 0) for width in widths])
        return layout.pad(x, widths, constant_values=fill) if widths else x
    kept = (slice(-min(a, 0), n + min(b, 0)) for (a, b), n in zip(widths, x.shape, strict=True))
    return layout.pad(x[*kept], [(max(a, 0), max(b, 0)) for a, b in widths], mode)


@movement("Trilu")
def trilu(x: Array, k: Any = None, *, upper: Flag) -> Array:
    rows, columns = x.shape[-2:]
    offset = 0 if k is None else jnp.clip(k.reshape(()), -rows, columns).astype(jnp.int32)
    diagonal = jnp.arange(columns, dtype=jnp.int32) - jnp.arange(rows, dtype=jnp.int32)[:, None]
    return jnp.where(diagonal >= offset if upper else diagonal <= offset, x, jnp.zeros((), x.dtype))


@movement("DepthToSpace")
def depth_to_space(x: Array, *, blocksize: int, mode: Order = "DCR") -> Array:
    (n, c, h, w), b = x.shape, blocksize
    if mode == "DCR":
        x = layout.transpose(x.reshape(n, b, b, c // b**2, h, w), (0, 3, 4, 1, 5, 2))
    else:
        x = layout.transpose(x.reshape(n, c // b**2, b, b, h, w), (0, 1, 4, 2, 5, 3))
    return x.reshape(n, c // b**2, h * b, w * b)


@movement("SpaceToDepth")
def space_to_depth(x: Array, *, blocksize: int, mode: Order = "DCR") -> Array:
    (n, c, h, w), b = x.shape, blocksize
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    x = layout.transpose(x.reshape(n, c, h // b, b, w // b, b), order)
    return x.reshape(n, c * b**2, h // b, w // b)


@movement("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: Flag, time_axis: Flag) -> Array:
    x = jnp.moveaxis(x, (time_axis, batch_axis), (0, 1))
    time, lengths = jnp.arange(x.shape[0], dtype=jnp.int32)[:, None], lengths.astype(jnp.int32)
    source = jnp.where(time < lengths, lengths - 1 - time, time)
    x = jnp.take_along_axis(x, source.reshape(source.shape + (1,) * (x.ndim - 2)), 0)
    return jnp.moveaxis(x, (0, 1), (time_axis, batch_axis))
