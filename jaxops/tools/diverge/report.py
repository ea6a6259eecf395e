"""The report of `diverge`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from jaxops.reports import plots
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

Status = Literal["agrees", "unmatched", "differs"]

_HEADER = ["", "layer", "error", "so far", "module", "source"]
_MARKS: dict[Status, Cell] = {
    "agrees": Mark("ok", Tone.GOOD),
    "unmatched": Mark("unmatched", Tone.UNSURE),
    "differs": Mark("DIFFERS", Tone.BAD),
}
_AROUND = 3  # rows to show on each side of the first that differs


@dataclass(frozen=True, kw_only=True)
class Compared:
    """One layer of the golden. Errors are relative, in the L2 norm."""

    name: str
    status: Status
    error: float
    """NaN if nothing in the port resembles the layer."""
    error_so_far: float
    """The greatest error of the agreeing layers that it was computed from."""
    allowed: float
    module: str
    """Where the port computes it, or else should. So are `source` and `code`."""
    source: str
    code: str
    advice: str = ""
    where: str = ""
    """Which of its elements differ, if only some do."""


@dataclass(frozen=True, repr=False)
class Divergence(Reported):
    """How a port compares with its golden, layer by layer. `diverge` makes this report.

    Attributes:
        rows: The golden's layers in the order of execution, each with its `name`, `status`,
            `error` and `error_so_far`, and the port's `module` and `source`.
        first: The first row that the port fails to reproduce, or None.
        unjudged: What could not be compared, in words.
        dtype: The coarsest dtype of either side.
        narrowed_at: The line where the port casts to that dtype, if the golden has none as coarse.
        padding: If the port differs only in rows that look like padding, which those are.
        unmatched: The rows that the port does not compute as they are, though later ones agree.
        resolution: The largest error that any layer was allowed. A smaller fault may go unseen.

    >>> report = jaxops.diverge(jnp.tanh, jnp.sin)(jnp.linspace(0, 1, 8))
    >>> isinstance(report, jaxops.Divergence), report.first.status, report.unmatched
    (True, 'differs', [])

    Each row has these fields:

    - `name`: The golden's name for the layer.
    - `module`, `source`, `code`: The port's module and innermost line. They are a guess if nothing
      in the port resembles the layer.
    - `status`: "agrees", "unmatched" or "differs".
    - `error`: The relative error in the L2 norm. It is NaN if nothing resembles the layer, and
      infinite if only one side is finite.
    - `error_so_far`, `allowed`: The greatest error of the agreeing layers that it was computed
      from, and the error that it may have.
    - `advice`, `where`: For `first`, what to look at, and which elements differ.
    """

    __module__ = "jaxops"

    rows: list[Compared]
    first: Compared | None
    unjudged: list[str]
    dtype: str
    narrowed_at: str = ""
    padding: str = ""

    @property
    def unmatched(self) -> list[Compared]:
        return [row for row in self.rows if row.status == "unmatched"]

    @property
    def resolution(self) -> float:
        return max((row.allowed for row in self.rows), default=math.inf)

    def table(self) -> Reported:
        """Every row, where the report itself prints those around the first that differs."""
        return Shown(replace(self._report(), rows=list(map(_cells, self.rows))))

    def plot(self, ax: Any = None) -> Any:
        """Draw the error against the layer, on Matplotlib axes, which it returns."""
        ax = plots.axes(ax)
        errors = np.array([row.error for row in self.rows])
        allowed = [row.allowed for row in self.rows]
        ax.plot(allowed, "--", color="grey", lw=1, drawstyle="steps-mid", label="allowed")
        measured = np.flatnonzero((errors > 0) & (errors < math.inf))
        ax.plot(measured, errors[measured], ".-", color="C0", ms=5, lw=0.8, label="error")
        for chosen, height, style, label in (
            (errors == 0, 0.02, ".C2", "exact"),
            (~np.isfinite(errors), 0.98, "xC1", "no match, or not finite"),
        ):
            if (at := np.flatnonzero(chosen)).size:
                ax.plot(
                    at, [height] * at.size, style, transform=ax.get_xaxis_transform(), label=label
                )
        if self.first:
            ax.axvline(self._position, color="C3", lw=1, label=plots.label(self.first.name))
        ax.set(yscale="log", xlabel="layer of the golden", ylabel="relative error")
        ax.margins(y=0.1)
        plots.legend(ax)
        return ax

    @property
    def _position(self) -> int:
        return next(i for i, row in enumerate(self.rows) if row is self.first)

    @property
    def _coarse(self) -> bool:
        return self.resolution > 2e-3

    def _report(self) -> Report:
        findings, rows = [], []
        if first := self.first:
            title = (
                located(first.module, first.source) if first.source else first.module or first.name
            )
            details = [f"It differs in {first.where}."] * bool(first.where) + [first.advice]
            findings.append(Finding(Mark("DIFFERS", Tone.BAD), title, first.code, details))
            rows = self.rows[max(self._position - _AROUND, 0) : self._position + _AROUND + 1]
        findings += (Finding(Mark("unjudged", Tone.UNSURE), text) for text in self.unjudged)
        notes = []
        if self.unmatched:
            names = listed(row.name for row in self.unmatched)
            notes.append(f"Unmatched, as when a port fuses or splits a layer: {names}.")
        if self._coarse and self.rows and not self.first:
            cast = self.narrowed_at and f"The port casts to {self.dtype} at {self.narrowed_at}. "
            notes.append(f"{cast}To find a subtler fault, such as another GELU, run in float32.")
        doubtful = self.unjudged or self._coarse
        tone = Tone.BAD if self.first else Tone.UNSURE if doubtful else Tone.GOOD
        return Report(self._verdict(), tone, findings, _HEADER, list(map(_cells, rows)), notes)

    def _verdict(self) -> str:
        if self.first and self.padding:
            return (
                f"Only the padded rows differ, where {self.padding}, from {self.first.name} on. "
                "The port reproduces all the others: pass `mask=` to leave the padding out."
            )
        if first := self.first:
            found = f"its error is {first.error:.2g}"
            if not first.error < math.inf:
                found = "nothing resembles it" if math.isnan(first.error) else "it is not finite"
            return (
                f"The port parts from the golden at {first.name}, layer {self._position + 1:,} of "
                f"{len(self.rows):,}: {found}, after {first.error_so_far:.2g} so far."
            )
        if not (errors := [row.error for row in self.rows if row.status == "agrees"]):
            return "Nothing was compared."
        clauses = [f"The port reproduces {counted(len(errors), 'layer')}, within {max(errors):.2g}"]
        if self.unmatched:
            clauses.append(f"{len(self.unmatched):,} more unmatched")
        if self.unjudged:
            clauses.append(f"{counted(len(self.unjudged), 'thing')} could not be judged")
        if self._coarse:
            clauses.append(
                f"{self.dtype} is too coarse to show a fault below {self.resolution:.2g}"
            )
        return "; ".join(clauses) + "."


def _cells(row: Compared) -> list[Cell]:
    errors = (
        "" if math.isnan(x) else f"{x:.1e}" if x else "0" for x in (row.error, row.error_so_far)
    )
    return [_MARKS[row.status], row.name, *errors, row.module, row.source]
