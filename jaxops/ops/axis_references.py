"""References for the reductions, scans and sorts, where NumPy lacks one or leaves a choice open."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxops import dtypes
from jaxops.ops.record import inexact

Reference = Callable[..., Any]


def _float64(x: np.ndarray) -> np.ndarray:
    """NumPy orders its own floats, but not bfloat16."""
    return x.astype(np.float64) if dtypes.kind(x.dtype) == "floating" else x


def extended(function: Reference) -> Reference:
    """`function` of floats in the platform's longest type."""

    def reference(a: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        longest = {"floating": np.longdouble, "complex": np.clongdouble}
        dtype = longest.get(str(dtypes.kind(a.dtype)), a.dtype)
        return function(_float64(np.asarray(a)).astype(dtype), *args, **kwargs)

    return reference


def of_sizes(function: Reference) -> Reference:
    """The scale of a sum's error: the same sum of the magnitudes."""

    def scale(a: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        return extended(function)(np.abs(a), *args, **kwargs)

    return scale


def per_factor(product: Reference, total: Reference) -> Reference:
    """The scale of a product's error: its size, once for each factor."""

    def scale(a: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        size = np.abs(extended(product)(a, *args, **kwargs))
        kwargs |= {"initial": 1} if "initial" in kwargs else {}
        return size * total(np.ones(a.shape), *args, **kwargs)

    return scale


def cumulative(function: Reference) -> Reference:
    """Integers keep their type and wrap, as in `jax.numpy`."""

    def reference(a: np.ndarray, axis: int | None = None, dtype: Any = None) -> Any:
        return extended(function)(a, axis, dtype or (a.dtype if a.dtype.kind in "iu" else None))

    return reference


def extremum(ufunc: np.ufunc) -> Reference:
    """NumPy's, where -0 is below +0 and a complex NaN is NaN in both parts."""

    def reference(a: np.ndarray, axis: Any = None, keepdims: bool = False, **keywords: Any) -> Any:
        a = _float64(np.asarray(a))
        best = np.array(ufunc.reduce(a, axis, keepdims=True, **keywords))
        if a.dtype.kind in "fc":
            ties, sign = (a == best) & keywords.get("where", True), ufunc(-1.0, 1.0)
            for part in (np.real, np.imag)[: 1 + (a.dtype.kind == "c")]:
                wins = np.any(ties & (np.copysign(1, part(a)) == sign), axis, keepdims=True)
                part(best)[wins & (part(best) == 0)] = sign * 0.0
            best[np.isnan(best)] = np.nan * (1 + 1j) if a.dtype.kind == "c" else np.nan
        return best if keepdims else best.squeeze(axis)

    return reference


def running(ufunc: np.ufunc) -> Reference:
    """The scan with `ufunc`, as `jax.lax` names its arguments. In an extremum -0 is below +0."""

    def forward(x: np.ndarray, axis: int) -> np.ndarray:
        result = ufunc.accumulate(x, axis)
        if x.dtype.kind == "f" and ufunc is not np.logaddexp:
            sign = ufunc(-1.0, 1.0)
            wins = np.logical_or.accumulate((x == 0) & (np.copysign(1, x) == sign), axis)
            result[wins & (result == 0)] = sign * 0.0
        return result

    def reference(operand: np.ndarray, axis: int = 0, reverse: bool = False) -> np.ndarray:
        x = _float64(np.asarray(operand))
        return np.flip(forward(np.flip(x, axis), axis), axis) if reverse else forward(x, axis)

    return reference


def logsumexp(
    a: np.ndarray, axis: Any = None, b: Any = 1.0, keepdims: bool = False, where: Any = True
) -> Any:
    a = np.where(where, a, -np.inf) + np.log(b)
    if a.dtype.kind != "c":
        return extended(np.logaddexp.reduce)(a, axis, keepdims=keepdims)
    peak = np.max(a.real, axis, keepdims=True, initial=-np.inf)
    terms = extended(np.exp)(a - peak)
    result = peak + np.log(terms.sum(axis, keepdims=True))
    return result if keepdims else result.squeeze(axis)


def ordered(function: Reference) -> Reference:
    return lambda a, *args, **kwargs: function(_float64(np.asarray(a)), *args, **kwargs)


def argsort(a: np.ndarray, axis: int | None = -1, descending: bool = False, **_: Any) -> np.ndarray:
    a, axis = (_float64(a).ravel(), 0) if axis is None else (_float64(a), axis)
    last = np.moveaxis(a, axis, -1).shape[-1] - 1
    if not descending:
        return np.argsort(a, axis, stable=True)
    return last - np.flip(np.argsort(np.flip(a, axis), axis, stable=True), axis)


def sort(a: np.ndarray, axis: int | None = -1, **keywords: Any) -> np.ndarray:
    return np.take_along_axis(a, argsort(a, axis, **keywords), axis)


def top_k(a: np.ndarray, k: int, axis: int = -1, mode: str = "largest") -> tuple[Any, Any]:
    order = argsort(a, axis, descending=mode == "largest")
    if k > a.shape[axis]:
        raise ValueError("k is too large")
    index = order.take(np.arange(k), axis)
    return np.take_along_axis(a, index, axis), index


def searchsorted(a: np.ndarray, v: np.ndarray, *args: Any, method: str = "", **kwargs: Any) -> Any:
    return np.searchsorted(_float64(a), _float64(v), *args, **kwargs)


def bincount(x: np.ndarray, weights: Any = None, minlength: int = 0, length: Any = None) -> Any:
    if length is None:
        return np.bincount(x.astype(np.int64), weights, minlength)
    bins = np.clip(x.astype(np.float64), 0, length).astype(np.int64)
    return np.bincount(bins, weights, length)[:length]


def histogram(a: np.ndarray, bins: Any = 10, range: Any = None) -> tuple[Any, Any]:
    """NumPy's, with the edges and the counts in the float type of the data."""
    dtype = inexact(a.dtype)
    data = _float64(a.astype(dtype))
    edges = np.histogram_bin_edges(data, bins, range).astype(dtype)
    return np.histogram(data, _float64(edges))[0].astype(dtype), edges
