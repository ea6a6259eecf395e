"""Linear systems, inverses, Cholesky factors and determinants."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.linalg import determinants, solvers
from jaxops.kernels.linalg.entries import is_factored
from jaxops.ops.arguments import ArgumentError, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact

_TRANSPOSES = {0: False, "N": False, 1: True, "T": True, 2: True, "C": True}


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


@op(cann="cholesky", namespace="linalg")
@jit("upper", "symmetrize_input")
def cholesky(a: ArrayLike, *, upper: bool = False, symmetrize_input: bool = True) -> Array:
    """The triangular `L` for which `L @ L.conj().T` is the positive definite matrix `a`.

    Args:
        a: Hermitian matrices, of shape `(..., n, n)`.
        upper: Whether to give the conjugate transpose of `L`.
        symmetrize_input: Whether to take the mean of `a` and its conjugate transpose. If not, only
            the lower triangle is read.

    Returns:
        An array of the shape of `a`. The triangle is NaN where `a` is not positive definite.

    Error on the CPU: at most 4 epsilon in half types, float32, float64 and complex types. It is
    LAPACK's test ratio: the norm of the residual, over `n` times that of `a`.
    Subnormals may be flushed to zero.

    >>> jaxops.linalg.cholesky(jnp.array([[4, 2], [2, 10]])).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    dtype, a = _widened(a)
    function = solvers.cholesky if is_factored(a) else lax.linalg.cholesky
    factor = function(a, symmetrize_input=bool(symmetrize_input))
    return cast(factor.mT.conj() if upper else factor, dtype)


@op(namespace="linalg")
@jit()
def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """The `x` for which `a @ x` is `b`, by Gaussian elimination with partial pivoting.

    Args:
        a: Matrices, of shape `(..., n, n)`.
        b: One vector, of shape `(n,)`, or matrices `(..., n, k)` whose leading axes broadcast
            with those of `a`. For a batch of vectors, pass `b[..., None]` or use `vmap`.

    Returns:
        An array of shape `(..., n)` or `(..., n, k)`. A zero pivot gives infinities or NaN.

    Error on the CPU: at most 4 epsilon in half types, float32, float64 and complex types. It is
    LAPACK's test ratio: the norm of `b - a @ x`, over `n` times those of `a` and `x`.
    Subnormals may be flushed to zero.

    >>> jaxops.linalg.solve(jnp.array([[0, 2], [4, 1]]), jnp.array([2, 9])).tolist()
    [2.0, 1.0]
    """
    dtype, a, b = _widened(a, b)
    _check_system(a, b)
    x = _by_kernel(solvers.solve, a, b, transpose=False)
    return cast(jnp.linalg.solve(a, b) if x is None else x, dtype)


@op(cann="triangular_solve", namespace="linalg")
@jit("trans", "lower", "unit_diagonal")
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: Any = None,
    check_finite: bool = True,
) -> Array:
    """The `x` for which `a @ x` is `b`, where `a` is triangular. It is `jax.scipy.linalg`'s.

    Args:
        a: Matrices, of shape `(..., n, n)`. Only one triangle is read.
        b: One vector, of shape `(n,)`, or matrices `(..., n, k)` whose leading axes broadcast
            with those of `a`.
        trans: 0 or "N" for `a`, 1 or "T" for its transpose, 2 or "C" for its conjugate transpose.
        lower: Whether to read the lower triangle and not the upper.
        unit_diagonal: Whether to take the diagonal for ones, without reading it.
        overwrite_b: Ignored, as in JAX.
        debug: Ignored.
        check_finite: Ignored.

    Returns:
        An array of shape `(..., n)` or `(..., n, k)`. A zero on the diagonal gives infinities or
        NaN.

    Error on the CPU: at most 4 epsilon in half types, float32, float64 and complex types. It is
    LAPACK's test ratio: the norm of `b - a @ x`, over `n` times those of `a` and `x`.
    Subnormals may be flushed to zero.

    >>> jaxops.linalg.solve_triangular(jnp.array([[2, 1], [0, 4]]), jnp.array([4, 8])).tolist()
    [1.0, 2.0]
    """
    if trans not in _TRANSPOSES:
        raise ValueError(f"trans is {trans!r}. Give 0 or 'N', 1 or 'T', or 2 or 'C'.")
    dtype, a, b = _widened(a, b)
    x = None
    # JAX still takes such a `b` for a batch of vectors, with a warning.
    if not (1 < b.ndim == a.ndim - 1 and b.shape[-1] == a.shape[-1]):
        _check_system(a, b)
        flags = {"lower": bool(lower), "unit_diagonal": bool(unit_diagonal)}
        x = _by_kernel(solvers.solve_triangular, a, b, transpose=_TRANSPOSES[trans], **flags)
    if x is None:
        x = jax.scipy.linalg.solve_triangular(a, b, trans, lower, unit_diagonal)
    return cast(x, dtype)


@op(namespace="linalg")
@jit()
def inv(a: ArrayLike) -> Array:
    """The inverse of each matrix. To apply it to a vector, `solve` is quicker and more accurate.

    Args:
        a: Matrices, of shape `(..., n, n)`.

    Returns:
        An array of the shape of `a`. A zero pivot gives infinities or NaN.

    Error on the CPU: at most 4 epsilon in half types, float32, float64 and complex types. It is
    the norm of `I - a @ x`, over `n` times those of `a` and the result `x`.
    Subnormals may be flushed to zero.

    >>> jaxops.linalg.inv(jnp.array([[2, 1], [2, 2]])).tolist()
    [[1.0, -0.5], [-1.0, 1.0]]
    """
    dtype, a = _widened(a)
    return cast((solvers.inv if is_factored(a) else jnp.linalg.inv)(a), dtype)


@op(namespace="linalg")
@jit()
def det(a: ArrayLike) -> Array:
    """The determinant of each matrix.

    On the CPU its first and second derivatives hold for a singular matrix too, of any size or rank.

    Args:
        a: Matrices, of shape `(..., n, n)`.

    Returns:
        An array of shape `(...)`. Up to 4 x 4, a real one overflows only if the exact value does.

    Error on the CPU: at most 4 epsilon in half types, float32, float64 and complex types. It is
    the relative error, over `n` times the condition number plus the size of the logarithm.
    Subnormals may be flushed to zero.

    >>> jaxops.linalg.det(jnp.array([[1, 2], [4, 5]])).item()
    -3.0
    """
    dtype, a = _widened(a)
    return cast(determinants.det(a), dtype)


@op(cann="slogdet", namespace="linalg")
@jit("method")
def slogdet(a: ArrayLike, *, method: str | None = None) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its size, which does not overflow.

    Args:
        a: Matrices, of shape `(..., n, n)`.
        method: "lu" or None for Gaussian elimination, or "qr" for JAX's Householder reflections.

    Returns:
        A named tuple of `sign` and `logabsdet`, each of shape `(...)`. A zero pivot gives 0 and
        -inf. The sign of a complex determinant has modulus 1.

    Error on the CPU: at most 4 epsilon in half types, float32 and float64. It is the error of the
    logarithm, over its size plus `n` times the condition number.
    Subnormals may be flushed to zero.

    >>> sign, log = jaxops.linalg.slogdet(jnp.array([[0, 1e30], [1e30, 0]]))
    >>> sign.item(), round(log.item(), 2)
    (-1.0, 138.16)
    """
    if method not in (None, "lu", "qr"):
        raise ValueError(f"method is {method!r}. Give 'lu', 'qr' or None.")
    dtype, a = _widened(a)
    if is_factored(a) and method != "qr":
        sign, log = determinants.sign(a), determinants.log(a)
    else:
        sign, log = jnp.linalg.slogdet(a, method=method)
    return SlogdetResult(cast(sign, dtype), cast(log, dtypes.real_part(dtype)))


def _widened(a: ArrayLike, *others: ArrayLike) -> tuple[Any, ...]:
    """The result's dtype, and the operands in the one that it is computed in. `a` is square."""
    shape = jnp.shape(a)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ArgumentError(f"`a` has shape {shape}. Give square matrices, of shape (..., n, n).")
    arrays = promote_inexact(a, *others)
    return arrays[0].dtype, *map(upcast_half, arrays)


def _check_system(a: Array, b: Array) -> None:
    n = a.shape[-1]
    if b.shape[-2:][:1] != (n,):
        raise ArgumentError(
            f"`a` has shape {a.shape} and `b` {b.shape}. Give `b` the shape ({n},) or "
            f"(..., {n}, k). For a batch of vectors, pass `b[..., None]`."
        )
    try:
        jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ArgumentError(
            f"the batches of shapes {a.shape} and {b.shape} do not broadcast. "
            "Before the last two, each axis must match or be 1."
        ) from None


def _by_kernel(kernel: Any, a: Array, b: Array, **params: bool) -> Array | None:
    """The solution, or None if the system is not small."""
    columns = b[:, None] if b.ndim == 1 else b
    if not is_factored(a) or not columns.size:
        return None
    rank = max(a.ndim, columns.ndim)
    x = kernel(lax.broadcast_to_rank(a, rank), lax.broadcast_to_rank(columns, rank), **params)
    return x[..., 0] if b.ndim == 1 else x
