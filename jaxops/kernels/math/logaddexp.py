"""`log(exp(a) + exp(b))`, and the same to base 2.

Reduce:   `t = exp(-abs(a - b))`, with the difference in float64 or as a double word. For base 2
          the difference is multiplied by `log(2)`, and `log1p(t)` divided by it.
Fit:      float32: `log1p(t) / t` on [0, 1], to 2**-33. float64: the series of
          `2*atanh(t / (2 + t))`, as a double word.
Rebuild:  `max(a, b) + log1p(t)`, which cancels where the result is near zero.
Fast:     that series, in one word.
Special:  equal infinities give that infinity.
Gradient: the logistic function of the difference, and 1/2 for equal infinities.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import (
    at_most,
    clamp,
    times_two_to,
)
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.double_word import DoubleWord, select, two_sum
from jaxops.kernels.fp.exponents import power_of_two
from jaxops.kernels.fp.polynomials import fitted, polynomial
from jaxops.kernels.fp.workarounds import is_zero, keep_fused
from jaxops.kernels.math.exp import (
    exp2_coarse,
    exp_terms,
    expm1_reduced,
    log_of,
    one_plus,
)
from jaxops.kernels.math.function import Fast, Function
from jaxops.kernels.math.log import log1p_reduced


def _gap_single(a: Array, b: Array) -> Array:
    """`b - a` in float64, and zero for equal infinities."""
    return jnp.where(a == b, 0.0, b.astype(jnp.float64) - a.astype(jnp.float64))


def logaddexp_single(a: Array, b: Array, base_2: bool = False) -> Array:
    gap = _gap_single(a, b)
    t = exp2_coarse(at_most(abs(gap), 600.0), unit=-1.0 if base_2 else -c.LOG2_E[0])
    rise = jnp.where(abs(gap) > 600, 0.0, t * polynomial(t, c.LOG1P_SINGLE))
    return widen(jnp.where(gap < 0, a, b)) + (rise * c.LOG2_E[0] if base_2 else rise)


def _in_nats(gap: DoubleWord) -> DoubleWord:
    """`gap * log(2)`, for a gap that is not positive and may be infinite."""
    near = DoubleWord(clamp(gap.hi, -2000.0, 0.0), jnp.where(gap.hi > -2000, gap.lo, 0.0))
    return (near * DoubleWord(*c.LN2)).normalised()


def _exp_of_difference(a: Array, b: Array, base_2: bool) -> DoubleWord:
    """`exp(-abs(a - b))`, which would magnify any rounding of the difference."""
    gap = two_sum(jnp.where(a < b, a, b), -jnp.where(a < b, b, a))
    gap = DoubleWord(*(jnp.where(a == b, 0.0, part) for part in (gap.hi, gap.lo)))
    gap = _in_nats(gap) if base_2 else gap
    k, m = exp_terms(gap)
    return select(
        gap.hi < -708.7, DoubleWord(0.0), one_plus(m).normalised().scaled(power_of_two(k))
    )


def logaddexp_double(a: Array, b: Array, base_2: bool = False) -> Array:
    t = _exp_of_difference(a, b, base_2)
    rise = log1p_reduced(t, c.LOG1P_FAST)
    rise = rise * DoubleWord(*c.LOG2_E) if base_2 else rise
    total = (DoubleWord(jnp.where(a < b, b, a)) + rise).rounded()
    # Where the smaller operand is lost, a select passes the larger on: a maximum would flush it.
    lone = jnp.where(a > b + 1, a, b)
    return jnp.where((t.hi == 0) & ~is_zero(lone) | jnp.isinf(a) & (a == b), lone, total)


def log1p_of_fraction(t: Array) -> Array:
    """`log1p(t)` for `0 <= t <= 1`, which needs no reduction."""
    s = keep_fused(t / (2 + t))
    return t - s * (t - s * s * fitted(s * s, c.LOG1P_FAST))


def logaddexp_fast(a: Array, b: Array) -> Array:
    gap, limit = jnp.where(a == b, 0, abs(a - b)), -log_of("tiny", a) - 2
    k, m = expm1_reduced(-gap)
    rise = log1p_of_fraction(times_two_to(1 + m, k))
    return jnp.where(gap > limit, jnp.where(a > b + 1, a, b), jnp.maximum(a, b) + rise)


def logistic_single(a: Array, b: Array, base_2: bool = False) -> Array:
    """`exp(a) / (exp(a) + exp(b))`."""
    gap = clamp(_gap_single(a, b), -160.0, 160.0)
    return 1 / (1 + exp2_coarse(gap, unit=1.0 if base_2 else c.LOG2_E[0]))


def logistic_double(a: Array, b: Array, base_2: bool = False) -> Array:
    t = _exp_of_difference(a, b, base_2).rounded()
    return jnp.where(a < b, t, 1.0) / (1 + t)


def _logistic_plain(a: Array, b: Array, base_2: bool = False) -> Array:
    gap = jnp.where(a == b, 0, a) - jnp.where(a == b, 0, b)
    return jax.nn.sigmoid(gap * c.LN2[0] if base_2 else gap)


def _logistic_partials(y: Array, a: Array, b: Array) -> list[Array]:
    second = y * _logistic(b, a)
    return [second, -second]


def _logistic2_partials(y: Array, a: Array, b: Array) -> list[Array]:
    second = y * _logistic2(b, a) * c.LN2[0]
    return [second, -second]


_logistic: Function = Function(
    name="logaddexp_derivative",
    plain=_logistic_plain,
    single=logistic_single,
    double=logistic_double,
    partials=_logistic_partials,
)
logaddexp = Function(
    name="logaddexp",
    plain=jnp.logaddexp,
    single=logaddexp_single,
    double=logaddexp_double,
    fast=[Fast(logaddexp_fast, 3, 3)],
    partials=lambda _, a, b: [_logistic(a, b), _logistic(b, a)],
    writes_subnormals=True,
)
_logistic2: Function = Function(
    name="logaddexp2_derivative",
    plain=partial(_logistic_plain, base_2=True),
    single=partial(logistic_single, base_2=True),
    double=partial(logistic_double, base_2=True),
    partials=_logistic2_partials,
)
logaddexp2 = Function(
    name="logaddexp2",
    plain=jnp.logaddexp2,
    single=partial(logaddexp_single, base_2=True),
    double=partial(logaddexp_double, base_2=True),
    partials=lambda _, a, b: [_logistic2(a, b), _logistic2(b, a)],
    writes_subnormals=True,
)
