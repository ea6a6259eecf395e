"""A jaxpr as a graph in which a rule can see an op's producers and readers, across calls."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal, Var

from jaxops.core import compat, dtypes
from jaxops.jaxpr import folding, nesting
from jaxops.jaxpr.folding import Known
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.primitives import is_elementwise
from jaxops.jaxpr.walk import expansion, opened
from jaxops.kernels.fp.workarounds import computed_once, materialize
from jaxops.tools.accelerate.lowering import lowered_as


@dataclass(eq=False, repr=False)
class Value:
    atom: Any
    """The variable or literal."""
    known: Known = field(default_factory=Known)
    producer: Node | None = None
    readers: list[Node] = field(default_factory=list)
    escapes: bool = False
    """Whether it is an output of the jaxpr."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.atom.aval.shape)

    @property
    def dtype(self) -> Any:
        return self.atom.aval.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_plain(self) -> bool:
        """Whether its type would be the same if its ops were traced anew, without a mesh."""
        narrowed = not dtypes.is_opaque(self.dtype) and dtypes.is_wide(self.dtype)
        return self.atom.aval.sharding.mesh.empty and (jax.enable_x64.value or not narrowed)

    @property
    def only_reader(self) -> Node | None:
        return self.readers[0] if len(self.readers) == 1 and not self.escapes else None


@dataclass(eq=False, repr=False)
class Node:
    eqn: Any
    operands: list[Value]
    in_loop: bool = False
    callers: tuple[Any, ...] = ()
    """The equations of the calls that it was inlined from, outermost first."""
    results: list[Value] = field(default_factory=list)
    max_ulp: float | None = None
    """The bound that the user has asked for."""
    position: int = 0
    """A node comes after its producers."""
    largest: int = 0
    """The size of the largest result of an elementwise op in its graph."""
    replacement: Callable[..., list[Any]] | None = None
    """The kernel that a rule has put in its place. Rules see the nodes in order."""

    @functools.cached_property
    def name(self) -> str:
        """That of the primitive, or of the function of JAX's that it calls."""
        return compat.library_function(self.eqn) or self.eqn.primitive.name

    @property
    def params(self) -> dict[str, Any]:
        return dict((compat.high_level(self.eqn) or self.eqn).params)

    @property
    def elementwise(self) -> bool:
        return is_elementwise(self.eqn)

    def apply(self, *operands: Any) -> list[Any]:
        """An elementwise op as it will run, on operands of any shape."""
        if self.replacement:
            return self.replacement(*operands)
        return [self.eqn.primitive.bind(*operands, **self.eqn.params)]


class Graph:
    """The live equations of a jaxpr, with its calls inlined as XLA will inline them."""

    def __init__(
        self, body: Any, arguments: Sequence[Known], in_loop: bool, whole: Container[str]
    ) -> None:
        """`arguments` is what is known of the first few. Calls named in `whole` are not inlined."""
        self._body, self._in_loop, self._whole = body, in_loop, whole
        self.nodes: list[Node] = []
        program = Program.of(body)
        known = [*map(folding.of_constant, constants(body))]
        known += [Known()] * (len(opened(body).constvars) - len(known)) + [*arguments]
        known += [Known()] * (len(program.inputs) - len(known))
        self._outputs = self._add(program, list(map(Value, program.inputs, known)), ())
        self._connect()

    def _add(self, program: Program, inputs: list[Value], callers: tuple[Any, ...]) -> list[Value]:
        def apply(eqn: Any, operands: list[Value]) -> list[Value]:
            node = Node(eqn, operands, self._in_loop, callers)
            if node.name not in self._whole and (inner := _inlined(eqn)) is not None:
                held = [self._constant(eqn, *pair) for pair in _constants(inner)]
                return self._add(Program.of(inner), [*held, *operands], (*callers, eqn))
            known = folding.of_results(eqn, [x.known for x in operands])
            atoms = [Var(v.aval) for v in eqn.outvars] if callers else eqn.outvars
            node.results = [Value(*pair, node) for pair in zip(atoms, known, strict=True)]
            self.nodes.append(node)
            return node.results

        return program.run(inputs, apply, _literal)

    def _constant(self, call: Any, variable: Any, array: Any) -> Value:
        node = Node(lowered_as(call, lambda: [array], [variable.aval]), [])
        node.results = [Value(Var(variable.aval), folding.of_constant(array), node)]
        self.nodes.append(node)
        return node.results[0]

    def _connect(self) -> None:
        for value in self._outputs:
            value.escapes = True
        live = []
        for node in reversed(self.nodes):
            if node.eqn.effects or any(y.readers or y.escapes for y in node.results):
                live.append(node)
                for x in dict.fromkeys(node.operands):
                    x.readers.append(node)
        self.nodes = live[::-1]
        sizes = (folding.size(each.results[0].atom.aval) or 0 for each in live if each.elementwise)
        largest = max(sizes, default=0)
        for position, node in enumerate(self.nodes):
            node.position, node.largest = position, largest

    def keep_unrounded(self, node: Node) -> None:
        """Give a node a second result, in float32, for the ops that widen its bfloat16 one.

        XLA skips that rounding after an op of its own, but not after a conversion of ours.
        """
        y, *others = node.results
        casts = [each for each in y.readers if each.name == "convert_element_type"]
        casts = [each for each in casts if each.results[0].dtype in (np.float32, np.float64)]
        if casts and not others and y.dtype == jnp.bfloat16:
            wide = Value(Var(y.atom.aval.update(dtype=np.dtype(np.float32))), y.known, node, casts)
            node.results.append(wide)
            y.readers = [each for each in y.readers if each not in casts]
            for each in casts:
                each.operands = [wide]

    def rebuilt(
        self, changed: dict[Node, tuple[Any, Sequence[Value]]], stored: Container[Value]
    ) -> Any:
        """The jaxpr, with another equation and its operands for some of the nodes."""

        def equations(node: Node) -> Iterator[Any]:
            eqn, operands = changed.get(node, (node.eqn, node.operands))
            fresh = {y: Var(y.atom.aval) for y in node.results if y in stored}
            results = [fresh.get(y, y.atom) for y in node.results]
            yield eqn.replace(invars=_atoms(operands), outvars=results)
            for y, computed in fresh.items():
                barrier = lowered_as(eqn, _stored, [computed.aval])
                yield barrier.replace(invars=[computed], outvars=[y.atom])

        if not changed:
            return self._body
        eqns = [eqn for node in self.nodes for eqn in equations(node)]
        program = Program((), eqns, _atoms(self._outputs))
        return nesting.with_eqns(self._body, program.without_dead_code().eqns, program.outputs)


def _stored(x: Any) -> list[Any]:
    marked = not compat.BARRIER_ENDS_A_FUSION and str(x.dtype) in dtypes.REALS
    return [materialize(computed_once(x) if marked else x)]


def _literal(literal: Literal) -> Value:
    return Value(literal, folding.of_constant(literal.val))


def _atoms(values: Sequence[Value]) -> list[Any]:
    return [x.atom for x in values]


def _constants(body: Any) -> Any:
    return zip(opened(body).constvars, constants(body), strict=True)


def _inlined(eqn: Any) -> Any:
    """The jaxpr of a call that means no more than its equations, once derivatives are taken."""
    if eqn.effects:
        return None
    lowered = expansion(eqn)
    return nesting.plain_call(eqn) if lowered is None else lowered
