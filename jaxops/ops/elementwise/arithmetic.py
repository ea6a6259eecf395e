"""Plain arithmetic, which flushes subnormals where the backend does."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact import arithmetic as kernels
from jaxops.kernels.exact.casts import cast
from jaxops.ops.arguments import broadcasting, jit, refuse_keywords
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import beside_bools, promote, promote_inexact, promote_numeric


@op(cann="add")
@broadcasting
def add(x: ArrayLike, y: ArrayLike, /, *, out: None = None, where: None = None) -> Array:
    """The sum. Integers wrap, and for bools it is `or`.

    Args:
        x: The first term.
        y: The second term. It broadcasts with `x`.
        out: Must be None, because JAX arrays are immutable.
        where: Must be None. Choose from the result with `jaxops.where`.

    Returns:
        `x + y`, in the operands' promoted dtype.

    Error: correctly rounded. Subnormals may be flushed to zero.

    >>> jaxops.add(jnp.array([1, 127], "int8"), 1)
    Array([   2, -128], dtype=int8)
    """
    refuse_keywords(out=out, where=where)
    return kernels.add(*promote(x, y))


@op(cann="sub", takes=dtypes.NUMBERS, operands=beside_bools)
@broadcasting
def subtract(x: ArrayLike, y: ArrayLike, /, *, out: None = None, where: None = None) -> Array:
    """The difference. Integers wrap.

    Args:
        x: The number to subtract from.
        y: The number to subtract. It broadcasts with `x`, and they cannot both be bools.
        out: Must be None, because JAX arrays are immutable.
        where: Must be None. Choose from the result with `jaxops.where`.

    Returns:
        `x - y`, in the operands' promoted dtype.

    Error: correctly rounded. Subnormals may be flushed to zero.

    >>> jaxops.subtract(jnp.array([5, 0], "uint8"), 1)
    Array([  4, 255], dtype=uint8)
    """
    refuse_keywords(out=out, where=where)
    return kernels.subtract(*promote(x, y))


@op(cann="mul")
@broadcasting
def multiply(x: ArrayLike, y: ArrayLike, /, *, out: None = None, where: None = None) -> Array:
    """The product. Integers wrap, and for bools it is `and`.

    Args:
        x: The first factor.
        y: The second factor. It broadcasts with `x`.
        out: Must be None, because JAX arrays are immutable.
        where: Must be None. Choose from the result with `jaxops.where`.

    Returns:
        `x * y`, in the operands' promoted dtype.

    Error on the CPU: at most 1 ULP in complex64; 3 in complex128. Real results are correctly
    rounded. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed to
    zero.

    >>> jaxops.multiply(jnp.array([3, 100], "int8"), 2)
    Array([  6, -56], dtype=int8)
    """
    refuse_keywords(out=out, where=where)
    return kernels.multiply(*promote(x, y))


@op(cann="div", aliases=("true_divide",))
@broadcasting
def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The quotient, correctly rounded even where the divisor is a scalar or a constant.

    Args:
        x1: The dividend.
        x2: The divisor. It broadcasts with `x1`.

    Returns:
        `x1 / x2`, in the operands' promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in complex64; 4 in complex128. Real results are correctly
    rounded. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed to
    zero.

    >>> jaxops.divide(jnp.array([5.0, 3e38]), 3e38)[1]
    Array(1., dtype=float32)
    """
    return kernels.divide(*promote_inexact(x1, x2))


@op(cann="square")
@jit()
def square(x: ArrayLike, /) -> Array:
    """The square, `x * x`.

    Args:
        x: An array or a scalar.

    Returns:
        An array of the dtype of `x`, or int32 for bools. Integers wrap.

    Error on the CPU: at most 1 ULP in complex64; 3 in complex128. Real results are correctly
    rounded. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed to
    zero.

    >>> jaxops.square(jnp.array([3, 1 + 1j]))
    Array([9.+0.j, 0.+2.j], dtype=complex64)
    """
    return kernels.square(*promote_numeric(x))


@op(cann="reciprocal")
@jit()
def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`. Integers become floats, as in `jax.numpy`.

    Args:
        x: An array or a scalar.

    Returns:
        An array of the shape of `x`. A zero gives the infinity of its sign.

    Error on the CPU: at most 1 ULP in complex64; 4 in complex128. Real results are correctly
    rounded. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed to
    zero.

    >>> jaxops.reciprocal(jnp.array([4.0, -0.0]))
    Array([0.25, -inf], dtype=float32)
    """
    return kernels.divide(*promote(1, *promote_inexact(x)))


@op(cann="squared_difference", takes=dtypes.NUMBERS, operands=beside_bools)
@broadcasting
def squared_difference(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`(x1 - x2) ** 2`, rounded once.

    Args:
        x1: An array or a scalar.
        x2: The number to subtract. It broadcasts with `x1`, and they cannot both be bools.

    Returns:
        An array of the operands' promoted dtype. In float64 and complex128 each step is rounded.

    Error on the CPU: at most 0.501 ULP in half types and float32; 4 in float64; 1 in complex64; 6
    in complex128. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed
    to zero.

    >>> jaxops.squared_difference(jnp.array([1.0, 5.0]), 2)
    Array([1., 9.], dtype=float32)
    """
    return kernels.squared_difference(*promote(x1, x2))


def _unrounded(factor: ArrayLike, promoted: Array) -> Array:
    """A Python scalar beside a half type keeps float32's precision, as in PyTorch and CANN."""
    half = dtypes.kind(promoted.dtype) == "floating" and promoted.dtype.itemsize < 4
    factor = jnp.asarray(factor)
    return cast(factor, np.float32) if half and factor.weak_type else promoted


@op(cann="lerp")
@broadcasting
def lerp(input: ArrayLike, end: ArrayLike, weight: ArrayLike) -> Array:
    """`input + weight * (end - input)`, which meets both ends exactly.

    Args:
        input: The value at a weight of 0.
        end: The value at a weight of 1.
        weight: How far to go from `input` to `end`. It may lie outside 0 to 1. A Python scalar is
            not rounded to a half type first.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 0.501 ULP in half types and float32; 4 in float64; 1 in complex64; 6
    in complex128. ULPs are measured at the larger of the nearer end and the step from it, if the
    result is smaller. Subnormals may be flushed to zero.

    >>> jaxops.lerp(1e8, 1.0, jnp.array([0.0, 0.5, 1.0]))
    Array([1.e+08, 5.e+07, 1.e+00], dtype=float32)
    """
    start, end, share = promote_inexact(input, end, weight)
    return kernels.lerp(start, end, _unrounded(weight, share))


@op(cann="addcmul", operands=("input", "tensor1", "tensor2", "value"))
@broadcasting
def addcmul(
    input: ArrayLike, tensor1: ArrayLike, tensor2: ArrayLike, *, value: ArrayLike = 1
) -> Array:
    """`input + value * tensor1 * tensor2`, rounded once.

    Args:
        input: The term to add to.
        tensor1: The first factor.
        tensor2: The second factor.
        value: The multiplier of the product. A Python scalar is not rounded to a half type first.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. In float64 and complex128 each
        step is rounded.

    Error on the CPU: at most 0.501 ULP in half types and float32; 4 in float64; 1 in complex64; 6
    in complex128. ULPs are measured at the larger term of the sum if the result is smaller.
    Subnormals may be flushed to zero.

    >>> x = jnp.array([500.0], "float16")
    >>> jaxops.addcmul(x, x, x, value=1e-3)
    Array([750.], dtype=float16)
    """
    *operands, factor = promote(*promote_numeric(input, tensor1, tensor2), value)
    return kernels.addcmul(*operands, _unrounded(value, factor))


@op(cann="addcdiv", operands=("input", "tensor1", "tensor2", "value"))
@broadcasting
def addcdiv(
    input: ArrayLike, tensor1: ArrayLike, tensor2: ArrayLike, *, value: ArrayLike = 1
) -> Array:
    """`input + value * tensor1 / tensor2`, rounded once.

    Args:
        input: The term to add to.
        tensor1: The dividend.
        tensor2: The divisor.
        value: The multiplier of the quotient. A Python scalar is not rounded to a half type first.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats. In
        float64 and complex128 each step is rounded.

    Error on the CPU: at most 0.501 ULP in half types and float32; 4 in float64; 1 in complex64; 6
    in complex128. ULPs are measured at the larger term of the sum if the result is smaller.
    Subnormals may be flushed to zero.

    >>> jaxops.addcdiv(1.0, jnp.array([1.0, 3.0]), 4.0, value=-2)
    Array([ 0.5, -0.5], dtype=float32)
    """
    *operands, factor = promote(*promote_inexact(input, tensor1, tensor2), value)
    return kernels.addcdiv(*operands, _unrounded(value, factor))


@op(cann="div_no_nan")
@broadcasting
def div_no_nan(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 / x2`, but 0 with a zero gradient where `x2` is 0.

    Args:
        x1: The dividend.
        x2: The divisor. It broadcasts with `x1`, and counts as 0 if it is flushed.

    Returns:
        The masked quotient, in the operands' promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in complex64; 4 in complex128. Real results are correctly
    rounded. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed to
    zero.

    >>> jax.grad(jaxops.div_no_nan, (0, 1))(jnp.float32(3), jnp.float32(0))
    (Array(0., dtype=float32), Array(0., dtype=float32))
    """
    return kernels.div_no_nan(*promote_inexact(x1, x2))


@op(cann="mul_no_nan")
@broadcasting
def mul_no_nan(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * x2`, but 0 where `x2` is 0, even if `x1` is infinite or NaN.

    Where `x2` is 0, the gradient is the product's if `x1` is finite, and otherwise 0.

    Args:
        x1: The factor that may be infinite or NaN.
        x2: The factor whose zeros mask the result. It broadcasts with `x1`, and counts as 0 if it
            is flushed.

    Returns:
        The masked product, in the operands' promoted dtype.

    Error on the CPU: at most 1 ULP in complex64; 3 in complex128. Real results are correctly
    rounded. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed to
    zero.

    >>> jaxops.mul_no_nan(jnp.array([jnp.inf, jnp.nan, 2.0]), jnp.array([0.0, 0.0, 3.0]))
    Array([0., 0., 6.], dtype=float32)
    """
    x, y = promote(x1, x2)
    inexact = jnp.issubdtype(x.dtype, jnp.inexact)
    return (kernels.mul_no_nan if inexact else kernels.multiply)(x, y)


@op(cann="xdivy")
@broadcasting
def xdivy(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x / y`, but 0 where `x` is 0, even if `y` is 0 or NaN.

    Where `x` is 0, the gradient is the quotient's if `y` is finite and not 0, and otherwise 0.

    Args:
        x: The dividend. It counts as 0 if it is flushed.
        y: The divisor. It broadcasts with `x`.

    Returns:
        The masked quotient, in the operands' promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in complex64; 4 in complex128. Real results are correctly
    rounded. ULPs are measured at 2**-970 if the result is smaller. Subnormals may be flushed to
    zero.

    >>> jaxops.xdivy(jnp.array([0.0, 1.0]), 0.0)
    Array([ 0., inf], dtype=float32)
    """
    return kernels.xdivy(*promote_inexact(x, y))
