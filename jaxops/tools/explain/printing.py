"""How an `Explanation` reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from jaxops.jaxpr.routes.launches import Launch
from jaxops.policy.routes import ORDER, TITLES, Engine
from jaxops.reports.display import Cell, Finding, Mark, Report, Tone, counted, listed, located
from jaxops.tools.explain import recommendation
from jaxops.tools.explain.front_ends import WORDING
from jaxops.tools.explain.rows import at_least, cause, elements, grouped, is_finding, line

if TYPE_CHECKING:
    from jaxops.tools.explain.report import Explanation

SHOWN = 20
UNDOCUMENTED = (
    "An undocumented route is in CANN's code, but its documentation leaves it out for the chip, "
    "and the chip is not known to have its kernel."
)


def summary(report: Explanation) -> Report:
    """A finding for each of the first causes. Several chips also get a table of lines."""
    causes = grouped(filter(is_finding, report.rows), cause)
    finding, lines = _finding, []
    if len(report.socs) > 1:
        finding = _cause
        lines = [rows for rows in grouped(report.rows, line) if any(map(is_finding, rows))]
    hidden = len(lines or causes) - SHOWN
    more = [f"`table()` or --all shows {hidden} more."] if hidden > 0 else []
    if not (more or lines) and any(len(rows) > 1 for rows in causes):
        more = ["`table()` or --all shows each row."]
    return Report(
        *_verdict(report),
        [*_advice(report), *map(finding, causes[:SHOWN])],
        *_side_by_side(report.socs, lines[:SHOWN]),
        [*more, *_notes(report, whole=False)],
    )


def table(report: Explanation) -> Report:
    header = ["engine", "op", "dtype", "module", "source", "elements", "reason", "advice"]
    cells: list[list[Cell]] = [
        [
            _mark(r),
            _op(r),
            r.dtype,
            r.module,
            r.source,
            f"{at_least([r])}{r.elements:,}",
            *_remarks(r),
        ]
        for r in report.rows
    ]
    if len(report.socs) > 1:
        header, cells = _side_by_side(report.socs, grouped(report.rows, line))
    return Report(*_verdict(report), _advice(report), header, cells, _notes(report, whole=True))


def failure(report: Explanation, rows: list[Launch]) -> str:
    """The message of a `check` that these rows fail."""
    lines = [
        f"  {_place(alike)}: {_op(row)} in {row.dtype} on {row.soc}: {_title(row.engine)}: "
        + "; ".join(filter(None, [row.reason, _own_advice(row)]))
        for alike in grouped(rows, lambda row: (line(row), row.soc, row.engine))
        for row in alike[:1]
    ]
    lines[SHOWN:] = [f"  and {len(lines) - SHOWN} more"] if len(lines) > SHOWN else []
    return "\n".join(
        [
            "explain: not everything is known to run on the AI Core.",
            *lines,
            *recommendation.sentences(report, rows),
            "To accept rows, use `allow`, `allow_unknown` or `min_elements`.",
        ]
    )


def _verdict(report: Explanation) -> tuple[str, Tone]:
    parts = [_counts([row for row in report.rows if row.soc == soc], soc) for soc in report.socs]
    apart = {"random draw": _calls(report.random), "collective": _calls(report.collectives)}
    unjudged = [counted(len(calls), noun) for noun, calls in apart.items() if calls]
    short = recommendation.may_overflow(report.rows)
    unjudged += [f"overflow of {listed(short)}"] if short else []
    if not report.rows:
        parts = [
            f"Nothing was judged, since the function launches no {'other ' * bool(unjudged)}op"
        ]
    parts += [f"{listed(unjudged)} not judged"] if unjudged else []
    doubtful = short or not report.rows or any(map(is_finding, report.rows))
    tone = Tone.BAD if report.refused else Tone.UNSURE if doubtful else Tone.GOOD
    return f"{'; '.join(parts)}.", tone


def _counts(rows: list[Launch], soc: str) -> str:
    """Modules that share a line count once."""
    lines = grouped(rows, lambda row: (line(row), row.engine))
    counts = Counter(alike[0].engine for alike in lines)
    refused, on_host, fallbacks, unknown, fine = (counts[engine] for engine in ORDER)
    undocumented = sum(any(row.undocumented for row in alike) for alike in lines)
    doubt = f", with {undocumented} undocumented for the chip" if undocumented else ""
    if not lines:
        return f"{soc}: nothing judged"
    if fine == len(lines):
        return f"{soc} runs every op on the AI Core ({fine}){doubt}"
    host = f"{on_host} with no NPU kernel, " if on_host else ""
    return (
        f"{soc}: {refused} refused, {host}{fallbacks} on the AI CPU, {unknown} unknown, "
        f"{fine} on the AI Core{doubt}"
    )


def _advice(report: Explanation) -> list[Finding]:
    said = list(recommendation.sentences(report, report.rows))
    return [Finding(Mark("ADVICE", Tone.UNSURE), said[0], "", said[1:])] if said else []


def _finding(rows: list[Launch]) -> Finding:
    """The rows of one cause, led by the line with the most elements."""
    first, *others = sorted(grouped(rows, line), key=lambda alike: -elements(alike))
    row, rest = first[0], [alike[0] for alike in others]
    details = [row.reason]
    if rest:
        ops, sources = listed(map(_op, rest)), listed(other.source for other in rest)
        size = at_least(chain(*others)) + counted(elements(rows) - elements(first), "element")
        details.append(f"for the same cause: {ops} at {sources}, {size}")
    size = at_least(first) + counted(elements(first), "element")
    title = f"{_place(first)}: {_op(row)} in {row.dtype}, {size}"
    return Finding(_mark(row), title, row.code, [*details, *_exceptions(rows)])


def _cause(rows: list[Launch]) -> Finding:
    """The rows of one cause, where a table gives their places."""
    row = rows[0]
    title = f"{row.soc}: {listed(map(_op, rows))}"
    return Finding(_mark(row), title, "", [row.reason, *_exceptions(rows)])


def _exceptions(rows: list[Launch]) -> Iterator[str]:
    """What neither the mark nor the recommendation says about these rows."""
    flagged = [_op(row) for row in rows if row.undocumented and row.engine is not Engine.AI_CORE]
    if flagged:
        yield f"undocumented: {listed(flagged)}"
    several = len(grouped(rows, line)) > 1
    for alike in grouped(filter(_own_advice, rows), _own_advice):
        yield f"{listed(map(_op, alike))}: " * several + alike[0].advice


def _side_by_side(
    socs: tuple[str, ...], lines: list[list[Launch]]
) -> tuple[list[str], list[list[Cell]]]:
    def cells(rows: list[Launch]) -> list[Cell]:
        chips = [[row for row in rows if row.soc == soc] for soc in socs]
        marks = (_mark(chip[0]) if chip else "" for chip in chips)  # the worst row comes first
        row, size = rows[0], max(map(elements, chips))
        return [_op(row), row.dtype, f"{at_least(rows)}{size:,}", *marks, _place(rows), row.code]

    return ["op", "dtype", "elements", *socs, "source", ""], list(map(cells, lines))


def _notes(report: Explanation, whole: bool) -> list[str]:
    def named(rows: list[Launch]) -> Iterator[str]:
        if calls := _calls(rows):
            yield listed(calls, len(calls) if whole else 4)

    return [
        *(f"A port replaces {calls}." for calls in named(report.random)),
        *(f"A port leaves {calls} to HCCL, not to an op." for calls in named(report.collectives)),
        *[UNDOCUMENTED] * any(row.undocumented for row in report.rows),
        WORDING[report.front_end].limit,
    ]


def _calls(rows: list[Launch]) -> list[str]:
    return list(dict.fromkeys(f"{row.op} ({row.source})" for row in rows))


def _own_advice(row: Launch) -> str:
    """What the recommendation does not already say."""
    return "" if row.move else row.advice


def _remarks(row: Launch) -> tuple[str, str]:
    return (row.reason, row.advice) if is_finding(row) else ("", "")


def _op(row: Launch) -> str:
    return f"{row.op} (backward)" if row.backward else row.op


def _place(rows: list[Launch]) -> str:
    modules = [row.module for row in rows if row.module]
    return located(listed(modules, 1) if modules else "", rows[0].source)


def _title(engine: Engine) -> str:
    return TITLES.get(engine, str(engine))


def _mark(row: Launch) -> Mark:
    tone = Tone.BAD if row.engine is Engine.REFUSED else Tone.UNSURE
    if row.engine is not Engine.AI_CORE:
        return Mark(_title(row.engine), tone)
    return Mark("undocumented", tone) if row.undocumented else Mark(_title(row.engine), Tone.GOOD)
