"""A sort of which only a few elements at one end are read, as in `argsort(x)[:k]`."""

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.fp.keys import flushed_key
from jaxops.kernels.sorting import insertion
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

LEAST = 2**12


@rule("sort", "sort")
def of_one_end(node: Node) -> Rewrite | None:
    x, axis = node.operands[0], node.params["dimension"]
    if node.params["num_keys"] != 1 or x.dtype.name not in insertion.DTYPES or x.size < LEAST:
        return None
    length = x.shape[axis]
    spans = [span for y in node.results for span in _read(y, axis)]
    head, tail = max(stop for _, stop in spans), length - min(start for start, _ in spans)
    k = min(head, tail)
    if not (0 < k <= min(insertion.MOST, length // 4) and length < insertion.LONGEST):
        return None

    def kernel(*operands: Array) -> list[Array]:
        keys = flushed_key(operands[0])
        if k == head:
            index = insertion.places(~keys, k, axis)
        else:  # the last of equals comes last
            index = length - 1 - jnp.flip(insertion.places(jnp.flip(keys, axis), k, axis), axis)
        widths = [(0, 0)] * x.ndim
        widths[axis] = (0, length - k) if k == head else (length - k, 0)
        found = (jnp.take_along_axis(y, index, axis, mode="promise_in_bounds") for y in operands)
        return [jnp.pad(y, widths) for y in found]  # XLA drops the padding that nothing reads

    return Rewrite(f"only {k} of each {length:,} are read", kernel, widens=False)


def _read(y: Value, axis: int) -> list[tuple[int, int]]:
    """The ranges along an axis that are read."""
    length = y.shape[axis]
    spans = [(0, length)] * y.escapes
    for node in y.readers:
        if node.name == "slice":
            spans.append((node.params["start_indices"][axis], node.params["limit_indices"][axis]))
        elif node.name == "rev" and axis in node.params["dimensions"]:
            spans += [(length - b, length - a) for a, b in _read(node.results[0], axis)]
        elif node.name == "convert_element_type":
            spans += _read(node.results[0], axis)
        else:
            spans.append((0, length))
    return spans
