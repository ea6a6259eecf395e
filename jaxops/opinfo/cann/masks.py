"""Samples and references of CANN's operators on masks."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.opinfo import streams
from jaxops.opinfo.info import OpInfo


def _gen_mask(shape: Any, prob: Any, seed: int, offset: int = 0, counter: int = 0) -> np.ndarray:
    words = streams.rounds(math.prod(shape), seed, offset, counter, "tensorflow")
    return streams.packed(streams.unit(streams.dealt(words, shape)) < np.float32(prob))


def _hardware_mask(shape: Any, dropout: Any, seed: int, offset: int = 0) -> np.ndarray:
    return streams.packed(streams.hardware_flags(math.prod(shape), dropout, seed, offset))


def do_mask(x: np.ndarray, mask: np.ndarray, keep_prob: Any) -> np.ndarray:
    if mask.dtype == np.uint8:
        mask = np.unpackbits(mask, count=x.size, bitorder="little").reshape(x.shape)
    work = np.promote_types(x.dtype, np.float32).type
    keep = work(x.dtype.type(keep_prob) if type(keep_prob) is float else keep_prob)
    return np.where(mask, x.astype(work) * (1 / keep), 0).astype(x.dtype)


def _choice(x: np.ndarray, count: int, seed: int, offset: int = 0) -> tuple[Any, Any]:
    if not x.ndim:
        raise ValueError("a scalar has no coordinates")
    rows = np.argwhere(x)[:count].astype(np.int32)
    words = streams.rounds(count, seed, offset, 0, "tensorflow").ravel().tolist()
    for i in range(len(rows) - 1, 0, -1):
        rows[[i, words[i] % i]] = rows[[words[i] % i, i]]
    return np.pad(rows, ((0, count - len(rows)), (0, 0))), np.arange(count) < len(rows)


def _some_bits(size: Any) -> Any:
    """A mask for this many elements, which may be a symbolic size."""
    arange: Any = np.arange if isinstance(size, int) else jnp.arange
    return (arange((size + 127) // 128 * 16) * 37 + 91).astype(np.uint8)


INFOS = [
    OpInfo(
        "cann.stateless_drop_out_gen_mask",
        reference=_gen_mask,
        result=lambda _: np.dtype(np.uint8),
        examples=(lambda f, x: f(x.shape, x.dtype.type(0.7), 42, offset=8),),
        elementwise=False,
    ),
    OpInfo(
        "cann.dsa_gen_bit_mask",
        reference=_hardware_mask,
        result=lambda _: np.dtype(np.uint8),
        examples=(lambda f, x: f(x.shape, x.dtype.type(0.3), 42, offset=8),),
        elementwise=False,
    ),
    OpInfo(
        "cann.drop_out_do_mask",
        reference=do_mask,
        flushes=True,
        examples=(lambda f, x: f(x, _some_bits(x.size), 0.7), lambda f, x: f(x, x > 1, 0.7)),
        elementwise=False,
    ),
    OpInfo(
        "cann.stateless_random_choice_with_mask",
        reference=_choice,
        result=lambda _: np.dtype(np.int32),
        examples=(lambda f, x: f(x, 9, 42, 5)[0], lambda f, x: f(x, 9, 42, 5)[1]),
        elementwise=False,
    ),
]
