"""Decides which of a call's scalars are traced, and which are static."""

import re
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.core import Tracer

from jaxops.jaxpr.arguments import is_array

_SCALARS = (int, float, complex, np.generic)
_NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
# For a tracer that is hashed, formatted, or used as a shape or a slice, there is no class of error.
_SAYS_SO = re.compile(r"\wTracer('|\.| has no)|(concrete|static).*Trace[dr]", re.S | re.I)
_SCALAR_TYPES = {"float", "complex", "Number", "Real", "generic", "floating", "integer"}


def choices(
    function: Any, jitted: Mapping[str, Any], leaves: Sequence[Any], tree: Any
) -> list[tuple[bool, ...]]:
    """Which leaves of `(args, kwargs)` to trace, from the most to the fewest.

    Scalars are traced, so that a new value compiles nothing. But a float inside a pytree is not,
    since Equinox would take it for a parameter. Nor is an int, which may be a shape or an exponent,
    unless `jit` would trace it anyway. `jitted` has the settings of the function's own `jit`.
    """
    arrays = tuple(is_array(x) and not isinstance(x, np.generic) for x in leaves)
    if not any(isinstance(x, _SCALARS) for x in leaves):
        return [arrays]
    args, kwargs = (part.children() for part in tree.children())
    names = *range(len(args)), *tree.children()[1].node_data()[1]
    parts = zip(names, args + kwargs, strict=True)
    owners = [(name, part) for name, part in parts for _ in range(part.num_leaves)]
    numbers = tuple(is_array(x) or isinstance(x, int | float | complex) for x in leaves)
    if jitted:
        static = {i + len(args) if i < 0 else i for i in jitted["static_argnums"]}
        static.update(jitted["static_argnames"])
        return [tuple(x and i not in static for x, (i, _) in zip(numbers, owners, strict=True))]
    floats = tuple(
        is_array(x) or (isinstance(x, float | complex) and part.node_data() is None)
        for x, (_, part) in zip(leaves, owners, strict=True)
    )
    wraps_a_jit = hasattr(function, "lower") and hasattr(function, "trace")
    return list(dict.fromkeys([numbers, floats, arrays] if wraps_a_jit else [floats, arrays]))


def needs_a_value(error: BaseException | None) -> bool:
    """Whether the error came of a scalar's being traced. Any other is the function's own."""
    if error is None:
        return False
    if isinstance(error, _NEEDS_A_VALUE) or _SAYS_SO.search(str(error)) or _checks_a_type(error):
        return True
    return needs_a_value(error.__context__)


def _checks_a_type(error: BaseException) -> bool:
    """Whether it was raised beside a traced scalar and the like of `isinstance(x, float)`."""
    for frame, _ in [*traceback.walk_tb(error.__traceback__)][-1:]:
        names = set(frame.f_code.co_names)
        if "isscalar" in names or (names & {"isinstance", "type"} and names & _SCALAR_TYPES):
            return any(isinstance(x, Tracer) and not x.shape for x in frame.f_locals.values())
    return False
