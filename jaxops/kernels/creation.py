"""Arrays made in the likeness of another, and evenly spaced values."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.bits import cast, rint
from jaxops.kernels.layout import moved
from jaxops.kernels.primitive import accelerated, elementwise


def _fill_sharded(like: Array, value: Array) -> Array:
    # `jit` drops an operand that nothing reads, and its sharding with it. This is always true, but
    # is not found to be until the program has been partitioned.
    true = (like != 0).astype(jnp.uint8) >> 1 == 0
    return moved(lambda value: jnp.where(true, value, jnp.zeros_like(value)), value)


def _fill(like: Array, value: Array) -> Array:
    return moved(lambda value: jnp.broadcast_to(value, like.shape), value)


fill_like = accelerated("fill", _fill_sharded, _fill)


def _steps(i: Array, start: float, step: float, result: np.dtype, wide: type) -> Array:
    values = start + i.astype(wide) * step
    # No sum of multiples of these is subnormal, so the hardware's conversion is right.
    if result == jnp.float32 and all(x == 0 or abs(x) > 1e-20 for x in (start, step)):
        values = values.astype(result)
    return jnp.where(i == 0, result.type(start), cast(values, result))


_progression = elementwise(
    "progression",
    2,
    cpu=lambda like, i, **line: _steps(i, **line, result=like.dtype, wide=jnp.float64),
    elsewhere=lambda like, i, **line: _steps(
        i, **line, result=like.dtype, wide=jnp.promote_types(like.dtype, jnp.float32).type
    ),
)


def progression(i: Array, start: float, step: float, dtype: np.dtype) -> Array:
    """The floats `start + i * step`, which the CPU computes in float64 and rounds once."""
    return _progression(jnp.zeros((), dtype), i, start=start, step=step)


def _weighted(start: Array, stop: Array, i: Array, parts: Array, *, wide: np.dtype) -> Array:
    """The mean of the ends, weighted by whole numbers, so that a symmetric range passes through 0.

    In float64 the products of narrower ends are exact. A power of two keeps them from overflowing.
    """
    scale = jnp.ldexp(jnp.ones((), wide), -jnp.frexp(parts.astype(wide))[1])
    before, after, whole = (n.astype(wide) * scale for n in (parts - i, i, parts))
    total = cast(start, wide) * before + cast(stop, wide) * after
    value = total * (1 / whole)
    if start.dtype == wide:  # a whole number must not come out just below itself, to be floored
        value = jnp.where(rint(value) * whole == total, rint(value), value)
    return jnp.where(i == 0, start, jnp.where(i == parts, stop, cast(value, start.dtype)))


def _shares(result: Array, _start: Array, _stop: Array, i: Array, parts: Array) -> list[Array]:
    before, after, whole = (n.astype(result.dtype) for n in (parts - i, i, parts))
    return [before / whole, after / whole, jnp.zeros_like(whole), jnp.zeros_like(whole)]


_between = elementwise(
    "between",
    4,
    cpu=lambda *operands: _weighted(*operands, wide=np.dtype(np.float64)),
    elsewhere=lambda *operands: _weighted(*operands, wide=operands[0].dtype),
    partials=_shares,
)


def between(start: Array, stop: Array, i: Array, parts: Array) -> Array:
    """The point `i / parts` of the way from `start` to `stop`, which are at least float32."""
    if jnp.iscomplexobj(start):
        return lax.complex(
            _between(start.real, stop.real, i, parts), _between(start.imag, stop.imag, i, parts)
        )
    return _between(start, stop, i, parts)
