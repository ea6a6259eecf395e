"""Under an error bound, each elementwise op that we have a kernel for takes our derivative."""

import functools
import operator
from typing import Any

import jax
from jax.custom_derivatives import SymbolicZero

from jaxops.jaxpr import nesting
from jaxops.jaxpr.primitives import is_elementwise
from jaxops.jaxpr.walk import opened
from jaxops.tools.accelerate.candidates import CANDIDATES
from jaxops.tools.accelerate.optimiser import Options
from jaxops.tools.accelerate.rules.kernels import kernel


def with_our_kernels(closed: Any, options: Options, values: bool = False) -> Any:
    """For the derivatives, and for the `values` too if no rule will replace those later."""
    done: dict[int, tuple[Any, Any]] = {}

    def rewritten(body: Any) -> Any:
        if id(body) not in done:  # the entry keeps the jaxpr, and so its id, alive
            old = opened(body).eqns
            new = [each for eqn in old for each in replaced(eqn)]
            same = len(new) == len(old) and all(map(operator.is_, new, old))
            done[id(body)] = body, body if same else nesting.with_eqns(body, new)
        return done[id(body)][1]

    def replaced(eqn: Any) -> list[Any]:
        name, types = eqn.primitive.name, [v.aval for v in eqn.invars]
        chosen = name in CANDIDATES and is_elementwise(eqn) and options.considers(name)
        if chosen and CANDIDATES[name].work(types, eqn.outvars[0].aval, eqn.params):
            ours = functools.partial(kernel, name, options.max_ulp)
            function = ours if values else _differentiable(eqn, options.max_ulp)
            return nesting.traced_in_place_of(eqn, function)
        return [nesting.map_rules(nesting.map_bodies(eqn, rewritten), rewritten)]

    return closed if options.max_ulp is None else rewritten(closed)


def _differentiable(eqn: Any, max_ulp: float | None) -> Any:
    function = jax.custom_jvp(functools.partial(eqn.primitive.bind, **eqn.params))

    def jvp(operands: Any, tangents: Any) -> Any:
        moving = {i: dx for i, dx in enumerate(tangents) if type(dx) is not SymbolicZero}

        def ours(given: dict[int, Any]) -> Any:
            arguments = (given.get(i, x) for i, x in enumerate(operands))
            return kernel(eqn.primitive.name, max_ulp, *arguments)

        return function(*operands), jax.jvp(ours, ({i: operands[i] for i in moving},), (moving,))[1]

    function.defjvp(jvp, symbolic_zeros=True)
    return function
