"""The primitives of `lax.linalg` that `calibrate` measures: their calls, operands and errors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jax import lax

Function = Callable[..., Any]
Shape = tuple[int, ...]


def general(dtype: str, shape: Shape, count: int = 1) -> list[np.ndarray]:
    return list(np.random.default_rng(0).standard_normal((count, *shape)).astype(dtype))


def positive_definite(dtype: str, shape: Shape) -> list[np.ndarray]:
    (a,) = general("float64", shape)
    return [(a @ a.mT + np.eye(shape[-1])).astype(dtype)]


def _norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1)


def _miss(product: np.ndarray, a: np.ndarray, *bases: np.ndarray) -> np.ndarray:
    """LAPACK's ratio for the residual, or for a basis's orthogonality where that is worse."""
    n = a.shape[-1]
    skews = (_norm(q.mT @ q - np.eye(n)) for q in bases)
    return np.max([_norm(product - a) / _norm(a), *skews], axis=0) / n


def _svd(a: Any) -> Any:
    u, s, vt = lax.linalg.svd(a)
    return s, u, vt  # the primitive's order


# A call that binds the primitive, its operands, and the error of its results.
CASES: dict[str, tuple[Function, Function, Function]] = {
    "qr": (lax.linalg.qr, general, lambda q, r, a: _miss(q @ r, a, q)),
    "eigh": (
        partial(lax.linalg.eigh, symmetrize_input=False),
        positive_definite,
        lambda v, w, a: _miss(v * w[..., None, :] @ v.mT, a, v),
    ),
    "svd": (_svd, general, lambda s, u, vt, a: _miss(u * s[..., None, :] @ vt, a, u, vt)),
    "svd of values": (
        partial(lax.linalg.svd, compute_uv=False),
        general,
        # Their squares sum to those of the entries.
        lambda s, a: abs(np.sqrt((s * s).sum(-1) / (a * a).sum((-2, -1))) - 1) / a.shape[-1],
    ),
}
