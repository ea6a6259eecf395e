"""Splits arguments and results into the arrays that are traced and the rest, for every tool."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxops.jaxpr import variables
from jaxops.jaxpr.snapshot import ATOMS, Snapshot, holds_only_names

_ARRAYS = (jax.Array, jax.Ref, np.ndarray, np.generic, jax.ShapeDtypeStruct)
_HOLE = object()


def is_array(x: Any) -> bool:
    """A NumPy array of text or objects is none, to JAX."""
    return isinstance(x, _ARRAYS) and getattr(x.dtype, "kind", None) not in ("O", "S", "U")


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Skeleton:
    """A pytree with a hole for each leaf that is traced. A traced function may return one."""

    tree: Any
    leaves: Sequence[Any]
    ties: tuple[int, ...] = ()

    def fill(self, values: Sequence[Any]) -> Any:
        if len(values) < len(self.leaves):
            given = iter(values)
            values = [next(given) if x is _HOLE else x for x in self.leaves]
        pytree = self.tree.unflatten(values)
        return variables.tied(pytree, self.ties) if self.ties else pytree

    def paths(self) -> list[Any]:
        """Where each hole lies."""
        leaves = jax.tree.leaves_with_path(self.fill(self.leaves))
        return [path for path, leaf in leaves if leaf is _HOLE]


def partition(pytree: Any, traced: Callable[[Any], bool] = is_array) -> tuple[list[Any], Skeleton]:
    leaves, tree = jax.tree.flatten(pytree)
    return _split(leaves, tree, map(traced, leaves), variables.ties(pytree))


def _split(
    leaves: Sequence[Any], tree: Any, traced: Iterable[bool], ties: tuple[int, ...]
) -> tuple[list[Any], Skeleton]:
    holes = [_HOLE if flag else x for x, flag in zip(leaves, traced, strict=True)]
    values = [x for x, kept in zip(leaves, holes, strict=True) if kept is _HOLE]
    return values, Skeleton(tree, holes, ties)


class Arguments:
    """`(args, kwargs)`, partitioned, with a `key` that tells if the static part has changed."""

    def __init__(
        self, leaves: Sequence[Any], tree: Any, traced: Sequence[bool], pytree: Any = None
    ) -> None:
        plain = holds_only_names(tree)
        ties = () if plain else variables.ties(pytree)
        self.traced = traced
        self.values, self.skeleton = _split(leaves, tree, traced, ties)
        static = [x for x in self.skeleton.leaves if x is not _HOLE]
        self.simple = plain and all(type(x) in ATOMS or type(x) is float for x in static)
        """Whether `jit` itself can tell one such call from another."""
        self.snapshot = Snapshot(None if plain else tree, *static)
        self.key = tree if plain else None, bytes(traced), ties, self.snapshot.key
