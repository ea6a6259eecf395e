"""Checks the arguments of a call against what the graph declares."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxops.core import compat, dtypes
from jaxops.frontends.onnx import values
from jaxops.frontends.onnx.loading import ELEMENT_TYPES

# What JAX makes of 64-bit integers without x64.
_STANDS_FOR = {"int32": "int64", "uint32": "uint64"}


class Declared(NamedTuple):
    """The type of an input. A dynamic axis has its name for a size, and None is unknown."""

    dtype: np.dtype | None
    shape: tuple[int | str, ...] | None


def declared(type_proto: Any) -> Declared:
    tensor = type_proto.tensor_type
    shape = tuple(
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param or "?"
        for axis in tensor.shape.dim
    )
    dtype = np.dtype(ELEMENT_TYPES[tensor.elem_type]) if tensor.elem_type else None
    return Declared(dtype, shape if tensor.HasField("shape") else None)


def bind(
    names: Sequence[str], optional: Collection[str], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments by name. An input that has an initializer may be given, by name only."""
    given = dict(zip(names, args, strict=False))
    faults = [f"got {len(args)} arguments"] * (len(args) > len(names))
    faults += [f"has no input {k!r}" for k in kwargs if k not in optional]
    faults += [f"got {k!r} twice" for k in kwargs if k in given]
    faults += [f"is missing {k!r}" for k in names if k not in given and k not in kwargs]
    if faults:
        advice = ": pass a dictionary as `**inputs`" * any(isinstance(x, Mapping) for x in args)
        raise TypeError(
            f"the model takes the inputs {list(names)}, but {' and '.join(faults)}{advice}."
        )
    return given | dict(kwargs)


def of_graph(graph: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a `GraphProto` by name, checked. A `ShapeDtypeStruct` may stand for one."""
    held = {x.name for x in graph.initializer}
    types = {x.name: declared(x.type) for x in graph.input if x.name not in held}
    given = bind(list(types), types, args, kwargs)
    for name, x in given.items():
        check = functools.partial(as_input, name, expected=types[name])
        if isinstance(x, jax.ShapeDtypeStruct):
            with jax.enable_x64(True):
                jax.eval_shape(check, x)
        else:
            given[name] = check(x)
    return given


def as_input(name: str, x: Any, expected: Declared) -> Any:
    subject = f"the input {name!r}"
    if not isinstance(x, jax.Array):
        x = _from_host(subject, x, expected.dtype)
    dtype = x.dtype if expected.dtype is None else expected.dtype
    if x.dtype != dtype and _STANDS_FOR.get(x.dtype.name) != dtype.name:
        raise _wrong_type(subject, x.dtype, dtype)
    _check_shape(subject, x.shape, expected.shape)
    x = values.convert(x, dtype)
    if isinstance(x, np.ndarray):
        # Integers that a traced function closes over may be sizes.
        is_constant = compat.tracing() and not values.is_float(dtype)
        return values.constant(x) if is_constant else values.on_device(x)
    return x.astype(dtype) if jax.typeof(x).weak_type and not dtypes.is_wide(dtype) else x


def as_weight(name: str, x: Any, dtype: np.dtype, shape: tuple[int, ...]) -> Any:
    """The user may have replaced it. The graph's types hold, however it is stored."""
    subject = f"the weight {name!r}"
    x = values.on_device(x)
    if dtype == np.float64 and x.dtype != dtype:
        raise _wrong_type(subject, x.dtype, dtype)
    _check_shape(subject, x.shape, shape)
    return values.convert(x, dtype)


def _from_host(subject: str, x: Any, dtype: np.dtype | None) -> np.ndarray:
    """Python's numbers have no width, and take the input's if they are of its kind."""
    array = np.asarray(x)
    if not dtypes.kind(array.dtype):
        raise TypeError(f"{subject} must be an array of numbers, not a {type(x).__name__}.")
    if hasattr(x, "dtype") or dtype is None:
        return array
    fits = dtypes.kind(array.dtype) == dtypes.kind(dtype) or array.size == 0
    return (
        np.asarray(x, dtype)
        if fits or (array.dtype.kind == "i" and values.is_float(dtype))
        else array
    )


def _wrong_type(subject: str, found: np.dtype, dtype: np.dtype) -> TypeError:
    remedy = "Convert it with `astype`."
    if (found, dtype) == (np.float32, np.float64) and not jax.enable_x64.value:
        remedy = "Turn on `jax_enable_x64`, without which JAX cuts float64 to float32."
    return TypeError(f"{subject} must be {dtype}, not {found}. {remedy}")


def _check_shape(subject: str, shape: Sequence[Any], expected: Sequence[int | str] | None) -> None:
    if expected is not None and (
        len(shape) != len(expected)
        or any(n != m for n, m in zip(shape, expected, strict=True) if isinstance(m, int))
    ):
        wanted, found = (", ".join(map(str, sizes)) for sizes in (expected, shape))
        raise ValueError(f"{subject} must have the shape [{wanted}], not [{found}].")
