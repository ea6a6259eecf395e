"""Decisions about a whole array."""

import functools
import operator

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.primitive import Kernel, accelerated, undivided


def _folded_all(mask: Array) -> Array:
    """XLA stores the whole mask and reduces it in scalar code, so fold eight runs first."""
    flat, run = mask.ravel(), -(-mask.size // 8)
    starts = (min(i * run, mask.size - run) for i in range(8))
    return functools.reduce(operator.and_, [flat[i : i + run] for i in starts]).all()


every = accelerated("all", jnp.all, _folded_all)


def shortcut(easy: Array, quick: Kernel, general: Kernel, x: Array) -> Array:
    """In a kernel: `general(x)`, by way of `quick` if every element is `easy`.

    Both give the same values. The test costs a pass over the data and ends fusion, so it is for
    long kernels only. Shards would have to agree on it, so they do without.
    """
    if undivided(x) and x.size >= 256:
        return lax.cond(every(easy), quick, general, x)
    return general(x)
