"""The two ways in which a stencil meets its boundary: `at[1:-1].set(...)`, and `jnp.pad`."""

from jax import Array, lax

from jaxops.core import compat
from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

LEAST = 2**12
LEAST_PADDED = 2**16


@rule("stencil", "scatter", "scatter-add")
def of_the_interior(node: Node) -> Rewrite | None:
    """XLA copies the whole array, so that it can compute the new values as it writes them."""
    target, indices, updates = node.operands
    one_window = indices.ndim == 1 and updates.size >= LEAST and 2 * updates.size >= target.size
    if not (one_window and compat.BARRIER_ENDS_A_FUSION and _shifts(updates, target) > 1):
        return None

    def kernel(target: Array, indices: Array, updates: Array) -> list[Array]:
        return [node.eqn.primitive.bind(target, indices, materialize(updates), **node.params)]

    return Rewrite("the new values are computed before they are written", kernel, widens=False)


@rule("stencil", "concatenate")
def of_a_padded_array(node: Node) -> Rewrite | None:
    """XLA would test for the edge at each element of each shifted slice, in scalar code."""
    (y,), axis = node.results, node.params["dimension"]
    shifts = [each for each in y.readers if each.name == "slice"]
    shifts = [each for each in shifts if 2 * each.results[0].size > y.size]
    large = axis == y.ndim - 1 and y.size >= LEAST_PADDED
    if not (large and compat.BARRIER_ENDS_A_FUSION and len(shifts) > 2):
        return None

    def kernel(*pieces: Array) -> list[Array]:
        return [materialize(lax.concatenate(pieces, axis))]

    return Rewrite("the padded array is stored once", kernel, widens=False)


def _shifts(value: Value, source: Value) -> int:
    """How many slices of `source` reach a value through elementwise ops."""
    pending, seen = [value], set()
    while pending:
        node = pending.pop().producer
        if node and node not in seen:
            seen.add(node)
            pending += node.operands if node.elementwise else []
    return sum(node.name == "slice" and node.operands[0] is source for node in seen)
