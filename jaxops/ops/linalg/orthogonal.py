"""Factorisations with orthogonal factors."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core.dtypes import real_part
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.linalg import orthogonal as kernels
from jaxops.ops.arguments import ArgumentError, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact

Mode = Literal["reduced", "complete", "r", "raw", "full"]


class QRResult(NamedTuple):
    Q: Array
    R: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _matrices(a: ArrayLike, square: bool = False) -> tuple[Array, Any]:
    """`a` in the dtype that it is factorised in, and the dtype of the factors."""
    (x,) = promote_inexact(a)
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        wanted = "(..., n, n)" if square else "(..., m, n)"
        raise ArgumentError(f"a has the shape {x.shape}. Give matrices, of the shape {wanted}.")
    return upcast_half(x), x.dtype


def _symmetrized(x: Array) -> Array:
    return (x + x.mT.conj()) / 2


def _eigh(x: Array, lower: bool = True, subset_by_index: Any = None) -> list[Array]:
    return kernels.eigh(
        x, lower=lower, sort_eigenvalues=True, subset_by_index=subset_by_index, algorithm=None
    )


@op(cann="qr", namespace="linalg")
@jit("mode")
def qr(a: ArrayLike, mode: Mode = "reduced") -> Any:
    """The factorisation `a = Q @ R`, with orthonormal columns in Q and an upper triangular R.

    Its signs are LAPACK's, in a batch of any size.

    Past the rank of a matrix, the columns of Q can depend on the size of the batch. The derivative
    needs full rank.

    Args:
        a: Matrices of the shape `(..., m, n)`.
        mode: With `k = min(m, n)`, "reduced" gives Q of `m x k` and R of `k x n`. "complete" gives
            a square Q, "r" the reduced R alone, and "raw" the transposed reflectors and their
            factors. "full" is an old name for "reduced". It is static under `jit`.

    Returns:
        The named tuple `(Q, R)`, or R.

    Error on the CPU: at most 1 epsilon in half types; 10 in float32, float64 and complex types.
    That bounds LAPACK's ratios for the residual and for orthogonality. Subnormals may be flushed
    to zero.

    >>> jaxops.linalg.qr(jnp.array([[3.0, 0.0], [4.0, 5.0]])).R.round(4).tolist()
    [[-5.0, -4.0], [0.0, 3.0]]
    """
    x, dtype = _matrices(a)
    if mode == "raw":
        return QRResult(*(cast(y, dtype) for y in jnp.linalg.qr(x, "raw")))
    if mode not in ("reduced", "complete", "r", "full"):
        raise ArgumentError(f"mode is {mode!r}. Give 'reduced', 'complete', 'r' or 'raw'.")
    q, r = kernels.qr(x, pivoting=False, full_matrices=mode == "complete", use_magma=None)
    return cast(r, dtype) if mode == "r" else QRResult(cast(q, dtype), cast(r, dtype))


@op(namespace="linalg")
@jit("UPLO", "symmetrize_input")
def eigh(a: ArrayLike, UPLO: str | None = None, symmetrize_input: bool = True) -> EighResult:
    """The eigenvalues and eigenvectors of symmetric or Hermitian matrices.

    The sign of an eigenvector is arbitrary, and so is the basis for a repeated eigenvalue. In a
    large batch of small matrices they may differ from those that a matrix has alone.

    A NaN or an infinity makes all of that matrix's results NaN. At a repeated value the vectors
    have no derivative, as in JAX, but a function of the values alone has one.

    Args:
        a: Matrices of the shape `(..., n, n)`.
        UPLO: The triangle that is read without `symmetrize_input`: "L" or None for the lower, "U"
            for the upper. It is static under `jit`.
        symmetrize_input: Whether to take the mean of `a` and its conjugate transpose. It is static
            under `jit`.

    Returns:
        The named tuple `(eigenvalues, eigenvectors)`: the values in rising order, and a column of
        unit length for each.

    Error on the CPU: at most 1 epsilon in half types; 10 in float32 and float64. That bounds
    LAPACK's ratios for the residual and for orthogonality. Subnormals may be flushed to zero.

    >>> jaxops.linalg.eigh(jnp.array([[2.0, 1.0], [1.0, 2.0]])).eigenvalues.round(4).tolist()
    [1.0, 3.0]
    """
    x, dtype = _matrices(a, square=True)
    if UPLO not in (None, "L", "U"):
        raise ArgumentError(f"UPLO is {UPLO!r}. Give 'L', 'U' or None.")
    lower = UPLO != "U"
    if symmetrize_input:
        x = _symmetrized(x)
    else:  # so that the derivative is by the triangle that is read
        below = lax.broadcast_to_rank(jnp.tri(x.shape[-1], dtype=bool), x.ndim)
        x = jnp.where(below == lower, x, x.mT.conj())
    vectors, values = _eigh(x, lower)
    return EighResult(cast(values, real_part(dtype)), cast(vectors, dtype))


@op(cann="svd", namespace="linalg")
@jit("full_matrices", "compute_uv", "hermitian", "subset_by_index")
def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    subset_by_index: tuple[int, int] | None = None,
) -> Any:
    """The singular value decomposition `a = U @ diag(S) @ Vh`.

    A column of U and its row of Vh may change sign together, and the basis for a repeated or zero
    value is arbitrary. In a large batch of small matrices they may differ from those that a matrix
    has alone. All arguments but `a` are static under `jit`.

    A NaN or an infinity makes all of that matrix's results NaN. At a repeated value the vectors
    have no derivative, as in JAX, but a function of the values alone has one.

    Args:
        a: Matrices of the shape `(..., m, n)`.
        full_matrices: Whether U and Vh are square, or have only `min(m, n)` vectors each.
        compute_uv: Whether to give the vectors too.
        hermitian: Whether to take `a` as Hermitian, and find its SVD by `eigh`.
        subset_by_index: The range of values to compute, which only a TPU can restrict.

    Returns:
        The named tuple `(U, S, Vh)`, or S. The values are in falling order.

    Error on the CPU: at most 1 epsilon in half types; 10 in float32 and float64. That bounds
    LAPACK's ratios for the residual and for orthogonality. Subnormals may be flushed to zero.

    >>> jaxops.linalg.svd(jnp.array([[0.0, -2.0], [3.0, 0.0]])).S.tolist()
    [3.0, 2.0]
    """
    x, dtype = _matrices(a, square=hermitian)
    if hermitian:
        s, *vectors = _hermitian_svd(x, subset_by_index)
    else:
        s, *vectors = kernels.svd(
            x,
            full_matrices=full_matrices,
            compute_uv=compute_uv,
            subset_by_index=subset_by_index,
            algorithm=None,
        )
    s = cast(s, real_part(dtype))
    return SVDResult(cast(vectors[0], dtype), s, cast(vectors[1], dtype)) if compute_uv else s


def _hermitian_svd(x: Array, subset_by_index: Any) -> list[Array]:
    vectors, values = _eigh(_symmetrized(x), subset_by_index=subset_by_index)
    order = jnp.flip(jnp.argsort(abs(values)), -1)
    values = jnp.take_along_axis(values, order, -1)
    u = jnp.take_along_axis(vectors, order[..., None, :], -1)
    return [abs(values), u, jnp.where(values[..., None, :] < 0, -u, u).mT.conj()]
