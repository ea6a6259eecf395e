"""Many binary searches of one vector of integer keys, for one CPU device.

They probe the elements that JAX's do, so the two agree even if the vector is not sorted, as a
cumulative sum may not be.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.fp.workarounds import materialize

_LEAST = 2**12
_LONGEST = 2**18  # the tree's indices are constants of the compiled program


def pays(length: int, queries: int) -> bool:
    """Whether the queries repay a pass over the vector."""
    return queries >= _LEAST and 0 < length < min(_LONGEST, 4 * queries)


def search(table: Array, queries: Array, side: str) -> Array:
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
