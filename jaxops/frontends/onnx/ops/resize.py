"""Resizing. Which elements an output reads, and their weights, are computed on the host."""

import math
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.frontends.onnx.ops.table import Flag, Ints, axis_of, movement
from jaxops.frontends.onnx.values import accumulator, convert, is_float

Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
_NEAREST: dict[str, Callable[[Any], Any]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def cubic(distance: Any, a: float) -> Any:
    """The weight of Keys's cubic convolution, for distances from 0 to 2."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return near * (distance <= 1) + far * (distance > 1)


def _sources(kind: str, old: int, new: int, scale: Any, crop: tuple[float, float]) -> np.ndarray:
    """Where each output lies in the input. A `scale` of None is exactly `new / old`."""
    at = np.arange(new, dtype=np.float64)
    if kind in ("align_corners", "tf_crop_and_resize"):
        start, end = crop if kind == "tf_crop_and_resize" else (0, int(new > 1))
        if new == 1:
            return at + (start + end) * (old - 1) / 2
        return start * (old - 1) + at * (end - start) * (old - 1) / (new - 1)
    if kind == "pytorch_half_pixel" and new == 1:
        return at
    at += 0 if kind == "asymmetric" else 0.5
    if scale is None:
        at = at * old / new
    else:
        # A float32 scale stands for a number such as 0.6, and a tie must stay one.
        exact = at / scale
        ties = np.rint(2 * exact) / 2
        at = np.where(np.abs(exact - ties) <= exact * 2.0**-24, ties, exact)
        at += (old - new / scale) / 2 if kind == "half_pixel_symmetric" else 0
    return at if kind in ("asymmetric", "tf_half_pixel_for_nn") else at - 0.5


def _taps(
    at: np.ndarray, old: int, a: float | None, stretch: float, exclude_outside: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions that each output reads, and their weights. `a` is None for linear ones."""
    radius = 1 if a is None else 2
    reach = math.ceil(radius * stretch)
    places = np.floor(at)[:, None] + np.arange(1 - reach, reach + 1)
    distance = np.minimum(np.abs(places - at[:, None]) / stretch, radius)
    weights = 1 - distance if a is None else cubic(distance, a)
    if exclude_outside:
        weights *= (places >= 0) & (places < old)
    total = weights.sum(1, keepdims=True)
    return places, weights / np.where(total == 0, 1, total)


def _take(x: Array, places: np.ndarray, axis: int) -> Array:
    return jnp.take(x, np.clip(places, 0, x.shape[axis] - 1).astype(np.int32), axis, mode="clip")


def _lengths(old: Ints, scales: Any, sizes: Any, policy: str) -> list[tuple[int, float | None]]:
    """The new length of each axis, and its scale unless that is the ratio of the lengths."""
    if bool(scales) == bool(sizes) or len(scales or sizes) != len(old):
        raise ValueError(f"it needs either scales or sizes, one for each of {len(old)} axes.")
    if scales:
        return [(int(np.float32(n) * np.float32(s)), s) for n, s in zip(old, scales, strict=True)]
    if policy == "stretch":
        return [(size, None) for size in sizes]
    scale = (min if policy == "not_larger" else max)(np.divide(sizes, old))
    return [(int(scale * n + 0.5), scale) for n in old]


@movement("Resize", static=(1, 2, 3), since=11)
def resize(
    x: Array,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    mode: Literal["nearest", "linear", "cubic"],
    coordinate_transformation_mode: Coordinates,
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
    antialias: Flag = 0,
    axes: Ints | None = None,
    cubic_coeff_a: float = -0.75,
    exclude_outside: Flag = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
) -> Array:
    kind, dtype = coordinate_transformation_mode, x.dtype
    axes = [axis_of(axis, x.ndim) for axis in axes or range(x.ndim)]
    lengths = _lengths([x.shape[axis] for axis in axes], scales, sizes, keep_aspect_ratio_policy)
    roi = roi if roi and kind == "tf_crop_and_resize" else [0] * len(axes) + [1] * len(axes)
    if mode != "nearest":
        x = convert(x, accumulator(dtype) if is_float(dtype) else np.float32)
    outside = np.zeros((), bool)
    for i, (axis, (new, scale)) in enumerate(zip(axes, lengths, strict=True)):
        old, crop = x.shape[axis], (roi[i], roi[len(axes) + i])
        if new == old and scale in (None, 1) and crop == (0, 1):
            continue
        at, trailing = _sources(kind, old, new, scale, crop), [1] * (x.ndim - axis - 1)
        if kind == "tf_crop_and_resize":
            outside = outside | ((at < 0) | (at > old - 1)).reshape(new, *trailing)
        if mode == "nearest" or not new:
            x = _take(x, _NEAREST[nearest_mode](at), axis)
            continue
        stretch = max(1 / (scale or new / old), 1) if antialias else 1
        a = cubic_coeff_a if mode == "cubic" else None
        places, weights = _taps(at, old, a, stretch, exclude_outside)
        weights = weights.astype(x.dtype).reshape(*weights.shape, *trailing)
        x = (_take(x, places, axis) * weights).sum(axis + 1)
    if outside.any():
        x = jnp.where(outside, np.array(extrapolation_value).astype(x.dtype), x)
    if x.dtype != dtype and not is_float(dtype):
        x = jnp.rint(x).astype(dtype)  # which saturates
    return x


@movement("Upsample", static=(1,))
def upsample(x: Array, scales: Any, *, mode: Literal["nearest", "linear"]) -> Array:
    return resize(
        x,
        None,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
