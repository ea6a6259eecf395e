"""Division with an integer quotient, and what it leaves over. Every remainder is exact."""

import math
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, elementwise
from jaxops.kernels.exact import comparisons
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.exact.casts import cast, unsigned_abs, upcast_half
from jaxops.kernels.exact.logic import nonzero
from jaxops.kernels.fp.bits import flip_sign, rint, to_bits
from jaxops.kernels.fp.conversions import narrow, widen
from jaxops.kernels.fp.subnormals import headroom, scale_down_where, scale_up_where
from jaxops.kernels.fp.workarounds import clear_last_bit, divide_exactly, prevent_duplication


def _wide_remainder(x: Array, y: Array, *, floored: bool) -> Array:
    """For float32 and narrower: long division in float64, of as many bits a step as stay exact.

    A step takes the nearest multiple of the divisor away, and a rough reciprocal finds it: one that
    is off by one leaves a residue that is still exact.
    """
    info = jnp.finfo(x.dtype)
    digit = 52 - int(info.nmant)
    steps = math.ceil(int(info.maxexp - info.minexp + info.nmant) / digit)
    a, b = (abs(widen(v)) for v in (x, y))
    inverse = clear_last_bit(1 / b)
    rest = a
    for step in reversed(range(steps)):
        scale = 2.0 ** (digit * step)
        rest -= rint(rest * (inverse / scale)) * (b * scale)
    rest = jnp.where(rest < 0, rest + b, rest)
    rest = jnp.where(a < b, a, rest)
    if floored:
        rest = jnp.where(_signs_differ(x, y) & (rest != 0), b - rest, rest)
    return flip_sign(narrow(rest, x.dtype), y if floored else x)


def _wide_quotient(x: Array, y: Array) -> Array:
    """For float32 and narrower, whose float64 quotient is too fine to round across a step."""
    a, b = widen(x), widen(y)
    floor = jnp.floor(divide_exactly(a, b))
    floor = jnp.where(jnp.isinf(b) & _signs_differ(x, y) & (abs(a) > 0), -1, floor)
    floor = jnp.where(jnp.isinf(a) & (b != 0), np.nan, floor)
    return floor.astype(x.dtype) if x.dtype == np.float32 else narrow(floor, x.dtype)


def _signs_differ(x: Array, y: Array) -> Array:
    return (to_bits(x) ^ to_bits(y)) < 0


def _scaled_fmod(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """The backend's remainder and the divisor, both scaled up where that is small, and where."""
    small = abs(y) < float(jnp.finfo(y.dtype).tiny) * 2.0 ** (headroom(y.dtype) // 2)
    divisor = scale_up_where(small, y)

    def reduced(v: Array) -> Array:
        return jnp.where(abs(v) < abs(divisor), v, jnp.fmod(v, divisor))

    # The scaled divisor is a multiple of the true one, and leaves little enough to be scaled too.
    return reduced(scale_up_where(small, reduced(x))), divisor, small


def _native_remainder(x: Array, y: Array, *, floored: bool) -> Array:
    rest, divisor, small = _scaled_fmod(x, y)
    if floored:
        rest = jnp.where(_signs_differ(x, y) & nonzero(rest), rest + divisor, rest)
    return jnp.copysign(scale_down_where(small, rest), y if floored else x)


def _native_quotient(x: Array, y: Array) -> Array:
    """By NumPy's steps, so that even a quotient too large to be exact is NumPy's."""
    rest, divisor, small = _scaled_fmod(x, y)
    dividend = scale_up_where(small, x)
    near = divide_exactly(dividend - rest, divisor) - (_signs_differ(x, y) & nonzero(rest))
    floor = jnp.floor(near)
    floor = abs(floor + (near - floor > 0.5))
    return jnp.where(
        divisor == 0, dividend / divisor, jnp.where(_signs_differ(x, y), -floor, floor)
    )


def _division(
    name: str, plain: Kernel, wide: Kernel, native: Kernel, quotient: Kernel | None = None
) -> Kernel:
    """A remainder is `x - quotient * y`, which gives its derivatives."""

    def in_single(form: Kernel, x: Array, y: Array) -> Array:
        return cast(form(upcast_half(x), upcast_half(y)), x.dtype)

    def cpu(x: Array, y: Array) -> Array:
        x, y = jnp.broadcast_arrays(x, y)
        if x.dtype.itemsize not in (2, 4):
            return in_single(native, x, y)
        return prevent_duplication(wide(x, y), x)

    return elementwise(
        name,
        partial(in_single, plain),
        exact=partial(in_single, native),
        cpu=cpu,
        partials=(lambda _, x, y: (jnp.ones_like(x), -quotient(x, y))) if quotient else None,
    )


def _truncated_quotient(x: Array, y: Array) -> Array:
    size = _floor_divide(comparisons.absolute(x), comparisons.absolute(y))
    return jnp.where(comparisons.sign(x) != comparisons.sign(y), -size, size)


_floor_divide = _division("floor_divide", jnp.floor_divide, _wide_quotient, _native_quotient)
_fmod = _division(
    "fmod",
    jnp.fmod,
    partial(_wide_remainder, floored=False),
    partial(_native_remainder, floored=False),
    _truncated_quotient,
)
_remainder = _division(
    "remainder",
    jnp.remainder,
    partial(_wide_remainder, floored=True),
    partial(_native_remainder, floored=True),
    _floor_divide,
)


# These take operands of one dtype, or integers of two, whose result is then modulo its width.


def floor_divide(x: Array, y: Array) -> Array:
    if jnp.issubdtype(x.dtype, jnp.floating):
        return _floor_divide(x, y)
    if x.dtype == y.dtype:
        return jnp.where(y == 0, 0, jnp.floor_divide(x, y))
    a, b = _magnitudes(x, y)
    return jnp.where(y == 0, 0, jnp.where((x < 0) == (y < 0), a // b, -(a // b + (a % b != 0))))


def truncate_divide(x: Array, y: Array) -> Array:
    """Of floats, the quotient is rounded to float32 or wider before it is truncated."""
    if jnp.issubdtype(x.dtype, jnp.floating):
        return cast(jnp.trunc(divide(upcast_half(x), upcast_half(y))), x.dtype)
    if x.dtype == y.dtype:
        quotient = lax.div(*jnp.broadcast_arrays(x, y))
    else:
        a, b = _magnitudes(x, y)
        quotient = jnp.where((x < 0) == (y < 0), a // b, -(a // b))
    by_zero = ~jnp.zeros_like(quotient)
    if quotient.dtype == np.int64:  # CANN's kernel sets only the low word for these
        by_zero = jnp.where((x >= 0) & (x < jnp.iinfo(np.int64).max), 2**32 - 1, by_zero)
    return jnp.where(y == 0, by_zero, quotient)


def remainder(x: Array, y: Array) -> Array:
    if jnp.issubdtype(x.dtype, jnp.floating):
        return _remainder(x, y)
    if x.dtype == y.dtype:
        return jnp.remainder(x, y)
    a, b = _magnitudes(x, y)
    size = jnp.where((x < 0) == (y < 0), a, b - a % b) % b
    return jnp.where(y < 0, -size, size)


def fmod(x: Array, y: Array) -> Array:
    if jnp.issubdtype(x.dtype, jnp.floating):
        return _fmod(x, y)
    if x.dtype == y.dtype:
        return jnp.fmod(x, y)
    a, b = _magnitudes(x, y)
    return jnp.where(x < 0, -(a % b), a % b)


def gcd(x: Array, y: Array) -> Array:
    return _gcd(*_magnitudes(x, y))


def _magnitudes(x: Array, y: Array) -> tuple[Array, Array]:
    """Both in one unsigned type."""
    return unsigned_abs(x, 8 * y.dtype.itemsize), unsigned_abs(y, 8 * x.dtype.itemsize)


def _stein(a: Array, b: Array) -> Array:
    """Stein's method. Each step halves the sum of two odd numbers, so a step a bit is enough.

    A loop that stopped when all were done would need full-size temporaries, and shards to agree.
    """
    either = a | b
    a, b = _odd_part(jnp.where(a == 0, b, a)), _odd_part(jnp.where(b == 0, a, b))
    for _ in range(jnp.iinfo(a.dtype).bits - 1):
        least, most = jnp.minimum(a, b), jnp.maximum(a, b)
        a, b = least, jnp.where(a == b, a, _odd_part(most - least))
    return a * (either & -either)


def _odd_part(n: Array) -> Array:
    return n >> lax.population_count(~n & (n - 1))


_gcd = elementwise("gcd", jnp.gcd, exact=_stein)
