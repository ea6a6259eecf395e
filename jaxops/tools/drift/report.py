"""The report of `drift`, and its stored form."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jaxops.precision.caveats import Tie, sentences
from jaxops.reports import plots, stored
from jaxops.reports.display import (
    Cell,
    Finding,
    Mark,
    Report,
    Reported,
    Shown,
    Tone,
    counted,
    listed,
    located,
)
from jaxops.tools.drift.by_module import Modules, by_module
from jaxops.tools.drift.rows import Drifted, Fault, Part, Unjudged

SHOWN = 8
_HEADER = ["step", "op", "dtype", "module", "source", "error", "rounding", "amplified", "cause"]


@dataclass(frozen=True, repr=False)
class Drift(stored.Stored):
    """What rounding does to a function's result. `drift` makes this report.

    An error is relative to the largest magnitude in the float64 shadow.

    Attributes:
        rows: The steps in the order that they ran, each with its op, module, line and errors.
        first: The fault that comes first in the program, or None.
        error: The error of the worst output, run op by op.
        jit_error: The error of the worst output under `jit`, which rounds differently.
        faults: The steps whose own error corrupts the result, the most harmful first. Each has the
            fields of a row, and `effect` and `advice`.
        unjudged: What could not be seen into, each with a `reason`.
        tolerance: The error that the worst output may have.
        worst: If a result is past its floor, the `name`, `error` and `floor` of its worst part.
        ties: The random draws and near ties, which are judged by their operands.

    >>> report = jaxops.drift(lambda x: x * x)(jnp.float16(300))
    >>> isinstance(report, jaxops.Drift), report.first.op, report.first.cause
    (True, 'mul', 'infinity')

    Each row has these fields:

    - `op`, `dtype`, `module`, `source`: The op, its result's dtype, its module's path and your
      line.
    - `iteration`, `backward`: The index in each enclosing loop, and whether this is the backward
      pass.
    - `error`: The error that has accumulated so far.
    - `rounding`: The op's own error, against the exact result of the same operands.
    - `amplified`: How much the op increased the largest error of its operands.
    - `peak`: The largest magnitude in the shadow.
    - `cause`: What is wrong with this step, if anything. It need not harm the result.

    A fault also has `code` (the source line), `step` (its index in `rows`) and `effect`, which is
    the result's error when all other steps are computed wide. Its `cause` is one of these:

    - "infinity": The step overflows, even if float64 would too.
    - "underflow": Its values are too small for the dtype. In a backward pass, the advice gives a
      loss scale.
    - "constant": A constant was rounded, as 1e-8 is to 0 in float16.
    - "decision": Its rounding changed a comparison, a `top_k`, a branch or the length of a loop.
    - "update": It adds a change that is too small for the dtype.
    - "tolerance": Its rounding builds up or is magnified later, as by cancellation.
    - "nan": It is not finite, though its exact result is.
    """

    __module__ = "jaxops"
    _TOOL = "drift"
    _FORMAT = 2

    rows: list[Drifted]
    first: Fault | None
    error: float
    jit_error: float
    faults: list[Fault] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)
    tolerance: float = math.nan
    worst: Part | None = None
    ties: list[Tie] = field(default_factory=list)

    def by_module(self, dtype: Any = "float16") -> Modules:
        """Each module's `error`, `peak` and `headroom` in `dtype`, by its path.

        Each also has `returns`, the largest magnitude that the module returns. After a run in
        bfloat16, the steps that a module keeps in float32 are left out of its peak. A run in
        float32 cannot tell those apart, so a peak that is not returned is marked `inside`.
        """
        return by_module(self.rows, dtype)

    def table(self) -> Reported:
        """Every finding and every row."""
        rows = [_cells(i, row) for i, row in enumerate(self.rows)]
        return Shown(replace(self._report(most=None), header=_HEADER, rows=rows))

    def plot(self, ax: Any = None) -> Any:
        """Draw the error along the program, on Matplotlib axes, which it returns."""
        ax = plots.axes(ax)
        errors, roundings, tolerances = (
            np.array([getattr(row, name) or np.nan for row in self.rows])
            for name in ("error", "rounding", "tolerance")
        )
        ax.plot(tolerances, "--", color="grey", lw=1, drawstyle="steps-mid", label="tolerance")
        ax.plot(roundings, ".", color="C1", ms=3, label="own rounding")
        ax.plot(errors, ".-", color="C0", ms=3, lw=0.6, label="accumulated")
        broken, top = np.flatnonzero(np.isinf(errors)), ax.get_xaxis_transform()
        # A stretch of rows that are not finite is harmless unless a fault is in it, or it lasts.
        stretches = np.cumsum(~np.isinf(errors))
        harmed = [x.step for x in self.faults] + [-1] * bool(self.faults)
        harmful = np.isin(stretches[broken], stretches[harmed] if broken.size else ())
        for steps, colour, label in (
            (broken[harmful], "C3", "not finite"),
            (broken[~harmful], "grey", "harmless overflow"),
        ):
            if steps.size:
                ax.plot(steps, [0.98] * steps.size, "x", c=colour, transform=top, label=label)
        for fault, style in zip(self.faults, ("-", "--", ":"), strict=False):
            label = plots.label(f"{fault.op} at {fault.source} {fault.module}".strip())
            ax.axvline(fault.step, color="C3", lw=1, ls=style, label=label)
        ax.set(yscale="log", xlabel="step", ylabel="relative error")
        plots.sections(ax, [row.module for row in self.rows])
        plots.legend(ax)
        return ax

    def _report(self, most: int | None = SHOWN) -> Report:
        findings, notes = [], []
        for kind, found in (("fault", _faults(self.faults)), ("unjudged", _doubts(self.unjudged))):
            findings += (every := list(found))[:most]
            if most and len(every) > most:
                notes.append(f"`table()` or --all shows {len(every) - most} more marked {kind}.")
        notes += sentences(self.ties)
        if self.jit_error > 2 * self.error or self.error > 2 * self.jit_error:
            notes.append(
                f"Under jit, which rounds and breaks ties differently, {_amount(self.jit_error)}."
            )
        tone = Tone.BAD if self.faults else Tone.UNSURE if self.unjudged else Tone.GOOD
        return Report(self._verdict(), tone, findings, notes=notes)

    def _verdict(self) -> str:
        figures = _amount(self.error)
        if self.worst and self.worst.error < math.inf:
            figures = (
                f"{self.worst.name} has an error of {self.worst.error:.2g}, where rounding the "
                f"inputs makes {self.worst.floor:.2g}"
            )
        elif self.error < math.inf and not math.isnan(self.tolerance):
            figures += f", against a tolerance of {self.tolerance:.2g}"
        doubts = f"{counted(len(self.unjudged), 'thing')} could not be judged"
        if self.faults:
            head = f"{counted(len(self.faults), 'fault corrupts', 'faults corrupt')} the result"
            return f"{head}{f', and {doubts}' * bool(self.unjudged)}: {figures}."
        if self.unjudged:
            return f"No fault was found in the result, but {doubts}: otherwise {figures}."
        return f"Healthy result after {counted(len(self.rows), 'step')}: {figures}."


def _amount(error: float) -> str:
    return "it is not finite" if error == math.inf else f"its error is {error:.2g}"


def _faults(faults: Sequence[Fault]) -> Iterator[Finding]:
    """One finding for the modules that have the same fault on the same line."""
    alike: dict[object, list[Fault]] = {}
    for fault in faults:
        alike.setdefault((fault.source, fault.op, fault.backward, fault.cause), []).append(fault)
    for fault, *others in alike.values():
        effect = "leaves the result not finite"
        if fault.effect < math.inf:
            effect = f"is enough to make an error of {fault.effect:.2g}"
        title = f"{located(fault.module, _where(fault))}: {fault.op} in {fault.dtype} {effect}"
        details = [fault.advice]
        if modules := [other.module for other in others if other.module]:
            details.append(f"The same happens in {listed(modules)}.")
        yield Finding(Mark("FAULT", Tone.BAD), title, fault.code, details)


def _doubts(unjudged: Sequence[Unjudged]) -> Iterator[Finding]:
    alike: dict[tuple[str, str], list[Unjudged]] = {}
    for entry in unjudged:
        alike.setdefault((entry.source, entry.reason), []).append(entry)
    for (source, reason), entries in alike.items():
        modules = [entry.module for entry in entries if entry.module]
        place = located(listed(modules, 1) if modules else "", source)
        title = f"{place}: {listed(entry.op for entry in entries)}: {reason}"
        yield Finding(Mark("unjudged", Tone.UNSURE), title, entries[0].code)


def _where(row: Drifted) -> str:
    turns = [f"iteration {', '.join(map(str, row.iteration))}"] if row.iteration else []
    details = ["backward"] * row.backward + turns
    return f"{row.source} ({', '.join(details)})" if details else row.source


def _cells(index: int, row: Drifted) -> list[Cell]:
    figures = (f"{x:.1e}" if x else "0" for x in (row.error, row.rounding, row.amplified))
    return [str(index), row.op, row.dtype, row.module, _where(row), *figures, row.cause or ""]
