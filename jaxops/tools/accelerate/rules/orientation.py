"""A matrix product with few columns, stored transposed for the elementwise ops after it.

`vmap` of `x @ w` over a few `w` gives one. LLVM unrolls a short innermost loop, and then has to
gather across its rows. XLA keeps the product's layout for the ops that follow.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import compat
from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

NARROW = range(9, 33)
LONG = 256


@rule("matmul", "dot_general")
def with_few_columns(node: Node) -> Rewrite | None:
    (a, b), (y,), params = node.operands, node.results, node.params
    (left, right), (batch, _) = params["dimension_numbers"]
    rows = a.ndim - len(left)
    if batch or rows != 1 or y.ndim < 2 or y.shape[-1] not in NARROW or y.shape[0] < LONG:
        return None
    same = a.dtype == b.dtype == y.dtype and y.dtype in (jnp.float32, jnp.float64)
    if not (same and compat.BARRIER_ENDS_A_FUSION and _is_transposed_later(y)):
        return None

    def kernel(a: Array, b: Array) -> list[Array]:
        product = lax.dot_general(b, a, ((right, left), ((), ())), params["precision"])
        return [jnp.moveaxis(materialize(product), -1, 0)]

    return Rewrite("its long axis goes last, as the ops after it want", kernel)


def _is_transposed_later(y: Value) -> bool:
    """Whether every way on through elementwise ops ends in a transposition."""
    pending, seen = [y], set()
    while pending:
        value = pending.pop()
        if value.escapes or not all(n.elementwise or n.name == "transpose" for n in value.readers):
            return False
        following = {n.results[0] for n in value.readers if n.elementwise} - seen
        pending += following
        seen |= following
    return True
