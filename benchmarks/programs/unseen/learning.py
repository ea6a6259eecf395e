"""Vision and language."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program

__all__ = ["attentive_translator", "unet_masks"]


def unet_masks() -> Program:
    """Per-pixel class probabilities from a Flax U-Net with group norm, for 8 images of 64 x 64"""
    import flax.linen as nn

    def block(x: Array, width: int) -> Array:
        for _ in range(2):
            x = nn.relu(nn.GroupNorm(num_groups=4)(nn.Conv(width, (3, 3))(x)))
        return x

    class UNet(nn.Module):
        @nn.compact
        def __call__(self, x: Array) -> Array:
            skips = []
            for width in (16, 32):
                skips.append(block(x, width))
                x = nn.max_pool(skips[-1], (2, 2), strides=(2, 2))
            x = block(x, 64)
            for skip in reversed(skips):
                x = jax.image.resize(x, (*skip.shape[:3], x.shape[3]), "bilinear")
                x = block(jnp.concatenate([x, skip], axis=-1), skip.shape[3])
            return nn.softmax(nn.Conv(3, (1, 1))(x))

    images = np.random.default_rng(0).random((8, 64, 64, 3), np.float32)
    model = UNet()
    return model.apply, jax.jit(model.init)(jax.random.key(0), images[:1]), images


def attentive_translator() -> Program:
    """The gradient of an Equinox GRU encoder and decoder with attention, on 32 pairs of 20 words"""
    import equinox as eqx
    import optax

    words, width = 2000, 128
    keys = jax.random.split(jax.random.key(0), 5)
    layers = {
        "source": eqx.nn.Embedding(words, width, key=keys[0]),
        "target": eqx.nn.Embedding(words, width, key=keys[1]),
        "encoder": eqx.nn.GRUCell(width, width, key=keys[2]),
        "decoder": eqx.nn.GRUCell(2 * width, width, key=keys[3]),
        "output": eqx.nn.Linear(width, words, key=keys[4]),
    }

    def translate(layers: dict[str, Any], source: Array, prefix: Array) -> Array:
        def encode(state: Array, word: Array) -> tuple[Array, Array]:
            state = layers["encoder"](word, state)
            return state, state

        last, memory = jax.lax.scan(encode, jnp.zeros(width), jax.vmap(layers["source"])(source))

        def decode(state: Array, word: Array) -> tuple[Array, Array]:
            context = jax.nn.softmax(memory @ state / width**0.5) @ memory
            state = layers["decoder"](jnp.concatenate([word, context]), state)
            return state, state

        _, states = jax.lax.scan(decode, last, jax.vmap(layers["target"])(prefix))
        return jax.vmap(layers["output"])(states)

    def loss(layers: dict[str, Any], sources: Array, targets: Array) -> Array:
        logits = jax.vmap(translate, in_axes=(None, 0, 0))(layers, sources, targets[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, targets[:, 1:]).mean()

    sources, targets = np.random.default_rng(0).integers(words, size=(2, 32, 20), dtype=np.int32)
    return jax.value_and_grad(loss), layers, sources, targets
