"""The exponential and the hyperbolic functions.

All reduce `x` to `k*log(2) + r`, and approximate `expm1(r)` so that small results stay accurate.
"""

import jax.numpy as jnp
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import clamp, flip_sign, low_bits, rint
from jaxops.kernels.pairs import Pair, exact_sum, ordered_sum
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.scaling import ldexp, power_of_two, whole


def exp2_coarse(t: Array, minus: float = 0.0) -> Array:
    """`2**t - minus` to 32 bits, for a float64 within 1000 of zero."""
    k = rint(t)
    scale, r = power_of_two(low_bits(k)), t - k
    return (scale - minus) + scale * r * polynomial(r, c.EXP2_SINGLE)


def _in_octaves(x: Array) -> Array:
    return clamp(x, -110.0, 110.0).astype(jnp.float64) * c.LOG2_E[0]


def exp_single(x: Array) -> Array:
    return exp2_coarse(_in_octaves(x))


def expm1_single(x: Array) -> Array:
    return exp2_coarse(_in_octaves(x), minus=1.0)


def _hyperbolic_single(x: Array, sign: int) -> Array:
    """`(exp(x) + sign * exp(-x)) / 2`. The even and odd terms of one fit serve both."""
    t = _in_octaves(x)
    k = rint(t)
    r, up, down = t - k, power_of_two(low_bits(k) - 1), power_of_two(-1 - low_bits(k))
    even = polynomial(r * r, (1.0, *c.EXP2_SINGLE[1::2]))
    odd = r * polynomial(r * r, c.EXP2_SINGLE[::2])
    return (up + sign * down) * even + (up - sign * down) * odd


def sinh_single(x: Array) -> Array:
    return _hyperbolic_single(x, -1)


def cosh_single(x: Array) -> Array:
    return _hyperbolic_single(x, 1)


def tanh_single(x: Array) -> Array:
    x = clamp(x, -9.1, 9.1).astype(jnp.float64)  # where float32 has rounded to 1
    return x * polynomial(x * x, c.TANH_SINGLE[0]) / polynomial(x * x, c.TANH_SINGLE[1])


def exp_parts(x: Pair) -> tuple[Array, Pair]:
    """`k` and `m` with `exp(x) = 2**k * (1 + m)`. Past 2,300 no factor brings it back in range."""
    inside = abs(x.hi) < 2300
    hi, lo = clamp(x.hi, -2300.0, 2300.0), jnp.where(inside, x.lo, 0.0)
    k = rint(hi * c.LOG2_E[0])
    # The first piece of log(2) is short, so its product with k is exact.
    r = ordered_sum(hi - k * c.LN2_SPLIT[0], lo - k * c.LN2_SPLIT[1])
    m = ordered_sum(r.hi, r.hi * r.hi * polynomial(r.hi, c.EXP_DOUBLE))
    return whole(k), Pair(m.hi, m.lo + r.lo * (1 + m.hi))


def one_plus(m: Pair) -> Pair:
    """`1 + m`, for `abs(m) <= 1`."""
    total = ordered_sum(1.0, m.hi)
    return Pair(total.hi, total.lo + m.lo)


def exp_double(x: Array) -> Array:
    k, m = exp_parts(Pair(x))
    return ldexp(one_plus(m).rounded(), k)


def _less_one(x: Pair) -> tuple[Array, Array, Pair, Pair]:
    """`k`, `2**-k`, and over `2**k` both `exp(x)` and `expm1(x)`, for `x > -600`."""
    k, m = exp_parts(x)
    unit = power_of_two(-jnp.minimum(k, 200))
    return k, unit, one_plus(m), exact_sum(1.0, -unit) + m


def _times_power(y: Array, k: Array) -> Array:
    """`y * 2**k` where only overflow can happen."""
    return y * power_of_two(jnp.minimum(k, 1026) - 3) * 8


def expm1_double(x: Array) -> Array:
    k, _, _, less_one = _less_one(Pair(jnp.where(x < -40, -40.0, x)))
    return jnp.where(abs(x) < 2.0**-54, x, _times_power(less_one.rounded(), k))


def hyperbolic_parts(x: Pair) -> tuple[Array, Array, Array]:
    """`k`, and over `2**k` the hyperbolic sine and cosine of `x >= 0`."""
    k, unit, grown, less_one = _less_one(x)
    sinh = less_one + (less_one / grown).scaled(unit)
    cosh = grown + Pair(unit * unit) / grown
    return k - 1, sinh.rounded(), cosh.rounded()


def sinh_double(x: Array) -> Array:
    k, sinh, _ = hyperbolic_parts(Pair(abs(x)))
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(_times_power(sinh, k), x))


def cosh_double(x: Array) -> Array:
    k, _, cosh = hyperbolic_parts(Pair(abs(x)))
    return _times_power(cosh, k)


def tanh_double(x: Array) -> Array:
    _, unit, grown, less_one = _less_one(Pair(2 * abs(x)))
    tanh = (less_one / (grown + Pair(unit))).rounded()
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(tanh, x))


def logistic_single(a: Array, b: Array) -> Array:
    """`exp(a) / (exp(a) + exp(b))`."""
    gap = jnp.where(a == b, 0.0, b.astype(jnp.float64) - a.astype(jnp.float64))
    return 1 / (1 + exp2_coarse(_in_octaves(gap)))


def exp_of_gap(a: Array, b: Array) -> Pair:
    """`exp(-abs(a - b))`, which would magnify any rounding of the difference."""
    gap = exact_sum(jnp.minimum(a, b), -jnp.maximum(a, b))
    k, m = exp_parts(Pair(*(jnp.where(a == b, 0.0, part) for part in (gap.hi, gap.lo))))
    return one_plus(m).scaled(power_of_two(jnp.maximum(k, -1023)))


def logistic_double(a: Array, b: Array) -> Array:
    t = exp_of_gap(a, b).rounded()
    return jnp.where(a < b, t, 1.0) / (1 + t)
