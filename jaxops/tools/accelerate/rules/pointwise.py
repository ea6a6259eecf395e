"""The gradient of a 1 x 1 kernel over NCHW images, as a matrix product for each image.

XLA transposes both operands, and then runs a convolution whose kernel is a whole image. The forward
pass is left: the same form was faster there too, but had up to twice the error.
"""

import math
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.convolution import form
from jaxops.kernels.convolution.form import Convolution
from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule

LEAST_PRODUCTS = 2**19
LEAST_IMAGES = 4
LEAST_PIXELS = 64
LEAST_CHANNELS = 16


@rule("convolution", "conv_general_dilated")
def pointwise_gradient(node: Node) -> Rewrite | None:
    (lhs, rhs), (result,), params = node.operands, node.results, node.params
    if not lhs.dtype == rhs.dtype == result.dtype == np.float32:
        return None
    lhs_order, rhs_order, _ = params["dimension_numbers"]
    if not lhs_order == rhs_order == (1, 0, *range(2, lhs.ndim)) or lhs.shape[2:] != rhs.shape[2:]:
        return None
    conv = form.describe(lhs.shape, rhs.shape, result.shape, params)
    if conv.groups > 1 or conv.products < LEAST_PRODUCTS or conv.inputs < LEAST_IMAGES:
        return None
    if any(a.low or a.length * a.dilation * a.spacing > 1 for a in conv.axes):
        return None
    # Each image gives a matrix of the kernel's size, which should be no larger than the image.
    channels = conv.batch, conv.outputs
    if math.prod(conv.taps) < max(LEAST_PIXELS, *channels) or min(channels) < LEAST_CHANNELS:
        return None
    kernel = partial(form.apply, _by_images, conv, params)
    return Rewrite("as a matrix product for each image", kernel)


def _by_images(conv: Convolution, x: Array, w: Array) -> Array:
    x, w = (v.reshape(*v.shape[:2], -1) for v in (x, w))
    y = materialize(jnp.einsum("nip,nop->noi", x, w)).sum(0)
    return y.reshape(*y.shape, *conv.lengths, 1)
