"""Determinants of small real matrices, as the product of the pivots, or for 2 x 2 in closed form.

On the CPU even one tiny matrix takes these kernels. JAX's closed forms for 2 x 2 and 3 x 3 cancel
or overflow in some versions, and from 4 x 4 on it goes by way of a logarithm.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, over_leading_axes
from jaxops.kernels.fp import exponents
from jaxops.kernels.linalg import elimination, factorizations, fallback, solvers, two_by_two
from jaxops.kernels.linalg.cofactors import cofactors
from jaxops.kernels.linalg.entries import (
    LARGEST,
    Grid,
    is_factored,
    is_many,
    is_small,
    kernel,
    unrolled,
)


def _factors(a: Grid) -> tuple[list[Array], Array]:
    """The pivots, negated for each exchange of rows, and whether they are doubtful."""
    rows, swaps = elimination.eliminate(a)
    odd = [functools.reduce(operator.or_, chosen.values(), False) for chosen in [*swaps, {}]]
    factors = [jnp.where(odd[i], -row[i], row[i]) for i, row in enumerate(rows)]
    return factors, elimination.is_doubtful(rows)


def _of_factors(combine: Callable[[list[Array]], Array], plain: Kernel, closed: Kernel) -> Kernel:
    """The CPU's form of a function of the signed pivots, which is `closed` for 2 x 2."""

    def of_grid(a: Grid) -> Array:
        factors, doubtful = _factors(a)
        return fallback.mark(combine(factors), doubtful)

    def by_lu(lu: Kernel, a: Array) -> Array:
        u, pivots, _ = lu(a)
        steps = range(a.shape[-1])
        return combine([jnp.where(pivots[..., k] == k, 1, -1) * u[..., k, k] for k in steps])

    def cpu(a: Array) -> Array:
        if is_small(a) and a.shape[-1] == 2:
            return closed(a).astype(a.dtype)
        if is_small(a):
            return fallback.with_fallback(
                unrolled(of_grid), functools.partial(by_lu, lax.linalg.lu)
            )(a)
        return by_lu(factorizations.lu, a) if is_many(a) and is_factored(a) else plain(a)

    return cpu


def _product(factors: list[Array]) -> Array:
    """No partial product overflows: float64 has the range, or the exponents are kept apart."""
    if factors[0].dtype == jnp.float32 and len(factors) <= LARGEST:
        return jnp.asarray(math.prod(x.astype(jnp.float64) for x in factors), jnp.float32)
    fractions, powers = zip(*map(exponents.frexp, factors), strict=True)
    return exponents.ldexp(functools.reduce(operator.mul, fractions), sum(powers))


def _sign(factors: list[Array]) -> Array:
    product = math.prod(map(jnp.sign, factors))
    return jnp.where(product == 0, 0, product)


def _log(factors: list[Array]) -> Array:
    return functools.reduce(operator.add, (jnp.log(abs(x)) for x in factors))


@unrolled
def _cofactor_grid(a: Grid) -> Grid:
    def cofactor(i: int, j: int) -> Array:
        minor = _product(_factors([row[:j] + row[j + 1 :] for row in a[:i] + a[i + 1 :]])[0])
        return -minor if (i + j) % 2 else minor

    return [[cofactor(i, j) for j in range(len(a))] for i in range(len(a))]


def _cofactors_plain(a: Array) -> Array:
    n = a.shape[-1]
    others = np.array([np.delete(np.arange(n), i) for i in range(n)], np.int32)
    minors = a[..., others[:, None, :, None], others[:, None]]
    signs = ((-1) ** np.indices((n, n)).sum(0)).astype(a.dtype)
    return signs * (minors[..., 0, 0] if n == 2 else det(minors))


def _det_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    """Unlike the inverse, the cofactors exist for a singular matrix."""
    (a,), (da,) = operands, tangents
    if not isinstance(a.shape[-1], int) or a.shape[-1] < 2:
        return det(a), jax.jvp(jnp.linalg.det, operands, tangents)[1]
    by_minors = _cofactors if is_small(a) else _cofactors_plain
    return det(a), ((by_minors if a.shape[-1] <= LARGEST else cofactors)(a) * da).sum((-2, -1))


def _sign_jvp(operands: Any, _: Any) -> tuple[Array, Array]:
    result = sign(*operands)
    return result, jnp.zeros_like(result)


def _log_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    return log(*operands), (solvers.inv(*operands).mT * tangents[0]).sum((-2, -1))


def _kernel(
    name: str, plain: Kernel, combine: Callable[[list[Array]], Array], closed: Kernel, jvp: Kernel
) -> Kernel:
    return over_leading_axes(name, plain, cpu=_of_factors(combine, plain, closed), jvp=jvp)


_cofactors = kernel("cofactors", _cofactors_plain, _cofactor_grid)
det = _kernel("det", jnp.linalg.det, _product, two_by_two.det, _det_jvp)
sign = _kernel("det_sign", lambda a: jnp.linalg.slogdet(a)[0], _sign, two_by_two.sign, _sign_jvp)
log = _kernel("logabsdet", lambda a: jnp.linalg.slogdet(a)[1], _log, two_by_two.log, _log_jvp)
