"""Applies the rules to a whole program, as it is lowered."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import jaxpr_as_fun

from jaxops.core import dtypes
from jaxops.core.primitives import single_device, without_dead_code
from jaxops.jaxpr import folding, nesting
from jaxops.jaxpr.deferred import Destination
from jaxops.jaxpr.folding import Known
from jaxops.jaxpr.primitives import group
from jaxops.tools.accelerate.graph import Graph, Node, Value
from jaxops.tools.accelerate.lowering import lowered_as
from jaxops.tools.accelerate.rules import RULES, kernels
from jaxops.tools.accelerate.rules.rule import Rewrite, Rule

_BY_NAME: dict[str, list[Rule]] = defaultdict(list)
for _rule in RULES:
    for _name in _rule.matches:
        _BY_NAME[_name].append(_rule)


@dataclass(frozen=True)
class Options:
    """What the user has asked of `accelerate`. It is the rewriting of a deferred call."""

    max_ulp: float | None = None
    only: frozenset[str] | None = None
    """The names of the primitives to consider."""

    def __call__(self, closed: Any, arguments: Sequence[Known], place: Destination) -> Any:
        return Optimiser().optimised(closed, arguments, Context(self, place))

    def considers(self, name: str) -> bool:
        return self.only is None or name in self.only

    def around(self, inner: Options) -> Options:
        """For a function that was accelerated twice. The tighter bound holds."""
        bound = min(filter(None, (self.max_ulp, inner.max_ulp)), default=None)
        return Options(bound, None if None in (self.only, inner.only) else self.only | inner.only)  # type: ignore[operator]


class Context(NamedTuple):
    """What holds for all of one jaxpr."""

    options: Options
    place: Destination
    in_loop: bool = False
    callers: tuple[Any, ...] = ()
    """The equations that lead to it, outermost first."""


class Choice(NamedTuple):
    op: str
    reason: str
    rewrite: Rewrite | None = None
    within_bound: bool = True


class Optimiser:
    def __init__(self) -> None:
        self.visited: list[tuple[Node, Context, Choice | None]] = []
        """Each op that runs, and what became of it if a rule had anything to say."""

    def optimised(self, body: Any, arguments: Sequence[Known], context: Context) -> Any:
        graph, changed = Graph(body, arguments, context.in_loop, _BY_NAME), {}
        stored: set[Value] = set()
        for node in graph.nodes:
            inner = (eqn.params["rewriting"] for eqn in node.callers if "rewriting" in eqn.params)
            options = functools.reduce(Options.around, inner, context.options)
            here = context._replace(options=options, callers=(*context.callers, *node.callers))
            node.max_ulp = options.max_ulp
            choice = _choose(node, options, context.place)
            self.visited.append((node, here, choice))
            if choice and (rewrite := choice.rewrite):
                stored.update(rewrite.stored)
                operands = node.operands if rewrite.operands is None else rewrite.operands
                if rewrite.optimised:
                    rewrite = self._within(rewrite, node, operands, here)
                node.replacement = functools.partial(
                    _traced, choice.op, rewrite, node, context.place
                )
                graph.keep_unrounded(node)
                types = [y.atom.aval for y in node.results]
                changed[node] = lowered_as(node.eqn, node.replacement, types), operands
            elif (entered := self._entered(node, here)) is not node.eqn:
                changed[node] = entered, node.operands
        return graph.rebuilt(changed, stored)

    def _within(
        self, rewrite: Rewrite, node: Node, operands: Sequence[Value], context: Context
    ) -> Rewrite:
        with node.eqn.ctx.manager:
            body = jax.make_jaxpr(rewrite.kernel)(*(x.atom.aval for x in operands))
        inner = context._replace(callers=(*context.callers, node.eqn))
        body = self.optimised(body, [x.known for x in operands], inner)
        return rewrite._replace(kernel=jaxpr_as_fun(body))

    def _entered(self, node: Node, context: Context) -> Any:
        eqn, known = node.eqn, [x.known for x in node.operands]
        single = context.place.single_device or nesting.covers_mesh(eqn)
        inner = Context(
            context.options,
            context.place._replace(single_device=single),
            context.in_loop or eqn.primitive.name in group("loops"),
            (*context.callers, eqn),
        )

        def optimised(body: Any) -> Any:
            return self.optimised(body, nesting.invariant_operands(eqn, body, known), inner)

        return nesting.map_running(eqn, optimised)


def _choose(node: Node, options: Options, place: Destination) -> Choice | None:
    if not (rules := _BY_NAME.get(node.name)):
        return None
    if options.considers(node.name) and (
        needed := kernels.for_bound(node, place.platform == "cpu")
    ):
        return Choice(rules[-1].op, needed[0].reason, *needed)
    if any(folding.size(x.atom.aval) is None for x in (*node.operands, *node.results)):
        return Choice(rules[-1].op, "its size is symbolic")
    left = None
    for rule in rules:
        proposal = rule.propose(node)
        if isinstance(proposal, Rewrite):
            obstacle = _obstacle(node, options, place)
            return Choice(rule.op, obstacle or proposal.reason, None if obstacle else proposal)
        left = left or (Choice(rule.op, proposal) if proposal else None)
    return left if options.considers(node.name) else left and left._replace(reason="not in `only`")


def _obstacle(node: Node, options: Options, place: Destination) -> str | None:
    """Why no measurement applies."""
    if not options.considers(node.name):
        return "not in `only`"
    if place.platform != "cpu":
        return f"not measured on {place.platform}"
    if not place.single_device:
        return "on several devices, outside a shard_map"
    if node.results[0].known.constant:
        return "XLA computes it while compiling"
    return None


def _traced(op: str, rewrite: Rewrite, node: Node, place: Destination, *operands: Any) -> list[Any]:
    """Like XLA, it computes a half type in float32."""
    if rewrite.widens:
        operands = tuple(x.astype(jnp.float32) if dtypes.is_half(x.dtype) else x for x in operands)
    with jax.named_scope(f"accelerated.{op}"), single_device(place.single_device):
        results = list(without_dead_code(rewrite.kernel)(*operands))
    pairs = zip(results * (len(node.results) // len(results)), node.results, strict=True)
    return [y if y.dtype == like.dtype else y.astype(like.dtype) for y, like in pairs]
