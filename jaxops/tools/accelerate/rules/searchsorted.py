"""`searchsorted`, and so `interp`, `histogram` and resampling. JAX's has three passes a level."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core import compat, dtypes
from jaxops.kernels.fp.keys import flushed_key
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.sorting import bisection
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, rule


@rule("searchsorted", compat.SEARCHSORTED)
def searchsorted(node: Node) -> Rewrite | str:
    table, params, count = node.operands[0], node.params, node.results[0].size
    if not params["method"].startswith("scan") or str(table.dtype) not in dtypes.REALS:
        return NO_KERNEL
    if not bisection.pays(table.shape[params["dimension"]], count) or table.size > 4 * count:
        return TOO_SMALL

    def kernel(table: Array, queries: Array) -> list[Array]:
        search = functools.partial(bisection.search, side=params["side"])
        for axis in reversed(range(table.ndim - 1)):
            search = jax.vmap(search, (0, 0 if axis < params["batch_dims"] else None))
        table = jnp.moveaxis(table, params["dimension"], -1)
        return [search(*(materialize(flushed_key(x)) for x in (table, queries)))]

    return Rewrite("a search of integer keys, in one pass a level", kernel)
