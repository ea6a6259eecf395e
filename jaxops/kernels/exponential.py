"""The exponential function."""

import jax.numpy as jnp
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import from_bits, low_bits, rint
from jaxops.kernels.pairs import Pair, ordered_sum
from jaxops.kernels.polynomials import polynomial


def power_of_two(k: Array) -> Array:
    """`2**k` for a whole float64 `k` up to 1023. It is zero at -1023."""
    return from_bits((low_bits(k) + 1023) << 52, jnp.float64)


def exp_parts(x: Pair) -> tuple[Array, Pair]:
    """`k` and `m` with `exp(x) = 2**k * (1 + m)`, for `abs(x) < 2000`."""
    k = rint(x.hi * c.LOG2_E[0])
    # The first piece of log(2) is short, so its product with k is exact.
    r = ordered_sum(x.hi - k * c.LN2_SPLIT[0], x.lo - k * c.LN2_SPLIT[1])
    m = ordered_sum(r.hi, r.hi * r.hi * polynomial(r.hi, c.EXP_DOUBLE))
    return k, Pair(m.hi, m.lo + r.lo * (1 + m.hi))
