"""Samples, references and bounds of the ops of `jaxops.random`."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.opinfo import streams
from jaxops.opinfo.cann.masks import do_mask
from jaxops.opinfo.info import OpInfo, Ulp, boolean
from jaxops.opinfo.inputs import Input
from jaxops.opinfo.streams import dealt, unit

SEED = 0x9E37_79B9_7F4A_7C15


def _blocks(
    seed: int,
    shape: Any,
    offset: int = 0,
    counter: int = 0,
    stream: str = "tensorflow",
    lanes: int = 4,
) -> np.ndarray:
    return streams.rounds(math.prod(shape), seed, offset, counter, stream, lanes)


def _uniform(
    seed: int, shape: Any, dtype: Any = "float32", low: Any = 0, high: Any = 1, **start: Any
) -> np.ndarray:
    words, dtype = dealt(_blocks(seed, shape, **start), shape), jnp.dtype(dtype)
    low, high = np.float32(low), np.float32(high)
    if start.get("stream") == "pytorch":
        low, high = low.astype(dtype), high.astype(dtype)
        value = (unit(words) * np.float32(high - low) + np.float32(low)).astype(dtype)
        return np.where(value == high, low, value)
    if start.get("stream") == "dsa":
        low, high = low.astype(dtype), high.astype(dtype)
        return streams.mantissa(words, dtype) * (high - low) + low
    work: Any = np.float16 if dtype == np.float16 else np.float32
    return (streams.mantissa(words, dtype).astype(work) * work(high - low) + work(low)).astype(
        dtype
    )


def _normal(
    seed: int, shape: Any, dtype: Any = None, mean: Any = 0, std: Any = 1, **start: Any
) -> np.ndarray:
    z = streams.normals(_blocks(seed, shape, **start), start.get("stream", "tensorflow"))
    return dealt(z, shape) * np.float32(std) + np.float32(mean)


def _normal_scale(*args: Any, mean: Any = 0, **keywords: Any) -> np.ndarray:
    return abs(mean) + abs(_normal(*args, **keywords))


def _truncated_normal(
    seed: int, shape: Any, dtype: Any = None, offset: int = 0, counter: int = 0
) -> np.ndarray:
    size = math.prod(shape)
    steps = 256 * np.arange(size // 4 + 1)[:, None] + np.arange(6)
    z = streams.normals(streams.blocks(seed, counter + (offset << 64), steps), "tensorflow")
    z = z.reshape(len(z), -1)
    first = np.argsort(abs(z) >= 2, stable=True)[:, :4]
    return np.take_along_axis(z, first, 1).ravel()[:size].reshape(shape)


def _logarithms(seed: int, shape: Any, offset: int) -> np.ndarray:
    u = dealt(unit(_blocks(seed, shape, offset, stream="pytorch")), shape).astype(float)
    return np.where(u >= 1 - 2.0**-24, -(2.0**-24), np.log(u))


def _exponential(seed: int, shape: Any, dtype: Any = None, rate: Any = 1, offset: int = 0) -> Any:
    return -_logarithms(seed, shape, offset) / np.float32(rate)


def _bernoulli(
    seed: int, p: Any = 0.5, shape: Any = None, offset: int = 0, stream: str = "pytorch"
) -> np.ndarray:
    shape = np.shape(p) if shape is None else shape
    if stream == "dsa":
        flags = streams.hardware_flags(math.prod(shape), 1 - float(p), seed, offset)
        return flags[: math.prod(shape)].reshape(shape)
    threads = 512 * max(-(-math.prod(shape) // 2048), 1)
    return unit(streams.vectors(shape, seed, offset, threads, 4)) <= np.float32(p)


def _integers(
    seed: int, shape: Any, dtype: Any = "int32", *, low: int = 0, high: int, **start: Any
) -> np.ndarray:
    if start.get("stream") == "dsa":
        value = _uniform(seed, shape, **start) * np.float32(high - low) + np.float32(low)
        return np.trunc(value).astype(np.int64).astype(dtype)
    pytorch = start.get("stream") == "pytorch"
    wide = high - low >= 2**28 if pytorch else np.dtype(dtype).itemsize == 8
    words = _blocks(seed, shape, lanes=2 if wide else 4, **start).astype(object)
    if wide:
        first, second = words[..., ::2], words[..., 1::2]
        words = first << 32 | second if pytorch else second << 32 | first
    return dealt(words % (high - low) + low, shape).astype(dtype)


def _permutation(seed: int, n: int, dtype: Any = "int32", offset: int = 0) -> np.ndarray:
    bits = math.ceil(math.log2(n - (6 * n**2 + 1) / (12 * math.log(0.9))))
    limit = 2 ** (31 if bits <= 32 else 63)
    start = (offset + limit) % (2 * limit) - limit  # as the kernel's signed integer holds it
    keys = _integers(
        seed, (n,), "int64", low=-limit, high=limit - 1, offset=start % 2**64, stream="pytorch"
    )
    keys = keys if bits == 32 else keys % 2**bits
    order, after = np.argsort(keys, stable=True), n // (2 * streams.thread_count(n)) + 1
    lengths = np.unique(keys, return_counts=True)[1]
    for end, length in zip(lengths.cumsum()[lengths > 1], lengths[lengths > 1], strict=True):
        run = order[end - length : end]
        words = streams.subsequence(seed, offset + 4 * after, end - length)
        for j in range(length - 1, 0, -1):
            other = next(words) % (j + 1)
            run[[j, other]] = run[[other, j]]
    return order.astype(dtype)


def _multinomial(
    seed: int, weights: np.ndarray, num_samples: int, replacement: bool = False, offset: int = 0
) -> np.ndarray:
    def rounded(x: Any) -> np.ndarray:
        return x.astype(weights.dtype).astype(float)

    wide = weights.astype(float)
    if weights.shape[-1] < (1 if replacement else num_samples):
        raise ValueError("there are too few categories")
    if not replacement or num_samples == 1:
        times = rounded(-_logarithms(seed, weights.shape, offset).astype(np.float32))
        order = np.argsort(-rounded(wide / times), stable=True)
        return order[..., :num_samples].astype(np.int32)
    cumulative = rounded(rounded(wide / rounded(wide.sum(-1, keepdims=True))).cumsum(-1))
    found = np.empty((*weights.shape[:-1], num_samples), np.int32)
    for row, at in enumerate(np.ndindex(weights.shape[:-1])):
        threads = row * -(-num_samples // 128) * 128 + np.arange(num_samples)
        u = rounded(unit(streams.blocks(seed, offset // 4, 0, threads)[:, 0]))
        reached = np.minimum(np.searchsorted(cumulative[at], u), weights.shape[-1] - 1)
        found[at] = np.searchsorted(cumulative[at], cumulative[at][reached])
    return found


def _hardware_dropout(seed: int, x: np.ndarray, p: float, offset: int) -> tuple[Any, Any]:
    flags = streams.hardware_flags(x.size, float(p), seed, offset)
    kept = flags[: x.size].reshape(x.shape)
    if x.dtype == np.float16:
        return np.where(kept, x * (1 / np.float16(1 - p)), 0), streams.packed(flags)
    return do_mask(x, kept, 1 - p), streams.packed(flags)


def _dropout(seed: int, x: np.ndarray, p: float, return_mask: bool = False, **start: Any) -> Any:
    if start.get("stream") == "dsa":
        both = _hardware_dropout(seed, x, p, start.get("offset", 0))
        return both if return_mask else both[0]
    pytorch, length = start.get("stream") == "pytorch", math.gcd(x.size, 16 // x.itemsize)
    if pytorch and length > 1:
        threads = streams.thread_count(x.size)
        words = streams.vectors(x.shape, seed, start.get("offset", 0), threads, length)
    else:
        words = dealt(_blocks(seed, x.shape, **start), x.shape)
    flags, work = unit(words) < np.float32(1 - p), np.promote_types(x.dtype, np.float32).type
    if pytorch:
        result = (x.astype(work) * flags.astype(work) * (1 / work(1 - p))).astype(x.dtype)
    else:
        result = do_mask(x, flags, 1 - p)
    return (result, streams.packed(flags)) if return_mask else result


def _between(low: float, high: float) -> Input:
    def clipped(x: np.ndarray) -> np.ndarray:
        return np.asarray(np.fmax(np.fmin(x.astype(float), high), low)).astype(x.dtype)

    return Input(low, high, clipped, special=False)


def _in_shape(**keywords: Any) -> Any:
    """A draw with the operand's shape and dtype."""
    return lambda f, x: f(SEED, x.shape, x.dtype, **keywords)


def _bounds(half: float, single: float) -> dict[str, float]:
    return {"float16": half, "bfloat16": half, "float32": single}


INFOS = [
    OpInfo(
        "random.uniform",
        reference=_uniform,
        examples=(
            _in_shape(),
            _in_shape(low=-0.3, high=7.1, offset=8, stream="pytorch"),
            _in_shape(low=-0.3, high=7.1, offset=8, stream="dsa"),
        ),
        elementwise=False,
    ),
    OpInfo(
        "random.normal",
        reference=_normal,
        measure=Ulp(scale=_normal_scale),
        bounds=_bounds(4, 6),
        examples=(_in_shape(), _in_shape(mean=0.3, std=1.7, offset=8, stream="pytorch")),
        elementwise=False,
    ),
    OpInfo(
        "random.truncated_normal",
        reference=_truncated_normal,
        bounds=_bounds(1, 4),
        examples=(_in_shape(),),
        elementwise=False,
    ),
    OpInfo(
        "random.exponential",
        reference=_exponential,
        bounds=_bounds(1, 3),
        examples=(_in_shape(rate=1.5),),
        elementwise=False,
    ),
    OpInfo(
        "random.bernoulli",
        reference=_bernoulli,
        result=boolean,
        inputs=(_between(0, 1),),
        examples=(lambda f, p: f(SEED, p),),
        elementwise=False,
    ),
    OpInfo(
        "random.integers",
        reference=_integers,
        examples=(
            _in_shape(low=3, high=100),
            _in_shape(low=3, high=100, stream="dsa"),
            lambda f, x: f(SEED, x.shape, low=-5, high=10**9, offset=8, stream="pytorch"),
        ),
        elementwise=False,
    ),
    OpInfo(
        "random.permutation",
        reference=_permutation,
        examples=(lambda f, x: f(SEED, 100, x.dtype),),
        elementwise=False,
    ),
    OpInfo(
        "random.multinomial",
        reference=_multinomial,
        result=lambda _: np.dtype(np.int32),
        inputs=(_between(0.125, 8),),
        examples=(lambda f, w: f(SEED, w, 5, True), lambda f, w: f(SEED, w, 2, offset=8)),
        elementwise=False,
    ),
    OpInfo(
        "random.dropout",
        reference=_dropout,
        flushes=True,
        examples=(
            lambda f, x: f(SEED, x, 0.3),
            lambda f, x: f(SEED, x, 0.3, offset=8, stream="pytorch"),
            lambda f, x: f(SEED, x, 0.3, offset=8, stream="dsa"),
        ),
        elementwise=False,
    ),
]
