"""Products and running products, in float32 or wider, with derivatives of every order.

On the CPU no partial product overflows or underflows before the result does. Each kernel tries
ordinary arithmetic where that is quicker, and else keeps the exponents apart.

A derivative is one of two kernels. `_tangent(x, *directions)` is the mixed derivative along the
directions, and `_cotangent(x, weights, *directions)` is the gradient of its weighted sum. The
derivatives and transposes of each are these two again. Their `axes` count from the end.
"""

import functools
import operator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, is_single_device, over_leading_axes
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.fp.exponents import power_of_two
from jaxops.kernels.fp.scaled import Scaled, by_parts, in_double
from jaxops.kernels.reductions import duals
from jaxops.kernels.reductions.axes import (
    MEDIUM,
    SHORT,
    Axes,
    along_axes,
    as_rows,
    from_end,
    from_rows,
    in_pairs,
    is_normal,
    shifted,
    terms,
    with_fast_path,
)
from jaxops.kernels.reductions.scans import loop, running_products, running_sums

# Values


def _plain(x: Array, *, axes: Axes, running: bool) -> Array:
    return lax.cumprod(x, axes[0] % x.ndim) if running else x.prod(axes)


def _scaled_product(x: Array, axes: Axes) -> Scaled:
    rows = as_rows(x, axes)
    if isinstance(rows.shape[-1], int):
        return Scaled.of(rows).prod()
    return duals.running(rows).map(lambda y: y[..., -1])


def _product_fast(x: Array, *, axes: Axes) -> tuple[Array, Array]:
    """An infinity or a zero would have lasted to the end."""
    result = x.prod(axes)
    return result, is_normal(result)


def _balanced_products(x: Array, axis: int) -> Array:
    """Each factor is scaled by the power of two that keeps the running product near 1."""
    factors = Scaled.of(x)
    usual = is_normal(factors.significand)
    own = jnp.where(usual, factors.exponent, 0)
    fraction = jnp.log2(jnp.where(usual, abs(factors.significand), 1).astype(np.float32))
    exponents = jnp.rint(running_sums(in_double(fraction) + own, axis)).astype(np.int64)
    scale = power_of_two(own - exponents + shifted(exponents, axis, 0))
    return Scaled(running_products(factors.significand * scale, axis), exponents).astype(x.dtype)


def _checked_products(x: Array, axis: int, before: bool = False) -> Array:
    """Running products, or in float64 those `before` each factor. NaN once a run exceeds 2**400.

    Until then nothing overflows. The product is kept 2**512 times too large, so what underflows
    cannot come back into range.
    """

    def step(carry: tuple[Array, Array], value: Array) -> tuple[Any, Array]:
        wide = in_double(value)
        # The sum of the squares of the runs that end here, in units that make it overflow.
        total, runs = carry[0] * wide, (carry[1] + 2.0**224) * (wide * wide.conj()).real
        result = by_parts(lambda part: part * 2.0**-512, carry[0] if before else total)
        result = jnp.where(runs < np.inf, result, np.nan)
        return (total, runs), result if before else result.astype(x.dtype)

    start = np.array(2.0**512, jnp.promote_types(x.dtype, np.float64))
    return loop(step, (start, np.float64(0)), [x], axis, unroll=1)


def _running_cpu(x: Array, *, axes: Axes) -> Array:
    (axis,), careful = axes, partial(_balanced_products, x, axes[0])
    if not jnp.issubdtype(x.dtype, jnp.inexact) or x.size == 0:
        return running_products(x, axis)
    if not is_single_device(x):
        return careful()

    def tried(result: Array, test: Kernel, otherwise: Kernel) -> Array:
        """A zero, an infinity or a NaN lasts to the end."""
        return lax.cond(test(lax.index_in_dim(result, -1, axis)).all(), lambda: result, otherwise)

    def checked() -> Array:  # for products that decay to zero, as many do
        return tried(_checked_products(x, axis), jnp.isfinite, careful)

    return tried(running_products(x, axis), is_normal, checked)


# First derivatives of a product


def scaled_others(x: Array, axes: Axes) -> Scaled:
    """In a `cpu` form: each factor's others, multiplied. What cannot be divided out is counted."""
    factors = Scaled.of(x).significand
    zero, missing = factors == 0, jnp.isnan(factors)
    infinite = jnp.isinf(factors) & ~missing
    sign = jnp.where(jnp.signbit(factors.real), -1, 1).astype(x.dtype)
    usual = jnp.where(zero | missing | infinite, sign, x)
    others = _scaled_product(usual, axes).map(partial(jnp.expand_dims, axis=axes))
    others /= Scaled.of(usual)
    significand = others.significand
    for kind, value in ((zero, 0.0), (infinite, np.inf), (missing, np.nan)):
        elsewhere = kind.sum(axes, keepdims=True) > kind
        significand = jnp.where(elsewhere, significand * value, significand)
    return Scaled.normalised(significand, others.exponent)


def _times_others(x: Array, factor: Array, *, axes: Axes, summed: bool) -> Array:
    terms = scaled_others(x, axes) * Scaled.of(factor)
    return (terms.sum(axes) if summed else terms).astype(x.dtype)


def _times_others_fast(x: Array, factor: Array, *, axes: Axes, summed: bool) -> tuple[Array, Array]:
    zero = x == 0
    usual = jnp.where(zero, 1, x)
    alone = zero.sum(axes, np.int32, keepdims=True) == zero
    others = divide(usual.prod(axes, keepdims=True), usual)
    # There is one result to check, in which a quotient that is out of range shows as NaN.
    result = jnp.where(is_normal(others), others * alone * factor, np.nan)
    result = result.sum(axes) if summed else result
    return result, jnp.isfinite(result.sum())


def _times_few_others(x: Array, factor: Array, *, axes: Axes, summed: bool) -> Array:
    """Written out in float64, which has the range for a product of so few float32s."""
    (axis,), factors = axes, terms(in_double(x), axes)
    results = [
        in_pairs(lax.mul, [*factors[:i], own, *factors[i + 1 :]])
        for i, own in enumerate(terms(in_double(factor), axes))
    ]
    if summed:
        return in_pairs(lax.add, results).astype(x.dtype)
    return jnp.stack([each.astype(x.dtype) for each in results], axis)


# First derivatives of a running product


def _recurrence_fast(x: Array, factor: Array, axis: int, backward: bool) -> tuple[Array, Array]:
    """In float64. An overflow shows in the result, and so does an underflow that could reach it."""

    def times(a: Array, b: Array) -> Array:
        product = a * in_double(b)
        if x.real.dtype == np.float32:
            return product
        return jnp.where((product == 0) & (a != 0) & (b != 0), np.nan, product)

    def forward(tangent: Array, value: Array, move: Array, head: Array) -> tuple[Array, Array]:
        tangent = times(tangent, value) + times(head, move)
        return tangent, tangent.astype(x.dtype)

    def reverse(tail: Array, value: Array, weight: Array, head: Array) -> tuple[Array, Array]:
        tail += weight
        return times(tail, value), (head * tail).astype(x.dtype)

    heads = _checked_products(x, axis, before=True)
    start, step = np.zeros((), heads.dtype), reverse if backward else forward
    result = loop(step, start, [x, factor, heads], axis, unroll=1, reverse=backward)
    check = result.sum() if x.real.dtype == np.float32 else result.sum() + times(heads, x).sum()
    return result, jnp.isfinite(check)


# Derivatives of every order


def _tangent_plain(*operands: Array, **params: Any) -> Array:
    x, *directions = jnp.broadcast_arrays(*operands)
    function: Kernel = partial(_plain, **params)
    for direction in directions:
        function = partial(lambda f, dx, x: jax.jvp(f, (x,), (dx,))[1], function, direction)
    return function(x)


def _cotangent_plain(x: Array, weights: Array, *directions: Array, **params: Any) -> Array:
    x = jnp.broadcast_arrays(x, weights, *directions)[0]
    result, pull = jax.vjp(lambda x: _tangent_plain(x, *directions, **params), x)
    weights = weights if params["running"] else weights.squeeze(params["axes"])
    return pull(jnp.broadcast_arrays(weights, result)[0])[0]


def _derivative_cpu(backward: bool, *operands: Array, axes: Axes, running: bool) -> Array:
    x, *others = arrays = jnp.broadcast_arrays(*operands)
    if x.size == 0:
        return jnp.zeros_like(x if backward or running else x.sum(axes))
    axes = tuple(axis % x.ndim for axis in axes)

    def careful() -> Array:
        rows = [as_rows(each, axes) for each in arrays]
        if backward and not running:  # a product is the last of the running ones
            last = lax.iota(np.int32, rows[1].shape[-1]) == rows[1].shape[-1] - 1
            rows[1] = jnp.where(last, rows[1], 0)
        result = (duals.gradient if backward else duals.running)(*rows).astype(x.dtype)
        return from_rows(result, x.shape, axes) if backward or running else result[..., -1]

    if len(others) == 1 and not running:
        form = with_fast_path(_times_others, _times_others_fast, MEDIUM)
        if x.dtype == np.float32 and len(axes) == 1 and x.shape[axes[0]] in range(SHORT):
            form = _times_few_others
        return form(x, *others, axes=axes, summed=not backward)
    if len(others) > 1 or not is_single_device(x):
        return careful()
    result, trusted = _recurrence_fast(x, others[0], axes[0], backward)
    return lax.cond(trusted, lambda: result, careful)


def _derivative_jvp(backward: bool, operands: Any, tangents: Any, **params: Any) -> Any:
    """A move of the factors is one more direction, and it is linear in the other operands."""
    kernel = _cotangent if backward else _tangent
    terms = [
        kernel(*operands[:i], dx, *operands[i + 1 :], **params)
        if i
        else kernel(*operands, dx, **params)
        for i, dx in enumerate(tangents)
        if dx is not None
    ]
    return kernel(*operands, **params), functools.reduce(operator.add, terms)


def _tangent_transpose(cotangent: Array, x: Array, *directions: Any, **params: Any) -> Array:
    weights = cotangent if params["running"] else jnp.expand_dims(cotangent, params["axes"])
    return _cotangent(x, weights, *(dx for dx in directions if dx is not None), **params)


def _cotangent_transpose(
    cotangent: Array, x: Array, weights: Any, *rest: Any, **params: Any
) -> Any:
    directions = [*(dx for dx in rest if dx is not None), cotangent]
    if weights is not None:
        return _cotangent(x, weights, *directions, **params)
    result = _tangent(x, *directions, **params)
    return result if params["running"] else jnp.expand_dims(result, params["axes"])


def _derivative(name: str, plain: Kernel, transpose: Kernel, backward: bool) -> Kernel:
    cpu, jvp = partial(_derivative_cpu, backward), partial(_derivative_jvp, backward)
    return over_leading_axes(name, plain, cpu=cpu, jvp=jvp, transpose=transpose)


_tangent = _derivative("prod_tangent", _tangent_plain, _tangent_transpose, False)
_cotangent = _derivative("prod_cotangent", _cotangent_plain, _cotangent_transpose, True)


def _kernel(name: str, cpu: Kernel, running: bool) -> Kernel:
    def jvp(operands: Any, tangents: Any, *, axes: Axes) -> tuple[Array, Array]:
        tangent = _tangent(*operands, *tangents, axes=from_end(operands[0], axes), running=running)
        return kernel(*operands, axes=axes), tangent

    kernel = along_axes(name, partial(_plain, running=running), cpu=cpu, jvp=jvp)
    return kernel


product = _kernel(
    "prod",
    with_fast_path(lambda x, axes: _scaled_product(x, axes).astype(x.dtype), _product_fast),
    running=False,
)
_cumprod = _kernel("cumprod", _running_cpu, running=True)


def cumprod(x: Array, axis: int, reverse: bool = False) -> Array:
    if reverse:
        return jnp.flip(cumprod(jnp.flip(x, axis), axis), axis)
    return cast(_cumprod(upcast_half(x), axes=(axis,)), x.dtype)
