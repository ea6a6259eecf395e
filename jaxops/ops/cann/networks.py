"""Steps of particular networks: Mamba, expert routing, LoRA, attention and vision models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.arithmetic import add
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.reductions.segsum import segsum as _segsum
from jaxops.kernels.reductions.sinkhorn import sinkhorn as _sinkhorn
from jaxops.ops.arguments import ArgumentError, as_size
from jaxops.ops.cann.staging import as_indices, as_sizes, check_axes, check_shape, staged
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote


@op(cann="segsum", namespace="cann", takes=dtypes.FLOATS)
@staged()
def segsum(x: ArrayLike) -> Array:
    """Mamba-2's decay matrix: `exp(x[j + 1] + ... + x[i])` for `j <= i`, and 0 above the diagonal.

    Args:
        x: Logarithms of decay factors, along the last axis. `-inf` cuts a sequence in two.

    Returns:
        An array `[..., n, n]` with ones on its diagonal.

    Error on the CPU: at most 0.51 ULP in half types and float32; 256 in float64. That holds in
    float64 while each sum is below 128 in magnitude: `exp` magnifies its rounding.

    >>> jaxops.cann.segsum(jnp.log(jnp.array([1.0, 0.5, 0.25])))
    Array([[1.   , 0.   , 0.   ],
           [0.5  , 1.   , 0.   ],
           [0.125, 0.25 , 1.   ]], dtype=float32)
    """
    check_axes("x", x, "..., n")
    return _segsum(x)


@op(cann="sinkhorn", namespace="cann", takes=dtypes.FLOATS)
@staged("tol", "max_iterations")
def sinkhorn(cost: ArrayLike, tol: float = 1e-4, *, max_iterations: int = 10_000) -> Array:
    """`exp(cost)`, with its rows and columns scaled in turn until each kind has equal sums.

    Its derivative is that of the balanced matrix, and does not go through the iterations.

    Args:
        cost: A matrix `[tokens, experts]` of logits.
        tol: It stops once the factors of the columns change by no more than this on average.
        max_iterations: It stops after this many in any case, where CANN would go on.

    Returns:
        A matrix whose rows each add up to about `1 / tokens`, and its columns to `1 / experts`.

    Error on the CPU: at most 0.51 ULP in half types and float32; 64 in float64. That is from the
    same iterations in exact arithmetic, and in float64 for logits up to 32 in magnitude. `tol`
    decides how far those iterations are from their limit.

    >>> jaxops.cann.sinkhorn(jnp.log(jnp.array([[9.0, 1.0], [9.0, 9.0]], "float16")))
    Array([[0.375, 0.125],
           [0.125, 0.375]], dtype=float16)
    """
    check_axes("cost", cost, "tokens, experts")
    if not tol >= 0:
        raise ArgumentError(f"tol is {tol}. Give 0 or more.")
    most = as_size("max_iterations", max_iterations, 1)
    return _sinkhorn(cost, tol=float(tol), max_iterations=most)


@op(cann="affine_grid", namespace="cann", takes=dtypes.FLOATS, operands=("theta",))
@staged("size", "align_corners")
def affine_grid(theta: ArrayLike, size: Sequence[int], align_corners: bool = False) -> Array:
    """The points at which a spatial transformer samples, from affine matrices, as in PyTorch.

    Args:
        theta: Matrices `[N, 2, 3]`, or `[N, 3, 4]` for volumes.
        size: The shape of the images to be made: `(N, C, H, W)` or `(N, C, D, H, W)`.
        align_corners: Whether -1 and 1 are the centres of the outer pixels, and not their edges.

    Returns:
        An array `[N, H, W, 2]` of x and y, or `[N, D, H, W, 3]` of x, y and z.

    Error on the CPU: at most 0.51 ULP in half types; 5 in float32 and float64. ULPs are measured
    at the sum of the magnitudes in a row of `theta`. Subnormals may be flushed to zero.

    >>> jaxops.cann.affine_grid(jnp.array([[[1.0, 0, 0], [0, 1, 3]]]), (1, 1, 1, 2))[0, 0]
    Array([[-0.5,  3. ],
           [ 0.5,  3. ]], dtype=float32)
    """
    theta = jnp.asarray(theta)
    batch, _, *sides = as_sizes("size", size, lengths=[4, 5])
    check_shape("theta", theta, (batch, len(sides), len(sides) + 1))
    matrices = jnp.expand_dims(upcast_half(theta), range(1, len(sides) + 1))
    grid = matrices[..., -1]
    for i, n in enumerate(reversed(sides)):
        steps = np.arange(1 - n, n, 2) / max(n - bool(align_corners), 1)
        grid += matrices[..., i] * steps.astype(grid.dtype).reshape(n, *[1] * (i + 1))
    return cast(grid, theta.dtype)


@op(
    cann="add_lora",
    namespace="cann",
    takes=dtypes.FLOATS,
    operands=("y", "x", "weightB", "weightA"),
)
def add_lora(
    y: ArrayLike,
    x: ArrayLike,
    weightB: ArrayLike,
    indices: ArrayLike,
    weightA: ArrayLike | None = None,
    layer_idx: int = 0,
    scale: ArrayLike = 1e-3,
    y_offset: int = 0,
    y_slice_size: int = -1,
) -> Array:
    """`y` plus a low-rank update, `scale * B @ A @ x`, with an adapter of its own for each row.

    It gathers a copy of the weights for each row, so it suits decoding more than long prompts.

    Args:
        y: The rows to update, `[batch, H3]`.
        x: The inputs, `[batch, H1]`.
        weightB: Each adapter's `B` for each layer, `[adapters, layers, H2, rank]`.
        indices: The adapter of each row. A row with -1, or any other that is not there, is kept.
        weightA: Likewise `A`, `[adapters, layers, rank, H1]`. Without it `x` is `[batch, rank]`.
        layer_idx: The layer.
        scale: A factor for the update. Its default is CANN's, and not 1.
        y_offset: The first column of `y` to update.
        y_slice_size: How many columns to update, which is `H2`, or -1 for that.

    Returns:
        The updated `y`, in its own dtype.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. ULPs are measured
    at the result for the operands' magnitudes. Subnormals may be flushed to zero.

    >>> b = jnp.array([[1.0], [2.0]]).reshape(1, 1, 2, 1)
    >>> jaxops.cann.add_lora(jnp.zeros((2, 3)), jnp.ones((2, 1)), b, [0, -1], scale=4, y_offset=1)
    Array([[0., 4., 8.],
           [0., 0., 0.]], dtype=float32)
    """
    arrays = y, x, weightB, weightA, as_indices("indices", indices), scale
    return _add_lora(*arrays, layer_idx, y_offset, y_slice_size)


@staged("layer", "start", "width")
def _add_lora(
    y: Any, x: Any, b: Any, a: Any, indices: Any, scale: Any, layer: int, start: int, width: int
) -> Array:
    check_axes("y", y, "batch, H3")
    check_axes("x", x, "batch, H1")
    check_axes("weightB", b, "adapters, layers, H2, rank")
    adapters, layers, columns, rank = b.shape
    check_shape("x", x, (y.shape[0], rank if a is None else x.shape[1]))
    check_shape("indices", indices, y.shape[:1])
    check_shape("scale", scale, ())
    if a is not None:
        check_shape("weightA", a, (adapters, layers, rank, x.shape[1]))
    if as_size("layer_idx", layer) >= layers:
        raise ArgumentError(f"layer_idx is {layer}, and there are {layers} layers. Choose one.")
    stop = as_size("y_offset", start) + columns
    if width not in (-1, columns) or stop > y.shape[1]:
        raise ArgumentError(
            f"y_offset is {start} and y_slice_size {width}. Give the place of the {columns} "
            f"columns of weightB among the {y.shape[1]} of y."
        )
    if adapters == 0:
        return y
    used = ((indices >= 0) & (indices < adapters))[:, None]
    update = jnp.where(used, upcast_half(x), 0)  # so that a row that is kept spoils no gradient
    for weights in (b,) if a is None else (a, b):
        chosen = upcast_half(weights[:, layer]).at[indices].get(mode="clip")
        update = jnp.einsum("bij,bj->bi", chosen, update, precision="highest")
    part = y[:, start:stop]
    total = upcast_half(part) + scale.astype(update.dtype) * update
    return y.at[:, start:stop].set(jnp.where(used, cast(total, y.dtype), part))


@op(
    cann="transform_bias_rescale_qkv",
    namespace="cann",
    takes=dtypes.FLOATS,
    operands=("qkv", "qkv_bias"),
)
@staged("num_heads")
def transform_bias_rescale_qkv(
    qkv: ArrayLike, qkv_bias: ArrayLike, num_heads: int
) -> tuple[Array, Array, Array]:
    """Packed queries, keys and values plus their bias, split into heads, with the queries scaled.

    Args:
        qkv: An array `[batch, tokens, 3 * num_heads * size]`.
        qkv_bias: A vector as long as its last axis.
        num_heads: The number of heads.

    Returns:
        `q / sqrt(size)`, `k` and `v`, each `[batch, num_heads, tokens, size]`.

    Error on the CPU: at most 0.51 ULP in half types; 3 in float32 and float64. Subnormals may be
    flushed to zero.

    >>> q, k, v = jaxops.cann.transform_bias_rescale_qkv(jnp.ones((1, 1, 12)), jnp.ones(12), 1)
    >>> q.ravel(), k.shape
    (Array([1., 1., 1., 1.], dtype=float32), (1, 1, 1, 4))
    """
    x, bias = promote(qkv, qkv_bias)
    check_axes("qkv", x, "batch, tokens, 3 * num_heads * size")
    check_shape("qkv_bias", bias, x.shape[2:])
    heads = as_size("num_heads", num_heads, 1)
    size, rest = divmod(x.shape[2], 3 * heads)
    if rest:
        raise ArgumentError(f"qkv has the shape {x.shape}. End it with a multiple of {3 * heads}.")
    packed = (upcast_half(x) + upcast_half(bias)).reshape(*x.shape[:2], 3, heads, size)
    q, k, v = packed.transpose(2, 0, 3, 1, 4)
    return cast(q * (1 / math.sqrt(size or 1)), x.dtype), cast(k, x.dtype), cast(v, x.dtype)


@op(cann="ada_cast", namespace="cann", takes=dtypes.INTEGERS)
@staged("pixel")
def ada_cast(x: ArrayLike, pixel: int = 65535) -> Array:
    """Raw sensor values as float16 shares of the white level: `float32(x) * (1 / pixel)`.

    Args:
        x: Integers, which in CANN are uint16.
        pixel: The white level, which is positive.

    Returns:
        A float16 array. What would overflow is 65504.

    Error: exact. Each step of the formula is rounded to float32, as in CANN.

    >>> jaxops.cann.ada_cast(jnp.array([0, 256, 1024], "uint16"), pixel=1024)
    Array([0.  , 0.25, 1.  ], dtype=float16)
    """
    factor = np.float32(1) / np.float32(as_size("pixel", pixel, 1))
    return cast(jnp.clip(jnp.asarray(x).astype(np.float32) * factor, -65504, 65504), np.float16)


@op(cann="stride_add", namespace="cann", takes=dtypes.FLOATS, operands=("x1", "x2"))
@staged("x1_c1_offset", "x2_c1_offset", "c1_len")
def stride_add(
    x1: ArrayLike, x2: ArrayLike, x1_c1_offset: int, x2_c1_offset: int, c1_len: int
) -> Array:
    """The sum of a run of channel blocks from each of two NC1HWC0 tensors.

    Args:
        x1: An array `[N, C1, H, W, C0]`.
        x2: Another, which may differ in `C1`.
        x1_c1_offset: The first block of `x1`.
        x2_c1_offset: The first block of `x2`.
        c1_len: How many blocks to add.

    Returns:
        An array `[N, c1_len, H, W, C0]`.

    Error: correctly rounded. Subnormals may be flushed to zero.

    >>> x = jnp.arange(3.0).reshape(1, 3, 1, 1, 1)
    >>> jaxops.cann.stride_add(x, x, 0, 1, 2).ravel()
    Array([1., 3.], dtype=float32)
    """
    count, runs = as_size("c1_len", c1_len), []
    for name, x, start in zip(
        ("x1", "x2"), promote(x1, x2), (x1_c1_offset, x2_c1_offset), strict=True
    ):
        check_axes(name, x, "N, C1, H, W, C0")
        if (stop := as_size(f"{name}_c1_offset", start) + count) > x.shape[1]:
            raise ArgumentError(
                f"{name} has {x.shape[1]} blocks, and {stop} are needed. Add fewer."
            )
        runs.append(x[:, start:stop])
    check_shape("the run of x2", runs[1], runs[0].shape)
    return add(*runs)
