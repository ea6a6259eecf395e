"""Samples, references and bounds of the distribution functions and of `betaln`."""

import itertools
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from mpmath import mp
from scipy import special

from jaxops.core import dtypes
from jaxops.opinfo.elementwise.special import exact_lgamma, lgamma
from jaxops.opinfo.info import OpInfo, Ulp
from jaxops.opinfo.inputs import Input
from jaxops.opinfo.transcendental import SEAMS_OF_EXP, SPECIAL, transcendental

UNDERFLOW = 1600
"""At this deviance a tail is zero in float64, whatever factor stands before the exponential."""
LARGE = 10_000
"""From here on a shape parameter makes the series too long, and the density is integrated."""
FAR = 128
"""So it is where the mean lies this far below the argument, and 1 less the series would cancel."""
TINY = 2.0**-100
"""A tail is proportional to a parameter that is this small, beside 1 and beside the other."""
SEAM = 1024.1
"""The tails meet just off the mean, where a difference quotient might straddle them."""


def _bits(mp: Any, *numbers: Any) -> int:
    """As many as a formula can cancel, in which these numbers meet 1."""
    return 20 + max(abs(mp.mag(x)) for x in numbers)


def _deviance(mp: Any, a: Any, mean: Any) -> Any:
    return mean - a - a * mp.log(mean / a)


@lru_cache(maxsize=1)
def _rule(mp: Any) -> list[tuple[Any, Any]]:
    """Fixed nodes keep the error smooth, so that a difference quotient is as good as the value."""
    with mp.workprec(120):
        nodes, weights = mp.gauss_quadrature(20, "legendre01")
        panels = itertools.pairwise([0, 3, 8, 24, 64])
        return [
            (low + (high - low) * node, (high - low) * weight)
            for low, high in panels
            for node, weight in zip(nodes, weights, strict=True)
        ]


def _integral(mp: Any, log_density: Callable[[Any], Any], start: Any, step: Any) -> Any:
    """Of a density over 64 steps from `start`. A step is about what it takes to fall by `e`."""
    return abs(step) * mp.fsum(w * mp.exp(log_density(start + s * step)) for s, w in _rule(mp))


def _pair(tail: Any, is_lower: bool) -> tuple[Any, Any]:
    return (tail, 1 - tail) if is_lower else (1 - tail, tail)


def gamma_tails(mp: Any, a: Any, x: Any) -> tuple[Any, Any]:
    """`P` and `Q` of positive numbers. mpmath's own gives up on large ones."""
    if a < TINY:
        return _pair(gamma_tails(mp, mp.mpf(TINY), x)[1] * (a / TINY), False)
    with mp.extraprec(_bits(mp, a)):
        deviance, lower = _deviance(mp, a, x), x < a + mp.sqrt(a) / SEAM
        if deviance > UNDERFLOW:
            return _pair(mp.zero, lower)
        if a > LARGE or x - a > FAR:
            scale, step = mp.loggamma(a), x / (abs(x - a) + mp.sqrt(a)) * (-1 if lower else 1)
            tail = _integral(mp, lambda t: (a - 1) * mp.log(t) - t - scale, x, step)
            return _pair(tail, lower)
        with mp.extraprec(0 if lower else 2 * FAR):  # DLMF 8.5.1
            series = mp.hyp1f1(1, a + 1, x, maxterms=10**6, force_series=True)
            return _pair(series * mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)), True)


def beta_tails(mp: Any, a: Any, b: Any, x: Any) -> tuple[Any, Any]:
    """`I_x(a, b)` and its complement, for `0 <= x <= 1`."""
    if x == 0:
        return mp.zero, mp.one
    if x > 0.5:
        return beta_tails(mp, b, a, 1 - x)[::-1]
    if max(a, b) < TINY:
        return b / (a + b), a / (a + b)
    if (least := min(a, b)) < TINY**2:
        floor = mp.mpf(TINY**2)
        tail = beta_tails(mp, max(a, floor), max(b, floor), x)[a < b]
        return _pair(tail * (least / TINY**2), b < a)
    with mp.extraprec(_bits(mp, a, b) + _bits(mp, least)):
        total, spread = a + b, mp.sqrt(a * b / (a + b))
        deviance = _deviance(mp, a, total * x) + _deviance(mp, b, total * (1 - x))
        lower = total * x < a + spread / SEAM
        if deviance > UNDERFLOW:
            return _pair(mp.zero, lower)
        with mp.extraprec(0 if lower else 2 * FAR):
            scale = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(total)

            def log_density(t: Any) -> Any:
                return (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t) - scale

            if least > LARGE or total * x - a > FAR:
                step = x * (1 - x) / (abs(total * x - a) + spread)
                return _pair(_integral(mp, log_density, x, -step if lower else step), lower)
            series = mp.hyp2f1(total, 1, a + 1, x, maxterms=10**6)  # DLMF 8.17.8
            return _pair(series * mp.exp(log_density(x)) * x * (1 - x) / a, True)


def exact_betaln(mp: Any, a: Any, b: Any) -> Any:
    a, b, total = *sorted([a, b]), mp.fadd(a, b, exact=True)
    with mp.extraprec(20 + 2 * max(0, mp.mag(a), mp.mag(b))):
        if total <= 0 and mp.isint(total):  # a pole, which another may cancel
            return exact_betaln(mp, 1 - total, b) if mp.isint(a) else -mp.inf
        return exact_lgamma(mp, a) + exact_lgamma(mp, b) - exact_lgamma(mp, total)


def _capped(exact: Callable[..., Any]) -> Callable[..., Any]:
    """These references add the bits that they cancel, and `loggamma` is slow with thousands."""

    def capped(mp: Any, *point: Any) -> Any:
        with mp.workprec(min(mp.prec, 700)):
            return exact(mp, *point)

    return capped


def _recomputed(exact: Callable[..., Any], value: Any, doubtful: Any, *operands: Any) -> Any:
    """`value`, with mpmath's where it is `doubtful`."""
    value, arrays = np.array(value), np.broadcast_arrays(*operands)
    with mp.workprec(160):
        for at in map(tuple, np.argwhere(doubtful)):
            value[at] = float(exact(mp, *(mp.mpf(float(x[at])) for x in arrays)))
    return value


def _incomplete(name: str, tails: Callable[..., Any], side: int, *inputs: Input) -> OpInfo:
    exact = _capped(lambda *point: tails(*point)[side])

    def reference(*operands: np.ndarray) -> np.ndarray:
        """SciPy's, which for huge or tiny parameters can lose digits or be NaN."""
        value, (*shapes, x) = getattr(special, name)(*operands), np.broadcast_arrays(*operands)
        inside = np.all([(v > 0) & (v < np.inf) for v in (*shapes, x)], axis=0)
        extreme = (np.max(shapes, axis=0) > 1e5) & (value > 0) & (value < 1)
        doubtful = inside & ((x < 1) | (name != "betainc"))
        return _recomputed(exact, value, doubtful & (np.isnan(value) | extreme), *operands)

    return OpInfo(
        name,
        reference=reference,
        exact=exact,
        inputs=inputs,
        result=dtypes.inexact,
        group="distribution",
        bounds=SPECIAL | {"float32": 1, "float64": 32},
    )


def betaln(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """SciPy's, but NaN for any NaN, and right for subnormals and for integers beyond 32 bits."""
    a, b = np.minimum(a, b), np.maximum(a, b)
    cancel = (np.rint(a) == a) & (np.rint(b) == b) & (b > 0) & (a + b <= 0) & np.isfinite(a)
    value = special.betaln(np.where(cancel, 1 - (a + b), a), b)
    value = np.where((a > 0) & (a < b) & (b == np.inf), -np.inf, value)
    pole = ~cancel & (((a <= 0) & (np.rint(a) == a)) | ((b <= 0) & (np.rint(b) == b)))
    doubtful = ~np.isfinite(value) & ~pole & np.isfinite(a) & np.isfinite(b)
    return np.where(np.isnan(a), np.nan, _recomputed(exact_betaln, value, doubtful, a, b))


def betaln_condition(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The result has roots, where terms of about this size cancel."""
    a, b = np.broadcast_arrays(a, b)
    terms = np.max([np.nan_to_num(abs(lgamma(x)), posinf=0) for x in (a, b, a + b)], axis=0)
    least = np.fmin(abs(a), abs(b))
    return np.fmax(1, np.where((a < 0) | (b < 0), terms, -np.log(least)))


SHAPE = Input(0, 20)

INFOS = [
    _incomplete("betainc", beta_tails, 0, SHAPE, SHAPE, Input(0, 1)),
    _incomplete("gammainc", gamma_tails, 0, SHAPE, SHAPE),
    _incomplete("gammaincc", gamma_tails, 1, SHAPE, SHAPE),
    OpInfo(
        "betaln",
        reference=betaln,
        exact=_capped(exact_betaln),
        inputs=(SHAPE, SHAPE),
        result=dtypes.inexact,
        group="distribution",
        bounds=SPECIAL | {"float32": 1},
        measure=Ulp(scale=betaln_condition),
    ),
    transcendental(
        "expit",
        lambda x: np.where(x < -40, np.exp(x), special.expit(x)),  # SciPy's has no subnormals
        "sigmoid",
        real=SPECIAL | {"float32": 1, "float64": 4},
        group="distribution",
        hard_inputs=SEAMS_OF_EXP,
        derivatives=lambda mp, x: [mp.sech(x / 2) ** 2 / 4],
        second_derivatives=lambda mp, x: [-mp.tanh(x / 2) * mp.sech(x / 2) ** 2 / 4],
    ),
]
