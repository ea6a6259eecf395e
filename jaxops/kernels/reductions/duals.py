"""Derivatives of running products along the last axis, of any order, for any factors.

With `k` directions a factor is `x + e1*d1 + ... + ek*dk`, where the square of each `e` is zero, and
the mixed derivative of a product is its coefficient of `e1*...*ek`. Nothing is divided, so zeros
need no care and nothing cancels that the derivative itself does not. The numbers are `Scaled`.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.fp.scaled import Scaled
from jaxops.kernels.reductions.axes import positions, shifted

Dual = list[Scaled]
"""The bits of a coefficient's index say which `e`s it belongs to."""


def running(x: Array, *directions: Array) -> Scaled:
    """The mixed derivative of each running product."""
    return _scan(_times, _dual(x, *directions))[-1]


def gradient(x: Array, weights: Array, *directions: Array) -> Scaled:
    """That of the sum of `weights * running(x, *directions)`."""

    def before(x: list[Array]) -> Dual:
        """Each factor's neighbour, and 1 at the start."""
        return _dual(shifted(x[0], -1, 1), *(shifted(dx, -1, 0) for dx in x[1:]))

    def compose(first: tuple[Dual, Dual], second: tuple[Dual, Dual]) -> tuple[Dual, Dual]:
        """Of two maps `s -> a*s + b`."""
        return _times(first[0], second[0]), list(
            map(operator.add, _times(first[1], second[0]), second[1])
        )

    flip = functools.partial(jnp.flip, axis=-1)
    heads = _scan(_times, before([x, *directions]))
    steps = before([flip(each) for each in (x, *directions)])
    terms = _dual(flip(weights), *map(jnp.zeros_like, directions))
    tails = _scan(compose, (steps, terms))[1]
    return _times(heads, [each.map(flip) for each in tails])[-1]


def _dual(x: Array, *directions: Array) -> Dual:
    given = {0: x} | {1 << i: dx for i, dx in enumerate(directions)}
    return [Scaled.of(given.get(i, jnp.zeros_like(x))) for i in range(1 << len(directions))]


def _times(a: Dual, b: Dual) -> Dual:
    return [
        functools.reduce(operator.add, (a[j] * b[i ^ j] for j in range(i + 1) if i & j == j))
        for i in range(len(a))
    ]


def _scan(combine: Callable[[Any, Any], Any], elements: Any) -> Any:
    """Each turn doubles the runs. Unlike a tree, the program does not grow with their length."""
    first = jax.tree.leaves(elements)[0]
    index, length = positions(first, first.ndim - 1), first.shape[-1]

    def double(state: tuple[Array, Any]) -> tuple[Array, Any]:
        reach, runs = state
        earlier = jnp.maximum(index - reach, 0).ravel()
        longer = combine(jax.tree.map(lambda x: _taken(x, earlier), runs), runs)
        return 2 * reach, jax.tree.map(functools.partial(jnp.where, index >= reach), longer, runs)

    return lax.while_loop(lambda state: state[0] < length, double, (jnp.int64(1), elements))[1]


def _taken(x: Array, indices: Array) -> Array:
    return x.at[..., indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
