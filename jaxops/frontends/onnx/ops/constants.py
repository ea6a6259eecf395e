"""Ops that make an array out of shapes and attributes. Most of them are known on the host."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core import dtypes
from jaxops.frontends.onnx.loading import ELEMENT_TYPES
from jaxops.frontends.onnx.ops.table import Ints, movement, scalar, vector
from jaxops.frontends.onnx.values import LARGEST_ON_HOST, DataDependentError


@movement("Constant", compiles=False)
def constant(
    *,
    value: Any = None,
    sparse_value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> np.ndarray:
    typed = [(value, None), (sparse_value, None), (value_float, "float32")]
    typed += [(value_floats, "float32"), (value_int, "int64"), (value_ints, "int64")]
    given = [np.asarray(x, dtype) for x, dtype in typed if x is not None]
    if len(given) != 1:
        raise ValueError(f"the model is damaged: a Constant node has {len(given)} values.")
    return given[0]


@movement("Shape", compiles=False)
def shape(x: Any, *, start: int = 0, end: int | None = None) -> np.ndarray:
    sizes = x.shape[start:end]
    if any(map(jax.export.is_symbolic_dim, sizes)):
        raise DataDependentError(f"it needs numbers for the symbolic sizes {sizes}.")
    return np.array(sizes, np.int64)


@movement("Size", compiles=False)
def size(x: Any) -> np.ndarray:
    return np.array(shape(x).prod())


@movement("ConstantOfShape", static=(0,), compiles=False)
def constant_of_shape(shape: Ints, *, value: Any = None) -> Any:
    fill = np.zeros((), np.float32) if value is None else value.reshape(())
    with jax.enable_x64(dtypes.is_wide(fill.dtype)):
        library: Any = np if math.prod(vector(shape)) <= LARGEST_ON_HOST else jnp
        return library.full(vector(shape), fill)


@movement("EyeLike", compiles=False)
def eye_like(x: Any, *, k: int, dtype: int | None = None) -> np.ndarray:
    rows, columns = x.shape
    return np.eye(rows, columns, k, ELEMENT_TYPES[dtype] if dtype else x.dtype)


@movement("Range", static=(0, 1, 2), compiles=False)
def arange(start: Any, limit: Any, delta: Any) -> np.ndarray:
    start, limit, delta = map(scalar, (start, limit, delta))
    if delta == 0:
        raise ValueError("its step is zero.")
    if isinstance(start, int):
        return np.fromiter(range(start, limit, delta), np.int64)
    return start + np.arange(max(math.ceil((limit - start) / delta), 0)) * delta
