"""Kernels as JAX primitives.

A kernel has up to three forms, which are traced only when a program is lowered:

- `plain` is ordinary `jax.numpy`. It runs on an Ascend, a TPU or any backend that we have not
  measured. It also tells JAX's transformations what the primitive means.
- `exact` may read bits, and runs on CUDA and the CPU. It defaults to `plain`.
- `cpu` may also use float64 and int64, whatever x64 says. It defaults to `exact`.

So the user's jaxpr never holds a bit trick or a wide type. A kernel that a form calls is inlined.

The keyword `max_ulp` is a bound that the `cpu` form keeps. No other form's error is known, so CUDA
then takes the most accurate `cpu` form, and another backend raises.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, partial_eval, xla

from jaxops.core import compat
from jaxops.core.accuracy import CORRECTLY_ROUNDED, Accuracy
from jaxops.core.dtypes import is_wide

Kernel = Callable[..., Any]

PLAIN: dict[Primitive, Kernel] = {}
"""The plain form of each kernel's primitive."""

_form = jax.make_user_context(None)  # the form that is being traced
single_device = jax.make_user_context(False)
"""Set while a kernel is traced for operands that lie whole on one device."""


def primitive(
    name: str,
    plain: Kernel,
    *,
    exact: Kernel | None = None,
    cpu: Kernel | None = None,
    jvp: Kernel | None = None,
    linear: bool = False,
    transpose: Kernel | None = None,
    batched: Callable[..., dict[str, Any]] | None = None,
    multiple_results: bool = False,
) -> Kernel:
    """A function of arrays and static keywords, with the result types of `plain`.

    Args:
        name: What a jaxpr calls it, after `jaxops_`.
        plain: See the module's docstring, also for `exact` and `cpu`.
        jvp: `jvp(operands, tangents, **keywords)` gives the result and its tangent. A tangent
            that is zero comes as None. By default the tangent is that of `plain`.
        linear: Whether the tangent is the kernel itself, of the inexact operands' tangents.
        transpose: `transpose(cotangent, *others, **keywords)` is the first operand's cotangent,
            where that has the result's type. By default it is that of `plain`.
        batched: Gives the keywords for a new first axis of the first operand, where any others
            are scalars. By default `vmap` is applied to the form, when it is lowered.
        multiple_results: Whether it returns a sequence of arrays.
    """
    return _Definition(
        name, _forms(plain, exact, cpu), multiple_results, jvp, linear, transpose, batched
    )


def elementwise(
    name: str,
    plain: Kernel,
    *,
    exact: Kernel | None = None,
    cpu: Kernel | None = None,
    partials: Callable[..., Sequence[Array | None]] | None = None,
    linear: bool = False,
    transpose: Kernel | None = None,
    dtype: type | None = None,
    when_differentiated: Kernel | None = None,
    jvp: Kernel | None = None,
    last_is_template: bool = False,
) -> Kernel:
    """A `primitive` of arrays that broadcast, whose result has `dtype` or the first operand's.

    `partials(result, *operands, **keywords)` gives the derivative by each operand, or None for
    zero. Without it all are zero. Like a `jvp`, it is traced as user code is, so it must call
    kernels and not read bits. A `linear` kernel needs none: its tangent is that of `plain`.
    `when_differentiated` is a kernel that the result then passes through. A `jvp` replaces
    `partials` where a derivative can overflow although the tangent does not. With
    `last_is_template`, the last operand lends only its shape and sharding.
    """
    forms = _forms(plain, exact, cpu)
    kernel = _Elementwise(name, forms, partials, transpose, dtype, linear, when_differentiated, jvp)
    if last_is_template:
        partial_eval.custom_partial_eval_rules[kernel._primitive] = kernel._without_template
    return kernel


def over_leading_axes(
    name: str, plain: Kernel, *, cpu: Kernel, jvp: Kernel | None = None, **options: Any
) -> Kernel:
    """A `primitive` of arrays of one rank, whose leading axes are a batch and broadcast.

    `vmap` adds one more such axis, so that a form sees the whole batch. Its `transpose` takes the
    cotangent and every operand, with None for the linear one, and need not undo a broadcast.
    """
    return _OverLeadingAxes(name, _forms(plain, cpu=cpu), jvp=jvp, **options)


def is_single_device(*operands: Array) -> bool:
    """In a form: whether these arrays lie whole on one device, and have known sizes."""
    return single_device.value and all(isinstance(x.size, int) for x in operands)


def _forms(
    plain: Kernel, exact: Kernel | None = None, cpu: Kernel | None = None
) -> dict[str, Kernel]:
    return {"plain": plain, "exact": exact or plain, "cpu": cpu or exact or plain}


def _keeping_width(rule: Kernel) -> Kernel:
    """A transformation may reach a 64-bit kernel after the `enable_x64` block that bound it."""

    def kept(*args: Any, **params: Any) -> Any:
        arrays = (x for arg in args for x in (arg if isinstance(arg, tuple | list) else [arg]))
        types = (getattr(getattr(x, "aval", x), "dtype", x) for x in (*arrays, *params.values()))
        if any(isinstance(t, np.dtype) and is_wide(t) for t in types):
            with jax.enable_x64(True):
                return rule(*args, **params)
        return rule(*args, **params)

    return kept


class _Definition:
    """A primitive and its rules. `in_axes` holds those of each `vmap`, innermost first."""

    def __init__(
        self,
        name: str,
        forms: dict[str, Kernel],
        multiple_results: bool = False,
        jvp: Kernel | None = None,
        linear: bool = False,
        transpose: Kernel | None = None,
        batched: Callable[..., dict[str, Any]] | None = None,
    ) -> None:
        self._name, self._forms, self._linear = name, forms, linear
        self._jvp_rule, self._transpose_rule, self._batched = jvp, transpose, batched
        self._primitive = p = Primitive(f"jaxops_{name}")
        p.multiple_results = multiple_results
        p.def_impl(functools.partial(xla.apply_primitive, p))
        p.def_abstract_eval(_keeping_width(self._abstract_eval))
        ad.primitive_jvps[p] = _keeping_width(self._jvp)
        ad.primitive_transposes[p] = _keeping_width(self._transpose)
        batching.fancy_primitive_batchers[p] = self._batch
        for platform, form in ((None, "plain"), ("cuda", "exact"), ("cpu", "cpu")):
            mlir.register_lowering(p, functools.partial(self._lower, form), platform=platform)
        compat.register_experimental(p, self._plain)
        PLAIN[p] = self._plain

    def __call__(self, *operands: Any, **params: Any) -> Any:
        if form := _form.value:
            return self._forms[form](*map(jnp.asarray, operands), **params)
        operands = self._prepare(*operands)
        result = self._primitive.bind(*operands, **params)
        if _is_inexact(result):
            show_to_checkify(functools.partial(self._plain, **params), operands)
        return result

    def _prepare(self, *operands: Any) -> tuple[Array, ...]:
        return tuple(map(jnp.asarray, operands))

    def _trace(self, form: str, *operands: Array, in_axes: Any = (), **params: Any) -> Any:
        function = functools.partial(self._forms[form], **params)
        with (
            _form(form),
            Accuracy(None),  # a program may be lowered in another block than it was traced in
            jax.numpy_dtype_promotion("standard"),
            jax.numpy_rank_promotion("allow"),
        ):
            return functools.reduce(jax.vmap, in_axes, function)(*operands)

    def _plain(self, *operands: Array, **params: Any) -> Any:
        result = self._trace("plain", *operands, **params)
        return list(result) if self._primitive.multiple_results else result

    def _abstract_eval(self, *operands: Any, **params: Any) -> Any:
        results = jax.make_jaxpr(functools.partial(self._plain, **params))(*operands).out_avals
        return results if self._primitive.multiple_results else results[0]

    def _lower(self, form: str, ctx: Any, *operands: Any, **params: Any) -> Any:
        if "max_ulp" in params and form == "plain":
            raise NotImplementedError(
                f"{self._name}: max_ulp={params['max_ulp']:g} can be kept on the CPU and CUDA "
                f"only, and this is compiled for {' and '.join(ctx.module_context.platforms)}. "
                "Leave the bound out to get the backend's own op, whose error is unknown."
            )
        if "max_ulp" in params and form == "exact":
            form, params["max_ulp"] = "cpu", CORRECTLY_ROUNDED
        x64 = form == "cpu" or any(is_wide(x.dtype) for x in (*ctx.avals_in, *ctx.avals_out))
        if "out_sharding" in params:
            params["out_sharding"] = None
        single = compat.lowers_for_one_device(ctx.module_context.axis_context)

        def traced(*arrays: Array) -> list[Array]:
            if form != "plain" and len({x.dtype for x in arrays}) == 1:
                # With x64 on, a weak type would let a Python scalar widen a step.
                arrays = tuple(x.astype(x.dtype) if x.weak_type else x for x in arrays)
            if form == "cpu" and compat.MISFOLDS_COMPLEX_CONSTANTS:
                arrays = tuple(
                    lax.optimization_barrier(x) if jnp.iscomplexobj(x) else x for x in arrays
                )
            with jax.enable_x64(x64), single_device(single):
                function = functools.partial(self._trace, form, **params)
                # XLA drops dead code, but another backend's compiler might refuse it first.
                live = without_dead_code(function) if form == "plain" else function
                results = jax.tree.leaves(live(*arrays))
                return [x.astype(y.dtype) for x, y in zip(results, ctx.avals_out, strict=True)]

        # The types were checked when the primitive was bound. Without their meshes, no form has to
        # follow the rules of explicit sharding or `shard_map`: the compiler partitions it.
        bare = [ShapedArray(x.shape, x.dtype, weak_type=x.weak_type) for x in ctx.avals_in]
        inner = ctx.replace(avals_in=bare)
        with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
            results = mlir.lower_fun(traced)(inner, *operands)
        ctx.set_tokens_out(inner.tokens_out)
        return results

    def _jvp(self, operands: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        if self._jvp_rule:
            in_axes = params.pop("in_axes", ())
            rule: Kernel = functools.partial(self._jvp_rule, **params)
            for axes in in_axes:
                rule = jax.vmap(rule, (axes, axes))
            given = tuple(None if type(dx) is ad.Zero else dx for dx in tangents)
            with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
                return rule(tuple(operands), given)
        result, dense = self._primitive.bind(*operands, **params), _instantiated(tangents)
        if not _is_inexact(result):
            return result, jax.tree.map(_zero_tangent, result)
        if self._linear:
            pairs = zip(operands, dense, strict=True)
            arrays = (dx if _is_inexact(x) else x for x, dx in pairs)
            return result, self._primitive.bind(*arrays, **params)
        return result, jax.jvp(functools.partial(self._plain, **params), tuple(operands), dense)[1]

    def _transpose(self, cotangent: Any, *operands: Any, **params: Any) -> list[Any]:
        unknown = [i for i, x in enumerate(operands) if ad.is_undefined_primal(x)]
        cotangents = cotangent if self._primitive.multiple_results else [cotangent]
        if all(type(ct) is ad.Zero for ct in cotangents):
            return [None] * len(operands)
        cotangents = _instantiated(cotangents)
        own_rule = self._transpose_rule if unknown == [0] and "in_axes" not in params else None
        if own_rule and _same_type(jax.typeof(cotangents[0]), operands[0].aval):
            return [own_rule(cotangents[0], *operands[1:], **params)] + [None] * (len(operands) - 1)

        def of_unknown(*values: Array) -> tuple[Array, ...]:
            given = dict(zip(unknown, values, strict=True))
            arrays = (given.get(i, x) for i, x in enumerate(operands))
            return tuple(jax.tree.leaves(self._plain(*arrays, **params)))

        found = jax.linear_transpose(of_unknown, *(operands[i].aval for i in unknown))(cotangents)
        return list(map(dict(zip(unknown, found, strict=True)).get, range(len(operands))))

    def _batch(self, _: Any, operands: Sequence[Array], axes: Any, /, **params: Any) -> Any:
        axis = None if all(each is None for each in axes) else 0
        if axis is not None:
            operands, params = self._with_batch_axis(operands, tuple(axes), params)
        result = self._primitive.bind(*operands, **params)
        return result, [axis] * len(result) if self._primitive.multiple_results else axis

    def _with_batch_axis(self, operands: Sequence[Array], axes: Any, params: Any) -> Any:
        first, *others = operands
        scalars = all(axis is None for axis in axes[1:]) and not any(map(jnp.ndim, others))
        if self._batched and scalars and "in_axes" not in params:
            return [jnp.moveaxis(first, axes[0], 0), *others], self._batched(**params)
        return operands, params | {"in_axes": (*params.get("in_axes", ()), axes)}


class _Broadcasting(_Definition):
    def _with_batch_axis(self, operands: Sequence[Array], axes: Any, params: Any) -> Any:
        pairs = zip(operands, axes, strict=True)
        moved = (x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs)
        return self._prepare(*moved), params


class _OverLeadingAxes(_Broadcasting):
    def _transpose(self, cotangent: Any, *operands: Any, **params: Any) -> list[Any]:
        if not self._transpose_rule or type(cotangent) is ad.Zero:
            return super()._transpose(cotangent, *operands, **params)
        (linear,) = filter(ad.is_undefined_primal, operands)
        known = (None if x is linear else x for x in operands)
        found = self._transpose_rule(cotangent, *known, **params)
        if not _same_type(jax.typeof(found), linear.aval):
            zeros = jnp.zeros_like(found)  # which broadcast, over a mesh too
            (found,) = jax.linear_transpose(lambda x: x + zeros, linear.aval)(found)
        return [found if x is linear else None for x in operands]


class _Elementwise(_Broadcasting):
    def __init__(
        self,
        name: str,
        forms: dict[str, Kernel],
        partials: Callable[..., Sequence[Array | None]] | None,
        transpose: Kernel | None,
        dtype: type | None,
        linear: bool = False,
        when_differentiated: Kernel | None = None,
        jvp: Kernel | None = None,
    ) -> None:
        super().__init__(name, forms, jvp=jvp, linear=linear, transpose=transpose)
        self._partials, self._dtype = partials, dtype
        self._when_differentiated = when_differentiated

    def _prepare(self, *operands: Any) -> tuple[Array, ...]:
        rank = max(map(jnp.ndim, operands))
        arrays = tuple(lax.broadcast_to_rank(jnp.asarray(x), rank) for x in operands)
        if len(arrays) == 1 or not any(any(jax.typeof(x).sharding.spec) for x in arrays):
            return arrays
        # On an explicit mesh `where` insists on one sharding, and derivatives use it.
        merged = _merged_type(*map(jax.typeof, arrays))
        return tuple(_spread(x, merged) for x in arrays)

    def _abstract_eval(self, *operands: Any, **params: Any) -> Any:
        weak = self._dtype is None and all(x.weak_type for x in operands)
        dtype = np.dtype(self._dtype or operands[0].dtype)
        return _merged_type(*operands).update(dtype=dtype, weak_type=weak)

    def _jvp(self, operands: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
        if self._jvp_rule:
            return super()._jvp(operands, tangents, **params)
        result = self._primitive.bind(*operands, **params)
        if self._when_differentiated:
            result = self._when_differentiated(result)
        if self._linear:
            return result, self._plain(*_instantiated(tangents), **params)
        with jax.numpy_dtype_promotion("standard"):
            partials = self._partials(result, *operands, **params) if self._partials else ()
            terms = [
                dy * dx.astype(dy.dtype)
                for dy, dx in zip(partials, tangents, strict=False)
                if dy is not None and type(dx) is not ad.Zero
            ]
            if not terms:
                return result, _zero_tangent(result)
            total = functools.reduce(operator.add, terms).astype(result.dtype)
        if not _same_type(jax.typeof(total), jax.typeof(result)):
            total += jnp.zeros_like(result)  # which broadcasts, over a mesh too
        return result, total

    def _without_template(self, trace: Any, *tracers: Any, **params: Any) -> Any:
        """A result that waited for a linear template would be taken for linear in it."""
        *operands, template = tracers
        if not template.is_known():
            template = ad.instantiate_zeros(ad.Zero(template.aval))
        return trace.default_process_primitive(self._primitive, [*operands, template], params)


def show_to_checkify(function: Kernel, operands: Sequence[Any]) -> None:
    """`checkify` has no public hook, and looks for NaN only in JAX's own primitives.

    This gives it some, in a process that has imported it. Nothing uses their results, so they are
    never compiled.
    """
    if compat.tracing() and compat.checkify_is_imported():
        function(*(_stop_gradient._primitive.bind(x) if _is_inexact(x) else x for x in operands))


def without_dead_code(function: Kernel) -> Kernel:
    def live(*operands: Array) -> Any:
        closed = jax.make_jaxpr(function)(*operands)
        if getattr(closed.jaxpr, "is_high", False):  # some of JAX's functions expand only now
            closed = jax.jit(function).trace(*operands).lojax.jaxpr  # type: ignore[attr-defined,unused-ignore]
        jaxpr = partial_eval.dce_jaxpr(closed.jaxpr, [True] * len(closed.out_avals), True)[0]
        return jax.core.eval_jaxpr(jaxpr, closed.consts, *operands)

    return live


def _merged_type(*operands: Any) -> Any:
    """JAX's own rules merge shapes, shardings and the mesh axes over which a value varies."""
    if len(operands) == 1:
        return operands[0]

    def merge(*arrays: Array) -> Array:
        return functools.reduce(lax.bitwise_or, [lax.ne(x, x) for x in arrays])

    return jax.make_jaxpr(merge)(*operands).out_avals[0]


def _spread(x: Array, to: Any) -> Array:
    """`x` with the shape and sharding of a type. A broadcast alone transposes wrongly in 0.8."""
    spec = (
        axis if n == m else None
        for axis, n, m in zip(to.sharding.spec, x.shape, to.shape, strict=True)
    )
    x = jax.sharding.reshard(x, to.sharding.update(spec=jax.sharding.PartitionSpec(*spec)))
    return lax.broadcast_in_dim(x, to.shape, range(x.ndim), out_sharding=to.sharding)


def _same_type(a: Any, b: Any) -> bool:
    return bool(a.update(weak_type=False) == b.update(weak_type=False))


def _is_inexact(tree: Any) -> bool:
    return any(jnp.issubdtype(x.dtype, jnp.inexact) for x in jax.tree.leaves(tree))


def _zero_tangent(x: Array) -> Any:
    return ad.Zero(jax.typeof(x).to_tangent_aval())


def _instantiated(tangents: Sequence[Any]) -> tuple[Array, ...]:
    return tuple(map(ad.instantiate_zeros, tangents))


# Unlike that of `lax`, `sparsify` can see through it.
_stop_gradient = _Elementwise("stop_gradient", _forms(lambda x: x), None, None, None)
