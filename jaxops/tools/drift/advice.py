"""What went wrong at a fault, in figures, and what to do."""

import math
from collections.abc import Sequence

from jaxops.reports.display import listed, located
from jaxops.tools.drift.ledger import Amplifier, Evidence
from jaxops.tools.drift.measures import limits
from jaxops.tools.drift.origins import EXPONENTIALS
from jaxops.tools.drift.rows import Drifted
from jaxops.tools.drift.trial import CAST, Site

_SHIFT = "Subtract the largest argument first, as `jax.nn.softmax` and `logsumexp` do."
_LOGARITHMS = "Work with logarithms, or scale the operands."


def figure(x: float) -> str:
    return f"{x:,.0f}" if 1000 <= abs(x) < 1e9 else f"{x:.3g}"


def wider(dtype: str) -> str:
    return "float32" if limits(dtype).epsilon > 1e-6 else "64 bits"


def _roomier(dtype: str) -> str:
    """A dtype with more range."""
    return "float32 or bfloat16" if limits(dtype).largest < 1e30 else "64 bits"


def _subject(site: Site) -> str:
    if site.backward:
        return f"The gradient in {site.module}" if site.module else "The gradient"
    return site.module or ("The cast" if site.op == CAST else site.op)


def _at(site: Site) -> str:
    return f"{site.op} at {site.source}"


def overflow(site: Site, seen: Evidence) -> str:
    largest = limits(seen.dtype).largest
    if site.op == CAST and seen.scalar and not site.backward:
        return (
            f"A scalar of size {figure(seen.figure)} is beyond {seen.dtype}'s {figure(largest)}. "
            f"Keep it in {_roomier(seen.dtype)}, or use `finfo(dtype).min` if it is a mask."
        )
    facts = (
        f"{_subject(site)} peaks at {figure(seen.figure)}, above {seen.dtype}'s {figure(largest)}."
    )
    if site.op in EXPONENTIALS:
        return f"{facts} {_SHIFT} Or keep it in {_roomier(seen.dtype)}."
    factor = figure(2.0 ** min(math.ceil(math.log2(seen.figure / largest)), 1023))
    scaled = "lower the loss scale" if site.backward else "scale it down"
    return f"{facts} Keep it in {_roomier(seen.dtype)}, or {scaled} by {factor} or more."


def out_of_range(site: Site, overflows: bool) -> str:
    how = "overflows" if overflows else "underflows to zero"
    remedy = _SHIFT if site.op in EXPONENTIALS else _LOGARITHMS
    return f"{_subject(site)} {how}, even in float64. {remedy}"


def underflow(site: Site, seen: Evidence, rows: Sequence[Drifted]) -> str:
    _, tiny, largest = limits(seen.dtype)
    facts = (
        f"{_subject(site)} underflows{' in the backward pass' * site.backward}: "
        f"{100 * seen.figure:.3g}% of its values lie below {tiny:.2g}, "
        f"the least normal {seen.dtype}."
    )
    peak = max((row.peak for row in rows if row.backward and row.dtype == seen.dtype), default=0)
    if site.backward and largest < 1e30 and 0 < 4 * peak < largest:
        scale = 2 ** min(15, math.floor(math.log2(largest / peak / 2)))
        return (
            f"{facts} Use loss scaling: multiply the loss by up to {scale:,} and divide the "
            f"gradient by as much in float32. Or compute in {_roomier(seen.dtype)}."
        )
    remedy = _SHIFT if site.op in EXPONENTIALS else "Or scale it up."
    return f"{facts} Keep it in {_roomier(seen.dtype)}. {remedy}"


def constant(seen: Evidence, scalar: float | None, amplifier: Amplifier | None) -> str:
    if scalar is None:
        facts = f"Rounding to {seen.dtype} moves this constant by {seen.figure:.2g} of its size"
    else:
        facts = f"The constant {seen.figure:.9g} becomes {scalar:.9g} in {seen.dtype}"
    return f"{facts}{_then(amplifier)}. Keep it, and the steps that use it, in {wider(seen.dtype)}."


def unseen_constant(dtype: str) -> str:
    return (
        f"It uses a table that was rounded to {dtype} outside the function, and an error of that "
        f"size spoils the result. Make the table in {wider(dtype)}."
    )


def rounding(site: Site, seen: Evidence, amplifier: Amplifier | None, alone: bool) -> str:
    if seen.figure == math.inf:
        return (
            f"{_subject(site)} is not finite in {seen.dtype}, though its exact result is. "
            f"Compute it in {wider(seen.dtype)}."
        )
    facts = f"Its own error is {seen.figure:.2g}{_then(amplifier)}"
    if not alone:
        facts += ". No step spoils the result alone, and this one adds the most"
    kept = "Compute it" if amplifier is None else f"Compute from here to {_at(amplifier.site)}"
    return f"{facts}. {kept} in {wider(seen.dtype)}."


def accumulation(seen: Evidence) -> str:
    return (
        f"Its error of {seen.figure:.2g} builds up over the turns of the loop. "
        f"Keep what the loop carries in {wider(seen.dtype)}."
    )


def cancellation(amplifier: Amplifier, makers: Sequence[Site], dtype: str) -> str:
    places = listed(located(s.module, str(s.source)) for s in makers)
    return (
        f"Its operands nearly cancel, which magnifies their rounding{_times(amplifier)}. "
        f"Compute them in {wider(dtype)} ({places}), or use a formula that does not cancel."
    )


def _then(amplifier: Amplifier | None) -> str:
    if amplifier is None:
        return ""
    if amplifier.gain == math.inf:
        return f", and this rounding changes the decision of {_at(amplifier.site)}"
    return f", which {_at(amplifier.site)} magnifies{_times(amplifier)}"


def _times(amplifier: Amplifier) -> str:
    return f" {figure(float(f'{amplifier.gain:.2g}'))} times" if amplifier.gain < 1e15 else ""
