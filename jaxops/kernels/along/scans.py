"""Running sums, products and extrema.

On one CPU device each is a loop over the elements, which XLA compiles to one kernel provided that
its body is small. Past that size every step is dispatched, a hundred times slower: hence the short
unrolling, and `python -m benchmarks.axes` after any change.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.along.forms import Axes, along, positions, widened
from jaxops.kernels.along.keys import decode, encode, rank
from jaxops.kernels.bits import cast
from jaxops.kernels.pairs import exact_sum

Step = Callable[[Any, Array], tuple[Any, Array]]
WIDE = 128  # the lanes that a step must fill to be worth dispatching


def _loop(step: Step, start: Any, x: Array, axis: int, unroll: int) -> Array:
    if x.size == 0:
        return x
    length, lanes = x.shape[axis], math.prod(x.shape[axis + 1 :])

    def run(rows: Array) -> Array:
        carry = jax.tree.map(partial(jnp.full, rows.shape[1:]), start)
        return lax.scan(step, carry, rows, unroll=unroll if rows.ndim == 1 else 1)[1]

    if lanes >= WIDE:
        return lax.map(run, x.reshape(-1, length, lanes)).reshape(x.shape)
    last = jnp.moveaxis(x, axis, -1)
    return jnp.moveaxis(lax.map(run, last.reshape(-1, length)).reshape(last.shape), -1, axis)


def _accumulate(combine: Callable[..., Array], start: Any, x: Array, axis: int) -> Array:
    """The running value is kept in the type of `start`."""

    def step(total: Array, value: Array) -> tuple[Array, Array]:
        total = combine(total, value.astype(total.dtype))
        return total, total.astype(value.dtype)

    return _loop(step, start, x, axis, unroll=8 if x.dtype.itemsize <= 4 else 4)


def _compensated(carry: tuple[Array, Array], value: Array) -> tuple[Any, Array]:
    total = exact_sum(carry[0], value)
    error = carry[1] + total.lo
    # The error is NaN once the sum is infinite, and adding a zero would lose the sign of -0.
    return (total.hi, error), jnp.where(jnp.abs(error) > 0, total.hi + error, total.hi)


def _sums(x: Array, *, axes: Axes) -> Array:
    if jnp.iscomplexobj(x):
        return lax.complex(_sums(x.real, axes=axes), _sums(x.imag, axes=axes))
    if x.dtype == jnp.float64:
        return _loop(_compensated, (np.float64(-0.0), np.float64(0)), x, axes[0], unroll=1)
    start = np.float64(-0.0) if x.dtype == jnp.float32 else np.zeros((), x.dtype)
    return _accumulate(lax.add, start, x, axes[0])


def _products(x: Array, *, axes: Axes) -> Array:
    if jnp.iscomplexobj(x):
        return lax.cumprod(x, axes[0])
    start = np.float64(1) if x.dtype == jnp.float32 else np.ones((), x.dtype)
    return _accumulate(lax.mul, start, x, axes[0])


def _maxima(keys: Array, *, axes: Axes) -> Array:
    return _accumulate(lax.max, np.array(jnp.iinfo(keys).min, keys.dtype), keys, axes[0])


_cumsum = along("cumsum", lambda x, axes: lax.cumsum(x, axes[0]), _sums)
_cumprod = along("cumprod", lambda x, axes: lax.cumprod(x, axes[0]), _products)
_cummax = along("cummax", lambda x, axes: lax.cummax(x, axes[0]), _maxima)


def cumsum(x: Array, axis: int) -> Array:
    return cast(_cumsum(widened(x), axes=(axis,)), x.dtype)


def cumprod(x: Array, axis: int) -> Array:
    return cast(_cumprod(widened(x), axes=(axis,)), x.dtype)


def records(x: Array, axis: int, least: bool) -> Array:
    """The greatest or least element so far."""
    if jnp.issubdtype(x.dtype, jnp.floating):
        return cast(_of_floats(widened(x), axis, least), x.dtype)
    if x.dtype == bool:
        return records(x.astype(jnp.int8), axis, least).astype(bool)
    return ~_cummax(~x, axes=(axis,)) if least else _cummax(x, axes=(axis,))


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _of_floats(x: Array, axis: int, least: bool) -> Array:
    return decode(_cummax(encode(x, least), axes=(axis,)), x.dtype, least)


@_of_floats.defjvp
def _of_the_holder(axis: int, least: bool, x: tuple[Array], dx: tuple[Array]) -> tuple:
    """An element holds the record until another beats it."""
    result = _of_floats(x[0], axis, least)
    beats = rank(result) != jnp.roll(rank(result), 1, axis)
    holder = _cummax(jnp.where(beats, positions(result, axis), 0), axes=(axis,))
    return result, jnp.take_along_axis(dx[0], holder, axis, mode="promise_in_bounds")


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def logcumsumexp(x: Array, axis: int, reverse: bool) -> Array:
    return lax.cumlogsumexp(x, axis, reverse)


@logcumsumexp.defjvp
def _at_finite_points(axis: int, reverse: bool, x: tuple[Array], dx: tuple[Array]) -> tuple:
    """Two equal infinities would make the slope NaN."""
    finite = jnp.where(jnp.isinf(x[0]), jnp.sign(x[0]) * jnp.finfo(x[0].dtype).max, x[0])
    scan = partial(lax.cumlogsumexp, axis=axis, reverse=reverse)
    _, slope = jax.jvp(scan, (finite,), (jnp.where(x[0] == -jnp.inf, 0, dx[0]),))
    return logcumsumexp(x[0], axis, reverse), slope
