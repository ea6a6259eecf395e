"""What each result was computed from, as far as that bears on how it is judged.

It is read from the jaxpr once, without running anything.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from jaxops.jaxpr import eager, primitives
from jaxops.jaxpr.execution import Place, running_bodies
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.walk import Step, Walk, solver_operands
from jaxops.precision.floats import SINGLE, is_float, is_inexact, is_unrounded, limits
from jaxops.precision.masks import LOW

_SHARE = 0.1  # of the roundings on the way to a result, that makes their dtype a working one
_CAST = 0.25  # a cast counts for less, since nothing is computed in its dtype
_SAMPLE = 4096
_NONE: frozenset[Any] = frozenset()


@dataclass(frozen=True)
class Lineage:
    """A dtype is named by its epsilon, and an input by its `id`."""

    roundings: Mapping[float, float] = field(default_factory=dict)
    """For each dtype, the most roundings on any path from the inputs."""
    stored: frozenset[float] = _NONE
    """The dtypes of its inputs."""
    products: frozenset[float] = _NONE
    """The dtypes of its matrix products, and those that a chip has forced on any step."""
    terms: float = 1
    """The length of the longest sum inside one step."""
    flags: frozenset[str] = _NONE
    """What holds of any value that it was computed from: `data` for a float input that is more
    than zeros and ones, `random`, `decided` for a decision on floats, and `backward`."""
    chosen: bool = False
    """Whether it holds indices, where a near miss is no better than any other."""
    reduced: bool = False
    """Whether each element stands for a whole row, as a row's norm does."""
    masked: bool = False
    """Whether it may hold a constant that stands for minus infinity."""
    copies: frozenset[int] = _NONE
    """The inputs whose elements it holds, perhaps cast or moved."""
    scales: frozenset[int] = _NONE
    """The inputs that it is a multiple of."""
    updates: frozenset[int] = _NONE
    """The inputs that it adds a change to."""

    def working_epsilon(self) -> float:
        """That of the coarsest dtype that the result is meant to be computed in.

        A dtype that rounds it only here and there, as a stray cast does, is not one.
        """
        total = sum(self.roundings.values())
        usual = (e for e, n in self.roundings.items() if e in self.stored or n >= _SHARE * total)
        return max((*usual, *self.products, SINGLE))


class Lineages:
    def __init__(
        self, walk: Walk, arguments: Sequence[Any], forced: Callable[[Step], float]
    ) -> None:
        """`forced` gives the epsilon of a dtype that a chip computes a step in, or else 0."""
        self._walk, self._forced = walk, forced
        self.inputs: dict[int, Any] = {}
        """The float arguments and tables, by `id`."""
        self.uses: dict[int, list[Place]] = defaultdict(list)
        """The steps that compute with the elements of each."""
        self.masked: set[tuple[Step, ...]] = set()
        """The steps whose operands or results may hold a mask."""
        self.draws: set[tuple[Step, ...]] = set()
        """The steps that choose at random, by float weights."""
        self.deciding: dict[tuple[Step, ...], Lineage] = {}
        """That of the operands of each decision."""
        self.results = self._body(walk.top, list(map(self._input, arguments)), Place(walk.caller))

    def is_weight(self, array: Any) -> bool:
        """Whether an input goes straight into a matrix product."""
        return any(is_product(place.steps[-1]) for place in self.uses.get(id(array), ()))

    def _input(self, x: Any) -> Lineage:
        if not is_inexact(x):
            return Lineage()
        self.inputs[id(x)], own = x, frozenset([id(x)])
        if isinstance(x, jax.ShapeDtypeStruct):
            return Lineage(copies=own)
        sample = np.asarray(x).flat[:: x.size // _SAMPLE + 1].real.astype(np.float64)
        return Lineage(
            stored=frozenset([limits(x.dtype).epsilon]),
            flags=frozenset(["data"] * (not np.isin(sample, (0, 1)).all())),
            masked=bool((sample < LOW).any() and (x.size == 1 or (sample == 0).any())),
            copies=own,
            scales=own,
        )

    def _constant(self, x: Any) -> Lineage:
        if not getattr(x, "ndim", 0):
            return Lineage(masked=is_float(x) and bool(x < LOW))
        return self._input(x)

    def _body(self, body: Any, given: Sequence[Lineage], place: Place) -> list[Lineage]:
        program = replace(Program.of(body), eqns=self._walk.steps(body))
        return program.run(
            [*map(self._constant, constants(body)), *given],
            lambda step, operands: self._step(step, operands, place.inside(step)),
            lambda literal: self._constant(eager.literal_value(literal)),
        )

    def _step(self, step: Step, given: list[Lineage], place: Place) -> list[Lineage]:
        inner = running_bodies(self._walk, step)
        if not inner:
            return [self._leaf(step, given, place, v.aval) for v in step.outvars]
        params = step.eqn.params
        match step.op:
            case "cond":
                branches = [self._body(body, given[1:], place) for body in inner]
                return [_either([given[0], *each]) for each in zip(*branches, strict=True)]
            case "while":
                test, carry = params["cond_nconsts"], len(step.outvars)
                (going,) = self._body(
                    inner[0], [*given[:test], *given[len(given) - carry :]], place
                )
                return _looped(self._body(inner[1], given[test:], place), 1, going)
            case "scan":
                return _looped(self._body(inner[0], given, place), params["length"])
            case "custom_linear_solve":
                given = solver_operands(params, given)
        return self._body(inner[0], given, place)

    def _leaf(self, step: Step, given: list[Lineage], place: Place, result: Any) -> Lineage:
        found, group = _merged(given), primitives.group
        decides = is_decision(step)
        flags = {"random": step.random, "backward": step.backward}
        is_rounded = bool(found.roundings)  # dropout's constant rate is not
        flags["decided"] = (decides and is_rounded) or step.op in group("decompositions")
        found = replace(found, flags=found.flags | {flag for flag in flags if flags[flag]})
        if decides:
            self.deciding[place.steps] = found
        is_draw = "random" in found.flags and (step.op == "argmax" or _is_sampler(step))
        if decides and is_rounded and is_draw:
            self.draws.add(place.steps)
        if any(x.masked for x in given):
            self.masked.add(place.steps)
        if not is_inexact(result):
            chosen = step.op in group("choices") or _is_sampler(step)
            return replace(found, chosen=chosen or any(x.chosen for x in given))
        if step.op in group("casts") or (is_unrounded(step) and step.op not in group("signs")):
            found = _either([found, *given], keeps_copies=step.op not in group("orders"))
            if step.op == "broadcast_in_dim" and result.size > step.invars[0].aval.size:
                found = replace(found, reduced=False, scales=_NONE)
        else:
            for index in _union(x.copies for x in given):
                self.uses[index].append(place)
            found = _computed(step, given, found, result)
        if forced := self._forced(step):
            found = replace(found, products=found.products | {forced})
        return found if is_unrounded(step) else _rounded(step, found)


def is_product(step: Step) -> bool:
    return step.op in primitives.group("products", "factorizations") and terms(step) > 1


def is_decision(step: Step) -> bool:
    """Whether the least change of a float operand can change a result by a whole step."""
    if step.effects or not any(is_inexact(v.aval) for v in step.invars):
        return False
    discrete = (eager.is_numeric(v.aval) and not is_inexact(v.aval) for v in step.outvars)
    jumps = step.op in primitives.group("discontinuous", "pool_derivatives")
    return (jumps or any(discrete)) and step.op not in primitives.group("of_bits", "factorizations")


def _is_sampler(step: Step) -> bool:
    return step.op.startswith("random.")


def _union(sets: Iterable[frozenset[Any]]) -> frozenset[Any]:
    return _NONE.union(*sets)


def _merged(given: Sequence[Lineage]) -> Lineage:
    """What any value inherits from those that it is computed from."""
    roundings: dict[float, float] = {}
    for x in given:
        for epsilon, count in x.roundings.items():
            roundings[epsilon] = max(count, roundings.get(epsilon, 0))
    return Lineage(
        roundings=roundings,
        stored=_union(x.stored for x in given),
        products=_union(x.products for x in given),
        terms=max((x.terms for x in given), default=1),
        flags=_union(x.flags for x in given),
    )


def _either(given: Sequence[Lineage], keeps_copies: bool = True) -> Lineage:
    """A value whose elements are taken from these."""
    return replace(
        _merged(given),
        chosen=any(x.chosen for x in given),
        reduced=any(x.reduced for x in given),
        masked=any(x.masked for x in given),
        copies=_union(x.copies for x in given) if keeps_copies else _NONE,
        scales=_union(x.scales for x in given),
        updates=_union(x.updates for x in given),
    )


def _looped(results: Sequence[Lineage], turns: int, *others: Lineage) -> list[Lineage]:
    """Over the turns, each result of a loop may inherit from every other."""
    every = _merged([*results, *others])
    roundings = {epsilon: count * turns for epsilon, count in every.roundings.items()}
    shared: Any = {name: getattr(every, name) for name in ("stored", "products", "terms", "flags")}
    return [replace(x, roundings=roundings, **shared) for x in results]


def _computed(step: Step, given: Sequence[Lineage], found: Lineage, result: Any) -> Lineage:
    sizes = [getattr(v.aval, "size", 0) for v in step.invars]
    whole = [x for x, size in zip(given, sizes, strict=True) if size == result.size]
    adds = step.op in primitives.group("additions")
    masked = any(x.masked for x in given) and (
        adds or all(x.masked or "data" not in x.flags for x in given)
    )
    reduced = _reduces_rows(step, result) or (
        any(x.reduced for x in whole) and not is_product(step)
    )
    scales = updates = _NONE
    # To subtract a statistic of the data, as in centring, is not to update it.
    centres = any("data" in x.flags and n < result.size for x, n in zip(given, sizes, strict=True))
    if (adds and not centres) or step.op == "scatter-add":
        updates = _union(x.scales | x.updates for x in whole)
    elif step.op in ("mul", "multiply") and (len(whole) == 1 or result.size == 1):
        scales = _union(x.scales for x in whole)
    return replace(found, masked=masked, reduced=reduced, scales=scales, updates=updates)


def _reduces_rows(step: Step, result: Any) -> bool:
    """Whether its result has one element for each row of its first operand."""
    if not step.invars or step.backward:
        return False
    before, after = ([n for n in x.shape if n != 1] for x in (step.invars[0].aval, result))
    shared = not is_product(step) or step.invars[0].aval.shape == step.invars[-1].aval.shape
    return shared and len(after) < len(before) and before[: len(after)] == after


def _rounded(step: Step, found: Lineage) -> Lineage:
    operands, results = (
        max((limits(v.aval.dtype).epsilon for v in atoms if is_inexact(v.aval)), default=0.0)
        for atoms in (step.invars, step.outvars)
    )
    is_cast = step.op in primitives.group("casts")
    if is_cast and operands >= results:
        return found
    count = found.roundings.get(results, 0) + (_CAST if is_cast else 1)
    return replace(
        found,
        roundings={**found.roundings, results: count},
        products=found.products | {max(operands, results)} if is_product(step) else found.products,
        terms=max(found.terms, terms(step)),
    )


def terms(step: Step) -> float:
    """About how many terms are added for each element of its result."""
    shapes = [getattr(v.aval, "shape", ()) for v in step.invars]
    if not shapes or not step.outvars:
        return 1
    if step.op == "dot_general":
        return math.prod(shapes[0][axis] for axis in step.eqn.params["dimension_numbers"][0][0])
    if step.op == "conv_general_dilated":
        outputs = step.eqn.params["dimension_numbers"].rhs_spec[0]
        return math.prod(shapes[1]) / max(shapes[1][outputs], 1)
    if step.op in primitives.group("products", "factorizations", "sequential"):
        return max((n for shape in shapes for n in shape), default=1)
    size = math.prod(getattr(step.outvars[0].aval, "shape", ()))
    return max(map(math.prod, shapes)) / max(size, 1)
