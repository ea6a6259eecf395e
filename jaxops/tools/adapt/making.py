"""`adapt`: from a function that a chip refuses, or that loses accuracy, to one that runs well."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from jaxops.jaxpr import modules
from jaxops.jaxpr.execution import Endless, deep_recursion
from jaxops.jaxpr.marks import marking
from jaxops.jaxpr.routes import launches
from jaxops.jaxpr.tracing import Application, Skeleton, require_callable, trace
from jaxops.jaxpr.transformation import Transformation
from jaxops.policy import tables
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Soc
from jaxops.policy.targets import active
from jaxops.tools.adapt import function
from jaxops.tools.adapt.calibration import Calibration
from jaxops.tools.adapt.call import Call
from jaxops.tools.adapt.plan import Plan
from jaxops.tools.adapt.planned import Note
from jaxops.tools.adapt.precision import Choices, Precision
from jaxops.tools.adapt.reference import TURNS
from jaxops.tools.adapt.router import Router
from jaxops.tools.adapt.rows import Adaptation
from jaxops.tools.adapt.sites import enclosing
from jaxops.tools.drift.run import check_tolerance


def adapt(
    fn: Callable[..., Any], soc: Soc | None = None, *, tolerance: float | None = None
) -> Callable[..., Plan]:
    """Rewrite `fn` so that a chip runs it on its AI Core, and so that it keeps its accuracy.

    Exact rewrites come first. Where the chip forces a narrower dtype, or `fn` already loses
    accuracy, the arguments' values decide which steps are kept wide or scaled.

    Args:
        fn: Any function that JAX can trace.
        soc: A chip's name or the path of a TOML table. The active target, if left out. With
            neither, only accuracy is mended.
        tolerance: The relative error that an output may have, as in `drift`.

    Returns:
        A function that takes the arguments of `fn` and returns a `Plan`. With a
        `jax.ShapeDtypeStruct` among them nothing is run, and the plan says what is unchecked.

    >>> plan = jaxops.adapt(jnp.sort, "ascend910b")(jnp.arange(8))
    >>> [(row.op, row.exact) for row in plan.changes], plan.remaining
    ([('sort', True)], [])
    >>> plan.function(jnp.array([2**30 + 1, 2**30, -5]))
    Array([        -5, 1073741824, 1073741825], dtype=int32)
    """
    require_callable("adapt", fn)
    check_tolerance("adapt", tolerance)
    policy = active()
    table = tables.load(soc) if soc is not None else policy.table if policy else None

    def adapted(*args: Any, **kwargs: Any) -> Plan:
        with deep_recursion():
            application, router = Application(fn, *_as_traced(fn, args, kwargs)), Router(table)
            plan = _plan(application, Precision(router), tolerance)
            dtypes = {row.dtype for row in plan.changes} | {row.dtype for row in plan.inputs}
            if plan._is_accurate or "float64" not in dtypes:
                return plan
            other = _plan(application, Precision(router, keeps_float64=True), tolerance)
            runs = all(row.engine is not Engine.REFUSED for row in other.remaining)
            return other if runs and other._is_accurate else plan

    return adapted


def _as_traced(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """A plan must see the scalars as its function will."""
    if not any(
        isinstance(x, int | float | complex | np.generic) for x in jax.tree.leaves((args, kwargs))
    ):
        return args, kwargs

    def attempt(function: Any, arguments: Skeleton, values: Sequence[Any]) -> tuple[Any, Skeleton]:
        return trace(lambda *a, **k: modules.detached(function)(*a, **k), arguments, values)

    with marking():
        return Transformation(fn, trace=attempt).as_traced(args, kwargs)


def _plan(application: Application, precision: Precision, tolerance: float | None) -> Plan:
    table = precision.router.table
    has_values = not any(isinstance(x, jax.ShapeDtypeStruct) for x in application.arrays)
    call = Call(application, precision, has_values)
    calibration, choices, unchecked = None, Choices(), []
    try:
        calibration = call.calibrated(tolerance) if has_values else None
    except Endless:
        unchecked = [f"A loop did not end in {TURNS:,} turns, so nothing was measured."]
    if calibration:
        choices, unchecked = calibration.choices, calibration.doubts()
    elif not has_values and (table is None or call.has_halves):
        unchecked = ["The arguments have no values, so overflow and rounding were not judged."]
    closed, notes = call.rewritten(choices)
    scaled = {call.traced.sites.of_step(note.place) for note in notes if note.scales}
    scales = {site: x for site, x in choices.scales.items() if site in scaled}
    choices = Choices(choices.wide, scales, precision.keeps_float64)
    adapted = function.rewritten(application.function, table, choices, call.inputs)
    found = (
        launches.of(Application(jaxpr_as_fun(closed), call.shapes(), {}), [table])
        if table
        else None
    )
    return Plan(
        function=adapted,
        soc=table.name if table else None,
        changes=_changes(notes, calibration.reference.visited if calibration else ()),
        remaining=found.on(Engine.REFUSED, Engine.AI_CPU) if found else [],
        unknown=found.on(Engine.UNKNOWN) if found else [],
        inputs=call.inputs,
        unchecked=unchecked,
        **_figures(calibration),
        _choices=choices,
    )


def _changes(notes: Sequence[Note], visited: Collection[Any]) -> list[Adaptation]:
    def row(note: Note) -> Adaptation:
        place = note.place
        ran = enclosing(place.steps) in visited or bool(visited and not place.steps)
        return Adaptation(
            op=note.op,
            dtype=note.dtype,
            module=place.module,
            source=str(place.source),
            code=place.source.code,
            backward=place.backward,
            how=note.how,
            scales=note.scales,
            exact=note.exact,
            checked=note.exact or ran,
            count=1,
        )

    return [replace(each, count=count) for each, count in Counter(map(row, notes)).items()]


def _figures(calibration: Calibration | None) -> dict[str, Any]:
    """Those of the output that is nearest to its tolerance."""
    if not (calibration and calibration.outputs):
        return dict.fromkeys(("error", "error_before", "jit_error", "tolerance", "output"))
    outputs, errors = calibration.outputs, calibration.errors
    worst = max(outputs, key=lambda i: (outputs[i].excess(errors[i]), calibration.errors_before[i]))
    return {
        "error": errors[worst],
        "error_before": max(calibration.errors_before.values()),
        "jit_error": max(calibration.jit_errors.values(), default=None),
        "tolerance": outputs[worst].tolerance,
        "output": outputs[worst].name,
    }
