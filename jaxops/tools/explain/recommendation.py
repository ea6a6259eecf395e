"""One recommendation for a whole program, from the advice of its rows.

It reads the rows and no table, since a saved report may be about a table that is not at hand.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from jaxops.jaxpr.routes.launches import Launch
from jaxops.policy.routes import Engine
from jaxops.reports.display import listed
from jaxops.tools.explain.front_ends import WORDING
from jaxops.tools.explain.rows import grouped

if TYPE_CHECKING:
    from jaxops.tools.explain.report import Explanation


def may_overflow(rows: Sequence[Launch]) -> list[str]:
    """The floats in use whose range is so short that ordinary models leave it."""
    used = {row.move.to if row.move and _is_lowered(row) else row.dtype for row in rows}
    return sorted(dtype for dtype in used if dtype.startswith(("float16", "float8")))


def _is_lowered(row: Launch) -> bool:
    """Whether it reaches the AI Core by a move that is made for it."""
    return row.engine is Engine.AI_CORE and row.move is not None


def sentences(report: Explanation, rows: Sequence[Launch]) -> Iterator[str]:
    """What to change, and then what to check. A clean report has none."""
    socs, wording = report.socs, WORDING[report.front_end]
    chips: dict[str, list[str]] = {}
    for soc in socs:
        movable = (row for row in rows if row.soc == soc and row.move and not _is_lowered(row))
        for alike in grouped(movable, lambda row: row.dtype):
            chips.setdefault(_moves(alike), []).append(soc)
    for moves, some in chips.items():
        yield f"Move {moves}." if len(some) == len(socs) else f"On {listed(some)}, move {moves}."
    for alike in grouped(filter(_is_lowered, rows), lambda row: (row.soc, row.dtype)):
        if move := alike[0].move:
            yield (
                f"On {alike[0].soc}, torch_npu replaces {alike[0].dtype} with {move.to} in "
                f"{listed((row.op for row in alike), 3)}, which {move.loss}."
            )
    stuck = (r for r in rows if r.engine is Engine.REFUSED and r.move and r.move.on_the_host)
    if sources := [row.dtype for row in stuck]:
        yield f"A cast from {listed(sources)} is refused too, so convert such inputs on the host."
    if any(row.engine in (Engine.REFUSED, Engine.AI_CPU) for row in rows):
        yield wording.adapt
    elif short := may_overflow(rows):
        yield f"The values were not run, so {listed(short)} may overflow: {wording.drift}"
    doubts = (r for r in rows if r.undocumented or (r.engine is Engine.UNKNOWN and not r.advice))
    if ops := [row.op for row in doubts]:
        yield f"Try {listed(ops)} on the chip itself."


def _moves(rows: list[Launch]) -> str:
    """Where one dtype goes: the destination that serves most ops, and then the exceptions."""
    losses: dict[str, str] = {}
    names: dict[str, dict[str, None]] = {}
    for alike in grouped(rows, lambda row: row.op):
        changes = [(row, row.move) for row in alike if row.move]
        split = len({change.to for _, change in changes}) > 1  # as a dot and a matrix product are
        for row, change in changes:
            to, loss = change.to, f"which {change.loss}"
            names.setdefault(to, {})[f"{row.op} as {row.cann_op}" if split else row.op] = None
            losses[to] = max(losses.get(to, ""), loss, key=len)  # the fullest warning
    first, *others = sorted(names, key=lambda to: -len(names[to]))
    clauses = [f"{listed(names[first], 3)} from {rows[0].dtype} to {first}, {losses[first]}"]
    clauses += (f"only {listed(names[to], 3)} to {to}, {losses[to]}" for to in others)
    return ", and ".join(clauses)
