"""Convolutions with many channels in a group, as the matrix products of XLA's libraries."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.convolution.form import Axis, Convolution


def channels_last(rank: int) -> lax.ConvDimensionNumbers:
    """NHWC and HWIO, for any number of spatial axes."""
    image = (0, rank + 1, *range(1, rank + 1))
    return lax.ConvDimensionNumbers(image, (rank + 1, rank, *range(rank)), image)


def by_library(conv: Convolution, x: Array, w: Array) -> Array:
    """XLA's own convolution, with the channels last and with feature groups."""
    if len(conv.axes) == 1 and x.dtype == np.float64:  # Only two axes have a routine in float64.
        planar = replace(conv, axes=(Axis(1, 1, 1, 0, 1, 1, 1), *conv.axes))
        return by_library(planar, x[:, :, None], w[:, :, None])[:, :, 0]
    y = lax.conv_general_dilated(
        lax.collapse(jnp.moveaxis(x, 0, -1), -2),
        lax.collapse(jnp.moveaxis(w, (0, 1), (-3, -1)), -2),
        window_strides=[axis.stride for axis in conv.axes],
        padding=[(axis.low, axis.high) for axis in conv.axes],
        lhs_dilation=[axis.spacing for axis in conv.axes],
        rhs_dilation=[axis.dilation for axis in conv.axes],
        dimension_numbers=channels_last(len(conv.axes)),
        feature_group_count=conv.groups,
    )
    return jnp.moveaxis(y.reshape(*y.shape[:-1], conv.groups, conv.outputs), -1, 0)


def by_long_sums(conv: Convolution, x: Array, w: Array) -> Array:
    """`by_library` for a kernel's gradient, whose sums run over a whole batch.

    The routine for two axes without dilation adds in sequence, with up to three times the error of
    the others. So it is given float64.
    """
    if len(conv.axes) != 2 or any(axis.dilation * axis.spacing > 1 for axis in conv.axes):
        return by_library(conv, x, w)
    with jax.enable_x64(True):
        return by_library(conv, x.astype(np.float64), w.astype(np.float64)).astype(x.dtype)
