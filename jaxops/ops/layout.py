"""Ops that join, cut and rearrange arrays. `jax.numpy` does the moving, and no bit changes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike, DTypeLike

from jaxops.kernels.casts import convert
from jaxops.kernels.layout import extreme, moved
from jaxops.ops.casts import canonical, held_as
from jaxops.ops.record import Op

_COPYING = ("constant", "edge", "wrap", "reflect", "symmetric")
Layout = partial(Op, elementwise=False)
Arrays = np.ndarray | Array | Sequence[ArrayLike]


def static(name: str, value: Any) -> Any:
    """An argument that decides a shape, with tuples for its lists and arrays so that it hashes."""
    if isinstance(value, Tracer):
        raise TypeError(f"{name} is traced, but decides the shape. Make it static under `jit`.")
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return static(name, value.tolist())
    if isinstance(value, list | tuple | range):
        return tuple(static(name, item) for item in value)
    return value


def length(shape: Any) -> int:
    """The rank of a shape that may be one number."""
    shape = static("the shape", shape)
    return len(shape) if isinstance(shape, tuple) else 1


def _rearranged(function: Callable[..., Any], *arrays: Any, **keywords: Any) -> Any:
    return _compiled(function, tuple((k, static(k, v)) for k, v in keywords.items()), *arrays)


@partial(jax.jit, static_argnums=(0, 1))
def _compiled(function: Callable[..., Any], keywords: Any, *arrays: Array) -> Any:
    return moved(partial(function, **dict(keywords)), *map(jnp.asarray, arrays))


def _members(arrays: Arrays, *_: Any, **__: Any) -> Sequence[Any]:
    return arrays if isinstance(arrays, list | tuple) else [arrays]


def _joined_route(added: int, dtype: Any, rank: int, given: Mapping[str, Any]) -> tuple[Any, int]:
    """An array that stands for a sequence has one axis more than its members."""
    whole = not isinstance(given["arrays"], list | tuple)
    return canonical(given.get("dtype"), dtype or float), rank + added - whole


@partial(jax.jit, static_argnums=(0, 2, 3))
def _joined(join: Callable[..., Array], arrays: Any, axis: int | None, dtype: Any) -> Array:
    members = [jnp.asarray(x) for x in _members(arrays)]
    if not members:
        raise ValueError("the sequence is empty. Give at least one array.")
    common = jnp.result_type(*members) if dtype is None else canonical(dtype)
    many = isinstance(arrays, list | tuple)
    result = moved(
        lambda *xs: join(xs if many else xs[0], axis), *(convert(x, common) for x in members)
    )
    return result if dtype is None else result.astype(dtype)


@Layout(
    cann="concat_d",
    reference=np.concatenate,
    domain=((-10, 10), (-10, 10)),
    examples=(
        lambda f, x, y: f([x, y]),
        lambda f, x, y: f((x, y, x), axis=-1),
        lambda f, x, y: f([x, y], axis=None),
    ),
    operands=_members,
    routed=partial(_joined_route, 0),
    aliases=("concat",),
)
def concatenate(arrays: Arrays, axis: int | None = 0, dtype: DTypeLike | None = None) -> Array:
    """The arrays end to end along an axis, or flattened if it is None.

    >>> jaxops.concatenate([jnp.array([1, 2]), jnp.array([0.5])])
    Array([1. , 2. , 0.5], dtype=float32)
    """
    return _joined(jnp.concatenate, arrays, static("axis", axis), dtype)


@Layout(
    cann="pack",
    reference=np.stack,
    domain=((-10, 10), (-10, 10)),
    examples=(lambda f, x, y: f([x, y]), lambda f, x, y: f((x, y, x), axis=-1)),
    operands=_members,
    routed=partial(_joined_route, 1),
)
def stack(arrays: Arrays, axis: int = 0, out: None = None, dtype: DTypeLike | None = None) -> Array:
    """The arrays, all of one shape, along a new axis.

    >>> jaxops.stack([jnp.array([1, 2]), jnp.array([3, 4])], axis=1)
    Array([[1, 3],
           [2, 4]], dtype=int32)
    """
    if out is not None:
        raise NotImplementedError("stack: JAX arrays are immutable. Leave `out` out.")
    return _joined(jnp.stack, arrays, static("axis", axis), dtype)


@Layout(
    cann="split_v",
    reference=np.split,
    examples=(lambda f, x: f(x, 2)[1], lambda f, x: f(x, [1, 3], axis=-1)[1]),
)
def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """A number of equal parts, or the parts between rising indices, which may count from the end.

    >>> jaxops.split(jnp.arange(4), [-1])
    [Array([0, 1, 2], dtype=int32), Array([3], dtype=int32)]
    """
    return _rearranged(_split, ary, indices_or_sections=indices_or_sections, axis=axis)


def _split(x: Array, indices_or_sections: Any, axis: int) -> list[Array]:
    cuts = indices_or_sections
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"there is no axis {axis} in the shape {x.shape}. Choose one that it has.")
    size = x.shape[axis]
    if isinstance(cuts, int) and cuts < 1:
        raise ValueError(f"cannot make {cuts} parts. Ask for at least one.")
    if isinstance(cuts, tuple) and isinstance(size, int):
        cuts = tuple(slice(cut).indices(size)[1] for cut in cuts)
    return jnp.split(x, cuts, axis)


@Layout(
    cann="transpose",
    reference=np.transpose,
    examples=(lambda f, x: f(x), lambda f, x: f(x[None], [*range(1, x.ndim + 1), 0])),
    aliases=("permute_dims",),
)
def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """`a` with its axes in the order given, or reversed.

    >>> jaxops.transpose(jnp.zeros((1, 2, 3)), (2, 0, 1)).shape
    (3, 1, 2)
    """
    return _rearranged(jnp.transpose, a, axes=axes)


@Layout(
    cann="broadcast_to",
    reference=np.broadcast_to,
    examples=(lambda f, x: f(x, (2, *x.shape)),),
    routed=lambda dtype, rank, given: (dtype, max(rank, length(given["shape"]))),
)
def broadcast_to(array: ArrayLike, shape: Any, *, out_sharding: Any = None) -> Array:
    """`array` repeated along new leading axes, and along those of length 1.

    >>> jaxops.broadcast_to(jnp.array([1, 2]), (2, 2))
    Array([[1, 2],
           [1, 2]], dtype=int32)
    """
    keywords = ("shape", static("shape", shape)), ("out_sharding", out_sharding)
    return _compiled(jnp.broadcast_to, keywords, array)


@Layout(
    cann="tile",
    reference=np.tile,
    examples=(lambda f, x: f(x, 2), lambda f, x: f(x, [2, 1, 3])),
    routed=lambda dtype, rank, given: (dtype, max(rank, length(given["reps"]))),
)
def tile(A: ArrayLike, reps: Any) -> Array:
    """`A` repeated whole, a number of times along each of the last axes.

    >>> jaxops.tile(jnp.array([1, 2]), 2)
    Array([1, 2, 1, 2], dtype=int32)
    """
    return _rearranged(jnp.tile, A, reps=reps)


@Layout(
    cann="pad_v3",
    reference=np.pad,
    examples=(
        lambda f, x: f(x, 1),
        lambda f, x: f(x, (2, 0), constant_values=(1, 0)),
    ),
)
def pad(
    array: ArrayLike, pad_width: Any, mode: str | Callable[..., Any] = "constant", **kwargs: Any
) -> Array:
    """`array` with a border, in any of the modes of `jax.numpy.pad`.

    >>> jaxops.pad(jnp.array([1, 2, 3]), (2, 1), "reflect")
    Array([3, 2, 1, 2, 3, 2], dtype=int32)
    """
    if mode == "constant" and kwargs.keys() == {"constant_values"}:
        value = held_as(kwargs["constant_values"], jnp.result_type(array))
        return _rearranged(_pad_with, array, value, pad_width=pad_width)
    if mode in ("maximum", "minimum"):
        keywords = tuple((name, static(name, value)) for name, value in kwargs.items())
        return _pad_extreme(array, static("pad_width", pad_width), mode, keywords)
    if mode in _COPYING and kwargs.get("reflect_type") != "odd":
        return _rearranged(jnp.pad, array, pad_width=pad_width, mode=mode, **kwargs)
    return jnp.pad(array, pad_width, mode, **kwargs)


def _pad_with(x: Array, value: Array, pad_width: Any) -> Array:
    return jnp.pad(x, pad_width, constant_values=value)


@partial(jax.jit, static_argnums=(1, 2, 3))
def _pad_extreme(x: Array, pad_width: Any, mode: str, keywords: Any) -> Array:
    border = partial(jnp.pad, pad_width=pad_width, mode=mode, **dict(keywords))
    return extreme(border, jnp.asarray(x), largest=mode == "maximum")


@Layout(
    cann="roll",
    reference=np.roll,
    examples=(lambda f, x: f(x, 2), lambda f, x: f(x, (2, -7), (0, -1))),
)
def roll(a: ArrayLike, shift: Any, axis: int | Sequence[int] | None = None) -> Array:
    """`a` shifted in a circle along some axes, or as if it were flat. The shift may be traced.

    >>> jaxops.roll(jnp.array([1, 2, 3]), 1)
    Array([3, 1, 2], dtype=int32)
    """
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(shift)):
        return _roll_by_array(a, shift, static("axis", axis))
    return _rearranged(jnp.roll, a, shift=shift, axis=axis)


@partial(jax.jit, static_argnums=2)
def _roll_by_array(x: Array, shift: Any, axis: Any) -> Array:
    return moved(lambda x: jnp.roll(x, jnp.asarray(shift), axis), jnp.asarray(x))


@Layout(cann="tril", reference=np.tril, examples=(lambda f, x: f(x), lambda f, x: f(x, -1)))
def tril(m: ArrayLike, k: int = 0) -> Array:
    """`m` with zeros above the `k`-th diagonal of its last two axes.

    >>> jaxops.tril(jnp.array([[1, 2], [3, 4]]))
    Array([[1, 0],
           [3, 4]], dtype=int32)
    """
    return _rearranged(jnp.tril, m, k=k)


@Layout(cann="triu", reference=np.triu, examples=(lambda f, x: f(x), lambda f, x: f(x, 1)))
def triu(m: ArrayLike, k: int = 0) -> Array:
    """`m` with zeros below the `k`-th diagonal of its last two axes.

    >>> jaxops.triu(jnp.array([[1, 2], [3, 4]]))
    Array([[1, 2],
           [0, 4]], dtype=int32)
    """
    return _rearranged(jnp.triu, m, k=k)
