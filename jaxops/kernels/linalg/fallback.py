"""Leaves to LAPACK the few matrices whose fate is decided by rounding.

The last pivot of a singular matrix is zero or a rounding error, by luck, and LAPACK's luck depends
on its build and the CPU. No order of operations has the same luck. To call each tiny pivot zero
would fail matrices that LAPACK solves. So a kernel marks a matrix as doubtful if a pivot is within
rounding of zero or is not finite, and LAPACK computes that one again.
"""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, is_single_device
from jaxops.kernels.fp.bits import bits_of, from_bits, to_bits
from jaxops.kernels.fp.workarounds import divide_exactly, materialize
from jaxops.kernels.linalg.entries import LARGEST, flattened

_ROUNDING = 16  # the epsilons by which two orders of a few operations may differ


def is_lu_doubtful(
    pivots: Sequence[Array], terms: Sequence[Array], rivals: Sequence[Array] = ()
) -> Array:
    """A pivot of exactly zero is believed, so we find some singular matrices that LAPACK misses.

    Args:
        pivots: The diagonal of U. The first is not rounded, so the other arguments leave it out.
        terms: For each pivot, a bound on the products that were subtracted from it.
        rivals: The largest multiplier of each pivot. Near 1, LAPACK might choose the other row.
    """
    growths = [divide_exactly(t, abs(x)) for t, x in zip(terms, pivots[1:], strict=True)]
    noise, worst = jnp.array(False), jnp.ones_like(pivots[0])
    for growth in growths:  # cancellation in one pivot magnifies the errors of those after it
        noise |= growth * worst > 1 / _noise(growth)
        worst = jnp.maximum(worst, growth)
    pairs = zip(rivals, growths, strict=False)
    tie = _any(1 - rival < _rounding(rival) * (1 + growth) for rival, growth in pairs)
    return noise & ~_any(x == 0 for x in pivots) | tie | _any(~jnp.isfinite(x) for x in pivots)


def judge_cholesky(pivots: Sequence[Array], diagonal: Sequence[Array]) -> tuple[Array, Array]:
    """Whether it has failed, and whether it is doubtful, from the squares of its diagonal."""
    sound, failed = jnp.array(True), jnp.array(False)
    margin = jnp.full_like(pivots[0], _noise(pivots[0]))
    for pivot, entry in zip(pivots, diagonal, strict=True):
        failed |= sound & (-pivot >= margin * abs(entry))
        sound &= pivot > margin * abs(entry)
        # Cancellation in one pivot magnifies the errors of those after it.
        margin = jnp.maximum(margin, _rounding(pivot) * divide_exactly(entry, pivot))
    return failed, ~failed & ~sound


def mark(x: Array, doubtful: Array) -> Array:
    """For the last entry of a kernel's first result. A result of its own would cost a loop."""
    return from_bits(jnp.where(doubtful, _mark(x), to_bits(x)), x.dtype)


def with_fallback(fast: Kernel, plain: Kernel) -> Kernel:
    """`fast`, but `plain` for each matrix that it marks. The operands' batches broadcast."""

    def checked(*operands: Array, **params: Any) -> Any:
        operands = tuple(map(materialize, operands))
        results, tree = jax.tree.flatten(fast(*operands, **params))
        rank = operands[0].ndim - 2
        batch = results[0].shape[:rank]
        # So many go to LAPACK together. Larger matrices are doubtful more often, and cost more.
        size = 64 if operands[0].shape[-1] <= LARGEST else 16

        def redo(results: list[Array], operands: Sequence[Array], rank: int) -> list[Array]:
            marked, again = _is_marked(results[0], rank), plain(*operands, **params)
            return [
                jnp.where(jnp.expand_dims(marked, range(rank, x.ndim)), y, x)
                for x, y in zip(results, jax.tree.leaves(again), strict=True)
            ]

        if is_single_device(*operands) and math.prod(batch) > size:
            flat = [x.reshape(-1, *x.shape[rank:]) for x in results]
            flat = _by_blocks(redo, flat, [flattened(x, batch) for x in operands], size)
            results = [x.reshape(y.shape) for x, y in zip(flat, results, strict=True)]
        else:
            needed = _is_marked(results[0], rank).any()
            results = lax.cond(needed, lambda xs: redo(xs, operands, rank), list, results)
        return jax.tree.unflatten(tree, results)

    return checked


def _by_blocks(
    redo: Kernel, results: list[Array], operands: Sequence[Array], size: int
) -> list[Array]:
    """Visits each block that has a mark, so that one matrix does not slow the whole batch."""
    marked = jnp.pad(_is_marked(results[0], 1), (0, -len(results[0]) % size))
    pending = marked.reshape(-1, size).any(1)
    starts = lax.sort(
        jnp.where(pending, jnp.arange(0, len(marked), size), len(marked)), is_stable=False
    )

    def visit(i: Array, results: list[Array]) -> list[Array]:
        def block(x: Array) -> Array:
            return x if len(x) == 1 else lax.dynamic_slice_in_dim(x, starts[i], size)

        pairs = zip(results, redo(*jax.tree.map(block, (results, operands)), 1), strict=True)
        return [lax.dynamic_update_slice_in_dim(x, y, starts[i], 0) for x, y in pairs]

    return lax.fori_loop(0, pending.sum(), visit, results)


def _mark(x: Array) -> int:
    """A NaN that no arithmetic makes."""
    return bits_of(np.nan, x) + 1


def _is_marked(result: Array, rank: int) -> Array:
    last = result[(..., *[-1] * (result.ndim - rank))]
    return to_bits(last) == _mark(last)


def _rounding(x: Array) -> float:
    return _ROUNDING * float(jnp.finfo(x.dtype).eps)


def _noise(x: Array) -> float:
    """The fraction of its terms below which a pivot may be a magnified rounding error."""
    return float(jnp.finfo(x.dtype).eps ** (2 / 3))


def _any(flags: Iterable[Array]) -> Array:
    return functools.reduce(operator.or_, flags, jnp.array(False))
