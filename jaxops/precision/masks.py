"""Finds what a program writes for minus infinity, whatever number that is."""

from typing import Any

import numpy as np

from jaxops.precision.floats import is_float

LOW = -128.0
"""Below this, `exp` gives zero in float32, which is what a mask is for."""
_GAP = 16  # how many times larger than every other element a mask is
_LEVELS = 4  # masks may add up, as a causal one and one for padding do


def masks(x: Any) -> np.ndarray | None:
    """Where `x` has one of a few negative values far beyond all its others, or None if nowhere."""
    if not (is_float(x) and x.size):
        return None
    x = np.asarray(x, None if x.dtype.itemsize > 2 else np.float32)
    if not np.fmin.reduce(x, None) < LOW:
        return None
    finite = np.isfinite(x)
    rest = np.max(abs(x), initial=-1.0, where=finite & (x >= LOW))
    sizes = np.unique(-x[finite & (x < LOW)]).astype(float)
    before = np.maximum(np.append(rest, sizes[:-1]), rest)
    gaps = sizes[(sizes > _GAP * before) & (before >= 0)]
    if not gaps.size:
        return None
    # What is added to a mask is small beside it, so its values lie in a few narrow bands.
    bands = np.unique(np.rint(np.log2(sizes[sizes >= gaps[0]] / gaps[0]) * 8))
    return x <= -gaps[0] if len(bands) <= _LEVELS else None


def sentinels(x: np.ndarray) -> np.ndarray | None:
    """Where `x` has a mask, its like of the other sign, or an infinity. None if nowhere."""
    if not is_float(x) or not x.size or max(-x.min(), x.max()) <= -LOW:
        return None
    found = np.isinf(x)
    for each in (masks(x), masks(-x)):
        found = found if each is None else found | each
    return found if found.any() else None
