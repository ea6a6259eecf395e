"""Convolutions that XLA computes far below the speed of its matrix products.

It treats each group as a product of patches with the kernel. That costs tens of nanoseconds for
each place in the result, however few channels there are to share it. Some gradients have no library
routine at all, and get a scalar loop, as do most layouts inside a `scan`. The limits below are
where a method stopped winning against JAX 0.12.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.kernels.convolution import dense, dilation, direct, form, fourier, overlap
from jaxops.kernels.convolution.form import Convolution, Method
from jaxops.tools.accelerate.rules.rule import TOO_SMALL, Node, Rewrite, rule

LEAST_PRODUCTS = 2**16
LEAST_PRODUCTS_IN_A_LOOP = 2**13
LEAST_DENSE_PRODUCTS = 2**24
"""For a method that gains less than 2x, and so needs more work to pay for its further kernels."""
TRANSFORM_COST = 400
"""The products that take about three times as long as one point of one FFT."""
VECTOR = 8
"""The shortest innermost loop that is worth vectorising."""
_OF_THE_RESULT = ("preferred_element_type", "out_sharding")


class Algorithm(NamedTuple):
    reason: str
    method: Method

    def within(self, outer: Callable[..., Array], words: str = "") -> "Algorithm":
        return Algorithm(words + self.reason, partial(outer, self.method))


SHIFTS = Algorithm("as a sum of shifted products", direct.by_shifts)
REDUCTIONS = Algorithm("as one sum for each tap", direct.by_reductions)
TRANSFORM = Algorithm("by a float64 FFT, with small outputs summed directly", fourier.by_transform)
OVERLAP_ADD = Algorithm("as a matrix product and an overlap-add", overlap.by_overlap_add)
LIBRARY = Algorithm("in a form that XLA has a library routine for", dense.by_library)
FEATURE_GROUPS = Algorithm("with feature groups in place of batch groups", dense.by_long_sums)


@rule("convolution", "conv_general_dilated")
def convolution(node: Node) -> Rewrite | str | None:
    (lhs, rhs), (result,), params = node.operands, node.results, node.params
    dtype = np.dtype(np.float32) if dtypes.is_half(lhs.dtype) else lhs.dtype
    if dtype not in (np.float32, np.float64) or result.dtype not in (lhs.dtype, dtype):
        return None
    if rhs.dtype != lhs.dtype or lhs.ndim < 3 or 0 in (lhs.size, rhs.size):
        return None
    conv = form.describe(lhs.shape, rhs.shape, result.shape, params)
    if conv.products < (LEAST_PRODUCTS_IN_A_LOOP if node.in_loop else LEAST_PRODUCTS):
        return TOO_SMALL
    layout = params["dimension_numbers"]
    # XLA moves the channels last, as its libraries need them, only outside loops.
    is_misplaced = node.in_loop and layout != dense.channels_last(len(conv.axes))
    is_scalar_loop = is_misplaced or (dtype == np.float64 and len(conv.axes) == 1)
    if is_scalar_loop and _is_unrolled(conv):
        return "XLA's loop over so few taps is as fast"
    algorithm = _choose(conv, dtype, rows_last=layout.lhs_spec[-1] == lhs.ndim - 1)
    if algorithm is None and params["batch_group_count"] > 1:
        algorithm = FEATURE_GROUPS
    if algorithm is None and is_scalar_loop and _library_wins(conv):
        algorithm = LIBRARY
    if algorithm is None:
        return "XLA's matrix products are as fast"
    return Rewrite(algorithm.reason, partial(convolve, algorithm.method, conv, params))


def _is_unrolled(conv: Convolution) -> bool:
    """LLVM unrolls a short kernel along one axis, and vectorises the loop around it."""
    is_short = conv.terms <= (8 if conv.padded else 32)
    return is_short and not (conv.planar or conv.spaced or _is_kernel_gradient(conv))


def _library_wins(conv: Convolution) -> bool:
    """Against XLA's scalar loop. XLA makes a kernel of one tap a matrix product itself."""
    is_product = conv.groups == 1 and conv.terms == conv.inputs
    if is_product or (conv.spaced and _is_kernel_gradient(conv)):
        return False
    return conv.outputs >= VECTOR and conv.terms >= 32 and conv.products >= LEAST_PRODUCTS


def _choose(conv: Convolution, dtype: np.dtype, rows_last: bool) -> Algorithm | None:
    """The fastest of our own methods, if one wins. `rows_last` is true for NCHW."""
    if _transform_wins(conv, dtype):
        return TRANSFORM
    if _overlap_add_wins(conv, dtype, rows_last):
        return OVERLAP_ADD
    return _without_spacing(conv, dtype, rows_last) if conv.spaced else _direct(conv, rows_last)


def _without_spacing(conv: Convolution, dtype: np.dtype, rows_last: bool) -> Algorithm | None:
    if _is_kernel_gradient(conv):
        swapped = dilation.swapped(conv)
        inner = None if swapped.spaced else _direct(swapped, rows_last)
        return inner and inner.within(dilation.by_swapping, "with its operands swapped, ")
    if conv.terms <= 9 and (algorithm := _direct(conv, rows_last)):
        return algorithm
    phased = dilation.phased(conv)
    if phased.products > 0.7 * conv.products:
        return None
    # Each phase is about as much work as the convolution without its spacing.
    inner = _direct(replace(phased, outputs=conv.outputs), rows_last)
    is_slow = dtype == np.float64 or len(conv.axes) > 2  # XLA has no transposed routine for these.
    if inner is None and is_slow and phased.outputs >= VECTOR:
        inner = LIBRARY
    return inner and inner.within(dilation.by_phases, "without the inserted zeros, ")


def _is_kernel_gradient(conv: Convolution) -> bool:
    """Whether there are few results and long sums. The channels have then become the batch."""
    is_larger = math.prod(conv.taps) > math.prod(conv.lengths)
    return is_larger and conv.terms * conv.groups > conv.results


def _direct(conv: Convolution, rows_last: bool) -> Algorithm | None:
    """A method without matrix products, if a group has too few channels to fill them."""
    row = conv.axes[-1]
    sums_are_long = _is_kernel_gradient(conv) and row.length < 4 * VECTOR
    if conv.groups > 1:
        if sums_are_long:
            algorithm, wins, along_rows = REDUCTIONS, conv.batch * conv.outputs <= 4, rows_last
        else:
            algorithm, wins = SHIFTS, conv.inputs * conv.outputs <= 16
            along_rows = rows_last and row.length >= VECTOR and row.stride <= 2
        return (algorithm.within(form.by_groups) if along_rows else algorithm) if wins else None
    if conv.terms == conv.inputs or (_is_kernel_gradient(conv) and not conv.planar):
        return None  # XLA's product of a matrix and a vector is as fast.
    if sums_are_long:
        return REDUCTIONS if conv.inputs * conv.batch * conv.outputs == 1 and conv.padded else None
    if row.length < VECTOR or row.stride > 2:
        return None
    if conv.planar and row.stride == 1:
        return SHIFTS if max(conv.inputs, conv.outputs) <= 4 else None
    return SHIFTS if conv.inputs * conv.outputs <= 2 else None


def _transform_wins(conv: Convolution, dtype: np.dtype) -> bool:
    """There is no wider type for float64. Many channels would be slow to sum if the FFT fails."""
    points = conv.groups * math.prod(map(fourier.period, conv.axes))
    transforms = conv.inputs * (conv.batch + conv.outputs) + conv.batch * conv.outputs
    if dtype != np.float32 or conv.spaced or conv.inputs * conv.outputs > 4 or len(conv.axes) > 3:
        return False
    return conv.products > TRANSFORM_COST * transforms * points and conv.lengths[-1] >= VECTOR


def _overlap_add_wins(conv: Convolution, dtype: np.dtype, rows_last: bool) -> bool:
    if conv.groups > 1 or conv.inputs < 2 * VECTOR or conv.products < LEAST_DENSE_PRODUCTS:
        return False
    # Unless the result is about as long as the input, most of the patches are thrown away.
    if any(a.stride * a.dilation > 1 or 4 * a.length < 3 * a.size * a.spacing for a in conv.axes):
        return False
    pixels = math.prod(axis.size for axis in conv.axes)
    if conv.batch * pixels < 256:
        return False  # Rearranging the kernel takes longer than the product.
    arrays = (conv.inputs * pixels + conv.results // conv.batch) * dtype.itemsize
    if overlap.product_bytes(conv, dtype.itemsize) > max(overlap.PASS_BYTES, 3 * arrays):
        return False
    tiles = math.prod(overlap.tile_counts(conv))
    if conv.spaced:
        return tiles <= 9 and (len(conv.axes) > 1 or dtype == np.float64)
    has_few_outputs = conv.outputs <= 4 and conv.inputs >= VECTOR * conv.outputs
    return 1 < tiles <= 9 and has_few_outputs and not rows_last


def convolve(
    method: Method, conv: Convolution, params: Mapping[str, Any], lhs: Array, rhs: Array
) -> Array:
    """`conv_general_dilated` by `method`, unless an infinity or NaN could meet an added zero.

    Some of XLA's routines skip the zeros of padding, so a product with one could make a new NaN.
    XLA computes those cases.
    """
    fast = partial(form.apply, method, conv, params)
    if method is overlap.by_overlap_add or not (conv.spaced or conv.padded):
        return fast(lhs, rhs)
    at_risk = [lhs, rhs] if conv.spaced else [rhs]  # Phases and swaps add zeros to the kernel too.
    geometry = {name: value for name, value in params.items() if name not in _OF_THE_RESULT}
    original = partial(lax.conv_general_dilated, **geometry)
    return lax.cond(jnp.isfinite(sum(x.sum() for x in at_risk)), fast, original, lhs, rhs)
