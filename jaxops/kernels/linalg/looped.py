"""LU and Cholesky for matrices in lanes, with a step of a loop for each column."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.fp.workarounds import divide_exactly, materialize
from jaxops.kernels.linalg import fallback
from jaxops.kernels.linalg.lanes import largest, total, transpose


def cholesky(a: Array) -> list[Array]:
    """From the lower triangle. Each column of the factor is made from those before it."""
    n = len(a)
    row = jnp.arange(n)[:, None]

    def step(k: Array, columns: Array) -> Array:
        rest = materialize(_at(a, k, 1) - total(x * _at(x, k) for x in columns[:-1]))
        below = jnp.where(row > k, divide_exactly(rest, jnp.sqrt(_at(rest, k))), 0)
        return _put(columns, k, jnp.where(row == k, rest, below))  # the root is taken later

    factor = transpose(lax.fori_loop(0, n, step, jnp.zeros_like(a)))
    pivots = _diagonal(factor)
    failed, doubtful = map(materialize, fallback.judge_cholesky(list(pivots), list(_diagonal(a))))
    roots = materialize(jnp.sqrt(pivots))
    factor = jnp.where(row[:, None] == row, roots, factor)
    return [_marked(jnp.where(failed & (row[:, None] >= row), jnp.nan, factor), doubtful)]


def lu(a: Array) -> list[Array]:
    """L and U in one matrix, and the row that each step took for its pivot."""
    n = len(a)
    row, column = jnp.arange(n)[:, None, None], jnp.arange(n)[:, None]

    def step(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        a, choices = state
        candidates = _at(a, k, 1)
        chosen = _first_largest(jnp.where(column >= k, abs(candidates), -1))
        chosen = materialize(jnp.maximum(chosen, k))  # if they are all NaN
        top = a[0]
        for i in range(1, n):
            top = jnp.where(chosen == i, a[i], top)
        top, displaced = materialize(top), materialize(_at(a, k))
        pivot, candidates = _at(top, k), jnp.where(column == chosen, _at(displaced, k), candidates)
        factors = materialize(divide_exactly(candidates, jnp.where(pivot == 0, 1, pivot)))[:, None]
        a = jnp.where(row == chosen, displaced, a)
        reduced = jnp.where(column == k, factors, a - factors * top)
        a = jnp.where(row == k, top, jnp.where((row > k) & (column >= k), reduced, a))
        return a, _put(choices, k, chosen)

    a, choices = lax.fori_loop(0, n, step, (a, jnp.zeros(a.shape[1:], jnp.int32)))
    lower, upper = jnp.where(row > column, abs(a), 0), jnp.where(row < column, abs(a), 0)
    terms, rivals = map(materialize, (largest(transpose(lower)) * largest(upper), largest(lower)))
    doubtful = fallback.is_lu_doubtful(list(_diagonal(a)), list(terms[1:]), list(rivals[1:-1]))
    return [_marked(a, materialize(doubtful)), choices]


def _first_largest(rows: Array) -> Array:
    best, index = rows[0], jnp.zeros(rows.shape[1:], jnp.int32)
    for i in range(1, len(rows)):
        larger = rows[i] > best
        best, index = jnp.where(larger, rows[i], best), jnp.where(larger, i, index)
    return index


def _marked(a: Array, doubtful: Array) -> Array:
    last = jnp.arange(len(a))[:, None] == len(a) - 1
    return fallback.mark(a, doubtful & last & last[:, None])


def _diagonal(a: Array) -> Array:
    return lax.slice_in_dim(a.reshape(-1, a.shape[-1]), 0, None, len(a) + 1)


def _at(a: Array, k: Array, axis: int = 0) -> Array:
    return lax.dynamic_index_in_dim(a, k, axis, keepdims=False, allow_negative_indices=False)


def _put(a: Array, k: Array, x: Array) -> Array:
    return lax.dynamic_update_index_in_dim(a, x, k, 0, allow_negative_indices=False)
