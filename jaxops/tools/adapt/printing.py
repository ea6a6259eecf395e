"""How a plan reads."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from jaxops.policy.routes import Engine
from jaxops.precision import caveats
from jaxops.reports.display import Cell, Finding, Mark, Report, Tone, counted, listed, located
from jaxops.tools.adapt.rows import Adaptation, Outcome

T = TypeVar("T")

SHOWN = 12
_HEADER = ["change", "op", "dtype", "module", "source", "steps", "how"]
_LEFT = {
    Engine.REFUSED: Mark("refused", Tone.BAD),
    Engine.AI_CPU: Mark("AI CPU", Tone.BAD),
    Engine.UNKNOWN: Mark("unknown", Tone.UNSURE),
}


def report(plan: Outcome) -> Report:
    findings = [*_inaccuracy(plan), *_left(plan), *_inputs(plan), *_changes(plan.changes)]
    hidden = len(findings) - SHOWN
    notes = [*_notes(plan), *[f"`table()` shows {hidden:,} more."] * (hidden > 0)]
    return Report(_verdict(plan), _tone(plan), findings[:SHOWN], notes=notes)


def table(plan: Outcome) -> Report:
    findings = [*_inaccuracy(plan), *_left(plan), *_inputs(plan, len(plan.inputs))]
    rows = list(map(_cells, plan.changes))
    return replace(report(plan), findings=findings, header=_HEADER, rows=rows, notes=_notes(plan))


def _notes(plan: Outcome) -> list[str]:
    notes = [*plan.unchecked, *caveats.sentences(plan.ties)]
    if (
        plan.jit_error
        and plan.error is not None
        and plan.jit_error > max(plan.error, plan.tolerance or 0)
    ):
        notes.append(
            f"Under `jit` the error is {plan.jit_error:.2g}, where a near tie or a `relu` may fall "
            "the other way. That counts only if `tolerance=` is given."
        )
    if modules := plan.float32_modules:
        shown = f": {modules}" if len(modules) <= SHOWN else ""
        count = counted(len(modules), "module")
        notes.append(
            f"`float32_modules` lists the {count} to keep in float32 in your own code{shown}."
        )
    return notes


def _tone(plan: Outcome) -> Tone:
    if plan.remaining or not plan._is_accurate:
        return Tone.BAD
    return Tone.GOOD if plan.ok else Tone.UNSURE


def _verdict(plan: Outcome) -> str:
    steps = sum(row.count for row in plan.changes)
    inexact = sum(row.count for row in plan.changes if not row.exact)
    unchecked = sum(row.count for row in plan.changes if not row.checked)
    made = f"With {counted(steps, 'step')} changed" if steps else "With no change"
    if steps and not inexact:
        made += ", all exactly" if steps > 1 else " exactly"
    clauses = [_on_the_chip(plan)] if plan.soc else []
    if plan.error is None:
        clauses.append("the error is not measured")
    else:
        side = "within" if plan._is_accurate else "past"
        clauses.append(f"the error is {_error(plan.error)}, {side} {plan.tolerance:.2g}")
        if plan.error_before is not None and plan.error_before > 2 * plan.error:
            clauses[-1] += f" (it was {_error(plan.error_before)})"
    if unchecked:
        clauses.append(f"{counted(unchecked, 'inexact change')} could not be checked")
    elif plan.unchecked and plan.error is not None:
        clauses.append("not everything could be checked")
    return f"{made}, {'; '.join(clauses)}."


def _on_the_chip(plan: Outcome) -> str:
    refused = [row.op for row in plan.remaining if row.engine is Engine.REFUSED]
    on_cpu = [row.op for row in plan.remaining if row.engine is not Engine.REFUSED]
    parts = [f"still refuses {listed(refused)}"] if refused else []
    parts += [f"still sends {listed(on_cpu)} to the AI CPU"] if on_cpu else []
    text = f"{plan.soc} {' and '.join(parts) or 'has no refusal and no fallback'}"
    if plan.inputs:
        text += f" once {counted(len(plan.inputs), 'argument is', 'arguments are')} converted"
    if plan.unknown:
        text += f", but its table does not judge {listed(row.op for row in plan.unknown)}"
    return text


def _error(error: float) -> str:
    return f"{error:.2g}" if math.isfinite(error) else "infinite"


def _inaccuracy(plan: Outcome) -> Iterator[Finding]:
    if not plan._is_accurate:
        details = [
            plan.advice
            or "Keeping steps wide does not repair it: the result's dtype, the chip's, or the "
            "widest that JAX has on is too narrow.",
            "`jaxops.drift(plan.function)` shows the step that makes the error.",
        ]
        yield Finding(Mark("inaccurate", Tone.BAD), f"{plan.output}", details=details)


def _left(plan: Outcome) -> Iterator[Finding]:
    for rows in _groups([*plan.remaining, *plan.unknown], lambda x: (x.engine, x.op, x.dtype)):
        first = rows[0]
        title = f"{first.op} in {first.dtype}: {_places(rows)}"
        yield Finding(_LEFT[first.engine], title, first.code, [first.reason])


def _inputs(plan: Outcome, most: int = 3) -> Iterator[Finding]:
    for rows in _groups(plan.inputs, lambda x: (x.dtype, x.to)):
        title = f"{listed((row.name for row in rows), most)}, from {rows[0].dtype} to {rows[0].to}"
        details = [
            "`plan.convert(*args)` does it on the host. Results of that dtype come in float32."
        ]
        yield Finding(Mark("convert", Tone.UNSURE), title, details=details)


def _changes(changes: Sequence[Adaptation]) -> Iterator[Finding]:
    ranked = sorted(changes, key=lambda row: (row.checked, row.exact))
    for rows in _groups(ranked, lambda x: (_mark(x), x.dtype, x.how)):
        first, steps = rows[0], sum(row.count for row in rows)
        title = f"{listed(row.op for row in rows)} in {first.dtype}: {first.how}"
        code = first.code if len({row.source for row in rows}) == 1 else ""
        yield Finding(_mark(first), title, code, [f"{counted(steps, 'step')}: {_places(rows)}"])


def _groups(rows: Iterable[T], key: Callable[[T], Hashable]) -> Iterable[list[T]]:
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.values()


def _places(rows: Sequence[Any]) -> str:
    return listed((located(x.module, x.source) for x in rows), 2)


def _mark(row: Adaptation) -> Mark:
    if row.exact:
        return Mark("exact", Tone.GOOD)
    return Mark("measured", Tone.GOOD) if row.checked else Mark("unchecked", Tone.UNSURE)


def _cells(row: Adaptation) -> list[Cell]:
    op = f"{row.op} (backward)" if row.backward else row.op
    how = row.how + f" ({', '.join(f'2^{each}' for each in row.scales)})" * bool(row.scales)
    return [_mark(row), op, row.dtype, row.module, row.source, f"{row.count:,}", how]
