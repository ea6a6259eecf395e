"""Machine learning."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.programs import Program
from tests import models

__all__ = ["k_means", "shuffle", "top_p", "transformer"]


def top_p() -> Program:
    """Nucleus sampling of 8 tokens from a vocabulary of 50,257"""

    def sample(key: Array, logits: Array, temperature: float = 0.8, p: float = 0.9) -> Array:
        order = jnp.argsort(logits, axis=-1, descending=True)
        ranked = jnp.take_along_axis(logits, order, axis=-1) / temperature
        probabilities = jax.nn.softmax(ranked)
        before = jnp.cumsum(probabilities, axis=-1) - probabilities
        choice = jax.random.categorical(key, jnp.where(before < p, ranked, -jnp.inf))
        return jnp.take_along_axis(order, choice[:, None], axis=-1)

    logits = 3 * np.random.default_rng(0).standard_normal((8, 50_257), np.float32)
    return sample, jax.random.key(0), logits


def shuffle() -> Program:
    """An epoch's batches of 200,000 examples, by `jax.random.permutation`"""

    def batches(key: Array, features: Array, labels: Array, size: int = 128) -> tuple[Array, Array]:
        steps = len(labels) // size
        order = jax.random.permutation(key, len(labels))[: steps * size].reshape(steps, size)
        return features[order], labels[order]

    rng = np.random.default_rng(0)
    features = rng.standard_normal((200_000, 16), np.float32)
    return batches, jax.random.key(0), features, rng.integers(0, 10, len(features), np.int32)


def k_means() -> Program:
    """Five of Lloyd's iterations, for 50,000 points and 32 clusters"""

    def cluster(points: Array, centres: Array) -> Array:
        def step(_: int, centres: Array) -> Array:
            distances = (centres**2).sum(axis=1) - 2 * points @ centres.T
            nearest = jnp.argmin(distances, axis=1)
            totals = jax.ops.segment_sum(points, nearest, len(centres))
            return totals / jnp.maximum(jnp.bincount(nearest, length=len(centres)), 1)[:, None]

        return lax.fori_loop(0, 5, step, centres)

    points = np.random.default_rng(0).standard_normal((50_000, 16), np.float32)
    return cluster, points, points[:32]


def transformer() -> Program:
    """A training step of a small transformer, with Equinox and Optax"""
    sizes = {"batch": 8, "length": 64, "words": 1000, "width": 128}
    model, *batch = models.arrays(models.Transformer, jnp.float32, **sizes)
    weights, structure = eqx.partition(model, eqx.is_array)

    def step(weights: Any, state: Any, *batch: Array) -> Any:
        model, state, loss = models.train_step(eqx.combine(weights, structure), state, *batch)
        return eqx.filter(model, eqx.is_array), state, loss

    return step, weights, models.OPTIMIZER.init(weights), *batch
