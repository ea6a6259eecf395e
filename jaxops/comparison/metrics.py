"""One pass over a block of both arrays, which gives every sum, count and maximum of a report.

The arithmetic is float64. XLA stores the input of an ordinary reduction, but it fuses that of a
variadic one, and vectorises it too if the maxima are of integers and the sums may be regrouped.

The pass has three forms, of rising cost. The plain one takes values for finite and moderate, and
counts those that are not. Where it finds any, the block is measured again: by the careful form for
NaN, infinities and narrow subnormals, or by the extreme form for 64-bit values near their limits.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.comparison.criteria import CANN_FLOOR, CANN_ULP
from jaxops.core import dtypes
from jaxops.kernels.fp.bits import FLUSHED, from_bits, magnitude_bits, to_bits
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.scaled import real_parts
from jaxops.kernels.fp.subnormals import scale_up
from jaxops.tensorfiles.dtypes import is_inexact

Form = Literal["plain", "careful", "extreme"]

_INDEX_BITS = 20
LONGEST = 1 << _INDEX_BITS
_LIFT = 200  # small float64s are scaled by 2**_LIFT, out of the range that the CPU flushes
_EXPONENT = 2047 << 52

_VECTORS = {"xla_cpu_prefer_vector_width": 512}
_REGROUPED_SUMS = {
    "xla_cpu_enable_fast_math": True,
    **{f"xla_cpu_fast_math_honor_{x}": True for x in ("nans", "infs", "division", "functions")},
}

Parts = list[Array]  # the real part, and any imaginary part


class Totals(NamedTuple):
    """By name. The true value of a sum or a maximum is `2**exponents.get(name, 0)` times it."""

    sums: dict[str, Any]
    maxima: dict[str, Any]
    counts: dict[str, Any]
    exponents: dict[str, Any]
    worst: Any
    """The severity of the worst element, then `LONGEST - 1` less its index in the low bits."""


def is_coded(dtype: np.dtype) -> bool:
    """Whether values are looked up, since no backend has all of float8, float6 and int4.

    A code is the byte plus 1. Padding is 0, which stands for zero even in a type that has none.
    """
    return dtype.itemsize == 1 and dtype not in (np.bool_, np.int8, np.uint8)


@functools.lru_cache(maxsize=256)
def program(
    golden: np.dtype, actual: np.dtype, unit: np.dtype, kind: str, form: Form
) -> Callable[..., list[Totals]]:
    """The pass, as a function of two blocks and a rule's `[rtol, atol, bound]`. It needs x64.

    Blocks may be stacked as the rows of a matrix, as their limits then are. Each has its totals.
    """
    layout: list[Any] = []

    def packed(g: Array, a: Array, limits: Array) -> Array:
        if g.ndim > 1:
            return jax.vmap(packed)(g, a, limits)
        # Fetching one array takes a twentieth of the time that twenty scalars do.
        totals = _reduced(_terms(g, a, limits, golden, actual, unit, kind, form))
        leaves, tree = jax.tree.flatten(totals)
        leaves = list(map(jnp.asarray, leaves))
        floats = [x.dtype == jnp.float64 for x in leaves]
        layout[:] = tree, floats
        return jnp.stack([to_bits(x) if f else x for x, f in zip(leaves, floats, strict=True)])

    # Regrouping would undo the scaling and splitting of the extreme form.
    options = _VECTORS | ({} if form == "extreme" else _REGROUPED_SUMS)
    compiled = jax.jit(packed, compiler_options=options)

    def run(*arguments: Any) -> list[Totals]:
        words = np.atleast_2d(np.asarray(compiled(*arguments)))
        tree, floats = layout
        rows = np.where(floats, words.view(np.float64).astype(object), words.astype(object))
        return list(map(tree.unflatten, rows.tolist()))

    return run


@functools.lru_cache(maxsize=256)
def mask_program(
    golden: np.dtype, actual: np.dtype, unit: np.dtype, kind: str, form: Form
) -> Callable[..., Array]:
    """Like `program`, but it gives which elements miss or are beyond a cap."""

    def mask(g: Array, a: Array, limits: Array) -> Array:
        counts = _terms(g, a, limits, golden, actual, unit, kind, form).counts
        return counts["missed"] | counts.get("capped", False)

    return jax.jit(mask, compiler_options=_VECTORS)


@dataclass(frozen=True)
class _Errors:
    """The errors of finite pairs. `gap` and `size` are `2**shift` times their true values."""

    gap: Array
    size: Array
    shift: Any
    dtype: np.dtype

    def scaled(self, x: Any) -> Array:
        x = jnp.asarray(x, jnp.float64)
        return x if isinstance(self.shift, int) else _shifted(x, self.shift)

    @property
    def absolute(self) -> Array:
        return self.gap * _power_of_two(-self.shift)

    @property
    def binades(self) -> Array:
        """The error over the power of two below the golden, or in ULP for an integer."""
        if not is_inexact(self.dtype):
            return self.absolute
        size = jnp.maximum(self.size, self.scaled(float(jnp.finfo(self.dtype).tiny)))
        return self.gap * from_bits((2046 << 52) - (to_bits(size) & _EXPONENT), jnp.float64)

    def over(self, divisor: Array) -> Array:
        # XLA splits a fusion at a division that has two users, so only its bits are read.
        return from_bits(magnitude_bits(self.gap / divisor), jnp.float64)


def _terms(
    g: Array,
    a: Array,
    limits: Array,
    golden: np.dtype,
    actual: np.dtype,
    unit: np.dtype,
    kind: str,
    form: Form,
) -> Totals:
    """What each element adds to the totals."""
    careful, extreme = form != "plain", form == "extreme"
    raw = [real_parts(_decoded(x, dtype)) for x, dtype in ((g, golden), (a, actual))]
    gs, as_ = ([widen(p) if careful else p.astype(jnp.float64) for p in x] for x in raw)
    gs, as_ = (x + [jnp.zeros_like(x[0])] * (len(y) - len(x)) for x, y in ((gs, as_), (as_, gs)))
    if careful:
        rounds = kind in ("ulp", "rounded", "tolerance") and is_inexact(unit)
        same = functools.partial(_rounds_to, unit, kind, limits) if rounds else operator.eq
        finite, counts = _non_finite(gs, as_, same)
        gs, as_ = ([jnp.where(finite, p, 0) for p in x] for x in (gs, as_))
    else:
        counts = {"careful": _any(_needs_care(p) for x in raw for p in x)}
        if long := [p for x in raw for p in x if p.dtype.itemsize == 8]:
            counts["extreme"] = _any(map(_is_extreme, long))

    shift = jnp.where(_all(abs(p) < 2.0**500 for p in gs + as_), _LIFT, -2) if extreme else 0
    xs, ys = ([_shifted(p, shift) if extreme else p for p in x] for x in (gs, as_))
    gaps = list(map(operator.sub, ys, xs))
    if extreme:
        gaps[0] = _exact_gap(raw[0][0], raw[1][0], xs[0], ys[0], shift, finite)
    errors = _Errors(_modulus(gaps), _modulus(xs), shift, unit)

    wide = any(is_inexact(d) and dtypes.is_wide(d) for d in (golden, actual))
    epsilon = errors.scaled(2.0**-52 if wide else 2.0**-23)
    zero = _all(p == 0 for p in (_lifted(gs)[0] if extreme else gs))
    relative = errors.over(jnp.where(zero, epsilon, errors.size))
    counts |= {"one_thousandth": relative < 1e-3, "five_thousandths": relative < 5e-3}
    sums = {"rel": relative, "ulp": errors.binades}
    maxima = sums.copy()
    exponents: dict[str, Any] = dict.fromkeys(("ulp", "max_ulp"), _precision(unit))

    if kind == "cann-relative":
        sums["cann"] = errors.over(errors.size + errors.scaled(CANN_FLOOR))
    if kind == "cann-mixed":
        each = [_Errors(abs(d), abs(x), shift, unit) for d, x in zip(gaps, xs, strict=True)]
        misses, severities = zip(*(_judged(part, kind, limits) for part in each), strict=True)
        miss, severity = _any(misses), functools.reduce(jnp.maximum, severities)
        most = CANN_ULP * 2.0 ** -_precision(unit)
        counts["capped"] = _any((e.absolute > limits[2]) & (e.binades > most) for e in each)
    elif kind == "rounded":  # below a power of two the spacing halves
        lesser = replace(errors, size=jnp.minimum(errors.size, _modulus(ys)))
        miss, severity = _judged(lesser, kind, limits)
    else:
        miss, severity = _judged(errors, kind, limits)
    if kind == "tolerance":  # the correct rounding of a subnormal
        miss &= _any(abs(gap) > errors.scaled(limits[2]) for gap in gaps)
    if kind == "bitwise" and golden == actual:
        miss = _any(_bits(x) != _bits(y) for x, y in zip(real_parts(g), real_parts(a), strict=True))
    if careful:
        miss |= counts["unmatched"]
        severity = jnp.where(counts["unmatched"], np.iinfo(np.int64).max, severity)
    counts["missed"] = miss

    gap = errors.gap
    if extreme:  # squares would overflow or vanish, and so might sums
        (gap,), top = _normalised([gap], [shift])
        (gs, g_top), (as_, a_top) = (_normalised(*_lifted(x)) for x in (gs, as_))
        sums |= {"rel": relative / LONGEST, "ulp": errors.binades / LONGEST}
        exponents |= {"rel": _INDEX_BITS, "ulp": exponents["ulp"] + _INDEX_BITS}
        exponents |= {"abs": top, "max_abs": top, "squares": 2 * top}
        exponents |= {"golden": 2 * g_top, "actual": 2 * a_top, "dot": g_top + a_top}
    sums |= {"abs": gap, "squares": gap * gap}
    sums |= {"golden": _dot(gs, gs), "actual": _dot(as_, as_), "dot": _dot(gs, as_)}
    maxima = {f"max_{name}": x for name, x in (maxima | {"abs": gap}).items()}

    place = LONGEST - 1 - lax.iota(jnp.int64, g.size)
    worst = miss.astype(jnp.int64) << 62 | severity >> 1 & -LONGEST | place
    return Totals(sums, maxima, counts, exponents, worst)


def _judged(errors: _Errors, kind: str, limits: Array) -> tuple[Array, Array]:
    """Which elements miss, and an integer that orders them by how far."""
    if kind in ("ulp", "rounded"):
        most = limits[2] * 2.0 ** -_precision(errors.dtype)
        return errors.binades > most, to_bits(errors.binades)
    limit = errors.scaled(limits[1]) + limits[0] * errors.size
    miss = errors.gap >= limit if kind == "cann-relative" else errors.gap > limit
    return miss, to_bits(errors.over(jnp.where(limit > 0, limit, _power_of_two(errors.shift))))


def _reduced(terms: Totals) -> Totals:
    added = terms.sums, {name: x.astype(jnp.int64) for name, x in terms.counts.items()}
    # Floats that are not negative order as their bits do.
    greatest = {name: to_bits(x) for name, x in terms.maxima.items()}, terms.worst
    operands = added, greatest

    def combine(x: Any, y: Any) -> Any:
        return jax.tree.map(lax.add, x[0], y[0]), jax.tree.map(lax.max, x[1], y[1])

    zeros = jax.tree.map(lambda x: np.zeros((), x.dtype), operands)
    (sums, counts), (maxima, worst) = lax.reduce(operands, zeros, combine, (0,))
    maxima = {name: from_bits(x, jnp.float64) for name, x in maxima.items()}
    return Totals(sums, maxima, counts, terms.exponents, worst)


def _decoded(x: Array, dtype: np.dtype) -> Array:
    if not is_coded(dtype):
        return x
    with np.errstate(invalid="ignore"):
        values = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)
    values = np.insert(values, 0, 0)
    return jnp.asarray(values).at[x.astype(jnp.int32)].get(mode="promise_in_bounds")


def _needs_care(x: Array) -> Array:
    if not is_inexact(x.dtype):
        return jnp.zeros(x.shape, bool)
    non_finite = magnitude_bits(x) >= _pattern(np.inf, x)
    narrow = x.dtype in FLUSHED and x.dtype != jnp.float64
    return non_finite | _below(x, jnp.finfo(x.dtype).tiny) if narrow else non_finite


def _is_extreme(x: Array) -> Array:
    """Where a 64-bit `x` would round as a float64, or the square of a gap leave its range."""
    if not is_inexact(x.dtype):
        return abs(x.astype(jnp.float64)) >= 2.0**53
    return _below(x, 2.0**-400) | ((abs(x) >= 2.0**400) & (abs(x) < np.inf))


def _below(x: Array, limit: Any) -> Array:
    """`0 < abs(x) < limit`. LLVM would test bits for 0 as a float, and so flush a subnormal."""
    bits = magnitude_bits(x)
    return bits - 1 & np.iinfo(bits.dtype).max < _pattern(limit, x) - 1


def _pattern(value: Any, like: Array) -> int:
    return int(np.array(value, like.dtype).view(f"i{like.dtype.itemsize}"))


def _rounds_to(dtype: np.dtype, kind: str, limits: Array, g: Array, a: Array) -> Array:
    """Whether a part of a pair that is not finite is within the bound, or overflows rightly."""
    info = jnp.finfo(dtype)
    halfway = float(info.max) + 2.0 ** (info.maxexp - info.nmant - 2)  # to the next power of two
    overflows = (abs(g) >= halfway) & (a == jnp.copysign(np.inf, g))
    if kind != "ulp" and np.isnan(np.array(np.inf).astype(dtype)):  # as in float8_e4m3fn
        overflows = (abs(g) >= halfway) & jnp.isnan(a)
    miss, _ = _judged(_Errors(abs(a - g), abs(g), 0, dtype), kind, limits)
    near = overflows | (jnp.isfinite(g) & jnp.isfinite(a) & ~miss)
    return (g == a) | (near & (limits[2] > 0) if kind == "tolerance" else near)


def _non_finite(
    gs: Parts, as_: Parts, same: Callable[[Array, Array], Array]
) -> tuple[Array, dict[str, Array]]:
    """Which pairs are finite, and masks to count for the others."""
    g_nan, a_nan = (_any(map(jnp.isnan, x)) for x in (gs, as_))
    g_finite, a_finite = (_all(map(jnp.isfinite, x)) for x in (gs, as_))
    finite = g_finite & a_finite
    return finite, {
        "golden_nans": g_nan,
        "actual_nans": a_nan,
        "golden_infs": ~g_finite & ~g_nan,
        "actual_infs": ~a_finite & ~a_nan,
        "skipped": ~finite,
        "unmatched": ~(finite | (g_nan & a_nan) | _all(map(same, gs, as_))),
    }


def _exact_gap(g: Array, a: Array, x: Array, y: Array, shift: Any, finite: Array) -> Array:
    """`y - x`, where those may be roundings of the 64-bit integers `g` and `a`."""

    def halves(raw: Array, rounded: Array) -> tuple[Array, Any]:
        if is_inexact(raw.dtype) or raw.dtype.itemsize < 8:
            return rounded, 0.0
        low, scale = lax.rem(raw, raw.dtype.type(2**32)), _power_of_two(shift)
        high, low = (jnp.where(finite, v.astype(jnp.float64) * scale, 0) for v in (raw - low, low))
        return high, low

    (g_high, g_low), (a_high, a_low) = halves(g, x), halves(a, y)
    return (a_high - g_high) + (a_low - g_low)


def _shifted(x: Array, shift: Any) -> Array:
    """`x * 2**shift`, where a shift is `_LIFT` or small."""
    return jnp.where(shift == _LIFT, scale_up(x, _LIFT), x * _power_of_two(shift))


def _lifted(xs: Parts) -> tuple[Parts, Parts]:
    shifts = [jnp.where(abs(x) < 1, _LIFT, 0) for x in xs]
    return list(map(_shifted, xs, shifts)), shifts


def _normalised(xs: Parts, shifts: list[Any]) -> tuple[Parts, Array]:
    """`x * 2**-shift` over the power of two below the largest, and that power's exponent."""
    exponents = [
        jnp.where(x == 0, -4096, (magnitude_bits(x) >> 52) - 1023 - shift)
        for x, shift in zip(xs, shifts, strict=True)
    ]
    top = functools.reduce(jnp.maximum, exponents).max()
    significands = [from_bits(to_bits(x) & ~_EXPONENT | 1023 << 52, jnp.float64) for x in xs]
    return [
        jnp.where(x == 0, 0, significand * _power_of_two(jnp.maximum(exponent - top, -1023)))
        for x, significand, exponent in zip(xs, significands, exponents, strict=True)
    ], top


def _power_of_two(exponent: Any) -> Any:
    if isinstance(exponent, int):
        return 2.0**exponent
    return from_bits(exponent + 1023 << 52, jnp.float64)


def _precision(dtype: np.dtype) -> int:
    return int(jnp.finfo(dtype).nmant) if is_inexact(dtype) else 0


def _bits(x: Array) -> Array:
    return to_bits(x) if is_inexact(x.dtype) else x


def _modulus(xs: Parts) -> Array:
    return abs(xs[0]) if len(xs) == 1 else jnp.hypot(*xs)


def _dot(xs: Parts, ys: Parts) -> Array:
    return functools.reduce(operator.add, map(operator.mul, xs, ys))


def _any(masks: Iterable[Array]) -> Array:
    return functools.reduce(operator.or_, masks)


def _all(masks: Iterable[Array]) -> Array:
    return functools.reduce(operator.and_, masks)
