"""Networks for graphs, images and words."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program
from benchmarks.programs.headline.training import training_step

__all__ = ["molecule_graphnet", "patch_transformer", "skip_gram"]


def molecule_graphnet() -> Program:
    """The gradient of three rounds of a jraph GraphNetwork, on a batch of 128 molecules"""
    import flax.linen as nn
    import jraph
    import optax

    molecules, atoms, bonds, width = 128, 24, 52, 64

    def update() -> Any:
        layers = [nn.Dense(width), nn.silu, nn.Dense(width), nn.LayerNorm()]
        return jraph.concatenated_args(nn.Sequential(layers))

    class Network(nn.Module):
        @nn.compact
        def __call__(self, graph: Any) -> Array:
            graph = jraph.GraphMapFeatures(nn.Dense(width), nn.Dense(width))(graph)
            for _ in range(3):
                graph = jraph.GraphNetwork(update(), update(), update())(graph)
            return nn.Dense(2)(graph.globals)

    def loss(weights: Any, graph: Any, labels: Array) -> Array:
        logits = Network().apply(weights, graph)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    rng = np.random.default_rng(0)
    ends = rng.integers(0, atoms, (2, molecules, bonds)) + atoms * np.arange(molecules)[:, None]
    senders, receivers = ends.reshape(2, -1).astype(np.int32)
    graph = jraph.GraphsTuple(
        nodes=rng.standard_normal((molecules * atoms, 9), np.float32),
        edges=rng.standard_normal((molecules * bonds, 3), np.float32),
        senders=senders,
        receivers=receivers,
        globals=np.zeros((molecules, 1), np.float32),
        n_node=np.full(molecules, atoms, np.int32),
        n_edge=np.full(molecules, bonds, np.int32),
    )
    weights = jax.jit(Network().init)(jax.random.key(0), graph)
    return jax.value_and_grad(loss), weights, graph, rng.integers(0, 2, molecules, np.int32)


def patch_transformer() -> Program:
    """Class probabilities from a Flax vision transformer of 4 layers, for 32 images of 32 x 32"""
    import flax.linen as nn

    width = 128

    class Network(nn.Module):
        @nn.compact
        def __call__(self, images: Array) -> Array:
            x = nn.Conv(width, (4, 4), strides=4)(images).reshape(len(images), -1, width)
            token = self.param("token", nn.initializers.normal(0.02), (1, 1, width))
            x = jnp.concatenate([jnp.tile(token, (len(x), 1, 1)), x], axis=1)
            x += self.param("positions", nn.initializers.normal(0.02), x.shape[1:])
            for _ in range(4):
                x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x))
                x += nn.Dense(width)(nn.gelu(nn.Dense(2 * width)(nn.LayerNorm()(x))))
            return nn.softmax(nn.Dense(10)(nn.LayerNorm()(x[:, 0])))

    images = np.random.default_rng(0).standard_normal((32, 32, 32, 3), np.float32)
    return Network().apply, jax.jit(Network().init)(jax.random.key(0), images), images


def skip_gram() -> Program:
    """A training step of word2vec with 5 negative samples, on 4,096 pairs of 20,000 words"""
    import optax

    vocabulary, width, pairs = 20_000, 100, 4096

    def loss(tables: Any, key: Array, centres: Array, contexts: Array, noise: Array) -> Array:
        negatives = jax.random.randint(key, (pairs, 5), 0, len(noise))
        candidates = jnp.concatenate([contexts[:, None], noise[negatives]], axis=1)
        logits = jnp.einsum("bd,bcd->bc", tables["centre"][centres], tables["context"][candidates])
        return optax.sigmoid_binary_cross_entropy(logits, jnp.zeros(6).at[0].set(1)).sum(1).mean()

    rng = np.random.default_rng(0)
    zipf = 1 / np.arange(1, vocabulary + 1)
    centres, contexts = rng.choice(vocabulary, (2, pairs), p=zipf / zipf.sum()).astype(np.int32)
    noise = rng.choice(vocabulary, 1_000_000, p=zipf**0.75 / np.sum(zipf**0.75)).astype(np.int32)
    tables = {
        name: 0.1 * rng.standard_normal((vocabulary, width), np.float32)
        for name in ("centre", "context")
    }
    step = training_step(loss, optax.adam(1e-3), tables)
    return *step, jax.random.key(0), centres, contexts, noise
