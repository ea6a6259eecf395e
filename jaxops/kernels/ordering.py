"""Comparisons, extrema and signs, which read floats as integers so that subnormals count."""

import operator
from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.bits import (
    FLUSHED,
    flip_sign,
    from_bits,
    is_nan,
    is_zero,
    magnitude_bits,
    testable,
    to_bits,
)
from jaxops.kernels.primitive import elementwise
from jaxops.kernels.subnormals import nonzero

Relation = Callable[[Array, Array], Array]


def compare(relation: Relation, x: Array, y: Array) -> Array:
    """`operator.eq`, `lt` or `le` of operands that share a dtype, or are integers of any types.

    Complex numbers are in the order of their real parts, and then of their imaginary ones.
    """
    if jnp.iscomplexobj(x):
        tie = equal(x.real, y.real) & compare(relation, x.imag, y.imag)
        if relation is operator.eq:
            return tie
        return tie | (less(x.real, y.real) & ~jnp.isnan(x.imag) & ~jnp.isnan(y.imag))
    if x.dtype != y.dtype:
        return _compare_integers(relation, x, y)
    if x.dtype not in FLUSHED:
        return relation(x, y)
    if relation is operator.eq:
        a, b = to_bits(x), to_bits(y)
        holds = (a == b) | is_zero(from_bits(a | b, x.dtype))
    else:
        holds = _below(x, y) if relation is operator.lt else ~_below(y, x)
    return holds & ~is_nan(x) & ~is_nan(y)


equal, less, less_equal = (partial(compare, r) for r in (operator.eq, operator.lt, operator.le))


def _below(x: Array, y: Array) -> Array:
    """`x < y` for numbers: `y` is positive and the greater, or `-x` is.

    Negating the floats, not their bits, stops LLVM from joining two relations into `x == 0`.
    """
    x, y = testable(x), testable(y)
    return (jnp.maximum(to_bits(x), 0) < to_bits(y)) | (jnp.maximum(to_bits(-y), 0) < to_bits(-x))


def _compare_integers(relation: Relation, x: Array, y: Array) -> Array:
    """Promotion could wrap one. Between numbers of one sign, the unsigned order is right."""
    unsigned = jnp.dtype(f"uint{8 * max(x.dtype.itemsize, y.dtype.itemsize)}")
    by_sign, by_bits = relation(x >= 0, y >= 0), relation(x.astype(unsigned), y.astype(unsigned))
    return jnp.where((x < 0) == (y < 0), by_bits, by_sign)


def _extreme(beats: Relation, x: Array, y: Array) -> Array:
    """The operand that `beats` the other, or is NaN. -0 is below +0."""
    if jnp.iscomplexobj(x):
        holds = less_equal(y, x) if beats is operator.gt else less_equal(x, y)
        return jnp.where(holds | jnp.isnan(x), x, y)
    a, b = to_bits(x), to_bits(y)
    low, high = jnp.minimum(a, b), jnp.maximum(a, b)
    # The bits are in the order of the numbers, unless both are negative.
    best = jnp.where(high < 0, *((low, high) if beats is operator.gt else (high, low)))
    return from_bits(jnp.where(is_nan(x), a, jnp.where(is_nan(y), b, best)), x.dtype)


def _shares(result: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """The derivative goes to the winner, and half to each at a tie."""
    first, second = equal(x, result), equal(y, result)
    share = jnp.where(first & second, 0.5, 1).astype(result.dtype)
    return jnp.where(first, share, 0), jnp.where(second, share, 0)


def _extremum(name: str, beats: Relation, native: Relation) -> Relation:
    kernel = partial(_extreme, beats)
    exact = elementwise(name, 2, cpu=kernel, elsewhere=kernel, partials=_shares)
    return lambda x, y: (exact if _read_as_bits(x) else native)(x, y)


def _read_as_bits(x: Array) -> bool:
    """Formats narrower than the half types are computed as normal float32s."""
    return jnp.issubdtype(x.dtype, jnp.inexact) and x.dtype.itemsize > 1


maximum = _extremum("maximum", operator.gt, jnp.maximum)
minimum = _extremum("minimum", operator.lt, jnp.minimum)


def sign(x: Array) -> Array:
    """-1, +0, 1 or NaN for a real `x`."""
    return _sign(x) if _read_as_bits(x) else jnp.sign(x)


def absolute(x: Array) -> Array:
    """For a real `x`. The derivative is `sign`, so 0 at 0."""
    return _absolute(x) if _read_as_bits(x) else jnp.abs(x)


def negative(x: Array) -> Array:
    """XLA would negate a bfloat16 by way of float32."""
    return _negative(x) if x.dtype == jnp.bfloat16 else lax.neg(x)


def _unit(x: Array) -> Array:
    a = testable(x)
    return jnp.where(jnp.isnan(a), a, jnp.where(nonzero(a), flip_sign(1, a), 0)).astype(x.dtype)


def _cleared(x: Array) -> Array:
    return from_bits(magnitude_bits(x), x.dtype)


def _flipped(x: Array) -> Array:
    return flip_sign(x, jnp.asarray(-1, x.dtype))


_sign = elementwise("sign", 1, cpu=_unit, elsewhere=_unit)
_absolute = elementwise("abs", 1, cpu=_cleared, elsewhere=_cleared, partials=lambda _, x: [sign(x)])
_negative = elementwise(
    "negative", 1, cpu=_flipped, elsewhere=_flipped, partials=lambda _, x: [-jnp.ones_like(x)]
)
