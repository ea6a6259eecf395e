"""The first two derivatives of a determinant, for matrices of any size and rank.

For an ordinary matrix the cofactors are the determinant times the transposed inverse. That is
stable however small a pivot is, provided that both come from the same factors.

Otherwise elimination gives `left @ a @ right = diag(pivots)`, and the minors of a diagonal matrix
are products of pivots, with nothing divided. Complete pivoting keeps `left` and `right` small. Rows
and columns are scaled first, in float64 with the exponents kept apart, so nothing overflows before
the result does.

That is on the CPU. Other backends, and further derivatives, take JAX's rule.
"""

import functools
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.primitives import Kernel, over_leading_axes
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.fp.exponents import power_of_two
from jaxops.kernels.fp.scaled import Scaled
from jaxops.kernels.reductions.products import scaled_others

_GROWTH = 256  # the second derivative cancels by about the size of `right`
_MATRIX = (-2, -1)


class _Diagonalised(NamedTuple):
    left: Array
    pivots: Array
    right: Array
    sign: Array


def _quotient(x: Array, pivot: Array) -> Array:
    return jnp.where(x == 0, 0, divide(x, pivot))


def _inverted(lu: Array, rows: Array, columns: Array | None, exchanges: Array) -> _Diagonalised:
    """From the factors of the matrix whose rows and columns are in these orders."""
    index, pivots = jnp.arange(lu.shape[-1]), jnp.diagonal(lu, axis1=-2, axis2=-1)
    solve = functools.partial(lax.linalg.triangular_solve, unit_diagonal=True)
    columns = jnp.broadcast_to(index, rows.shape) if columns is None else columns
    by_rows, by_columns = ((x[..., None] == index).astype(lu.dtype) for x in (rows, columns))
    left = solve(lu, by_rows, left_side=True, lower=True)
    right = solve(_quotient(jnp.triu(lu, 1), pivots[..., None]), by_columns.mT)
    sign = (1 - 2 * (exchanges % 2)).astype(lu.dtype)
    return _Diagonalised(left, pivots, right, sign[..., None, None])


def _with_partial_pivoting(a: Array) -> _Diagonalised:
    lu, chosen, rows = lax.linalg.lu(a)
    return _inverted(lu, rows, None, (chosen != jnp.arange(a.shape[-1])).sum(-1))


def _with_complete_pivoting(a: Array) -> _Diagonalised:
    n = a.shape[-1]
    index = jnp.arange(n)

    def step(k: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        a, rows, columns, exchanges = state
        sizes = jnp.where((index[:, None] >= k) & (index >= k), abs(a), -1)
        # JAX 0.8 cannot lower an `argmax` of float64 unless the user has turned x64 on.
        places = jnp.where(sizes == sizes.max(), index[:, None] * n + index, n * n - 1)
        i, j = jnp.divmod(places.min(), n)
        down, across = (jnp.where(index == k, x, jnp.where(index == x, k, index)) for x in (i, j))
        a = a[down][:, across]
        multipliers = jnp.where(index > k, _quotient(a[:, k], a[k, k]), 0)
        a -= jnp.outer(multipliers, jnp.where(index > k, a[k], 0))
        a = jnp.where((index[:, None] > k) & (index == k), multipliers[:, None], a)
        return a, rows[down], columns[across], exchanges + (i != k) + (j != k)

    def factor(a: Array) -> tuple[Array, ...]:
        return lax.fori_loop(0, n - 1, step, (a, index, index, jnp.int64(0)))

    return _inverted(*jnp.vectorize(factor, signature="(n,n)->(n,n),(n),(n),()")(a))


def _diagonalised(a: Array) -> _Diagonalised:
    """By LAPACK, unless that leaves a small pivot with large entries beside it."""
    found = _with_partial_pivoting(a)
    trusted = (abs(found.right) < _GROWTH).all(_MATRIX) | ~jnp.isfinite(a).all(_MATRIX)

    def again() -> _Diagonalised:
        """A matrix's result does not depend on the rest of its batch."""
        pairs = zip(found, _with_complete_pivoting(a), strict=True)
        return _Diagonalised(
            *(
                jnp.where(jnp.expand_dims(trusted, range(trusted.ndim, x.ndim)), x, y)
                for x, y in pairs
            )
        )

    return lax.cond(trusted.all(), lambda: found, again)


def _largest(x: Scaled, axes: Any) -> Array:
    """The exponent, or 0 if all are zero."""
    top = x.exponent.max(axes, keepdims=True)
    return jnp.where((x.significand == 0).all(axes, keepdims=True), 0, top)


def _near_one(x: Scaled, axes: Any) -> tuple[Array, Array]:
    top = _largest(x, axes)
    return x.in_units_of(top), top


def _careful(a: Array, direction: Array | None = None) -> Array:
    dtype, entries = a.dtype, Scaled.of(a)
    rows = _largest(entries, -1)
    columns = _largest(Scaled(entries.significand, entries.exponent - rows), -2)
    scales, a = rows + columns, entries.in_units_of(rows + columns)
    exponent = rows.sum(-2, keepdims=True) + columns.sum(-1, keepdims=True) - scales
    if direction is None:
        left, pivots, right, sign = _with_complete_pivoting(a)
        minors, top = _near_one(scaled_others(pivots[..., None], (a.ndim - 2,)), -2)
        inner = minors * right.mT
    else:
        left, pivots, right, sign = _diagonalised(a)
        given = Scaled.of(direction)
        move, size = _near_one(Scaled(given.significand, given.exponent - scales), _MATRIX)
        move, diagonal = left @ move @ right, jnp.eye(a.shape[-1], dtype=bool)
        pairs = scaled_others(jnp.where(diagonal, 1, pivots[..., None, :]), (a.ndim - 1,))
        minors, top = _near_one(pairs * Scaled.of((~diagonal).astype(a.dtype)), _MATRIX)
        sums = minors @ jnp.diagonal(move, axis1=-2, axis2=-1)[..., None]
        inner, top = jnp.where(diagonal, sums, -minors * move.mT) @ right.mT, top + size
    return Scaled.normalised(sign * (left.mT @ inner), exponent + top).astype(dtype)


def _cpu(a: Array) -> Array:
    (lu, chosen, rows), index = lax.linalg.lu(a), jnp.arange(a.shape[-1])
    solve = functools.partial(lax.linalg.triangular_solve, lu, left_side=True)
    inverse = solve(
        solve((rows[..., None] == index).astype(a.dtype), lower=True, unit_diagonal=True)
    )
    pivots = jnp.diagonal(lu, axis1=-2, axis2=-1)
    det = Scaled.of(jnp.where(chosen == index, pivots, -pivots)).prod()
    det = det.map(lambda x: x[..., None, None])
    half = jnp.clip(det.exponent, -2044, 2044)
    result = inverse.mT * det.significand * power_of_two(half // 2) * power_of_two(half - half // 2)
    # Between such rows and columns, neither a multiplier nor the inverse underflows.
    sizes = jnp.concatenate([abs(a).sum(-1), abs(a).sum(-2)], -1)
    limit = 2.0 ** (jnp.finfo(a.dtype).maxexp // 4)
    trusted = ((1 / limit < sizes) & (sizes < limit)).all(-1) & jnp.isfinite(inverse.sum(_MATRIX))
    trusted &= (pivots != 0).all(-1)
    result = result.astype(a.dtype)
    return lax.cond(
        trusted.all(),
        lambda: result,
        lambda: jnp.where(trusted[..., None, None], result, _careful(a)),
    )


def _plain(a: Array) -> Array:
    result, pull = jax.vjp(jnp.linalg.det, a)
    return pull(jnp.ones_like(result))[0]


def _tangent_plain(a: Array, direction: Array) -> Array:
    a, direction = jnp.broadcast_arrays(a, direction)
    return jax.jvp(_plain, (a,), (direction,))[1]


def _tangent_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    (a, direction), (da, moved) = operands, tangents
    terms = [] if moved is None else [_tangent(a, moved)]
    if da is not None:
        terms.append(jax.jvp(lambda a: _tangent_plain(a, direction), (a,), (da,))[1])
    return _tangent(a, direction), functools.reduce(operator.add, terms)


_tangent: Kernel = over_leading_axes(
    "cofactors_tangent",
    _tangent_plain,
    cpu=_careful,
    jvp=_tangent_jvp,
    transpose=lambda cotangent, a, _: _tangent(a, cotangent),  # a Hessian is symmetric
)
cofactors: Kernel = over_leading_axes(
    "cofactors_by_elimination",
    _plain,
    cpu=_cpu,
    jvp=lambda a, da: (cofactors(*a), _tangent(*a, *da)),
)
"""Of real or complex matrices with a known size that is not zero."""
