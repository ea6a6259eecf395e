"""A sound step of mixed-precision training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import DTypeLike

from benchmarks.faults.layers import widened
from benchmarks.faults.scopes import Layer, Plant, Scope, Weights

REPLICAS = 256
"""The batch stands for one share of a large one, so that the cotangents are as small as in real
training. The other shares are taken to give the same gradient."""
FLOAT16_LOSS_SCALE = 2.0**16

SGD = optax.sgd(1e-3, momentum=0.9)
ADAM = optax.adam(2e-5)


class Stepped(NamedTuple):
    loss: Array
    weights: Weights
    state: Any


def cast(tree: Any, dtype: DTypeLike) -> Any:
    """Casts the floats of a tree."""
    return jax.tree.map(
        lambda x: x.astype(dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x, tree
    )


def cross_entropy(scope: Scope, logits: Array, labels: Array) -> Array:
    return optax.softmax_cross_entropy_with_integer_labels(widened(logits), labels).mean()


def squared_error(scope: Scope, features: Array, targets: Array) -> Array:
    return jnp.square(widened(features) - targets).mean()


def gradient(
    scope: Scope, loss: Callable[[Weights], Array], weights: Weights, loss_scale: float
) -> tuple[Array, Weights]:
    """The loss, and this replica's share of its gradient."""

    def scaled(weights: Weights) -> tuple[Array, Array]:
        value = loss(weights)
        return value * (loss_scale / REPLICAS), value

    share, value = jax.grad(scaled, has_aux=True)(weights)
    return value, {name: widened(leaf) / loss_scale for name, leaf in share.items()}


def average(scope: Scope, share: Weights) -> Weights:
    """Stands for the all-reduce."""
    return {name: leaf * REPLICAS for name, leaf in share.items()}


def optimise(
    scope: Scope, optimiser: optax.GradientTransformation, gradient: Weights, state: Any
) -> tuple[Any, Any]:
    return optimiser.update(gradient, state)


def update(scope: Scope, weights: Weights, updates: Weights) -> Any:
    return optax.apply_updates(weights, updates)


def step(
    port: Layer, loss: Layer, optimiser: optax.GradientTransformation, dtype: str, plant: Plant
) -> Callable[..., Stepped]:
    def train(
        weights: Weights, state: Any, frozen: Weights, inputs: Any, targets: Array
    ) -> Stepped:
        def objective(weights: Weights) -> Array:
            model = Scope({**frozen, **cast(weights, dtype)}, plant)
            return model("loss", loss, port(model, **inputs), targets)

        scope = Scope({}, plant)
        loss_scale = FLOAT16_LOSS_SCALE if dtype == "float16" else 1
        value, share = scope("gradient", gradient, objective, weights, loss_scale=loss_scale)
        total = scope("average", average, share)
        updates, state = scope("optimiser", optimise, optimiser, total, state)
        return Stepped(value, scope("update", update, weights, updates), state)

    return train
