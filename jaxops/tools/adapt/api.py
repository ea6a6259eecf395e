"""`adapt`: from a function that a chip refuses, or that loses accuracy, to one that runs well."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from jaxops.jaxpr.arguments import is_array
from jaxops.jaxpr.execution import deep_recursion
from jaxops.jaxpr.tracing import Application, require_callable
from jaxops.policy import tables
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Soc
from jaxops.policy.targets import active
from jaxops.precision.assessment import check_tolerance
from jaxops.tools.adapt import function, planning
from jaxops.tools.adapt.plan import Plan
from jaxops.tools.adapt.router import Router
from jaxops.tools.adapt.treatment import Treatments


def adapt(
    fn: Callable[..., Any], soc: Soc | None = None, *, tolerance: float | None = None
) -> Callable[..., Plan]:
    """Rewrite `fn` so that a chip runs it on its AI Core, and so that it keeps its accuracy.

    Exact rewrites come first. Where the chip forces a narrower dtype, or `fn` already loses
    accuracy, the arguments' values decide which steps are kept wide.

    Args:
        fn: Any function that JAX can trace.
        soc: A chip's name or the path of a TOML table. The active target, if left out. With
            neither, only accuracy is repaired.
        tolerance: A fixed bound on each output's error, as in `drift`.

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
            application, router = function.as_called(fn, args, kwargs), Router(table)
            given = _as_given(application, args, kwargs)
            found = planning.outcome(application, Treatments(router), tolerance, given=given)
            dtypes = {row.dtype for row in found.changes} | {row.dtype for row in found.inputs}
            if not found._is_accurate and "float64" in dtypes:
                treatments = Treatments(router, keeps_float64=True)
                other = planning.outcome(application, treatments, tolerance, given=given)
                runs = all(row.engine is not Engine.REFUSED for row in other.remaining)
                found = other if runs and other._is_accurate else found
        return Plan._of(found, fn, table)

    return adapted


def _as_given(application: Application, args: Any, kwargs: Any) -> list[Any]:
    """What each of its arrays was made of, such as a Python float."""
    traced = jax.tree.leaves(application.filled(application.arrays))
    pairs = zip(traced, jax.tree.leaves((args, kwargs)), strict=True)
    return [original for x, original in pairs if is_array(x)]
