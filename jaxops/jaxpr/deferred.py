"""A call whose jaxpr is rewritten only when it is lowered.

By then every `grad` and `vmap` around it has been applied, and the backend and the devices are
known. So the rewriting sees the program that really runs, and is never differentiated itself.
Each transformation of such a call transforms its jaxpr, and defers the result in turn.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
from jax.core import ShapedArray
from jax.extend import linear_util
from jax.extend.core import JaxprEqn, Primitive, jaxpr_as_fun
from jax.extend.core.primitives import closed_call_p
from jax.interpreters import ad, batching, mlir, xla
from jax.interpreters import partial_eval as pe

from jaxops.core import compat, dtypes
from jaxops.core.primitives import show_to_checkify
from jaxops.jaxpr import nesting
from jaxops.jaxpr.folding import Known, size
from jaxops.jaxpr.interpreter import Program
from jaxops.jaxpr.walk import FOR_CHECKIFY, last_uses, opened, variables

_CONSTANT = "stablehlo.constant"


class Destination(NamedTuple):
    platform: str
    single_device: bool


class Rewriting(Hashable, Protocol):
    def __call__(self, closed: Any, arguments: Sequence[Known], place: Destination) -> Any:
        """The closed jaxpr to lower instead."""


def deferred(body: Any, rewriting: Rewriting, checked: bool = True) -> Any:
    """`body`, with a deferred call for each run of equations that have no effect.

    Effects stay outside, where JAX orders them, discharges refs and finds `checkify`'s checks. If
    it is `checked`, each call also has a dead copy that `checkify` can search for NaN.
    """
    program, eqns, end = Program.of(body), [], 0
    last_use = last_uses(program.eqns, program.outputs)
    enter = functools.partial(deferred, rewriting=rewriting, checked=checked)
    for pure, group in itertools.groupby(program.eqns, _is_pure):
        run = list(group)
        end += len(run)
        if not pure:
            eqns += [nesting.map_bodies(eqn, enter) for eqn in run]
            continue
        made = dict.fromkeys(v for eqn in run for v in eqn.outvars)
        inputs = [*dict.fromkeys(v for e in run for v in variables(e.invars) if v not in made)]
        outputs = [v for v in made if last_use.get(v, -1) >= end]
        params = {"jaxpr": nesting.closed(body, inputs, run, outputs), "rewriting": rewriting}
        call = run[0].replace(primitive=_call_p, invars=inputs, outvars=outputs, params=params)
        unnamed = type(call.source_info.name_stack)()  # each equation has its own scopes
        call = call.replace(source_info=call.source_info.replace(name_stack=unnamed))
        eqns += _checked(call) if checked else [call]
    return nesting.with_eqns(body, eqns)


def _is_pure(eqn: Any) -> bool:
    arrays = all(isinstance(v.aval, ShapedArray) for v in (*eqn.invars, *eqn.outvars))
    return arrays and not eqn.effects


def _checked(call: Any) -> list[Any]:
    def copy(*operands: Any) -> None:
        show_to_checkify(jaxpr_as_fun(call.params["jaxpr"]), operands)

    copy.__name__ = FOR_CHECKIFY
    return [*nesting.traced_in_place_of(call.replace(outvars=[]), jax.jit(copy)), call]


def _run(function: Callable[..., Any], rewriting: Rewriting, *operands: Any) -> Any:
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*operands)
    results = jaxpr_as_fun(deferred(closed, rewriting, checked=False))(*jax.tree.leaves(operands))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _with(values: Sequence[Any], others: dict[int, Any]) -> list[Any]:
    return [others.get(i, x) for i, x in enumerate(values)]


def _jvp(operands: Any, tangents: Any, *, jaxpr: Any, rewriting: Rewriting) -> Any:
    """A result that no tangent reaches keeps its symbolic zero."""
    moving = {i: dx for i, dx in enumerate(tangents) if type(dx) is not ad.Zero}

    def forward(operands: Any, moving: dict[int, Any]) -> Any:
        def of_moving(given: dict[int, Any]) -> Any:
            results = jaxpr_as_fun(jaxpr)(*_with(operands, given))
            return {i: y for i, y in enumerate(results) if _has_tangent(y)}, results

        chosen = {i: operands[i] for i in moving}
        return jax.jvp(of_moving, (chosen,), (moving,), has_aux=True)[1:]

    found, results = _run(forward, rewriting, operands, moving)
    return results, _with([ad.Zero(jax.typeof(y).to_tangent_aval()) for y in results], found)


def _has_tangent(y: Any) -> bool:
    return isinstance(y, ad.JVPTracer) and type(y.tangent) is not ad.Zero


def _partial_eval(trace: Any, *tracers: Any, jaxpr: Any, rewriting: Rewriting) -> list[Any]:
    """One call for what can be computed now, and one for the rest."""
    known = {i: x.pval.get_known() for i, x in enumerate(tracers) if x.pval.is_known()}
    unknown = [x for i, x in enumerate(tracers) if i not in known]
    later = []

    def now(given: dict[int, Any]) -> Any:
        values = _with(
            [pe.PartialVal.unknown(aval) for aval in jaxpr.in_avals],
            {i: pe.PartialVal.known(x) for i, x in given.items()},
        )
        names = opened(jaxpr).debug_info.with_unknown_names()
        function = linear_util.wrap_init(jaxpr_as_fun(jaxpr), debug_info=names)
        rest, results, residuals = pe.trace_to_jaxpr_nounits(function, values)
        later.append(Program.of(deferred(rest, rewriting, checked=False)))
        return {i: y.get_known() for i, y in enumerate(results) if y.is_known()}, list(residuals)

    def stage(eqn: Any, operands: list[Any]) -> Any:
        return trace.default_process_primitive(eqn.primitive, operands, eqn.params)

    found, residuals = _run(now, rewriting, known)
    inputs = [*map(trace.new_instantiated_const, residuals), *unknown]
    staged = iter(later[0].run(inputs, stage, lambda x: trace.new_instantiated_const(x.val)))
    return [found[i] if i in found else next(staged) for i in range(len(jaxpr.out_avals))]


def _transpose(cotangents: Any, *operands: Any, jaxpr: Any, rewriting: Rewriting) -> list[Any]:
    """A zero cotangent is never made an array, which an infinite derivative would turn to NaN."""
    nonzero = [type(dy) is not ad.Zero for dy in cotangents]
    live, read = pe.dce_jaxpr(opened(jaxpr), nonzero)
    needed = list(itertools.compress(range(len(operands)), read))
    linear = {i: operands[i].aval for i in needed if ad.is_undefined_primal(operands[i])}

    def backward(known: dict[int, Any], given: list[Any]) -> Any:
        def of_linear(others: dict[int, Any]) -> list[Any]:
            return list(jax.core.eval_jaxpr(live, (), *map((known | others).get, needed)))

        return jax.linear_transpose(of_linear, linear)(given)[0]

    known = {i: operands[i] for i in needed if i not in linear}
    given = list(itertools.compress(cotangents, nonzero))
    return _with([None] * len(operands), _run(backward, rewriting, known, given) if linear else {})


def _batch(axis_data: Any, operands: Any, axes: Any, *, jaxpr: Any, rewriting: Rewriting) -> Any:
    """Each result has the new axis where its op leaves it, and none if it does not vary."""
    out_axes = (None, *range(1 + max((x.ndim for x in jaxpr.out_avals), default=0)))

    def by_axis(*operands: Any) -> tuple[dict[int, Any], ...]:
        groups: dict[int | None, dict[int, Any]] = {axis: {} for axis in out_axes}
        for i, y in enumerate(jaxpr_as_fun(jaxpr)(*operands)):
            groups[getattr(y, "batch_dim", None)][i] = y
        return tuple(groups.values())

    names = {"axis_name": axis_data.name, "spmd_axis_name": axis_data.spmd_name}
    mapped = jax.vmap(by_axis, tuple(axes), out_axes, axis_size=axis_data.size, **names)
    groups = zip(out_axes, _run(mapped, rewriting, *operands), strict=True)
    found = {i: (y, axis) for axis, group in groups for i, y in group.items()}
    return [[found[i][part] for i in sorted(found)] for part in (0, 1)]


def _as_closed_call(rule: Callable[..., Any]) -> Callable[..., Any]:
    """A rule on equations, from the one for JAX's own calls."""

    def adapted(*arguments: Any) -> Any:
        (call,) = (x for x in arguments if isinstance(x, JaxprEqn))
        plain = call.replace(primitive=closed_call_p, params={"call_jaxpr": call.params["jaxpr"]})

        def restored(eqn: Any) -> Any:
            params = call.params | {"jaxpr": eqn.params["call_jaxpr"]}
            return eqn.replace(primitive=_call_p, params=params)

        results = rule(*(plain if x is call else x for x in arguments))
        return tuple(restored(x) if isinstance(x, JaxprEqn) else x for x in results)

    return adapted


def _lower(ctx: Any, *operands: Any, jaxpr: Any, rewriting: Rewriting) -> Any:
    """JAX 0.12 cannot choose among uncached rules for several platforms, so this one does."""
    single = compat.lowers_for_one_device(ctx.module_context.axis_context)
    arguments = list(map(_known, operands, ctx.avals_in))
    arrays = [x for x in (*ctx.avals_in, *ctx.avals_out) if not dtypes.is_opaque(x.dtype)]
    with jax.enable_x64(jax.enable_x64.value or any(dtypes.is_wide(x.dtype) for x in arrays)):
        forms = {
            platform: jaxpr_as_fun(rewriting(jaxpr, arguments, Destination(platform, single)))
            for platform in ctx.platforms or ctx.module_context.platforms
        }
        first, *others = forms.values()
        function = functools.partial(jax.lax.platform_dependent, **forms) if others else first
        return mlir.lower_fun(function)(ctx, *operands)


def _known(operand: Any, aval: Any) -> Known:
    if isinstance(operand.owner, mlir.ir.Block) or operand.owner.operation.name != _CONSTANT:
        return Known()
    return Known(constant=True, distinct=1 if size(aval) == 1 else None)


def _plain(*operands: Any, jaxpr: Any, rewriting: Rewriting) -> Any:
    return jaxpr_as_fun(jaxpr)(*operands)


_call_p = Primitive("deferred_call")
_call_p.multiple_results = True
_call_p.is_high = lambda *_, **__: False  # type: ignore[method-assign]  # it expands its own
_call_p.def_impl(functools.partial(xla.apply_primitive, _call_p))
_call_p.def_abstract_eval(lambda *_, jaxpr, rewriting: jaxpr.out_avals)
ad.primitive_jvps[_call_p] = _jvp
ad.primitive_transposes[_call_p] = _transpose
batching.fancy_primitive_batchers[_call_p] = _batch
pe.custom_partial_eval_rules[_call_p] = _partial_eval
for _rules in (pe.dce_rules, pe.partial_eval_jaxpr_custom_rules):
    _rules[_call_p] = _as_closed_call(_rules[closed_call_p])
mlir.register_lowering(_call_p, _lower, cacheable=False)
compat.register_experimental(_call_p, _plain)
