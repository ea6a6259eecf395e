"""Runs a function in its own dtypes, to see which steps round on the way to each result."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxops.core import dtypes
from jaxops.jaxpr import primitives
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.walk import Step
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import quietly, widest
from jaxops.precision.evaluator import Observer, Value
from jaxops.precision.floats import is_float, is_inexact
from jaxops.tools.golden import results, rows, wide
from jaxops.tools.golden.calls import KernelCall, is_exact

# A cast counts among these, since it has one right value.
_EXACT = ("moves", "orders", "placements", "signs", "copies", "extremes", "discontinuous")
_ALSO_EXACT = ("iota", "rem", "bitcast_convert_type", "real", "imag", "conj", "complex")


class OwnRun(NamedTuple):
    """Its mappings are empty if the function cannot be run again."""

    results: Mapping[str, np.ndarray]
    """What a kernel gives that rounds wherever JAX does."""
    rounding: Mapping[str, frozenset[str]]
    """For each result, the ops that round on the way to it."""
    shared: frozenset[str] = frozenset()
    """The gradients that were divided among equal extremes."""


class _Note(NamedTuple):
    rounding: frozenset[str] = frozenset()
    tied: bool = False
    """Whether it holds an extreme that several elements have."""
    shared: bool = False
    """Whether it depends on which elements those are."""


def own_run(call: KernelCall) -> OwnRun:
    types = call.types()
    with quietly():
        values = wide.run_as_traced(call.peer or call.function, [*call.inputs.values()], _Watcher())
    found = [np.asarray(value.arrays[0]) for value in values]
    if [x.shape for x in found] != [x.shape for x in types.values()]:
        return OwnRun({}, {})
    notes = dict(zip(types, map(_note, values), strict=True))
    return OwnRun(
        results.rounded(call, dict(zip(types, found, strict=True))),
        {name: note.rounding for name, note in notes.items()},
        frozenset(name for name, note in notes.items() if note.shared and call.is_backward),
    )


class _Watcher(Observer):
    def step(self, step: Step, place: Place, given: list[Value], results: list[Value]) -> None:
        operands, before = [x.arrays[0] for x in given], _joined(given)
        is_tie = bool(results) and _is_tie(step, operands, results[0].arrays[0])
        tied = is_tie or (before.tied and step.op in primitives.group("views"))
        # JAX's derivative of an extreme looks for the elements that equal it.
        shared = before.shared or (is_tie if step.call else before.tied and step.op == "eq")
        if is_tie and len(given) == 2:  # that of `maximum` may compare the two operands instead
            given[0].note = _note(given[0])._replace(tied=True)
        for value in results:
            y = value.arrays[0]
            own = {step.op} if is_inexact(y) and _rounds(step, operands, y) else set()
            is_choice = getattr(y, "dtype", None) == np.bool_  # which passes on no error
            value.note = _Note(frozenset() if is_choice else before.rounding | own, tied, shared)

    def arranged(self, value: Value, parts: Sequence[Value]) -> None:
        value.note = _joined(parts)


def _note(value: Value) -> _Note:
    return value.note or _Note()


def _joined(values: Sequence[Value]) -> _Note:
    notes = list(map(_note, values))
    rounding = frozenset[str]().union(*(x.rounding for x in notes))
    return _Note(rounding, any(x.tied for x in notes), any(x.shared for x in notes))


def _rounds(step: Step, operands: Sequence[Any], y: Any) -> bool:
    """Derivatives select by multiplying with a mask and by adding zeros, so the values count."""
    if step.call:
        return not is_exact(INFOS.get(step.op), operands, y.dtype)
    match step.op:
        case "mul":
            return not any(map(_only_scales, operands))
        case "div":
            return not _only_scales(operands[1])
        case "abs" | "sign":
            return dtypes.kind(operands[0].dtype) == "complex"
        case "add" | "add_any" | "sub":
            return _terms_meet([np.broadcast_to(x, y.shape) for x in operands], y)
        case "reduce_sum" | "select_and_scatter_add":
            return _terms_meet(operands[:1], y)
        case "scatter-add":
            return _terms_meet(operands[::2], y)
    return step.op not in primitives.group(*_EXACT) and step.op not in _ALSO_EXACT


def _only_scales(x: Any) -> bool:
    """Whether each element is zero or a power of two."""
    return is_float(x) and bool(np.isin(np.frexp(widest(np.asarray(x)))[0], (0, 0.5, -0.5)).all())


def _terms_meet(terms: Sequence[Any], total: Any) -> bool:
    """Whether some sum has two terms that are not zero."""
    count = sum(np.count_nonzero(np.asarray(x)) for x in terms)
    return bool(count > np.count_nonzero(np.asarray(total)))


def _is_tie(step: Step, operands: Sequence[Any], y: Any) -> bool:
    if not is_float(y):
        return False
    if step.op in (("reduce_max", "reduce_min") if step.eqn else ("max", "min")):
        x, y = np.asarray(operands[0]), np.asarray(y)
        if step.backward or x.size <= y.size:
            return False
        axes = tuple(rows.reduced_axes(step, x.shape, y.shape))
        extreme = y if y.ndim == x.ndim else np.expand_dims(y, axes)
        return bool((np.count_nonzero(x == extreme, axes) > 1).any())
    if step.op in (("max", "min") if step.eqn else ("maximum", "minimum")) and len(operands) == 2:
        return bool(np.any(np.asarray(operands[0]) == np.asarray(operands[1])))
    return False
