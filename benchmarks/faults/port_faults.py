"""Mistakes of porting, for `diverge` to find. Each model's file says where they are planted."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from benchmarks.faults.scopes import Change, Scope, with_weights_of


@dataclass(frozen=True)
class PortFault:
    changes: Mapping[str, Change]
    """By the path of the port's layer."""
    right: tuple[str, ...]
    """The golden's layers that it is right to name: the one at fault, or the first that reads the
    wrong value, where the fault lies between two modules."""


def at(path: str, change: Change, *right: str) -> PortFault:
    """A fault in one layer. Unless others are given, the golden's layer of that name is right."""
    return PortFault({path: change}, right or (path,))


def swapped(one: str, other: str, *also_right: str) -> PortFault:
    changes = {one: with_weights_of(other), other: with_weights_of(one)}
    return PortFault(changes, (one, other, *also_right))


def transposed_linear(scope: Scope, x: Array) -> Array:
    y = x @ scope["weight"]
    return y + scope["bias"] if "bias" in scope else y


def linear_without_bias(scope: Scope, x: Array) -> Array:
    return jnp.einsum("...i,oi->...o", x, scope["weight"])


def no_residual(scope: Scope, x: Array, branch: Array) -> Array:
    return branch


def interleaved_rotate(scope: Scope, x: Array, cos: Array, sin: Array) -> Array:
    even, odd = x[..., 0::2], x[..., 1::2]
    return jnp.stack([even * cos - odd * sin, odd * cos + even * sin], axis=-1).reshape(x.shape)


def zero_some(x: Array) -> Array:
    """Loses 64 neighbouring elements, as a kernel that skips a tile does."""
    start = x.size // 3
    return x.ravel().at[start : start + 64].set(0).reshape(x.shape)
