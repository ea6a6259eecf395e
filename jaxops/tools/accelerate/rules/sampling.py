"""What the rules for `jax.random`'s rejection samplers share.

JAX repeats a trial on the whole array until its last element is accepted, so it does several times
the work that is needed, and out of cache. The loops here do the same trials, and few others.

They take arrays with one row for each element. An array of one row serves every element, and
reaches the trial as a scalar would, so that XLA folds constants as it does in JAX's sampler.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate import measured
from jaxops.tools.accelerate.rules.rule import Node, Value
from jaxops.tools.accelerate.rules.threefry import as_keys, hash_pair, is_threefry, unrolled

LANES = 512
VECTOR = 16
"""What a loop has left after whole vectors of this many elements runs in scalar code."""
OTHER_DRAWS = "this JAX draws other values"


class Trial(NamedTuple):
    value: Array
    accepted: Array
    state: Any
    """For the lane's next trial."""


def until_accepted(
    trial: Callable[..., Trial], initial: Callable[[int], Any], rows: Sequence[Array], like: Array
) -> Array:
    """The first accepted value of each element, in an array such as `like`.

    Each lane takes its next element as soon as one is accepted, so none waits for a neighbour.
    `trial(state, first, index, *row)` is told which lanes have just begun, and at which elements.
    """
    lanes = min(like.size, LANES)
    one_each = lanes == like.size

    def read(x: Array, index: Array) -> Array:
        if one_each or len(x) == 1:
            return x
        return materialize(x.at[index].get(mode="clip", wrap_negative_indices=False))

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        index, first, state, values = carry
        value, accepted, state = trial(state, first, index, *(read(x, index) for x in rows))
        accepted = materialize(accepted)
        # A rejected value is overwritten. A lane that has finished writes past the end.
        if one_each:
            values = jnp.where(index < lanes, value, values)
        else:
            slots = values.at[index]
            values = slots.set(value, mode="drop", unique_indices=True, wrap_negative_indices=False)
        return index + lanes * (accepted & (index < like.size)), accepted, state, values

    start = (jnp.arange(lanes, dtype=jnp.int32), jnp.ones(lanes, bool), initial(lanes), like)
    return lax.while_loop(lambda carry: carry[0].min() < like.size, step, start)[-1]  # type: ignore[no-any-return]


def in_blocks(function: Callable[..., Any], rows: Sequence[Array], block: int) -> Any:
    """A `function` of each row, for at most `block` rows at a time."""
    size = max(map(len, rows))
    if size <= block:
        return function(*rows)
    count = -(-size // block)
    block = min(block, -(-size // (count * VECTOR)) * VECTOR)
    function = jax.jit(function)  # so that it is traced once

    def parts(start: Array | int) -> list[Array]:
        return [x if len(x) == 1 else lax.dynamic_slice_in_dim(x, start, block) for x in rows]

    def step(i: Array, results: Any) -> Any:
        start = jnp.minimum(i * block, size - block)  # the last may overlap the one before it
        write = functools.partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(write, results, function(*parts(start)))

    types = jax.eval_shape(function, *parts(0))
    results = jax.tree.map(lambda y: jnp.zeros((size, *y.shape[1:]), y.dtype), types)
    return lax.fori_loop(0, count, step, results)


def child(keys: Array, i: int, count: int) -> Array:
    """`split(key, count)[i]`, for keys that are rows of two words."""
    if jax.threefry_partitionable.value:
        return hash_pair(keys[:, 0], keys[:, 1], np.uint32(0), np.uint32(i))
    split = jax.vmap(lambda key: jax.random.split(key, count))
    return jax.random.key_data(unrolled(split, as_keys(keys)))[:, i]


def draw(sampler: Callable[..., Array], keys: Array, dtype: Any) -> Array:
    """One value from each key."""
    return materialize(unrolled(jax.vmap(lambda key: sampler(key, (), dtype)), as_keys(keys)))


def is_plain(node: Node, *known: str) -> bool:
    """Whether a sampler has Threefry keys, and no parameter set but those that are `known`."""
    others = (value for name, value in node.params.items() if name not in known)
    return is_threefry(node.operands[0]) and all(value is None for value in others)


def unbroadcast(x: Value) -> Value:
    """The scalar that fills `x`, or else `x`."""
    source = x
    while source.producer and source.producer.name in ("broadcast_in_dim", "reshape"):
        source = source.producer.operands[0]
    return source if source.size == 1 else x


def draws_are_known(total: float, sampler: Callable[..., Array], low: float, high: float) -> bool:
    """Whether the installed JAX uses its keys as those do that we have measured and tested.

    Any other must give their `total` for 1,024 draws with parameters from `low` to `high`. So many
    take every branch of a sampler, and the sum shows a single draw that differs.
    """
    return measured.is_current() or math.isclose(_sum(sampler, low, high), total, abs_tol=0.01)


@functools.lru_cache(maxsize=16)
def _sum(sampler: Callable[..., Array], low: float, high: float) -> float:
    parameters = np.linspace(low, high, 1024, dtype=np.float32)
    probe = jax.jit(
        lambda x: sampler(as_keys(jnp.zeros(2, jnp.uint32)), x),
        compiler_options={"xla_backend_optimization_level": 0},
    )
    with jax.core.eval_context(), jax.threefry_partitionable(True), jax.enable_x64(False):
        draws = jax.device_get(probe(jax.device_put(parameters)))
    return math.fsum(draws)
