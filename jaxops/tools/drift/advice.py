"""What went wrong at a fault, in figures, and what to do."""

import math
from collections.abc import Sequence

import numpy as np

from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.primitives import group
from jaxops.precision.floats import limits
from jaxops.precision.sites import CAST
from jaxops.reports.display import listed, located
from jaxops.tools.drift.ledger import Evidence, op_at
from jaxops.tools.drift.rows import Drifted

_SHIFT = "Subtract the largest argument first, as `jax.nn.softmax` and `logsumexp` do."
_LOGARITHMS = "Work with logarithms, or scale the operands."


def figure(x: float) -> str:
    return f"{x:,.0f}" if 1000 <= abs(x) < 1e9 else f"{x:.3g}"


def wider(dtype: str) -> str:
    return "float32" if limits(dtype).epsilon > 1e-6 else "64 bits"


def _roomier(dtype: str) -> str:
    """A dtype with more range."""
    return "float32 or bfloat16" if limits(dtype).largest < 1e30 else "64 bits"


def _subject(place: Place) -> str:
    if place.backward:
        return f"The gradient in {place.module}" if place.module else "The gradient"
    return place.module or ("The cast" if op_at(place) == CAST else op_at(place))


def overflow(place: Place, seen: Evidence) -> str:
    largest = limits(seen.dtype).largest
    if op_at(place) == CAST and seen.scalar and not place.backward:
        return (
            f"A scalar of size {figure(seen.figure)} is beyond {seen.dtype}'s {figure(largest)}. "
            f"Keep it in {_roomier(seen.dtype)}, or use `finfo(dtype).min` if it is a mask."
        )
    facts = (
        f"{_subject(place)} peaks at {figure(seen.figure)}, above {seen.dtype}'s {figure(largest)}."
    )
    if op_at(place) in group("exponentials"):
        return f"{facts} {_SHIFT} Or keep it in {_roomier(seen.dtype)}."
    factor = figure(2.0 ** min(math.ceil(math.log2(seen.figure / largest)), 1023))
    scaled = "lower the loss scale" if place.backward else "scale it down"
    return f"{facts} Keep it in {_roomier(seen.dtype)}, or {scaled} by {factor} or more."


def out_of_range(place: Place, overflows: bool) -> str:
    how = "overflows" if overflows else "underflows to zero"
    remedy = _SHIFT if op_at(place) in group("exponentials") else _LOGARITHMS
    return f"{_subject(place)} {how}, even in float64. {remedy}"


def underflow(place: Place, seen: Evidence, rows: Sequence[Drifted]) -> str:
    _, tiny, largest = limits(seen.dtype)
    facts = (
        f"{_subject(place)} underflows{' in the backward pass' * place.backward}: "
        f"{100 * seen.figure:.3g}% of its values lie below {tiny:.2g}, "
        f"the least normal {seen.dtype}."
    )
    peak = max((row.peak for row in rows if row.backward and row.dtype == seen.dtype), default=0)
    if place.backward and largest < 1e30 and 0 < 4 * peak < largest:
        scale = 2 ** min(15, math.floor(math.log2(largest / peak / 2)))
        return (
            f"{facts} Use loss scaling: multiply the loss by up to {scale:,} and divide the "
            f"gradient by as much in float32. Or compute in {_roomier(seen.dtype)}."
        )
    remedy = _SHIFT if op_at(place) in group("exponentials") else "Or scale it up."
    return f"{facts} Keep it in {_roomier(seen.dtype)}. {remedy}"


def constant(seen: Evidence, later: str) -> str:
    if seen.scalar:
        rounded = float(np.asarray(seen.figure).astype(seen.dtype))
        facts = f"The constant {seen.figure:.9g} becomes {rounded:.9g} in {seen.dtype}"
    else:
        facts = f"Rounding to {seen.dtype} moves this constant by {seen.figure:.2g} of its size"
    return f"{facts}{later}. Keep it, and the steps that use it, in {wider(seen.dtype)}."


def unseen_constant(dtype: str) -> str:
    return (
        f"It uses a table that was rounded to {dtype} outside the function, and an error of that "
        f"size corrupts the result. Make the table in {wider(dtype)}."
    )


def argument(names: Sequence[str], seen: Evidence, later: str) -> str:
    return (
        f"Since x64 is off, JAX cuts {listed(names)} to 32 bits. That is an error of "
        f"{seen.score:.2g}{later}. Turn on x64, or subtract an offset with NumPy first."
    )


def rounding(place: Place, seen: Evidence, later: str, is_alone: bool) -> str:
    if seen.figure == math.inf:
        return (
            f"{_subject(place)} is not finite in {seen.dtype}, though its exact result is. "
            f"Compute it in {wider(seen.dtype)}."
        )
    facts = f"Its own error is {seen.figure:.2g}{later}"
    if not is_alone:
        facts += ". No step corrupts the result alone, and this one adds the most"
    return f"{facts}. Compute {'from here to there' if later else 'it'} in {wider(seen.dtype)}."


def accumulation(seen: Evidence) -> str:
    return (
        f"Its error of {seen.figure:.2g} builds up over the turns of the loop. "
        f"Keep what the loop carries in {wider(seen.dtype)}."
    )


def lost_update(dtype: str) -> str:
    return (
        f"The update is lost: it is too small to change what it is added to in {dtype}. Keep the "
        f"updated values in {wider(dtype)}, as master weights, and cast them where they are used."
    )


def cancellation(row: Drifted, makers: Sequence[Place]) -> str:
    places = listed(located(x.module, str(x.source)) for x in makers)
    return (
        f"Its operands nearly cancel, which leaves their rounding as an error of {row.error:.2g}. "
        f"Compute them in {wider(row.dtype)} ({places}), or use a formula that does not cancel."
    )


def amplified(row: Drifted) -> str:
    return f", which grows to {row.error:.2g} in {row.op} at {row.source}"


def decided(place: Place) -> str:
    return f", and this changes the decision of {op_at(place)} at {place.source}"
