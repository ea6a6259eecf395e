"""The rewritten function: it applies a plan's choices to each call that it traces."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp

from jaxops.jaxpr.execution import deep_recursion
from jaxops.jaxpr.tracing import Application, Skeleton, trace
from jaxops.jaxpr.transformation import Transformation
from jaxops.jaxpr.watching import unwatched
from jaxops.policy.tables import Table
from jaxops.tools.adapt.precision import Choices, Precision
from jaxops.tools.adapt.router import Router
from jaxops.tools.adapt.rows import Conversion
from jaxops.tools.adapt.sites import CONSTANT
from jaxops.tools.adapt.traced import Traced


def rewritten(
    fn: Callable[..., Any], table: Table | None, choices: Choices, inputs: Sequence[Conversion]
) -> Callable[..., Any]:
    router, conversions = Router(table), {each.name: each for each in inputs}
    constants = any(site.op == CONSTANT for site in choices.wide)

    def staged(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        application = Application(function, args, kwargs)
        originals = {
            i: jnp.dtype(conversions[name].dtype)
            for i, name in enumerate(application.names if conversions else ())
            if name in conversions and application.arrays[i].dtype == conversions[name].to
        }
        precision = Precision(router, choices.keeps_float64)
        with deep_recursion(), unwatched():
            traced = Traced(application, precision, originals, constants)
            results = traced.rewritten(choices, application.arrays, set(originals.values()))[0]
        return application.result.fill(results)

    def staging(function: Any, arguments: Skeleton, values: Sequence[Any]) -> tuple[Any, Skeleton]:
        return trace(functools.partial(staged, function), arguments, values)

    transformation = Transformation(fn, trace=staging, inline=False)

    @functools.wraps(fn, updated=())
    def adapted(*args: Any, **kwargs: Any) -> Any:
        return transformation(args, kwargs)

    return adapted
