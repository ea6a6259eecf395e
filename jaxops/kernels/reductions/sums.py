"""Sums, means and products, in float32 or wider. No partial result overflows before the whole.

A large array takes XLA's own reduction. If that is not finite, or the array is small or sharded,
the CPU accumulates float32 in float64, and float64 is summed again at a smaller scale.
"""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.fp.exponents import frexp, ldexp
from jaxops.kernels.fp.workarounds import divide_exactly, sum_from_zero
from jaxops.kernels.reductions.axes import (
    SHORT,
    Axes,
    along_axes,
    in_pairs,
    reduced_size,
    terms,
    unsigned_zeros,
    with_fast_path,
)


def count(x: Array, axes: Axes, where: Array | None = None) -> Array:
    """How many elements each result has, as a float."""
    dtype = jnp.finfo(x.dtype).dtype
    if where is None:
        size = reduced_size(x, axes)
        return jnp.asarray(float(size) if isinstance(size, int) else size).astype(dtype)
    return (where + jnp.zeros_like(x, jnp.int32)).sum(axes).astype(dtype)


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


def _product_wide(x: Array, *, axes: Axes) -> Array:
    """The significands are multiplied, up to 512 at a time, and the exponents are added."""
    if jnp.iscomplexobj(x) or not isinstance(x.size, int):
        return x.astype(jnp.promote_types(x.dtype, np.float64)).prod(axes).astype(x.dtype)
    kept = [n for axis, n in enumerate(x.shape) if axis not in axes]
    last = range(len(kept), x.ndim)
    wide = jnp.moveaxis(x, axes, last).reshape(*kept, reduced_size(x, axes)).astype(np.float64)
    exponent = jnp.zeros(kept, np.int64)
    while True:
        significands, exponents = frexp(wide)
        exponent += exponents.sum(-1)
        if wide.shape[-1] <= 512:
            return ldexp(significands.prod(-1), exponent).astype(x.dtype)
        blocks = -(-wide.shape[-1] // 512)
        padding = [(0, 0)] * len(kept) + [(0, 512 * blocks - wide.shape[-1])]
        wide = (
            jnp.pad(significands, padding, constant_values=1).reshape(*kept, blocks, 512).prod(-1)
        )


def _product_fast(x: Array, *, axes: Axes) -> tuple[Array, Array]:
    """An infinity or a zero would have lasted to the end."""
    result = x.prod(axes)
    return result, jnp.isfinite(result) & (result != 0)


product = along_axes(
    "prod", lambda x, axes: x.prod(axes), cpu=with_fast_path(_product_wide, _product_fast)
)
