"""The kinds of operand that an op can ask for."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jaxops.core import dtypes


@dataclass(frozen=True)
class Input:
    """How to make one operand. Samples draw any array, and `prepare` makes it valid."""

    low: float = -10.0
    high: float = 10.0
    """The ordinary range of the values that are drawn."""
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray
    """It may change the shape and the dtype."""
    special: bool = True
    """Whether to draw infinities, NaN, subnormals and every exponent too."""
    defined: Callable[[np.ndarray], np.ndarray] = np.asarray
    """For golden data, it replaces the values for which C and CANN leave the result undefined."""
    saturates: bool = False
    """Whether the op is flat away from zero, so that golden data has to favour small values."""


ONE, TWO, THREE = ((Input(),) * count for count in (1, 2, 3))
DIVISOR = Input(defined=lambda x: np.where(x == 0, x.dtype.type(1), x))


def _ascending(x: np.ndarray) -> np.ndarray:
    flat = x.ravel()[:1024]
    return flat[np.argsort(flat.astype(float) if dtypes.kind(x.dtype) == "floating" else flat)]


def _positive_definite(x: np.ndarray) -> np.ndarray:
    rows = np.atleast_2d(x).astype(complex if x.dtype.kind == "c" else float)
    gram = rows @ rows.conj().swapaxes(-1, -2)
    return (gram + rows.shape[-1] * np.eye(gram.shape[-1])).astype(x.dtype)


def _key(x: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(x.tobytes()), zlib.adler32(x.tobytes())], np.uint32)


SORTED = Input(prepare=_ascending)
"""A vector of up to 1024 elements, in rising order."""
POSITIVE_DEFINITE = Input(-1, 1, _positive_definite, special=False)
"""Hermitian positive definite matrices, as many rows square as the array that was drawn has."""
KEY = Input(prepare=_key)
"""The two words of a PRNG key, whatever the dtype."""


def indices(count: int) -> Input:
    """An int32 array of values below `count`, whatever the dtype."""
    return Input(0, count, lambda x: abs(x).astype(np.int32) % count, special=False)
