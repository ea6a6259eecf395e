"""`top_k` without branches. XLA's keeps a heap, and mispredicts a branch at each insertion."""

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.sorting import insertion
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule


@rule("top_k", "top_k")
def by_insertion(node: Node) -> Rewrite | None:
    (x,), k, axis = node.operands, node.params["k"], node.params.get("axis", -1)
    if x.dtype.name not in insertion.DTYPES or not insertion.beats_a_heap(x.shape, k, axis):
        return None

    def kernel(x: Array) -> list[Array]:
        x = materialize(x)
        index = insertion.places(x, k, axis)
        return [jnp.take_along_axis(x, index, axis, mode="promise_in_bounds"), index]

    return Rewrite("only the best groups are searched, without branches", kernel, widens=False)
