"""Reads the arguments of an op. PyTorch's own pytrees would take a third of a trace's time."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

T = TypeVar("T")


def each_of(kind: type[T], tree: Any) -> list[T]:
    if isinstance(tree, kind):
        return [tree]
    if isinstance(tree, list | tuple | dict):
        items = tree.values() if isinstance(tree, dict) else tree
        return [x for item in items for x in each_of(kind, item)]
    return []


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return each_of(torch.Tensor, tree)


def mapped(kind: Any, function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, kind):
        return function(tree)
    if type(tree) in (list, tuple):
        return type(tree)([mapped(kind, function, item) for item in tree])
    if type(tree) is dict:
        return {key: mapped(kind, function, item) for key, item in tree.items()}
    return tree


def named(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments of a call by name, defaults included."""
    parameters = op._schema.arguments
    given = {each.name: x for each, x in zip(parameters, args, strict=False)} | kwargs
    return {each.name: given.get(each.name, each.default_value) for each in parameters}
