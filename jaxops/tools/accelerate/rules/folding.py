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

MOST = 2**17
"""The size of a loop's largest array above which XLA's threads are worth more."""
_WAYS = 8


@rule("reduce", "reduce_sum", "reduce_max", "reduce_min")
def in_a_loop(node: Node) -> Rewrite | None:
    """Without a call of the library, XLA may compile the whole loop as one kernel."""
    (x,), axes = node.operands, tuple(node.params["axes"])
    if (
        not (node.in_loop and axes and x.size >= reductions.LEAST)
        or max(node.largest, x.size) > MOST
    ):
        return None
    axis = max(axes, key=lambda axis: x.shape[axis])
    wide = x.dtype in (jnp.float32, jnp.float64)
    if not (wide and x.shape[axis] >= 4 * _WAYS and compat.BARRIER_ENDS_A_FUSION):
        return None
    producers = reductions.operand_of(node, [axis], _WAYS)
    combine, sums = COMBINE[node.name], node.name == "reduce_sum"

    def kernel(*leaves: Array) -> list[Array]:
        part = producers.parts(leaves)
        y = _folded(combine, axis, lambda at, length: part({axis: (at, length)}), x.shape[axis])
        for each in sorted(axes, key=lambda each: -y.shape[each]):
            while y.shape[each] >= 2 * _WAYS:
                cut = functools.partial(lax.dynamic_slice_in_dim, y, axis=each)
                y = _folded(combine, each, cut, y.shape[each])
            y = _compensated_sum(y, each) if sums else y
        return [getattr(lax, node.name)(y, axes)]

    return reductions.fused("folded, and fused with the ops before it", kernel, producers)


@rule("reduce", *COMBINE)
def of_a_masked_operand(node: Node) -> Rewrite | None:
    """The library fuses plain arithmetic on floats itself, but no mask and no other dtype."""
    (x,), axes = node.operands, tuple(node.params["axes"])
    if not (axes and x.size >= MOST // 2 and x.only_reader and compat.BARRIER_ENDS_A_FUSION):
        return None
    axis = max(axes, key=lambda axis: x.shape[axis])
    if x.shape[axis] < 32 * _WAYS or str(x.dtype) not in dtypes.REALS or dtypes.is_half(x.dtype):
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


def _compensated_sum(y: Array, axis: int) -> Array:
    """The last few additions round the most, and the library's sums lose almost nothing."""
    total, *rest = jnp.split(y, y.shape[axis], axis)
    lost = jnp.zeros_like(total)
    for term in rest:
        exact = two_sum(total, term)
        total, lost = exact.hi, lost + exact.lo
    return materialize(jnp.where(jnp.isfinite(lost), total + lost, total))
