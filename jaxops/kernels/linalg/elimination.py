"""Gaussian elimination and its relatives, on grids of entries. The steps are LAPACK's.

Each quotient is a true division. A reciprocal would round twice, and be flushed for a huge pivot.
"""

import functools
import operator
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.fp.workarounds import divide_exactly
from jaxops.kernels.linalg import fallback
from jaxops.kernels.linalg.entries import Grid, transposed
from jaxops.kernels.linalg.lanes import largest


class Elimination(NamedTuple):
    rows: Grid
    """L below the diagonal and U from it on. Any further columns have been divided by L."""
    swaps: list[dict[int, Array]]
    """For each step, and each later row, whether that was the pivot's."""


def eliminate(rows: Grid) -> Elimination:
    """LU with partial pivoting, of the leading square. A zero pivot leaves its column as it is."""
    rows, swaps = list(rows), []
    for k in range(len(rows) - 1):
        swaps.append(_find_pivot(rows, k))
        rows = _swapped(rows, k, swaps[k])
        top = rows[k]
        pivot = jnp.where(top[k] == 0, 1, top[k])
        for i, row in enumerate(rows[k + 1 :], k + 1):
            factor = divide_exactly(row[k], pivot)
            rest = (x - factor * y for x, y in zip(row[k + 1 :], top[k + 1 :], strict=True))
            rows[i] = [*row[:k], factor, *rest]
    return Elimination(rows, swaps)


def _find_pivot(rows: Grid, k: int) -> dict[int, Array]:
    """The first of the largest in column `k`, from row `k` down."""
    best, chosen = abs(rows[k][k]), dict[int, Array]()
    for i in range(k + 1, len(rows)):
        larger = abs(rows[i][k]) > best
        best = lax.select(larger, abs(rows[i][k]), best)
        chosen = {j: flag & ~larger for j, flag in chosen.items()} | {i: larger}
    return chosen


def _swapped(rows: Grid, k: int, chosen: dict[int, Array]) -> Grid:
    """With row `k` exchanged for the one that is chosen, if any is."""
    result = list(rows)
    for i, flag in chosen.items():
        result[k] = [lax.select(flag, x, y) for x, y in zip(rows[i], result[k], strict=True)]
        result[i] = [lax.select(flag, x, y) for x, y in zip(rows[k], rows[i], strict=True)]
    return result


def is_doubtful(rows: Grid, *, ties: bool = False) -> Array:
    """Whether to leave to LAPACK the matrix that was eliminated to these rows."""
    terms = [
        largest(map(abs, rows[k][:k])) * largest(abs(row[k]) for row in rows[:k])
        for k in range(1, len(rows))
    ]
    rivals = [largest(abs(row[k]) for row in rows[k + 1 :]) for k in range(1, len(rows) - 1)]
    pivots = [row[k] for k, row in enumerate(rows)]
    return fallback.is_lu_doubtful(pivots, terms, rivals if ties else ())


def marked(result: Grid, doubtful: Array) -> Grid:
    *rows, (*others, last) = result
    return [*rows, [*others, fallback.mark(last, doubtful)]]


def substitute(a: Grid, b: Grid, *, lower: bool, unit_diagonal: bool = False) -> Grid:
    """The solution of a triangular system. The other triangle is not read."""
    x: dict[int, list[Array]] = {}
    for i in range(len(a))[:: 1 if lower else -1]:
        row = b[i]
        for j, known in x.items():
            row = [rest - a[i][j] * y for rest, y in zip(row, known, strict=True)]
        x[i] = row if unit_diagonal else [divide_exactly(rest, a[i][i]) for rest in row]
    return [x[i] for i in range(len(a))]


def solve(a: Grid, b: Grid, *, transpose: bool = False) -> Grid:
    a = transposed(a) if transpose else a
    rows = eliminate([left + right for left, right in zip(a, b, strict=True)]).rows
    x = substitute(rows, [row[len(a) :] for row in rows], lower=False)
    return marked(x, is_doubtful(rows))


def inverse(a: Grid) -> Grid:
    indices = range(len(a))
    return solve(a, [[jnp.full_like(a[0][0], i == j) for j in indices] for i in indices])


def cholesky(a: Grid) -> Grid:
    """From the lower triangle. That of the factor is NaN unless `a` is positive definite."""
    n, zero = len(a), jnp.zeros_like(a[0][0])
    factor, pivots = [[zero] * n for _ in range(n)], []
    for j in range(n):
        for i in range(j, n):
            rest = a[i][j]
            for k in range(j):
                rest -= factor[i][k] * factor[j][k]
            if i == j:
                pivots.append(rest)
                factor[j][j] = jnp.sqrt(rest)
            else:
                factor[i][j] = divide_exactly(rest, factor[j][j])
    failed, doubtful = fallback.judge_cholesky(pivots, [a[j][j] for j in range(n)])
    factor = [
        [jnp.where(failed, jnp.nan, x) for x in row[: i + 1]] + row[i + 1 :]
        for i, row in enumerate(factor)
    ]
    return marked(factor, doubtful)


def product(a: Grid, b: Grid) -> Grid:
    return [
        [functools.reduce(operator.add, map(operator.mul, row, column)) for column in transposed(b)]
        for row in a
    ]
