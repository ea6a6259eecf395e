"""Graphs and point clouds."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.programs import Program
from benchmarks.programs.headline.training import training_step

__all__ = ["gcn", "neighbours"]


def gcn() -> Program:
    """A training step of a two-layer jraph GCN, on 10,000 nodes and 100,000 edges"""
    import flax.linen as nn
    import jraph
    import optax

    class Network(nn.Module):
        @nn.compact
        def __call__(self, graph: Any) -> Array:
            graph = jraph.GraphConvolution(nn.Dense(64), add_self_edges=True)(graph)
            graph = graph._replace(nodes=nn.relu(graph.nodes))
            return jraph.GraphConvolution(nn.Dense(7), add_self_edges=True)(graph).nodes

    def loss(weights: Any, graph: Any, labels: Array) -> Array:
        logits = Network().apply(weights, graph)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    rng = np.random.default_rng(0)
    senders, receivers = rng.integers(0, 10_000, (2, 100_000), np.int32)
    graph = jraph.GraphsTuple(
        nodes=rng.standard_normal((10_000, 128), np.float32),
        edges=None,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([10_000], np.int32),
        n_edge=np.array([100_000], np.int32),
    )
    weights = jax.jit(Network().init)(jax.random.key(0), graph)
    labels = rng.integers(0, 7, 10_000, np.int32)
    return *training_step(loss, optax.adam(1e-2), weights), graph, labels


def neighbours() -> Program:
    """The 16 nearest neighbours of each of 2,048 points in 3-D, by `lax.top_k`"""

    def search(points: Array) -> tuple[Array, Array]:
        squared = jnp.sum((points[:, None] - points[None]) ** 2, axis=-1)
        nearest, indices = lax.top_k(-squared, 16)
        return jnp.sqrt(-nearest), points[indices].mean(axis=1)

    return search, np.random.default_rng(0).standard_normal((2048, 3), np.float32)
