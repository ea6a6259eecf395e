"""Double-word arithmetic: a float and a small correction, good to about 75 bits in float64.

The compiler may or may not fuse a product into the sum that follows it. So a product that has to be
exact here goes through `lax.fma`, or where JAX has none is taken in halves.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core import compat
from jaxops.kernels.fp.bits import from_bits, places, to_bits
from jaxops.kernels.fp.workarounds import clear_last_bit, keep_fused, prevent_fma


def high_half(x: Any) -> Any:
    """The leading 26 bits of a float64, or 12 of a float32."""
    if isinstance(x, float):  # XLA would regroup the sums of a traced constant
        return float((np.float64(x).view(np.int64) & -(1 << 27)).view(np.float64))
    return from_bits(to_bits(x) & -1 << places(x) // 2 + 1, x.dtype)


def residual(c: Any, a: Any, b: Any) -> Array:
    """`c - a * b` without the rounding of the product, which matters where the two cancel."""
    if compat.HAS_FMA:
        return compat.fma(-a, b, c)
    a_hi, b_hi = high_half(a), high_half(b)
    a_lo, b_lo = a - a_hi, b - b_hi
    return c - a_hi * b_hi - a_hi * b_lo - a_lo * b_hi - a_lo * b_lo


def balanced(x: Array, y: Array) -> tuple[Array, Array]:
    """Factors of the same product, where `x > 0` may be so small that its low half is subnormal."""
    if compat.HAS_FMA:
        return x, y
    scale = 2.0 ** (places(x) + 1)
    return jnp.where(x < 1, x * scale, x), jnp.where(x < 1, y / scale, y)


def fast_two_sum(large: Any, small: Any) -> DoubleWord:
    """The exact sum of two floats, the first of which is zero or has the larger exponent."""
    total = large + small
    return DoubleWord(total, (large - total) + small)


def two_sum(a: Any, b: Any) -> DoubleWord:
    """The exact sum of two floats."""
    total = a + b
    minus_b = a - total  # XLA would fold `total - a` to `b` for a constant `a`
    return DoubleWord(total, (a - (total + minus_b)) + (b + minus_b))


def two_product(a: Array, b: Array) -> DoubleWord:
    """The exact product of two float64s. Without `lax.fma` it takes Dekker's method."""
    product = prevent_fma(a * b)
    if compat.HAS_FMA:
        return DoubleWord(product, compat.fma(a, b, -product))
    a_hi, b_hi = (high_half(from_bits(to_bits(x) + (1 << 26), x.dtype)) for x in (a, b))
    a_lo, b_lo = a - a_hi, b - b_hi
    return DoubleWord(product, ((a_hi * b_hi - product) + a_hi * b_lo + a_lo * b_hi) + a_lo * b_lo)


def add_product(c: Any, a: Any, b: Any) -> DoubleWord:
    """`c + a * b`, as `fast_two_sum` would give it from the exact product."""
    total = c + a * b
    return DoubleWord(total, residual(c - total, -a, b))


def quotient(a: DoubleWord, b: DoubleWord) -> DoubleWord:
    """`a / b` with one division instead of two, where `1 / b` is normal."""
    inverse = keep_fused(1 / b.rounded())
    q = clear_last_bit(a.rounded() * inverse)
    return DoubleWord(q, _remainder(a, b, q) * inverse)


def _remainder(a: DoubleWord, b: DoubleWord, q: Array) -> Array:
    return residual(a.hi, q, b.hi) + a.lo + _times(b.lo, -q)


def _times(lo: Any, x: Any) -> Any:
    """XLA drops a term of zero, but not a product with zero."""
    return 0.0 if isinstance(lo, float) and lo == 0 else lo * x


def select(condition: Array, a: DoubleWord, b: DoubleWord) -> DoubleWord:
    return DoubleWord(jnp.where(condition, a.hi, b.hi), jnp.where(condition, a.lo, b.lo))


@dataclass(frozen=True)
class DoubleWord:
    """The unevaluated sum `hi + lo`. Sums that involve `lo` are rounded, so keep it small."""

    hi: Any
    lo: Any = 0.0

    def rounded(self) -> Array:
        return self.hi + self.lo

    def normalised(self) -> DoubleWord:
        return fast_two_sum(self.hi, self.lo)

    def scaled(self, power_of_two: Any) -> DoubleWord:
        return DoubleWord(self.hi * power_of_two, self.lo * power_of_two)

    def __neg__(self) -> DoubleWord:
        return DoubleWord(-self.hi, -self.lo)

    def __add__(self, other: DoubleWord) -> DoubleWord:
        total = two_sum(self.hi, other.hi)
        return DoubleWord(total.hi, total.lo + (self.lo + other.lo))

    def __sub__(self, other: DoubleWord) -> DoubleWord:
        return self + -other

    def __mul__(self, other: DoubleWord) -> DoubleWord:
        if compat.HAS_FMA:
            a, b = self, other
            hi = clear_last_bit(jnp.multiply(a.hi, b.hi))  # so that no sum absorbs the product
            lo: Any = compat.fma(a.hi, b.hi, -hi)
        else:
            a, b = self._split(), other._split()
            hi, lo = a.hi * b.hi, 0.0
        return DoubleWord(hi, lo + _times(b.lo, a.hi) + _times(a.lo, other.rounded()))

    def __truediv__(self, other: DoubleWord) -> DoubleWord:
        divisor = other.rounded()
        q = keep_fused(self.rounded() / divisor)
        return DoubleWord(q, keep_fused(_remainder(self, other, q) / divisor))

    def sqrt(self) -> DoubleWord:
        root = keep_fused(jnp.sqrt(self.rounded()))
        rest = residual(self.hi, root, root) + self.lo
        return DoubleWord(root, jnp.where(root == 0, 0.0, rest / (2 * root)))

    def _split(self) -> DoubleWord:
        """The same number with half of the bits in `hi`."""
        hi = high_half(self.hi)
        return DoubleWord(hi, (self.hi - hi) + self.lo)
