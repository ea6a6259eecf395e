"""A long reduction, as passes that each combine slices of the last.

The first pass fuses with the ops that compute the operand, which XLA would store for its library.
"""

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import compat, dtypes
from jaxops.kernels.fp.double_word import two_sum
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.reductions.axes import in_pairs
from jaxops.tools.accelerate.rules import reductions
from jaxops.tools.accelerate.rules.reductions import COMBINE, Combine
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule

MOST = 2**15
"""The size of a loop's largest array above which XLA's threads are worth more."""
_WAYS = 8
_LONG = 64 * _WAYS  # LLVM unrolls a shorter run, and then gathers across the rows


@rule("reduce", "reduce_sum", "reduce_max", "reduce_min")
def in_a_loop(node: Node) -> Rewrite | None:
    """Without a call of the library, XLA may compile the whole loop as one kernel.

    Only of a vector: along an axis of a matrix, this lost as often as it won.
    """
    (x,) = node.operands
    if not (node.in_loop and node.results[0].size == 1 and x.size in x.shape):
        return None
    fits = x.size >= reductions.LEAST and max(node.largest, x.size) <= MOST
    if not (fits and x.dtype in (jnp.float32, jnp.float64) and compat.BARRIER_ENDS_A_FUSION):
        return None
    axis, combine = x.shape.index(x.size), COMBINE[node.name]
    producers = reductions.operand_of(node, [axis], _WAYS)

    def kernel(*leaves: Array) -> list[Array]:
        part = producers.parts(leaves)
        y = _folded(combine, axis, lambda at, length: part({axis: (at, length)}), x.size).ravel()
        while len(y) >= 2 * _WAYS:
            y = _folded(combine, 0, functools.partial(lax.dynamic_slice_in_dim, y), len(y))
        y = _compensated_sum(y) if combine is lax.add else getattr(lax, node.name)(y, (0,))
        return [y.reshape(node.results[0].shape)]

    return reductions.fused("folded, and fused with the ops before it", kernel, producers)


@rule("reduce", *COMBINE)
def of_a_masked_operand(node: Node) -> Rewrite | None:
    """The library fuses plain arithmetic on floats itself, but no mask and no other dtype."""
    (x,), axes = node.operands, tuple(node.params["axes"])
    if not (axes and x.size > MOST and x.only_reader and compat.BARRIER_ENDS_A_FUSION):
        return None
    axis = max(axes, key=lambda axis: x.shape[axis])
    if x.shape[axis] < _LONG or str(x.dtype) not in dtypes.REALS or dtypes.is_half(x.dtype):
        return None
    if x.dtype == bool and axis < x.ndim - 1:
        return None  # XLA's own loop is as fast
    producers = reductions.operand_of(node, [axis], _WAYS)
    whole = (each for each in producers.nodes if each.results[0].size == x.size)
    if not any(each.name == "select_n" or each.results[0].dtype == bool for each in whole):
        return None

    def kernel(*leaves: Array) -> list[Array]:
        part = producers.parts(leaves)
        y = _folded(COMBINE[node.name], axis, lambda at, n: part({axis: (at, n)}), x.shape[axis])
        return [getattr(lax, node.name)(y, axes)]

    return reductions.fused("folded, and fused with the ops before it", kernel, producers)


def _folded(combine: Combine, axis: int, part: Callable[[int, int], Array], length: int) -> Array:
    ways = min(_WAYS, length // _WAYS)  # so that some are left for the compensated sum
    run, rest = divmod(length, ways)
    y = materialize(in_pairs(combine, [part(i * run, run) for i in range(ways)]))
    return materialize(jnp.concatenate([y, part(length - rest, rest)], axis)) if rest else y


def _compensated_sum(y: Array) -> Array:
    """The last few additions round the most, and the library's sums lose almost nothing."""
    total, *rest = jnp.unstack(y)
    lost = jnp.zeros_like(total)
    for term in rest:
        exact = two_sum(total, term)
        total, lost = exact.hi, lost + exact.lo
    return materialize(jnp.where(jnp.isfinite(lost), total + lost, total))
