"""Each module's error, and how much room its values would have in a narrower dtype."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp

from jaxops.precision.errors import ratio
from jaxops.precision.floats import limits
from jaxops.reports.display import Cell, Mark, Report, Reported, Tone, counted, located
from jaxops.tools.drift.advice import figure
from jaxops.tools.drift.rows import Drifted

_TIGHT = 4  # another input may well raise a peak this much
_HEADER = ["module", "error", "returns", "peak", "headroom", "", "op", "source"]
_INSIDE = "`inside` marks a peak that is not returned. It is harmless if you keep that step wide."


@dataclass(frozen=True, kw_only=True)
class Module:
    """The steps of a module and of the modules inside it."""

    module: str
    error: float
    """The greatest of a value that it returns."""
    returns: float
    """The greatest magnitude that it returns."""
    peak: float
    """That of any step, but for those that a module in a narrow dtype keeps wide."""
    headroom: float
    """The dtype's largest number over the peak. Below 1, a step overflows."""
    at: Drifted
    """The step with the peak."""


@dataclass(frozen=True, repr=False, eq=False)
class Modules(Reported, Mapping[str, Module]):
    """By path, in the order that they finish. The whole function has the path ""."""

    dtype: str
    _modules: dict[str, Module]

    def __getitem__(self, path: str) -> Module:
        return self._modules[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)

    def _report(self) -> Report:
        if not self:
            return Report("No step computes with floats.", Tone.UNSURE)
        marks = [self._mark(row) for row in self.values()]
        rows = list(map(_cells, self.values(), marks))
        notes = [_INSIDE] * (Mark("inside", Tone.UNSURE) in marks)
        return Report(*self._verdict(), (), _HEADER, rows, notes)

    def _verdict(self) -> tuple[str, Tone]:
        largest = limits(self.dtype).largest
        limit = f"{self.dtype}'s {figure(largest)}"
        if over := [row for row in self.values() if row.returns > largest]:
            first = f"{over[0].module or 'The function'} returns {figure(over[0].returns)}"
            others = sum(bool(row.module) for row in over[1:])
            more = f", and {counted(others, 'more module')} would overflow too"
            return f"{first}, above {limit}{more * bool(others)}.", Tone.BAD
        top = self[""].at
        peak = f"{top.op} in {located(top.module, top.source)} peaks at {figure(top.peak)}"
        if top.peak > largest:
            return f"All that is returned is within {limit}, but {peak}.", Tone.UNSURE
        tone = Tone.UNSURE if self[""].headroom < _TIGHT else Tone.GOOD
        return f"All values are within {limit}: {peak}.", tone

    def _mark(self, row: Module) -> Cell:
        if (room := ratio(limits(self.dtype).largest, row.returns)) < 1:
            return Mark("OVER", Tone.BAD)
        own = row.headroom if row.at.module == row.module else room
        return Mark("inside" if own < 1 else "tight", Tone.UNSURE) if own < _TIGHT else ""


def _cells(row: Module, mark: Cell) -> list[Cell]:
    room = "" if row.headroom == math.inf else f"{figure(row.headroom)}x"
    figures = f"{row.error:.1e}", figure(row.returns), figure(row.peak), room
    return [row.module or "(all)", *figures, mark, row.at.op, row.at.source]


def by_module(rows: Sequence[Drifted], dtype: Any) -> Modules:
    try:
        dtype = jnp.dtype(dtype)
        largest = limits(dtype).largest
    except (TypeError, ValueError):
        raise ValueError(
            f"by_module: takes a float dtype such as 'float16', not {dtype!r}"
        ) from None
    rows = [row for row in rows if row.peak] or rows  # a move has no peak of its own
    wide = {name: jnp.dtype(name).itemsize > dtype.itemsize for name in {x.dtype for x in rows}}
    narrow = {row.module for row in rows if not wide[row.dtype]}
    peaks: dict[str, Drifted] = {}
    returned: dict[str, tuple[float, float]] = {}
    for row, following in zip(rows, [*rows[1:], None], strict=False):
        staying = _enclosing(following.module) if following else ()
        if wide[row.dtype] and row.module in narrow:
            row = replace(row, peak=0.0)
        for path in _enclosing(row.module):
            if path not in peaks or row.peak > peaks[path].peak:
                peaks[path] = row
            if path not in staying:
                error, peak = returned.pop(path, (0.0, 0.0))
                returned[path] = max(error, row.error), max(peak, row.peak)
    modules = {
        path: Module(
            module=path,
            error=error,
            returns=peak,
            peak=peaks[path].peak,
            headroom=ratio(largest, peaks[path].peak),
            at=peaks[path],
        )
        for path, (error, peak) in returned.items()
    }
    return Modules(dtype.name, modules)


def _enclosing(module: str) -> list[str]:
    """The innermost comes first."""
    parts = module.split(".") if module else []
    return [".".join(parts[:end]) for end in range(len(parts), -1, -1)]
