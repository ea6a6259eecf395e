"""Linear systems, inverses and Cholesky factors of small real matrices, with their derivatives."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import over_leading_axes
from jaxops.kernels.linalg import elimination, factorizations
from jaxops.kernels.linalg.entries import (
    MANY,
    Grid,
    along_rows,
    is_small,
    kernel,
    transposed,
    unrolled,
)
from jaxops.kernels.linalg.fallback import with_fallback
from jaxops.kernels.linalg.lanes import total
from jaxops.kernels.linalg.products import matmul


def _residual(da: Array | None, db: Array | None, x: Array, transpose: bool) -> Array:
    """`db - da @ x`, which the tangent of a solution solves for."""
    if da is None:
        assert db is not None
        return db
    moved = matmul(da, x, transpose_a=transpose)
    return -moved if db is None else db - moved


def _triangle(a: Array, *, lower: bool, strict: bool = False) -> Array:
    return jnp.tril(a, -strict) if lower else jnp.triu(a, +strict)


# General systems


def _solve_plain(a: Array, b: Array, *, transpose: bool) -> Array:
    if not transpose:
        return jnp.linalg.solve(a, b)
    # This way XLA shares one factorisation between a solution and its gradient.
    b = b + jnp.zeros_like(a[..., :1])
    return jax.linear_transpose(lambda b: jnp.linalg.solve(a, b), b)(b)[0]


def _solve_jvp(operands: Any, tangents: Any, *, transpose: bool) -> tuple[Array, Array]:
    x, (da, db) = solve(*operands, transpose=transpose), tangents
    return x, solve(operands[0], _residual(da, db, x, transpose), transpose=transpose)


def _solve_transpose(dx: Array, a: Array, _: None, *, transpose: bool) -> Array:
    return solve(a, dx, transpose=not transpose)


def _solve(a: Array, b: Array, *, transpose: bool) -> Array:
    if is_small(a) and is_small(b):
        return with_fallback(unrolled(elimination.solve), _solve_plain)(a, b, transpose=transpose)
    factors, _, order = factorizations.lu(a)
    if not transpose:
        b = jnp.take_along_axis(b, order[..., None], -2, mode="promise_in_bounds")
    for lower in (not transpose, transpose):
        b = solve_triangular(factors, b, lower=lower, transpose=transpose, unit_diagonal=lower)
    if transpose:
        places = jnp.arange(a.shape[-1])
        rows = total(jnp.where(order[..., i, None] == places, i, 0) for i in range(len(places)))
        b = jnp.take_along_axis(b, rows[..., None], -2, mode="promise_in_bounds")
    return b


solve = kernel("solve", _solve_plain, _solve, jvp=_solve_jvp, transpose=_solve_transpose)


def _inv_plain(a: Array) -> Array:
    """Unlike `jnp.linalg.inv`, it takes a batch that is sharded on an explicit mesh."""
    return jnp.linalg.solve(a, jnp.zeros_like(a) + jnp.eye(a.shape[-1], dtype=a.dtype))


def _inv_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    x = inv(*operands)
    return x, -matmul(matmul(x, *tangents), x)


def _inv(a: Array) -> Array:
    if is_small(a):
        return with_fallback(unrolled(elimination.inverse), _inv_plain)(a)
    return _solve(a, jnp.zeros_like(a) + jnp.eye(a.shape[-1], dtype=a.dtype), transpose=False)


inv = kernel("inv", _inv_plain, _inv, jvp=_inv_jvp)


# Triangular systems


def substitution_gains(count: int, n: int, vectors: int) -> bool:
    """Whether substitution beats BLAS for `count` matrices of `n` rows, with so many vectors each.

    BLAS spends most on the call until there are a few hundred products. Beyond that, LLVM does not
    unroll the loop over the rows, and each row repeats the work of those before it. Four rows fill
    a tile of BLAS's, which makes that size the hardest to beat.
    """
    if n == 4:
        return vectors <= (256 if count == 1 else 4)
    return n < 4 or (count >= MANY and n * n * vectors <= 512)


def substitute(
    a: Array, b: Array, *, left_side: bool, lower: bool, transpose: bool, unit_diagonal: bool
) -> Array:
    """As `lax.linalg.triangular_solve`, by unrolled substitution."""
    flip = transpose == left_side  # from the right, it is the transposed system

    def of_grids(a: Grid, b: Grid) -> Grid:
        a = transposed(a) if flip else a
        return elimination.substitute(a, b, lower=lower != flip, unit_diagonal=unit_diagonal)

    def from_the_right(a: Grid, b: Grid) -> Grid:
        return transposed(of_grids(a, transposed(b)))

    # This takes longer to compile, but it is vectorised across the batch.
    count = math.prod(a.shape[:-2])
    if is_small(a) and is_small(b) and count > 8:
        return unrolled(of_grids if left_side else from_the_right)(a, b)
    return along_rows(of_grids, a, b, -2 if left_side else -1)


def _triangular_plain(
    a: Array, b: Array, *, lower: bool, transpose: bool, unit_diagonal: bool
) -> Array:
    return jax.scipy.linalg.solve_triangular(a, b, int(transpose), lower, unit_diagonal)


def _triangular_cpu(a: Array, b: Array, **params: bool) -> Array:
    count, (n, vectors) = math.prod(a.shape[:-2]), b.shape[-2:]
    known = isinstance(count, int) and isinstance(b.size, int)
    # BLAS is quick at these, and JAX dispatches a call to it with less delay.
    if known and count >= 1024 and substitution_gains(count, n, vectors):
        return substitute(a, b, left_side=True, **params)
    return _triangular_plain(a, b, **params)


def _triangular_jvp(operands: Any, tangents: Any, **params: bool) -> tuple[Array, Array]:
    x, (da, db) = solve_triangular(*operands, **params), tangents
    if da is not None:
        da = _triangle(da, lower=params["lower"], strict=params["unit_diagonal"])
    return x, solve_triangular(operands[0], _residual(da, db, x, params["transpose"]), **params)


def _triangular_transpose(
    dx: Array, a: Array, _: None, *, transpose: bool, **params: bool
) -> Array:
    return solve_triangular(a, dx, transpose=not transpose, **params)


solve_triangular = over_leading_axes(
    "solve_triangular",
    _triangular_plain,
    cpu=_triangular_cpu,
    jvp=_triangular_jvp,
    transpose=_triangular_transpose,
)


# Cholesky factors


def _cholesky_plain(a: Array, *, symmetrize_input: bool) -> Array:
    return lax.linalg.cholesky(a, symmetrize_input=symmetrize_input)


def _cholesky_jvp(operands: Any, tangents: Any, *, symmetrize_input: bool) -> tuple[Array, Array]:
    """`L^-1 dA L^-T` is the sum of `L^-1 dL`, which is lower triangular, and its transpose."""
    factor, (da,) = cholesky(*operands, symmetrize_input=symmetrize_input), tangents
    da = (da + da.mT) / 2 if symmetrize_input else jnp.tril(da) + jnp.tril(da, -1).mT
    params = {"lower": True, "transpose": False, "unit_diagonal": False}
    inner = solve_triangular(factor, solve_triangular(factor, da, **params).mT, **params)
    n = factor.shape[-1]
    half = (np.tri(n) - np.eye(n) / 2).astype(factor.dtype)
    return factor, matmul(factor, inner * half)


cholesky = kernel("cholesky", _cholesky_plain, factorizations.cholesky, jvp=_cholesky_jvp)
