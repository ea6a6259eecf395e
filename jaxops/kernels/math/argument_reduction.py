"""Reduction of an angle of any size to a quadrant and a small remainder."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import bits_of, magnitude_bits, nearest_integer, rint
from jaxops.kernels.fp.double_word import DoubleWord, fast_two_sum, select

MODERATE = 2.0**20


def reduce_single(x: Array, parts: int, offset: float = 0.0) -> tuple[Array, Array]:
    """`k` and `r` with `x = (k + offset + r) * 2*pi/parts` modulo a turn, `abs(r) < 0.503`.

    `x` is float32, `r` is float64, and only the low bits of `k` mean anything. Bits of 1/(2*pi)
    whose product with `x` is an integer do not matter, so the largest exponents read a second
    window and there is no branch. Its first three pieces have 29 bits and give exact products; the
    last leaves an error of 2**-64 turns, and no float32 is within 2**-32 turns of an axis.
    """
    # Comparing integers does not have to wait for the conversion, which is a tenth faster.
    large = magnitude_bits(x) >= bits_of(c.TURN_WINDOW_START, x)
    units = 1, parts, parts, parts
    first, second, third, rest = (
        x.astype(jnp.float64) * jnp.where(large, late * unit, early * unit)
        for early, late, unit in zip(*c.TURN_WINDOWS, units, strict=True)
    )
    first = (first - rint(first)) * parts
    k, bits = nearest_integer(first - offset + second + third)
    return bits, (((first - (k + offset)) + second) + third) + rest


def reduce_moderate(x: Array) -> tuple[Array, DoubleWord]:
    """`k` and `r` with `abs(x) = k*pi/2 + r`, for a float64 below `MODERATE`.

    This is Cody and Waite's reduction: pieces of pi/2 with 33 bits have exact products with `k`.
    Where a sum's first term is the smaller one, the sum has few enough bits to be exact.
    """
    k, bits = nearest_integer(abs(x), 2 / np.pi)
    first, second, third, rest = (k * piece for piece in c.HALF_PI_SPLIT)
    coarse = fast_two_sum(abs(x) - first, -second)
    fine = fast_two_sum(coarse.hi, -third)
    return bits, DoubleWord(fine.hi, fine.lo + (coarse.lo - rest))


def reduce_double(x: Array) -> tuple[Array, DoubleWord]:
    """`reduce_moderate`, modulo a turn, for every float64."""
    moderate = abs(x) < MODERATE
    (k, r), (huge_k, huge_r) = reduce_moderate(x), _reduce_huge(x)
    return jnp.where(moderate, k, huge_k), select(moderate, r, huge_r)


def _reduce_huge(x: Array) -> tuple[Array, DoubleWord]:
    """Payne and Hanek's reduction, in integers, for `abs(x) >= 1`.

    The significand times a 192-bit window of 1/(2*pi) gives 128 bits of the fraction of a turn, of
    which at most 64 cancel.
    """
    bits = magnitude_bits(x).astype(jnp.uint64)
    significand = bits & (1 << 52) - 1 | 1 << 52
    top, middle, bottom = _window((bits >> 52) - 1023)
    (carry, inner), (lowest, _) = _product(significand, middle), _product(significand, bottom)
    low = inner + lowest
    high = significand * top + carry + (low < inner).astype(low.dtype)

    quadrant = ((high + (1 << 61)) >> 62).astype(jnp.int64)
    # Three runs of 42 bits, the first signed, are exact as floats.
    first = ((high << 2).astype(jnp.int64) >> 22).astype(x.dtype) * 2.0**-42
    second, third = (
        (run & (1 << 42) - 1).astype(jnp.int64).astype(x.dtype) * unit
        for run, unit in ((high << 22 | low >> 42, 2.0**-84), (low, 2.0**-126))
    )
    leading = fast_two_sum(first, second)
    r = (fast_two_sum(leading.hi, leading.lo + third) * DoubleWord(*c.HALF_PI)).normalised()
    return quadrant, DoubleWord(r.hi + (x - x), r.lo)  # NaN unless x is finite


def _window(place: Array) -> list[Array]:
    """Three words of 1/(2*pi), from bit `place` on. Selects vectorise where a gather does not."""
    words: list = [np.uint64(word) for word in c.TURN_WORDS]
    for step in (8, 4, 2, 1):
        moved = place & step * 64 != 0
        words = [jnp.where(moved, words[i + step], words[i]) for i in range(step + 3)]
    shift = place & 63
    return [words[i] << shift | words[i + 1] >> 1 >> (63 - shift) for i in range(3)]


def _product(significand: Array, word: Array) -> tuple[Array, Array]:
    """Both words of the product of a 53-bit and a 64-bit number.

    The carry comes from the low word: LLVM knows the textbook form, and makes it scalar code.
    """
    half = 0xFFFFFFFF
    (a1, a0), (b1, b0) = ((v >> 32, v & half) for v in (significand, word))
    low, cross = significand * word, a0 * b1
    middle = a1 * b0 + (cross & half) + (half - (low >> 32))
    return a1 * b1 + (cross >> 32) + (middle >> 32), low
