"""Language models."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.programs import Program
from benchmarks.programs.headline.training import training_step

__all__ = ["decoding", "lstm"]


def decoding() -> Program:
    """Top-k sampling of 8 x 32 tokens from a cached Flax transformer: 2 layers, 8,000 words"""
    import flax.linen as nn

    batch, length, width, vocabulary = 8, 32, 128, 8000

    class Network(nn.Module):
        @nn.compact
        def __call__(self, tokens: Array, positions: Array) -> Array:
            x = nn.Embed(vocabulary, width)(tokens) + nn.Embed(length, width)(positions)
            for _ in range(2):
                x += nn.MultiHeadDotProductAttention(4, decode=True)(nn.LayerNorm()(x))
                x += nn.Dense(width)(nn.gelu(nn.Dense(4 * width)(nn.LayerNorm()(x))))
            return nn.Dense(vocabulary)(nn.LayerNorm()(x))

    def generate(key: Array, weights: Any, cache: Any, prompts: Array) -> Array:
        def step(state: tuple[Array, Any], position: Array) -> tuple[tuple[Array, Any], Array]:
            tokens, cache = state
            logits, changed = Network().apply(
                {"params": weights, "cache": cache}, tokens, position[None], mutable=["cache"]
            )
            best, words = lax.top_k(logits[:, -1] / 0.8, 40)
            choice = jax.random.categorical(jax.random.fold_in(key, position), best)
            tokens = jnp.take_along_axis(words, choice[:, None], axis=1)
            return (tokens, changed["cache"]), tokens[:, 0]

        return lax.scan(step, (prompts, cache), jnp.arange(length))[1].T

    text = np.random.default_rng(0).integers(0, vocabulary, (batch, length), np.int32)
    variables = jax.jit(Network().init)(jax.random.key(0), text, jnp.arange(length))
    return generate, jax.random.key(1), variables["params"], variables["cache"], text[:, :1]


def lstm() -> Program:
    """A training step of a Flax LSTM of width 128, on 32 lines of 64 characters"""
    import flax.linen as nn
    import optax

    class Network(nn.Module):
        @nn.compact
        def __call__(self, characters: Array) -> Array:
            return nn.Dense(96)(nn.RNN(nn.OptimizedLSTMCell(128))(nn.Embed(96, 64)(characters)))

    def loss(weights: Any, text: Array) -> Array:
        logits = Network().apply(weights, text[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, text[:, 1:]).mean()

    text = np.random.default_rng(0).integers(0, 96, (32, 65), np.int32)
    weights = jax.jit(Network().init)(jax.random.key(0), text)
    return *training_step(loss, optax.adam(1e-3), weights), text
