"""Evaluation of the fits in `coefficients`, whose terms run from the constant upwards."""

from collections.abc import Mapping, Sequence
from typing import Any

from jax import Array

Fits = Mapping[str, Sequence[float]]
"""A polynomial for each dtype, by name."""


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """The polynomial at `x`, for degree 1 and above.

    These kernels wait on latency, not throughput, so a long tail goes by Estrin's scheme. The
    constant is added last, as in Horner's rule, because its rounding is the one that counts.
    """
    return coefficients[0] + x * _estrin(x, coefficients[1:])


def _estrin(x: Array, terms: Sequence[Any]) -> Any:
    if len(terms) == 1:
        return terms[0]
    pairs = [low + x * high for low, high in zip(terms[::2], terms[1::2], strict=False)]
    return _estrin(x * x, [*pairs, *terms[2 * len(pairs) :]])


def horner(x: Array, coefficients: Sequence[float]) -> Array:
    """For a long series, where Estrin's would magnify the rounding of `x**2` by half the degree."""
    total: Any = coefficients[-1]
    for term in reversed(coefficients[:-1]):
        total = total * x + term
    return total


def fitted(x: Array, fits: Fits) -> Array:
    """The polynomial for the dtype of `x`."""
    return polynomial(x, fits[x.dtype.name])


def rational(x: Array, fit: Sequence[Sequence[float]]) -> Array:
    return polynomial(x, fit[0]) / polynomial(x, fit[1])
