"""A transformer and a convolutional network from Equinox's layers, trained by Optax."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))


class Block(eqx.Module):
    attention: eqx.nn.MultiheadAttention
    mlp: eqx.nn.MLP
    norms: list
    dropout: eqx.nn.Dropout

    def __init__(self, width, heads, dtype, key):
        first, second = jax.random.split(key)
        self.attention = eqx.nn.MultiheadAttention(
            heads, width, use_key_bias=True, dtype=dtype, key=first
        )
        self.mlp = eqx.nn.MLP(width, width, 4 * width, 1, jax.nn.gelu, dtype=dtype, key=second)
        self.norms = [eqx.nn.LayerNorm(width, dtype=dtype) for _ in range(2)]
        self.dropout = eqx.nn.Dropout(0.1)

    def __call__(self, x, key):
        causal = jnp.tril(jnp.ones((len(x), len(x)), bool))
        h = jax.vmap(self.norms[0])(x)
        x += self.attention(h, h, h, mask=causal)
        h = jax.vmap(self.norms[1])(x)
        h = jax.vmap(self.mlp)(h)
        return x + self.dropout(h, key=key)


class Transformer(eqx.Module):
    embedding: eqx.nn.Embedding
    blocks: list
    head: eqx.nn.Linear

    def __init__(self, dtype, key, words=64, width=32, heads=4, depth=2):
        first, last, *keys = jax.random.split(key, depth + 2)
        self.embedding = eqx.nn.Embedding(words, width, dtype=dtype, key=first)
        self.blocks = [Block(width, heads, dtype, k) for k in keys]
        self.head = eqx.nn.Linear(width, words, dtype=dtype, key=last)

    def __call__(self, tokens, key):
        x = jax.vmap(self.embedding)(tokens)
        for block, k in zip(self.blocks, jax.random.split(key, len(self.blocks)), strict=True):
            x = block(x, k)
        return jax.vmap(self.head)(x)


class ConvNet(eqx.Module):
    first: eqx.nn.Conv2d
    norm: eqx.nn.GroupNorm
    second: eqx.nn.Conv2d
    head: eqx.nn.Linear

    def __init__(self, dtype, key):
        keys = jax.random.split(key, 3)
        self.first = eqx.nn.Conv2d(3, 8, 3, padding=1, dtype=dtype, key=keys[0])
        self.norm = eqx.nn.GroupNorm(2, 8, dtype=dtype)
        self.second = eqx.nn.Conv2d(8, 16, 3, padding=1, dtype=dtype, key=keys[1])
        self.head = eqx.nn.Linear(16, 10, dtype=dtype, key=keys[2])

    def __call__(self, image, key):
        x = self.first(image)
        x = jax.nn.relu(self.norm(x))
        x = eqx.nn.MaxPool2d(2, 2)(x)
        x = jax.nn.silu(self.second(x))
        x = eqx.nn.AvgPool2d(2, 2)(x)
        return self.head(x.mean((1, 2)))


def loss(model, inputs, labels, key):
    logits = jax.vmap(model)(inputs, jax.random.split(key, len(inputs)))
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def train_step(model, state, inputs, labels, key):
    value, grads = eqx.filter_value_and_grad(loss)(model, inputs, labels, key)
    updates, state = OPTIMIZER.update(grads, state, eqx.filter(model, eqx.is_array))
    return eqx.apply_updates(model, updates), state, value


def shapes(kind, dtype, batch=4, length=16, **sizes):
    """The arguments of `train_step`, with nothing allocated."""

    def arguments():
        key = jax.random.key(0)
        model = kind(dtype, key, **sizes)
        state = OPTIMIZER.init(eqx.filter(model, eqx.is_array))
        if kind is ConvNet:
            images = jnp.zeros((batch, 3, length, length), dtype)
            return model, state, images, jnp.zeros(batch, jnp.int32), key
        tokens = jnp.zeros((batch, length), jnp.int32)
        return model, state, tokens, tokens, key

    return eqx.filter_eval_shape(arguments)


def arrays(kind, dtype, seed=0, batch=2, length=8, **sizes):
    """The arguments of `loss`."""
    rng = np.random.default_rng(seed)
    key = jax.random.key(seed)

    def weights(x):
        if not isinstance(x, jax.ShapeDtypeStruct):
            return x
        if x.ndim == 1:
            return jnp.asarray(rng.normal(0.5, 0.3, x.shape).astype(dtype))
        return jnp.asarray(rng.normal(0, np.prod(x.shape[1:]) ** -0.5, x.shape).astype(dtype))

    model, _, inputs, labels, _ = shapes(kind, dtype, batch, length, **sizes)
    values = rng.normal(size=inputs.shape) if kind is ConvNet else rng.integers(0, 64, inputs.shape)
    labels = rng.integers(0, 10, labels.shape, np.int32)
    return jax.tree.map(weights, model), values.astype(inputs.dtype), labels, key
