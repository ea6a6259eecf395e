"""Sums and means, in float32 or wider. No partial result overflows before the whole.

A large array takes XLA's own reduction. If that is not finite, or the array is small or sharded,
the CPU accumulates float32 in float64, and float64 is summed again at a smaller scale.
"""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.fp.workarounds import divide_exactly, sum_from_zero
from jaxops.kernels.reductions.axes import (
    SHORT,
    Axes,
    along_axes,
    from_end,
    in_pairs,
    reduced_size,
    terms,
    unsigned_zeros,
    with_fast_path,
)
from jaxops.kernels.reductions.overflow import finite_multiple


def count(x: Array, axes: Axes, where: Array | None = None) -> Array:
    """How many elements each result has, as a float."""
    dtype = jnp.finfo(x.dtype).dtype
    size = reduced_size(x, axes)
    if where is None:
        return jnp.asarray(float(size) if isinstance(size, int) else size).astype(dtype)
    word = np.int32 if isinstance(size, int) and size < 2**31 else None
    return (where + jnp.zeros_like(x, jnp.int32)).sum(axes, word).astype(dtype)


def masked(x: Array, where: Array | None = None) -> Array:
    return x if where is None else jnp.where(where, x, 0)


def _sum_plain(x: Array, where: Array | None = None, *, axes: Axes, average: bool) -> Array:
    total = masked(x, where).sum(axes)
    return total / count(x, axes, where).astype(x.dtype) if average else total


def _sum_once(x: Array, where: Array | None = None, *, axes: Axes, average: bool) -> Array:
    total = sum_from_zero(masked(x, where), axes)
    return divide_exactly(total, count(x, axes, where)) if average else total


def _sum_scaled(x: Array, *where: Array, **params: Any) -> Array:
    direct, small = (_sum_once(each, *where, **params) for each in (x, x * 2.0**-40))
    return jnp.where(jnp.isfinite(direct), direct, small * 2.0**40)


def _sum_wide(x: Array, *where: Array, **params: Any) -> Array:
    if x.dtype == np.float64:
        return _sum_scaled(x, *where, **params)
    return _sum_once(x.astype(np.float64), *where, **params).astype(x.dtype)


def _sum_fast(x: Array, *where: Array, axes: Axes, average: bool) -> tuple[Array, Array]:
    if reduced_size(x, axes) > SHORT:
        total = _sum_once(x, *where, axes=axes, average=average)
    else:
        total = unsigned_zeros(in_pairs(lax.add, terms(masked(x, *where), axes)))
        total = divide_exactly(total, count(x, axes, *where)) if average else total
    return total, jnp.isfinite(total)


def _by_parts(form: Any, x: Array, *where: Array, **params: Any) -> Array:
    if jnp.iscomplexobj(x):
        return lax.complex(form(x.real, *where, **params), form(x.imag, *where, **params))
    return form(x, *where, **params)


_sum = along_axes(
    "sum",
    _sum_plain,
    exact=partial(_by_parts, _sum_scaled),
    cpu=partial(_by_parts, with_fast_path(_sum_wide, _sum_fast)),
    linear=True,
)


def total(x: Array, axes: Axes, where: Array | None = None) -> Array:
    return _sum(masked(x, where), axes=axes, average=False)


def mean(x: Array, axes: Axes, where: Array | None = None) -> Array:
    return _sum(x, *([] if where is None else [where]), axes=axes, average=True)


def _mean_in(work: type, x: Array, *where: Array, axes: Axes) -> Array:
    return _sum_plain(x.astype(work), *where, axes=axes, average=True).astype(np.float32)


mean_of_integers = along_axes(
    "mean_of_integers", partial(_mean_in, np.float32), cpu=partial(_mean_in, np.float64)
)
"""A float32. Large integers may cancel, so the CPU does not round them to that first."""


_finite_total = finite_multiple(
    "sum", lambda x, axes: jnp.expand_dims(total(x, tuple(i % x.ndim for i in axes)), axes)
)


def finite_total(x: Array, axes: Axes) -> list[Array]:
    """`total * shrink` and `shrink`, as `finite_multiple` gives them, with the axes kept."""
    return _finite_total(jnp.expand_dims(total(x, axes), axes), x, axes=from_end(x, axes))
