"""A `lax.map` of a small simulation, such as NumPyro's `Predictive`, as a `vmap` over blocks.

A step that draws a few numbers is hundreds of tiny kernels. Its draws depend only on its own key,
so many steps can share each kernel.
"""

import functools
from typing import Any

import jax
from jax import Array
from jax.extend.core import jaxpr_as_fun

from jaxops.core import compat, dtypes
from jaxops.jaxpr.primitives import group
from jaxops.tools.accelerate.graph import Graph
from jaxops.tools.accelerate.rules import sampling
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule
from jaxops.tools.accelerate.rules.threefry import is_threefry

_LEAST_STEPS = 16
_WIDEST = 256  # a step with larger arrays already fills its kernels
_BLOCK = 8192  # the elements of a block's largest array


def _is_plain(x: Value) -> bool:
    """`vmap` changes the draws of other generators."""
    return x.is_plain and (is_threefry(x) or not dtypes.is_opaque(x.dtype))


def _in_blocks(body: Any, shared: int, block: int, *operands: Array) -> Any:
    step = functools.partial(jaxpr_as_fun(body), *operands[:shared])
    return sampling.in_blocks(jax.vmap(step), operands[shared:], block)


@rule("simulation", "scan")
def simulation(node: Node) -> Rewrite | None:
    body, length = node.params["jaxpr"], node.params["length"]
    shared, carried = compat.scan_counts(node.params)
    if carried or node.eqn.effects or len(node.operands) == shared or length < _LEAST_STEPS:
        return None
    steps = Graph(body, (), True, ()).nodes
    names = {step.eqn.primitive.name for step in steps if not step.elementwise}
    batchable = group("draws", "views", "joins", "reductions", "batchable")
    if names.isdisjoint(group("draws")) or not names <= batchable:
        return None
    if not all(_is_plain(x) for step in steps for x in (*step.operands, *step.results)):
        return None
    widths = [y.size for step in steps for y in step.results]
    widths += [x.size // length for x in (*node.operands[shared:], *node.results)]
    if not all(isinstance(width, int) and 0 < width <= _WIDEST for width in widths):
        return None
    # With eight blocks or more, the temporary arrays are about as large as the results.
    block = min(_BLOCK // max(widths), max(length // 8, _LEAST_STEPS))
    block -= block % sampling.VECTOR
    kernel = functools.partial(_in_blocks, body, shared, block)
    return Rewrite("its steps run side by side", kernel, widens=False, optimised=True)
