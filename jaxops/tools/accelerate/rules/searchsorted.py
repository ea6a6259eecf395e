"""`searchsorted`, and so `interp`, `histogram` and resampling, on integer keys.

It probes the elements that JAX's bisection does, so the two agree even if the array is not sorted,
as a cumulative sum may not be.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.kernels.fp.keys import sort_key
from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules.rule import TOO_SMALL, Node, Rewrite, rule

LEAST = 2**12
LONGEST = 2**18
"""The tree's indices are constants of the compiled program."""


@rule("searchsorted", "SearchSorted")
def searchsorted(node: Node) -> Rewrite | str:
    table, params = node.operands[0], node.params
    batch, length = params["batch_dims"], table.shape[params["dimension"]]
    if not params["method"].startswith("scan") or str(table.dtype) not in dtypes.REALS:
        return "we have no kernel for this case"
    if node.results[0].size < LEAST or not length:
        return TOO_SMALL
    if table.size > 4 * node.results[0].size or length >= LONGEST:
        return "too few queries to repay a pass over the array"

    def kernel(table: Array, queries: Array) -> list[Array]:
        search = functools.partial(_bisect, side=params["side"])
        for axis in reversed(range(table.ndim - 1)):
            search = jax.vmap(search, (0, 0 if axis < batch else None))
        return [search(_key(jnp.moveaxis(table, params["dimension"], -1)), _key(queries))]

    return Rewrite("a search of integer keys, in one pass a level", kernel)


def _key(x: Array) -> Array:
    """JAX takes a subnormal for zero here."""
    return materialize(sort_key(jnp.where(x == 0, 0, x) if x.dtype.kind == "f" else x))


def _bisect(table: Array, queries: Array, side: str) -> Array:
    """A search's state is one number: its node in the tree of bisections, stored as a heap."""
    probed, results = _tree(len(table))
    tree = materialize(_take(table, probed))

    def descend(_: Array, node: Array) -> Array:
        probe = _take(tree, node)
        return 2 * node + (queries > probe if side == "left" else queries >= probe)

    leaves = lax.fori_loop(0, len(table).bit_length(), descend, jnp.ones(queries.shape, np.int32))
    return materialize(_take(jnp.asarray(results), leaves - len(results)))


def _tree(length: int) -> tuple[Any, Any]:
    """The index that each node probes, from node 1 on, and the result at each leaf."""
    edges, probed = np.array([0, length], np.int32), [np.zeros(1, np.int32)]
    for _ in range(length.bit_length()):
        probed.append((edges[:-1] + edges[1:]) // 2)
        edges = np.insert(edges, np.arange(1, len(edges)), probed[-1])
    return np.concatenate(probed), edges[1:]


def _take(x: Array, index: Array) -> Array:
    return x.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
