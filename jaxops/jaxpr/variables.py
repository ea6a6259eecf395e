"""The variables of Flax NNX. A function assigns them in place, but a trace sees only copies."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax


def _is_variable(x: Any) -> bool:
    return isinstance(x, sys.modules["flax.nnx"].Variable)


def _found(pytree: Any) -> list[Any]:
    if "flax.nnx" not in sys.modules:
        return []
    return list(filter(_is_variable, jax.tree.leaves(pytree, is_leaf=_is_variable)))


def ties(pytree: Any) -> tuple[int, ...]:
    """Where each variable is first found. Empty unless one is shared, as tied weights are."""
    first: dict[int, int] = {}
    places = tuple(first.setdefault(id(x), i) for i, x in enumerate(_found(pytree)))
    return places if len(first) < len(places) else ()


def tied(pytree: Any, places: Sequence[int]) -> Any:
    """A copy of a pytree has a variable for each place. This shares them again."""
    shared = map(_found(pytree).__getitem__, places)
    return jax.tree.map(
        lambda x: next(shared) if _is_variable(x) else x, pytree, is_leaf=_is_variable
    )


def watched(pytree: Any) -> Callable[[], dict[int, Any]]:
    """A function that gives the variables that have been assigned since, by their places."""
    before = [(x, jax.tree.leaves(x)) for x in _found(pytree)]

    def assigned() -> dict[int, Any]:
        same = ([*map(id, jax.tree.leaves(x))] == [*map(id, old)] for x, old in before)
        return {i: before[i][0] for i, kept in enumerate(same) if not kept}

    return assigned


def assign(pytree: Any, updates: Mapping[int, Any]) -> None:
    variables = _found(pytree) if updates else []
    for place, update in updates.items():
        variables[place].update_from_state(update)


def paths(pytree: Any) -> list[Any]:
    """Where the variable of each place lies."""
    leaves = jax.tree.leaves_with_path(pytree, is_leaf=_is_variable)
    return [path for path, x in leaves if _is_variable(x)]
