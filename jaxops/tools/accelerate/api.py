"""`accelerate`: a JAX function, with its slow ops rewritten for the CPU."""

from __future__ import annotations

import difflib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from jaxops.core import compat
from jaxops.core.accuracy import Accuracy, checked, requested
from jaxops.core.registry import NAMES, name_of
from jaxops.jaxpr.deferred import deferred
from jaxops.jaxpr.tracing import require_callable
from jaxops.jaxpr.transformation import Transformation
from jaxops.tools.accelerate import compiler
from jaxops.tools.accelerate.derivatives import with_our_kernels
from jaxops.tools.accelerate.optimiser import Options
from jaxops.tools.accelerate.report import Changes
from jaxops.tools.accelerate.rules import RULES
from jaxops.tools.accelerate.survey import survey

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
Op = str | Callable[..., Any]

# Ops that JAX builds on primitives of other names.
_BUILT_ON = {
    **dict.fromkeys(("argsort", "median", "quantile"), ("sort",)),
    **dict.fromkeys(("remainder", "floor_divide"), ("rem",)),
    **dict.fromkeys(("solve", "inv", "det", "slogdet"), ("lu", "triangular_solve")),
    "gammaln": ("lgamma",),
    "log10": ("log",),
}


class Accelerated(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def changes(self, *args: Any, **kwargs: Any) -> Changes: ...


def accelerate(
    fn: Callable[P, R], *, max_ulp: float | None = None, only: Op | Iterable[Op] | None = None
) -> Accelerated[P, R]:
    """Compile `fn` for the CPU, with faster forms of the ops that XLA runs slowly there.

    It rewrites convolutions, short reductions, pooling, sorts, searches, samplers, small matrices
    and more, also in gradients. Integers and random bits stay JAX's, and floats are no less
    accurate. On another backend nothing changes.

    Args:
        fn: Any function that JAX can trace. Its arguments and results may hold more than arrays.
        max_ulp: An error bound, in units in the last place, for each elementwise primitive. Those
            that miss it in JAX are replaced even if that is slower, and `grad` of the result takes
            our derivatives.
        only: The ops to consider, as names or functions. If left out, all are.

    Returns:
        A function like `fn`. Its `changes(*args)` reports what is replaced and what is left.

    >>> fast = jaxops.accelerate(lambda x: jnp.sort(x)[-2:])
    >>> x = jnp.arange(2**20, dtype=jnp.float32)
    >>> fast(-x)
    Array([-1., -0.], dtype=float32)
    >>> [row.op for row in fast.changes(x).replaced]
    ['sort']
    """
    require_callable("accelerate", fn)
    options = Options(checked("accelerate", max_ulp), None if only is None else _primitives(only))

    def rewritten(closed: Any, outermost: bool) -> Any:
        return deferred(with_our_kernels(closed, options), options, checked=not outermost)

    for_compiler = compiler.options_for if only is None else None
    transformation = Transformation(fn, rewritten, compiler_options=for_compiler)

    # `checkify` cannot see into a deferred call, and `grad` drops the copy that is made for it.
    visible = Transformation(fn, lambda closed, _: with_our_kernels(closed, options, values=True))

    @functools.wraps(fn, updated=())
    def accelerated(*args: Any, **kwargs: Any) -> Any:
        call = visible if compat.under_checkify() else transformation
        if options.max_ulp is None:  # even an empty context would add a tenth to a small call
            return call(args, kwargs)
        with _bounded(options.max_ulp):
            return call(args, kwargs)

    def changes(*args: Any, **kwargs: Any) -> Changes:
        """What a call with these arguments replaces and leaves. Shapes and dtypes are enough."""
        with _bounded(options.max_ulp):
            return survey(fn, options, *transformation.trace(args, kwargs))

    vars(accelerated)["changes"] = changes
    return cast(Accelerated[P, R], accelerated)


def _bounded(max_ulp: float | None) -> AbstractContextManager[Any]:
    """For the jaxops calls in the function. The tighter bound holds."""
    return nullcontext() if max_ulp is None else Accuracy(min(max_ulp, requested() or max_ulp))


def _primitives(only: Op | Iterable[Op]) -> frozenset[str]:
    ops = [only] if isinstance(only, str) or not isinstance(only, Iterable) else only
    known: dict[str, set[str]] = defaultdict(set)
    for rule in RULES:
        known[rule.op].update(rule.matches)
        for name in rule.matches:
            known[name].add(name)
    known["log2"] |= known["log"]  # before JAX had a primitive for it
    known |= {op: set().union(*map(known.__getitem__, names)) for op, names in _BUILT_ON.items()}
    names = [NAMES.get(name, name).removeprefix("linalg.") for name in map(name_of, ops)]
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1, cutoff=0.66)
            hint = f"Did you mean {near[0]!r}? " if near and name not in NAMES else ""
            raise ValueError(
                f"accelerate: `only` names {name!r}, which is not an op that it replaces. {hint}"
                f"Choose from {', '.join(sorted({rule.op for rule in RULES}))}."
            )
    return frozenset(p for name in names for p in known[name])
