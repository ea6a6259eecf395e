"""Checks and conversions of the arguments that the random ops share."""

import math
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import AxisType, NamedSharding
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.core.registry import Conventions
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.random import layouts, words
from jaxops.kernels.random.distributions import Draw
from jaxops.kernels.random.philox import State
from jaxops.ops.arguments import (
    ArgumentError,
    as_size,
    as_static,
    canonical_dtype,
    check_broadcast,
    check_choice,
    jit,
    ndim_of_shape,
)
from jaxops.ops.dispatch import Routed

Stream = Literal["tensorflow", "pytorch", "dsa"]
STREAMS: tuple[str, ...] = get_args(Stream)
FLOATS = ("float16", "bfloat16", "float32")


def no_operands(*_: Any, **__: Any) -> tuple[()]:
    return ()


def streams_alike(**defaults: float) -> Conventions:
    """For a draw whose hardware stream has no counter, and scales halves otherwise."""

    def alike(given: Mapping[str, Any]) -> tuple[str, ...]:
        if _may_count(as_words("counter", given.get("counter", 0), 4)):
            return ()
        values = ((given.get(name, default), default) for name, default in defaults.items())
        unscaled = all(isinstance(x, int | float) and x == default for x, default in values)
        is_single = as_float_dtype(given.get("dtype")) == np.float32
        return ("tensorflow", "dsa") if unscaled or is_single else ()

    return Conventions(STREAMS, "stream", alike)


def by_result(default: DTypeLike) -> Routed:
    """A target judges a draw by the dtype that it makes."""

    def routed(_: Any, rank: int, given: Mapping[str, Any]) -> tuple[np.dtype, int]:
        dtype = jnp.dtype(default if given.get("dtype") is None else given["dtype"])
        return dtype, max(rank, ndim_of_shape(given.get("shape")))

    return routed


# Seeds


def as_words(name: str, value: Any, count: int) -> Any:
    """An integer of `count` words, or its unsigned parts, as a uint32 vector from the lowest up."""
    bits = 32 * count
    if isinstance(value, int) and not isinstance(value, bool):
        if not -(2 ** (bits - 1)) <= value < 2**bits:
            raise ValueError(f"{name} is {value}. Give an integer of at most {bits} bits.")
        return np.frombuffer((value % 2**bits).to_bytes(4 * count, "little"), "<u4")
    is_array = isinstance(value, np.ndarray | np.generic | jax.Array)
    kind = getattr(value.dtype, "kind", "") if is_array else ""
    is_scalar = kind in ("i", "u") and value.ndim == 0
    is_vector = kind == "u" and value.ndim == 1 and value.size * value.dtype.itemsize == 4 * count
    if not (is_scalar or (is_vector and value.dtype.itemsize >= 4)):
        found = f"{value.dtype}{list(value.shape)}" if is_array else reprlib.repr(value)
        raise ArgumentError(
            f"{name} is {found}. Give an integer, or its {count} uint32 words from the lowest up."
        )
    if isinstance(value, jax.Array):
        return _split(value, count)
    if is_scalar:
        return as_words(name, int(value), count)
    return value.astype(value.dtype.newbyteorder("<")).view("<u4")


@jit("count")
def _split(value: Array, count: int) -> Array:
    parts = [part for x in value.reshape(-1) for part in _words_of(x)]
    sign = -(value < 0).astype(np.uint32)
    return jnp.stack([*parts, *[sign] * (count - len(parts))])


def _words_of(x: Array) -> list[Array]:
    return [y.astype(np.uint32) for y in ([x, x // 2**32] if x.dtype.itemsize == 8 else [x])]


class Start(NamedTuple):
    """The words that say where a stream starts, which pass through `jit` with x64 off."""

    seed: Any
    offset: Any
    counter: Any
    """None in the PyTorch stream."""


def as_start(seed: Any, offset: Any, counter: Any = 0, stream: str = "pytorch") -> Start:
    check_choice("stream", stream, *STREAMS)
    start = Start(
        as_words("seed", seed, 2), as_words("offset", offset, 2), as_words("counter", counter, 4)
    )
    if stream == "tensorflow":
        return start
    if _may_count(start.counter):
        raise ValueError(f"the stream {stream!r} has no counter. Give an offset alone.")
    if stream == "dsa":
        return start
    if isinstance(start.offset, np.ndarray) and (start.offset[0] % 4 or start.offset[1] >= 2**31):
        raise ValueError(
            f"offset is {offset}. The PyTorch stream counts it in words, four to a block, so give "
            "a multiple of 4 from 0 to below 2**63."
        )
    return start._replace(counter=None)


def _may_count(counter: Any) -> bool:
    """A JAX array is never read."""
    return isinstance(counter, jax.Array) or bool(counter.any())


def state_of(start: Start) -> State:
    key, offset = jnp.unstack(start.seed), jnp.unstack(start.offset)
    if start.counter is not None:
        return State(key, words.add(jnp.unstack(start.counter), [0, 0, *offset]))
    low, high = words.add(offset, [3])  # a traced offset is rounded up, as CANN's is
    return State(key, [low // 4 + high * 2**30, high // 4, *[words.as_word(0)] * 2])


def draw_of(start: Start, shape: tuple[Any, ...], sharding: Any) -> Draw:
    """An `out_sharding` is a type on explicit axes, and a constraint on others."""
    if isinstance(sharding, NamedSharding) and AxisType.Explicit not in sharding.mesh.axis_types:
        index = jax.lax.with_sharding_constraint(layouts.flat_index(shape), sharding)
    else:
        index = layouts.flat_index(shape, sharding)
    return Draw(state_of(start), index, pytorch=start.counter is None)


def sharding_of(x: Array) -> NamedSharding | None:
    """That of its type, if it is cut along an explicit axis."""
    sharding = jax.typeof(x).sharding
    return sharding if any(sharding.spec) else None


# Shapes, dtypes and parameters


def as_shape(shape: Any, *parameters: ArrayLike) -> tuple[Any, ...]:
    """The result's shape, to which the parameters broadcast. None is their own."""
    check_broadcast(*parameters)
    least = jnp.broadcast_shapes(*map(jnp.shape, parameters))
    given = least if shape is None else as_static("the shape", shape)
    sides = tuple(as_size("a side", n) for n in (given if isinstance(given, tuple) else [given]))
    pairs = zip(least[::-1], sides[::-1], strict=False)
    if len(least) > len(sides) or any(n != 1 and n != room for n, room in pairs):
        raise ArgumentError(
            f"parameters of shape {least} do not broadcast to the shape {sides}. "
            "Counted from the last, each axis must match or be 1."
        )
    check_size(math.prod(sides))
    return sides


def check_size(size: Any) -> None:
    if isinstance(size, int) and size >= 2**32:
        raise ValueError(f"one draw cannot have {size} elements. Ask for fewer than 2**32.")


def as_float_dtype(dtype: DTypeLike | None) -> np.dtype:
    found = jnp.dtype(np.float32 if dtype is None or dtype is float else dtype)
    if found.name not in FLOATS:
        raise TypeError(
            f"CANN's source has no stream of {found}. Choose float16, bfloat16 or float32, and "
            "convert the result."
        )
    return found


def as_integer_dtype(dtype: DTypeLike | None, least: int, greatest: int) -> np.dtype:
    found = canonical_dtype(dtype, np.int32)
    if found.kind not in "iu":
        raise TypeError(f"the dtype is {found}. Choose an integer dtype, and convert the result.")
    if least < jnp.iinfo(found).min or greatest > jnp.iinfo(found).max:
        raise ValueError(
            f"{found} does not hold the integers from {least} to {greatest}. Choose a wider dtype, "
            "with x64 on if it has 64 bits."
        )
    return found


def as_parameter(
    name: str, value: Any, valid: Callable[[Any], Any] = np.isfinite, wanted: str = "finite"
) -> Any:
    """Real numbers. Those on the host are checked, and a JAX array is never read."""
    value = jnp.asarray(value) if hasattr(value, "__jax_array__") else value
    if not isinstance(value, int | float | np.ndarray | np.generic | jax.Array) or (
        dtypes.kind(getattr(value, "dtype", float)) not in ("bool", "integer", "floating")
    ):
        raise TypeError(f"{name} is {reprlib.repr(value)}. Give a real number or an array of them.")
    if isinstance(value, jax.Array):
        return value
    numbers = np.asarray(value, np.float64)
    if not (right := np.asarray(valid(numbers))).all():
        raise ValueError(f"{name} has the value {numbers[~right][0]}. It must be {wanted}.")
    return value if isinstance(value, np.ndarray | np.generic) else float(value)


def as_probability(name: str, value: Any) -> Any:
    return as_parameter(name, value, lambda p: (p >= 0) & (p <= 1), "from 0 to 1")


def as_scalar_probability(name: str, value: Any) -> Any:
    if jnp.ndim(p := as_probability(name, value)):
        raise ArgumentError(f"{name} has the shape {jnp.shape(p)}. Give one number.")
    return p


def complement(p: Any) -> Any:
    """`1 - p`. As in aclnn, that of a Python number is taken in float64."""
    return 1 - (upcast_half(p) if isinstance(p, jax.Array) else float(p))


def single(x: ArrayLike, ndim: int = 0) -> Array:
    """As a float32 with at least this many axes."""
    x = jnp.asarray(x)
    x = cast(x, np.float32).astype(np.float32)
    return jax.lax.broadcast_to_rank(x, max(ndim, x.ndim))
