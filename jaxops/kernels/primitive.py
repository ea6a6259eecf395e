"""Kernels as JAX primitives.

A kernel is traced only when a program is lowered. Its float64 and int64 insides therefore never
meet the user's jaxpr, x64 setting or transformations, and each platform gets its own form.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxops.dtypes import is_wide

Kernel = Callable[..., Array]

_one_device = jax.make_user_context(False)


def elementwise(
    name: str,
    arity: int,
    *,
    cpu: Kernel,
    elsewhere: Kernel,
    partials: Callable[..., Sequence[Array]] | None = None,
    dtype: type | None = None,
) -> Kernel:
    """A function of arrays that broadcast, which runs `cpu` on the CPU and else `elsewhere`.

    The result has `dtype`, or the first operand's. `partials(result, *operands)` gives the
    derivative by each operand; without it there is none. Keywords are static.
    """
    primitive = _primitive(name)

    @primitive.def_abstract_eval
    def result_type(*operands: Any, **_: Any) -> Any:
        # JAX's own rules merge shapes, shardings and the axes over which a value varies.
        merged = jax.make_jaxpr(_merge)(*operands).out_avals[0] if arity > 1 else operands[0]
        weak = dtype is None and all(x.weak_type for x in operands)
        return merged.update(dtype=np.dtype(dtype or operands[0].dtype), weak_type=weak)

    def jvp(operands: Sequence[Array], tangents: Sequence[Any], **params: Any) -> tuple[Array, Any]:
        result = primitive.bind(*operands, **params)
        if partials is None:
            return result, ad.Zero(jax.typeof(result).to_tangent_aval())
        with jax.numpy_dtype_promotion("standard"):
            terms = [
                slope * tangent.astype(slope.dtype)
                for slope, tangent in zip(partials(result, *operands), tangents, strict=True)
                if type(tangent) is not ad.Zero
            ]
        total = functools.reduce(operator.add, terms).astype(result.dtype)
        return result, jnp.broadcast_to(total, result.shape)

    ad.primitive_jvps[primitive] = jvp
    mlir.register_lowering(primitive, _lowering(cpu), platform="cpu")
    mlir.register_lowering(primitive, _lowering(elsewhere, widens=False))
    if arity == 1:
        batching.defvectorized(primitive)
    else:
        batching.defbroadcasting(primitive)

    def bind(*operands: Array, **params: Any) -> Array:
        rank = max(jnp.ndim(x) for x in operands)
        return primitive.bind(*(lax.broadcast_to_rank(x, rank) for x in operands), **params)

    return bind


def accelerated(
    name: str, plain: Kernel, quick: Kernel, stacked: Callable[..., Any] | None = None
) -> Kernel:
    """`plain`, computed by `quick` where the program runs on one CPU device.

    Both give the same values, but only `plain` has to shard, batch and differentiate, or take
    symbolic shapes. Keywords are static. To stay quick under `vmap`, a function of one array gives
    `stacked`, which turns its keywords into those for a new first axis.
    """
    primitive = _primitive(name)

    @primitive.def_abstract_eval
    def result_type(*operands: Any, **params: Any) -> Any:
        return jax.make_jaxpr(functools.partial(plain, **params))(*operands).out_avals[0]

    def jvp(operands: Sequence[Array], tangents: Sequence[Any], **params: Any) -> tuple[Array, Any]:
        dense = tuple(map(ad.instantiate_zeros, tangents))
        _, tangent = jax.jvp(functools.partial(plain, **params), tuple(operands), dense)
        return primitive.bind(*operands, **params), tangent

    def batch(_: Any, operands: Sequence[Array], axes: Any, /, **params: Any) -> tuple[Array, Any]:
        if all(axis is None for axis in axes):
            return primitive.bind(*operands, **params), None
        if stacked:
            return primitive.bind(jnp.moveaxis(operands[0], axes[0], 0), **stacked(**params)), 0
        return jax.vmap(functools.partial(plain, **params), tuple(axes))(*operands), 0

    def cpu(*operands: Array, **params: Any) -> Array:
        return (quick if undivided(*operands) else plain)(*operands, **params)

    ad.primitive_jvps[primitive] = jvp
    batching.fancy_primitive_batchers[primitive] = batch
    mlir.register_lowering(primitive, _lowering(cpu), platform="cpu")
    mlir.register_lowering(primitive, _lowering(plain))
    return primitive.bind


def undivided(*operands: Array) -> bool:
    """In a kernel: whether the program has one device and these arrays have known sizes."""
    return _one_device.value and all(isinstance(x.size, int) for x in operands)


def _primitive(name: str) -> Primitive:
    primitive = Primitive(f"jaxops_{name}")

    @functools.cache
    def compiled(**params: Any) -> Kernel:
        return jax.jit(functools.partial(primitive.bind, **params))

    @primitive.def_impl
    def evaluate(*operands: Array, **params: Any) -> Array:
        with jax.disable_jit(False):
            return compiled(**params)(*operands)

    return primitive


def _merge(*operands: Array) -> Array:
    return functools.reduce(lax.bitwise_or, [lax.ne(x, x) for x in operands])


def _lowering(kernel: Kernel, widens: bool = True) -> Any:
    """Unless it `widens`, a kernel has x64 only for 64-bit data: JAX's own ops leak constants."""

    def rule(ctx: Any, *operands: Any, **params: Any) -> Any:
        alone = getattr(ctx.module_context.axis_context, "num_devices", None) == 1
        x64 = widens or any(is_wide(x.dtype) for x in (*ctx.avals_in, *ctx.avals_out))

        def traced(*arrays: Array) -> Array:
            with jax.enable_x64(x64), jax.numpy_dtype_promotion("standard"), _one_device(alone):
                return kernel(*arrays, **params)

        return mlir.lower_fun(traced, multiple_results=False)(ctx, *operands)

    return rule
