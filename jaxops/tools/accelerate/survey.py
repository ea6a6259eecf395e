"""Makes, for the report, the choices that lowering would make."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax.core import Tracer

from jaxops.core import compat, dtypes
from jaxops.jaxpr import folding, nesting
from jaxops.jaxpr.deferred import Destination
from jaxops.jaxpr.primitives import group, rounds_at_most_once
from jaxops.jaxpr.sources import Source, Sources
from jaxops.tools.accelerate import measured
from jaxops.tools.accelerate.graph import Node
from jaxops.tools.accelerate.optimiser import Choice, Context, Optimiser, Options
from jaxops.tools.accelerate.report import Change, Changes
from jaxops.tools.accelerate.rules.kernels import work_of


def survey(fn: Callable[..., Any], options: Options, closed: Any, arrays: Sequence[Any]) -> Changes:
    """The report on a function, from its jaxpr and that jaxpr's arguments."""
    sources, optimiser = Sources(fn), Optimiser()
    optimiser.optimised(
        closed, (), Context(options, _placement(arrays, [*nesting.equations(closed)]))
    )
    counts = Counter(
        _row(node, judged, _source(sources, [*context.callers, node.eqn]))
        for node, context, choice in optimiser.visited
        if (judged := _judged(node, choice, context.options))
    )
    rows = [replace(row, count=count) for row, count in counts.items()]
    rows.sort(key=lambda r: (r.within_bound, not r.replaced, -r.count * (folding.size(r) or 0)))
    note = f"By measurements of JAX {measured.version()} on an x86 CPU."
    if not measured.is_current():
        note += f" JAX {jax.__version__} has none, so only wide margins count."
    if options.max_ulp is not None:
        note += (
            " The bound is for each primitive, and `jnp.log10` and the like are made of several."
            " JAX's arithmetic, comparisons and rounding still flush subnormals."
        )
    return Changes(rows, options.max_ulp, note)


def _source(sources: Sources, eqns: Sequence[Any]) -> Source:
    """The innermost line of the user's, in equations of which each calls the next."""
    found = (
        sources.locate(eqn.source_info.traceback, nested=depth > 0)[0]
        for depth, eqn in reversed(list(enumerate(eqns)))
    )
    return next(filter(None, found), sources.caller)


def _placement(arrays: Sequence[Any], eqns: Sequence[Any]) -> Destination:
    """The platform on which `jit` would run the program, and whether on one device."""
    shardings = [getattr(x, "sharding", None) for x in arrays]
    params = (value for eqn in eqns for value in eqn.params.values())
    parts = [part for value in params for part in (value if type(value) is tuple else [value])]
    found = [x for x in (*shardings, *parts) if isinstance(x, jax.sharding.Sharding)]
    meshes = [x for x in parts if isinstance(x, jax.sharding.Mesh | jax.sharding.AbstractMesh)]
    sizes = [x.num_devices for x in found] + [x.size for x in meshes]
    placed = (x for x in arrays if isinstance(x, jax.Array) and not isinstance(x, Tracer))
    platform = next((d.platform for x in placed for d in x.devices()), jax.default_backend())
    return Destination(platform, max([*sizes, jax.sharding.get_abstract_mesh().size]) <= 1)


def _of_our_own(eqn: Any, max_ulp: float) -> Choice:
    case = f"{eqn.primitive.name.removeprefix('jaxops_')} {eqn.outvars[0].aval.dtype}"
    record = measured.records().get(case)
    kept = record is not None and max(record.bound, eqn.params.get("max_ulp", math.inf)) <= max_ulp
    return Choice(
        eqn.primitive.name, "a jaxops op, with the bound that it states", within_bound=kept
    )


def _may_round_twice(division: Node, max_ulp: float | None) -> bool:
    """A product with the reciprocal is within 2 ULP, unless that is subnormal and so flushed."""
    divisor = division.operands[1]
    if max_ulp is None or dtypes.kind(divisor.dtype) != "floating":
        return False
    if divisor.known.value is None:
        return max_ulp < 2
    size = abs(divisor.known.value)
    flushed = 1 / float(jnp.finfo(divisor.dtype).tiny) < size < math.inf
    return flushed or (max_ulp < 2 and math.frexp(size)[0] != 0.5)


def _is_opaque(eqn: Any) -> bool:
    if (composite := compat.high_level(eqn)) and not nesting.nested(eqn):
        return any(map(callable, composite.params.values()))
    return eqn.primitive.name in group("opaque")


def _judged(node: Node, choice: Choice | None, options: Options) -> Choice | None:
    """The choice, or a reason of the report's own, with whether the op keeps the user's bound."""
    eqn, name, bound = node.eqn, node.name, options.max_ulp
    rounds = bound is not None and not nesting.nested(eqn) and not rounds_at_most_once(eqn)
    if choice:
        held = node.elementwise and options.considers(name) and work_of(node)
        return choice if held else choice._replace(within_bound=not rounds)
    if _is_opaque(eqn):
        return Choice(name, "its code is hidden", within_bound=bound is None)
    if rounds and name.startswith("jaxops_"):
        return _of_our_own(eqn, bound or 0)
    if rounds:
        return Choice(name, "we have no kernel with a bound for it", within_bound=False)
    if name == "div" and _may_round_twice(node, bound):
        return Choice(name, "XLA may multiply by a rounded reciprocal", within_bound=False)
    return None


def _row(node: Node, choice: Choice, source: Source) -> Change:
    """An op is shown with the type of its result, or of its operand where that is larger."""
    types = (x.atom.aval for x in (*node.results[:1], *node.operands[:1]))
    arrays = [x for x in types if hasattr(x, "dtype")]
    typed = max(arrays, key=lambda x: folding.size(x) or 0, default=None)
    return Change(
        op=choice.op,
        dtype=str(typed.dtype) if typed else "",
        shape=typed.shape if typed else (),
        source=str(source),
        replaced=choice.rewrite is not None,
        reason=choice.reason,
        within_bound=choice.within_bound,
        opaque=_is_opaque(node.eqn),
        count=1,
    )
