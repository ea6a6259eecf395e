"""Rounding to whole numbers, and to decimal places."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.arithmetic import over
from jaxops.kernels.bits import (
    FLUSHED,
    cast,
    is_tiny,
    narrow,
    rint,
    scale_up,
    testable,
    to_bits,
    widen,
)
from jaxops.kernels.primitive import elementwise
from jaxops.kernels.remainders import unsigned_size
from jaxops.kernels.subnormals import headroom, nonzero, scale_down


def ceil(x: Array) -> Array:
    whole = jnp.ceil(x)
    if x.dtype not in FLUSHED:
        return whole
    return jnp.where(is_tiny(x) & (to_bits(x) > 0), 1, whole)


def floor(x: Array) -> Array:
    whole = jnp.floor(x)
    if x.dtype not in FLUSHED:
        return whole
    return jnp.where(is_tiny(x) & (to_bits(x) < 0) & nonzero(x), -1, whole)


def trunc(x: Array) -> Array:
    whole = jnp.trunc(testable(x))
    return whole.astype(x.dtype) if x.dtype == jnp.bfloat16 else whole


def round_to(x: Array, decimals: int) -> Array:
    """The nearest multiple of `10**-decimals`, ties to even."""
    if jnp.iscomplexobj(x):
        return lax.complex(round_to(x.real, decimals), round_to(x.imag, decimals))
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x if decimals >= 0 else _round_integer(x, 10**-decimals)
    return _round(x, decimals=decimals) if decimals else rint(x)


def _round_integer(x: Array, step: int) -> Array:
    """A multiple that the type does not hold wraps, as a sum would."""
    if x.dtype == bool:
        return jnp.zeros_like(x)
    size = unsigned_size(x)
    number, limit = size.dtype.type, int(jnp.iinfo(size.dtype).max)
    count, rest = divmod(size, number(step)) if step <= limit else (jnp.zeros_like(size), size)
    half = number(min(step // 2, limit))
    up = (rest > half) | ((rest == half) & (count & 1 == 1))
    rounded = (jnp.where(up, count + 1, count) * number(step & limit)).astype(x.dtype)
    return jnp.where(x < 0, -rounded, rounded)


def _round_in(work: type, x: Array, *, decimals: int) -> Array:
    info = jnp.finfo(x.dtype)
    if 10**decimals > 2 ** int(info.nmant - info.minexp + 2):  # finer than any last place
        return x
    if 10**-decimals > 2 ** int(info.maxexp + 1):
        return jnp.where(jnp.isfinite(x), x * 0, x)
    if x.dtype == np.float64:
        return _round_natively(x, decimals)
    if work == np.float32:
        return cast(_round_natively(cast(x, work), decimals), x.dtype)
    # In float64 the product is exact up to 12 places, and nothing overflows.
    plain = x.dtype == np.float32 and decimals < 37
    wide, unit = x.astype(work) if plain else widen(x), jnp.asarray(10.0 ** abs(decimals))
    rounded = rint(wide * unit) / unit if decimals > 0 else rint(over(wide, unit)) * unit
    return rounded.astype(x.dtype) if plain else narrow(rounded, x.dtype)


def _round_natively(x: Array, decimals: int) -> Array:
    """NumPy's steps, except where they could only add error."""
    info = jnp.finfo(x.dtype)
    if decimals < 0:
        unit = float(10**-decimals)
        count = over(x, jnp.asarray(unit, x.dtype))
        return jnp.where(abs(count) < 2 / info.eps, rint(count) * unit, x)
    # With so many places subnormals count, and the factor would overflow.
    shift = headroom(x.dtype) if 10**decimals > 2 ** int(-info.minexp - 1) else 0
    factor = jnp.asarray(10**decimals / 2**shift, x.dtype)
    count = (scale_up(x, shift) if shift else x) * factor
    rounded = over(rint(count), factor)
    whole = (rint(x) == x) & ~is_tiny(x)
    rounded = scale_down(rounded, shift) if shift else rounded
    return jnp.where((abs(count) < 2 / info.eps) & ~whole, rounded, x)


_round = elementwise(
    "round", 1, cpu=partial(_round_in, np.float64), elsewhere=partial(_round_in, np.float32)
)
