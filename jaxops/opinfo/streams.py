"""CANN's random streams in NumPy. They follow each thread to its elements, as a chip does."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

_WORD = 2**32 - 1


def blocks(key: int, start: int, steps: Any, threads: Any = 0) -> np.ndarray:
    """Philox4x32-10 of the counters `start + steps + threads * 2**64`, along a new last axis."""
    steps, threads = np.broadcast_arrays(np.uint64(steps), np.uint64(threads))
    low = steps.ravel() + np.uint64(start % 2**64)
    high = threads.ravel() + np.uint64(start // 2**64 % 2**64) + (low < steps.ravel())
    x = [low & _WORD, low >> 32, high & _WORD, high >> 32]
    for turn in range(10):
        p, q = x[0] * np.uint64(0xD2511F53), x[2] * np.uint64(0xCD9E8D57)
        k0, k1 = key + turn * 0x9E3779B9 & _WORD, (key >> 32) + turn * 0xBB67AE85 & _WORD
        x = [q >> 32 ^ x[1] ^ k0, q & _WORD, p >> 32 ^ x[3] ^ k1, p & _WORD]
    return np.stack(x, -1).reshape(*steps.shape, 4)


def thread_count(size: int) -> int:
    return 256 * min(max(-(-size // 256), 1), 624)


def rounds(size: int, seed: int, offset: int, counter: int, stream: str, lanes: int = 4) -> Any:
    """Enough blocks for `size` elements, as rounds of threads. Only PyTorch's has several."""
    if stream != "pytorch":
        return blocks(seed, counter + (offset << 64), np.arange(size // lanes + 1)[:, None])
    threads = thread_count(size)
    steps = np.arange(size // (lanes * threads) + 1)
    return blocks(seed, offset // 4, steps[:, None], np.arange(threads))


def dealt(values: np.ndarray, shape: Any) -> np.ndarray:
    """In each round all threads write their first value, then their second, and so on."""
    return values.swapaxes(1, 2).ravel()[: math.prod(shape)].reshape(shape)


def vectors(shape: Any, seed: int, offset: int, threads: int, length: int) -> np.ndarray:
    """The words, where each thread writes `length` neighbours in a round."""
    size, each = math.prod(shape), -(-length // 4)
    steps = np.arange((size // (threads * length) + 1) * each).reshape(-1, 1, each)
    words = blocks(seed, offset // 4, steps, np.arange(threads)[:, None])
    return words.reshape(-1, 4 * each)[:, :length].ravel()[:size].reshape(shape)


def subsequence(seed: int, offset: int, thread: int) -> Iterator[int]:
    for step in itertools.count():
        yield from blocks(seed, offset // 4, step, thread).tolist()


def unit(words: np.ndarray) -> np.ndarray:
    """As cuRAND makes it."""
    return words.astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)


def mantissa(words: np.ndarray, dtype: Any) -> np.ndarray:
    """As TensorFlow makes it: the low bits under the exponent of 1, less 1."""
    one = np.ones((), dtype)
    bits = one.view(f"u{one.itemsize}")
    return (words.astype(bits.dtype) & (bits - 1) & ~bits | bits).view(dtype) - one


def hardware_flags(size: int, dropout: Any, seed: int, offset: int = 0) -> np.ndarray:
    """Which elements the hardware generator keeps, drawn up to a multiple of 128."""
    dropout, size = np.asarray(dropout), size + -size % 128
    dropout = dropout if dropout.itemsize == 2 else dropout.astype(np.float32)
    words = dealt(rounds(size, seed, offset, 0, "dsa"), (size,))
    return mantissa(words, dropout.dtype) >= dropout


def normals(words: np.ndarray, stream: str) -> np.ndarray:
    """Each block's four, in float64 from the float32 radius and angle."""
    u = unit(words) if stream == "pytorch" else mantissa(words, np.float32)
    first = u[..., ::2] if stream == "pytorch" else np.maximum(u[..., ::2], np.float32(1e-7))
    radius = np.sqrt(-2 * np.log(first.astype(float)))
    angle = (u[..., 1::2] * np.float32(2 * np.pi)).astype(float)
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], -1).reshape(words.shape)


def packed(flags: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(flags.ravel(), (0, -flags.size % 128)), bitorder="little")
