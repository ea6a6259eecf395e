"""A reduction of middling size in a loop, as a few passes that each combine slices.

XLA would store the operand and call its library. That call also keeps it from compiling the whole
loop as one kernel, which saves the launch of every op in it.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import compat, dtypes
from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules import reductions
from jaxops.tools.accelerate.rules.reductions import COMBINE, Combine
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule

MOST = 2**17
"""The size of a loop's largest array above which XLA's threads are worth more."""
_WAYS = 8


@rule("reduce", "reduce_sum", "reduce_max", "reduce_min")
def in_a_loop(node: Node) -> Rewrite | None:
    (x,), axes = node.operands, tuple(node.params["axes"])
    if not (node.in_loop and axes and reductions.is_large_and_real(node)) or node.largest > MOST:
        return None
    axis = max(axes, key=lambda axis: x.shape[axis])
    if x.shape[axis] < 4 * _WAYS or dtypes.is_half(x.dtype) or not compat.BARRIER_ENDS_A_FUSION:
        return None
    producers = reductions.operand_of(node, [axis], _WAYS)
    fold, sums = functools.partial(_folded, COMBINE[node.name], axis), node.name == "reduce_sum"

    def kernel(*leaves: Array) -> list[Array]:
        part = producers.parts(leaves)
        y = fold(lambda start, length: part({axis: (start, length)}), x.shape[axis])
        with jax.enable_x64():  # the library's sums lose almost nothing, and so must these
            y = y.astype(jnp.float64) if sums and y.dtype == jnp.float32 else y
            while y.shape[axis] >= 2 * _WAYS:
                y = fold(functools.partial(lax.dynamic_slice_in_dim, y, axis=axis), y.shape[axis])
            return [getattr(lax, node.name)(y, axes).astype(x.dtype)]

    return reductions.fused("folded, and fused with the ops before it", kernel, producers)


def _folded(combine: Combine, axis: int, part: Callable[[int, int], Array], length: int) -> Array:
    run, rest = divmod(length, _WAYS)
    y = materialize(reductions.in_pairs(combine, [part(i * run, run) for i in range(_WAYS)]))
    return materialize(jnp.concatenate([y, part(length - rest, rest)], axis)) if rest else y
