"""Compares a layer with the port's value for it, beside the port's own rounding noise there."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxops.precision.errors import ratio
from jaxops.precision.floats import SINGLE, is_inexact, widen
from jaxops.precision.masks import masks, sentinels

# How many times its noise a row or an element may be off, in a right port.
_ROW, _ELEMENT = 8, 24
_LEAST_ROW = 16  # elements. The noise of a shorter one is too uncertain


class Difference(NamedTuple):
    error: float
    """Relative, in the L2 norm. It is infinite if only one of two elements is finite."""
    likeness: float
    """The same over the finite elements."""
    noise: float | None
    """The error that rounding alone makes, in the same measure, if it was measured."""
    outliers: np.ndarray | None
    """Where a row or an element is off by far more than rounding explains there, if anywhere."""
    gaps: np.ndarray
    """The port's value less the golden's, with 0 for what is not compared."""


def difference(
    golden: np.ndarray, actual: Any, noise: Any, counted: Any, epsilons: tuple[float, float]
) -> Difference:
    """`noise` is the port's value less its shadow. `epsilons` are the golden's and the port's."""
    x, y = (np.asarray(widen(each) + 0.0) for each in (golden, actual))
    if not (is_inexact(golden) or is_inexact(actual)):
        return _of_integers(golden, actual, counted)
    finite = np.isfinite(x) & np.isfinite(y)
    skipped = _same_sentinels(x, y, max(*epsilons, SINGLE)) | (
        False if counted is None else ~counted
    )
    alike = (finite | skipped | (x == y) | (np.isnan(x) & np.isnan(y))).all()
    valid = finite & ~skipped
    if not valid.all():
        x, y = np.where(valid, x, 0), np.where(valid, y, 0)
    gaps, length = np.asarray(y - x), _norm(x)
    likeness = ratio(_norm(gaps), length) if alike or valid.any() else math.inf
    error = likeness if alike else math.inf
    # One rounding of each element that was computed, and not just passed on.
    squares = np.square(abs(x) * (gaps != 0) * (max(epsilons) / 4))
    measured = None
    if noise is not None:
        # The golden's noise is taken to be the port's, at the golden's own precision.
        both = 1 + (epsilons[0] / max(epsilons[1], 2.0**-52)) ** 2
        if 1e6 * _norm(np.where(valid, y - noise, 0)) < _norm(gaps) < 6 * _norm(noise):
            error = likeness = 0.0  # it is zero in theory, and both sides are only noise
        noise = both * np.square(np.where(valid & np.isfinite(noise), abs(noise), 0), dtype=float)
        measured = ratio(math.sqrt(max(noise.sum(), squares.sum())), length)
        squares = squares + noise
    outliers = _outliers(
        np.square(abs(gaps)), squares, np.square(abs(x)), noise is None, max(epsilons)
    )
    return Difference(error, likeness, measured, outliers, compact(gaps))


def _of_integers(golden: np.ndarray, actual: Any, counted: Any) -> Difference:
    """Ids have no near misses, so the error is the share that differ."""
    wrong = np.asarray((golden != actual) & (True if counted is None else counted))
    share = float(wrong.sum() / (wrong.size if counted is None else counted.sum()))
    return Difference(share, share, None, None, wrong.astype(np.float32))


def _norm(x: np.ndarray) -> float:
    return float(np.linalg.norm(x.ravel()))


def compact(x: np.ndarray) -> np.ndarray:
    return x if x.dtype.kind == "c" else x.astype(np.float32)


def _same_sentinels(x: np.ndarray, y: np.ndarray, epsilon: float) -> Any:
    """Where both have a mask, of whatever size, or the same huge constant."""
    if (large := sentinels(x)) is None:
        return np.False_
    same = large & (abs(x - y) <= 2 * epsilon * abs(x))
    ours, theirs = ((z == -np.inf) | (False if (m := masks(z)) is None else m) for z in (x, y))
    # A mask is one constant. An outlier of the data is not there twice.
    lowest = np.min(x, initial=0.0, where=ours & theirs)
    is_constant = lowest == -np.inf or np.count_nonzero(ours & (x <= 0.99 * lowest)) > 1
    return same | (ours & theirs & is_constant)


def _outliers(
    gaps: np.ndarray, noise: np.ndarray, sizes: np.ndarray, is_unmeasured: bool, epsilon: float
) -> np.ndarray | None:
    """From the squares of the differences, of the noise and of the golden."""
    if not gaps.ndim or not gaps.any():
        return None
    shape = gaps.shape
    gaps, noise, sizes = (np.reshape(x, (-1, shape[-1])) for x in (gaps, noise, sizes))
    if is_unmeasured:  # most elements are right, and their differences are the noise
        noise = noise + np.minimum(gaps, 16 * np.quantile(gaps, 0.9))
    if epsilon <= SINGLE:  # another library adds in another order, and has other functions
        noise = noise * 16
    share = np.quantile(noise.sum(1) / np.maximum(sizes.sum(1), 1e-300), 0.5)
    rows, columns = noise.mean(1, keepdims=True), np.median(noise, 0, keepdims=True)
    # After a `relu` most elements have no noise, though any of them might have had.
    typical = np.median(noise[noise > 0]) if noise.any() else 0.0
    rows = np.maximum(rows, max(np.quantile(rows, 0.75, method="lower"), typical))
    found = gaps > _ELEMENT**2 * np.maximum(
        np.maximum(noise, share * sizes), np.maximum(rows, columns)
    )
    if shape[-1] >= _LEAST_ROW:
        allowed = np.maximum(rows, share * sizes.mean(1, keepdims=True))
        whole = (gaps * ~found).mean(1, keepdims=True) > _ROW**2 * allowed
        found |= whole
    return found.reshape(shape) if found.any() else None
