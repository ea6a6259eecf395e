"""What the kernels along axes share."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.primitives import Kernel, is_single_device, primitive
from jaxops.kernels.fp.bits import from_bits, to_bits
from jaxops.kernels.fp.workarounds import fold_slices

Axes = tuple[int, ...]

SHORT = 8
"""The most terms of a reduction that are written out. XLA's library is slow on so few."""
LARGE = 2**14
"""The size from which a fast path repays the time that it takes to compile."""
MEDIUM = 2**9
"""And from which it does where the careful path takes several times as long."""


def _shifted_axes(axes: Axes, **params: Any) -> dict[str, Any]:
    return {"axes": tuple(axis + 1 for axis in axes), **params}


along_axes = functools.partial(primitive, batched=_shifted_axes)
"""A `primitive` with the keyword `axes`, for which `vmap` is only one more axis."""


def is_large(x: Array) -> bool:
    return is_single_device(x) and x.size >= LARGE


def with_fast_path(
    careful: Kernel, fast: Callable[..., tuple[Any, Array]], least: int = LARGE
) -> Kernel:
    """The form `careful`, by way of `fast`, which gives its result and where that is right.

    An array of fewer than `least` elements is not worth compiling both.
    """

    def form(x: Array, *others: Array, **params: Any) -> Any:
        if not is_single_device(x) or x.size < least:
            return careful(x, *others, **params)
        result, trusted = fast(x, *others, **params)
        return lax.cond(trusted.all(), lambda: result, lambda: careful(x, *others, **params))

    return form


def reduce_max(keys: Array, axes: Axes) -> Array:
    """In a `cpu` form: `keys.max(axes)`, vectorised."""
    if not is_large(keys):
        return keys.max(axes)
    if len(axes) == keys.ndim:
        rows = keys.reshape(-1, 1024) if keys.size % 1024 == 0 else keys.reshape(1, -1)
        return _folded(rows, 1).max()
    return functools.reduce(_folded, axes, keys).max(axes)


def _folded(keys: Array, axis: int, ways: int = 32) -> Array:
    while keys.shape[axis] >= ways and keys.size >= LARGE:
        keys = fold_slices(lax.max, keys, axis, ways)
    return keys


def in_pairs(combine: Callable[[Array, Array], Array], terms: Sequence[Array]) -> Array:
    """As a tree, whose rounding error grows only with its depth."""
    if len(terms) == 1:
        return terms[0]
    half = (len(terms) + 1) // 2
    return combine(in_pairs(combine, terms[:half]), in_pairs(combine, terms[half:]))


def unsigned_zeros(total: Array) -> Array:
    """A sum that is written out, as XLA's own would be: that starts from +0, so is never -0."""
    return jnp.where(total == 0, 0, total)


def terms(x: Array, axes: Axes) -> list[Array]:
    """A slice for each index along the axes."""
    parts = [x]
    for axis in sorted(axes, reverse=True):
        parts = [each for part in parts for each in jnp.unstack(part, axis=axis)]
    return parts


def as_rows(x: Array, axes: Axes) -> Array:
    """With the axes merged into a last one."""
    kept = [n for axis, n in enumerate(x.shape) if axis not in axes]
    return jnp.moveaxis(x, axes, range(len(kept), x.ndim)).reshape(*kept, reduced_size(x, axes))


def from_rows(rows: Array, shape: tuple[int, ...], axes: Axes) -> Array:
    """Undoes `as_rows`."""
    split = rows.reshape((*rows.shape[:-1], *(shape[axis] for axis in axes)))
    return jnp.moveaxis(split, range(rows.ndim - 1, len(shape)), axes)


def from_end(x: Array, axes: Axes) -> Axes:
    """For a kernel `over_leading_axes`, to which `vmap` adds a first axis."""
    return tuple(axis - x.ndim for axis in axes)


def shifted(x: Array, axis: int, first: int) -> Array:
    """Each element one place later along an axis that is not empty, after `first`."""
    padding = [(1, -1, 0) if i == axis % x.ndim else (0, 0, 0) for i in range(x.ndim)]
    return lax.pad(x, jnp.asarray(first, x.dtype), padding)


def is_normal(x: Array) -> Array:
    """Whether a result has stayed in range. The CPU flushes one that would be subnormal."""
    return jnp.isfinite(x) & (x != 0)


def reduced_size(x: Array, axes: Axes) -> Any:
    return math.prod(x.shape[axis] for axis in axes)


def positions(x: Array, axis: int) -> Array:
    """Each element's index along `axis`, in a shape that broadcasts against `x`."""
    shape = [n if i == axis else 1 for i, n in enumerate(x.shape)]
    long = isinstance(x.shape[axis], int) and x.shape[axis] >= 2**31
    return lax.broadcasted_iota(jnp.int64 if long else jnp.int32, shape, axis)


def unit_scale(size: Array) -> tuple[Array, Array]:
    """In a form: a power of two that brings a float32 or float64 near 1, and its inverse."""
    info = jnp.finfo(size.dtype)
    places, bias = int(info.nmant), int(info.maxexp) - 1
    exponent = jnp.clip(to_bits(abs(size)) >> places, 1, 2 * bias - 1)
    down, up = (from_bits(e << places, size.dtype) for e in (2 * bias - exponent, exponent))
    return down, up
