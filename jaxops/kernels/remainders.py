"""Division with a whole quotient, and what it leaves over. Every remainder is exact."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels import ordering
from jaxops.kernels.arithmetic import over
from jaxops.kernels.bits import (
    cast,
    flip_sign,
    from_bits,
    magnitude_bits,
    narrow,
    rint,
    to_bits,
    widen,
)
from jaxops.kernels.primitive import Kernel, elementwise
from jaxops.kernels.subnormals import headroom, lift, lower, nonzero


def _wide_remainder(x: Array, y: Array, *, floored: bool) -> Array:
    """For float32 and narrower: long division in float64, of as many bits a step as stay exact.

    A step takes the nearest multiple of the divisor away, and a rough reciprocal finds it: one that
    is off by one leaves a residue that is still exact.
    """
    info = jnp.finfo(x.dtype)
    digit = 52 - int(info.nmant)
    steps = math.ceil(int(info.maxexp - info.minexp + info.nmant) / digit)
    a, b = (abs(widen(v)) for v in (x, y))
    inverse = from_bits(magnitude_bits(1 / b), np.float64)  # a division can have only one user
    rest = a
    for step in reversed(range(steps)):
        scale = 2.0 ** (digit * step)
        rest -= rint(rest * (inverse / scale)) * (b * scale)
    rest = jnp.where(rest < 0, rest + b, rest)
    rest = jnp.where(a < b, a, rest)
    if floored:
        rest = jnp.where(_opposed(x, y) & (rest != 0), b - rest, rest)
    return flip_sign(narrow(rest, x.dtype), y if floored else x)


def _wide_quotient(x: Array, y: Array) -> Array:
    """For float32 and narrower, whose float64 quotient is too fine to round across a step."""
    a, b = widen(x), widen(y)
    whole = jnp.floor(over(a, b))
    whole = jnp.where(jnp.isinf(b) & _opposed(x, y) & (abs(a) > 0), -1, whole)
    whole = jnp.where(jnp.isinf(a) & (b != 0), np.nan, whole)
    return whole.astype(x.dtype) if x.dtype == np.float32 else narrow(whole, x.dtype)


def _opposed(x: Array, y: Array) -> Array:
    return (to_bits(x) ^ to_bits(y)) < 0


def _lifted_fmod(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """The backend's own remainder and the divisor, both lifted where that is small, and where."""
    small = abs(y) < float(jnp.finfo(y.dtype).tiny) * 2.0 ** (headroom(y.dtype) // 2)
    divisor = lift(small, y)

    def reduced(v: Array) -> Array:
        return jnp.where(abs(v) < abs(divisor), v, jnp.fmod(v, divisor))

    # The lifted divisor is a multiple of the true one, and leaves little enough to be lifted too.
    return reduced(lift(small, reduced(x))), divisor, small


def _native_remainder(x: Array, y: Array, *, floored: bool) -> Array:
    rest, divisor, small = _lifted_fmod(x, y)
    if floored:
        rest = jnp.where(_opposed(x, y) & nonzero(rest), rest + divisor, rest)
    return jnp.copysign(lower(small, rest), y if floored else x)


def _native_quotient(x: Array, y: Array) -> Array:
    """By NumPy's steps, so that even a quotient too large to be exact is NumPy's."""
    rest, divisor, small = _lifted_fmod(x, y)
    dividend = lift(small, x)
    near = over(dividend - rest, divisor) - (_opposed(x, y) & nonzero(rest))
    whole = jnp.floor(near)
    whole = abs(whole + (near - whole > 0.5))
    return jnp.where(divisor == 0, dividend / divisor, jnp.where(_opposed(x, y), -whole, whole))


def _division(name: str, wide: Kernel, native: Kernel, quotient: Kernel | None = None) -> Kernel:
    """A remainder is `x - quotient * y`, which gives its derivatives."""

    def elsewhere(x: Array, y: Array, **keywords: bool) -> Array:
        work = x.dtype if x.dtype.itemsize >= 4 else np.float32
        return cast(native(cast(x, work), cast(y, work), **keywords), x.dtype)

    def cpu(x: Array, y: Array, **keywords: bool) -> Array:
        x, y = jnp.broadcast_arrays(x, y)
        return (wide if x.dtype.itemsize in (2, 4) else elsewhere)(x, y, **keywords)

    partials = (lambda _, x, y: (jnp.ones_like(x), -quotient(x, y))) if quotient else None
    return elementwise(name, 2, cpu=cpu, elsewhere=elsewhere, partials=partials)


def _truncated_quotient(x: Array, y: Array) -> Array:
    size = _floor_divide(ordering.absolute(x), ordering.absolute(y))
    return jnp.where(_opposed(x, y), -size, size)


_floor_divide = _division("floor_divide", _wide_quotient, _native_quotient)
_fmod = _division("fmod", _wide_remainder, _native_remainder, _truncated_quotient)
_remainder = _division("remainder", _wide_remainder, _native_remainder, _floor_divide)


def floor_divide(x: Array, y: Array) -> Array:
    if jnp.issubdtype(x.dtype, jnp.floating):
        return _floor_divide(x, y)
    return jnp.where(y == 0, 0, jnp.floor_divide(x, y))


def remainder(x: Array, y: Array) -> Array:
    floating = jnp.issubdtype(x.dtype, jnp.floating)
    return _remainder(x, y, floored=True) if floating else jnp.remainder(x, y)


def fmod(x: Array, y: Array) -> Array:
    floating = jnp.issubdtype(x.dtype, jnp.floating)
    return _fmod(x, y, floored=False) if floating else jnp.fmod(x, y)


def unsigned_size(x: Array) -> Array:
    """`abs(x)` in the unsigned type of the same width, which holds that of the least integer."""
    return abs(x).astype(f"uint{jnp.iinfo(x.dtype).bits}")


def _gcd(x: Array, y: Array) -> Array:
    """Stein's method. Each step halves the sum of two odd numbers, so a step a bit is enough.

    A loop that stopped when all were done would need whole temporaries, and shards to agree.
    """
    a, b = jnp.broadcast_arrays(unsigned_size(x), unsigned_size(y))
    either = a | b
    a, b = _odd_part(jnp.where(a == 0, b, a)), _odd_part(jnp.where(b == 0, a, b))
    for _ in range(jnp.iinfo(x.dtype).bits - 1):
        least, most = jnp.minimum(a, b), jnp.maximum(a, b)
        a, b = least, jnp.where(a == b, a, _odd_part(most - least))
    return (a * (either & -either)).astype(x.dtype)


def _odd_part(n: Array) -> Array:
    return n >> lax.population_count(~n & (n - 1))


gcd = elementwise("gcd", 2, cpu=_gcd, elsewhere=_gcd)
