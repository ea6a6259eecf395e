"""Where a NaN or an infinity began that float64 has too, so that no shadow shows it as an error."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from jaxops.jaxpr.eager import is_numeric
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.primitives import group
from jaxops.tools.drift.survey import Survey


class Event(IntEnum):
    """The likeliest explanation comes first."""

    OVERFLOW = 0
    DIVIDED_BY_UNDERFLOW = 1
    UNDEFINED = 2
    """As `log(-1)` is, in any precision."""
    UNDERFLOW = 3


class Origin(NamedTuple):
    event: Event
    row: int
    place: Place


def first(origins: Iterable[Origin | None]) -> Origin | None:
    return min(filter(None, origins), key=lambda origin: origin[:2], default=None)


def trace(
    place: Place,
    row: int,
    found: Survey,
    shadow: Any,
    operands: Sequence[Any],
    inherited: Sequence[Origin | None],
) -> Origin | None:
    """What explains the zeros or the non-finite values in a step's shadow."""
    if found.finite and not found.zeros:
        return None
    op, before = place.steps[-1].op, first(inherited)
    arrays = [np.asarray(x) for x in operands if is_numeric(x)]

    def ordinary(x: Any) -> Any:
        return np.isfinite(x) & ((x != 0) | (op in group("exponentials")))

    def left_range(special: Any) -> bool:
        if op not in group("exponentials", "multiplicative"):
            return False
        if op.endswith("prod"):
            return bool(special(shadow).any() and ordinary(arrays[0]).all())
        return bool(np.all(np.broadcast_arrays(special(shadow), *map(ordinary, arrays)), 0).any())

    if found.finite:
        if before and before.event is Event.UNDERFLOW:
            return before
        return Origin(Event.UNDERFLOW, row, place) if left_range(lambda x: x == 0) else None
    if before and before.event is Event.UNDERFLOW:
        divides = op in group("poles")
        before = before._replace(event=Event.DIVIDED_BY_UNDERFLOW) if divides else before
    event = Event.OVERFLOW if left_range(np.isinf) else Event.UNDEFINED
    if event is Event.UNDEFINED and not np.isnan(shadow).any():
        return before  # an infinity can be right, as that of a mask is
    return first([before, Origin(event, row, place)])
