"""The rows of a plan."""

from dataclasses import dataclass, field

from jaxops.jaxpr.routes.launches import Launch
from jaxops.precision.caveats import Tie
from jaxops.precision.sites import CONSTANT, Site
from jaxops.tools.adapt.identity import Identity


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """One change to one op, in one module and on one line."""

    op: str
    dtype: str
    module: str
    source: str
    code: str
    backward: bool
    how: str
    scales: tuple[int, ...] = ()
    """The exponents of two that a plan of format 1 had fixed. Scales are now found at run time."""
    exact: bool
    """Whether it gives the original's result for every input."""
    checked: bool
    """Whether it is exact, or has run on the given values."""
    count: int
    """How many steps the row stands for."""


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """An argument of a dtype that the AI Core cannot convert."""

    name: str
    dtype: str
    to: str

    def __post_init__(self) -> None:
        if not self.dtype.startswith(("float", "bfloat")) or self.to not in ("float16", "float32"):
            raise ValueError(f"no plan converts {self.name} from {self.dtype} to {self.to}")


@dataclass(frozen=True)
class Choices:
    """All that calibration decides. The rest follows from the chip's table."""

    wide: tuple[Site, ...]
    keeps_float64: bool
    """Whether float64 stays on the AI CPU, since float32 would lose too much."""

    @property
    def has_constants(self) -> bool:
        return any(site.op == CONSTANT for site in self.wide)


@dataclass(frozen=True, repr=False, kw_only=True)
class Outcome:
    """What a plan reports. `Plan` describes the fields."""

    soc: str | None
    changes: list[Adaptation]
    remaining: list[Launch]
    unknown: list[Launch]
    inputs: list[Conversion]
    unchecked: list[str]
    choices: Choices
    program: Identity | None
    error: float | None = None
    error_before: float | None = None
    jit_error: float | None = None
    tolerance: float | None = None
    output: str | None = None
    advice: str = ""
    ties: list[Tie] = field(default_factory=list)

    @property
    def float32_modules(self) -> list[str]:
        """The paths of the modules in which a step is kept in float32, in the program's order."""
        halves = (x for x in self.choices.wide if x.dtype not in ("float32", "float64"))
        wide = {site.module for site in halves} - {""}
        return list(dict.fromkeys(row.module for row in self.changes if row.module in wide))

    @property
    def _is_accurate(self) -> bool:
        """False only if the error was measured, and is past the tolerance."""
        return self.error is None or self.tolerance is None or self.error <= self.tolerance

    @property
    def ok(self) -> bool:
        doubts = self.remaining or self.unknown or self.unchecked
        return self._is_accurate and not doubts and all(row.checked for row in self.changes)
