"""`betainc`, `gammainc` and their complements, and a kernel for each of their derivatives."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel
from jaxops.kernels.exact.comparisons import less
from jaxops.kernels.exact.logic import nonzero
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.exponents import ldexp, power_of_two
from jaxops.kernels.math.function import Function
from jaxops.kernels.math.incomplete import points, tails
from jaxops.kernels.math.incomplete.points import Located, Point
from jaxops.kernels.math.incomplete.tails import Effort

Orders = tuple[int, int, int]
"""How often a function is differentiated by `a`, by `b` and by `x`."""
OfPoint = Callable[[Point], Array]
Move = Callable[[Point, Array], Point]
THEIRS: dict[str, Kernel] = {
    "betainc": lax.betainc,
    "betaincc": lambda a, b, x: lax.betainc(b, a, 1 - x),
    "gammainc": lax.igamma,
    "gammaincc": lax.igammac,
}


def _times_power(at: Located, factor: Array, exponent: Any = 0) -> Array:
    product = at.power * factor
    scaled = product if at.exponent is None else ldexp(product, at.exponent + exponent)
    return jnp.where(at.power == 0, 0, scaled)


def _tail(at: Located, effort: Effort, upper: bool) -> Array:
    above = tails.is_above(at.point)
    p = at.point.mirrored_where(above)
    over_power, complement = tails.lower_tail(p, effort)
    lift = at.lifts[1 if upper else 2]  # the tail is proportional to a tiny parameter
    direct = _times_power(at, over_power, jnp.where(above == upper, -lift, 0))
    complement = complement if at.exponent is None else ldexp(complement, -lift)
    tail = jnp.where(above == upper, direct, jnp.where(p.a < 1, complement, 1 - direct))
    return jnp.where(tail - 1 > 0, 1, tail)  # a minimum would flush a subnormal


def _differentiate(f: OfPoint, move: Move, score: OfPoint, step: Any = 1) -> OfPoint:
    """`step` times the derivative of `w * f`, over `w`, where `score` is that of `log(w)`."""

    def derivative(p: Point) -> Array:
        zero = jnp.zeros_like(p.a)
        value, slope = jax.jvp(lambda h: f(move(p, h)), (zero,), (zero + step,))
        return slope + step * score(p) * value

    return derivative


def _density_score(times: int, p: Point) -> Array:
    """That of the power over `(x * y)**times`, by the logit of `x`."""
    x = p.x * p.unit
    rise = jnp.where(p.x > 0, (jnp.where(p.x > 0, p.b, 0) - times) * p.x, p.bx) * p.unit
    central = (p.a > 2 * times) & (p.b > 2 * times)
    return jnp.where(central, p.gap + times * (x - p.y), (p.a - times) * p.y - rise)


def _derivative(at: Located, effort: Effort, orders: Orders) -> Array:
    """That of the lower tail."""
    by_a, by_b, by_x = orders
    effort = effort._replace(unroll=2 if by_a + by_b < 2 else 1)  # each order triples a step
    above = tails.is_above(at.point)
    # The series brings the derivatives of its own power.
    has_power = (jnp.where(above, at.point.b, at.point.a) >= 1) | bool(by_x)

    def tail(p: Point) -> Array:
        return jnp.where(above, -1, 1) * tails.lower_tail(p.mirrored_where(above), effort)[0]

    def score(p: Point) -> Array:
        return jnp.where(has_power, tails.score(p, effort.series), 0)

    f: OfPoint = tails.harmonic if by_x else tail
    for times in range(1, by_x):
        f = _differentiate(f, Point.moved_in_logit, partial(_density_score, times))
    common, of_a, of_b = at.lifts
    exponent = common * (by_a + by_b - bool(by_x)) - by_x * at.span_exponent
    for times, parameter, lift, move, its_score in (
        (by_a, at.point.a, of_a, Point.moved_in_a, score),
        (by_b, at.point.b, of_b, Point.moved_in_b, lambda p: score(p.mirrored())),
    ):
        # A huge parameter takes a long step, or the terms of its derivative would underflow.
        up: Any = 0 if at.exponent is None else jnp.where(parameter > 2.0**600, 100, 0)
        for _ in range(times):
            f = _differentiate(f, move, its_score, 1 if at.exponent is None else power_of_two(up))
        # By a tiny one that is not differentiated, the result is only scaled.
        exponent -= times * up if times else lift
    return _times_power(at, f(at.point) / at.span**by_x if by_x else f(at.point), exponent)


# The edges of the domains


def _is_inside(x: Array) -> Array:
    return less(jnp.zeros_like(x), x) & (x < np.inf)


def _is_valid(x: Array) -> Array:
    return ~(less(x, jnp.zeros_like(x)) | jnp.isnan(x))


def _least(x: Array) -> float:
    """What stands for a parameter of zero, so that it has a derivative."""
    return 2.0**-300 if x.dtype == jnp.float64 else 2.0**-40


def _parameter(a: Array) -> Array:
    return jnp.where(_is_inside(a), a, jnp.where(a == 0, _least(a), 1))


def _beside_the_end(b: Array | float, like: Array) -> Array:
    """A distance from an end that is as good as zero, where the other parameter is `b`."""
    close, reach = (2.0**-100, 2.0**700) if like.dtype == jnp.float64 else (2.0**-30, 2.0**30)
    return close / jnp.clip(jnp.asarray(b, like.dtype), 1, reach)


def _at_the_end(beside: Array, a: Array, times: int) -> Array:
    """The limit of a derivative of `x**a` times a smooth function, from its value beside 0."""
    infinite = jnp.where(beside < 0, -np.inf, np.inf)
    return jnp.where(a > times, 0, jnp.where((a >= 1) & (a == jnp.floor(a)), beside, infinite))


def _gamma(orders: Orders, upper: bool, effort: Effort, double: bool, a: Array, x: Array) -> Array:
    at_zero, at_infinity = ~nonzero(x), x == np.inf
    shape, inner = _parameter(a), jnp.where(_is_inside(x), x, _beside_the_end(1.0, x))
    if double:
        at = points.locate_gamma_double(shape, inner)
    else:
        at = points.locate_gamma(shape, inner, effort.series)
    if any(orders):
        value = _derivative(at, effort, orders)
        value = jnp.where(at_zero, _at_the_end(value, a, orders[2]) if orders[2] else 0, value)
        value = jnp.where(at_infinity | (a == np.inf) | (~nonzero(a) & (not orders[0])), 0, value)
    else:
        full, empty = at_infinity | ~nonzero(a), at_zero | (a == np.inf)
        value = jnp.where(full | empty, full != upper, _tail(at, effort, upper))
    undefined = (~nonzero(a) & at_zero) | ((a == np.inf) & at_infinity)
    return jnp.where(_is_valid(a) & _is_valid(x) & ~undefined, value, np.nan)


def _beta(
    orders: Orders, upper: bool, effort: Effort, double: bool, a: Array, b: Array, x: Array
) -> Array:
    at_zero, at_one = ~nonzero(x), x == 1
    p, q = _parameter(a), _parameter(b)
    inner = jnp.where(_is_inside(x) & (x <= 1), x, _beside_the_end(q, x))
    y = jnp.where(at_one, _beside_the_end(p, x), 1 - inner)
    if double:
        at = points.locate_beta_double(p, q, inner, y)
    else:
        at = points.locate_beta(p, q, inner, y, effort.series)
    # With such parameters all of the mass lies at 0, or at 1.
    left, right = ~nonzero(a) | (b == np.inf), ~nonzero(b) | (a == np.inf)
    if any(orders):
        by_a, by_b, by_x = orders
        value = _derivative(at, effort, orders)
        end = _at_the_end(value, jnp.where(at_one, b, a), by_x) if by_x else 0
        flat = jnp.isinf(a) | jnp.isinf(b) | (~nonzero(a) & (not by_a)) | (~nonzero(b) & (not by_b))
        value = jnp.where(flat, 0, jnp.where(at_zero | at_one, end, value))
    else:
        full = at_one | (left & ~at_zero)
        value = jnp.where(full | at_zero | right, full != upper, _tail(at, effort, upper))
    undefined = (~nonzero(a) & ~nonzero(b)) | ((a == np.inf) & (b == np.inf)) | (x > 1)
    return jnp.where(_is_valid(a) & _is_valid(b) & _is_valid(x) & ~undefined, value, np.nan)


# The kernels


@lru_cache(maxsize=256)
def _function(name: str, orders: Orders = (0, 0, 0)) -> Function:
    is_beta, upper = name.startswith("beta"), name.endswith("cc")
    formula = partial(_beta if is_beta else _gamma, orders, upper)

    def plain(*operands: Array) -> Array:
        arrays = jnp.broadcast_arrays(*(x.astype(x.dtype) for x in operands))  # none stays weak
        effort = tails.DOUBLE if arrays[0].dtype == jnp.float64 else tails.SINGLE
        return formula(effort, False, *arrays) if any(orders) else THEIRS[name](*arrays)

    def partials(_: Array, *operands: Array) -> list[Array]:
        i, j, k = orders
        steps = [(i + 1, j, k), *[(i, j + 1, k)] * is_beta, (i, j, k + 1)]
        slopes = [_function(name[:-1] if upper else name, step)(*operands) for step in steps]
        return [-slope for slope in slopes] if upper else slopes

    return Function(
        name="_".join([name, "derivative", *map(str, orders)]) if any(orders) else name,
        plain=plain,
        single=lambda *xs: formula(tails.SINGLE, False, *map(widen, xs)),
        double=partial(formula, tails.DOUBLE, True),
        in_blocks=True,
        partials=partials,
        writes_subnormals=True,
    )


betainc, betaincc, gammainc, gammaincc = map(_function, THEIRS)
