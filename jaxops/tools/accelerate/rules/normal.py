"""Normal draws, computed once.

The polynomial of `erf_inv` is made of cheap instructions. So XLA repeats it for each reader and
each element of a broadcast, and in scalar code where the reader is not vectorised.
"""

from jax import lax

from jaxops.core import compat, dtypes
from jaxops.jaxpr.primitives import group
from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

_LEAST = 64
_VIEWS = ("bitcast_convert_type", "reshape")


def _is_drawn(x: Value) -> bool:
    """Whether elementwise ops make it from random bits alone."""
    while (node := x.producer) and (node.elementwise or node.name in _VIEWS):
        whole = [y for y in node.operands if y.size == x.size and not y.known.constant]
        if len(whole) != 1:
            return False
        (x,) = whole
    return node is not None and node.name == "random_bits"


def _is_computed_once(x: Value) -> bool:
    """Whether one chain of elementwise ops leads from it to an array that is stored anyway."""
    while (reader := x.only_reader) and reader.elementwise and reader.results[0].size == x.size:
        x = reader.results[0]
    return all(reader.name in group("loops") for reader in x.readers)


@rule("normal", "erf_inv")
def normal(node: Node) -> Rewrite | None:
    (u,), (z,) = node.operands, node.results
    if not compat.BARRIER_ENDS_A_FUSION or dtypes.is_half(z.dtype) or z.size < _LEAST:
        return None
    if not _is_drawn(u) or _is_computed_once(z):
        return None
    return Rewrite("stored, so that it is computed once", lambda u: materialize(lax.erf_inv(u)))
