"""References for the ops that NumPy lacks, or computes less exactly than we promise."""

import builtins
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops import dtypes
from jaxops.ops.record import inexact

Reference = Callable[..., np.ndarray]


def isclose(
    a: np.ndarray, b: np.ndarray, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> np.ndarray:
    """NumPy's verdict, but in rationals for integers and half types."""
    if a.dtype.kind == "c":  # NumPy's modulus of a huge number overflows
        scale = np.where(np.abs(b) > 1e30, 0.25, 1)
        a, b = (z.real * scale + 1j * (z.imag * scale) for z in (a, b))
    if a.dtype.kind not in "biu" and a.dtype.itemsize >= 4:
        # Where its tolerance overflows, NumPy takes an infinity for close to a finite number.
        alike = np.isfinite(a) == np.isfinite(b)
        return np.isclose(a, b, float(rtol), float(atol), equal_nan) & alike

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


def in_float64(function: Reference) -> Reference:
    """`function`, with narrower floats computed wide and rounded once."""

    def reference(*operands: np.ndarray) -> np.ndarray:
        if dtypes.kind(dtype := operands[0].dtype) != "floating":
            return function(*operands)
        return function(*(x.astype(np.float64) for x in operands)).astype(dtype)

    return reference


def from_parts(real: Any, imag: Any) -> np.ndarray:
    """`real + 1j * imag` would turn an infinite part into NaN, and lose the sign of a zero."""
    z = np.empty(np.broadcast(real, imag).shape, np.complex128)
    z.real, z.imag = real, imag
    return z


def multiply(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether NumPy's own complex product fuses its steps, and so overflows, is up to the CPU."""
    if x.dtype.kind != "c":
        return x * y
    return from_parts(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)


def divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """NumPy's quotient, but in rationals for complex numbers, where its steps can overflow."""
    if x.dtype.kind != "c":
        return x.astype(inexact(x.dtype)) / y.astype(inexact(y.dtype))

    def quotient(z: complex, w: complex) -> complex:
        if not (np.isfinite(z) and np.isfinite(w) and w):
            return np.divide(z, w)
        a, b, c, d = map(Fraction, (z.real, z.imag, w.real, w.imag))
        return complex(*(_float(p / (c * c + d * d)) for p in (a * c + b * d, b * c - a * d)))

    return np.vectorize(quotient, otypes=[complex])(x, y)


def _float(x: Fraction) -> float:
    try:
        return float(x)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def above_flushing(*_: np.ndarray, **__: Any) -> float:
    """The size whose last place is the least normal float64: a step below that is flushed."""
    return 2.0**-970


def _from_nearer_end(start: np.ndarray, end: np.ndarray, weight: np.ndarray) -> tuple[Any, Any]:
    near = (np.abs(weight) if weight.dtype.kind == "c" else weight) < 0.5
    return np.where(near, start, end), multiply(np.where(near, weight, weight - 1), end - start)


def lerp(start: np.ndarray, end: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """PyTorch's two formulas."""
    return np.add(*_from_nearer_end(start, end, weight))


def lerp_scale(start: np.ndarray, end: np.ndarray, weight: np.ndarray) -> np.ndarray:
    base, step = _from_nearer_end(start, end, weight)
    return np.fmax(np.fmax(np.abs(base), np.abs(step)), above_flushing() * (1 + np.abs(weight)))


def addcmul(x: np.ndarray, a: np.ndarray, b: np.ndarray, value: Any = 1) -> np.ndarray:
    x = x.astype(np.int32) if x.dtype == bool else x
    return x + multiply(np.asarray(value).astype(x.dtype), multiply(a, b))


def addcdiv(x: np.ndarray, a: np.ndarray, b: np.ndarray, value: Any = 1) -> np.ndarray:
    return x + multiply(np.asarray(value).astype(x.dtype), divide(a, b))


def sum_scale(formula: Reference) -> Reference:
    """The size of the larger term of `addcmul` or `addcdiv`."""

    def scale(x: np.ndarray, a: np.ndarray, b: np.ndarray, value: Any = 1) -> np.ndarray:
        term = formula(np.zeros_like(x), a, b, value)
        return np.fmax(np.fmax(np.abs(x), np.abs(term)), above_flushing() * np.abs(value))

    return scale


def sign(x: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "c":
        return in_float64(np.sign)(x)
    scale = np.where(np.abs(x) > 1e300, 0.25, 1)  # or NumPy's modulus overflows
    return np.sign(from_parts(x.real * scale, x.imag * scale))


def maximum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """NumPy leaves the choice between two zeros to the CPU. IEEE 754 puts -0 below +0."""
    if dtypes.kind(x.dtype) != "floating":
        return np.maximum(x, y)
    return np.where((x == 0) & (y == 0), x + y, in_float64(np.maximum)(x, y))


def minimum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -maximum(-x, -y) if dtypes.kind(x.dtype) == "floating" else np.minimum(x, y)


def clip(x: np.ndarray, min: Any = None, max: Any = None) -> np.ndarray:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def nan_to_num(x: np.ndarray, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    """NumPy's own passes bfloat16 through."""
    if x.dtype != jnp.bfloat16:
        return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    most = float(jnp.finfo(x.dtype).max)
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    return np.nan_to_num(x.astype(float), nan=nan, posinf=high, neginf=low).astype(x.dtype)


def whole(rounding: Reference) -> Reference:
    return lambda x: x if x.dtype.kind in "biu" else rounding(x)


def round(x: np.ndarray, decimals: int = 0) -> np.ndarray:
    """Python's exact rounding. For float64 it is NumPy's, wherever there are digits to drop."""
    if x.dtype.kind == "c":
        return from_parts(round(x.real, decimals), round(x.imag, decimals))
    if x.dtype.kind in "biu":
        wrapped = np.vectorize(lambda n: builtins.round(n, decimals) % 2**64, otypes=[np.uint64])
        return wrapped(x.astype(object)).astype(x.dtype)
    if decimals == 0:
        return np.rint(x)
    if x.dtype != np.float64:
        exactly = np.vectorize(lambda v: builtins.round(float(v), decimals), otypes=[float])
        return exactly(x.astype(float)).astype(x.dtype)
    done = (np.abs(x) * 10.0**decimals >= 2**53) | ((x == np.rint(x)) & (decimals > 0))
    return np.where(done, x, np.round(x, decimals))


def approximate_equal(x1: np.ndarray, x2: np.ndarray, tolerance: float = 1e-5) -> np.ndarray:
    if x1.dtype.kind in "biu":
        return np.array(abs(x1.astype(object) - x2.astype(object)) < tolerance, bool)
    work = np.float32 if x1.dtype.itemsize < 4 else x1.dtype
    return np.abs(x1.astype(work) - x2.astype(work)) < tolerance


def data_compare(x1: np.ndarray, x2: np.ndarray, atol: float = 1e-5, rtol: float = 1e-3) -> Any:
    counts = np.isfinite(x2) & ~np.isnan(x1)
    return np.float32(np.count_nonzero(counts & ~isclose(x1, x2, rtol, atol)))


def non_finite_check(*tensors: np.ndarray) -> Any:
    return np.float32(not all(np.isfinite(x).all() for x in tensors))
