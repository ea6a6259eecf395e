"""What a step of a jaxpr asks of any chip: the CANN ops that could serve it, with their casts."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxops.core import dtypes
from jaxops.jaxpr import primitives
from jaxops.jaxpr.routes import attributes
from jaxops.jaxpr.walk import Step
from jaxops.policy.limits import Attributes
from jaxops.policy.tables import PAIRED

_INDICES = ("int32", "int64")  # CANN's ops take and give no others
_RESULT_PARAMS = ("preferred_element_type", "out_dtype", "new_dtype")
_INEXACT = ("floating", "complex")


class Need(NamedTuple):
    """One launch."""

    op: str
    dtype: str
    to: str | None = None
    role: str = ""
    """What it is for, unless it does the step's own work."""

    @classmethod
    def of(cls, op: str, dtype: str) -> Need:
        """The launch of an op as `primitives.toml` spells it."""
        name, _, part = op.partition(":")
        return cls(name, dtypes.real_part(jnp.dtype(dtype)).name if part else dtype)


class Request(NamedTuple):
    dtype: str
    """The `result_type` of the operands."""
    attributes: Attributes = ()
    ways: tuple[tuple[Need, ...], ...] = ()
    """Any one of these serves the step. There is none if the step is unknown."""
    ops: tuple[tuple[str, ...], ...] = ()
    """The sets of ops that would serve it in another dtype."""
    span: str = ""
    """A dtype that holds the operands and the result, as one that stands in for them should."""


class _Signature(NamedTuple):
    """All that decides the request of an equation."""

    name: str
    case: str | None
    attributes: Attributes
    values: tuple[str, ...]
    result: str | None
    """The dtype of the result, where a parameter sets it."""
    extras: tuple[Need, ...]


def of(step: Step) -> Request | None:
    """The request of a step without bodies, or None if it launches nothing."""
    if step.random:
        return Request(str(step.outvars[0].aval.dtype))
    if step.call:
        op, dtype, to, rank = step.call
        floats = (d for d in _dtypes(step.outvars) if dtypes.kind(d) in _INEXACT)
        result = None if dtypes.kind(dtype) in _INEXACT else next(floats, None)
        span = _span(op, dtype, result and result.name)
        return Request(dtype, (("rank", rank),), ((Need(op, dtype, to),),), ((op,),), span)
    return _of_equation(step.part_of or step.eqn, step.backward)


def of_ops(
    ops: Sequence[str],
    dtype: str,
    attributes: Attributes = (),
    to: str | None = None,
    operands: Iterable[str] = (),
) -> Request:
    """The request of a call that launches each of `ops`, as `policy.spellings` gives them.

    `to` is the destination of a cast. `operands` are the dtypes that are cast to `dtype` first.
    """
    own = (Need(op, dtype, to if op == PAIRED else None) for op in ops)
    casts = (cast for each in dict.fromkeys(operands) for cast in _cast(each, dtype, "an operand"))
    return Request(dtype, attributes, ((*own, *casts),), (tuple(ops),), dtype)


def _of_equation(eqn: Any, backward: bool) -> Request | None:
    name, params = eqn.primitive.name, eqn.params
    values, extras = _operands(eqn)
    found = _dtypes(values) or _dtypes(eqn.outvars)
    if not found:
        return None
    given = attributes.of(eqn, backward)
    in_3d = name in primitives.group("pools") and (dict(given)["spatial_axes"] or 0) > 2
    case = "3d" if in_3d else primitives.case(eqn, backward)
    ways = _ways(name, case, found[0])
    if not ways:
        return Request(str(found[0]))
    if ways == [()] or dtypes.is_opaque(found[0]):  # keys are the generator's, however they move
        return None
    asked = any(params.get(key) is not None for key in _RESULT_PARAMS)
    result = eqn.outvars[0].aval.dtype.name if asked else None
    names = tuple(dict.fromkeys(dtype.name for dtype in found))
    return _of_signature(_Signature(name, case, given, names, result, extras))


@functools.lru_cache(maxsize=1024)
def _ways(name: str, case: str | None, dtype: Any) -> list[tuple[str, ...]]:
    return primitives.ways(name, case, dtypes.kind(dtype))


def _dtypes(atoms: Any) -> list[Any]:
    return [v.aval.dtype for v in atoms if hasattr(v.aval, "dtype")]


def _operands(eqn: Any) -> tuple[list[Any], tuple[Need, ...]]:
    """The operands that an equation computes with, and what its other arrays need."""
    name, operands = eqn.primitive.name, eqn.invars
    values, extras = operands, []
    match name:
        case "gather" | "dynamic_slice":
            values, extras = operands[:1], _as_indices(operands[1:])
        case "dynamic_update_slice":
            values, extras = operands[:2], _as_indices(operands[2:])
        case _ if name.startswith("scatter"):
            values, extras = operands[::2], _as_indices(operands[1:2])
        case "select_n":
            values, extras = operands[1:], _cast(operands[0].aval.dtype.name, "bool", "the choice")
        case "argmax" | "argmin" if (index := eqn.outvars[0].aval.dtype.name) not in _INDICES:
            extras = _cast("int64", index, "the result")
        case "pow" if primitives.is_constant(operands[1]):
            values = operands[:1]
        case "sort":
            values, extras = operands[:1], _sorted_along(_dtypes(operands), eqn.params["num_keys"])
    return values, tuple(dict.fromkeys(extras))


def _as_indices(atoms: Any) -> list[Need]:
    found = (v.aval.dtype.name for v in atoms if not primitives.is_constant(v))
    return [
        Need(PAIRED, dtype, dtypes.nearest(dtype, list(_INDICES)), "the indices")
        for dtype in found
        if dtype not in _INDICES
    ]


def _sorted_along(operands: list[Any], keys: int) -> list[Need]:
    """CANN sorts one array and gives its indices. Each further key takes a stable pass."""
    names = [dtype.name for dtype in operands]
    if len(names) > keys and names[-1] in _INDICES:  # those of an argsort
        names.pop()
    passes = [Need("sort", dtype, role="a further key") for dtype in names[1:keys]]
    return passes + [Need("gather_elements", d, role="an array sorted along") for d in names[1:]]


@functools.lru_cache(maxsize=1024)
def _of_signature(signature: _Signature) -> Request:
    name, case, given, values, result, extras = signature
    dtype = functools.reduce(_promoted, values)
    ops = tuple(primitives.ways(name, case, dtypes.kind(dtype)))
    if ops == ((PAIRED,),):
        return Request(dtype, given, ((Need(PAIRED, dtype, result),),))
    quantized = primitives.facts()["quantized"].get(name)
    serving = ((quantized,), *ops) if _widened(quantized, dtype) else ops
    ways = tuple((*_with_casts(way, values, dtype, result or dtype), *extras) for way in serving)
    return Request(dtype, given, ways, ops, _span(ops[0][0], dtype, result))


def _with_casts(
    ops: tuple[str, ...], values: tuple[str, ...], dtype: str, result: str
) -> list[Need]:
    """An op that cannot give a result as wide as is asked for must compute in that width."""
    wide = _widened(ops[0], dtype)
    if wide and (dtypes.holds(wide, result) or dtypes.kind(wide) == "integer"):
        computed, given = dtype, dtype if result == dtype else wide
    else:
        computed = given = _promoted(dtype, result)
    return [
        *(Need.of(op, computed) for op in ops),
        *(cast for value in values for cast in _cast(value, computed, "an operand")),
        *_cast(given, result, "the result"),
    ]


def _widened(op: str | None, dtype: str) -> str | None:
    widths: dict[str, str] = primitives.facts()["widens"].get(op, {})
    return widths.get(dtype)


def _cast(dtype: str, to: str, role: str) -> list[Need]:
    return [] if dtype == to else [Need(PAIRED, dtype, to, role)]


def _span(op: str, dtype: str, result: str | None) -> str:
    span = _promoted(dtype, result or dtype)
    grows = op in primitives.group("accumulating") and dtypes.holds("int32", span)
    return "int32" if grows else span


def _promoted(first: str, second: str) -> str:
    if first == second:
        return first
    if first in dtypes.ALL and second in dtypes.ALL:
        with jax.numpy_dtype_promotion("standard"):
            return jnp.promote_types(first, second).name
    # JAX does not promote float8 and its kin.
    holding = (
        d
        for d in (first, second, *dtypes.ALL)
        if dtypes.holds(d, first) and dtypes.holds(d, second)
    )
    return next(holding, "float64")
