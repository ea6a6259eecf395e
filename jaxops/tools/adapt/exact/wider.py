"""An op in a dtype that holds every value of its own."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxops.core import dtypes
from jaxops.jaxpr import primitives
from jaxops.jaxpr.primitives import group
from jaxops.jaxpr.walk import bodies, opened
from jaxops.precision import retyping
from jaxops.tools.adapt.exact.rewrite import Rewrite, cast

_BY_VALUE = frozenset({"div", "rem", "abs", "sign"})
_TYPES = ("int16", "int32", "float16", "float32", "int64")


def rewrites(eqn: Any) -> Iterator[Rewrite]:
    atoms = [eqn.invars[i] for i in retyping.data_positions(eqn)] or eqn.outvars
    name, dtype = eqn.primitive.name, atoms[0].aval.dtype
    for other in map(np.dtype, _TYPES):
        available = jax.dtypes.canonicalize_dtype(other) == other != dtype
        if available and dtypes.holds(other, dtype) and _keeps_meaning(name, dtype, other):
            yield Rewrite(f"computed in {other}", partial(_in, eqn, {dtype: other}), is_exact(eqn))


def is_exact(eqn: Any) -> bool:
    """Whether rounding a wider result once gives the same. Any other comes out more accurate."""
    if inner := bodies(eqn):
        return all(is_exact(each) for body in inner for each in opened(body).eqns)
    return primitives.rounds_at_most_once(eqn) or eqn.primitive.name in group("through_float32")


def _keeps_meaning(name: str, dtype: np.dtype, other: np.dtype) -> bool:
    if name in group("moves", "orders", "equalities"):
        return True
    kinds = dtypes.kind(dtype), dtypes.kind(other)
    if kinds == ("integer", "integer"):
        shift = "shift_right_logical" if dtype.kind == "u" else "shift_right_arithmetic"
        return name in group("wrapping") or name in _BY_VALUE or name == shift
    return kinds == ("floating", "floating") and name not in group("of_bits", "casts")


def _in(eqn: Any, change: retyping.Retyping, *operands: Any) -> list[Any]:
    data = retyping.data_positions(eqn)
    given = [
        cast(x, change.get(x.dtype, x.dtype)) if i in data else x for i, x in enumerate(operands)
    ]
    results = retyping.bind(eqn, given, change)
    return [cast(x, v.aval.dtype) for x, v in zip(results, eqn.outvars, strict=True)]
