"""Running sums, products and extrema.

On one CPU device each is a loop over the elements, which XLA compiles to one kernel provided that
its body is small. Past that size every step is dispatched, a hundred times slower: hence the short
unrolling, and `python -m benchmarks.axes` after any change.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, is_single_device, primitive
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.fp.double_word import two_sum
from jaxops.kernels.fp.keys import decode, encode
from jaxops.kernels.reductions.axes import Axes, along_axes, positions
from jaxops.kernels.reductions.extrema import is_same

Step = Callable[..., tuple[Any, Array]]
WIDE = 128  # the lanes that a step must fill to be worth dispatching
LONG = 2**15  # the length at which a tree repays its compilation


def loop(
    step: Step, start: Any, operands: Sequence[Array], axis: int, unroll: int, reverse: bool = False
) -> Array:
    """What `step(carry, *elements)` gives along an axis of the operands, which have one shape."""
    x = operands[0]
    if x.size == 0:
        return x
    length, lanes = x.shape[axis], math.prod(x.shape[axis + 1 :])

    def run(rows: list[Array]) -> Array:
        carry = jax.tree.map(partial(jnp.full, rows[0].shape[1:]), start)
        steps = unroll if rows[0].ndim == 1 else 1
        return lax.scan(lambda carry, row: step(carry, *row), carry, rows, None, reverse, steps)[1]

    if lanes >= WIDE:
        return lax.map(run, [y.reshape(-1, length, lanes) for y in operands]).reshape(x.shape)
    last = [jnp.moveaxis(y, axis, -1) for y in operands]
    result = lax.map(run, [y.reshape(-1, length) for y in last])
    return jnp.moveaxis(result.reshape(last[0].shape), -1, axis)


def _accumulate(combine: Callable[..., Array], start: Any, x: Array, axis: int) -> Array:
    """The running value is kept in the type of `start`."""

    def step(total: Array, value: Array) -> tuple[Array, Array]:
        total = combine(total, value.astype(total.dtype))
        return total, total.astype(value.dtype)

    return loop(step, start, [x], axis, unroll=8 if x.dtype.itemsize <= 4 else 4)


def _compensated(carry: tuple[Array, Array], value: Array) -> tuple[Any, Array]:
    total = two_sum(carry[0], value)
    error = carry[1] + total.lo
    # The error is NaN once the sum is infinite, and adding a zero would lose the sign of -0.
    return (total.hi, error), jnp.where(jnp.abs(error) > 0, total.hi + error, total.hi)


@partial(jax.jit, static_argnames="axis")  # a tree is slow to trace
def _decayed_tree(terms: Array, decay: Array, *, axis: int) -> Array:
    def merge(left: Any, right: Any) -> tuple[Array, Array]:
        return lax.add(lax.mul(left[0], right[1]), right[0]), lax.mul(left[1], right[1])

    return lax.associative_scan(merge, (terms, decay), axis=axis)[0]


def _decayed_loop(terms: Array, decay: Array, *, axis: int) -> Array:
    def widened(total: Array, term: Array, factor: Array) -> tuple[Array, Array]:
        total = total * factor.astype(total.dtype) + term.astype(total.dtype)
        return total, total.astype(term.dtype)

    def compensated(carry: tuple[Array, Array], term: Array, factor: Array) -> tuple[Any, Array]:
        return _compensated((carry[0] * factor, carry[1] * factor), term)

    if not is_single_device(terms):
        return _decayed_tree(terms, decay, axis=axis)
    zero = np.float64(0)
    step, start = (widened, zero) if terms.dtype == np.float32 else (compensated, (zero, zero))
    return loop(step, start, [terms, decay], axis, unroll=1)


decayed_sums = primitive("decayed_sums", _decayed_tree, cpu=_decayed_loop)
"""In a form: a running sum that is multiplied by `decay` before each term is added."""


def reversible(form: Kernel) -> Kernel:
    """A form with the keywords `axes` and `reverse`, from `form(*operands, axis)`."""

    def either_way(*operands: Array, axes: Axes, reverse: bool, **params: Any) -> Array:
        flipped = axes if reverse else ()
        return lax.rev(form(*(lax.rev(x, flipped) for x in operands), axes[0], **params), flipped)

    return either_way


def _partitioned(combine: Callable[..., Array], scan: Kernel, x: Array, axis: int) -> Array:
    """A scan that can be sharded, with float32 accumulated in float64.

    XLA's own takes quadratic time along a sharded axis, so a long one is scanned as a tree.
    """
    if isinstance(x.shape[axis], int) and x.shape[axis] > LONG:
        scan = partial(lax.associative_scan, combine)
    return scan(x.astype(np.float64) if x.dtype == np.float32 else x, axis=axis).astype(x.dtype)


def _sums(x: Array, axis: int) -> Array:
    """As in `sums`, float64 is summed again at a smaller scale if it has overflowed."""
    if jnp.iscomplexobj(x):
        return lax.complex(_sums(x.real, axis), _sums(x.imag, axis))
    direct = running_sums(x, axis)
    if x.dtype != jnp.float64 or x.size == 0:
        return direct

    def scaled() -> Array:
        return jnp.where(jnp.isfinite(direct), direct, running_sums(x * 2.0**-40, axis) * 2.0**40)

    if not is_single_device(x):
        return scaled()
    return lax.cond(jnp.isfinite(lax.index_in_dim(direct, -1, axis)).all(), lambda: direct, scaled)


def running_sums(x: Array, axis: int) -> Array:
    """In a `cpu` form, of real numbers."""
    if not is_single_device(x):
        return _partitioned(lax.add, lax.cumsum, x, axis)
    if x.dtype == jnp.float64:
        return loop(_compensated, (np.float64(-0.0), np.float64(0)), [x], axis, unroll=1)
    start = np.float64(-0.0) if x.dtype == jnp.float32 else np.zeros((), x.dtype)
    return _accumulate(lax.add, start, x, axis)


_cumsum: Kernel = along_axes(
    "cumsum",
    lambda x, axes, reverse: lax.cumsum(x, axes[0], reverse),
    cpu=reversible(_sums),
    linear=True,
    transpose=lambda cotangent, axes, reverse: _cumsum(cotangent, axes=axes, reverse=not reverse),
)


def cumsum(x: Array, axis: int, reverse: bool = False) -> Array:
    return cast(_cumsum(upcast_half(x), axes=(axis,), reverse=reverse), x.dtype)


def running_products(x: Array, axis: int) -> Array:
    """In a `cpu` form. Single precision is accumulated in double."""
    if not is_single_device(x):
        return _partitioned(lax.mul, lax.cumprod, x, axis)
    wide = {"float32": np.float64, "complex64": np.complex128}.get(x.dtype.name, x.dtype)
    return _accumulate(lax.mul, np.ones((), wide), x, axis)


def cumulative_extremum(x: Array, axis: int, least: bool, reverse: bool = False) -> Array:
    """The greatest or least element so far."""
    wide = x.astype(jnp.int8) if x.dtype == bool else upcast_half(x)
    return cast(_extrema(wide, axes=(axis,), least=least, reverse=reverse), x.dtype)


def _by_keys(cummax: Kernel, x: Array, axis: int, least: bool) -> Array:
    if jnp.issubdtype(x.dtype, jnp.floating):
        return decode(cummax(encode(x, least), axis), x.dtype, least)
    return ~cummax(~x, axis) if least else cummax(x, axis)


def _cummax_cpu(keys: Array, axis: int) -> Array:
    if not is_single_device(keys):
        return _partitioned(lax.max, lax.cummax, keys, axis)
    return _accumulate(lax.max, np.array(jnp.iinfo(keys).min, keys.dtype), keys, axis)


def _extrema_jvp(operands: Any, tangents: Any, *, axes: Axes, least: bool, reverse: bool) -> Any:
    """The derivative is that of the element which reached the value first."""
    (axis,), flipped = axes, axes if reverse else ()
    result = _extrema(*operands, axes=axes, least=least, reverse=reverse)
    values, dx = lax.rev(result, flipped), lax.rev(tangents[0], flipped)
    changes = ~is_same(values, jnp.roll(values, 1, axis))
    source = cumulative_extremum(changes * positions(values, axis), axis, least=False)
    return result, lax.rev(jnp.take_along_axis(dx, source, axis, "promise_in_bounds"), flipped)


_extrema = along_axes(
    "cumulative_extremum",
    lambda x, axes, least, reverse: (lax.cummin if least else lax.cummax)(x, axes[0], reverse),
    exact=reversible(partial(_by_keys, lax.cummax)),
    cpu=reversible(partial(_by_keys, _cummax_cpu)),
    jvp=_extrema_jvp,
)
