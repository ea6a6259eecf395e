"""The report of `accelerate(fn).changes`."""

from __future__ import annotations

from dataclasses import dataclass

from jaxops.reports.display import Cell, Mark, Report, Reported, Shown, Tone, counted, listed

SHOWN = 20
_HEADER = ["op", "type", "source", "change", "why"]


@dataclass(frozen=True, kw_only=True)
class Change:
    """What becomes of one op, of one type, on one line."""

    op: str
    dtype: str
    shape: tuple[int, ...]
    source: str
    replaced: bool
    reason: str
    within_bound: bool
    """False if `max_ulp` was given, and this op is not known to keep it."""
    opaque: bool
    """Whether it runs code that `accelerate` cannot see."""
    count: int
    """How many equations the row stands for."""


@dataclass(frozen=True, repr=False)
class Changes(Reported):
    """What `accelerate` replaces in a function and what it leaves. Its `changes` makes this report.

    Attributes:
        rows: One for each op, type and source line, with the reason. Those that may miss
            `max_ulp` come first and then those that are replaced, each with the most work first.
        max_ulp: The bound that was asked for, or None.
        note: Where the measurements come from.
        replaced: The rows that use our kernels.
        left: The rows that stay as they were.
        beyond_bound: The rows, replaced or left, that are not known to keep `max_ulp`.

    >>> report = jaxops.accelerate(jnp.tan).changes(jnp.ones(4))
    >>> isinstance(report, jaxops.Changes), report.replaced, report.left[0].reason
    (True, [], 'too small to gain')
    """

    __module__ = "jaxops"

    rows: list[Change]
    max_ulp: float | None
    note: str

    @property
    def replaced(self) -> list[Change]:
        return [row for row in self.rows if row.replaced]

    @property
    def left(self) -> list[Change]:
        return [row for row in self.rows if not row.replaced]

    @property
    def beyond_bound(self) -> list[Change]:
        return [row for row in self.rows if not row.within_bound]

    def table(self) -> Reported:
        """Every row, where the report itself prints only the first."""
        return Shown(self._report(whole=True))

    def _report(self, whole: bool = False) -> Report:
        rows = self.rows if whole else self.rows[:SHOWN]
        hidden = len(self.rows) - len(rows)
        notes = [f"`table()` shows {hidden:,} more."] * bool(hidden) + [self.note]
        tone = Tone.UNSURE if self.beyond_bound or not self.replaced else Tone.GOOD
        return Report(self._verdict(), tone, (), _HEADER, list(map(_cells, rows)), notes)

    def _verdict(self) -> str:
        replaced, total = (sum(row.count for row in rows) for rows in (self.replaced, self.rows))
        if replaced:
            clauses = [f"Replaces {replaced:,} of {counted(total, 'op')}: {_names(self.replaced)}"]
        elif total:
            clauses = [f"Replaces nothing, and leaves {counted(total, 'op')}"]
        else:
            clauses = ["Replaces nothing, since no rule applies to an op here"]
        if self.beyond_bound:
            clauses.append(f"{_names(self.beyond_bound)} may miss {self.max_ulp:g} ULP")
        elif self.max_ulp is not None and total:
            clauses.append(f"each primitive is within {self.max_ulp:g} ULP")
        if opaque := [row for row in self.rows if row.opaque and row.within_bound]:
            clauses.append(f"it cannot see into {_names(opaque)}")
        return "; ".join(clauses) + "."


def _names(rows: list[Change]) -> str:
    return listed((row.op for row in rows), len(rows))


def _cells(row: Change) -> list[Cell]:
    change = f"{row.count:,} " * (row.count > 1) + ("replaced" if row.replaced else "left")
    tone = Tone.GOOD if row.within_bound else Tone.UNSURE
    return [
        row.op,
        f"{row.dtype}[{','.join(map(str, row.shape))}]" if row.dtype else "",
        row.source,
        Mark(change, tone) if row.replaced or not row.within_bound else change,
        row.reason,
    ]
