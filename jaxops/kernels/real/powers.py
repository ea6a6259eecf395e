"""Roots and powers."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import clamp, is_tiny, is_zero, reusable, rint, scale_up, to_bits, widen
from jaxops.kernels.pairs import Pair, exact_sum, head
from jaxops.kernels.real.exponential import exp2_coarse, exp_parts, one_plus
from jaxops.kernels.real.logarithmic import log2_single, log_double, log_of_size, log_single
from jaxops.kernels.scaling import BEYOND, is_special, ldexp, product


def sqrt(x: Array) -> Array:
    """The hardware's root is correctly rounded, once it can see a subnormal."""
    tiny = is_tiny(x)
    return jnp.sqrt(jnp.where(tiny, scale_up(x, 54), x)) * jnp.where(tiny, 2.0**-27, 1.0)


def reciprocal_root(x: Array) -> Array:
    """To about 51 bits. XLA would make `1 / sqrt(x)` its own `rsqrt`, which takes twice as long."""
    return 1 / reusable(jnp.sqrt(x))


def rsqrt_single(x: Array) -> Array:
    return reciprocal_root(widen(x))


def rsqrt_double(x: Array) -> Array:
    """An estimate, cut to 26 bits and corrected to second order."""
    small, large = abs(x) < 2.0**-500, abs(x) > 2.0**500
    x = jnp.where(small, scale_up(x, 600), x * jnp.where(large, 2.0**-600, 1.0))
    y = head(reciprocal_root(x))
    square = Pair(y * y) * Pair(x)
    error = (1 - square.hi) - square.lo
    y = jnp.where(is_special(x), y, y + y * error * (0.5 + 0.375 * error))
    return y * jnp.where(small, 2.0**300, jnp.where(large, 2.0**-300, 1.0))


def _signed(size: Array, x: Array, y: Array, less_one: bool = False) -> Array:
    """`x**y`, or `x**(y - 1)`, from the same power of `abs(x)`."""
    whole, negative = rint(y) == y, to_bits(x) < 0
    if y.dtype == x.dtype:  # not widened, so it may be subnormal
        whole &= is_zero(y) | ~is_tiny(y)
    odd = whole & ((rint(y / 2) != y / 2) != less_one)
    undefined = negative & ~whole & ~is_zero(x) & (x > -np.inf)
    return jnp.where(undefined, np.nan, jnp.where(negative & odd, -size, size))


def _size_single(x: Array, y: Array) -> Array:
    """`abs(x)**y` for a float64 `y`. Its logarithm needs 8 more bits than the result."""
    t = y * log2_single(abs(x), fit=c.LOG2_FOR_POW)
    return jnp.where((y == 0) | (abs(x) == 1), 1.0, exp2_coarse(clamp(t, -400.0, 400.0)))


def pow_single(x: Array, y: Array) -> Array:
    return _signed(_size_single(x, widen(y)), x, widen(y))


def pow_by_base_single(x: Array, y: Array) -> Array:
    """`y * x**(y - 1)`."""
    size = _signed(_size_single(x, widen(y) - 1), x, widen(y), less_one=True)
    return jnp.where(is_zero(y), 0.0, widen(y) * size)


def pow_by_exponent_single(x: Array, y: Array) -> Array:
    """`log(x) * x**y`."""
    return jnp.where(is_zero(x), 0.0, log_single(x) * _size_single(x, widen(y)))


def _size_double(x: Array, y: Pair) -> tuple[Array, Array]:
    """`m` and `k` with `abs(x)**y = m * 2**k`."""
    logarithm = log_of_size(x, precise=True).normalised()
    # Beyond 2**70 even the neighbours of 1 overflow, and the product's parts stay finite.
    t = (Pair(clamp(y.hi, -(2.0**70), 2.0**70), y.lo) * logarithm).normalised()
    k, m = exp_parts(t)
    edge = jnp.where(jnp.isinf(x) == (to_bits(y.hi) > 0), BEYOND, -BEYOND)
    size = jnp.where(jnp.isnan(x), x, one_plus(m).rounded())
    one = is_zero(y.hi) | (abs(x) == 1)
    return jnp.where(one, 1.0, size), jnp.where(one, 0, jnp.where(is_special(x), edge, k))


def pow_double(x: Array, y: Array) -> Array:
    return _signed(ldexp(*_size_double(x, Pair(y))), x, y)


def pow_by_base_double(x: Array, y: Array) -> Array:
    exponent = exact_sum(-1.0, y)
    m, k = _size_double(x, Pair(exponent.hi, jnp.where(jnp.isinf(y), 0.0, exponent.lo)))
    return jnp.where(is_zero(y), 0.0, product(y, _signed(m, x, y, less_one=True), k))


def pow_by_exponent_double(x: Array, y: Array) -> Array:
    return jnp.where(is_zero(x), 0.0, product(log_double(x), *_size_double(x, Pair(y))))
