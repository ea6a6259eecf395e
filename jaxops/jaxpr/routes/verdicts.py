"""What a chip does with one step of a jaxpr."""

from __future__ import annotations

import functools
from enum import Enum
from typing import NamedTuple

from jaxops.core import dtypes
from jaxops.core.registry import OPS
from jaxops.jaxpr import primitives
from jaxops.jaxpr.routes import requests
from jaxops.jaxpr.routes.advice import Move, advise
from jaxops.jaxpr.routes.requests import Need, Request
from jaxops.jaxpr.walk import Step
from jaxops.policy import routes, tables
from jaxops.policy.routes import ORDER, Decision, Engine
from jaxops.policy.tables import Table
from jaxops.reports.display import listed

# An op that may run is better than one that does not, so an unknown one forestalls a refusal.
_BEST_FIRST = (Engine.AI_CORE, Engine.AI_CPU, Engine.UNKNOWN, Engine.REFUSED)


class Verdict(NamedTuple):
    """Its fields are those of a `Launch`."""

    engine: Engine
    reason: str
    cause: str = ""
    cann_op: str | None = None
    undocumented: bool = False
    advice: str = ""
    move: Move | None = None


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
    if (request := None if apart(step) else requests.of(step)) is None:
        return None
    return _best(table, request).decision.route.engine if request.ways else Engine.UNKNOWN


def judge(table: Table, request: Request) -> Verdict:
    if not request.ways:
        return unjudged("no CANN op is known to stand for it")
    way, need, decision = _best(table, request)
    own = [_cann(each) for each in way if not each.role]
    remarks = [
        f"that is for {need.role}" if need.role else "",
        f"it is built from {listed(own)}" if len(own) > 1 else "",
    ]
    reason = "; ".join(filter(None, [decision.route.reason, *remarks]))
    verdict = decision.route.engine, reason, decision.cause, _cann(need), decision.doubtful
    return Verdict(*verdict, *advise(table, request, need, decision))


def unjudged(reason: str) -> Verdict:
    return Verdict(Engine.UNKNOWN, reason, reason)


class _Outcome(NamedTuple):
    way: tuple[Need, ...]
    need: Need
    """The launch that decides it."""
    decision: Decision


def _best(table: Table, request: Request) -> _Outcome:
    has_window = "spatial_axes" in dict(request.attributes)

    def best_first(outcome: _Outcome) -> tuple[int, bool, bool, tuple[int, int]]:
        decision = outcome.decision
        return (
            _BEST_FIRST.index(decision.route.engine),
            decision.doubtful,
            decision.route.undocumented,
            _unsuitability(table, outcome) if has_window else (0, 0),
        )

    # A table that has a row for only some of the ops speaks through those.
    ways = [way for way in request.ways if tables.row_key(way[0].op) in table.rows]
    return min((_follow(table, request, way) for way in ways or request.ways), key=best_first)


def _unsuitability(table: Table, outcome: _Outcome) -> tuple[int, int]:
    """Of ops that all refuse a call, the one that the chip has for so many axes says best why."""
    if (limit := outcome.decision.limit) and limit.attribute == "spatial_axes":
        return 1, -(limit.most or 0)
    return 2 * routes.row_of(table, outcome.need.op).refuses.issuperset(dtypes.ALL), 0


def _follow(table: Table, request: Request, way: tuple[Need, ...]) -> _Outcome:
    """A way is as good as its worst launch."""

    def worst_first(outcome: _Outcome) -> tuple[int, bool]:
        return ORDER.index(outcome.decision.route.engine), not outcome.decision.doubtful

    decisions = (
        routes.decide_call(table, need.op, need.dtype, need.to, request.attributes) for need in way
    )
    return min(map(functools.partial(_Outcome, way), way, decisions), key=worst_first)


def _cann(need: Need) -> str:
    return (need.op in OPS and OPS[need.op].cann) or need.op
