"""References for the transcendental ops where NumPy or SciPy has none, or one that falls short."""

from collections.abc import Callable
from typing import Any

import numpy as np


def scipy(name: str) -> Callable[..., Any]:
    """A function of `scipy.special`, which is slow to import and so waits for the first call."""

    def call(*operands: np.ndarray) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*operands)

    return call


def sinc(x: np.ndarray) -> np.ndarray:
    """`np.sinc` rounds `pi * x` before it reduces it."""
    k = np.rint(x.real)
    sign = np.where(k % 2 == 0, 1, -1)
    value = np.where(abs(x) < 1e-100, 1, np.sin(np.pi * (x - k)) * sign / (np.pi * x) + 0.0)
    if x.dtype.kind != "c":
        return value
    # Far from the axis the sine overflows before the quotient does, or leaves it NaN.
    r, size = x.real - k, np.maximum(abs(x.real), abs(x.imag))
    turn = np.sin(np.pi * r) + 1j * np.sin(np.pi * (0.5 - abs(r))) * np.sign(x.imag)
    turn *= sign / (x.real / size + 1j * (x.imag / size))
    growth = np.pi * np.minimum(abs(x.imag), 1000) - np.log(2 * np.pi) - np.log(size)
    far = np.empty_like(value)
    far.real, far.imag = (
        np.sign(v) * np.exp(growth + np.log(abs(v))) for v in (turn.real, turn.imag)
    )
    return np.where(abs(x.imag) > 200, far, value)


def expm1(x: np.ndarray) -> np.ndarray:
    """NumPy's, which for a complex number overflows to NaN."""
    return np.where(x.real > 1, np.exp(x) - 1, np.expm1(x)) if x.dtype.kind == "c" else np.expm1(x)


def lgamma(x: np.ndarray) -> np.ndarray:
    """SciPy's, but with C's +inf at -inf, and finite for subnormals."""
    value = np.where(abs(x) < 1e-300, -np.log(abs(x)), scipy("gammaln")(x))
    return np.where(np.isinf(x), np.inf, value)


def i1e(x: np.ndarray) -> np.ndarray:
    """SciPy's, but odd at zero too."""
    return np.copysign(scipy("i1e")(x), x)


def lgamma_condition(x: np.ndarray) -> np.ndarray:
    """Below zero the result is a difference, of terms that are about this large."""
    return np.where(x < 0, np.maximum(1, lgamma(1 + abs(x))), 0)


def digamma_condition(x: np.ndarray) -> np.ndarray:
    return np.where(x < 0, np.maximum(1, np.log1p(abs(x))), 0)


def rsqrt(x: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(x)


def log1p(x: np.ndarray) -> np.ndarray:
    """NumPy's, which for a small complex number loses the real part."""
    if x.dtype.kind != "c":
        return np.log1p(x)
    real = np.log1p(x.real * (2 + x.real) + x.imag**2) / 2
    return np.where(abs(x) < 0.5, real + 1j * np.log1p(x).imag, np.log(_one_plus(x)))


def _one_plus(z: np.ndarray) -> np.ndarray:
    """Adding a complex 1 would lose the sign of a zero imaginary part."""
    total = np.array(z)
    total.real += 1
    return total


def xlog1py(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log1p(y))


def power_condition(x: np.ndarray, y: np.ndarray) -> Any:
    """A complex power is `exp(y log x)`, which magnifies the rounding of that product."""
    if x.dtype.kind != "c":
        return 0.0
    gain = 1 + abs(y * np.log(x))
    # Once the product's rounding reaches a whole unit, not even the result's size is known.
    return np.where(x == 0, 0, np.where(gain < 2.0**50, abs(power(x, y)) * gain, np.inf))


def power(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """NumPy's, which refuses a negative integer exponent where we truncate."""
    if x.dtype.kind in "biu":
        return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))
    value = np.power(*map(np.array, np.broadcast_arrays(x, y)))
    if x.dtype.kind != "c":
        return value
    # For a small whole exponent NumPy multiplies, and a step can overflow to NaN.
    broken = np.isnan(value) & np.isfinite(x) & np.isfinite(y) & (x != 0)
    return np.where(broken, np.exp(y * np.log(x)), value)


def exact_ndtri(mp: Any, p: Any) -> Any:
    """Newton's iteration from SciPy's value. `erfinv(2p - 1)` takes seconds in the far tail."""
    if p > 0.5:
        return -exact_ndtri(mp, 1 - p)
    x = mp.mpf(scipy("ndtri_exp")(float(mp.log(p))))
    for _ in range(5):
        x -= (mp.ncdf(x) - p) / mp.npdf(x)
    return x


def exact_acosh(mp: Any, x: Any) -> Any:
    """By way of `acos`, since mpmath's own loses the side of the cut near zero."""
    return mp.acos(x) * mp.j * mp.sign(x.imag) if x.imag else mp.acosh(x)


def exact_erfc(mp: Any, x: Any) -> Any:
    return mp.erfc(min(x, 30))  # zero in float64 by then, and mpmath overflows for a huge `x`


def exact_lgamma(mp: Any, x: Any) -> Any:
    return mp.loggamma(x) if x > 0 else mp.log(mp.pi / abs(mp.sinpi(x))) - mp.loggamma(1 - x)


def exact_digamma(mp: Any, x: Any) -> Any:
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


def exact_bessel(mp: Any, order: int, x: Any) -> Any:
    return mp.besseli(order, abs(x)) * mp.exp(-abs(x)) * mp.sign(x) ** order
