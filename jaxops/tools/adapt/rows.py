"""The rows of a plan."""

from dataclasses import dataclass

from jaxops.jaxpr.routes.launches import Launch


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
    scales: tuple[int, ...]
    """If it is scaled, the exponent of two for each float operand."""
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
        if not self.dtype.startswith(("float", "bfloat")) or self.to != "float32":
            raise ValueError(f"no plan converts {self.name} from {self.dtype} to {self.to}")


@dataclass(frozen=True, repr=False, kw_only=True)
class Outcome:
    """What a plan reports. `Plan` describes the fields."""

    soc: str | None
    changes: list[Adaptation]
    remaining: list[Launch]
    unknown: list[Launch]
    inputs: list[Conversion]
    unchecked: list[str]
    error: float | None
    error_before: float | None
    jit_error: float | None
    tolerance: float | None
    output: str | None

    @property
    def _is_accurate(self) -> bool:
        """False only if the error was measured, and is past the tolerance."""
        return self.error is None or self.tolerance is None or self.error <= self.tolerance

    @property
    def ok(self) -> bool:
        doubts = self.remaining or self.unknown or self.unchecked
        return self._is_accurate and not doubts and all(row.checked for row in self.changes)
