"""Large arrays, a block at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxops.precision.floats import is_inexact, wide

_BLOCK = 1 << 14

Part = tuple[slice, slice]
"""The rows and columns of a block."""


def blocks(width: int, *arrays: Any) -> Iterator[tuple[Part, list[Any]]]:
    """Some rows of each array at a time, as 64-bit floats, so that no whole array is copied."""
    tables: Any = [x if x is None else np.reshape(np.asarray(x), (-1, width)) for x in arrays]
    dtypes = [None if x is None else _computed_in(x) for x in tables]
    height = max(_BLOCK // width, 1)
    for top in range(0, len(tables[0]), height):
        for left in range(0, width, _BLOCK):
            part = slice(top, top + height), slice(left, left + _BLOCK)
            pairs = zip(tables, dtypes, strict=True)
            yield part, [x if x is None else np.asarray(x[part], dtype) for x, dtype in pairs]


def _computed_in(x: np.ndarray) -> Any:
    return wide(x.dtype) if is_inexact(x) or x.dtype == np.bool_ else float


def largest(magnitudes: Any, reference: Any) -> float:
    """Of those where the reference is finite. It is infinite if one of them is not finite."""
    found = magnitudes.max()
    if not found < math.inf:
        found = np.max(magnitudes, initial=0.0, where=np.isfinite(reference))
    return math.inf if math.isnan(found) else float(found)


def row_squares(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


def only_finite(x: np.ndarray) -> np.ndarray:
    return x if x.max(initial=0) < math.inf else np.where(np.isfinite(x), x, 0)
