"""Our kernel for one primitive, where it was measured to be faster or where a bound needs it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from jaxops.core.accuracy import accuracy
from jaxops.jaxpr.primitives import group
from jaxops.tools.accelerate import measured
from jaxops.tools.accelerate.candidates import CANDIDATES, Work
from jaxops.tools.accelerate.measured import Record, Tier
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, Rule

_SAMPLING = 2  # how far a sample's worst error may understate the true one
# The second operands for which the compiler makes a product, a quotient or a root of it.
_CHEAP: dict[str, Callable[[float], bool]] = {
    "pow": lambda y: y in (-1, -0.5, 0, 0.5, 1, 2, 3),
    "rem": lambda y: abs(math.frexp(y)[0]) == 0.5,
}
# XLA simplifies the second of the first: `log(pow(x, y))` becomes `y * log(abs(x))`.
_MERGED = {("exp", "log"), ("exp", "pow"), ("pow", "log"), ("sqrt", "log"), ("rsqrt", "log")}


def work_of(node: Node) -> Work | None:
    if node.name not in CANDIDATES:
        return None
    return CANDIDATES[node.name].work(node.operands, node.results[0], node.params)


def kernel(name: str, max_ulp: float | None, *operands: Any, **params: Any) -> Any:
    with accuracy(max_ulp):
        return CANDIDATES[name].kernel(*operands, **params)


def for_bound(node: Node, on_cpu: bool) -> tuple[Rewrite, bool] | None:
    """The rewrite of an op that may miss the user's bound in JAX, and whether ours keeps it."""
    work, bound = work_of(node), node.max_ulp
    if work is None or bound is None or not node.elementwise:
        return None
    record = measured.records().get(work.case)
    trusted = record if on_cpu and measured.is_current() else None
    if trusted and trusted.jax.overall * _SAMPLING <= bound:
        return None
    kept = record is not None and record.bound <= bound
    if not kept:
        reason = "our best kernel is " + (
            f"within {record.bound:g} ULP" if record else "not measured"
        )
    else:
        reason = (
            f"JAX's {_fault(trusted, bound)}" if trusted else "JAX's error is not measured here"
        )
    bounded = functools.partial(kernel, node.name, bound, **node.params)
    return Rewrite(reason, bounded, widens=False), kept


def _fault(record: Record, bound: float) -> str:
    if record.jax.overall <= bound:
        return f"sampled error of {record.jax.overall:.3g} ULP is too near the bound"
    if record.jax.normal <= bound:
        return "is wrong for subnormal or special values"
    if math.isinf(record.jax.normal):
        return "is wrong for some numbers"
    return f"error reaches {record.jax.normal:.3g} ULP"


def _for_speed(node: Node) -> Rewrite | str | None:
    work = work_of(node)
    if work is None:
        return None if node.elementwise else NO_KERNEL
    record = measured.records().get(work.widened().case)
    if record is None:
        return "not measured for this case"
    tiers = _accurate_tiers(record, node.max_ulp if node.elementwise else None)
    if not tiers:
        return "JAX's is more accurate"
    if not any(tier.wins for tier in tiers):
        return "JAX's is about as fast, or faster"
    if obstacle := _obstacle(node):
        return obstacle
    if _is_summed(node) and not (tiers := [t for t in tiers if measured.SUMMED in t.wins]):
        return "before a reduction, JAX's is about as fast"
    size = min(filter(None, [node.results[0].known.distinct, math.prod(work.shape)]), default=0)
    best = max(tiers, key=lambda tier: tier.speedup(work, size, node.in_loop))
    if speedup := best.speedup(work, size, node.in_loop):
        chosen = functools.partial(kernel, node.name, best.max_ulp, **node.params)
        return Rewrite(f"{speedup:.{1 if speedup < 10 else 0}f}x as fast", chosen)
    if any(tier.speedup(work, 2**62) for tier in tiers):
        return "too few distinct elements to gain" if size < math.prod(work.shape) else TOO_SMALL
    return "no sure gain" + " along this axis" * (work.axis is not None)


def _accurate_tiers(record: Record, bound: float | None) -> Sequence[Tier]:
    """Those within the bound, or without one those that are no less accurate than JAX's op."""
    if bound is not None:
        return [t for t in record.tiers if max(t.max_ulp or 1, record.bound) <= bound]
    return [tier for tier in record.tiers if tier.errors.no_worse_than(record.jax)]


def _obstacle(node: Node) -> str | None:
    """Why the measurements, of one op on the arguments of a program, do not apply."""
    before, after = node.operands[0].producer, node.results[0].readers
    pairs = [(before and before.name, node.name), *((node.name, each.name) for each in after)]
    if not _MERGED.isdisjoint(pairs):
        return "XLA merges it with the op beside it"
    test, y = _CHEAP.get(node.name), node.operands[-1].known
    # A constant that we could not work out may be a cheap one.
    if test and y.constant and y.distinct == 1 and (y.value is None or test(y.value)):
        return "the compiler simplifies it for this constant"
    return None


def _is_summed(node: Node) -> bool:
    """Whether only a reduction reads it, perhaps by way of other elementwise ops."""
    while node.elementwise and (reader := node.results[0].only_reader):
        if reader.name in group("library_reductions"):
            return True
        node = reader
    return False


RULES = [Rule(candidate.op, (name,), _for_speed) for name, candidate in CANDIDATES.items()]
