"""The norms of `jax.numpy.linalg`, without overflow or underflow on the way.

A sum or a maximum of magnitudes has none, and LAPACK scales a matrix for its singular values.
"""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.exact.casts import upcast_half
from jaxops.kernels.math.hypot import hypot
from jaxops.kernels.reductions import norms
from jaxops.kernels.reductions.overflow import normaliser
from jaxops.numpy._twins import twin
from jaxops.ops.promotion import promote_inexact
from jaxops.ops.reductions.arguments import normalize_axes

__all__ = ["cond", "matrix_norm", "norm", "vector_norm"]

_FROBENIUS = (None, "f", "fro")


def _magnitudes(x: Array) -> Array:
    """The derivative of JAX's complex `abs` multiplies before it divides."""
    return hypot(x.real, x.imag) if jnp.iscomplexobj(x) else x


def _of_vectors(x: Array, axis: Any, p: Any) -> Array:
    if p == 0:
        return jnp.linalg.vector_norm(x, axis=axis, ord=p)
    if p in (1, math.inf, -math.inf):
        return jnp.linalg.vector_norm(_magnitudes(x), axis=axis, ord=p)
    x = upcast_half(*promote_inexact(x))
    return norms.norm(x if p == 2 else _magnitudes(x), axes=normalize_axes(x, axis), p=float(p))


def _of_matrices(x: Array, axes: Any, order: Any) -> Array | None:
    if order in _FROBENIUS:
        return _of_vectors(x, axes, 2)
    return None if order in (2, -2, "nuc") else jnp.linalg.norm(_magnitudes(x), order, axes)


@twin(jnp.linalg.vector_norm, "x")
def vector_norm(x: Array, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    return _of_vectors(x, axis, 2 if ord is None else ord)


@twin(jnp.linalg.matrix_norm, "x")
def matrix_norm(x: Array, keepdims: bool = False, ord: Any = "fro") -> Array | None:
    return _of_matrices(x, (-2, -1), ord)


@twin(jnp.linalg.norm, "x")
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array | None:
    if ord is None or len(normalize_axes(x, axis)) == 1:
        return _of_vectors(x, axis, 2 if ord is None else ord)
    return _of_matrices(x, axis, ord)


@twin(jnp.linalg.cond, "x")
def cond(x: Array, p: Any = None) -> Array:
    (x,) = promote_inexact(x)
    x *= normaliser(abs(x).sum((-2, -1), keepdims=True)).astype(x.dtype)
    if p is None or p not in _FROBENIUS:
        return jnp.linalg.cond(x, p)
    found = _of_vectors(x, (-2, -1), 2) * _of_vectors(jnp.linalg.inv(x), (-2, -1), 2)
    return jnp.where(jnp.isnan(found) & ~jnp.isnan(x).any((-2, -1)), jnp.inf, found)
