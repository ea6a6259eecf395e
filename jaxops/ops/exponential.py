"""Exponentials, logarithms, roots and powers."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels import exponential as kernels
from jaxops.kernels import powers
from jaxops.kernels.bits import cast
from jaxops.ops import special_references as references
from jaxops.ops.bounds import BINARY, transcendental
from jaxops.ops.operands import check_broadcast, promote, promote_inexact

POSITIVE = (0.0, 100.0)


@transcendental("exp", np.exp, "exp")
@jax.jit
def exp(x: ArrayLike, /) -> Array:
    """The exponential."""
    return kernels.exp(*promote_inexact(x))


@transcendental("expm1", references.expm1, "expm1")
@jax.jit
def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate for a small `x`."""
    return kernels.expm1(*promote_inexact(x))


@transcendental("log", np.log, "log", POSITIVE)
@jax.jit
def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return kernels.log(*promote_inexact(x))


@transcendental("log", np.log2, lambda mp, x: mp.log(x) / mp.ln2, POSITIVE)
@jax.jit
def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2, which is whole for a power of two.

    >>> jaxops.log2(jnp.array([2.0**-149, 2.0**13]))
    Array([-149.,   13.], dtype=float32)
    """
    return kernels.log2(*promote_inexact(x))


@transcendental("log", np.log10, "log10", POSITIVE)
@jax.jit
def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10, which is whole for a power of ten."""
    return kernels.log10(*promote_inexact(x))


@transcendental("log1p", references.log1p, "log1p", (-1, 10))
@jax.jit
def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate for a small `x`."""
    return kernels.log1p(*promote_inexact(x))


@transcendental(
    "log_add_exp",
    np.logaddexp,
    lambda mp, a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))),
    (-10, 10),
    (-10, 10),
    real=BINARY,
    complex=None,
    scale=lambda a, b: 0.5,
)
@jax.jit
def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    check_broadcast("logaddexp", x1, x2)
    return kernels.logaddexp(*promote_inexact(x1, x2))


@transcendental("sqrt", np.sqrt, "sqrt", POSITIVE)
@jax.jit
def sqrt(x: ArrayLike, /) -> Array:
    """The square root."""
    return powers.sqrt(*promote_inexact(x))


@transcendental("rsqrt", references.rsqrt, lambda mp, x: 1 / mp.sqrt(x), POSITIVE)
@jax.jit
def rsqrt(x: ArrayLike) -> Array:
    """`1 / sqrt(x)`, rounded once."""
    return powers.rsqrt(*promote_inexact(x))


@transcendental(
    "pow",
    references.power,
    "power",
    (0, 10),
    (-4, 4),
    real=BINARY,
    result=lambda dtype: np.dtype(np.int32) if dtype.kind == "b" else dtype,
    scale=references.power_condition,
    aliases=("power",),
)
def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1` to the power `x2`, exactly if the result can be represented. Integers wrap round.

    An integer to a negative Python integer is an error, as in NumPy. Where the exponent is an
    array, such a power is truncated towards zero.

    >>> jaxops.pow(jnp.array([3, 2]), jnp.array([100, -1]))
    Array([-818408495,          0], dtype=int32)
    """
    if isinstance(x2, int) and x2 < 0 and jnp.result_type(x1).kind in "biu":
        raise ValueError(f"pow: an integer cannot have the negative power {x2}. Make one a float.")
    return _pow(x1, x2)


@jax.jit
def _pow(x1: Array, x2: Array) -> Array:
    check_broadcast("pow", x1, x2)
    base, exponent = promote(x1, x2)
    whole = jnp.result_type(x2).kind in "iu"
    if base.dtype.kind in "biu":
        base = base.astype(jnp.int32) if base.dtype == bool else base
        return powers.integer_power(base, jnp.asarray(x2) if whole else exponent.astype(base.dtype))
    if not whole or jnp.iscomplexobj(base):
        return powers.power(base, exponent)
    # Promotion could round an integer exponent, and with that lose the sign of the result.
    wide = np.dtype(np.float32) if base.dtype.itemsize < 4 else base.dtype
    n = jnp.asarray(x2)
    even = n.astype(wide) % 2 == 0
    result = powers.power(cast(base, wide), n.astype(wide))
    result = jnp.where(even & (n & 1 == 1) & jnp.signbit(base), -result, result)
    return result if wide == base.dtype else cast(result, base.dtype)
