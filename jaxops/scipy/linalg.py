"""`jax.scipy.linalg`, with our ops under SciPy's signatures.

As in JAX, the arguments that ask to overwrite or to check an operand have no effect. A problem
that our op does not solve goes to JAX's function.
"""

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array
from jax.typing import ArrayLike

from jaxops import linalg as _ops
from jaxops.namespaces.names import adopted
from jaxops.scipy._names import fill as _fill

solve_triangular = _ops.solve_triangular


def _theirs(name: str) -> Any:
    return adopted(__name__, name, getattr(jax.scipy.linalg, name))


def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """`jaxops.linalg.cholesky`, of the upper triangle or of the `lower` one."""
    if lower:
        return _ops.cholesky(a, symmetrize_input=False)
    return _ops.cholesky(jnp.matrix_transpose(a), symmetrize_input=False).mT


def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """`jaxops.linalg.det`."""
    return _ops.det(a)


def inv(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """`jaxops.linalg.inv`."""
    return _ops.inv(a)


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    debug: bool = False,
    check_finite: bool = True,
    assume_a: str = "gen",
) -> Array:
    """`jaxops.linalg.solve`, or JAX's function if `assume_a` names a kind of matrix."""
    if assume_a != "gen":
        return _theirs("solve")(a, b, lower, assume_a=assume_a)
    return _ops.solve(a, b)


def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: None = None,
    type: int = 1,
    check_finite: bool = True,
) -> Any:
    """`jaxops.linalg.eigh`, or JAX's function for a generalised problem."""
    if b is not None or eigvals is not None or type != 1:
        return _theirs("eigh")(a, b, lower, eigvals_only, eigvals=eigvals, type=type)
    values, vectors = _ops.eigh(a, "L" if lower else "U")
    return values if eigvals_only else (values, vectors)


def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    lwork: Any = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Array, ...]:
    """`jaxops.linalg.qr` in the modes "full", "economic" and "r", or JAX's with `pivoting`."""
    if pivoting or mode not in ("full", "economic", "r"):
        return _theirs("qr")(a, mode=mode, pivoting=pivoting)
    q, r = _ops.qr(a, "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """`jaxops.linalg.svd`."""
    result = _ops.svd(a, full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


_fill(globals())

if TYPE_CHECKING:  # last, so that our definitions keep their names
    from jax.scipy.linalg import *  # type: ignore[assignment]  # noqa: F403
