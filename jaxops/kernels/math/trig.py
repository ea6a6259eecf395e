"""`sin`, `cos`, `tan` and `sinc`.

Reduce:   float32 to half turns, or quarter turns for `tan`, with no branch. float64 to
          `k*pi/2 + r` by Cody-Waite below 2**20, and by Payne-Hanek if any element is larger.
          The reduction of `sinc` is exact.
Fit:      float32: `sin(pi*r)` by a polynomial and `tan` by a rational function, to 2**-35.
          float64: the sine and cosine of `abs(r) <= pi/4` as double words, to 2**-57.
          `sinc` has its own, to 2**-58.
Rebuild:  the quadrant picks the function and its sign. Complex numbers go by `hyperbolic`.
Worst:    sin 0.5004 ULP at 0x1.9884dap+121, cos 0.5004 ULP at 0x1.4b8bep-5,
          tan 0.5004 ULP at 0x1.ef0b46p+92, sinc 0.5004 ULP at 0x1.1a2c28p-13.
Fast:     Cody-Waite in four pieces, unless some element is beyond 2**12, or 2**20 in float64.
          From JAX 0.12.2 on, float64 `sin` and `cos` are otherwise JAX's own, which compile sooner.
Special:  infinities give NaN. `sinc` is exactly zero at every integer but 0.
Gradient: `1 + y**2` for a real `tan`. `sinc` has a Taylor series below 1/2.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.primitives import Kernel
from jaxops.kernels.exact.arithmetic import divide, multiply
from jaxops.kernels.exact.logic import branch_on_all
from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import (
    flip_sign,
    low_bits,
    nearest_integer,
    negate_if_odd,
    places,
    rint,
    to_bits,
)
from jaxops.kernels.fp.double_word import DoubleWord, add_product, quotient
from jaxops.kernels.fp.exponents import common_scale, ldexp
from jaxops.kernels.fp.polynomials import fitted, polynomial
from jaxops.kernels.fp.subnormals import scale_up
from jaxops.kernels.fp.workarounds import is_zero
from jaxops.kernels.math.argument_reduction import (
    MODERATE,
    reduce_double,
    reduce_moderate,
    reduce_single,
)
from jaxops.kernels.math.complex_parts import Parts, rotated, times_i
from jaxops.kernels.math.derivatives import closed_form, monomial
from jaxops.kernels.math.function import Fast, Function, identity_if_tiny, native
from jaxops.kernels.math.hyperbolic import (
    cosh_complex,
    hyperbolic_parts,
    sech_squared,
    sinh_complex,
    tan_complex,
)
from jaxops.kernels.math.sincos import (
    PI,
    sincos_of_reduced,
    sincos_up_to_sign,
    sincospi,
    sinpi_coarse,
)

# sin and cos


def sin_single(x: Array) -> Array:
    k, r = reduce_single(x, parts=2)
    return sinpi_coarse(negate_if_odd(r, k))


def cos_single(x: Array) -> Array:
    k, r = reduce_single(x, parts=2, offset=-0.5)
    return sinpi_coarse(negate_if_odd(r, k))


def _with_reduction(finish: Callable[[Array, Array, DoubleWord], Array]) -> Kernel:
    """The float64 kernel that reduces `x` and calls `finish(x, quadrant, remainder)`."""
    return lambda x: branch_on_all(
        abs(x) < MODERATE,
        lambda x: finish(x, *reduce_moderate(x)),
        lambda x: finish(x, *reduce_double(x)),
        x,
    )


sin_double = _with_reduction(lambda *angle: sincos_of_reduced(*angle)[0])
cos_double = _with_reduction(lambda *angle: sincos_of_reduced(*angle)[1])


def _reduce_fast(x: Array, k: Array) -> Array:
    """`x - k*pi` by Cody and Waite's method, for `abs(x)` below `_fast_limit`."""
    for piece in c.PI_FAST[x.dtype.name]:
        x = x - k * piece
    return x


def _unless_huge(kernel: Kernel, general: Callable[[], Function]) -> Kernel:
    """`kernel` where its reduction is exact enough, and else the function's default kernel."""

    def form(x: Array) -> Array:
        def moderate(x: Array) -> Array:
            return abs(x) < (2.0**12 if x.dtype == jnp.float32 else MODERATE)

        def mixed(x: Array) -> Array:
            return jnp.where(moderate(x), kernel(x), general()(x))

        return branch_on_all(moderate(x), kernel, mixed, x)

    return form


def _sin_reduced(r: Array, k: Array) -> Array:
    return negate_if_odd(r + r * (r * r) * fitted(r * r, c.SIN_FAST), k)


@identity_if_tiny
def sin_fast(x: Array) -> Array:
    k, bits = nearest_integer(x, 1 / np.pi)
    return _sin_reduced(_reduce_fast(x, k), bits)


def cos_fast(x: Array) -> Array:
    k, bits = nearest_integer(x / np.pi + 0.5)
    return _sin_reduced(_reduce_fast(x, k - 0.5), bits)


def _once(kernel: Kernel) -> Kernel:
    """XLA takes its own sine and cosine for cheap, and would repeat them across a broadcast.

    It never repeats a division. Unlike `prevent_duplication`, this one by 1 has no constant and
    reads no bits, so XLA keeps its wider vectors.
    """
    return lambda x: kernel(x) / ((x == x) | (x != x)).astype(x.dtype)


def cos_complex(x: Array, y: Array) -> Parts:
    return cosh_complex(-y, x)


sin: Function = Function(
    name="sin",
    plain=jnp.sin,
    single=sin_single,
    double=sin_double,
    fast=[
        Fast(_unless_huge(sin_fast, lambda: sin), 3, 3),
        native(identity_if_tiny(_once(jnp.sin)), double=0.51),
    ],
    complex=rotated(sinh_complex),
    partials=lambda _, x: [cos(x)],
    identity_below=2.0**-13,
)
cos: Function = Function(
    name="cos",
    plain=jnp.cos,
    single=cos_single,
    double=cos_double,
    fast=[Fast(_unless_huge(cos_fast, lambda: cos), 3, 3), native(_once(jnp.cos), double=0.51)],
    complex=cos_complex,
    partials=lambda _, x: [-sin(x)],
)

# tan


def tan_single(x: Array) -> Array:
    """Reduce to `r` quarter turns, where the tangent is `r P(r**2) / Q(r**2)`.

    An odd quadrant wants minus the reciprocal, so one division serves both.
    """
    quadrant, r = reduce_single(x, parts=4)
    s = r * r
    numerator, denominator = r * polynomial(s, c.TAN_SINGLE[0]), polynomial(s, c.TAN_SINGLE[1])
    odd = quadrant & 1 != 0
    return jnp.where(odd, -denominator, numerator) / jnp.where(odd, numerator, denominator)


def _tan_of_reduced(x: Array, quadrant: Array, r: DoubleWord) -> Array:
    sine, cosine = sincos_up_to_sign(quadrant, r)
    # Below 2**-27 the cubic term is under half a unit, and the corrections could underflow.
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(quotient(sine, cosine).rounded(), x))


tan_double = _with_reduction(_tan_of_reduced)


@identity_if_tiny
def tan_fast(x: Array) -> Array:
    k, bits = nearest_integer(x, 2 / np.pi)
    r = _reduce_fast(x, k / 2)
    y = r + r * (r * r) * fitted(r * r, c.TAN_FAST)
    return jnp.where(bits & 1 != 0, -1 / y, y)


def _tan_derivative(y: Array, x: Array) -> Array:
    # Away from the real axis the tangent nears +-i, and the usual sum cancels.
    return sech_squared(times_i(x)) if jnp.iscomplexobj(x) else 1 + y * y


tan: Function = Function(
    name="tan",
    plain=jnp.tan,
    single=tan_single,
    double=tan_double,
    fast=[Fast(_unless_huge(tan_fast, lambda: tan), 4, 4)],
    complex=tan_complex,
    partials=closed_form("tan", _tan_derivative, lambda d, y, _: monomial(2, (y, 1), (d, 1))),
    identity_below=2.0**-13,
)

# sinc


def _sinc_special_values(x: Array, y: Array) -> Array:
    return jnp.where(abs(x) < 2.0**-30, 1.0, jnp.where(x - rint(x) == 0, 0.0, y))


def sinc_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    k = rint(x)
    return _sinc_special_values(x, sinpi_coarse(negate_if_odd(x - k, low_bits(k))) / (np.pi * x))


def sinc_double(x: Array) -> Array:
    """`sinc(r) * r / x`, where `r` is the distance from an integer."""
    k = rint(x)
    r = x - k
    square, (lead, rest) = DoubleWord(r) * DoubleWord(r), c.SINC_QUADRATIC
    near = add_product(1.0, square.hi, lead)
    tail = r * r * polynomial(r * r, (rest, *c.SINC_DOUBLE)) + (near.lo + square.lo * lead)
    y = (DoubleWord(near.hi, tail) * quotient(DoubleWord(r), DoubleWord(x))).rounded()
    return _sinc_special_values(x, negate_if_odd(y, to_bits(abs(k) + 2.0 ** places(x))))


def sinc_fast(x: Array) -> Array:
    k = rint(x)
    r = x - k
    sine = negate_if_odd(
        r + r * (r * r) * fitted(r * r, c.SINC_FAST), to_bits(abs(k) + 2.0 ** places(x))
    )
    return jnp.where(abs(x) < 2.0**-30, 1, jnp.where(r == 0, 0, sine / x))


def sinc_complex(x: Array, y: Array) -> Parts:
    # Past 1,000 both parts overflow. Only their signs are left to find, so none may underflow.
    beyond = (abs(y) > 1000) & ~is_zero(x)
    x = jnp.where(beyond & (abs(x) < 2.0**-200), flip_sign(2.0**-200, x), x)
    y = jnp.where(beyond, flip_sign(jnp.minimum(abs(y), abs(x) * 2.0**400), y), y)
    # Beside a root the result is proportional to y, which can be scaled clear of underflow.
    scale = (rint(x) == x) & (abs(y) < 2.0**-500)
    height = jnp.minimum(abs(jnp.where(scale, scale_up(y, 400), y)), 1000.0)
    k, sinh, cosh = hyperbolic_parts((DoubleWord(height) * PI).normalised())
    sine, cosine = sincospi(x)
    a, b = sine * DoubleWord(cosh), cosine * DoubleWord(flip_sign(sinh, y))
    u, v, e = common_scale(x, y)
    p, q = DoubleWord(u), DoubleWord(v)
    norm, k = (p * p + q * q) * PI, k - e - jnp.where(scale, 400, 0)
    real, imag = (ldexp(n.rounded() / norm.rounded(), k) for n in (a * p + b * q, b * p - a * q))
    # On an axis the imaginary part is a zero, with the sign that it has just beside the axis.
    falling = (abs(x) < 1) | (cosine.hi * np.pi < sine.hi / x)
    zero = flip_sign(flip_sign(jnp.where(falling, -0.0, 0.0), x), y)
    imag = jnp.where((is_zero(x) | is_zero(y)) & ~jnp.isnan(real), zero, imag)
    real = jnp.where(is_zero(y) & (rint(x) == x) & (real == 0), 0.0, real)  # as for a real root
    small = (abs(x) < 2.0**-30) & (abs(y) < 2.0**-30)
    return jnp.where(small, 1.0, real), jnp.where(small, x * y * (-(np.pi**2) / 3), imag)


# The terms of sinc'(x) / x and of sinc''(x), in x**2.
_FIRST_SERIES = [2 * k * (-(np.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(1, 14)]
_SECOND_SERIES = [(2 * k + 1) * term for k, term in enumerate(_FIRST_SERIES)]


def _split_at_half(x: Array) -> tuple[Array, Array, Array]:
    """Where the closed forms cancel, and a harmless operand for the series and for them."""
    near = abs(x) < 0.5
    return near, jnp.where(near, x, 0), jnp.where(near, 1, x)


def _sinc_derivative(y: Array, x: Array) -> Array:
    """`(cos(pi*x) - sinc(x)) / x`."""
    near, small, large = _split_at_half(x)
    series = monomial(1, (small, 1), (polynomial(small * small, _FIRST_SERIES), 1))
    r = large - 2 * rint(large.real / 2)
    closed = divide(sin(np.pi * (0.5 - jnp.where(r.real < 0, -r, r))) - y, large)
    if jnp.iscomplexobj(x):  # far from the axis the cosine is -+i times the sine, and overflows
        ratio = -1j * np.pi * jnp.sign(x.imag) - 1 / large
        closed = jnp.where(abs(x.imag) > 8, multiply(y, ratio.astype(y.dtype)), closed)
    return jnp.where(near, series, closed)


def _sinc_second_derivative(d: Array, y: Array, x: Array) -> Array:
    near, small, large = _split_at_half(x)
    closed = monomial(-(np.pi**2), (y, 1)) - 2 * divide(d, large)
    return jnp.where(near, polynomial(small * small, _SECOND_SERIES), closed)


sinc = Function(
    name="sinc",
    plain=jnp.sinc,
    single=sinc_single,
    double=sinc_double,
    fast=[Fast(sinc_fast, 3, 3)],
    complex=sinc_complex,
    partials=closed_form("sinc", _sinc_derivative, _sinc_second_derivative),
)
