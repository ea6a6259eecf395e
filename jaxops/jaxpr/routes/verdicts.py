"""What a chip does with one step of a jaxpr."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from jaxops.core.registry import OPS
from jaxops.jaxpr import primitives
from jaxops.jaxpr.routes import requests
from jaxops.jaxpr.routes.advice import advise
from jaxops.jaxpr.routes.requests import Need, Request
from jaxops.jaxpr.walk import Step
from jaxops.policy import routes, tables
from jaxops.policy.routes import MAX_RANK, Engine, Route
from jaxops.policy.tables import Table
from jaxops.reports.display import listed

ORDER = (Engine.REFUSED, Engine.AI_CPU, Engine.UNKNOWN, Engine.AI_CORE)
# An op that may run is better than one that does not, so an unknown one forestalls a refusal.
_BEST_FIRST = (Engine.AI_CORE, Engine.AI_CPU, Engine.UNKNOWN, Engine.REFUSED)


class Verdict(NamedTuple):
    engine: Engine
    reason: str
    cann_op: str | None = None
    advice: str = ""
    undocumented: bool = False


class Apart(Enum):
    """Why a step is listed and not judged."""

    RANDOM = "a port replaces the generator"
    COLLECTIVE = "HCCL exchanges the data, and the tables do not cover it"


def apart(step: Step) -> Apart | None:
    if step.random:
        return Apart.RANDOM
    return Apart.COLLECTIVE if step.eqn and step.op in primitives.group("collectives") else None


def engine(table: Table, step: Step) -> Engine | None:
    """The engine of a step without bodies. None if it launches nothing or is listed apart."""
    request = None if apart(step) else requests.of(step)
    return _decide(table, request)[0].engine if request else None


def judge(table: Table, request: Request) -> Verdict:
    verdict, need = _decide(table, request)
    return (
        verdict._replace(advice=advise(table, request, need, verdict.engine)) if need else verdict
    )


def _decide(table: Table, request: Request) -> tuple[Verdict, Need | None]:
    """The verdict of the best way to serve a request, and the launch that decides it."""
    if not request.ways:
        return Verdict(Engine.UNKNOWN, "no CANN op is known to stand for it"), None
    if request.rank > MAX_RANK:
        reason = f"the entry point refuses rank {request.rank}: it takes at most {MAX_RANK} axes"
        advice = f"reshape to at most {MAX_RANK} axes"
        return Verdict(Engine.REFUSED, reason, _cann(request.ways[0][0]), advice), None
    # A table that has a row for only some of the ops speaks through those.
    ways = [way for way in request.ways if tables.row_key(way[0].op) in table.rows]
    outcomes = (_follow(table, way) for way in ways or request.ways)
    return min(outcomes, key=lambda o: (_BEST_FIRST.index(o[0].engine), o[0].undocumented))


def _follow(table: Table, way: tuple[Need, ...]) -> tuple[Verdict, Need]:
    """A way is as good as its worst launch."""

    def worst_first(launch: tuple[Need, Route]) -> tuple[int, bool]:
        return ORDER.index(launch[1].engine), not launch[1].undocumented

    launches = ((need, routes.decide(table, need.op, need.dtype, need.to)) for need in way)
    need, route = min(launches, key=worst_first)
    own = [_cann(each) for each in way if not each.role]
    remarks = [
        f"that is for {need.role}" if need.role else "",
        f"it is built from {listed(own)}" if len(own) > 1 else "",
    ]
    reason = "; ".join(filter(None, [route.reason, *remarks]))
    return Verdict(route.engine, reason, _cann(need), undocumented=route.undocumented), need


def _cann(need: Need) -> str:
    return (need.op in OPS and OPS[need.op].cann) or need.op
