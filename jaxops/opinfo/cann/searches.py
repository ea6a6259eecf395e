"""Samples and references of CANN's ops that find, select and reorder elements, or pack flags."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.opinfo.info import TIES, OpInfo
from jaxops.opinfo.inputs import Input
from jaxops.opinfo.reductions.sorting import argsort
from jaxops.opinfo.references import Reference, as_float64


def _with_value(name: str, position: Reference) -> OpInfo:
    def reference(x: Any, dimension: int, keep_dims: bool = False, indice_dtype: Any = "i4") -> Any:
        index = position(as_float64(x), dimension, keepdims=True)
        found = index.astype(indice_dtype), np.take_along_axis(x, index, dimension)
        return tuple(y if keep_dims else y.squeeze(dimension) for y in found)

    examples = (lambda f, x: f(x, -1)[1], lambda f, x: f(x, 0, keep_dims=True)[0])
    return OpInfo(f"cann.{name}", reference=reference, examples=examples, elementwise=False)


def sort_with_index(x: np.ndarray, index: np.ndarray, axis: int = -1, **keywords: Any) -> Any:
    order = argsort(x, axis, **keywords)
    return np.take_along_axis(x, order, axis), np.take_along_axis(index, order, axis)


def adjacent_difference(x: np.ndarray, y_dtype: Any = "int32") -> np.ndarray:
    flat, changes = as_float64(x).ravel(), np.zeros(x.size, y_dtype)
    changes[1:] = flat[1:] != flat[:-1]
    return changes.reshape(x.shape)


def masked_select_v3(x: np.ndarray, mask: Any, size: Any = None, fill_value: Any = 0) -> np.ndarray:
    x, mask = np.broadcast_arrays(x, mask)
    return np.append(x[mask], np.full(size or 0, fill_value, x.dtype))[:size]


def compare_and_bit_pack(x: np.ndarray, threshold: Any) -> np.ndarray:
    if x.shape[-1] % 8:
        raise ValueError("the last axis is no multiple of 8")
    return np.packbits(as_float64(x) > as_float64(np.asarray(threshold)), -1)


def sign_bits_pack(x: np.ndarray, size: int, packing: str = "negative_msb") -> np.ndarray:
    flags = ~(as_float64(x) < 0)
    if packing == "negative_msb":
        return (~np.packbits(flags)).reshape(size, -1)
    return np.packbits(flags, bitorder="little").reshape(size, -1)


def sign_bits_unpack(x: np.ndarray, size: int, dtype: Any) -> np.ndarray:
    return (
        (2.0 * np.unpackbits(x, bitorder="little") - 1).astype(jnp.dtype(dtype)).reshape(size, -1)
    )


def _in_eights(x: np.ndarray) -> np.ndarray:
    x = np.atleast_1d(x)
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 8)], "wrap")


def giving(dtype: Any) -> Reference:
    return lambda _: np.dtype(dtype)


def labels(x: Any) -> Any:
    """Small integers that rise with `x`, which may be traced or not finite."""
    return sum((x > step).astype(np.int32) for step in (0.5, 2.5, 4.5, 6.5))


INFOS = [
    _with_value("arg_max_with_value", np.argmax),
    _with_value("arg_min_with_value", np.argmin),
    OpInfo(
        "cann.sort_with_index",
        reference=sort_with_index,
        freedom=TIES,
        inputs=(Input(), Input(0, 9)),
        examples=(
            lambda f, x, y: f(x, labels(y))[0],
            lambda f, x, y: f(x, labels(y), descending=True)[1],
        ),
        elementwise=False,
    ),
    OpInfo(
        "cann.adjacent_difference",
        reference=adjacent_difference,
        result=giving(np.int32),
        inputs=(Input(0, 3, lambda x: np.where(abs(x) >= 1, np.trunc(x), x).astype(x.dtype)),),
        elementwise=False,
    ),
    OpInfo(
        "cann.masked_select_v3",
        reference=masked_select_v3,
        inputs=(Input(), Input(-1, 2)),
        examples=(lambda f, x, y: f(x, y > 0.75, size=12, fill_value=1),),
        elementwise=False,
    ),
    OpInfo(
        "cann.compare_and_bit_pack",
        reference=compare_and_bit_pack,
        result=giving(np.uint8),
        inputs=(Input(prepare=_in_eights),),
        examples=(lambda f, x: f(x, 0),),
        elementwise=False,
    ),
    OpInfo(
        "cann.sign_bits_pack",
        reference=sign_bits_pack,
        result=giving(np.uint8),
        inputs=(Input(prepare=np.ravel),),
        examples=(lambda f, x: f(x, 1), lambda f, x: f(x, 1, packing="nonnegative_lsb")),
        elementwise=False,
    ),
    OpInfo(
        "cann.sign_bits_unpack",
        reference=sign_bits_unpack,
        result=giving(np.float32),
        inputs=(Input(0, 255, np.ravel),),
        examples=(lambda f, x: f(x, 2, "float32"),),
        elementwise=False,
    ),
]
