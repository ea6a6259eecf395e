"""`argmax` and `argmin`, which XLA compiles as a scalar loop with their producers inside it."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import compat, dtypes
from jaxops.kernels.fp.workarounds import computed_once, materialize
from jaxops.tools.accelerate.rules.reductions import LEAST, fused, operand_of, places
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule

SHORT = 16


@rule("argmax", "argmax", "argmin")
def over_a_short_axis(node: Node) -> Rewrite | None:
    (x,), (axis,), dtype = node.operands, node.params["axes"], node.results[0].dtype
    length, better = x.shape[axis], lax.gt if node.name == "argmax" else lax.lt
    if x.size < LEAST or not 1 < length <= SHORT or str(x.dtype) not in dtypes.REALS:
        return None
    producers = operand_of(node, [axis], length)

    def kernel(*leaves: Array) -> list[Array]:
        best, *rest = map(producers.parts(leaves), places(x, [axis]))
        index = jnp.zeros(best.shape, dtype)
        for i, term in enumerate(rest, 1):
            wins = better(term, best) | (jnp.isnan(term) & ~jnp.isnan(best))
            best, index = jnp.where(wins, term, best), jnp.where(wins, i, index)
        return [computed_once(index.squeeze(axis))]

    reason = f"{length} comparisons, fused with the ops before them"
    return fused(reason, kernel, producers)


@rule("argmax", "argmax", "argmin")
def of_a_stored_operand(node: Node) -> Rewrite | None:
    (x,) = node.operands
    computed = x.producer and x.producer.elementwise and x.only_reader
    if not (computed and x.size >= LEAST and compat.BARRIER_ENDS_A_FUSION):
        return None

    def kernel(x: Array) -> list[Array]:
        return [node.eqn.primitive.bind(materialize(x), **node.params)]

    return Rewrite("the ops before it are vectorised on their own", kernel)
