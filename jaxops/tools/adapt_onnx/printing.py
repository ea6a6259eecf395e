"""How an `OnnxPlan` reads."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxops.jaxpr.routes.launches import Launch
from jaxops.policy.routes import TITLES, Engine
from jaxops.precision.floats import FLOAT16, limits
from jaxops.reports.display import Finding, Mark, Report, Tone, counted, listed, located

if TYPE_CHECKING:
    from jaxops.tools.adapt_onnx.plan import OnnxPlan, Wide

_REASONS = {
    "range": "float16 has too little room for the values",
    "count": "float16 holds positions and sizes only up to 2,048",
    "error": "rounding here would cost an output too much",
    "chip": "the AI Core lacks the op in float16",
    "not_run": "these inputs never reach it",
    "no_float16": "ONNX or onnxruntime has no float16 form of it",
}


def report(plan: OnnxPlan) -> Report:
    return Report(*_verdict(plan), [*_problems(plan), *_changes(plan)], notes=list(_notes(plan)))


def table(plan: OnnxPlan) -> Report:
    header = ["node", "op", "peak", "source", "reason"]
    rows = [[x.module, x.op, _size(x.peak), x.source, _REASONS[x.reason]] for x in plan.wide]
    return Report(*_verdict(plan), list(_problems(plan)), header, rows, list(_notes(plan)))


def _verdict(plan: OnnxPlan) -> tuple[str, Tone]:
    kept = f"{len(plan.wide):,} of {counted(plan.nodes, 'node')}" if plan.wide else "no node"
    text = f"With {kept} in float32, the error is {plan.error:.2g}"
    text += "" if plan.is_accurate else ", which is too much"
    text += f" ({plan.error_before:.2g} with none)" if plan.wide else ""
    if plan.soc and (plan.remaining or plan.unknown):
        engines = Counter(row.engine for row in (*plan.remaining, *plan.unknown))
        parts = (f"{n} {_title(engine, 'on the ')}" for engine, n in engines.items())
        text += f", and {plan.soc} has {listed(parts)}"
    elif plan.soc:
        text += f", and {plan.soc} runs every node on the AI Core"
    text += ", but that checks too little." if plan.unchecked else "."
    fails = not plan.is_accurate or any(x.engine is Engine.REFUSED for x in plan.remaining)
    return text, Tone.GOOD if plan.ok else Tone.BAD if fails else Tone.UNSURE


def _title(engine: Engine, preposition: str = "") -> str:
    return preposition + TITLES[engine] if engine in TITLES else str(engine)


def _problems(plan: OnnxPlan) -> Iterator[Finding]:
    if not plan.is_accurate:
        title = f"{plan.output} is off by {plan.error:.2g}, and may be off by {plan.tolerance:.2g}"
        yield Finding(Mark("error", Tone.BAD), title)
    yield from (Finding(Mark("unchecked", Tone.UNSURE), text) for text in plan.unchecked)
    causes: dict[tuple[Engine, str], list[Launch]] = defaultdict(list)
    for row in (*plan.remaining, *plan.unknown):
        causes[row.engine, row.cause].append(row)
    for (engine, _), rows in causes.items():
        first, tone = rows[0], Tone.BAD if engine is Engine.REFUSED else Tone.UNSURE
        modules = [row.module for row in rows if row.module]
        place = located(listed(modules, 1) if modules else "", first.source)
        title = f"{place}: {listed(row.op for row in rows)} in {first.dtype}"
        is_kept = first.module in {row.module for row in plan.wide}
        advice = "it is kept in float32 all the same, as below" if is_kept else first.advice
        details = [*filter(None, (first.reason, advice))]
        yield Finding(Mark(_title(engine), tone), title, first.code, details)


def _changes(plan: OnnxPlan) -> Iterator[Finding]:
    groups: dict[str, list[Wide]] = defaultdict(list)
    for row in plan.wide:
        groups[row.reason].append(row)
    for reason, rows in sorted(groups.items(), key=lambda item: -len(item[1])):
        ops = listed((f"{n} {op}" for op, n in Counter(x.op for x in rows).most_common()), 7)
        first = max(rows, key=lambda row: row.peak) if reason == "range" else rows[0]
        place = located(first.module, first.source)
        example = f"the largest is {_size(first.peak)}, in" if reason == "range" else "the first is"
        details = [_REASONS[reason], f"{example} {place}"]
        yield Finding(Mark("float32", Tone.GOOD), ops, details=details)
    if plan.opset != plan.opset_before:
        why = f"ATC's parser has no public mapping for opset {plan.opset_before}"
        title = f"{plan.opset}, with the same nodes"
        yield Finding(Mark("opset", Tone.GOOD), title, details=[why])
    if plan.scaled:
        why = f"{plan.soc} multiplies only in float16, so powers of two keep the values in range"
        yield Finding(Mark("scaled", Tone.GOOD), listed(plan.scaled, 2), details=[why])


def _notes(plan: OnnxPlan) -> Iterator[str]:
    if room := plan.headroom:
        where = "For these tokens and made-up ones, the" if plan.made_up else "The"
        times = limits(FLOAT16).largest / room.peak
        yield (
            f"{where} largest float16 value is {_size(room.peak)}, in {room.module}. "
            f"Other inputs may make it {_size(times)} times as large before it overflows."
        )
    if mode := plan.mode:
        does = "do as well" if mode.wide <= len(plan.wide) else "be accurate too"
        kept = counted(mode.wide, "node") if mode.wide else "no node"
        yield (
            f"ATC's --precision_mode={mode.name} would {does} on the original file: an error of "
            f"{mode.error:.2g}, with {kept} in float32."
        )
    if plan.soc:
        yield "This was judged from CANN's source. It has not run through ATC or on a chip."


def _size(x: float) -> str:
    return f"{x:,.0f}" if 10 <= x < 1e9 else f"{x:.2g}"
