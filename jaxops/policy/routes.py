"""Follows an op and a dtype through the three stages of a chip's table."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from jaxops.core import dtypes
from jaxops.policy import limits, tables
from jaxops.policy.limits import Attributes, Limit
from jaxops.policy.tables import Row, Table

MAX_RANK = 8
_OF_EVERY_OP = Limit("rank", most=MAX_RANK)


class Engine(StrEnum):
    """Where a chip runs an op. Each member equals its name in lower case.

    Attributes:
        AI_CORE: On the accelerator's own cores.
        AI_CPU: On the chip's general-purpose CPU, which is a fallback.
        REFUSED: Nowhere. Under a `target` the call raises `UnsupportedError`.
        UNKNOWN: The chip's table does not say. A `target` lets the call run.
        HOST: On the host's CPU, because `torch_npu` has no kernel. Only `explain` reports it.

    >>> jaxops.route("ceil", "float64", soc="ascend910b").engine is jaxops.Engine.AI_CPU
    True
    """

    AI_CORE = "ai_core"
    AI_CPU = "ai_cpu"
    REFUSED = "refused"
    UNKNOWN = "unknown"
    HOST = "host"


ORDER = (Engine.REFUSED, Engine.HOST, Engine.AI_CPU, Engine.UNKNOWN, Engine.AI_CORE)
"""The worst first."""
RUNS = (Engine.AI_CORE, Engine.AI_CPU)
TITLES = {Engine.AI_CORE: "AI Core", Engine.AI_CPU: "AI CPU", Engine.HOST: "host CPU"}


class UnsupportedError(TypeError):
    """The target chip refuses this call, or it would fall back and the target forbids that.

    The message gives the reason and a remedy. `Explanation.check` raises it too.

    >>> with jaxops.target("ascend310p"):
    ...     jaxops.ceil(jnp.bfloat16(1.5))
    Traceback (most recent call last):
    jaxops.UnsupportedError: ceil: ascend310p refuses bfloat16: ...
    """

    __module__ = "jaxops"


@dataclass(frozen=True, kw_only=True)
class Route:
    """What a chip does with one op in one dtype. `route` and `capabilities` make these.

    Attributes:
        op: The name of the op.
        dtype: The name of the operands' dtype.
        to: The destination of a cast, and None for any other op.
        soc: The name of the chip.
        engine: Where the call runs, or that it is refused or unknown.
        reason: Why, in words.
        stage: The stage that decided: "entry", "launcher" or "kernel".
        launcher: The launcher's answer, even where another stage refuses.
        compute_dtype: The dtype that the entry point hands on, or None for a refusal.
        undocumented: Whether CANN's documentation leaves out a route that its code takes.
        backend: The JAX platform or device that stands for the engine, or None for a refusal.
        supported: Whether the chip is known to run it, on either engine.

    >>> jaxops.route("ceil", "float64", soc="ascend910b")
    Route(op='ceil', dtype='float64', to=None, soc='ascend910b', engine=<Engine.AI_CPU: ...>, ...)
    """

    op: str
    dtype: str
    to: str | None = None
    soc: str
    engine: Engine
    reason: str
    stage: str
    launcher: Engine
    compute_dtype: str | None
    undocumented: bool
    backend: Any = None

    @property
    def supported(self) -> bool:
        """Whether the chip is known to run it, on either engine."""
        return self.engine in RUNS


class Decision(NamedTuple):
    route: Route
    cause: str
    """What decided it, without the remarks on this one op. The reason opens with it."""
    limit: Limit | None
    """The limit that decided it, if one did."""
    doubtful: bool
    """Whether it is undocumented, and no kernel is known to be built for it either."""


_NO_KERNEL = (
    "the refusal is inferred, since CANN's source shows no kernel for the chip and its "
    "documentation excludes it"
)
_OVERRIDE = (
    "if the chip does run it, name a table that extends this one with `format = 2` and "
    "`kernels = {}`"
)
_NO_ROW = Row(unknown=frozenset(dtypes.ALL))


def row_of(table: Table, op: str) -> Row:
    return table.rows.get(tables.row_key(op), _NO_ROW)


def decide(table: Table, op: str, dtype: str, to: str | None = None) -> Route:
    """The route of `op`. A cast goes `to` float32 unless told, and from float32 to float16."""
    return decide_call(table, op, dtype, to).route


def decide_call(
    table: Table, op: str, dtype: str, to: str | None = None, attributes: Attributes = ()
) -> Decision:
    """`decide`, for a call of which more is known than its dtype."""
    row = row_of(table, op)
    if op == tables.PAIRED and to is None:
        to = "float16" if dtype == "float32" else "float32"
    computed = dict(row.converts).get(row.listed(dtype), dtype)
    launcher = _launcher(row, computed, to)
    engine, stage, outcome = _launch(row, launcher, computed, to)

    if refused := [d for d in (dtype, to) if d and row.listed(d) in row.refuses]:
        clauses = [f"the entry point refuses {refused[0]}", *[outcome] * (stage == "kernel")]
        engine, stage = Engine.REFUSED, "entry"
    else:
        steps = [f"converts {dtype} to {computed}"] if computed != dtype else []
        steps += [f"launches {new} instead" for old, new in row.via if old == row.listed(dtype)]
        clauses = [f"the entry point {' and '.join(steps)}", outcome] if steps else [outcome]

    limit, value = limits.exceeded((*row.limits, _OF_EVERY_OP), attributes) or (None, None)
    # A fallback needs a call that would run. Only a sure refusal says more than another refusal.
    if limit and (engine in RUNS or (value is not None and not limit.falls_back)):
        (engine, outcome), stage = _beyond(limit, value), "entry"
        clauses = [outcome]
    else:
        limit = None

    undocumented = engine in RUNS and row.listed(dtype) in row.undocumented
    remarks = [
        _OVERRIDE if clauses[-1] is _NO_KERNEL and stage == "kernel" else "",
        "CANN's documentation does not list this for the chip" if undocumented else "",
        f"varies with shape or attributes: {row.varies}" if row.varies and stage != "entry" else "",
        "" if limit else row.note,
    ]
    route = Route(
        op=op,
        dtype=dtype,
        to=to,
        soc=table.name,
        engine=engine,
        reason="; ".join(filter(None, [", and ".join(clauses), *remarks])),
        stage=stage,
        launcher=launcher,
        compute_dtype=None if engine is Engine.REFUSED else computed,
        undocumented=undocumented,
    )
    built = row.built and engine is Engine.AI_CORE
    return Decision(route, clauses[0], limit, undocumented and not built)


def _beyond(limit: Limit, value: int | None) -> tuple[Engine, str]:
    """The engine and reason of a call that breaks a limit, or may."""
    if value is None:
        return Engine.UNKNOWN, f"a size is symbolic, and the op takes {limit.allowed()}"
    if limit.falls_back:
        return (
            Engine.AI_CPU,
            f"{limit.found(value)} falls back: the AI Core takes {limit.allowed()}",
        )
    return (
        Engine.REFUSED,
        f"the entry point refuses {limit.found(value)}: it takes {limit.allowed()}",
    )


def _launcher(row: Row, dtype: str, to: str | None) -> Engine:
    if dtype == to and row is not _NO_ROW:  # nothing is launched, so the data stays where it is
        return Engine.AI_CORE
    dtype, to = row.listed(dtype), to and row.listed(to)
    if (dtype, to) in row.ai_core_to:
        return Engine.AI_CORE
    if to == "others":
        return Engine.UNKNOWN
    if dtype in row.ai_core:
        return Engine.AI_CORE
    if dtype in row.ai_cpu:
        return Engine.AI_CPU
    if dtype in row.unknown or dtype == "others":
        return Engine.UNKNOWN
    return Engine.AI_CPU if "rest" in row.ai_cpu else Engine.REFUSED


def _launch(row: Row, launcher: Engine, dtype: str, to: str | None) -> tuple[Engine, str, str]:
    """The engine, stage and reason of a call that the entry point lets through."""
    what = f"a cast from {dtype} to {to}" if to else dtype
    if launcher is Engine.UNKNOWN:
        return launcher, "launcher", f"the table does not say where the launcher sends {what}"
    if launcher is Engine.REFUSED:
        return launcher, "launcher", f"the launcher refuses {what}"
    if dtype == to:
        return launcher, "launcher", f"{what} launches nothing"
    sends = f"the launcher sends {what} to the {TITLES[launcher]}"
    if launcher is Engine.AI_CORE and row.listed(dtype) in row.missing:
        return Engine.REFUSED, "kernel", _NO_KERNEL
    lacks = row.kernel and any({d, row.listed(d)}.isdisjoint(row.kernel) for d in (dtype, to) if d)
    if launcher is Engine.AI_CPU and lacks:
        return Engine.REFUSED, "kernel", f"{sends}, whose kernel lacks it"
    return launcher, "launcher", sends


def stand_in(
    table: Table, op: str, dtype: str, engines: tuple[Engine, ...], to: str | None = None
) -> str | None:
    """The dtype nearest to `dtype` that reaches one of `engines` without being converted."""
    routes = (decide(table, op, other, to) for other in dtypes.ALL if other != to)
    choices = [r.dtype for r in routes if r.engine in engines and r.compute_dtype == r.dtype]
    return dtypes.nearest(np.dtype(dtype), choices)


def _way_out(table: Table, route: Route, engines: tuple[Engine, ...]) -> tuple[str, str | None]:
    """What to change so that a call reaches one of `engines`, and to which dtype."""
    if route.to is None:
        return "dtype", stand_in(table, route.op, route.dtype, engines)
    others = (to for to in dtypes.ALL if to != route.dtype)
    choices = [to for to in others if decide(table, route.op, route.dtype, to).engine in engines]
    if choices:
        return "destination", dtypes.nearest(np.dtype(route.to), choices)
    return "source", stand_in(table, route.op, route.dtype, engines, route.to)


def _asked(route: Route) -> str:
    return f"{route.dtype} to {route.to}" if route.to else route.dtype


def refusal(table: Table, route: Route) -> str:
    """Why a call is refused, and what would work."""
    found = (decide(other, route.op, route.dtype, route.to) for other in tables.builtin())
    others = [other.soc for other in found if other.supported]
    chips = f"It runs on {', '.join(others)}" if others else "No built-in chip takes it"
    what, nearest = _way_out(table, route, RUNS)
    remedy = (
        f"The nearest {what} that works on {route.soc} is {nearest}"
        if nearest
        else f"No dtype that can stand in is known to work on {route.soc}"
    )
    return f"{route.op}: {route.soc} refuses {_asked(route)}: {route.reason}. {chips}. {remedy}."


def fallback(table: Table, route: Route) -> str:
    """That a call falls back, and what would not."""
    what, nearest = _way_out(table, route, (Engine.AI_CORE,))
    way = f"The nearest {what} on the AI Core is {nearest}" if nearest else "No stand-in avoids it"
    return f"{route.op}: {_asked(route)} falls back to the AI CPU on {route.soc}. {way}."
