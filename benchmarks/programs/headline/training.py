"""The training step that the neural networks share."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from benchmarks.programs import Program


def training_step(loss: Callable[..., Array], optimiser: Any, weights: Any) -> Program:
    """An Optax step on `loss(weights, *batch)`, and its arguments other than the batch."""
    import optax

    def step(weights: Any, state: Any, *batch: Any) -> tuple[Any, Any, Array]:
        value, gradients = jax.value_and_grad(loss)(weights, *batch)
        updates, state = optimiser.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    return step, weights, optimiser.init(weights)
