"""The parts of a report of `drift`."""

from dataclasses import dataclass
from typing import Literal

Cause = Literal["tolerance", "nan", "infinity", "underflow", "constant", "decision", "update"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Drifted:
    """One step. Errors are relative to the shadow's largest magnitude."""

    op: str
    dtype: str
    source: str
    module: str
    iteration: tuple[int, ...]
    """The index in each enclosing loop, the outermost first."""
    backward: bool
    error: float
    """How far the result is from its shadow."""
    rounding: float
    """How far it is from the exact result of the same operands."""
    amplified: float
    """How much the op added to the largest error of its operands, not counting its rounding."""
    peak: float
    """The shadow's largest magnitude, masks apart. It is 0 for a step that only moves elements."""
    tolerance: float
    cause: Cause | None = None
    """What is wrong with the result, if anything. It may do the output no harm."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Fault(Drifted):
    """A step whose own error corrupts the result."""

    step: int
    """Its index in the report's rows."""
    effect: float
    """The error of the worst output when all other steps are computed wide."""
    advice: str
    code: str
    """The source line."""


@dataclass(frozen=True, kw_only=True)
class Unjudged:
    """Something that may be wrong unseen."""

    op: str
    source: str
    module: str
    reason: str
    code: str


@dataclass(frozen=True, kw_only=True)
class Part:
    """The array, row or update that is furthest past what rounding explains."""

    name: str
    error: float
    """In the L2 norm, relative to this part."""
    floor: float
    """How far one rounding of the inputs moves it, in the same measure."""
