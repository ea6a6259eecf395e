"""Computer vision."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.programs import Program
from benchmarks.programs.headline.training import training_step

__all__ = ["augment", "cnn", "generator", "mobilenet"]


def cnn() -> Program:
    """A training step of a Flax CNN with max pooling, on 32 images of 28 x 28"""
    import flax.linen as nn
    import optax

    class Network(nn.Module):
        @nn.compact
        def __call__(self, x: Array) -> Array:
            for channels in 32, 64:
                x = nn.max_pool(nn.relu(nn.Conv(channels, (3, 3))(x)), (2, 2), strides=(2, 2))
            x = nn.relu(nn.Dense(256)(x.reshape(len(x), -1)))
            return nn.Dense(10)(x)

    def loss(weights: Any, images: Array, labels: Array) -> Array:
        logits = Network().apply(weights, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    rng = np.random.default_rng(0)
    images, labels = rng.random((32, 28, 28, 1), np.float32), rng.integers(0, 10, 32, np.int32)
    weights = jax.jit(Network().init)(jax.random.key(0), images)
    return *training_step(loss, optax.sgd(0.01, momentum=0.9), weights), images, labels


def mobilenet() -> Program:
    """The gradient of three depthwise-separable Equinox blocks, on 8 images of 32 x 32"""
    import equinox as eqx
    import optax
    from equinox import nn

    keys = iter(jax.random.split(jax.random.key(0), 8))
    activation = nn.Lambda(jax.nn.hard_swish)
    layers: list[Any] = [nn.Conv2d(3, 16, 3, stride=2, padding=1, key=next(keys)), activation]
    for before, after, stride in (16, 32, 1), (32, 64, 2), (64, 64, 1):
        depthwise = nn.Conv2d(before, before, 3, stride, padding=1, groups=before, key=next(keys))
        layers += [depthwise, activation, nn.Conv2d(before, after, 1, key=next(keys)), activation]
    layers += [nn.Lambda(lambda x: x.mean(axis=(1, 2))), nn.Linear(64, 10, key=next(keys))]
    weights, structure = eqx.partition(nn.Sequential(layers), eqx.is_array)

    def loss(weights: Any, images: Array, labels: Array) -> Array:
        logits = jax.vmap(eqx.combine(weights, structure))(images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    rng = np.random.default_rng(0)
    images = rng.standard_normal((8, 3, 32, 32), np.float32)
    return jax.value_and_grad(loss), weights, images, rng.integers(0, 10, 8, np.int32)


def augment() -> Program:
    """dm-pix's crop, flip, rotation, colour jitter and blur of 32 images of 64 x 64"""
    import dm_pix as pix

    def transform(key: Array, image: Array) -> Array:
        crop, flip, turn, brightness, saturation, contrast = jax.random.split(key, 6)
        image = pix.random_flip_left_right(flip, pix.random_crop(crop, image, (56, 56, 3)))
        image = pix.rotate(image, jax.random.uniform(turn, minval=-0.3, maxval=0.3))
        image = pix.random_saturation(saturation, image, 0.7, 1.3)
        image = pix.random_brightness(brightness, image, 0.2)
        image = pix.random_contrast(contrast, image, 0.8, 1.2)
        return jnp.clip(pix.gaussian_blur(image, sigma=1.0, kernel_size=5), 0, 1)

    images = np.random.default_rng(0).random((32, 64, 64, 3), np.float32)
    return jax.vmap(transform), jax.random.split(jax.random.key(0), 32), images


def generator() -> Program:
    """A Flax DCGAN generator's transposed convolutions, for 32 images of 32 x 32"""
    import flax.linen as nn

    class Network(nn.Module):
        @nn.compact
        def __call__(self, z: Array) -> Array:
            x = nn.Dense(4 * 4 * 256)(z).reshape(len(z), 4, 4, 256)
            for channels in 128, 64, 3:
                x = nn.relu(nn.BatchNorm(use_running_average=True)(x))
                x = nn.ConvTranspose(channels, (4, 4), strides=(2, 2))(x)
            return jnp.tanh(x)

    z = np.random.default_rng(0).standard_normal((32, 100), np.float32)
    return Network().apply, jax.jit(Network().init)(jax.random.key(0), z), z
