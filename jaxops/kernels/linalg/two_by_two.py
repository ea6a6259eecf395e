"""The determinant of a 2 x 2 matrix, as `a*d - b*c`.

The two products of a singular matrix are equal, and round alike. So it gives exactly zero, and
unlike elimination this needs no second opinion from LAPACK.
"""

import math

import jax.numpy as jnp
from jax import Array

from jaxops.core import compat
from jaxops.kernels.fp.double_word import two_product
from jaxops.kernels.fp.workarounds import prevent_fma
from jaxops.kernels.linalg.entries import split

_STEP = 2.0**520  # whose square brings any product of two float64s into range


def _difference(a: Array, b: Array, c: Array, d: Array) -> Array:
    if not compat.HAS_FMA:  # the halves of a tiny entry would underflow
        return prevent_fma(a * d) - prevent_fma(b * c)
    p, q = two_product(a, d), two_product(b, c)
    return p.hi - q.hi + jnp.where(jnp.isfinite(p.hi - q.hi), p.lo - q.lo, 0)


def _scaled(matrices: Array, lifts: bool) -> tuple[Array, Array, Array]:
    """The determinant in float64, and where the entries were scaled up and down for it."""
    (a, b), (c, d) = ([x.astype(jnp.float64) for x in row] for row in split(matrices))
    if matrices.dtype == jnp.float32:  # the products are exact
        return a * d - b * c, jnp.array(False), jnp.array(False)
    size = abs(a * d) + abs(b * c)
    up, down = (size < 2.0**-900) & lifts, size > 2.0**1000

    def scaled(x: Array) -> Array:
        """A large entry is beside a zero if the products are small, and must stay finite."""
        return jnp.where(up & (abs(x) < 2.0**500), x * _STEP, jnp.where(down, x / _STEP, x))

    return _difference(*map(scaled, (a, b, c, d))), up, down


def det(a: Array) -> Array:
    value, _, down = _scaled(a, lifts=False)
    back = jnp.where(down, _STEP, 1)
    return jnp.where(value == 0, 0, value * back) * back


def sign(a: Array) -> Array:
    value = _scaled(a, lifts=True)[0]
    return jnp.where(value == 0, 0, jnp.sign(value))


def log(a: Array) -> Array:
    (value, up, down), shift = _scaled(a, lifts=True), 2 * math.log(_STEP)
    return jnp.log(abs(value)) + jnp.where(up, -shift, jnp.where(down, shift, 0))
