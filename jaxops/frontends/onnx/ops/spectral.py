"""Fourier transforms. A last axis holds the real part, and the imaginary one if there is one."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.frontends.onnx.ops.table import Flag, axis_of, op, scalar
from jaxops.ops.spectral.fourier import stft


def _joined(x: Array) -> Array:
    if x.shape[-1] not in (1, 2):
        raise ValueError(f"the last axis of its signal must have 1 or 2 parts, not {x.shape[-1]}.")
    return x[..., 0] if x.shape[-1] == 1 else lax.complex(x[..., 0], x[..., 1])


@op("DFT", static=(1, 2))
def transform(
    x: Array, length: Any = None, axis: Any = None, *, inverse: Flag, onesided: Flag
) -> Array:
    """Before opset 20 the axis was an attribute, with a default of its own."""
    axis, length = axis_of(-2 if axis is None else scalar(axis), x.ndim), scalar(length)
    if inverse and onesided:
        return jnp.fft.irfft(_joined(x), length, axis)[..., None]
    function = jnp.fft.ifft if inverse else jnp.fft.rfft if onesided else jnp.fft.fft
    y = function(_joined(x), length, axis)
    return jnp.stack([y.real, y.imag], -1)


@op("STFT", static=(1, 3))
def short_time_transform(
    x: Array, step: Any, window: Any = None, length: Any = None, *, onesided: Flag
) -> Array:
    x = x if x.ndim == 2 else _joined(x)  # PyTorch's exporters leave out the last axis
    if length is None:
        length = x.shape[1] if window is None else len(window)
    frames = stft(
        x,
        scalar(length),
        scalar(step),
        window=window,
        onesided=bool(onesided),
        return_complex=False,
    )
    return frames.swapaxes(1, 2)
