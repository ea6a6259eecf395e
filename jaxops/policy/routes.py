"""Follows an op and a dtype through the three stages of a chip's table."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from jaxops import dtypes
from jaxops.policy import tables
from jaxops.policy.tables import Row, Table

MAX_RANK = 8


class Engine(StrEnum):
    """Where a chip runs an op."""

    AI_CORE = "ai_core"
    AI_CPU = "ai_cpu"
    REFUSED = "refused"
    UNKNOWN = "unknown"


RUNS = (Engine.AI_CORE, Engine.AI_CPU)
TITLES = {Engine.AI_CORE: "AI Core", Engine.AI_CPU: "AI CPU"}


class UnsupportedError(TypeError):
    """The target chip refuses this call, or it would fall back and the target forbids that."""

    __module__ = "jaxops"


@dataclass(frozen=True, kw_only=True)
class Route:
    """What a chip does with one op in one dtype."""

    op: str
    dtype: str
    soc: str
    engine: Engine
    reason: str
    stage: str
    """The stage that decided: "entry", "launcher" or "kernel"."""
    launcher: Engine
    """The launcher's answer, even where another stage refuses."""
    compute_dtype: str | None
    """The dtype that the entry point hands on, or None for a refusal."""
    undocumented: bool
    """Whether CANN's documentation leaves out a route that its code takes."""
    backend: Any = None
    """The JAX platform or device that stands for the engine, or None for a refusal."""

    @property
    def supported(self) -> bool:
        """Whether the chip is known to run it, on either engine."""
        return self.engine in RUNS


def decide(table: Table, op: str, dtype: str) -> Route:
    row = table.rows.get(op, Row(unknown=frozenset(dtypes.ALL)))
    listed = dtype if dtype in dtypes.ALL else "others"
    computed = dict(row.converts).get(listed, dtype)
    launcher = _launcher(row, computed if computed in dtypes.ALL else "others")

    engine, stage = launcher, "launcher"
    if launcher is Engine.AI_CPU and row.kernel and computed not in row.kernel:
        engine, stage = Engine.REFUSED, "kernel"
        reason = f"the launcher sends {computed} to the AI CPU, whose kernel lacks it"
    elif launcher is Engine.REFUSED:
        reason = f"the launcher refuses {computed}"
    elif launcher is Engine.UNKNOWN:
        reason = f"the table does not say where the launcher sends {computed}"
    else:
        reason = f"the launcher sends {computed} to the {TITLES[launcher]}"

    if listed in row.refuses:
        also = f", and {reason}" if stage == "kernel" else ""
        engine, stage, reason = Engine.REFUSED, "entry", f"the entry point refuses {dtype}{also}"
    elif computed != dtype:
        reason = f"the entry point converts {dtype} to {computed}, and {reason}"

    undocumented = engine in RUNS and listed in row.undocumented
    remarks = [
        "CANN's documentation does not list this for the chip" if undocumented else "",
        row.note,
    ]
    return Route(
        op=op,
        dtype=dtype,
        soc=table.name,
        engine=engine,
        reason="; ".join(filter(None, [reason, *remarks])),
        stage=stage,
        launcher=launcher,
        compute_dtype=None if engine is Engine.REFUSED else computed,
        undocumented=undocumented,
    )


def _launcher(row: Row, dtype: str) -> Engine:
    if dtype in row.ai_core:
        return Engine.AI_CORE
    if dtype in row.ai_cpu:
        return Engine.AI_CPU
    if dtype in row.unknown or dtype == "others":
        return Engine.UNKNOWN
    return Engine.AI_CPU if "rest" in row.ai_cpu else Engine.REFUSED


def stand_in(table: Table, op: str, dtype: str, engines: tuple[Engine, ...]) -> str | None:
    """The dtype nearest to `dtype` that reaches one of `engines` without being converted."""
    routes = (decide(table, op, other) for other in dtypes.ALL)
    choices = [r.dtype for r in routes if r.engine in engines and r.compute_dtype == r.dtype]
    return dtypes.nearest(np.dtype(dtype), choices)


def refusal(table: Table, route: Route) -> str:
    """Why a call is refused, and what would work."""
    others = [t.name for t in tables.builtin() if decide(t, route.op, route.dtype).supported]
    chips = f"It runs on {', '.join(others)}" if others else "No built-in chip takes it"
    nearest = stand_in(table, route.op, route.dtype, RUNS)
    remedy = (
        f"The nearest dtype that works on {route.soc} is {nearest}"
        if nearest
        else f"No dtype is known to work on {route.soc}"
    )
    return f"{route.op}: {route.soc} refuses {route.dtype}: {route.reason}. {chips}. {remedy}."


def fallback(table: Table, route: Route) -> str:
    """That a call falls back, and what would not."""
    nearest = stand_in(table, route.op, route.dtype, (Engine.AI_CORE,))
    remedy = f"The nearest dtype on the AI Core is {nearest}" if nearest else "No dtype avoids this"
    return f"{route.op}: {route.dtype} falls back to the AI CPU on {route.soc}. {remedy}."
