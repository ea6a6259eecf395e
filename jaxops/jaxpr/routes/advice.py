"""What to change so that a call reaches the AI Core, and what the change can cost."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax.numpy as jnp

from jaxops.core import dtypes
from jaxops.jaxpr.routes.requests import Need, Request
from jaxops.policy import routes
from jaxops.policy.routes import RUNS, Decision, Engine
from jaxops.policy.tables import Table
from jaxops.reports.stored import Strict

_CORE = (Engine.AI_CORE,)
_REMEDIES = {
    "rank": "reshape to {}",
    "spatial_axes": "rewrite it with {}",
    "transposed": "pad the input with zeros between its elements, and convolve that",
    "input_dilation": "pad the input between its elements first",
}


@dataclass(frozen=True)
class Move:
    """A change of a step's dtype that takes it to the AI Core."""

    to: str
    loss: str
    """What becomes of the values, as in `keeps every value`."""
    on_the_host: Annotated[bool, Strict] = False
    """Whether the step is a cast, so that its operand has to arrive in the other dtype."""


class Advice(NamedTuple):
    text: str = ""
    move: Move | None = None


def advise(table: Table, request: Request, need: Need, decision: Decision) -> Advice:
    """What to do about the launch that keeps a request from the AI Core."""
    engine = decision.route.engine
    if engine in (Engine.AI_CORE, Engine.UNKNOWN):
        return Advice()
    if need.to is not None:
        advice = _for_a_cast(table, need.op, need.dtype, need.to)
    elif need.role:
        alone = request._replace(dtype=need.dtype, span=need.dtype, ops=((need.op,),))
        advice = _for_an_op(table, alone, engine)
    else:
        advice = _for_an_op(table, request, engine)
    if (limit := decision.limit) and (need.to or not advice.move):
        return Advice(_REMEDIES.get(limit.attribute, "keep to {}").format(limit.allowed()))
    return Advice(f"for {need.role}, {advice.text}") if need.role else advice


def _for_an_op(table: Table, request: Request, engine: Engine) -> Advice:
    def takes(op: str, other: str, engines: tuple[Engine, ...]) -> bool:
        need = Need.of(op, other)
        route = routes.decide_call(table, need.op, need.dtype, None, request.attributes).route
        return route.engine in engines and route.compute_dtype == need.dtype

    def stand_in(engines: tuple[Engine, ...]) -> Move | None:
        choices = [
            other
            for other in dtypes.ALL
            if any(all(takes(op, other, engines) for op in way) for way in request.ops)
        ]
        nearest = dtypes.nearest(request.span, choices)
        return Move(nearest, loss(request.span, nearest) + overflow(nearest)) if nearest else None

    def overflow(new: str) -> str:
        grows = request.span != request.dtype and dtypes.kind(request.span) == "integer"
        return " and gives inf for a result above 65504" if grows and new == "float16" else ""

    if move := stand_in(_CORE):
        return Advice(f"cast to {move.to}, which {move.loss}", move)
    if engine is Engine.REFUSED and (move := stand_in(RUNS)):
        return Advice(
            f"no stand-in reaches the AI Core; the AI CPU takes {move.to}, which {move.loss}"
        )
    return Advice("no dtype that can stand in is known to reach the AI Core")


def _for_a_cast(table: Table, op: str, dtype: str, to: str) -> Advice:
    def on_core(source: str, destination: str) -> bool:
        return routes.decide(table, op, source, destination).engine is Engine.AI_CORE

    reached = [other for other in dtypes.ALL if other != dtype and on_core(dtype, other)]
    stops = [other for other in reached if on_core(other, to) and dtypes.holds(other, dtype)]
    if stop := dtypes.nearest(dtype, stops):
        return Advice(f"cast to {stop} first, which {loss(dtype, stop)}")
    if reached and (destination := dtypes.nearest(to, [dtype, *reached])):
        change = f"stay in {dtype}" if destination == dtype else f"cast to {destination} instead"
        return Advice(f"{change}, which {loss(to, destination)}")
    if source := dtypes.nearest(dtype, [other for other in dtypes.ALL if on_core(other, to)]):
        move = Move(source, loss(dtype, source), on_the_host=True)
        return Advice(f"start from {source}, which {move.loss}", move)
    return Advice(f"no cast from {dtype} or to {to} is known to reach the AI Core")


def loss(old: str, new: str) -> str:
    """What becomes of the values of `old` in `new`, which can stand in for it."""
    if dtypes.holds(new, old):
        return "keeps every value"
    losses = []
    if dtypes.kind(new) == "integer":
        losses.append(f"values outside {_range(new)}")
    elif dtypes.kind(old) == "integer":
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
