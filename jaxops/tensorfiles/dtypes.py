"""The dtypes that can be compared, and how users spell them."""

import functools
import math
import re
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.core import dtypes
from jaxops.policy import names

# Cached, since these are asked several times for each of thousands of leaves.


@functools.lru_cache(maxsize=128)
def is_comparable(dtype: np.dtype) -> bool:
    kind = dtype.kind not in "mM" and dtypes.kind(native(dtype))
    return bool(kind) and dtype.itemsize <= (16 if kind == "complex" else 8)


@functools.lru_cache(maxsize=128)
def is_inexact(dtype: np.dtype) -> bool:
    return dtypes.kind(dtype) in ("floating", "complex")


@functools.lru_cache(maxsize=128)
def name_of(dtype: np.dtype) -> str:
    return dtype.name


def native(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def spelt_out(text: str) -> str:
    """With `float16` for a leading `fp16`, `bfloat16` for `BF16`, and so on."""
    return re.sub(r"(?i)^\s*fp(?=\d)", "float", re.sub(r"(?i)^\s*bf(?=\d)", "bfloat", text))


def dtype_of(given: Any) -> np.dtype:
    """NumPy's reading, and also `fp16`, `BF16`, `torch.float32` and Ascend C's `int32_t`."""
    spelling = str(given).removeprefix("torch.").removesuffix("_t")
    for candidate in (given, spelling, spelt_out(spelling.lower())):
        try:
            if is_comparable(dtype := jnp.dtype(candidate)):
                return dtype
        except (TypeError, ValueError, SyntaxError):
            continue
    known = (*dtypes.ALL, "float8_e4m3fn", "float8_e5m2")
    raise ValueError(names.unknown("dtype", str(given), known))


def unpacked_float4(packed: np.ndarray) -> np.ndarray:
    """Two values from each byte of the last axis, the low half first, as PyTorch packs them."""
    halves = np.stack([packed & 15, packed >> 4], axis=-1)
    shape = *packed.shape[:-1], math.prod(packed.shape[-1:]) * 2
    return halves.reshape(shape).view(jnp.float4_e2m1fn)
