"""`x**y`, for an exponent that has the dtype of `x` or is an integer.

Reduce:   `y * log(abs(x))`, whose rounding the exponential magnifies. So the logarithm has 41 bits
          for float32 and 64 for float64, and an integer exponent is never rounded to `x`'s type.
Rebuild:  the exponential, negated for a negative `x` and an odd `y`.
Constant: an integer up to +-16 that is known when tracing makes a product, and +-1/2 a root.
Special:  as in C: 1 if `y` is zero or `x` is 1, even beside a NaN.
Gradient: every derivative is `x**(y - i)` times a polynomial in `y` and `log(x)`. Each is a kernel,
          since `y - i` may round and the power may overflow where the product does not.
"""

from functools import lru_cache, partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel
from jaxops.kernels.exact.arithmetic import multiply
from jaxops.kernels.exact.logic import nonzero
from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import (
    bits_of,
    clamp,
    flip_sign,
    from_bits,
    is_tiny,
    places,
    rint,
    to_bits,
)
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.double_word import DoubleWord, fast_two_sum, quotient
from jaxops.kernels.fp.exponents import (
    SPECIAL_EXPONENT,
    is_special,
    ldexp_positive,
    scaled_product,
)
from jaxops.kernels.fp.subnormals import headroom, over_tiny, scale_up_where, times_tiny
from jaxops.kernels.fp.workarounds import depends_on, is_zero
from jaxops.kernels.math.complex_parts import Parts, is_origin
from jaxops.kernels.math.derivatives import monomial
from jaxops.kernels.math.exp import exp2_coarse, exp_complex, exp_parts, exp_terms, one_plus
from jaxops.kernels.math.function import Function
from jaxops.kernels.math.log import (
    log,
    log2_single,
    log_abs,
    log_complex,
    log_double,
    log_single,
)
from jaxops.kernels.math.roots import rsqrt, sqrt


def _is_integer(y: Array) -> bool:
    return y.dtype.kind in "iu"


def _split_integer(n: Array) -> tuple[Array, Array]:
    """An even and a small part of one sign. A float holds both, wherever the power is in range."""
    if n.dtype.itemsize < 4:
        return jnp.zeros_like(n), n
    low = jnp.where(abs(n.astype(jnp.float32)) < 2**24, n, lax.rem(n, n.dtype.type(2048)))
    return n - low, low


def _pow_exact(x: Array, y: Array) -> Array:
    if not _is_integer(y) or jnp.iscomplexobj(x):
        return jnp.power(x, y)
    high, low = _split_integer(y)
    return jnp.power(x, high) * jnp.power(x, low)


def _unflushed(y: Array) -> Array:
    """A subnormal exponent as a tiny normal one, which gives the same power of every number."""
    if _is_integer(y):
        return y
    return from_bits(to_bits(y) | jnp.where(is_tiny(y) & ~is_zero(y), 1 << places(y), 0), y.dtype)


def with_sign(magnitude: Array, x: Array, y: Array, minus: int = 0) -> Array:
    """`x**(y - minus)`, from the same power of `abs(x)`."""
    negative, y = to_bits(x) < 0, _unflushed(y)
    if _is_integer(y):
        return jnp.where(negative & (y & 1 != minus % 2), -magnitude, magnitude)
    integer = rint(y) == y
    odd = integer & ((rint(y / 2) != y / 2) != bool(minus % 2))
    undefined = negative & ~integer & ~is_zero(x) & (x > -np.inf)
    # One mask for both, which does not have to wait for the magnitude.
    mask = jnp.where(undefined, np.nan, jnp.where(negative & odd, -0.0, jnp.zeros_like(magnitude)))
    return from_bits(to_bits(magnitude) | to_bits(mask), magnitude.dtype)


def _magnitude_single(x: Array, y: Array) -> Array:
    """`abs(x)**y` for a float64 `y`. Its logarithm needs 8 more bits than the result."""
    t = y * log2_single(abs(x), fit=c.LOG2_FOR_POW)
    return jnp.where((y == 0) | (abs(x) == 1), 1.0, exp2_coarse(clamp(t, -400.0, 400.0)))


def pow_single(x: Array, y: Array) -> Array:
    return with_sign(_magnitude_single(x, _unflushed(y).astype(jnp.float64)), x, y)


def _exponent_double(y: Array) -> DoubleWord:
    if _is_integer(y) and y.dtype.itemsize == 8:
        return fast_two_sum(*map(widen, _split_integer(y)))
    return DoubleWord(widen(y))


def magnitude_double(x: Array, y: DoubleWord) -> tuple[Array, Array]:
    """`m` and `k` with `abs(x)**y = m * 2**k`."""
    logarithm = log_abs(x, precise=True).normalised()
    # Beyond 2**70 even the neighbours of 1 overflow, and the product's parts stay finite.
    t = (DoubleWord(clamp(y.hi, -(2.0**70), 2.0**70), y.lo) * logarithm).normalised()
    k, m = exp_parts(t)
    edge = jnp.where(jnp.isinf(x) == (to_bits(y.hi) > 0), SPECIAL_EXPONENT, -SPECIAL_EXPONENT)
    size = jnp.where(jnp.isnan(x), x, one_plus(m).rounded())
    one = is_zero(y.hi) | (abs(x) == 1)
    return jnp.where(one, 1.0, size), jnp.where(one, 0, jnp.where(is_special(x), edge, k))


def pow_double(x: Array, y: Array) -> Array:
    """`magnitude_double` in fewer steps, since no factor can bring a result back in range."""
    exponent, logarithm = _exponent_double(_unflushed(y)), log_abs(x, precise=True).normalised()
    t = exponent * logarithm
    rough = exponent.hi * jnp.where(
        is_zero(x), -np.inf, jnp.where(abs(x) < np.inf, logarithm.hi, abs(x))
    )
    k, m = exp_terms(t)
    size = ldexp_positive(one_plus(m).rounded(), k)
    size = from_bits(jnp.minimum(to_bits(size), bits_of(np.inf, x)), x.dtype)
    size = jnp.where(rough < -750, 0, jnp.where(rough < 710, size, abs(rough + np.inf)))
    return with_sign(jnp.where((exponent.hi == 0) | (abs(x) == 1), 1.0, size), x, y)


def _small_integer_power(z: Array, p: Array) -> Parts:
    """`z**p` for `abs(p) < 128`. It takes NumPy's steps, which decide the signs of zeros."""
    n, square = abs(p).astype(jnp.int32), z * z
    times_one = lax.complex(z.real - 0 * z.imag, z.imag + 0 * z.real)  # XLA would fold `1 * z`
    total = jnp.where(n & 1 != 0, times_one, 1)
    for bit in range(1, 7):
        total, square = jnp.where(n >> bit & 1 != 0, total * square, total), square * square
    total = jnp.where(p == 1, z, jnp.where(p == 2, z * z, jnp.where(p == 3, z * (z * z), total)))
    a, b = total.real, total.imag
    real, imag = jnp.where(a == 0, flip_sign(0, b), a), jnp.where(b == 0, flip_sign(0, a), -b)
    norm = a * a + b * b
    return jnp.where(p < 0, real / norm, a), jnp.where(p < 0, imag / norm, b)


def pow_complex(x: Array, y: Array, p: Array, q: Array) -> Parts:
    """`exp(w * log(z))`, but as in NumPy a small integer power is a product, which can be exact."""
    size, angle = log_complex(x, y)
    real, imag = exp_complex(p * size - q * angle, p * angle + q * size)

    a, b = _small_integer_power(lax.complex(x, y), p)
    integer = (rint(p) == p) & is_zero(q) & (abs(p) < 100) & (abs(p * size) < 300)
    real, imag = jnp.where(integer, a, real), jnp.where(integer, b, imag)

    zero, one = is_origin(x, y), is_origin(p, q)
    of_zero = jnp.where((to_bits(p) > 0) & ~jnp.isnan(p), 0.0, np.nan)
    real, imag = jnp.where(zero, of_zero, real), jnp.where(zero, of_zero, imag)
    return jnp.where(one, 1.0, real), jnp.where(one, 0.0, imag)


# Derivatives, `i` times by the base and `j` times by the exponent


def _factor(y: Array, logarithm: Array, i: int, j: int) -> Array:
    """The derivative over `x**(y - i)`."""
    if i == 0:
        return logarithm**j
    factor = (y - (i - 1)) * _factor(y, logarithm, i - 1, j)
    return factor + j * _factor(y, logarithm, i - 1, j - 1) if j else factor


def _log_unless_zero(logarithm: Kernel, x: Array) -> Array:
    """A zero base has no derivative by the exponent."""
    return logarithm(jnp.where(nonzero(x), x, 1))


def _derivative_plain(i: int, j: int, x: Array, y: Array) -> Array:
    y = y.astype(x.dtype)
    factor = _factor(y, _log_unless_zero(log, x) if j else jnp.ones_like(x), i, j)
    exponent = jnp.where(factor == 0, 0, y - i)
    if not jnp.iscomplexobj(x):
        return factor * power(x, exponent)
    # Near the ends of the range the power is taken as a square, with the factor in between.
    extreme = abs((exponent * _log_unless_zero(jnp.log, x)).real) > jnp.finfo(x.dtype).maxexp / 2
    part = power(x, jnp.where(extreme, exponent / 2, exponent))
    return jnp.where(extreme, multiply(factor * part, part), factor * part)


def _vanishes(factor: Array, underflows: Array) -> Array:
    """A zero factor outweighs any power, and a power that tends to zero an infinite factor."""
    return (factor == 0) | (underflows & jnp.isinf(factor))


def _derivative_single(i: int, j: int, x: Array, y: Array) -> Array:
    factor = _factor(widen(y), _log_unless_zero(log_single, x), i, j)
    magnitude = _magnitude_single(x, widen(y) - i)
    product = factor * with_sign(magnitude, x, y, i)
    return jnp.where(_vanishes(factor, magnitude < 2.0**-399), 0.0, product)


def _derivative_double(i: int, j: int, x: Array, y: Array) -> Array:
    exponent, wide = _exponent_double(y), widen(y)
    if i:
        exponent = DoubleWord(-float(i)) + exponent
        exponent = DoubleWord(exponent.hi, jnp.where(jnp.isinf(y), 0.0, exponent.lo))
    m, k = magnitude_double(x, exponent)
    if j == 0:  # the factor is proportional to a subnormal `y`
        tiny = is_tiny(wide)
        wide, k = scale_up_where(tiny, wide), k - jnp.where(tiny, headroom(wide.dtype), 0)
    factor = _factor(wide, _log_unless_zero(log_double, x), i, j)
    product = scaled_product(factor, with_sign(m, x, y, i), k)
    return jnp.where(_vanishes(factor, k < -3000), 0.0, product)


def _partials(i: int, j: int, _: Array, x: Array, y: Array) -> list[Array | None]:
    return [_derivative(i + 1, j)(x, y), None if _is_integer(y) else _derivative(i, j + 1)(x, y)]


@lru_cache(maxsize=256)
def _derivative(i: int, j: int) -> Function:
    return Function(
        name=f"pow_derivative_{i}_{j}",
        plain=partial(_derivative_plain, i, j),
        single=partial(_derivative_single, i, j),
        double=partial(_derivative_double, i, j),
        partials=partial(_partials, i, j),
    )


power = Function(
    name="pow",
    plain=jnp.power,
    exact=_pow_exact,
    single=pow_single,
    double=pow_double,
    complex=pow_complex,
    partials=partial(_partials, 0, 0),
    writes_subnormals=True,
)


# Constant exponents


def constant_power(x: Array, exponent: float) -> Array:
    """`power(x, exponent)` of real floats, for one of `CONSTANT_EXPONENTS`."""
    return _constant_power(exponent)(x)


def _short_product(n: int, x: Array) -> Array:
    """`x**2` or `x**3`, which takes two roundings at most."""
    least = jnp.finfo(x.dtype).minexp
    shift = -(least // n)  # which lifts a subnormal result to about 1
    y, lifted = lax.integer_pow(x, n), lax.integer_pow(abs(x) * 2.0**shift, n)
    subnormal = times_tiny(lifted * 2.0 ** (-least - shift * n))
    return jnp.where(abs(y) < 2.0**least, subnormal if n == 2 else flip_sign(subnormal, x), y)


def _reciprocal(x: Array) -> Array:
    """With one division, of which either side is scaled where the other is subnormal."""
    limit, tiny = 2.0 ** -jnp.finfo(x.dtype).minexp, is_tiny(x)
    huge = abs(x) > limit
    y = jnp.where(tiny | huge, limit, jnp.ones_like(x)) / jnp.where(tiny, over_tiny(x), abs(x))
    return flip_sign(jnp.where(huge, times_tiny(y), y), x)


def _long_product(n: int, x: Array) -> Array:
    """`x**n` by squaring in double words. `x` is moved towards 1, to keep each in range."""
    shift, small, edge = -(-80 // abs(n)), abs(x) < 1, 2.0 ** (1076 / abs(n))
    size = clamp(abs(x), 1 / edge, edge) * jnp.where(small, 2.0**shift, 2.0**-shift)
    total = base = DoubleWord(size)
    for digit in f"{abs(n):b}"[1:]:
        total = total * total * base if digit == "1" else total * total
    y = (total if n > 0 else quotient(DoubleWord(1.0), total)).rounded()
    shift *= abs(n)
    y = jnp.where(small == (n > 0), ldexp_positive(y, jnp.int64(-shift)), y * 2.0**shift)
    y = jnp.where(jnp.isnan(x), x, y)
    return flip_sign(y, x) if n % 2 else y


def _half_power(root: Kernel, x: Array) -> Array:
    """Unlike a root, it takes -0 and -inf for their magnitudes."""
    return root(jnp.where(is_zero(x) | (x == -np.inf), abs(x), x))


@lru_cache(maxsize=64, typed=True)
def _constant_power(exponent: float) -> Function:
    n = int(exponent)

    def beside(x: Array) -> tuple[Array, Array]:
        return x, jnp.full_like(x, exponent)

    def single(x: Array) -> Array:
        if n != exponent:
            return _half_power(sqrt if exponent > 0 else rsqrt, x)
        if n in (0, 1):
            return x if n else jnp.where(depends_on(x), 1, x)
        if n in (2, -1):
            return _short_product(n, x) if n > 0 else _reciprocal(x)
        return lax.integer_pow(x.astype(jnp.float64), n)

    def double(x: Array) -> Array:
        if n != exponent or -1 <= n <= 2:
            return single(x)
        return _short_product(n, x) if n == 3 else _long_product(n, x)

    def partials(_: Array, x: Array) -> list[Array]:
        short = n == exponent and -4 <= n <= 6 and n not in (0, 1)  # each factor rounds
        return [monomial(n, (x, n - 1)) if short else _derivative(1, 0)(*beside(x))]

    return Function(
        name=f"pow_{exponent}",
        plain=lambda x: jnp.power(x, exponent),
        single=single,
        double=double,
        partials=partials,
        writes_subnormals=True,
    )


CONSTANT_EXPONENTS = frozenset({*range(-16, 17), -0.5, 0.5})


def integer_power(x: Array, n: Array) -> Array:
    """`x**n` of integers by squaring, wrapping round. A negative power is truncated."""
    total, square = jnp.ones_like(x), x
    for mask in n.dtype.type(1) << np.arange(jnp.iinfo(n.dtype).bits, dtype=n.dtype):
        total, square = jnp.where(n & mask != 0, total * square, total), square * square
    return jnp.where((n < 0) & (abs(x) != 1), 0, total)
