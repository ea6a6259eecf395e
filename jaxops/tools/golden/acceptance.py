"""The standard that each output is held to.

A right kernel is a few roundings from the golden. Where a result cancels, it is also as far as a
few roundings of the inputs would move it. The default is the tightest `rtol` and `atol` for both.
"""

import dataclasses
import math
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np

from jaxops.comparison.criteria import Criteria
from jaxops.comparison.scale import scale_of
from jaxops.opinfo.errors import quietly, widest
from jaxops.tensorfiles.dtypes import is_inexact
from jaxops.tools.golden import results
from jaxops.tools.golden.calls import KernelCall, is_exact, is_working
from jaxops.tools.golden.roundings import OwnRun

_SINGLE = 2.0**-23  # a kernel computes a half type in float32
_ELEMENTARY, _OTHER, _MOST = 16, 128, 2048  # roundings, in float32 or a wider type

Arrays = Mapping[str, np.ndarray]


def criteria(
    call: KernelCall, exact: Arrays, goldens: Arrays, own: OwnRun | None, asked: Criteria
) -> dict[str, Criteria]:
    """With every tolerance spelt out, so that a later default does not change a stored standard.

    `own` is None for an op, which rounds once.
    """
    usual = {} if asked.has_rule else _defaults(call, exact, goldens, own)
    found = {}
    for name, golden in goldens.items():
        chosen = asked.over(usual.get(name, Criteria(rtol=0, atol=0)))
        follows = chosen.follows_scale(golden.dtype, golden.dtype)
        rule = chosen.rule(golden.dtype, golden.dtype, scale_of(golden) if follows else 1.0)
        if chosen.standard is None and chosen.max_ulp is None:
            chosen = dataclasses.replace(chosen, rtol=rule.rtol, atol=rule.atol)
        found[name] = dataclasses.replace(chosen, allow=rule.allow)
    return found


def _defaults(
    call: KernelCall, exact: Arrays, goldens: Arrays, own: OwnRun | None
) -> dict[str, Criteria]:
    """For the float results, except those of an op that does not round."""
    floats = {
        name: x
        for name, x in goldens.items()
        if is_inexact(x.dtype) and not is_exact(call.info, call.inputs.values(), x.dtype)
    }
    with quietly():
        found = _unrounded(floats, own) if own else {}
        rounded = {name: x for name, x in floats.items() if name not in found}
        can_cancel = any(x.size and _can_cancel(call, x.dtype) for x in rounded.values())
        can_run = own is None or own.results
        moves = results.sensitivities(call, exact) if can_cancel and can_run else {}
        if own:  # Any move breaks a tie, and so makes its gradient jump.
            moves = {name: x for name, x in moves.items() if name not in own.shared}
        errors = _own_errors(call, exact, own) if own else {}
        return found | {
            name: _default(call, golden, moves.get(name), errors.get(name))
            for name, golden in rounded.items()
        }


def _unrounded(goldens: Arrays, own: OwnRun) -> dict[str, Criteria]:
    """Equality, for the results of steps that only move, pick or cast values."""
    found = {}
    for name in (name for name in goldens if own.rounding.get(name) == frozenset()):
        golden, x = widest(goldens[name]), widest(own.results[name])
        differs = (golden != x) & ~(np.isnan(golden) & np.isnan(x))
        tiny = float(jnp.finfo(goldens[name].dtype).tiny)
        # JAX may flush a subnormal. Any other difference is from a cast that the golden leaves out.
        if not differs.any():
            found[name] = Criteria(rtol=0, atol=0)
        elif tiny < 1e-30 and (np.abs(golden - x)[differs] < tiny).all():
            found[name] = Criteria(rtol=0, atol=min(tiny, _quantile(np.abs(golden), 1) / 4))
    return found


def _own_errors(call: KernelCall, exact: Arrays, own: OwnRun) -> dict[str, np.ndarray]:
    """Those of rounding at each step. Within a longer formula, as in GELU, erfc may be 1 - erf."""
    errors = {name: np.abs(widest(x) - exact[name]) for name, x in own.results.items()}
    if names := [name for name, ops in own.rounding.items() if ops > {"erfc"}]:
        more = results.errors_of_erfc(call, exact)
        errors |= {name: np.fmax(errors[name], more[name]) for name in names}
    return errors


def _default(
    call: KernelCall, golden: np.ndarray, moves: np.ndarray | None, own: np.ndarray | None
) -> Criteria:
    """`moves` is as in `results.sensitivities`, and `own` has the errors of rounding each step."""
    sizes, dtype, roundings = np.abs(widest(golden)), golden.dtype, _roundings(call, golden)
    rtol, errors = _rtol(dtype, roundings), np.zeros_like(sizes)
    inputs = [x.dtype for x in call.inputs.values() if is_working(x.dtype)]
    coarsest = max(_rtol(each, roundings) for each in (dtype, *inputs))
    if _can_cancel(call, dtype):
        unknown = errors + rtol * _quantile(sizes, 0.5)
        errors = unknown if moves is None else _cancelled(call, moves, sizes, dtype, roundings)
    if dtype.itemsize == 2 and (call.is_backward or (call.info and not call.info.elementwise)):
        errors = np.maximum(errors, rtol * _size_of_terms(golden, sizes))
    if own is not None and is_working(dtype):
        errors = np.maximum(errors, _stepwise(own, sizes, coarsest))
    loosest = max(4 * coarsest, _MOST * min(_eps(dtype), _SINGLE))
    return _tightest(errors, sizes, dtype, rtol, loosest)


def _can_cancel(call: KernelCall, dtype: np.dtype) -> bool:
    """No right library loses digits in real arithmetic, or in a function of C's such as sin."""
    info = call.info
    if not is_working(dtype):  # float8 is computed wide, and quantized
        return False
    if not (info and _is_elementary(call)) or dtype.kind == "c":
        return True
    return bool(info.bound(dtype)) and not (info.group == "core" and hasattr(math, info.name))


def _is_elementary(call: KernelCall) -> bool:
    """Whether it is a short elementwise formula. Libraries treat erfc as a special function."""
    info = call.info
    return bool(info and info.elementwise and info.group in ("", "core") and info.name != "erfc")


def _roundings(call: KernelCall, golden: np.ndarray) -> float:
    """The error of n terms that are added one by one grows as the root of n."""
    if _is_elementary(call):
        return _ELEMENTARY
    terms = max((x.size for x in call.inputs.values()), default=1) / max(golden.size, 1)
    return max(_OTHER, 2 * math.sqrt(terms))


def _rtol(dtype: np.dtype, roundings: float) -> float:
    eps = _eps(dtype)
    return max(roundings * min(eps, _SINGLE), 2 * eps if is_working(dtype) else min(eps, 0.5))


def _cancelled(
    call: KernelCall, moves: np.ndarray, sizes: np.ndarray, dtype: np.dtype, roundings: float
) -> np.ndarray:
    """The errors that so many roundings of the inputs would cause."""
    moves = np.where(moves <= 64 * _quantile(moves, 0.75), moves, 0)  # not at a singular point
    # A long product is sensitive to each factor, and its roundings are not to count twice.
    errors = np.clip(_MOST * sizes, 8 * moves, roundings * moves) * min(_eps(dtype), _SINGLE)
    if _is_elementary(call):  # it may round its terms to a half type
        errors = np.maximum(errors, np.where(moves > 16 * sizes, moves * _eps(dtype), 0))
    # Cancellation makes a result small. One that is large and sensitive lies near a pole.
    return np.where((moves > 4 * sizes) & (sizes <= _quantile(sizes, 0.5)), errors, 0)


def _size_of_terms(golden: np.ndarray, sizes: np.ndarray) -> float:
    """Results that lie evenly about zero are sums, whose terms a kernel may hold in a half type."""
    if not ((golden < 0).any() and (golden > 0).any()):
        return 0.0
    return min(_quantile(sizes, 0.5), 8 * _quantile(sizes, 0.1))


def _stepwise(own: np.ndarray, sizes: np.ndarray, rtol: float) -> np.ndarray:
    """Twice the errors of rounding at each step, but not those of a formula that is unstable."""
    errors = 2 * own
    large = min(_quantile(sizes, 1), 64 * _quantile(sizes, 0.75))
    return np.where(errors <= rtol * (4 * sizes + large), errors, 0)


def _tightest(
    errors: np.ndarray, sizes: np.ndarray, dtype: np.dtype, rtol: float, loosest: float
) -> Criteria:
    """Of the tolerances that allow these errors, the one whose geometric mean is least."""
    info = jnp.finfo(dtype)
    # A backend may flush subnormals, except those of float16 and smaller types.
    least = float(info.tiny) * (1 if info.tiny < 1e-30 else rtol)
    least = min(least, _quantile(sizes, 1) / 4)
    finite = np.isfinite(sizes) & np.isfinite(errors)
    errors, sizes = errors[finite], sizes[finite]
    rtols = rtol * 2.0 ** np.arange(int(math.log2(loosest / rtol)) + 1 if errors.any() else 1)
    pairs = [(r, float(np.max(errors - r * sizes, initial=least))) for r in rtols.tolist()]
    sizes = sizes[sizes > 0]
    rtol, atol = min(pairs, key=lambda pair: np.log(pair[1] + pair[0] * sizes).sum())
    # Two digits, so that the last bits of a library do not change a manifest.
    return Criteria(rtol=rtol, atol=float(f"{1.05 * atol:.1e}"))


def _quantile(sizes: np.ndarray, share: float) -> float:
    """Of those that are finite and not zero."""
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    return float(np.quantile(sizes, share, method="higher")) if sizes.size else 0.0


def _eps(dtype: np.dtype) -> float:
    return float(jnp.finfo(dtype).eps)
