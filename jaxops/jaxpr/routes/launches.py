"""Every launch that a function makes on a chip, with its engine and its place."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from jax.export import is_symbolic_dim

from jaxops.core import compat
from jaxops.jaxpr import modules
from jaxops.jaxpr.execution import deep_recursion
from jaxops.jaxpr.routes import requests, verdicts
from jaxops.jaxpr.routes.advice import Move
from jaxops.jaxpr.routes.requests import Request
from jaxops.jaxpr.routes.verdicts import Apart, Verdict
from jaxops.jaxpr.sources import Source
from jaxops.jaxpr.tracing import Application
from jaxops.jaxpr.walk import Step, Walk, bodies, opened
from jaxops.policy.routes import ORDER, Engine
from jaxops.policy.tables import Table
from jaxops.reports.stored import Strict


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What one chip does with one op, in one dtype, on one line of one module."""

    op: str
    """The jaxops op, `lax` primitive or `jax.random` function."""
    cann_op: str | None
    dtype: str
    soc: str
    engine: Engine
    reason: str
    source: str
    elements: Annotated[int, Strict]
    """The size of the largest operand or result, summed over every time that it runs."""
    advice: str
    module: str = ""
    """The path of the module or `named_scope`, as in `block.2.wo`."""
    code: str = ""
    """The source line."""
    backward: Annotated[bool, Strict] = False
    """Whether it belongs to the backward pass of that line."""
    undocumented: Annotated[bool, Strict] = False
    """Whether CANN's documentation leaves this route out, and no kernel is known for it either."""
    cause: str = ""
    """The part of `reason` that is not about this one op. Rows that share it are one finding."""
    move: Move | None = None
    """The change of dtype that `advice` names, if that is all there is to do."""
    symbolic: Annotated[bool, Strict] = False
    """Whether its size is symbolic, so that `elements` is the least that it can be."""

    def __post_init__(self) -> None:
        if self.elements < 0:
            raise ValueError(f"elements is {self.elements}, and cannot be negative")


class Launches(NamedTuple):
    """Each list is ordered by engine, the worst first, and then by size."""

    judged: list[Launch]
    random: list[Launch]
    collectives: list[Launch]

    def on(self, *engines: Engine) -> list[Launch]:
        return [row for row in self.judged if row.engine in engines]


class Use(NamedTuple):
    """What a program of any kind asks of a chip at one place."""

    op: str
    request: Request
    source: Source | None
    scopes: tuple[str, ...] = ()
    """They lead to the module. A whole path, such as `block.2.wo`, may be one of them."""
    backward: bool = False
    symbolic: bool = False
    apart: Apart | None = None
    verdict: Verdict | None = None
    """What a front end knows better than the tables. Only the request's dtype is read then."""


def of(application: Application, chips: Sequence[Table]) -> Launches:
    with deep_recursion():
        uses = _count(Walk(application.function, application.trace()))
    return judged(dict.fromkeys(chips, uses))


def judged(uses: Mapping[Table, Counter[Use]]) -> Launches:
    """The rows of each chip's uses, which are counted in elements. Every front end ends here."""
    parts = (
        _ranked(row for table, own in uses.items() for row in _rows(table, own, apart))
        for apart in (None, Apart.RANDOM, Apart.COLLECTIVE)
    )
    return Launches(*parts)


def _count(walk: Walk) -> Counter[Use]:
    """The elements of each use. A jaxpr that is called many times is read once for each pass."""
    known: dict[tuple[int, bool], Counter[Use]] = {}

    def add(total: Counter[Use], body: Any, times: Any, outer: Step) -> None:
        key = id(opened(body)), outer.backward
        if key not in known:
            known[key] = count(body, outer.backward)
        for use, elements in known[key].items():
            source, scopes = use.source or outer.source, outer.scopes + use.scopes
            symbolic = use.symbolic or is_symbolic_dim(times)
            total[use._replace(source=source, scopes=scopes, symbolic=symbolic)] += (
                elements * _least(times)
            )

    def count(body: Any, backward: bool) -> Counter[Use]:
        total: Counter[Use] = Counter()
        for step in walk.steps(body):
            step = dataclasses.replace(step, backward=True) if backward else step
            if step.eqn and (inner := _run_on_a_chip(walk, step.eqn)):
                times = step.eqn.params["length"] if step.op == "scan" else 1
                for each in inner:
                    add(total, each, times, step)
            elif request := requests.of(step):
                avals = (v.aval for v in (*step.invars, *step.outvars))
                shapes = [aval.shape for aval in avals if hasattr(aval, "shape")]
                symbolic = any(is_symbolic_dim(n) for shape in shapes for n in shape)
                apart = verdicts.apart(step)
                use = Use(
                    step.op, request, step.source, step.scopes, step.backward, symbolic, apart
                )
                total[use] += max((math.prod(map(_least, shape)) for shape in shapes), default=0)
        return total

    uses: Counter[Use] = Counter()
    add(uses, walk.top, 1, Step("", (), (), (), walk.caller))
    return uses


def _least(size: Any) -> int:
    """A size, or the greatest number that JAX can show a symbolic one to reach."""
    return _lower_bound(size) if is_symbolic_dim(size) else int(size)


@functools.lru_cache(maxsize=256)
def _lower_bound(size: Any) -> int:
    def may_be_less(n: int) -> bool:
        try:
            return not size >= n
        except compat.InconclusiveDimension:
            return True

    return bisect.bisect(range(1, 2**62), False, key=may_be_less)


def _run_on_a_chip(walk: Walk, eqn: Any) -> list[Any]:
    """The bodies of an equation, less those that `lax.platform_dependent` keeps for others."""
    if (expansion := walk.expansion(eqn)) is not None:
        return [expansion]
    platforms = eqn.params.get("branches_platforms") or ()
    default = [body for body, own in zip(bodies(eqn), platforms, strict=False) if own is None]
    return default or list(bodies(eqn))


def _rows(table: Table, uses: Counter[Use], apart: Apart | None) -> Iterable[Launch]:
    """A row for each op, dtype, line, module, pass and engine, described by its largest use."""
    judge = functools.cache(functools.partial(verdicts.judge, table))
    found: dict[Any, tuple[Any, Verdict]] = {}
    totals: Counter[Any] = Counter()
    symbolic = set()
    for use, elements in uses.most_common():
        if use.apart is apart:
            verdict = verdicts.unjudged(apart.value) if apart else use.verdict or judge(use.request)
            module = modules.extended("", use.scopes)
            line = (use.op, use.request.dtype, use.source, module, use.backward)
            key = (line, verdict.engine, verdict.undocumented, use.verdict)
            found.setdefault(key, (line, verdict))
            totals[key] += elements
            if use.symbolic:
                symbolic.add(key)
    for key, ((op, dtype, source, module, backward), verdict) in found.items():
        yield Launch(
            op=op,
            dtype=dtype,
            soc=table.name,
            source=str(source),
            elements=totals[key],
            module=module,
            code=source.code,
            backward=backward,
            symbolic=key in symbolic,
            **verdict._asdict(),
        )


def _ranked(rows: Iterable[Launch]) -> list[Launch]:
    return sorted(rows, key=lambda row: (ORDER.index(row.engine), -row.elements))
