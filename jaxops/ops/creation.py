"""Ops that make arrays. A target routes each by the dtype that it makes, but for `one_hot`."""

import math
import operator
from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike, DTypeLike

from jaxops import dtypes
from jaxops.kernels import creation as kernels
from jaxops.kernels.casts import convert
from jaxops.ops.casts import canonical, held_as
from jaxops.ops.layout import length, static
from jaxops.ops.operands import check_broadcast
from jaxops.ops.record import Op, inexact

Like = ArrayLike | jax.ShapeDtypeStruct
Given = Mapping[str, Any]


def _like_route(dtype: np.dtype, rank: int, given: Given) -> tuple[np.dtype, int]:
    shape = given.get("shape")
    return canonical(given.get("dtype"), dtype), rank if shape is None else length(shape)


def _as_it_lies(a: Any, shape: Any, device: Any, out_sharding: Any) -> bool:
    """Whether the result has the shape and the place of a JAX array `a`."""
    return shape is None and device is None and out_sharding is None and hasattr(a, "aval")


@partial(jax.jit, static_argnums=(1, 2))
def _constant_like(a: Array, value: int, dtype: np.dtype | None) -> Array:
    return kernels.fill_like(a, jnp.full_like(a, value, dtype, shape=()))


@partial(jax.jit, static_argnums=2)
def _full_like(a: Array, value: Array, dtype: np.dtype | None) -> Array:
    pairs = zip(value.shape[::-1], a.shape[::-1], strict=False)
    if value.ndim > a.ndim or any(n != 1 and n != room for n, room in pairs):
        raise ValueError(
            f"a fill value of shape {value.shape} does not broadcast to {a.shape}. "
            "Counted from the last, each axis must match or be 1."
        )
    scalar = value if value.ndim else jnp.full_like(a, value, dtype, shape=())  # may be weak
    return kernels.fill_like(a, scalar)


@Op(cann="ones_like", reference=np.ones_like, routed=_like_route)
def ones_like(
    a: Like,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Ones with the shape, dtype and sharding of `a`, unless the keywords say otherwise.

    >>> jaxops.ones_like(jnp.array([3, 4]), "float16")
    Array([1., 1.], dtype=float16)
    """
    if _as_it_lies(a, shape, device, out_sharding):
        return _constant_like(a, 1, None if dtype is None else jnp.dtype(dtype))
    return jnp.ones_like(a, dtype, shape, device=device, out_sharding=out_sharding)


@Op(cann="zero_op", reference=np.zeros_like, routed=_like_route)
def zeros_like(
    a: Like,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Zeros with the shape, dtype and sharding of `a`, unless the keywords say otherwise.

    >>> jaxops.zeros_like(jnp.array([3, 4]))
    Array([0, 0], dtype=int32)
    """
    if _as_it_lies(a, shape, device, out_sharding):
        return _constant_like(a, 0, None if dtype is None else jnp.dtype(dtype))
    return jnp.zeros_like(a, dtype, shape, device=device, out_sharding=out_sharding)


@Op(cann="fill", reference=np.full_like, examples=(lambda f, x: f(x, 3),), routed=_like_route)
def full_like(
    a: Like,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """`fill_value`, which broadcasts, with the shape, dtype and sharding of `a`.

    >>> jaxops.full_like(jnp.array([3, 4]), 0.5, "float16")
    Array([0.5, 0.5], dtype=float16)
    """
    if not _as_it_lies(a, shape, device, out_sharding):
        a = jnp.zeros_like(a, dtype, shape, device=device, out_sharding=out_sharding)
    value = held_as(fill_value, canonical(dtype, a.dtype))  # type: ignore[union-attr]
    return _full_like(a, value, None if dtype is None else jnp.dtype(dtype))


def _no_operands(*_: Any, **__: Any) -> tuple[()]:
    return ()


def _range_dtype(dtype: Any, *bounds: Any) -> np.dtype:
    known = [0 if jax.export.is_symbolic_dim(x) else x for x in bounds if x is not None]
    return jnp.result_type(*known) if dtype is None else canonical(dtype)


def _arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> np.ndarray:
    return np.arange(start, stop, step).astype(dtype)


@Op(
    cann="range",
    reference=_arange,
    takes=dtypes.INTEGERS + dtypes.FLOATS,
    examples=(
        lambda f, x: f(x.size, dtype=x.dtype),
        lambda f, x: f(1, 20, 3, dtype=x.dtype),
        lambda f, x: f(-1, 2, 0.375, dtype="bfloat16"),
    ),
    operands=_no_operands,
    routed=lambda _, __, given: (
        _range_dtype(*map(given.get, ("dtype", "start", "stop", "step"))),
        1,
    ),
    elementwise=False,
)
def arange(
    start: Any,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """The values from `start`, `step` apart, that come before `stop`. One argument is `stop`.

    On the CPU a float is computed in float64 and rounded once.

    >>> jaxops.arange(0.5, 1, 0.1)
    Array([0.5, 0.6, 0.7, 0.8, 0.9], dtype=float32)
    """
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if not all(x is None or _is_real_number(x) for x in bounds):  # symbolic, or JAX's to refuse
        return jnp.arange(start, stop, step, dtype, device=device, out_sharding=out_sharding)
    first, last, stride = (1.0 if x is None else float(x) for x in bounds)
    if stride == 0 or not math.isfinite(count := (last - first) / stride):
        raise ValueError(
            f"arange: steps of {stride} from {first} never reach {last}. "
            "Give finite bounds and a step that is not zero."
        )
    made = _range_dtype(dtype, *bounds)
    size = max(math.ceil(count), 0)
    if (first, stride) == (0, 1):
        result = _indices(size, dtype=made if dtype is None else dtype, out_sharding=out_sharding)
    elif dtypes.kind(made) == "floating":
        result = _progression(size, first, stride, made, out_sharding)
    else:
        return jnp.arange(start, stop, step, dtype, device=device, out_sharding=out_sharding)
    return result if device is None else jax.device_put(result, device)


_indices = jax.jit(jnp.arange, static_argnums=0, static_argnames=("dtype", "out_sharding"))


def _is_real_number(x: Any) -> bool:
    array = isinstance(x, np.ndarray | np.generic | jax.Array) and not isinstance(x, Tracer)
    return isinstance(x, int | float) or (array and x.ndim == 0 and x.dtype.kind != "c")


@partial(jax.jit, static_argnums=(0, 1, 2, 3, 4))
def _progression(size: int, start: float, step: float, dtype: np.dtype, sharding: Any) -> Array:
    return kernels.progression(jnp.arange(size, out_sharding=sharding), start, step, dtype)


def _linspace(start: Any, stop: Any, num: int, endpoint: bool = True, dtype: Any = None) -> Any:
    """The weighted mean of the ends. NumPy's difference of them is NaN beside an infinity."""
    if np.iscomplexobj(start):
        halves = [_linspace(part(start), part(stop), num, endpoint) for part in (np.real, np.imag)]
        return np.stack(halves, axis=-1).view(start.dtype)[..., 0]
    parts = num - endpoint
    inner = [(start * (parts - i) + stop * i) / parts for i in range(1, parts)]
    return np.array([start, *inner, stop][:num], dtype)


def _four_points(f: Any, x: Any, y: Any) -> Any:
    """A call that makes the operands' dtype, which is the one that routes it."""
    return f(0, 6, 4, dtype=x.dtype) if x.dtype.kind in "biu" else f(x, y, 4)


@Op(
    cann="lin_space",
    reference=_linspace,
    ulp=dict.fromkeys(dtypes.FLOATS[:3], 1) | {"float64": 4, "complex64": 1, "complex128": 4},
    scale=lambda start, stop, *_, **__: np.maximum(np.abs(start), np.abs(stop)),
    domain=((-10, 10), (-10, 10)),
    examples=(_four_points, lambda f, x, y: f(x, y, 3, endpoint=False)),
    routed=lambda dtype, rank, given: (canonical(given.get("dtype"), inexact(dtype)), rank + 1),
    elementwise=False,
)
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """`num` evenly spaced values, and with `retstep` their spacing too. An integer is the floor.

    The ends are exact, and so is any whole number between ends that are whole.

    >>> jaxops.linspace(-3, 3, 7)
    Array([-3., -2., -1.,  0.,  1.,  2.,  3.], dtype=float32)
    """
    num = static("num", num)
    if not jax.export.is_symbolic_dim(num) and operator.index(num) < 0:
        raise ValueError(f"linspace: num is {num}. Give a count of zero or more.")
    values, step = _spaced(start, stop, num, bool(endpoint), dtype, static("axis", axis))
    values = values if device is None else jax.device_put(values, device)
    return (values, step) if retstep else values


@partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _spaced(start: Any, stop: Any, num: Any, endpoint: bool, dtype: Any, axis: int) -> Any:
    check_broadcast("linspace", start, stop)
    own = inexact(jnp.result_type(start, stop))
    made = canonical(dtype, own)
    widths = [d for d in (own, made) if dtypes.kind(d) in ("floating", "complex")]
    with jax.numpy_dtype_promotion("standard"):
        least = canonical(float) if made.kind in "iu" else jnp.float32
        wide = jnp.result_type(least, *widths)
    start, stop = (convert(jnp.asarray(x), wide) for x in (start, stop))
    rank, parts = max(start.ndim, stop.ndim), jnp.asarray(num - endpoint)
    i = jnp.expand_dims(jnp.arange(num), range(1, rank + 1))
    values = jnp.moveaxis(kernels.between(start, stop, i, jnp.maximum(parts, 1)), 0, axis)
    if dtypes.kind(made) == "integer":
        values = jnp.floor(values.real)
    with jax.numpy_rank_promotion("allow"):
        step = (stop - start) / jnp.where(parts > 0, parts.astype(wide), jnp.nan)
    return convert(values, made).astype(dtype or made), convert(step, widths[-1])


@Op(
    cann="eye",
    reference=np.eye,
    examples=(
        lambda f, x: f(*(1, 1, *x.shape)[-2:], dtype=x.dtype),
        lambda f, x: f(3, k=-1, dtype=x.dtype),
    ),
    operands=_no_operands,
    routed=lambda _, __, given: (canonical(given.get("dtype")), 2),
    elementwise=False,
)
def eye(
    N: Any, M: Any = None, k: ArrayLike = 0, dtype: DTypeLike | None = None, *, device: Any = None
) -> Array:
    """An `N` by `M` matrix with ones on the `k`-th diagonal, which may be traced.

    >>> jaxops.eye(2, 3, k=1, dtype="int8")
    Array([[0, 1, 0],
           [0, 0, 1]], dtype=int8)
    """
    result = _eye(static("N", N), static("M", M), k, dtype)
    return result if device is None else jax.device_put(result, device)


_eye = jax.jit(jnp.eye, static_argnums=(0, 1, 3))


def _one_hot(x: np.ndarray, num_classes: int, dtype: Any = float, axis: int = -1) -> np.ndarray:
    return np.moveaxis(x[..., None] == np.arange(num_classes), -1, axis).astype(dtype)


@Op(
    cann="one_hot",
    reference=_one_hot,
    takes=dtypes.INTEGERS,
    result=lambda _: np.dtype(np.float32),
    domain=((-1, 4),),
    examples=(
        lambda f, x: f(x, 4, dtype="float32"),
        lambda f, x: f(x, 3, dtype="bool", axis=0),
    ),
    routed=lambda dtype, rank, _: (dtype, rank + 1),
    elementwise=False,
)
def one_hot(
    x: ArrayLike,
    num_classes: int,
    *,
    dtype: DTypeLike | None = None,
    axis: Any = -1,
    out_sharding: Any = None,
) -> Array:
    """A new axis with a one at each index of `x`, as in `jax.nn`. One out of range gives zeros.

    >>> jaxops.one_hot(jnp.array([2, -1]), 3)
    Array([[0., 0., 1.],
           [0., 0., 0.]], dtype=float32)
    """
    count = static("num_classes", num_classes)
    if not jax.export.is_symbolic_dim(count) and operator.index(count) < 0:
        raise ValueError(f"one_hot: num_classes is {count}. Give a count of zero or more.")
    return _encoded(x, count, float if dtype is None else dtype, axis, out_sharding)


@partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _encoded(x: Array, count: int, dtype: Any, axis: Any, sharding: Any) -> Array:
    # JAX counts the classes in the dtype of the indices, where a narrow one would wrap.
    x = jnp.asarray(x)
    x = x.astype(jnp.int32) if x.dtype.itemsize < 4 else x
    result = jax.nn.one_hot(x, count, dtype=dtype, axis=axis)
    return result if sharding is None else jax.sharding.reshard(result, sharding)
