"""The errors and speeds that `python -m benchmarks.calibrate --record` has measured."""

import functools
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxops.tools.accelerate.candidates import Work

FOLDER = Path(__file__).with_name("measurements")

SHORT, MEDIUM = 8, 256
"""The lengths of axis that are measured, besides the longest that the size allows."""
SIDES = {"2 x 2": 2, "4 x 4": 4}
"""The layouts for a batch of matrices. Their size is the number of matrices."""
IN_LOOP = "in a loop"
"""The layout for a small flat array, without the cost of a call from Python."""
SUMMED = "before a sum"
"""The layout for an op that only a reduction reads. XLA may give both to a vectorised library."""
MARGIN = 1.25
"""The least speed-up that counts. A smaller one may be noise, or another CPU's loss."""
MARGIN_ON_ANOTHER_JAX = 3.0


class Errors(NamedTuple):
    """The worst in a sample, in ULP."""

    ordinary: float
    """Over the op's ordinary range."""
    normal: float
    """Wherever operands and result are normal numbers."""
    overall: float
    """With subnormals and special values too."""

    def no_worse_than(self, other: Sequence[float]) -> bool:
        """To a hundredth of an ULP, which is as much as a sample shows."""
        return all(ours <= theirs + 0.01 for ours, theirs in zip(self, other, strict=True))


@dataclass(frozen=True)
class Tier:
    """Our kernel, under `accuracy(max_ulp)`."""

    max_ulp: float | None
    errors: Errors
    speedups: Mapping[str, Mapping[str, float]]
    """JAX's time over ours, by layout and then by size. Below a size that loses there are none."""
    wins: Sequence[str]
    """The layouts in which it wins at the largest size, on each CPU that it was timed on."""

    def speedup(self, work: Work, size: int, in_loop: bool = False) -> float:
        """The least that is to be expected, or 0 if this or any larger size is not a sure win."""
        alone = min((self._speedup(layout, size) for layout in layouts(work)), default=0)
        if alone or not in_loop or not set(layouts(work)) <= set(self.wins):
            return alone
        return min((self._speedup(looped(layout), size) for layout in layouts(work)), default=0)

    def _speedup(self, layout: str, size: int) -> float:
        margin = MARGIN if is_current() else MARGIN_ON_ANOTHER_JAX
        ratios = {int(n): ratio for n, ratio in self.speedups.get(layout, {}).items()}
        below = max((n for n in ratios if n <= size), default=None)
        if below is None or layout not in self.wins:
            return 0
        return ratios[below] if all(r >= margin for n, r in ratios.items() if n >= below) else 0


@dataclass(frozen=True)
class Record:
    """One op in one dtype."""

    jax: Errors
    bound: float
    """The least error that our kernel promises."""
    tiers: tuple[Tier, ...]
    """There are none for a half type, which is computed in float32."""


def looped(layout: str) -> str:
    """The same layout in a loop. It is measured for flat arrays and for matrices."""
    return IN_LOOP if layout == "flat" else f"{layout} {IN_LOOP}"


def layouts(work: Work) -> list[str]:
    """The measured layouts that this one lies between."""
    if work.side is not None:
        return [name for name, side in SIDES.items() if abs(side - work.side) <= 1]
    if work.axis is None:
        return ["flat"]
    length, lanes = work.shape[work.axis], math.prod(work.shape[work.axis + 1 :])
    kind = "rows" if lanes == 1 else "columns"
    if length == math.prod(work.shape):
        return ["long rows"]
    between = [("short", 0 < length < MEDIUM), ("medium", True), ("long", length > MEDIUM)]
    return [f"{name} {kind}" for name, near in between if near] if length >= SHORT else []


@functools.cache
def version() -> str:
    """The JAX whose figures apply. Each is faster than the last, so the next is the safer guess."""
    known = sorted((file.stem for file in FOLDER.glob("*.json")), key=_series)
    return next((name for name in known if _series(name) >= _series(jax.__version__)), known[-1])


def is_current() -> bool:
    """Whether the figures are for the installed JAX. A patch release behaves as its series."""
    return _series(version()) == _series(jax.__version__)


def _series(name: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", name)[:2]]


@functools.cache
def records() -> dict[str, Record]:
    """By `Work.case`."""
    stored = json.loads((FOLDER / f"{version()}.json").read_text(encoding="utf-8"))
    return {case: parse(row) for case, row in stored.items()}


def parse(row: Any) -> Record:
    def errors(figures: Any) -> Errors:
        return Errors(*map(float, figures))  # JSON spells an infinity as a string

    tiers = (Tier(**tier | {"errors": errors(tier["errors"])}) for tier in row["tiers"])
    return Record(errors(row["jax"]), float(row["bound"]), tuple(tiers))
