"""What to change so that a call reaches the AI Core, and what the change can cost."""

import jax.numpy as jnp

from jaxops.core import dtypes
from jaxops.jaxpr.routes.requests import Need, Request
from jaxops.policy import routes
from jaxops.policy.routes import RUNS, Engine
from jaxops.policy.tables import Table

_CORE = (Engine.AI_CORE,)


def advise(table: Table, request: Request, need: Need, engine: Engine) -> str:
    """What to do about the `need` that sends a request to `engine`."""
    if engine in (Engine.AI_CORE, Engine.UNKNOWN):
        return ""
    if need.to is not None:
        advice = _for_a_cast(table, need.op, need.dtype, need.to)
    elif need.role:
        advice = _for_an_op(table, ((need.op,),), need.dtype, need.dtype, engine)
    else:
        advice = _for_an_op(table, request.ops, request.dtype, request.span, engine)
    return f"for {need.role}, {advice}" if need.role else advice


def _for_an_op(
    table: Table, ways: tuple[tuple[str, ...], ...], dtype: str, span: str, engine: Engine
) -> str:
    def takes(op: str, other: str, engines: tuple[Engine, ...]) -> bool:
        need = Need.of(op, other)
        route = routes.decide(table, need.op, need.dtype)
        return route.engine in engines and route.compute_dtype == need.dtype

    def stand_in(engines: tuple[Engine, ...]) -> str | None:
        choices = [
            other
            for other in dtypes.ALL
            if any(all(takes(op, other, engines) for op in way) for way in ways)
        ]
        nearest = dtypes.nearest(span, choices)
        return nearest and f"{nearest}, which {loss(span, nearest)}{overflow(nearest)}"

    def overflow(new: str) -> str:
        grows = span != dtype and dtypes.kind(span) == "integer"
        return " and gives inf for a result above 65504" if grows and new == "float16" else ""

    if change := stand_in(_CORE):
        return f"cast to {change}"
    if engine is Engine.REFUSED and (change := stand_in(RUNS)):
        return f"no dtype reaches the AI Core; the AI CPU takes {change}"
    return "no dtype is known to reach the AI Core"


def _for_a_cast(table: Table, op: str, dtype: str, to: str) -> str:
    def on_core(source: str, destination: str) -> bool:
        return routes.decide(table, op, source, destination).engine is Engine.AI_CORE

    reached = [other for other in dtypes.ALL if other != dtype and on_core(dtype, other)]
    stops = [other for other in reached if on_core(other, to) and dtypes.holds(other, dtype)]
    if stop := dtypes.nearest(dtype, stops):
        return f"cast to {stop} first, which {loss(dtype, stop)}"
    if reached and (destination := dtypes.nearest(to, [dtype, *reached])):
        change = f"stay in {dtype}" if destination == dtype else f"cast to {destination} instead"
        return f"{change}, which {loss(to, destination)}"
    if source := dtypes.nearest(dtype, [other for other in dtypes.ALL if on_core(other, to)]):
        return f"start from {source}, which {loss(dtype, source)}"
    return f"no cast from {dtype} or to {to} is known to reach the AI Core"


def loss(old: str, new: str) -> str:
    """What becomes of the values of `old` in `new`."""
    if dtypes.holds(new, old):
        return "keeps every value"
    before, after = dtypes.kind(old), dtypes.kind(new)
    losses = ["imaginary parts"] if before == "complex" != after else []
    if after == "bool":
        losses.append("values other than 0 and 1")
    elif after == "integer":
        losses += [] if before == "integer" else ["fractions"]
        losses.append(f"values outside {_range(new)}")
    elif before == "integer":
        losses.append(f"values above 2^{jnp.finfo(new).nmant + 1}")
    else:
        have, room = jnp.finfo(old), jnp.finfo(new)
        if room.nmant < have.nmant:
            losses.append(f"precision ({room.nmant + 1} bits for {have.nmant + 1})")
        if room.maxexp < have.maxexp:
            losses.append(f"values above {float(room.max):.5g}")
    return f"can lose {' and '.join(losses)}"


def _range(dtype: str) -> str:
    info = jnp.iinfo(dtype)
    return f"[-2^{info.bits - 1}, 2^{info.bits - 1})" if info.min else f"[0, 2^{info.bits})"
