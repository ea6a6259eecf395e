"""Samples, references and bounds of CANN's counts by bin and sums by group."""

import itertools
from typing import Any

import numpy as np

from jaxops.opinfo.cann.searches import giving
from jaxops.opinfo.info import OpInfo, Ulp
from jaxops.opinfo.inputs import Input
from jaxops.opinfo.references import SUMS, extended, index, of_sizes


def histogram_fixed_width(x: np.ndarray, range: Any, nbins: int, dtype: Any = "int32") -> Any:
    if x.dtype.kind in "iu":
        low, high = np.asarray(range).tolist()
        places = np.array([(v - low) * nbins // (high - low) for v in x.ravel().tolist()], float)
    else:
        values = x.astype(np.float64 if x.itemsize == 8 else np.float32).ravel()
        low, high = np.asarray(range, values.dtype)
        places = (values[np.isfinite(values)].clip(low, high) - low) * (1 / (high - low)) * nbins
    return np.bincount(np.clip(places, 0, nbins - 1).astype(int), minlength=nbins).astype(dtype)


def _by_row(rows: Any, values: Any, height: int, size: int, weights: Any, binary: bool) -> Any:
    weights = np.zeros(0, int) if weights is None else weights
    counts = np.zeros((height, size), weights.dtype if weights.dtype.kind in "iuc" else float)
    each = weights.ravel() if weights.size else itertools.repeat(1)
    for row, value, weight in zip(rows, values.ravel().tolist(), each, strict=False):
        if 0 <= value < size and 0 <= row < height:
            at = int(row), int(value)
            counts[at] = 1 if binary else counts[at] + weight
    return counts


def ragged_bin_count(
    splits: Any, values: np.ndarray, size: int, weights: Any = None, binary_output: bool = False
) -> np.ndarray:
    rows = np.repeat(np.arange(len(splits) - 1), np.diff(splits).astype(int))
    rows = rows[:0] if (values < 0).any() else rows
    return _by_row(rows, values, len(splits) - 1, size, weights, binary_output)


def sparse_bincount(
    indices: np.ndarray,
    values: np.ndarray,
    dense_shape: Any,
    size: int,
    weights: Any = None,
    binary_output: bool = False,
) -> np.ndarray:
    if len(dense_shape) == 1:
        return _by_row(np.zeros(len(values)), values, 1, size, weights, binary_output)[0]
    return _by_row(indices[:, 0], values, dense_shape[0], size, weights, binary_output)


def grouped_bias_add_grad(
    grad_y: np.ndarray, group_idx: Any = None, group_idx_type: int = 0
) -> Any:
    if grad_y.ndim != (3 if group_idx is None else 2):
        raise ValueError("the rank is wrong")
    if group_idx is None:
        return extended(np.sum)(grad_y, 1)
    ends = (np.cumsum(group_idx) if group_idx_type else group_idx).astype(int)
    return np.stack([extended(np.sum)(rows, 0) for rows in np.split(grad_y, ends)[:-1]])


def _ends(x: Any, length: Any) -> Any:
    """Of four groups, the second of which is empty. The length is symbolic in an export."""
    space = np if isinstance(length, int) else x.__array_namespace__()
    return space.asarray([length // 4, length // 4, length // 2, length])


def _ragged(f: Any, x: Any, **keywords: Any) -> Any:
    ends = _ends(x, x.size)
    return f(ends.__array_namespace__().pad(ends, (1, 0)), x, 8, **keywords)


def _sparse(f: Any, x: Any, y: Any, **keywords: Any) -> Any:
    rows = (y.reshape(y.size, 1) % 3).astype(np.int32)
    return f(rows * np.array([[1, 0]], np.int32), x.ravel(), (3, 1), 8, **keywords)


INFOS = [
    OpInfo(
        "cann.histogram_fixed_width",
        reference=histogram_fixed_width,
        result=giving(np.int32),
        examples=(lambda f, x: f(x, (-8, 7), 10),),
        elementwise=False,
    ),
    OpInfo(
        "cann.ragged_bin_count",
        reference=ragged_bin_count,
        bounds=SUMS,
        result=index,
        inputs=(Input(0, 10),),
        examples=(_ragged, lambda f, x: _ragged(f, x, binary_output=True)),
        elementwise=False,
    ),
    OpInfo(
        "cann.sparse_bincount",
        reference=sparse_bincount,
        bounds=SUMS,
        result=index,
        inputs=(Input(0, 10),) * 2,
        examples=(_sparse, lambda f, x, y: _sparse(f, x, y, weights=y.ravel())),
        elementwise=False,
    ),
    OpInfo(
        "cann.grouped_bias_add_grad",
        reference=grouped_bias_add_grad,
        bounds=SUMS,
        flushes=True,
        measure=Ulp(of_sizes(grouped_bias_add_grad)),
        examples=(lambda f, x: f(x, _ends(x, x.shape[0])), lambda f, x: f(x[None])),
        elementwise=False,
    ),
]
