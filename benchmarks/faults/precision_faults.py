"""Mistakes of precision, for `drift` to find. Each is right in exact arithmetic.

A line that it is right to blame ends with the comment in `MARK`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.typing import DTypeLike

from benchmarks.faults import layers, training
from benchmarks.faults.layers import Rotation, affine, frequencies, wide, widened
from benchmarks.faults.scopes import (
    Change,
    Layer,
    Scope,
    Weights,
    followed_by,
    given,
    instead,
    preceded_by,
)

MARK = "# planted"
HALVES = ("float16", "bfloat16")
DTYPES = ("float32", *HALVES)
MODES = ("forward", "training")
COARSER = {"float32": jnp.bfloat16, "float16": jnp.bfloat16, "bfloat16": jnp.float8_e4m3fn}


@dataclass(frozen=True)
class PrecisionFault:
    layers: tuple[Layer, ...]
    """It applies to any program that calls one of these."""
    change: Change
    dtypes: tuple[str, ...] = DTYPES
    modes: tuple[str, ...] = ("forward",)
    only: int | None = None
    """The index of the one call that it changes, if it does not change all."""
    has_line: bool = True
    """An omission has no line to blame."""
    master_weights: bool = True

    def changes(self, calls: Mapping[str, Layer]) -> dict[str, Change]:
        """The changes to a program that makes these calls, by path."""
        paths = [path for path, layer in calls.items() if layer in self.layers]
        if paths and self.only is not None:
            paths = [paths[self.only]]
        return dict.fromkeys(paths, self.change)


def one_pass_layer_norm(scope: Scope, x: Array, eps: float) -> Array:
    mean = x.mean(-1, keepdims=True)
    variance = (x * x).mean(-1, keepdims=True) - mean * mean  # planted
    return affine(scope, (x - mean) * lax.rsqrt(variance + eps))


def _centred(scope: Scope, x: Array) -> Array:
    """What a norm squares. Of these models' norms, only the RMS norm has no bias."""
    return x - x.mean(-1, keepdims=True) if "bias" in scope else x


def norm_with_narrow_squares(scope: Scope, x: Array, eps: float) -> Array:
    x = _centred(scope, x)
    variance = widened(x * x).mean(-1, keepdims=True)  # planted
    return affine(scope, x * lax.rsqrt(variance + eps)).astype(x.dtype)


def norm_summed_in_a_loop(scope: Scope, x: Array, eps: float) -> Array:
    x = _centred(scope, x)
    shares = (jnp.square(widened(x)) / x.shape[-1]).astype(x.dtype)
    variance = widened(_sum_in_a_loop(jnp.moveaxis(shares, -1, 0)))[..., None]
    return affine(scope, x * lax.rsqrt(variance + eps)).astype(x.dtype)


def pool_summed_in_a_loop(scope: Scope, x: Array) -> Array:
    pixels = x.reshape(len(x), -1, x.shape[-1]).swapaxes(0, 1)
    return _sum_in_a_loop(pixels) / len(pixels)


def _sum_in_a_loop(terms: Array) -> Array:
    def add(total: Array, term: Array) -> tuple[Array, None]:
        return total + term, None  # planted

    return lax.scan(add, jnp.zeros_like(terms[0]), terms)[0]  # planted


def unshifted_softmax(scope: Scope, scores: Array) -> Array:
    powers = jnp.exp(scores)  # planted
    return powers / powers.sum(-1, keepdims=True)  # planted


def additive_mask(scope: Scope, scores: Array, mask: Array) -> Array:
    return scores + (1 - mask.astype(scores.dtype)) * -1e9  # planted


def gelu_by_exp(scope: Scope, x: Array) -> Array:
    power = jnp.exp((8 / jnp.pi) ** 0.5 * (x + 0.044715 * x**3))  # planted
    return x * (power / (1 + power))


def silu_by_exp(scope: Scope, x: Array) -> Array:
    power = jnp.exp(x)  # planted
    return x * (power / (1 + power))


def narrow_angles(
    scope: Scope, positions: Array, size: int, base: float, dtype: DTypeLike
) -> Rotation:
    rates = frequencies(size, base, dtype)
    angles = positions[..., None, None].astype(dtype) * rates.astype(dtype)  # planted
    return jnp.cos(angles), jnp.sin(angles)


def narrow_sinusoids(scope: Scope, length: int) -> Array:
    dtype, half = scope["weight"].dtype, scope["weight"].shape[1] // 2
    rates = 10_000 ** -jnp.linspace(0, 1, half, dtype=wide(dtype))
    angles = jnp.arange(length, dtype=dtype)[:, None] * rates.astype(dtype)  # planted
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


def embedding_of_cast_tokens(scope: Scope, tokens: Array) -> Array:
    """As when a whole batch is cast to the model's dtype."""
    tokens = tokens.astype(scope["weight"].dtype).astype(tokens.dtype)  # planted
    return layers.embedding(scope, tokens)


def through(dtype: DTypeLike, x: Array) -> Array:
    return x.astype(dtype).astype(x.dtype)  # planted


def coarsened(x: Array) -> Array:
    return through(COARSER[x.dtype.name], x)


def in_float8(x: Array) -> Array:
    return through(jnp.float8_e5m2, x)


def attention_with_float8_cache(
    scope: Scope, q: Array, k: Array, v: Array, **options: Any
) -> Array:
    return layers.attention(scope, q, in_float8(k), in_float8(v), **options)


def log_of_softmax(scope: Scope, logits: Array, labels: Array) -> Array:
    logs = jnp.log(jax.nn.softmax(logits))  # planted
    return -widened(jnp.take_along_axis(logs, labels[..., None], axis=-1)).mean()  # planted


def compressed(gradient: Weights) -> Weights:
    """As for an all-reduce in bfloat16."""
    return {name: through(jnp.bfloat16, leaf) for name, leaf in gradient.items()}


def optimise_with_float16_moments(
    scope: Scope, optimiser: optax.GradientTransformation, gradient: Weights, state: Any
) -> tuple[Any, Any]:
    stored = jax.tree.map(lambda x: through(jnp.float16, x) if x.ndim else x, state)
    return optimiser.update(gradient, stored)


def narrow_update(scope: Scope, weights: Weights, updates: Weights) -> Weights:
    return {name: w + updates[name].astype(w.dtype) for name, w in weights.items()}  # planted


NORMS = layers.layer_norm, layers.rms_norm
PRODUCTS = layers.linear, layers.convolution
FLOAT16, TRAINING = ("float16",), ("training",)

FAULTS = {
    "one-pass variance": PrecisionFault((layers.layer_norm,), instead(one_pass_layer_norm), HALVES),
    "squares in float16": PrecisionFault(NORMS, instead(norm_with_narrow_squares), FLOAT16, MODES),
    "norm summed in a loop": PrecisionFault(NORMS, instead(norm_summed_in_a_loop), HALVES, only=-1),
    "pool summed in a loop": PrecisionFault(
        (layers.average_pool,), instead(pool_summed_in_a_loop), HALVES
    ),
    "softmax without the shift": PrecisionFault((layers.softmax,), instead(unshifted_softmax)),
    "mask of -1e9": PrecisionFault((layers.masked,), instead(additive_mask), FLOAT16),
    "GELU by exp": PrecisionFault((layers.tanh_gelu,), instead(gelu_by_exp)),
    "SiLU by exp": PrecisionFault((layers.silu,), instead(silu_by_exp)),
    "narrow rotary angles": PrecisionFault(
        (layers.rotation,), instead(narrow_angles), HALVES, MODES
    ),
    "narrow position angles": PrecisionFault(
        (layers.sinusoid_table,), instead(narrow_sinusoids), HALVES
    ),
    "tokens cast to floats": PrecisionFault(
        (layers.embedding,), instead(embedding_of_cast_tokens), HALVES
    ),
    "one stray cast": PrecisionFault(
        (layers.residual,), followed_by(coarsened), modes=MODES, only=1
    ),
    "coarse operands": PrecisionFault(PRODUCTS, preceded_by(coarsened)),
    "one cast to float8": PrecisionFault(
        (layers.residual,), followed_by(in_float8), HALVES, only=2
    ),
    "float8 operands": PrecisionFault(PRODUCTS, preceded_by(in_float8), ("bfloat16",)),
    "float8 keys and values": PrecisionFault(
        (layers.attention,), instead(attention_with_float8_cache), HALVES
    ),
    "log of a softmax": PrecisionFault(
        (training.cross_entropy,), instead(log_of_softmax), HALVES, TRAINING
    ),
    "no loss scale": PrecisionFault(
        (training.gradient,), given(loss_scale=1), FLOAT16, TRAINING, has_line=False
    ),
    "too great a loss scale": PrecisionFault(
        (training.gradient,), given(loss_scale=2.0**32), FLOAT16, TRAINING, has_line=False
    ),
    "gradient sent in bfloat16": PrecisionFault(
        (training.average,), followed_by(compressed), ("float32",), TRAINING
    ),
    "moments stored in float16": PrecisionFault(
        (training.optimise,), instead(optimise_with_float16_moments), FLOAT16, TRAINING
    ),
    "no master weights": PrecisionFault(
        (training.update,), instead(narrow_update), HALVES, TRAINING, master_weights=False
    ),
}
