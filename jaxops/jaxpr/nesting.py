"""Finds and replaces the jaxprs and derivative rules in an equation's parameters."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
from jax.extend import linear_util
from jax.extend.core import ClosedJaxpr, Jaxpr

from jaxops.core import compat
from jaxops.jaxpr.primitives import facts, group
from jaxops.jaxpr.tracing import call_rewritten
from jaxops.jaxpr.walk import CALLS, bodies, opened

Value = TypeVar("Value")


def covers_mesh(eqn: Any) -> bool:
    """Whether it is a `shard_map` that leaves its body one device's part."""
    if eqn.primitive.name != "shard_map":
        return False
    axes, mesh = compat.manual_axes(eqn.params), eqn.params["mesh"]
    return {*axes, *mesh.manual_axes} == set(mesh.axis_names)


def plain_call(eqn: Any) -> Any:
    """The jaxpr of a call that asks nothing of the compiler, or else None."""
    name, params = eqn.primitive.name, eqn.params
    if name == "jit":
        placed = (*params["in_shardings"], *params["out_shardings"])
        plain = not any(isinstance(x, jax.sharding.Sharding) for x in placed)
    else:
        undifferentiated = name == "remat2" and not params["differentiated"]
        plain = undifferentiated or name in group("plain_calls", "custom_derivatives")
    return next(iter(bodies(eqn)), None) if plain else None


def nested(eqn: Any) -> Sequence[Any]:
    """The jaxprs that an equation runs, or for a primitive that we do not know, all that it has."""
    found: list[Any] = []

    def note(body: Any) -> Any:
        found.append(body)
        return body

    map_bodies(eqn, note)
    return bodies(eqn) or found


def equations(body: Any) -> Iterator[Any]:
    """Those of a jaxpr, and of each jaxpr that it runs. One that runs twice comes once."""
    pending, seen = [body], {id(body): body}
    while pending:
        for eqn in opened(pending.pop()).eqns:
            yield eqn
            fresh = {id(inner): inner for inner in nested(eqn) if id(inner) not in seen}
            pending += fresh.values()
            seen |= fresh


def map_bodies(eqn: Any, function: Callable[[Any], Any]) -> Any:
    """The equation with `function` of each jaxpr in it. If none changes, it is the same object."""

    def mapped(value: Any) -> Any:
        if hasattr(value, "eqns"):
            return function(value)
        if not isinstance(value, tuple | list):
            return value
        parts = list(map(mapped, value))
        if all(new is old for new, old in zip(parts, value, strict=True)):
            return value
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)

    if eqn.primitive.name.startswith(tuple(facts()["sealed_prefixes"])):
        return eqn
    if compat.is_custom_root(root := compat.high_level(eqn)):
        return compat.with_high_level_params(eqn, {"solve_jaxpr": function(root.solve_jaxpr)})
    changed = {key: new for key, old in eqn.params.items() if (new := mapped(old)) is not old}
    return eqn.replace(params=eqn.params | changed) if changed else eqn


def map_running(eqn: Any, function: Callable[[Any], Any]) -> Any:
    """`map_bodies`, but for any jaxpr that serves only a derivative."""
    running = set(map(id, nested(eqn)))
    return map_bodies(eqn, lambda body: function(body) if id(body) in running else body)


def map_rules(eqn: Any, function: Callable[[Any], Any]) -> Any:
    """The equation with `function` of the jaxpr of each custom derivative, once that is traced."""

    def thunk(rule: Any) -> Callable[..., Any]:
        def traced(*zeros: bool) -> Any:
            jaxpr, *rest = rule.call_wrapped(*zeros)
            return function(jaxpr), *rest

        return traced

    def rewritten(rule: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: call_rewritten(rule, args, function)

    def backward(rule: Any) -> Callable[..., Any]:
        return rewritten(rule.call_wrapped)

    if compat.is_custom_root(root := compat.high_level(eqn)):
        rules = {key: rewritten(rule) for key, rule in root.params.items() if callable(rule)}
        return compat.with_high_level_params(eqn, rules)
    changed = {
        key: linear_util.wrap_init(wrap(rule), debug_info=rule.debug_info)
        for key, wrap in (
            dict.fromkeys(compat.DERIVATIVE_THUNKS, thunk) | {"bwd": backward}
        ).items()
        if isinstance(rule := eqn.params.get(key), linear_util.WrappedFun)
    }
    return eqn.replace(params=eqn.params | changed) if changed else eqn


def with_eqns(body: Any, eqns: Sequence[Any], outputs: Sequence[Any] | None = None) -> Any:
    """A jaxpr with other equations on the same inputs, closed if `body` is."""
    outvars = opened(body).outvars if outputs is None else list(outputs)
    jaxpr = opened(body).replace(eqns=list(eqns), outvars=outvars)
    return jaxpr if opened(body) is body else body.replace(jaxpr=jaxpr)


def closed(body: Any, inputs: Sequence[Any], eqns: Sequence[Any], outputs: Sequence[Any]) -> Any:
    """A closed jaxpr of some equations of `body` that have no effects."""
    names, high = opened(body).debug_info.with_unknown_names(), opened(body).is_high
    return ClosedJaxpr(Jaxpr([], inputs, outputs, eqns, debug_info=names, is_high=high), [])


def traced_in_place_of(eqn: Any, function: Callable[..., Any]) -> list[Any]:
    """The equations of a function that makes each of its results anew, between those of `eqn`."""
    with eqn.ctx.manager:
        jaxpr = opened(jax.make_jaxpr(function)(*(v.aval for v in eqn.invars)))
    old, new = [*jaxpr.invars, *jaxpr.outvars], [*eqn.invars, *eqn.outvars]
    names = dict(zip(map(id, old), new, strict=True))

    def renamed(atoms: Sequence[Any]) -> list[Any]:
        return [names.get(id(v), v) for v in atoms]

    return [
        e.replace(invars=renamed(e.invars), outvars=renamed(e.outvars), source_info=eqn.source_info)
        for e in jaxpr.eqns
    ]


def invariant_operands(eqn: Any, body: Any, operands: Sequence[Value]) -> Sequence[Value]:
    """The operands that are the first arguments of one of an equation's jaxprs, at every call."""
    params = eqn.params
    match eqn.primitive.name:
        case "scan":
            return operands[: compat.scan_counts(params)[0]]
        case "while" if body is params["body_jaxpr"]:
            return operands[params["cond_nconsts"] :][: params["body_nconsts"]]
        case "while":
            return operands[: params["cond_nconsts"]]
        case "cond":
            return operands[1:]
        case name if name in CALLS or name == "shard_map":
            return operands if len(opened(body).invars) == len(operands) else ()
    return ()
