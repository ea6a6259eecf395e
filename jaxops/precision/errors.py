"""The one measure of error: an array against its value in float64, and against its floor.

The floor is how far the array moves when the inputs move by one rounding. An error is a fault when
it is far above that (Higham, Accuracy and Stability of Numerical Algorithms, chapter 1).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxops.precision import updates
from jaxops.precision.blocks import Part, blocks, only_finite, row_squares
from jaxops.precision.floats import SINGLE, is_inexact

FLOORS = 4.0
"""How many floors an array's error may be, in the L2 norm."""
ROW_FLOORS = 8.0
"""The same for each row, of which the worst is further out."""
ROUNDINGS = 3.0
"""How many roundings of itself each element may be off by, before any error is counted."""
LOST = 1 / 3
"""The share of an update that storing it may round away."""

SWAMPED = 0.25
"""An error that is too large to call healthy, even where nothing could have avoided it."""

_BIAS_FLOORS = 12.0  # a momentum of 0.9 in bfloat16 is 5 floors off
_NO_DIGIT = 0.5  # an error that only two floors excuse
_FALSE_ALARMS = 1e-3  # the chance that too few runs make some sound row look wrong


def ratio(distance: float, scale: float) -> float:
    return distance / scale if scale else math.inf if distance else 0.0


def half_the_digits(epsilon: float) -> float:
    """A relative error that no choice of dtype is meant to cost."""
    return 2 * math.sqrt(epsilon)


def is_noise(size: Any, distance: Any, epsilon: float) -> Any:
    """Whether a value is only float64's own rounding of a zero, by how far a run is off."""
    return (size < 16 * 2.0**-52 / max(epsilon, SINGLE) * distance) & (distance < math.inf)


class Distance(NamedTuple):
    """An array beside a `Reference`. Squares are in the reference's own unit."""

    error: float
    """The largest distance, as a share of the reference's largest magnitude."""
    greatest: float
    """That distance itself."""
    slack: float
    """The most that an element's own roundings allow, in the measure of `error`."""
    squares: np.ndarray
    """The squared distance of each row, and then of each column that is judged."""
    beyond: np.ndarray
    """The same, less each element's own roundings."""
    bias: float = 0.0
    """That of an update which is stored in a half type. See `updates.bias`."""


class Verdict(NamedTuple):
    error: float
    """As in `Distance`."""
    excess: float
    """As a multiple of what is allowed. Above 1, it is a fault."""
    tolerance: float
    """The error that would be allowed."""
    part: str
    """The array, or the row or column of it, that is furthest past its allowance."""
    part_error: float
    """In the L2 norm, relative to that part."""
    part_floor: float
    """In the same measure, and at least one rounding. It is 0 under a fixed tolerance."""
    is_settled: bool = True
    """Whether more perturbed runs could not change the outcome."""

    @property
    def is_swamped(self) -> bool:
        """Whether it passes only because rounding the inputs would leave as little of it."""
        return self.excess <= 1 and SWAMPED < self.part_error < 2 * ROW_FLOORS * self.part_floor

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
    by_columns: bool = False
    """Whether each column is judged alone too, so that a small one does not hide in the rows."""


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
        self.narrow_dtype: Any = None
        """The half type that an update is stored in."""
        height = exact.size // self._width
        self._rows, self._columns = slice(height), slice(height, None)
        lines = height + self._width * standard.by_columns
        self._spread, self._spread_squared, self._sizes = np.zeros((3, lines))
        self.scale, self.is_finite, self._unit = 0.0, True, 1.0
        self._measure()
        if self.scale and not 1e-60 < self.scale < 1e60:  # its fourth power would leave the range
            self._unit, self._sizes = self.scale, np.zeros_like(self._sizes)
            self._measure()

    def _measure(self) -> None:
        arrays = self.exact, self.before, self._masks
        for part, (exact, before, masks) in blocks(self._width, *arrays):
            sizes = abs(exact if before is None else exact - before)
            sizes = sizes if masks is None else np.where(masks, 0, sizes)
            finite = only_finite(sizes)
            self.is_finite &= finite is sizes
            self.scale = max(self.scale, float(finite.max()))
            self._add_squares(self._sizes, part, finite, self._unit)

    def _add_squares(self, totals: np.ndarray, part: Part, x: np.ndarray, unit: float = 1) -> None:
        x = x if unit == 1 else x / unit
        totals[self._rows][part[0]] += row_squares(x)
        if self.standard.by_columns:
            totals[self._columns][part[1]] += row_squares(x.T)

    def distance(self, actual: Any) -> Distance:
        squares, beyond = np.zeros((2, len(self._sizes)))
        greatest = slack = 0.0
        for part, gaps, allowed in self._gaps(actual):
            greatest, slack = max(greatest, float(gaps.max())), max(slack, float(allowed.max()))
            self._add_squares(squares, part, gaps, self._unit)
            if (gaps > allowed).any():
                self._add_squares(beyond, part, np.maximum(gaps - allowed, 0), self._unit)
        error, bias = ratio(greatest, self.scale), 0.0
        if self.narrow_dtype is not None:
            bias = updates.bias(self.exact, actual, self.before, self.narrow_dtype) / self._unit
        return Distance(error, greatest, ratio(slack, self.scale), squares, beyond, bias)

    def _gaps(self, actual: Any) -> Iterator[tuple[Part, np.ndarray, Any]]:
        """How far each element is off, and how far its own roundings would take it."""
        standard = self.standard
        own = standard.roundings * standard.growth / 2
        arrays = self.exact, actual, self.before, self._masks
        for part, (exact, x, before, masks) in blocks(self._width, *arrays):
            gaps, sizes = abs(x - exact), abs(exact)
            if before is None:
                allowed = sizes * (own * max(standard.epsilon, standard.stored))
            else:
                stored = SINGLE if self.is_lost else standard.stored
                allowed = abs(exact - before) * (own * standard.epsilon) + sizes * stored
            # The tail of a softmax may underflow, where that is nothing beside its row.
            typical = np.sqrt(self._sizes[self._rows][part[0], None] / self._width) * self._unit
            allowed += np.minimum(standard.spacing, typical * (standard.epsilon / 2))
            if not gaps.max() < math.inf:
                gaps = np.where(np.isfinite(exact), np.where(np.isnan(gaps), math.inf, gaps), 0)
                allowed = only_finite(allowed)
            if masks is not None:  # a mask may overflow, and does not count if it is near
                gaps = np.where(masks & ((x == -math.inf) | (gaps <= allowed)), 0, gaps)
                allowed = np.where(masks, 0, allowed)
            yield part, gaps, allowed

    def add_run(self, perturbed: Any, before: Any = None) -> None:
        """Take in what a perturbed run has made of the array, and of the input that it updates.

        A constant does not move, and so lends no floor to its neighbours. Nor does a mask.
        """
        self.runs += 1
        arrays = self.exact, perturbed, self.before, before, self._masks
        for part, (exact, x, old, moved, masks) in blocks(self._width, *arrays):
            shift = only_finite(abs(x - exact if old is None else (x - moved) - (exact - old)))
            shift = shift / self._unit * (True if masks is None else ~masks)
            self._add_squares(self._spread, part, shift)
            self._add_squares(self._spread_squared, part, shift * shift)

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
        parts = [self._of_rows(distance, tests)]
        parts += [self._of_columns(distance, tests)] if self.standard.by_columns else []
        row = max(parts, key=lambda x: max(x.excess, 1))
        fails = any(x.excess > 1 and x.is_settled for x in (whole, *parts))
        # A row is named if the array's figures would hide it.
        is_hidden = row.excess > 1 and (whole.excess <= 1 or row.part_error > 8 * whole.part_error)
        return (row if is_hidden else whole)._replace(
            excess=max(whole.excess, row.excess),
            is_settled=fails or all(x.is_settled for x in (whole, *parts)),
        )

    def _of_array(self, distance: Distance, tests: int) -> Verdict:
        totals = distance.beyond, self._spread, self._spread_squared, distance.squares, self._sizes
        beyond, spread, squared, (off,), (size,) = (
            x[self._rows].sum(keepdims=True) for x in totals
        )
        (excess,), is_settled = self._excesses(
            beyond, spread, squared, FLOORS, self.exact.size, tests
        )
        error = math.sqrt(ratio(off, size))
        floor = math.sqrt(ratio(spread[0] / max(self.runs, 1), size))
        if self.is_lost and floor < 1:  # a change that is all noise cannot be lost
            excess = max(excess, error / LOST)
        elif excess <= 1 and self.before is not None and self.standard.stored > SINGLE:
            # Several roundings of the sum may lose what one would not.
            excess = max(excess, error / max(LOST, FLOORS * floor))
            least = max(floor, self.standard.epsilon / 2) * self.standard.growth
            excess = max(excess, ratio(distance.bias, _BIAS_FLOORS * least * math.sqrt(size)))
            is_settled = excess <= 1 or self.runs >= 3
        elif excess <= 1 and error > _NO_DIGIT and not self.standard.may_vanish:
            excess, is_settled = max(excess, min(ratio(error, 2 * floor), error / _NO_DIGIT)), False
        return self._of_part(self.name, self._rows, distance, excess, is_settled)

    def _of_rows(self, distance: Distance, tests: int) -> Verdict:
        worst, *found = self._worst_line(self._rows, self._width, distance, tests)
        index = np.unravel_index(worst, self.exact.shape[: self.standard.row_axes])
        name = f"{self.name}[{', '.join(map(str, index))}]"
        return self._of_part(name, slice(worst, worst + 1), distance, *found)

    def _of_columns(self, distance: Distance, tests: int) -> Verdict:
        """Only a gross error counts: that of a column's weights does not average out in it."""
        standard, height = self.standard, self._rows.stop
        gross = half_the_digits(max(standard.epsilon, standard.stored))
        counted = distance.beyond * (distance.squares > gross**2 * self._sizes)
        worst, *found = self._worst_line(
            self._columns, height, distance._replace(beyond=counted), tests
        )
        line = slice(height + worst, height + worst + 1)
        return self._of_part(f"{self.name}[..., {worst}]", line, distance, *found)

    def _worst_line(
        self, lines: slice, length: int, distance: Distance, tests: int
    ) -> tuple[int, Any, Any]:
        """Of the rows or of the columns: its index, its excess, and whether all are settled."""
        # One that is zero in theory has no scale of its own.
        real = ~is_noise(np.sqrt(self._sizes), np.sqrt(distance.squares), self.standard.epsilon)
        beyond, spread, squared = (
            x[lines] for x in (distance.beyond * real, self._spread, self._spread_squared)
        )
        found, is_settled = self._excesses(
            beyond, spread, squared, ROW_FLOORS, length, tests * len(beyond)
        )
        return int(np.argmax(found)), found.max(), is_settled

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
        freedom = np.clip(
            only_finite(3 * spread[past] ** 2 / spread_squared[past]), runs, runs * width
        )
        chance = np.sqrt(fdtri(freedom / runs, freedom, 1 - _FALSE_ALARMS / tests))
        excesses[past] = np.maximum(excesses[past] / np.maximum(chance / 3, 1), 1)
        hopeless = self.runs and np.isinf(beyond).any()
        return excesses, bool(hopeless or (self.runs >= 3 and excesses.max() > 1))
