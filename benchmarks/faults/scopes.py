"""How a port calls its layers, so that a fault can be planted in any of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
from jax import Array

Weights = Mapping[str, Array]
Layer = Callable[..., Any]
"""A function of a `Scope` and its operands."""
Change = Callable[[Layer], Layer]
Plant = Callable[[str, Layer], Layer]
"""Given a layer's path and its sound form, the form to run."""


def sound(path: str, layer: Layer) -> Layer:
    return layer


def planting(changes: Mapping[str, Change]) -> Plant:
    """Changes the layers at these paths."""
    return lambda path, layer: changes[path](layer) if path in changes else layer


@dataclass(frozen=True)
class Scope:
    """A module's view of the weights, which keep the names that they have in PyTorch."""

    weights: Weights
    plant: Plant = sound
    prefix: str = ""

    def __call__(self, name: str, layer: Layer, *args: Any, **options: Any) -> Any:
        """Runs `layer` as the submodule `name`."""
        path = self.prefix + name
        with jax.named_scope(name):
            return self.plant(path, layer)(replace(self, prefix=f"{path}."), *args, **options)

    def __getitem__(self, name: str) -> Array:
        return self.weights[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.weights


def instead(wrong: Layer) -> Change:
    return lambda _: wrong


def given(**options: Any) -> Change:
    """Overrides a layer's options."""
    return lambda layer: lambda *args, **usual: layer(*args, **usual | options)


def preceded_by(function: Callable[[Any], Any]) -> Change:
    return lambda layer: lambda scope, x, **options: layer(scope, function(x), **options)


def followed_by(function: Callable[[Any], Any]) -> Change:
    return lambda layer: lambda *args, **options: function(layer(*args, **options))


def with_weights_of(path: str) -> Change:
    def change(layer: Layer) -> Layer:
        def misloaded(scope: Scope, *args: Any, **options: Any) -> Any:
            return layer(replace(scope, prefix=f"{path}."), *args, **options)

        return misloaded

    return change
