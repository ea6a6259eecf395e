"""Double-word arithmetic: a float64 and a small correction, good to about 75 bits.

The compiler may or may not fuse a product into the sum that follows it. Every product that has to
be exact here is one of two 26-bit halves, so it is the same either way.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.bits import from_bits, reusable, to_bits


def head(x: Any) -> Any:
    """The leading 26 bits of a float64."""
    if isinstance(x, float):  # XLA would regroup the sums of a traced constant
        return float((np.float64(x).view(np.int64) & -(1 << 27)).view(np.float64))
    return from_bits(to_bits(x) & -(1 << 27), jnp.float64)


def ordered_sum(large: Any, small: Any) -> Pair:
    """The exact sum of two floats, the first of which is zero or has the larger exponent."""
    total = large + small
    return Pair(total, (large - total) + small)


def exact_sum(a: Any, b: Any) -> Pair:
    """The exact sum of two floats."""
    total = a + b
    minus_b = a - total  # XLA would fold `total - a` to `b` for a constant `a`
    return Pair(total, (a - (total + minus_b)) + (b + minus_b))


def select(condition: Array, a: Pair, b: Pair) -> Pair:
    return Pair(jnp.where(condition, a.hi, b.hi), jnp.where(condition, a.lo, b.lo))


@dataclass(frozen=True)
class Pair:
    """The unevaluated sum `hi + lo`. Sums that involve `lo` are rounded, so keep it small."""

    hi: Any
    lo: Any = 0.0

    def rounded(self) -> Array:
        return self.hi + self.lo

    def normalised(self) -> Pair:
        return ordered_sum(self.hi, self.lo)

    def split(self) -> Pair:
        """The same number with 26 bits in `hi`."""
        hi = head(self.hi)
        return Pair(hi, (self.hi - hi) + self.lo)

    def scaled(self, power_of_two: Any) -> Pair:
        return Pair(self.hi * power_of_two, self.lo * power_of_two)

    def __neg__(self) -> Pair:
        return Pair(-self.hi, -self.lo)

    def __add__(self, other: Pair) -> Pair:
        total = exact_sum(self.hi, other.hi)
        return Pair(total.hi, total.lo + (self.lo + other.lo))

    def __sub__(self, other: Pair) -> Pair:
        return self + -other

    def __mul__(self, other: Pair) -> Pair:
        a, b = self.split(), other.split()
        return Pair(a.hi * b.hi, a.hi * b.lo + a.lo * other.rounded())

    def __truediv__(self, other: Pair) -> Pair:
        divisor, b = other.rounded(), other.split()
        quotient = head(self.rounded() / divisor)
        remainder = ((self.hi - quotient * b.hi) + self.lo) - quotient * b.lo
        return Pair(quotient, reusable(remainder / divisor))

    def sqrt(self) -> Pair:
        root = head(jnp.sqrt(self.rounded()))
        rest = (self.hi - root * root) + self.lo
        # This is `rest / (root + sqrt)`, with the square root taken to first order.
        return Pair(root, jnp.where(root == 0, 0.0, 2 * root * rest / (4 * root * root + rest)))
