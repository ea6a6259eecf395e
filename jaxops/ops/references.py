"""References for the ops that NumPy lacks, or computes less exactly than we promise."""

import math
from fractions import Fraction
from typing import Any

import numpy as np


def isclose(
    a: np.ndarray, b: np.ndarray, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> np.ndarray:
    """NumPy's verdict, but in rationals for integers and half types."""
    if a.dtype.kind == "c":  # NumPy's modulus of a huge number overflows
        scale = np.where(np.abs(b) > 1e30, 0.25, 1)
        a, b = (z.real * scale + 1j * (z.imag * scale) for z in (a, b))
    if a.dtype.kind not in "biu" and a.dtype.itemsize >= 4:
        return np.isclose(a, b, float(rtol), float(atol), equal_nan)

    def close(x: Any, y: Any) -> bool:
        if not (math.isfinite(x) and math.isfinite(y)):
            return x == y or (equal_nan and x != x and y != y)
        if isinstance(x, int):
            return abs(x - y) <= atol + rtol * abs(y)
        return abs(Fraction(x) - Fraction(y)) <= Fraction(atol) + Fraction(rtol * abs(y))

    x, y = (v.astype(object if v.dtype.kind in "biu" else float) for v in (a, b))
    return np.vectorize(close, otypes=[bool])(x, y)


def precision_compare(golden: np.ndarray, actual: np.ndarray, detect_type: int = 2) -> np.ndarray:
    return np.array(0 if golden.tobytes() == actual.tobytes() else 501 + detect_type, np.uint32)
