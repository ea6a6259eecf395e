"""Vector norms in float32 or wider, which do not overflow or underflow before their results do.

The plain sum of squares serves wherever it is finite and well above the subnormals. Otherwise the
CPU squares float32 in float64, and anything else is scaled to about 1 first.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.fp.scaled import in_double, real_parts
from jaxops.kernels.reductions.axes import (
    MEDIUM,
    Axes,
    along_axes,
    from_end,
    is_normal,
    unit_scale,
    with_fast_path,
)
from jaxops.kernels.reductions.overflow import finite_multiple
from jaxops.kernels.reductions.sums import count


def raised(x: Array, p: float) -> Array:
    if p == 0.5:
        return jnp.sqrt(x)
    return lax.integer_pow(x, int(p)) if p == int(p) and abs(p) <= 8 else x**p


def _powers(x: Array, p: float) -> Array:
    first, *second = real_parts(x)
    return sum((y * y for y in second), first * first) if p == 2 else raised(abs(x), p)


def _plain(x: Array, *, axes: Axes, p: float) -> Array:
    return raised(_powers(x, p).sum(axes), 1 / p)


def _scaled(x: Array, *, axes: Axes, p: float) -> Array:
    if abs(p) < 1 or x.size == 0:  # such powers are nearer to 1 than the elements are
        return _plain(x, axes=axes, p=p)
    if p == 2:  # a sum is quicker to find than a maximum, and a power of two rounds nothing
        down, up = unit_scale(jnp.asarray(sum(abs(part).sum(axes) for part in real_parts(x))))
        squares = [jnp.square(part * jnp.expand_dims(down, axes)) for part in real_parts(x)]
        return jnp.sqrt(sum(squares[1:], squares[0]).sum(axes)) * up
    size = abs(x).max(axes) if p > 0 else abs(x).min(axes)
    ratios = divide(abs(x), jnp.expand_dims(size, axes))
    special = jnp.where(jnp.isnan(x).any(axes), np.nan, size)  # a maximum may lose a NaN
    return jnp.where(is_normal(size), size * _plain(ratios, axes=axes, p=p), special)


def _careful(x: Array, *, axes: Axes, p: float) -> Array:
    fits = x.real.dtype == np.float32 and abs(p) <= 6
    return (_plain if fits else _scaled)(in_double(x), axes=axes, p=p).astype(x.real.dtype)


def _fast(x: Array, *, axes: Axes, p: float) -> tuple[Array, Array]:
    info, total = jnp.finfo(x.dtype), _powers(x, p).sum(axes)
    least = float(info.tiny / info.eps) * count(x, axes)
    return raised(total, 1 / p), (least < total) & (total < np.inf)


def partials(x: Array, length: Array, p: float) -> Array:
    """The derivative of a norm by each element. It is zero at a corner, as in PyTorch and CANN."""
    if p == 1:
        return jnp.sign(x)
    if p == math.inf:
        return jnp.where(abs(x) == length, jnp.sign(x), 0)
    if p == 2:
        length = jnp.where(length == 0, np.inf, length)
        shares = [divide(part, length) for part in real_parts(x)]
        return lax.complex(shares[0], -shares[1]) if jnp.iscomplexobj(x) else shares[0]
    flat = (x == 0) | (length == 0)
    size, length = jnp.where(flat, 1, abs(x)), jnp.where(flat, 1, length)
    if abs(p - 1) < 1:  # the ratio may underflow where its power does not
        slope = divide(raised(size, p - 1), raised(length, p - 1))
    else:
        slope = raised(divide(size, length) if p > 0 else divide(length, size), abs(p - 1))
    return jnp.where(flat, 0, jnp.sign(x) * slope)


def _jvp(operands: Any, tangents: Any, *, axes: Axes, p: float) -> tuple[Array, Array]:
    (x,), (dx,) = operands, tangents
    result = norm(x, axes=axes, p=p)
    length, shrink = _finite_norm(jnp.expand_dims(result, axes), x, axes=from_end(x, axes), p=p)
    return result, (partials(x * shrink, length, p) * dx).real.sum(axes)


_finite_norm = finite_multiple(
    "norm", lambda x, axes, p: jnp.expand_dims(_careful(x, axes=axes, p=p), axes)
)
norm = along_axes(
    "norm", _plain, exact=_scaled, cpu=with_fast_path(_careful, _fast, MEDIUM), jvp=_jvp
)
"""For a finite `p` other than 0. Unless that is 2, the elements are real."""
