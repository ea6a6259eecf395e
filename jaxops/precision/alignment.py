"""Eigenvectors and singular vectors have arbitrary signs, and bases where values repeat."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxops.precision.floats import limits, widen

_REPEATED = 100  # how many roundings of the largest value two may differ by, and count as one


def aligned(op: str, own: Sequence[Any], reals: Sequence[Any]) -> list[Any]:
    """A run's `own` decomposition, with the choices that the real one made."""
    if own is reals or not all(np.isfinite(x).all() and x.size for x in (*own, *reals)):
        return list(own)
    found, epsilon = list(map(widen, own)), limits(reals[0].dtype).epsilon
    if op == "eig":
        found = _in_order(found, widen(reals[0]))
    values = found[1 if op == "eigh" else 0]
    for i, vectors in enumerate(found):
        if vectors is not values:
            by_rows = op == "svd" and i == 2
            ours, theirs = (x.mT if by_rows else x for x in (vectors, widen(reals[i])))
            turned = _turned(ours, theirs, values, 0 if op == "eig" else epsilon)
            found[i] = turned.mT if by_rows else turned
    return [x.astype(old.dtype) for x, old in zip(found, own, strict=True)]


def _in_order(results: list[Any], target: Any) -> list[Any]:
    """The values and columns of `eig`, whose order is arbitrary too, in that of the target."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    distances = abs(target[..., :, None] - results[0][..., None, :])
    order = np.vectorize(lambda x: linear_sum_assignment(x)[1], signature="(n,n)->(n)")(distances)
    columns = (np.take_along_axis(x, order[..., None, :], -1) for x in results[1:])
    return [np.take_along_axis(results[0], order, -1), *columns]


def _turned(vectors: Any, target: Any, values: Any, epsilon: float) -> Any:
    """The columns, mixed among those of one value so as to lie nearest to the target's."""
    padding = [(0, 0)] * (values.ndim - 1) + [(0, vectors.shape[-1] - values.shape[-1])]
    values = np.pad(values, padding)[..., None]
    gap = _REPEATED * epsilon * abs(values).max(-2, keepdims=True)
    u, _, vt = np.linalg.svd((vectors.conj().mT @ target) * (abs(values - values.mT) <= gap))
    return vectors @ u @ vt
