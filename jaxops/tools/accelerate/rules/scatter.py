"""A gather that feeds a scatter, as in a graph network, in chunks that stay in the cache.

XLA would store a message for every edge. The updates are applied in the same order either way.
"""

from jax import Array, lax

from jaxops.tools.accelerate.producers import Producers
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule

CHUNK = 2**17
"""In bytes."""
LEAST = 16 * CHUNK


@rule("scatter", "scatter-add", "scatter-max", "scatter-min")
def in_chunks(node: Node) -> Rewrite | None:
    (target, indices, updates), numbers = node.operands, node.params["dimension_numbers"]
    size = updates.size * updates.dtype.itemsize
    if size < LEAST or 0 in numbers.update_window_dims or numbers.operand_batching_dims:
        return None
    count = updates.shape[0]
    rows = CHUNK * count // size // 16 * 16
    producers = Producers(updates, [0], 64, static=False)
    if not (rows and updates.only_reader and any(n.name == "gather" for n in producers.nodes)):
        return None

    def kernel(total: Array, indices: Array, *leaves: Array) -> list[Array]:
        def add(total: Array, start: Array | int, length: int) -> Array:
            chunk = producers.parts(leaves)({0: (start, length)})
            places = lax.dynamic_slice_in_dim(indices, start, length)
            return node.eqn.primitive.bind(total, places, chunk, **node.params)

        total = lax.fori_loop(0, count // rows, lambda i, total: add(total, i * rows, rows), total)
        return [add(total, count - count % rows, count % rows) if count % rows else total]

    reason = "what it adds is gathered in chunks"
    operands = [target, indices, *producers.leaves]
    return Rewrite(reason, kernel, operands, widens=False, stored=producers.stored)
