"""Measures of a result that changes an input a little, as a training step does its weights."""

import math
from typing import Any

import numpy as np

from jaxops.precision.blocks import blocks, only_finite, row_squares
from jaxops.precision.floats import limits

_SAMPLE = 1 << 14
_SIGNIFICANT = 4.5  # standard deviations


def norms(exact: Any, before: Any) -> tuple[float, float]:
    """Of an update: the squared norms of the change, and of the input that it changes."""
    change = size = 0.0
    for _, (x, old) in blocks(np.size(exact), exact, before):
        change, size = change + _squared_norm(x - old), size + _squared_norm(old)
    return change, size


def rounded_away(exact: Any, dtype: Any) -> float:
    """The squared norm of what storing an array in `dtype` loses."""
    return sum(_squared_norm(x.astype(dtype) - x) for _, (x,) in blocks(np.size(exact), exact))


def bias(exact: Any, actual: Any, before: Any, dtype: Any) -> float:
    """The norm of the error that shrinks or grows the whole input, or 0 if chance explains it.

    A wrong rate of decay makes such an error. It can be smaller than the rounding of each element,
    yet it builds up over the steps, where roundings average out.
    """
    every = slice(None, None, np.size(exact) // _SAMPLE + 1)
    # Equal inputs round alike, and so count once.
    old, first = np.unique(np.asarray(before).flat[every].astype(float), return_index=True)
    want, got = (np.asarray(x).flat[every][first].astype(dtype) for x in (exact, actual))
    step = 2 * limits(dtype).epsilon
    shares = np.nan_to_num((got.astype(float) - want.astype(float)) / old).clip(-step, step)
    if abs(shares.sum()) <= _SIGNIFICANT * np.linalg.norm(shares):
        return 0.0
    return abs(shares.mean()) * math.sqrt(norms(exact, before)[1])


def _squared_norm(x: np.ndarray) -> float:
    found = np.vdot(x, x).real
    return float(found if found < math.inf else row_squares(only_finite(abs(x)))[0])
