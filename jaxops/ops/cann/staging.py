"""Compiles the body of a layout or domain op, and checks the arguments that they share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import PartitionSpec

from jaxops.kernels.exact.moves import move
from jaxops.ops.arguments import (
    ArgumentError,
    TracedError,
    as_index,
    as_size,
    as_static,
    concrete,
    jit,
)

F = TypeVar("F", bound=Callable[..., Any])


def staged(*static: str, moves: bool = False) -> Callable[[F], F]:
    """`jit` for a body whose static arguments may be lists or arrays, and the others any array.

    A body that `moves` only copies elements of its first argument's dtype, or writes zeros.
    """

    def decorate(body: F) -> F:
        signature = inspect.signature(body)

        def run(*arrays: Any, names: tuple[str, ...], keywords: Any) -> Any:
            leaves, tree = jax.tree.flatten(arrays)

            def function(*leaves: Array) -> Any:
                with jax.numpy_rank_promotion("allow"):
                    given = zip(names, jax.tree.unflatten(tree, leaves), strict=True)
                    return body(**dict(given), **dict(keywords))

            staged = functools.partial(move, function) if moves else function
            return _on_any_mesh(staged, *map(jnp.asarray, leaves))

        run.__name__ = body.__name__.lstrip("_")
        compiled = jit("names", "keywords")(run)

        @functools.wraps(body)
        def call(*args: Any, **kwargs: Any) -> Any:
            given = signature.bind(*args, **kwargs).arguments
            keywords = tuple((k, as_static(k, given.pop(k))) for k in static if k in given)
            return compiled(*given.values(), names=tuple(given), keywords=keywords)

        return call  # type: ignore[return-value]

    return decorate


def _on_any_mesh(function: Callable[..., Any], *arrays: Array) -> Any:
    """On an explicit mesh JAX refuses most gathers and reshapes, so the compiler partitions them.

    A result whose first axis is as long as the first operand's is sharded alike along it.
    """
    shardings = [jax.typeof(x).sharding for x in arrays]
    if not (meshes := [s.mesh for s in shardings if any(s.spec)]):
        return function(*arrays)
    types = jax.eval_shape(function, *(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arrays))

    def spec(y: Any) -> PartitionSpec:
        return PartitionSpec(*shardings[0].spec[: y.shape[:1] == arrays[0].shape[:1]])

    with jax.sharding.use_abstract_mesh(meshes[0]):
        return jax.sharding.auto_axes(function, out_sharding=jax.tree.map(spec, types))(*arrays)


def check_axes(name: str, x: Any, axes: str) -> None:
    """`axes` reads like "B, 3, N": a number is a length, and a leading "..." any more axes."""
    wanted = axes.removeprefix("..., ").split(", ")
    shape = jnp.shape(x)
    sides = shape[-len(wanted) :] if axes.startswith("...") else shape
    pairs = zip(wanted, sides, strict=False)
    if len(sides) != len(wanted) or any(a.isdigit() and int(a) != side for a, side in pairs):
        raise ArgumentError(f"{name} has the shape {shape}. Give [{axes}].")


def check_shape(name: str, x: Any, shape: Sequence[Any]) -> None:
    if jnp.shape(x) != tuple(shape):
        raise ArgumentError(
            f"{name} has the shape {jnp.shape(x)}, and the other arguments need {tuple(shape)}."
        )


def as_sizes(name: str, value: Any, least: int = 0, lengths: Sequence[int] = ()) -> tuple[Any, ...]:
    """A static sequence of counts, with one of these lengths. A lone count is a sequence of one."""
    values = value if isinstance(value, tuple) else (value,)
    if lengths and len(values) not in lengths:
        counts = " or ".join(map(str, dict.fromkeys(lengths)))
        raise ArgumentError(f"{name} is {value}. Give a sequence of length {counts}.")
    return tuple(as_size(f"an element of {name}", x, least) for x in values)


def as_indices(name: str, value: Any) -> Any:
    """An array of integers, which stays on the host if it is there, so that it can be checked."""
    on_device = any(isinstance(x, jax.Array) for x in jax.tree.leaves(value))
    x = value if isinstance(value, jax.Array) else (jnp if on_device else np).asarray(value)
    if x.dtype.kind not in "iu" and x.size:
        raise ArgumentError(f"{name} is of {x.dtype}. Give integers.")
    if x.dtype.kind not in "iu" or x.dtype.itemsize < 4:  # too narrow for a length beside it
        return x.astype(np.int32)
    room = np.iinfo(jax.dtypes.canonicalize_dtype(x.dtype))
    if not on_device and x.size and not room.min <= x.min() <= x.max() <= room.max:
        raise OverflowError(f"{name} has values beyond {room.dtype}. Turn on `jax_enable_x64`.")
    return x


def check_range(name: str, x: Any, stop: int | None = None) -> None:
    """Of values that are known. Each op says what it does with traced ones."""
    if (values := concrete(x)) is None or not values.size:
        return
    if (least := values.min()) < 0:
        raise ArgumentError(f"{name} holds {least}. Give values of 0 or more.")
    if isinstance(stop, int) and (most := values.max()) >= stop:
        raise ArgumentError(f"{name} holds {most}. Give values below {stop}.")


def needed_for_size(name: str, x: Any) -> np.ndarray:
    if (values := concrete(x)) is None:
        raise TracedError(f"{name} is traced, but decides the result's length. Give `size`.")
    return values


def as_axis(name: str, value: Any, ndim: int) -> int:
    if not -ndim <= (axis := as_index(name, value)) < ndim:
        raise ArgumentError(f"{name} is {axis}, and there are {ndim} axes. Choose one of them.")
    return axis % ndim


def take_rows(x: Array, index: Array, fill: Any = 0) -> Array:
    """`x[index]`, or `fill` where the index is the length of `x`."""
    spare = jnp.full((1, *x.shape[1:]), fill, x.dtype)
    return jnp.concatenate([x, spare]).at[index].get(mode="clip")
