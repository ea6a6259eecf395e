"""What a compiler can tell of a value: whether it is constant, and how much of it is repeated."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.core import Tracer

from jaxops.jaxpr.primitives import group, is_elementwise

_ARITHMETIC: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda x, y: x / y if y else math.nan,
    "neg": operator.neg,
}


class Known(NamedTuple):
    constant: bool = False
    """Whether the compiler works it out."""
    distinct: int | None = None
    """For a scalar or a broadcast, how many elements have to be computed."""
    value: float | None = None
    """For a real constant with one distinct element, that element, if we could work it out."""


def of_constant(x: Any) -> Known:
    """A literal's value, or one that a jaxpr closes over."""
    if isinstance(x, Tracer | jax.Ref):
        return Known()
    if getattr(x, "size", 1) != 1:
        return Known(constant=True)
    try:
        return Known(True, 1, float(np.asarray(x).astype(float, casting="same_kind").item()))
    except (TypeError, ValueError):  # a key or a complex number
        return Known(True, 1)


def of_results(eqn: Any, operands: Sequence[Known]) -> list[Known]:
    name, sizes = eqn.primitive.name, [size(v.aval) for v in eqn.invars]
    if name in group("views", "copies") and len(operands) == 1:
        return [operands[0]._replace(distinct=operands[0].distinct or sizes[0])]
    folds = name not in group("never_folded") and not eqn.effects
    constant = folds and bool(operands) and all(x.constant for x in operands)
    if is_elementwise(eqn):
        counts = [x.distinct or n for x, n in zip(operands, sizes, strict=True)]
        distinct = math.prod(n or 0 for n in counts)
        values = [x.value for x in operands]
        value = _ARITHMETIC[name](*values) if name in _ARITHMETIC and None not in values else None
        repeats = distinct == 1 or 0 < distinct < (size(eqn.outvars[0].aval) or 0)
        return [Known(constant, distinct if repeats else None, value)]
    # What grows out of a few constants, such as a range or random bits, is left to run time.
    largest = max(filter(None, sizes), default=0)
    return [Known(constant and (size(v.aval) or 0) <= largest) for v in eqn.outvars]


def size(aval: Any) -> int | None:
    """None for a symbolic shape, and for what is not an array."""
    count = math.prod(aval.shape) if hasattr(aval, "shape") else None
    return count if isinstance(count, int) else None
