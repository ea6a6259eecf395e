"""Plain arithmetic, which flushes subnormals where the backend does."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import arithmetic as kernels
from jaxops.kernels.bits import cast
from jaxops.ops import references
from jaxops.ops.operands import (
    THREE,
    TWO,
    beside_bools,
    broadcasting,
    numeric,
    promote,
    promote_inexact,
    promote_numeric,
    ufunc,
)
from jaxops.ops.record import Op, directly, inexact

NUMBERS = dtypes.INTEGERS + dtypes.FLOATS + dtypes.COMPLEX
# A real product or quotient is correctly rounded, so it has no bound.
PRODUCT = {"complex64": 1, "complex128": 3}
QUOTIENT = {"complex64": 1, "complex128": 4}
FORMULA = {"float16": 0.501, "bfloat16": 0.501, "float32": 0.501, "float64": 4}
FORMULA |= {"complex64": 1, "complex128": 6}


@Op(cann="add", reference=np.add, domain=TWO, flushes=True)
@ufunc
def add(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The sum. Integers wrap, and for bools it is `or`."""
    return jnp.add(*promote(x, y))


@Op(
    cann="sub",
    reference=np.subtract,
    domain=TWO,
    flushes=True,
    takes=NUMBERS,
    operands=beside_bools,
)
@ufunc
def subtract(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The difference. Integers wrap."""
    return jnp.subtract(*promote(x, y))


@Op(
    cann="mul",
    reference=references.multiply,
    exact=lambda mp, x, y: x * y,
    ulp=PRODUCT,
    scale=references.above_flushing,
    domain=TWO,
    flushes=True,
)
@ufunc
def multiply(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The product. Integers wrap, and for bools it is `and`."""
    return kernels.multiply(*promote(x, y))


@Op(
    cann="div",
    reference=references.divide,
    exact=lambda mp, x, y: x / y,
    ulp=QUOTIENT,
    scale=references.above_flushing,
    result=inexact,
    domain=TWO,
    flushes=True,
    aliases=("true_divide",),
)
@broadcasting
def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The quotient, correctly rounded even where the divisor is a scalar or a constant.

    >>> jaxops.divide(jnp.array([5.0, 3e38]), 3e38)[1]
    Array(1., dtype=float32)
    """
    return kernels.divide(*promote_inexact(x1, x2))


@Op(
    cann="square",
    reference=lambda x: references.multiply(x, x),
    exact=lambda mp, x: x * x,
    ulp=PRODUCT,
    scale=references.above_flushing,
    result=numeric,
    flushes=True,
)
@jax.jit
def square(x: ArrayLike, /) -> Array:
    """`x * x`."""
    (x,) = promote_numeric(x)
    return kernels.multiply(x, x)


@Op(
    cann="reciprocal",
    reference=lambda x: references.divide(np.ones_like(x), x),
    exact=lambda mp, x: 1 / x,
    ulp=QUOTIENT,
    scale=references.above_flushing,
    result=inexact,
    flushes=True,
)
@jax.jit
def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`. Integers become floats, as in `jax.numpy`."""
    return kernels.divide(*promote(1, *promote_inexact(x)))


@Op(
    cann="squared_difference",
    reference=lambda x1, x2: references.multiply(x1 - x2, x1 - x2),
    exact=lambda mp, x1, x2: (x1 - x2) ** 2,
    ulp=FORMULA,
    scale=references.above_flushing,
    takes=NUMBERS,
    operands=beside_bools,
    domain=TWO,
    flushes=True,
)
@broadcasting
def squared_difference(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`(x1 - x2) ** 2`, rounded once."""
    return kernels.squared_difference(*promote(x1, x2))


def _unrounded(factor: ArrayLike, promoted: Array) -> Array:
    """A Python scalar beside a half type keeps float32's precision, as in PyTorch and CANN."""
    half = dtypes.kind(promoted.dtype) == "floating" and promoted.dtype.itemsize < 4
    factor = jnp.asarray(factor)
    return cast(factor, np.float32) if half and factor.weak_type else promoted


@Op(
    cann="lerp",
    reference=references.lerp,
    exact=lambda mp, start, end, weight: start + weight * (end - start),
    ulp=FORMULA,
    scale=references.lerp_scale,
    result=inexact,
    domain=(*TWO, (0.0, 1.0)),
    flushes=True,
)
@broadcasting
def lerp(input: ArrayLike, end: ArrayLike, weight: ArrayLike) -> Array:
    """`input + weight * (end - input)`, which meets both ends exactly.

    >>> jaxops.lerp(1e8, 1.0, jnp.array([0.0, 0.5, 1.0]))
    Array([1.e+08, 5.e+07, 1.e+00], dtype=float32)
    """
    start, end, share = promote_inexact(input, end, weight)
    return kernels.lerp(start, end, _unrounded(weight, share))


@Op(
    cann="addcmul",
    reference=references.addcmul,
    exact=lambda mp, x, a, b, value=1: x + value * a * b,
    ulp=FORMULA,
    scale=references.sum_scale(references.addcmul),
    result=numeric,
    domain=THREE,
    examples=(directly, lambda f, *xs: f(*xs, value=-3)),
    flushes=True,
)
@broadcasting
def addcmul(
    input: ArrayLike, tensor1: ArrayLike, tensor2: ArrayLike, *, value: ArrayLike = 1
) -> Array:
    """`input + value * tensor1 * tensor2`, rounded once.

    >>> x = jnp.array([500.0], "float16")
    >>> jaxops.addcmul(x, x, x, value=1e-3)
    Array([750.], dtype=float16)
    """
    *operands, factor = promote(*promote_numeric(input, tensor1, tensor2), value)
    return kernels.addcmul(*operands, _unrounded(value, factor))


@Op(
    cann="addcdiv",
    reference=references.addcdiv,
    exact=lambda mp, x, a, b, value=1: x + value * a / b,
    ulp=FORMULA,
    scale=references.sum_scale(references.addcdiv),
    result=inexact,
    domain=THREE,
    examples=(directly, lambda f, *xs: f(*xs, value=-3)),
    flushes=True,
)
@broadcasting
def addcdiv(
    input: ArrayLike, tensor1: ArrayLike, tensor2: ArrayLike, *, value: ArrayLike = 1
) -> Array:
    """`input + value * tensor1 / tensor2`, rounded once."""
    *operands, factor = promote_inexact(*promote_inexact(input, tensor1, tensor2), value)
    return kernels.addcdiv(*operands, _unrounded(value, factor))


@Op(
    cann="div_no_nan",
    reference=lambda x1, x2: np.where(x2 == 0, 0, references.divide(x1, x2)),
    exact=lambda mp, x, y: x / y,
    ulp=QUOTIENT,
    scale=references.above_flushing,
    result=inexact,
    domain=TWO,
    flushes=True,
)
@broadcasting
def div_no_nan(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 / x2`, but 0 with a zero gradient where `x2` is 0.

    >>> jax.grad(jaxops.div_no_nan, (0, 1))(jnp.float32(3), jnp.float32(0))
    (Array(0., dtype=float32), Array(0., dtype=float32))
    """
    x, y = promote_inexact(x1, x2)
    return kernels.masked(kernels.divide, y == 0, y == 0, x, y)


@Op(
    cann="mul_no_nan",
    reference=lambda x1, x2: np.where(x2 == 0, 0, references.multiply(x1, x2)),
    exact=lambda mp, x, y: x * y,
    ulp=PRODUCT,
    scale=references.above_flushing,
    domain=TWO,
    flushes=True,
)
@broadcasting
def mul_no_nan(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * x2`, but 0 where `x2` is 0, even if `x1` is infinite or NaN."""
    x, y = promote(x1, x2)
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return kernels.multiply(x, y)
    return kernels.masked(kernels.multiply, y == 0, ~jnp.isfinite(x), x, y)


@Op(
    cann="xdivy",
    reference=lambda x, y: np.where(x == 0, 0, references.divide(x, y)),
    exact=lambda mp, x, y: x / y,
    ulp=QUOTIENT,
    scale=references.above_flushing,
    result=inexact,
    domain=TWO,
    flushes=True,
)
@broadcasting
def xdivy(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x / y`, but 0 where `x` is 0, even if `y` is 0 or NaN."""
    x, y = promote_inexact(x, y)
    return kernels.masked(kernels.divide, x == 0, (y == 0) | ~jnp.isfinite(y), x, y)
