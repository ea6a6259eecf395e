"""`jax.random.poisson`, with JAX's draws.

Below a rate of 10 it multiplies uniform draws, as Knuth does. From there on it uses Hörmann's
"The transformed rejection method for generating Poisson random variables". It is JAX's choice which
key serves which step, and in which order the roundings come.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules import sampling
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, rule
from jaxops.tools.accelerate.rules.sampling import Trial, child
from jaxops.tools.accelerate.rules.threefry import as_keys, hash_xor, unrolled

_PROBE = (15479, jax.random.poisson, 0.0, 30.0)
_BLOCK = 256


def _uniform(keys: Array, position: Array) -> Array:
    """The element at `position` of the uniform array that each key draws."""
    k0, k1 = (jnp.broadcast_to(keys[:, i], position.shape) for i in (0, 1))
    bits = hash_xor(k0, k1, np.uint32(0), position.astype(jnp.uint32))
    sampler = functools.partial(jax.random.uniform, shape=bits.shape, dtype=jnp.float32)
    return unrolled(sampler, as_keys(keys[0]), bits=bits)


def _products(keys: Array, start: Array, rate: Array) -> Array:
    """Each key serves a row of rates, which begins at the position `start` of its array."""
    rate = materialize(rate.T)  # so that short rows are vectorised across their keys
    position = start + lax.broadcasted_iota(jnp.int32, rate.shape, 0)

    def step(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        keys, log_product, count = carry
        u = _uniform(child(keys, 1, 2), position)
        return child(keys, 0, 2), log_product + jnp.log(u), count + (log_product > -rate)

    first: tuple[Array, ...] = (keys, jnp.zeros_like(rate), jnp.full(rate.shape, -1, jnp.int32))
    return lax.while_loop(lambda carry: (carry[1] > -rate).any(), step, first)[-1].T


def _by_products(keys: Array, rate: Array) -> Array:
    """A trial is too cheap to be worth a lane's gather and scatter, so this runs in blocks."""
    count, per_key = rate.shape
    width = min(per_key, _BLOCK)
    parts = -(-per_key // width)
    rate = jnp.pad(rate, ((0, 0), (0, parts * width - per_key))).reshape(-1, width)
    start = jnp.tile(jnp.arange(parts, dtype=jnp.int32) * width, count)
    rows = (jnp.repeat(keys, parts, axis=0), start, rate)
    counts = sampling.in_blocks(
        _products, rows, 1 if width >= _BLOCK // 4 else max(32, _BLOCK // width)
    )
    return counts.reshape(count, -1)[:, :per_key].ravel()  # type: ignore[no-any-return]


def _is_large(rate: Array) -> Array:
    return jnp.isfinite(rate) & (rate >= 10)


def _by_rejection(keys: Array, rate: Array, size: int, per_key: int) -> Array:
    def trial(key: Array, first: Array, index: Array, own_key: Array, *row: Array) -> Trial:
        rate, log_rate, a, b, scale, squeeze = row
        key, position = jnp.where(first[:, None], own_key, key), lax.rem(index, np.int32(per_key))
        u, v = _uniform(child(key, 1, 3), position) - 0.5, _uniform(child(key, 2, 3), position)
        margin = 0.5 - abs(u)
        k = jnp.floor((2 * a / margin + b) * u + rate + 0.43)
        log_hat = jnp.log(v * scale / (a / (margin * margin) + b))
        log_mass = -rate + k * log_rate - lax.lgamma(k + 1)
        surely = (margin >= 0.07) & (v <= squeeze)
        never = (k < 0) | (margin < 0.013) & (v > margin)
        unused = ~_is_large(rate)
        return Trial(k, unused | surely | ~never & (log_hat <= log_mass), child(key, 0, 3))

    if len(keys) > 1:
        keys = jnp.repeat(keys, per_key, axis=0)
    b = 0.931 + 2.53 * jnp.sqrt(rate)
    hat = (-0.059 + 0.02483 * b, b, 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2))
    return sampling.until_accepted(
        trial,
        lambda lanes: jnp.zeros((lanes, 2), jnp.uint32),
        (keys, rate, jnp.log(rate), *hat),
        jnp.zeros(size, rate.dtype),
    )


def sample(keys: Array, rate: Array, *, shape: tuple[int, ...], dtype: Any) -> Array:
    """`rate` has the result's shape, or one element. The keys have its leading axes."""
    size, per_key = math.prod(shape), math.prod(shape[keys.ndim :])
    keys, rate = jax.random.key_data(keys).reshape(-1, 2), jnp.ravel(rate)
    # A rate of 0 makes no product, so the count stays at -1: JAX's mark of an invalid rate.
    small_rate = jnp.where(rate < 10, rate, 0)
    large = _is_large(rate)
    counts = _by_products(keys, jnp.broadcast_to(small_rate, size).reshape(-1, per_key))
    counts = jnp.where(rate == 0, 0, counts).astype(dtype)

    def with_large() -> Array:
        draws = _by_rejection(keys, rate, size, per_key)
        return jnp.where(large, draws.astype(dtype), counts)

    return lax.cond(large.any(), with_large, lambda: counts).reshape(shape)  # type: ignore[no-any-return]


@rule("poisson", "random_poisson")
def poisson(node: Node) -> Rewrite | str | None:
    """JAX runs both methods on every element, each for as long as the unluckiest needs."""
    keys, rate = node.operands
    with node.eqn.ctx.manager:
        partitionable = jax.threefry_partitionable.value
    if not sampling.is_plain(node, "dtype") or not partitionable:
        return NO_KERNEL
    if not 0 < rate.size < 2**30:
        return TOO_SMALL
    if not sampling.draws_are_known(*_PROBE):
        return sampling.OTHER_DRAWS
    kernel = functools.partial(sample, shape=rate.shape, dtype=node.params["dtype"])
    return Rewrite("only the trials that are needed", kernel, [keys, sampling.unbroadcast(rate)])
