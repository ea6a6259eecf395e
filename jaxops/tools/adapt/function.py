"""The rewritten function: it applies a plan's choices to each call that it traces."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxops.core import compat
from jaxops.jaxpr import modules
from jaxops.jaxpr.arguments import Skeleton
from jaxops.jaxpr.execution import deep_recursion
from jaxops.jaxpr.marks import marking
from jaxops.jaxpr.tracing import Application, trace
from jaxops.jaxpr.transformation import Transformation
from jaxops.jaxpr.watching import unwatched
from jaxops.policy.tables import Table
from jaxops.precision.floats import FLOAT16, FLOAT32, is_float
from jaxops.precision.retyping import with_dtype
from jaxops.precision.subject import Subject
from jaxops.tools.adapt.planned import Change
from jaxops.tools.adapt.retracing import Retrace
from jaxops.tools.adapt.router import Router
from jaxops.tools.adapt.rows import Choices, Outcome
from jaxops.tools.adapt.treatment import Treatments


def rewritten(fn: Callable[..., Any], table: Table | None, plan: Outcome) -> Callable[..., Any]:
    router, choices = Router(table), plan.choices
    originals = {each.name: jnp.dtype(each.dtype) for each in plan.inputs}

    def staged(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        application = Application(function, args, kwargs)
        types, lacking = list(application.arrays), set()
        for i, name in enumerate(application.names if originals else ()):
            if name in originals and types[i].dtype in (FLOAT16, FLOAT32):
                types[i] = with_dtype(jax.typeof(types[i]), originals[name])
                lacking.add(originals[name])
        treatments = Treatments(router, choices.keeps_float64)
        with deep_recursion(), unwatched():
            subject = traced(application, treatments, choices.has_constants, types)
            results = retraced(subject, treatments, choices, application.arrays, lacking, [])
        return application.result.fill(results)

    def staging(function: Any, arguments: Skeleton, values: Sequence[Any]) -> tuple[Any, Skeleton]:
        return trace(functools.partial(staged, function), arguments, values)

    transformation = Transformation(fn, trace=staging, inline=False)

    @functools.wraps(fn, updated=())
    def adapted(*args: Any, **kwargs: Any) -> Any:
        return transformation(args, kwargs)

    return adapted


def as_called(fn: Callable[..., Any], args: Any, kwargs: Any) -> Application:
    """With an array for each scalar that the rewritten function will trace."""
    leaves = jax.tree.leaves((args, kwargs))
    if not any(isinstance(x, int | float | complex | jnp.generic) for x in leaves):
        return Application(fn, args, kwargs)

    def attempt(function: Any, arguments: Skeleton, values: Sequence[Any]) -> tuple[Any, Skeleton]:
        return trace(lambda *a, **k: modules.detached(function)(*a, **k), arguments, values)

    with marking():
        return Application(fn, *Transformation(fn, trace=attempt).as_traced(args, kwargs))


def traced(
    application: Application, treatments: Treatments, constants: bool, types: Any = None
) -> Subject:
    forced = treatments.forced_epsilon
    subject = Subject(application, constants=constants, types=types, forced=forced)
    if application.changes_itself:
        raise ValueError(
            "adapt: the model changes its own state as it runs, and a plan would lose that. "
            "Pass it as an argument, as in `adapt(lambda model, x: model(x))(model, x)`."
        )
    return subject


def result_dtypes(subject: Subject, treatments: Treatments, lacking: Collection[Any]) -> list[Any]:
    """The original's, but that a result follows the arguments that were converted."""
    dtypes = [x.dtype if is_float(x) else None for x in subject.walk.top.out_avals]
    return [treatments.stored(x) if x is not None and x in lacking else x for x in dtypes]


def retraced(
    subject: Subject,
    treatments: Treatments,
    choices: Choices,
    arrays: Sequence[Any],
    lacking: Collection[Any],
    notes: list[Change],
) -> list[Any]:
    """The results from tracers. What was changed is added to `notes`."""
    for site in choices.wide:
        if site not in subject.sites.places:
            where = f" in {site.module}" if site.module else ""
            raise ValueError(
                f"adapt: the plan is for a program with {site.count} {site.dtype} "
                f"`{site.op}`{where}, and this call traces another. Make a plan for it."
            )
    retrace = Retrace(subject.walk, subject.sites, treatments, frozenset(choices.wide))
    results = retrace.function(arrays, result_dtypes(subject, treatments, lacking))
    notes += retrace.notes.values()
    weak = (getattr(aval, "weak_type", False) for aval in subject.walk.top.out_avals)
    return [
        compat.as_weak(jnp.asarray(x), x.dtype) if is_weak else x
        for x, is_weak in zip(results, weak, strict=True)
    ]
