"""Arrays made in the likeness of another, and evenly spaced values."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import elementwise, is_single_device, primitive
from jaxops.kernels.exact.casts import cast
from jaxops.kernels.exact.comparisons import less
from jaxops.kernels.exact.moves import move
from jaxops.kernels.fp.bits import rint
from jaxops.kernels.fp.workarounds import depends_on


def _fill_plain(value: Array, like: Array) -> Array:
    return jnp.broadcast_to(value, like.shape)


def _fill_exact(value: Array, like: Array) -> Array:
    if is_single_device(like):
        return move(partial(jnp.broadcast_to, shape=like.shape), value)
    return move(lambda v, true: jnp.where(true, v, jnp.zeros_like(v)), value, depends_on(like))


fill_like = elementwise(
    "fill",
    _fill_plain,
    exact=_fill_exact,
    partials=lambda _, value, like: (jnp.ones_like(value), None),
    last_is_template=True,
)
"""`value` with the shape and the sharding of `like`."""


# arange. The start and the step are operands, so that new ones do not compile.


def as_line(start: float, step: float) -> np.ndarray:
    """Two float64s as 32-bit words, which JAX does not narrow."""
    return np.array([start, step], "<f8").view("<u4").reshape(2, 2)


def _arange_plain(
    start: Array, step: Array, _: Array, *, size: Any, dtype: Any, **keywords: Any
) -> Array:
    i = jnp.arange(size, dtype=start.dtype, out_sharding=keywords["out_sharding"])
    return (start + i * step).astype(dtype)


def _arange_cpu(*operands: Array, size: Any, dtype: Any, **keywords: Any) -> Array:
    start, step = lax.bitcast_convert_type(operands[-1], np.float64)
    i = jnp.arange(size)
    values = jnp.where(i == 0, start, start + i.astype(np.float64) * step)
    return (
        values.astype(dtype) if dtype == np.float32 and keywords["normal"] else cast(values, dtype)
    )


arange = primitive("arange", _arange_plain, cpu=_arange_cpu)
"""The floats `start + i * step`, which the CPU computes in float64 and rounds once.

It takes the two in at least float32, and `as_line`. They are `normal` if no sum of their multiples
can be subnormal, so that the hardware's conversion is right.
"""


# linspace. The new axis comes first.


def linspace(
    start: Array, stop: Array, num: Any, endpoint: bool, dtype: np.dtype, work: np.dtype
) -> Array:
    """Computed in `work`, which is inexact and at least float32. An integer takes the floor."""
    if jnp.issubdtype(dtype, jnp.integer):
        ends = (x.real if x.dtype.kind in "iuc" else cast(x, work).real for x in (start, stop))
        return _floor_linspace(*ends, num=num, endpoint=endpoint, integer=dtype)
    return cast(_linspace(cast(start, work), cast(stop, work), num=num, endpoint=endpoint), dtype)


def step_indices(start: Array, stop: Array, num: Any, endpoint: bool) -> tuple[Array, Array]:
    """The index of each point, along a new first axis, and the number of intervals."""
    i = jnp.expand_dims(jnp.arange(num), range(1, max(start.ndim, stop.ndim) + 1))
    return i, jnp.asarray(jax.core.max_dim(num - endpoint, 1))


def linspace_plain(start: Array, stop: Array, *, num: Any, endpoint: bool) -> Array:
    dtype = jnp.result_type(start, stop, float)
    i, parts = (n.astype(dtype) for n in step_indices(start, stop, num, endpoint))
    return start * ((parts - i) / parts) + stop * (i / parts)


def weighted_mean(start: Array, stop: Array, num: Any, endpoint: bool) -> Array:
    """In float64, with integer weights, so that a symmetric range passes through 0.

    The products of narrower ends are exact. A power of two keeps them from overflowing.
    """
    i, parts = step_indices(start, stop, num, endpoint)
    start, stop = cast(start, np.float64), cast(stop, np.float64)
    scale = jnp.ldexp(1.0, -jnp.frexp(parts.astype(np.float64))[1])
    before, after, both = (n.astype(np.float64) * scale for n in (parts - i, i, parts))
    total = start * before + stop * after
    value = total * (1 / both)
    value = jnp.where(rint(value) * both == total, rint(value), value)  # an integer is met exactly
    return jnp.where(i == 0, start, jnp.where(i == parts, stop, value))


def _linspace_cpu(start: Array, stop: Array, *, num: Any, endpoint: bool) -> Array:
    if not jnp.iscomplexobj(start):
        return cast(weighted_mean(start, stop, num, endpoint), start.dtype)
    parts = ((start.real, stop.real), (start.imag, stop.imag))
    return lax.complex(*(_linspace_cpu(*ends, num=num, endpoint=endpoint) for ends in parts))


_linspace = primitive("linspace", linspace_plain, cpu=_linspace_cpu)
_floor_linspace = primitive(
    "floor_linspace",
    lambda *ends, integer, **steps: cast(jnp.floor(linspace_plain(*ends, **steps)), integer),
    cpu=lambda *ends, integer, **steps: cast(jnp.floor(weighted_mean(*ends, **steps)), integer),
)


def _integer_linspace(
    start: Array, stop: Array, *, num: Any, endpoint: bool, integer: np.dtype
) -> Array:
    """`start + floor(i * (stop - start) / parts)`, in the widest words that there are.

    The product may not fit one. A float estimates its quotient, and the remainder of that, which
    does fit, corrects it. With 32-bit words that holds up to 2**26 points.
    """
    word, signed = (jax.dtypes.canonicalize_dtype(d) for d in (np.uint64, np.int64))
    i, parts = (n.astype(word) for n in step_indices(start, stop, num, endpoint))
    falls, low, high = less(stop, start), start.astype(word), stop.astype(word)
    stride, rest = jnp.divmod(jnp.where(falls, low - high, high - low), parts)
    estimate = (rest.astype(float) * i.astype(float) / parts.astype(float)).astype(word)
    more, left = jnp.divmod((rest * i - estimate * parts).astype(signed), parts.astype(signed))
    offset = stride * i + estimate + more.astype(word)
    return jnp.where(falls, low - offset - (left != 0), low + offset).astype(integer)


integer_linspace = primitive("integer_linspace", _integer_linspace)
"""From integer ends of any types, exactly."""


def spacing(start: Array, stop: Array, parts: Array) -> Array:
    """`(stop - start) / parts` in the dtype of `parts`. The difference does not overflow."""
    a, b = cast(start, parts.dtype), cast(stop, parts.dtype)
    if start.dtype.kind in "iu" and stop.dtype.kind in "iu":  # large neighbours stay apart
        word = f"uint{8 * max(start.dtype.itemsize, stop.dtype.itemsize)}"
        falls, gap = less(stop, start), stop.astype(word) - start.astype(word)
        near = jnp.where(falls, -(-gap).astype(parts.dtype), gap.astype(parts.dtype))
        return jnp.where((start < 0) == (stop < 0), near, b - a) / parts
    return jnp.where(jnp.isinf(b - a), b / parts - a / parts, (b - a) / parts)
