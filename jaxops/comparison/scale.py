"""The typical magnitude of a golden, which the default `atol` follows."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxops.comparison import blocks
from jaxops.comparison.workers import from_each_process, in_workers

_SAMPLE = 4096
_BITS = 12  # magnitudes that agree in so many bits count once, as a mask's do
_HEADROOM = 16  # of n evenly spread magnitudes, the least is seldom under 1 / (16 n) of the median


def scale_of(golden: Any, progress: Callable[[int], None] = lambda _: None) -> float:
    """The median of the distinct magnitudes, rounded up to a power of two. It is 1 for zeros.

    Every process that holds a part has to call.
    """
    step = golden.size // _SAMPLE | 1
    sizes = _gathered(golden, lambda x: _flat(x)[::step], progress)
    if step > 1 and not sizes.any():  # a sparse array
        sizes = np.union1d(sizes, _gathered(golden, lambda x: x[x != 0], progress))
    if not (positive := sizes[sizes > 0]).size:
        return 1.0
    median = float(positive[(positive.size - 1) // 2])
    # Large values must not hide the errors of a few zeros or ordinary values beside them.
    median = min(median, max(1.0, _HEADROOM * positive.size * float(sizes[0])))
    significand, exponent = math.frexp(median)
    return math.ldexp(1, min(exponent - (significand == 0.5), 1023))


def _gathered(x: Any, choose: Callable[[Any], Any], progress: Callable[[int], None]) -> np.ndarray:
    """The distinct magnitudes of the elements that are chosen from each block, in rising order."""
    if isinstance(x, np.ndarray) and x.size <= _SAMPLE:  # a short cut, for large dicts
        return _distinct(choose(x))
    found = [np.empty(0)]
    for sizes in in_workers(lambda b: _distinct(choose(b.golden[b.cut])), blocks.blocks(x, x)):
        found.append(sizes)
        progress(0)
    mine = np.concatenate(found)
    if blocks.spans_processes(x):
        texts = from_each_process(json.dumps(mine.tolist()))
        mine = np.concatenate([json.loads(text) for text in texts])
    return np.unique(mine)


def _flat(x: Any) -> Any:
    return x.flat if isinstance(x, np.ndarray) else x.ravel()  # NumPy's `ravel` may copy


def _distinct(x: Any) -> np.ndarray:
    with np.errstate(all="ignore"):
        sizes = np.abs(np.asarray(x).astype(complex if x.dtype.kind == "c" else float))
        significands, exponents = np.frexp(sizes[np.isfinite(sizes)])
        return np.unique(np.ldexp(np.floor(significands * 2**_BITS), exponents - _BITS))
