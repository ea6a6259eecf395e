"""An input of a scan that is the same at every step, computed once.

The gradient of a scan stacks what its forward steps computed from the weights alone, such as the
joined kernels of an LSTM cell. The backward scan needs one copy, and XLA then drops the stack.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxops.core import compat
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.walk import variables
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

LEAST = 2**10
"""The elements of one step's copy."""


@rule("scan", "scan")
def residuals(node: Node) -> Rewrite | None:
    params, (shared, carried) = node.params, compat.scan_counts(node.params)
    stacks = list(enumerate(node.operands))[shared + carried :]
    found = {i: source for i, x in stacks if (source := _source(x))}
    if not found or node.eqn.effects or not all(x.is_plain for x in node.operands):
        return None
    kept = [i for i in range(len(node.operands)) if i not in found]
    weights = [*dict.fromkeys(x for _, inputs in found.values() for x in inputs)]

    def kernel(*arrays: Array) -> list[Array]:
        given = dict(zip(weights, arrays[len(kept) :], strict=True))
        fixed = dict(enumerate(arrays[:shared]))
        for i, (program, inputs) in found.items():
            (fixed[i],) = program.run(
                [given[x] for x in inputs], _bind, lambda literal: literal.val
            )

        def step(carry: Sequence[Array], xs: Sequence[Array]) -> tuple[list[Array], list[Array]]:
            values = fixed | dict(zip(kept[shared:], (*carry, *xs), strict=True))
            results = jaxpr_as_fun(params["jaxpr"])(*(values[i] for i in sorted(values)))
            return list(results[:carried]), list(results[carried:])

        carry, xs = [*arrays[shared:][:carried]], arrays[shared + carried : len(kept)]
        carry, ys = lax.scan(step, carry, xs, params["length"], params["reverse"], params["unroll"])
        return [*carry, *ys]

    operands = [*(node.operands[i] for i in kept), *weights]
    reason = "what is the same at every step is not stacked"
    return Rewrite(reason, kernel, operands, widens=False, optimised=True)


def _source(x: Value) -> tuple[Program, list[Value]] | None:
    """How a row of the output of another scan follows from that scan's constants, if it does."""
    scan = x.producer
    if not (scan and scan.name == "scan" and x.size >= LEAST * x.shape[0] > 0):
        return None
    (shared, carried), body = compat.scan_counts(scan.params), scan.params["jaxpr"]
    whole, place = Program.of(body), scan.results.index(x)
    if place < carried or scan.eqn.effects or constants(body):
        return None
    program = replace(whole, outputs=[whole.outputs[place]]).without_dead_code()
    read = variables([*program.outputs, *(v for eqn in program.eqns for v in eqn.invars)])
    if not set(read).isdisjoint(whole.inputs[shared:]):
        return None
    return replace(program, inputs=whole.inputs[:shared]), scan.operands[:shared]


def _bind(eqn: Any, operands: list[Any]) -> list[Any]:
    with eqn.ctx.manager:
        return compat.bind(eqn.primitive, operands, eqn.params)
