"""Draws of numbers. `jaxops.random` describes the streams, and what each was checked against."""

from __future__ import annotations

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.core.registry import Conventions
from jaxops.kernels.random import distributions as kernels
from jaxops.kernels.random import hardware
from jaxops.ops.arguments import as_index, check_choice, jit, ndim_of_shape
from jaxops.ops.dispatch import op
from jaxops.ops.random.arguments import (
    FLOATS,
    STREAMS,
    Start,
    Stream,
    as_float_dtype,
    as_integer_dtype,
    as_parameter,
    as_probability,
    as_shape,
    as_start,
    by_result,
    complement,
    draw_of,
    no_operands,
    sharding_of,
    single,
    streams_alike,
)

_OF_FLOATS: dict[str, Any] = {
    "namespace": "random",
    "takes": FLOATS,
    "operands": no_operands,
    "routed": by_result(np.float32),
}


@jit("kernel", "shape", "sharding", "static")
def _draw(
    kernel: Any, start: Start, shape: Any, sharding: Any, parameters: Any, static: Any
) -> Array:
    """Without a sharding of its own, a draw takes that of a parameter with its shape."""
    whole = (sharding_of(x) for x in parameters if jnp.shape(x) == shape)
    draw = draw_of(start, shape, next(filter(None, whole), None) if sharding is None else sharding)
    return kernel(draw, *(single(x, len(shape)) for x in parameters), *static)


@op(cann="stateless_random_uniform_v2", conventions=streams_alike(low=0, high=1), **_OF_FLOATS)
def uniform(
    seed: ArrayLike,
    shape: Any = None,
    dtype: DTypeLike | None = None,
    *,
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    offset: ArrayLike = 0,
    counter: ArrayLike = 0,
    stream: Stream = "tensorflow",
    out_sharding: Any = None,
) -> Array:
    """Floats that are uniform from `low` up to `high`.

    The TensorFlow stream is that of StatelessRandomUniformV2 and V3, and of RandomUniformV2. Its
    draws are below 1, but once scaled they can round to `high`. The PyTorch stream is that of
    StatelessUniform, which gives `low` for those. DSARandomUniform has TensorFlow's draws, but
    rounds both ends and each step to `dtype`.

    Args:
        seed: The seed or key: an integer of 64 bits, or its two uint32 words from the lowest up.
        shape: The shape of the result. None is that of `low` and `high`.
        dtype: float16, bfloat16 or float32. None is float32.
        low: The lower end, which broadcasts to the result.
        high: The upper end, likewise.
        offset: As aclnn's functions take it, in the form of `seed`.
        counter: In the TensorFlow stream, an integer of 128 bits or its four words. The first
            block is `counter + offset * 2**64`.
        stream: "tensorflow", "pytorch", or "dsa" for the hardware generator of the A2 and A3.
        out_sharding: The sharding of the result. It does not change the values.

    Returns:
        The draws.

    Error: exact, with each rounding that CANN's source makes.

    >>> jaxops.random.uniform(42, 3)
    Array([0.8354591 , 0.9162973 , 0.49464953], dtype=float32)
    >>> jaxops.random.uniform(42, 3, stream="pytorch")
    Array([0.61295986, 0.01005884, 0.3984137 ], dtype=float32)
    """
    made = as_float_dtype(dtype)
    most = float(jnp.finfo(made).max)
    ends = tuple(
        as_parameter(name, end, lambda x: abs(x) <= most, f"finite in {made}")
        for name, end in (("low", low), ("high", high))
    )
    shape, start = as_shape(shape, *ends), as_start(seed, offset, counter, stream)
    if not any(isinstance(x, jax.Array) for x in ends):
        width = np.asarray(high, float) - np.asarray(low, float)
        as_parameter("high - low", width, lambda x: (x >= 0) & (x <= most), f"from 0 to {most:g}")
    kernel = hardware.uniform if stream == "dsa" else kernels.uniform
    return _draw(kernel, start, shape, out_sharding, ends, (made,))


@op(cann="stateless_random_normal_v2", conventions=streams_alike(mean=0, std=1), **_OF_FLOATS)
def normal(
    seed: ArrayLike,
    shape: Any = None,
    dtype: DTypeLike | None = None,
    *,
    mean: ArrayLike = 0.0,
    std: ArrayLike = 1.0,
    offset: ArrayLike = 0,
    counter: ArrayLike = 0,
    stream: Stream = "tensorflow",
    out_sharding: Any = None,
) -> Array:
    """Normal floats, by the Box-Muller transform.

    The TensorFlow stream is that of StatelessRandomNormalV2 and V3, and of RandomStandardNormalV2.
    It scales and shifts in `dtype`. The PyTorch stream is that of StatelessNormal, which does so in
    float32. DSARandomNormal has TensorFlow's draws, and scales and shifts them in float32.

    Args:
        seed: The seed or key: an integer of 64 bits, or its two uint32 words from the lowest up.
        shape: The shape of the result. None is that of `mean` and `std`.
        dtype: float16, bfloat16 or float32. None is float32.
        mean: The mean, which broadcasts to the result.
        std: The standard deviation, likewise.
        offset: As aclnn's functions take it, in the form of `seed`.
        counter: In the TensorFlow stream, an integer of 128 bits or its four words. The first
            block is `counter + offset * 2**64`.
        stream: "tensorflow", "pytorch", or "dsa" for the hardware generator of the A2 and A3.
        out_sharding: The sharding of the result. It does not change the values.

    Returns:
        The draws.

    Error on the CPU: at most 4 ULP in half types; 6 in float32. That is from the exact transform of
    the stream's radius and angle. ULPs are measured at `abs(mean) + abs(result - mean)`.

    >>> jaxops.random.normal(42, 3, "bfloat16", std=0.02)
    Array([-0.00601196, 0.010376, -0.00314331], dtype=bfloat16)
    """
    moments = (
        as_parameter("mean", mean),
        as_parameter("std", std, lambda x: (x >= 0) & (x < np.inf), "finite, and 0 or more"),
    )
    shape, start = as_shape(shape, *moments), as_start(seed, offset, counter, stream)
    kernel = hardware.normal if stream == "dsa" else kernels.normal
    return _draw(kernel, start, shape, out_sharding, moments, (as_float_dtype(dtype),))


@op(cann="stateless_truncated_normal_v2", **_OF_FLOATS)
def truncated_normal(
    seed: ArrayLike,
    shape: Any = (),
    dtype: DTypeLike | None = None,
    *,
    offset: ArrayLike = 0,
    counter: ArrayLike = 0,
    out_sharding: Any = None,
) -> Array:
    """Standard normal floats, drawn again until they are between -2 and 2.

    It has the TensorFlow stream of StatelessTruncatedNormalV2 and TruncatedNormalV2.

    Args:
        seed: The seed or key: an integer of 64 bits, or its two uint32 words from the lowest up.
        shape: The shape of the result.
        dtype: float16, bfloat16 or float32. None is float32.
        offset: The upper half of the counter, in the form of `seed`.
        counter: An integer of 128 bits or its four words. The first block is
            `counter + offset * 2**64`.
        out_sharding: The sharding of the result. It does not change the values.

    Returns:
        The draws. A half type can round one to -2 or 2.

    Error on the CPU: at most 1 ULP in half types; 4 in float32. That is from the exact transform of
    the stream's radius and angle.

    >>> jaxops.random.truncated_normal(42, 3, "float16")
    Array([-0.301 ,  0.5186, -0.157 ], dtype=float16)
    """
    start, made = as_start(seed, offset, counter, "tensorflow"), as_float_dtype(dtype)
    return _draw(kernels.truncated_normal, start, as_shape(shape), out_sharding, (), (made,))


@op(cann="stateless_exponential", **_OF_FLOATS)
def exponential(
    seed: ArrayLike,
    shape: Any = None,
    dtype: DTypeLike | None = None,
    *,
    rate: ArrayLike = 1.0,
    offset: ArrayLike = 0,
    out_sharding: Any = None,
) -> Array:
    """Exponential floats, whose mean is `1 / rate`.

    It has the PyTorch stream of StatelessExponential and SimThreadExponential.

    Args:
        seed: An integer of 64 bits, or its two uint32 words from the lowest up.
        shape: The shape of the result. None is that of `rate`.
        dtype: float16, bfloat16 or float32. None is float32.
        rate: CANN's `lambd`, which is positive and broadcasts to the result.
        offset: A multiple of 4, in the form of `seed`.
        out_sharding: The sharding of the result. It does not change the values.

    Returns:
        The draws.

    Error on the CPU: at most 1 ULP in half types; 3 in float32. That is from the exact transform of
    the stream's uniform floats.

    >>> jaxops.random.exponential(42, 3, "float16", rate=2)
    Array([0.2448, 2.299 , 0.4602], dtype=float16)
    """
    rates = (as_parameter("rate", rate, lambda x: x > 0, "positive"),)
    shape, start = as_shape(shape, *rates), as_start(seed, offset)
    return _draw(kernels.exponential, start, shape, out_sharding, rates, (as_float_dtype(dtype),))


@op(
    cann="stateless_bernoulli",
    namespace="random",
    takes=FLOATS,
    operands=lambda seed, p=0.5, *_, **__: [float(p) if isinstance(p, int) else p],
    routed=lambda dtype, rank, given: (dtype, max(rank, ndim_of_shape(given.get("shape")))),
    conventions=Conventions(("pytorch", "dsa"), "stream"),
)
def bernoulli(
    seed: ArrayLike,
    p: ArrayLike = 0.5,
    shape: Any = None,
    *,
    offset: ArrayLike = 0,
    stream: Literal["pytorch", "dsa"] = "pytorch",
    out_sharding: Any = None,
) -> Array:
    """Bools that are true with the probability `p`.

    The PyTorch stream is that of StatelessBernoulli. The A2 and A3 draw a mask with DSAGenBitMask,
    but only for a single `p`: their kernel for an array is not published.

    Args:
        seed: An integer of 64 bits, or its two uint32 words from the lowest up.
        p: The probability, which is read as a float32 and broadcasts to the result.
        shape: The shape of the result. None is that of `p`.
        offset: In the form of `seed`. In the PyTorch stream it is a multiple of 4.
        stream: "pytorch", or "dsa" for the hardware generator of the A2 and A3.
        out_sharding: The sharding of the result. It does not change the values.

    Returns:
        The draws.

    Error: exact.

    >>> jaxops.random.bernoulli(42, 0.7, 4)
    Array([ True,  True,  True,  True], dtype=bool)
    """
    check_choice("stream", stream, "pytorch", "dsa")
    start = as_start(seed, offset, 0, stream)
    p = as_probability("p", p)
    if stream == "pytorch":
        return _draw(kernels.bernoulli, start, as_shape(shape, p), out_sharding, (p,), ())
    if jnp.ndim(p):
        raise ValueError(
            f"p has the shape {jnp.shape(p)}, and the A2's kernel for an array is not published. "
            "Give one number and a shape."
        )
    return _draw(hardware.bernoulli, start, as_shape(shape, p), out_sharding, (complement(p),), ())


@op(
    cann="random_uniform_int_v2",
    namespace="random",
    takes=dtypes.INTEGERS,
    operands=no_operands,
    routed=by_result(np.int32),
    conventions=Conventions(STREAMS, "stream"),
)
def integers(
    seed: ArrayLike,
    shape: Any = (),
    dtype: DTypeLike | None = None,
    *,
    low: int = 0,
    high: int,
    offset: ArrayLike = 0,
    counter: ArrayLike = 0,
    stream: Stream = "tensorflow",
    out_sharding: Any = None,
) -> Array:
    """Integers from `low` to below `high`, as remainders of random words.

    The TensorFlow stream is that of RandomUniformIntV2, which takes two words for a 64-bit dtype
    and else one. The PyTorch stream is that of StatelessRandom, which takes two for a range of
    2**28 or more. One word favours the lower part of a range that is not far below 2**32.

    The stream "dsa" is aclnnInplaceRandom's, which truncates a uniform float32 toward zero instead.
    So it has at most 2**23 values, hardly ever gives a negative `low`, and can give `high`. Bounds
    that float32 does not hold are refused, since values would then fall outside them.

    Args:
        seed: The seed or key: an integer of 64 bits, or its two uint32 words from the lowest up.
        shape: The shape of the result.
        dtype: An integer dtype. None is int32. With x64 off, int64 gives its own stream as int32.
        low: The least value. It is static under `jit`.
        high: One more than the greatest, likewise.
        offset: As aclnn's functions take it, in the form of `seed`.
        counter: In the TensorFlow stream, an integer of 128 bits or its four words. The first
            block is `counter + offset * 2**64`.
        stream: "tensorflow", "pytorch", or "dsa" for the hardware generator of the A2 and A3.
        out_sharding: The sharding of the result. It does not change the values.

    Returns:
        The draws.

    Error: exact.

    >>> jaxops.random.integers(42, 5, low=1, high=7)
    Array([6, 2, 4, 2, 4], dtype=int32)
    """
    low, high = as_index("low", low), as_index("high", high)
    if low >= high:
        raise ValueError(f"no integer is from {low} to below {high}. Give a `high` above `low`.")
    asked = jnp.dtype(np.int32 if dtype is None else dtype)
    static = (low, high - low, asked.itemsize, as_integer_dtype(asked, low, high - 1))
    start = as_start(seed, offset, counter, stream)
    if stream == "dsa":
        _check_single(low=low, high=high)
    kernel = hardware.integers if stream == "dsa" else kernels.integers
    return _draw(kernel, start, as_shape(shape), out_sharding, (), static)


def _check_single(**bounds: int) -> None:
    for name, bound in bounds.items():
        if (held := int(np.float32(bound))) != bound:
            raise ValueError(
                f"the stream 'dsa' computes in float32, which rounds {name}={bound} to {held}. "
                "Give bounds that float32 holds, or draw from 0 and add `low` afterwards."
            )
