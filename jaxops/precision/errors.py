"""The one measure of error: an array against its value in float64, and against its floor.

The floor is how far the array moves when the inputs move by one rounding. An error is a fault when
it is far above that (Higham, Accuracy and Stability of Numerical Algorithms, chapter 1).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxops.precision.floats import SINGLE, is_inexact, wide

FLOORS = 4.0
"""How many floors an array's error may be, in the L2 norm."""
ROW_FLOORS = 8.0
"""The same for each row, of which the worst is further out."""
ROUNDINGS = 3.0
"""How many roundings of itself each element may be off by, before any error is counted."""
LOST = 1 / 3
"""The share of an update that storing it may round away."""

_SWAMPED = 0.25
_NO_DIGIT = 0.5  # an error that only two floors excuse
_BLOCK = 1 << 14
_FALSE_ALARMS = 1e-3  # the chance that too few runs make some sound row look wrong


def ratio(distance: float, scale: float) -> float:
    return distance / scale if scale else math.inf if distance else 0.0


def half_the_digits(epsilon: float) -> float:
    """A relative error that no choice of dtype is meant to cost."""
    return 2 * math.sqrt(epsilon)


def is_noise(size: Any, distance: Any, epsilon: float) -> Any:
    """Whether a value is only float64's own rounding of a zero, by how far a run is off."""
    return (size < 16 * 2.0**-52 / max(epsilon, SINGLE) * distance) & (distance < math.inf)


def blocks(width: int, *arrays: Any) -> Iterator[tuple[slice, list[Any]]]:
    """Some rows of each array at a time, as 64-bit floats, so that no whole array is copied."""
    tables: Any = [x if x is None else np.reshape(np.asarray(x), (-1, width)) for x in arrays]
    dtypes = [None if x is None else _computed_in(x) for x in tables]
    height = max(_BLOCK // width, 1)
    for top in range(0, len(tables[0]), height):
        for left in range(0, width, _BLOCK):
            part = slice(top, top + height), slice(left, left + _BLOCK)
            pairs = zip(tables, dtypes, strict=True)
            yield part[0], [x if x is None else np.asarray(x[part], dtype) for x, dtype in pairs]


def _computed_in(x: np.ndarray) -> Any:
    return wide(x.dtype) if is_inexact(x) or x.dtype == np.bool_ else float


def largest(magnitudes: Any, reference: Any) -> float:
    """Of those where the reference is finite. It is infinite if one of them is not finite."""
    found = magnitudes.max()
    if not found < math.inf:
        found = np.max(magnitudes, initial=0.0, where=np.isfinite(reference))
    return math.inf if math.isnan(found) else float(found)


class Distance(NamedTuple):
    """An array beside a `Reference`. Squares are in the reference's own unit."""

    error: float
    """The largest distance, as a share of the reference's largest magnitude."""
    greatest: float
    """That distance itself."""
    slack: float
    """The most that an element's own roundings allow, in the measure of `error`."""
    squares: np.ndarray
    """The squared distance of each row."""
    beyond: np.ndarray
    """The same, less each element's own roundings."""


class Verdict(NamedTuple):
    error: float
    """As in `Distance`."""
    excess: float
    """As a multiple of what is allowed. Above 1, it is a fault."""
    tolerance: float
    """The error that would be allowed."""
    part: str
    """The array, or the row of it, that is furthest past its allowance."""
    part_error: float
    """In the L2 norm, relative to that part."""
    part_floor: float
    """In the same measure, and at least one rounding. It is 0 under a fixed tolerance."""
    is_settled: bool = True
    """Whether more perturbed runs could not change the outcome."""

    @property
    def is_swamped(self) -> bool:
        """Whether it passes only because rounding the inputs would leave as little of it."""
        return self.excess <= 1 and _SWAMPED < self.part_error < 2 * ROW_FLOORS * self.part_floor

    @property
    def harm(self) -> float:
        """The error of the array, or of a row at its own scale."""
        return max(self.error, self.part_error)


@dataclass(frozen=True, kw_only=True)
class Standard:
    """What an array is held to."""

    epsilon: float
    """That of the working dtype."""
    tolerance: float | None = None
    """A bound on `Distance.error` that takes the place of the floor. Zero asks for equality."""
    stored: float = 0.0
    """The epsilon of the array's own dtype."""
    spacing: float = 0.0
    """That of the smallest numbers which the working dtype holds."""
    roundings: float = ROUNDINGS
    growth: float = 1.0
    """It multiplies all that is allowed."""
    may_vanish: bool = True
    """Whether it may be next to nothing, as a margin or one leaf of a gradient may."""
    row_axes: int = 0
    """How many leading axes number the rows that are each judged alone."""


class Reference:
    """An array of the run in float64."""

    def __init__(
        self, name: str, exact: Any, standard: Standard, masks: Any = None, before: Any = None
    ) -> None:
        """`before` is the input that it updates. Then the change is judged, not the sum."""
        self.name, self.standard, self.before = name, standard, before
        exact = np.asarray(exact, order="C")
        self.exact = exact.view(np.uint8) if exact.dtype == np.bool_ else exact
        self._masks, self._width = masks, math.prod(exact.shape[standard.row_axes :])
        self.runs, self.is_lost = 0, False
        self._spread, self._spread_squared, self._sizes = np.zeros((3, exact.size // self._width))
        self.scale, self.is_finite, self._unit = 0.0, True, 1.0
        self._measure()
        if self.scale and not 1e-60 < self.scale < 1e60:  # its fourth power would leave the range
            self._unit, self._sizes = self.scale, np.zeros_like(self._sizes)
            self._measure()

    def _measure(self) -> None:
        arrays = self.exact, self.before, self._masks
        for rows, (exact, before, masks) in blocks(self._width, *arrays):
            sizes = abs(exact if before is None else exact - before)
            sizes = sizes if masks is None else np.where(masks, 0, sizes)
            finite = _finite(sizes)
            self.is_finite &= finite is sizes
            self.scale = max(self.scale, float(finite.max()))
            self._sizes[rows] += self._squares(finite)

    def _squares(self, x: np.ndarray) -> np.ndarray:
        return _squares(x if self._unit == 1 else x / self._unit)

    def distance(self, actual: Any) -> Distance:
        squares, beyond = np.zeros((2, len(self._sizes)))
        greatest = slack = 0.0
        for rows, gaps, allowed in self._gaps(actual):
            greatest, slack = max(greatest, float(gaps.max())), max(slack, float(allowed.max()))
            squares[rows] += self._squares(gaps)
            if (gaps > allowed).any():
                beyond[rows] += self._squares(np.maximum(gaps - allowed, 0))
        error = ratio(greatest, self.scale)
        return Distance(error, greatest, ratio(slack, self.scale), squares, beyond)

    def _gaps(self, actual: Any) -> Iterator[tuple[slice, np.ndarray, Any]]:
        """How far each element is off, and how far its own roundings would take it."""
        standard = self.standard
        own = standard.roundings * standard.growth / 2
        arrays = self.exact, actual, self.before, self._masks
        for rows, (exact, x, before, masks) in blocks(self._width, *arrays):
            gaps, sizes = abs(x - exact), abs(exact)
            if before is None:
                allowed = sizes * (own * max(standard.epsilon, standard.stored))
            else:
                stored = SINGLE if self.is_lost else standard.stored
                allowed = abs(exact - before) * (own * standard.epsilon) + sizes * stored
            # The tail of a softmax may underflow, where that is nothing beside its row.
            typical = np.sqrt(self._sizes[rows, None] / self._width) * self._unit
            allowed += np.minimum(standard.spacing, typical * (standard.epsilon / 2))
            if not gaps.max() < math.inf:
                gaps = np.where(np.isfinite(exact), np.where(np.isnan(gaps), math.inf, gaps), 0)
                allowed = _finite(allowed)
            if masks is not None:  # a mask may overflow, and does not count if it is near
                gaps = np.where(masks & ((x == -math.inf) | (gaps <= allowed)), 0, gaps)
                allowed = np.where(masks, 0, allowed)
            yield rows, gaps, allowed

    def add_run(self, perturbed: Any, before: Any = None) -> None:
        """Take in what a perturbed run has made of the array, and of the input that it updates.

        A constant does not move, and so lends no floor to its neighbours. Nor does a mask.
        """
        self.runs += 1
        arrays = self.exact, perturbed, self.before, before, self._masks
        for rows, (exact, x, old, moved, masks) in blocks(self._width, *arrays):
            shift = _finite(abs(x - exact if old is None else (x - moved) - (exact - old)))
            shift = np.square(shift / self._unit) * (True if masks is None else ~masks)
            self._spread[rows] += shift.sum(1)
            self._spread_squared[rows] += _squares(shift)

    def within(self, distance: Distance, tolerance: float) -> Verdict:
        """The verdict by a fixed tolerance. If integers must be equal, any miss counts as 1."""
        error = distance.error if tolerance or is_inexact(self.exact) else float(distance.error > 0)
        return Verdict(error, ratio(error, tolerance), tolerance, self.name, error, 0.0)

    def verdict(self, distance: Distance, tests: int = 1) -> Verdict:
        """`tests` is how many references are judged together."""
        if self.standard.tolerance is not None:
            return self.within(distance, self.standard.tolerance)
        whole = self._of_array(distance, tests)
        if len(self._sizes) == 1:
            return whole
        row = self._of_rows(distance, tests)
        fails = any(x.excess > 1 and x.is_settled for x in (whole, row))
        # A row is named if the array's figures would hide it.
        is_hidden = row.excess > 1 and (whole.excess <= 1 or row.part_error > 8 * whole.part_error)
        return (row if is_hidden else whole)._replace(
            excess=max(whole.excess, row.excess),
            is_settled=fails or (whole.is_settled and row.is_settled),
        )

    def _of_array(self, distance: Distance, tests: int) -> Verdict:
        columns = distance.beyond, self._spread, self._spread_squared
        beyond, spread, squared = (x.sum(keepdims=True) for x in columns)
        (excess,), is_settled = self._excesses(
            beyond, spread, squared, FLOORS, self.exact.size, tests
        )
        error = math.sqrt(ratio(distance.squares.sum(), self._sizes.sum()))
        floor = math.sqrt(ratio(spread[0] / max(self.runs, 1), self._sizes.sum()))
        if self.is_lost and floor < 1:  # a change that is all noise cannot be lost
            excess = max(excess, error / LOST)
        elif excess <= 1 and self.before is not None and self.standard.stored > SINGLE:
            # Several roundings of the sum may lose what one would not.
            excess = max(excess, error / max(LOST, FLOORS * floor))
            is_settled = excess <= 1 or self.runs >= 3
        elif excess <= 1 and error > _NO_DIGIT and not self.standard.may_vanish:
            excess, is_settled = max(excess, min(ratio(error, 2 * floor), error / _NO_DIGIT)), False
        return self._of_part(self.name, slice(None), distance, excess, is_settled)

    def _of_rows(self, distance: Distance, tests: int) -> Verdict:
        # A row that is zero in theory has no scale of its own.
        real = ~is_noise(np.sqrt(self._sizes), np.sqrt(distance.squares), self.standard.epsilon)
        columns = distance.beyond * real, self._spread, self._spread_squared
        rows, is_settled = self._excesses(*columns, ROW_FLOORS, self._width, tests * len(real))
        worst = int(np.argmax(rows))
        index = np.unravel_index(worst, self.exact.shape[: self.standard.row_axes])
        name = f"{self.name}[{', '.join(map(str, index))}]"
        return self._of_part(name, slice(worst, worst + 1), distance, rows[worst], is_settled)

    def _of_part(
        self, name: str, rows: slice, distance: Distance, excess: float, is_settled: bool
    ) -> Verdict:
        standard, error, size = self.standard, distance.error, math.sqrt(self._sizes[rows].sum())
        own = max(standard.epsilon, standard.stored) / 2
        floor = ratio(math.sqrt(self._spread[rows].sum() / max(self.runs, 1)), size)
        # The tolerance is in the measure of `error`, and must lie on the right side of it.
        tolerance = distance.slack + standard.growth * FLOORS * floor
        if (error > tolerance) != (excess > 1):
            tolerance = error / excess if excess > 1 else error
        part_error = ratio(math.sqrt(distance.squares[rows].sum()), size)
        return Verdict(
            error, float(excess), tolerance, name, part_error, max(floor, own), is_settled
        )

    def _excesses(
        self, beyond: Any, spread: Any, spread_squared: Any, floors: float, width: int, tests: int
    ) -> tuple[np.ndarray, bool]:
        """Each error over what it may be, and whether no more runs could change if one is past it.

        A floor from a few numbers may be far too low by chance, so it is raised to its upper
        confidence bound, by the F distribution.
        """
        from scipy.special import fdtri  # slow to import

        runs = max(self.runs, 1)
        allowed = floors * self.standard.growth * np.sqrt(spread / runs)
        excesses = np.where(beyond > 0, np.sqrt(beyond) / allowed, 0)
        past = excesses > 1
        if not past.any():
            return excesses, True
        freedom = np.clip(_finite(3 * spread[past] ** 2 / spread_squared[past]), runs, runs * width)
        chance = np.sqrt(fdtri(freedom / runs, freedom, 1 - _FALSE_ALARMS / tests))
        excesses[past] = np.maximum(excesses[past] / np.maximum(chance / 3, 1), 1)
        hopeless = self.runs and np.isinf(beyond).any()
        return excesses, bool(hopeless or (self.runs >= 3 and excesses.max() > 1))


def _squares(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


def _finite(x: np.ndarray) -> np.ndarray:
    return x if x.max(initial=0) < math.inf else np.where(np.isfinite(x), x, 0)


def norms(exact: Any, before: Any) -> tuple[float, float]:
    """Of an update: the squared norms of the change, and of the input that it changes."""
    change = size = 0.0
    for _, (x, old) in blocks(np.size(exact), exact, before):
        change, size = change + _squared_norm(x - old), size + _squared_norm(old)
    return change, size


def rounded_away(exact: Any, dtype: Any) -> float:
    """The squared norm of what storing an array in `dtype` loses."""
    return sum(_squared_norm(x.astype(dtype) - x) for _, (x,) in blocks(np.size(exact), exact))


def _squared_norm(x: np.ndarray) -> float:
    found = np.vdot(x, x).real
    return float(found if found < math.inf else _squares(_finite(abs(x)))[0])
