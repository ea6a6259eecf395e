"""LU and Cholesky of many small matrices on the CPU: unrolled if they are tiny, else in lanes."""

import functools

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.primitives import is_single_device
from jaxops.kernels.linalg import elimination, fallback, lanes, looped
from jaxops.kernels.linalg.entries import LARGEST, Grid, isolated, kernel, unrolled

_BLOCK = 112  # for the cache, where rows that are a power of two apart would evict each other


def cholesky(a: Array, *, symmetrize_input: bool) -> Array:
    """As `lax.linalg.cholesky`."""
    if a.shape[-1] > LARGEST and not is_single_device(a):
        return lax.linalg.cholesky(a, symmetrize_input=symmetrize_input)
    fast = _cholesky_unrolled if a.shape[-1] <= LARGEST else _cholesky_in_lanes
    return fallback.with_fallback(fast, lax.linalg.cholesky)(a, symmetrize_input=symmetrize_input)


@unrolled
def _cholesky_unrolled(a: Grid, *, symmetrize_input: bool) -> Grid:
    if symmetrize_input:
        a = [[(x + a[j][i]) / 2 for j, x in enumerate(row)] for i, row in enumerate(a)]
    return elimination.cholesky(a)


def _cholesky_in_lanes(a: Array, *, symmetrize_input: bool) -> Array:
    def of_block(a: Array) -> list[Array]:
        return looped.cholesky((a + lanes.transpose(a)) / 2 if symmetrize_input else a)

    return lanes.by_blocks(of_block, a, _BLOCK)[0]


@unrolled
def _lu_unrolled(a: Grid) -> tuple[Grid, list[Array]]:
    rows, swaps = elimination.eliminate(a)
    pivots = [jnp.full(a[0][0].shape, k, jnp.int32) for k in range(len(a))]
    for k, chosen in enumerate(swaps):
        for i, flag in chosen.items():
            pivots[k] = jnp.where(flag, i, pivots[k])
    return elimination.marked(rows, elimination.is_doubtful(rows, ties=True)), pivots


def pivoted_lu(a: Array) -> list[Array]:
    if a.shape[-1] > LARGEST and not is_single_device(a):
        return _lu_plain(a)
    in_lanes = functools.partial(lanes.by_blocks, looped.lu, most=_BLOCK)
    fast = _lu_unrolled if a.shape[-1] <= LARGEST else in_lanes
    factors, pivots = fallback.with_fallback(fast, lambda a: _lu_plain(a)[:2])(a)
    return [factors, pivots, permutation(pivots, permutation_size=a.shape[-1])]


def _lu_plain(a: Array) -> list[Array]:
    return list(lax.linalg.lu(a))


lu = kernel("lu", _lu_plain, pivoted_lu, multiple_results=True)


def permutation(pivots: Array, *, permutation_size: int) -> Array:
    """As `lu_pivots_to_permutation`. Each place is followed back through the exchanges."""
    size = permutation_size

    def sources(pivots: Array) -> Array:
        source = lax.broadcasted_iota(jnp.int32, (*pivots.shape[:-1], size), pivots.ndim - 1)
        for k in reversed(range(pivots.shape[-1])):
            other = pivots[..., k, None]
            other = jnp.where(other < 0, other + size, other)  # JAX indexes with it
            source = jnp.where(
                source == other, k, jnp.where(source == k, other.clip(0, size - 1), source)
            )
        return source

    return isolated(sources, [pivots])
