"""The sound layers that the ports share. Statistics and angles are kept in float32 or wider."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from benchmarks.faults.scopes import Scope

Rotation = tuple[Array, Array]
"""The cosine and sine of each position's angles."""


def wide(dtype: DTypeLike) -> DTypeLike:
    return jnp.promote_types(dtype, jnp.float32)


def widened(x: Array) -> Array:
    return x.astype(wide(x.dtype))


def embedding(scope: Scope, indices: Array) -> Array:
    return scope["weight"][indices]


def position_table(scope: Scope, length: int) -> Array:
    return scope["weight"][:length]


def sinusoid_table(scope: Scope, length: int) -> Array:
    """A table of positions that was computed and not learnt."""
    return scope["weight"][:length]


def linear(scope: Scope, x: Array) -> Array:
    y = jnp.einsum("...i,oi->...o", x, scope["weight"])
    return y + scope["bias"] if "bias" in scope else y


def tied_head(scope: Scope, x: Array, table: str) -> Array:
    return jnp.einsum("...i,oi->...o", x, scope.weights[table])


def convolution(scope: Scope, x: Array, stride: int = 1, padding: int | str = 0) -> Array:
    """Channels come last in `x`. The kernel has PyTorch's layout."""
    axes = "HW"[: x.ndim - 2]
    pads = padding if isinstance(padding, str) else [(padding, padding)] * len(axes)
    layouts = f"N{axes}C", f"OI{axes}", f"N{axes}C"
    strides = [stride] * len(axes)
    y = lax.conv_general_dilated(x, scope["weight"], strides, pads, dimension_numbers=layouts)
    return y + scope["bias"] if "bias" in scope else y


def layer_norm(scope: Scope, x: Array, eps: float) -> Array:
    centred = widened(x) - widened(x).mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return affine(scope, centred * lax.rsqrt(variance + eps)).astype(x.dtype)


def rms_norm(scope: Scope, x: Array, eps: float) -> Array:
    mean_square = jnp.square(widened(x)).mean(-1, keepdims=True)
    return affine(scope, x * lax.rsqrt(mean_square + eps)).astype(x.dtype)


def batch_norm(scope: Scope, x: Array, eps: float = 1e-5) -> Array:
    """The statistics are the stored ones, in training too, as is usual in fine-tuning."""
    centred = widened(x) - scope["running_mean"]
    return affine(scope, centred * lax.rsqrt(widened(scope["running_var"]) + eps)).astype(x.dtype)


def affine(scope: Scope, x: Array) -> Array:
    return x * scope["weight"] + scope["bias"] if "bias" in scope else x * scope["weight"]


def gelu(scope: Scope, x: Array) -> Array:
    return jax.nn.gelu(x, approximate=False)


def tanh_gelu(scope: Scope, x: Array) -> Array:
    return jax.nn.gelu(x, approximate=True)


def silu(scope: Scope, x: Array) -> Array:
    return jax.nn.silu(x)


def relu(scope: Scope, x: Array) -> Array:
    return jax.nn.relu(x)


def residual(scope: Scope, x: Array, branch: Array) -> Array:
    return x + branch


def average_pool(scope: Scope, x: Array) -> Array:
    return x.mean((1, 2))


def split_heads(x: Array, size: int) -> Array:
    return x.reshape(*x.shape[:2], -1, size)


def causal_mask(length: int) -> Array:
    return jnp.tri(length, dtype=bool)


def attention(
    scope: Scope,
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    scale: float | None = None,
) -> Array:
    """The operands are (batch, position, head, feature), and the result's heads are merged."""
    scores = jnp.einsum("bqhd,bkhd->bhqk", q * (scale or q.shape[-1] ** -0.5), k)
    if mask is not None:
        scores = scope("mask", masked, scores, mask)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", scope("softmax", softmax, scores), v)
    return mixed.reshape(*q.shape[:2], -1)


def masked(scope: Scope, scores: Array, mask: Array) -> Array:
    return jnp.where(mask, scores, jnp.finfo(scores.dtype).min)


def softmax(scope: Scope, scores: Array) -> Array:
    return jax.nn.softmax(widened(scores)).astype(scores.dtype)


def frequencies(size: int, base: float, dtype: DTypeLike) -> Array:
    return 1 / base ** (jnp.arange(0, size, 2, dtype=wide(dtype)) / size)


def rotation(scope: Scope, positions: Array, size: int, base: float, dtype: DTypeLike) -> Rotation:
    angles = positions[..., None, None] * frequencies(size, base, dtype)
    return jnp.cos(angles).astype(dtype), jnp.sin(angles).astype(dtype)


def rotate(scope: Scope, x: Array, cos: Array, sin: Array) -> Array:
    """Feature i of the first half pairs with feature i of the second."""
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
