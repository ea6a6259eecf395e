"""Products, quotients and short formulas of them. Subnormals are flushed where the backend does.

On the CPU a formula in anything narrower than float64 is computed in float64 and rounded once, so
no step of it overflows. In float64 each step is rounded, as in NumPy.
"""

from collections.abc import Callable, Sequence
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.bits import HALVES, narrow
from jaxops.kernels.primitive import Kernel, elementwise


def _formula(name: str, arity: int, formula: Kernel, partials: Callable[..., Sequence]) -> Kernel:
    """The result has the first operand's dtype. Whole numbers are taken as they are, and wrap."""

    def evaluate(work: type, *operands: Array) -> Array:
        result, dtype = formula(*(_at_least(work, x) for x in operands)), operands[0].dtype
        return narrow(result, dtype) if dtype in HALVES else result.astype(dtype)

    def slopes(_: Array, *operands: Array) -> Sequence[Array]:
        return partials(*(_at_least(np.float32, x) for x in operands))

    cpu, elsewhere = partial(evaluate, np.float64), partial(evaluate, np.float32)
    kernel = elementwise(name, arity, cpu=cpu, elsewhere=elsewhere, partials=slopes)
    return lambda *xs: (kernel if jnp.issubdtype(xs[0].dtype, jnp.inexact) else formula)(*xs)


def _at_least(work: type, x: Array) -> Array:
    if jnp.finfo(x.dtype).bits >= jnp.finfo(work).bits:
        return x
    return x.astype(np.complex128 if jnp.iscomplexobj(x) else work)


def _times(x: Array, y: Array) -> Array:
    """A product that is rounded: the select keeps the compiler from fusing it into a sum."""
    if jnp.iscomplexobj(x):
        a, b, c, d = x.real, x.imag, y.real, y.imag
        return _from_parts(_times(a, c) - _times(b, d), _times(a, d) + _times(b, c))
    product = x * y
    return jnp.where(jnp.isnan(product), np.nan, product) if x.dtype == np.float64 else product


def over(x: Array, y: Array) -> Array:
    """In a kernel: `x / y`.

    XLA multiplies by the reciprocal of a divisor that is constant or broadcast, which rounds twice
    and flushes, and it merges two divisions into one that can overflow. The selects hide both
    patterns. The negation is the division's only user, since a second would split the fusion.
    """
    if jnp.iscomplexobj(x):
        return _complex_quotient(x, y)
    missing = jnp.isnan(x)
    return -(jnp.where(missing, x, -x) / jnp.where(missing, x, y))


def _complex_quotient(x: Array, y: Array) -> Array:
    """Smith's method, as in NumPy, with operands moved away from the ends of the range."""
    up, down = _inward(x), _inward(y)
    a, b, c, d = x.real * up, x.imag * up, y.real * down, y.imag * down
    steep = abs(c) < abs(d)  # then both operands are turned by a right angle
    a, b, c, d = (jnp.where(steep, *pair) for pair in ((b, a), (-a, b), (d, c), (-c, d)))
    ratio = over(d, c)
    norm, back = c + _times(d, ratio), over(down, up)
    parts = (a + _times(b, ratio), b - _times(a, ratio))
    pairs = zip(parts, (x.real, x.imag), strict=True)
    return _from_parts(*(jnp.where(y == 0, p * np.inf, over(q, norm) * back) for q, p in pairs))


def _inward(z: Array) -> Array:
    info, size = jnp.finfo(z.dtype), jnp.maximum(abs(z.real), abs(z.imag))
    small, large = size < float(info.tiny / info.eps**2), size > float(info.max / 2)
    return jnp.where(small, float(info.eps) ** -2, jnp.where(large, 0.5, 1)).astype(size.dtype)


def _from_parts(real: Array, imag: Array) -> Array:
    return lax.complex(*jnp.broadcast_arrays(real, imag))


def multiply(x: Array, y: Array) -> Array:
    return _multiply(x, y) if jnp.iscomplexobj(x) else jnp.multiply(x, y)


def divide(x: Array, y: Array) -> Array:
    return (_complex_divide if jnp.iscomplexobj(x) else _divide)(x, y)


def _quotient_partials(x: Array, y: Array) -> tuple[Array, Array]:
    """The textbook's `-x / y**2` overflows for half of all exponents."""
    return divide(jnp.ones_like(y), y), divide(-divide(x, y), y)


def _lerp(start: Array, end: Array, weight: Array) -> Array:
    """From the nearer end, so that both ends are met exactly."""
    near = abs(weight) < 0.5 if jnp.iscomplexobj(weight) else weight < 0.5
    return jnp.where(near, start, end) + _times(jnp.where(near, weight, weight - 1), end - start)


def _addcdiv_partials(x: Array, a: Array, b: Array, value: Array) -> tuple[Array, ...]:
    by_a, by_b = _quotient_partials(a, b)
    return jnp.ones_like(x), value * by_a, value * by_b, divide(a, b)


_multiply = _formula("multiply", 2, _times, lambda x, y: (y, x))
_complex_divide = _formula("complex_divide", 2, over, _quotient_partials)
_divide = elementwise(
    "divide",
    2,
    cpu=over,
    elsewhere=over,
    partials=lambda _, *xs: _quotient_partials(*(_at_least(np.float32, x) for x in xs)),
)
lerp = _formula("lerp", 3, _lerp, lambda start, end, weight: (1 - weight, weight, end - start))
addcmul = _formula(
    "addcmul",
    4,
    lambda x, a, b, value: x + _times(value, _times(a, b)),
    lambda x, a, b, value: (jnp.ones_like(x), value * b, value * a, a * b),
)
addcdiv = _formula(
    "addcdiv", 4, lambda x, a, b, value: x + _times(value, over(a, b)), _addcdiv_partials
)
squared_difference = _formula(
    "squared_difference",
    2,
    lambda x, y: _times(x - y, x - y),
    lambda x, y: (2 * (x - y), 2 * (y - x)),
)


def masked(kernel: Kernel, zero: Array, singular: Array, x: Array, y: Array) -> Array:
    """`kernel(x, y)`, but +0 where `zero` holds.

    Where it is also `singular`, the kernel gets harmless operands and passes no derivative.
    Elsewhere it gives a zero by itself, so its derivative stands.
    """
    hidden = zero & singular
    result = kernel(jnp.where(hidden, 0, x), jnp.where(hidden, 1, y))
    return jnp.where(zero, result - lax.stop_gradient(result), result)
