"""Variances and standard deviations, in float32 or wider.

The textbook's two passes serve a large array whose mean is small beside its spread. Otherwise the
data is scaled to about 1, so that no square overflows or underflows, and centred twice: a large
mean's rounding error can exceed the spread, and it is the mean of what is left.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.fp.scaled import real_parts
from jaxops.kernels.fp.workarounds import divide_exactly
from jaxops.kernels.reductions.axes import Axes, along_axes, unit_scale, with_fast_path
from jaxops.kernels.reductions.overflow import is_near_underflow
from jaxops.kernels.reductions.sums import count, masked, mean


def variance(
    x: Array,
    axes: Axes,
    correction: Array,
    where: Array | None,
    centre: Array | None,
    root: bool,
    keepdims: bool,
) -> Array:
    """About `centre`, or else the mean. With `root`, its square root."""
    if centre is not None:  # which may be further from an element than the largest float
        info = jnp.finfo(x.dtype)
        far = (abs(centre) > float(info.max * info.eps / 8)).any()
        shrink = jnp.where(far, 0.5, 1).astype(info.dtype)
        x = x * shrink - centre * shrink
    mask = [] if where is None else [where]
    correction = correction.astype(jnp.finfo(x.dtype).dtype)
    scalar = jnp.zeros((), correction.dtype) if correction.ndim else correction
    result = _variance(x, scalar, *mask, axes=axes, centred=centre is not None, root=root)
    if centre is not None:
        result /= shrink if root else shrink * shrink
    terms = jnp.broadcast_to(count(x, axes, where), result.shape) if correction.ndim else result
    result, terms = (jnp.expand_dims(y, axes) if keepdims else y for y in (result, terms))
    if correction.ndim:  # which broadcasts against the result
        ratio = terms / jnp.maximum(terms - correction, 0)
        return result * (jnp.sqrt(ratio) if root else ratio)
    return result


def _degrees_of_freedom(x: Array, correction: Array, where: Array | None, axes: Axes) -> Array:
    left = count(x, axes, where) - correction
    return jnp.where(left < 0, 0, left)


def _centre(x: Array, where: Array | None, axes: Axes, mean: Callable[..., Array]) -> Array:
    return masked(x - jnp.expand_dims(mean(x, axes, where), axes), where)


def _rough_mean(x: Array, axes: Axes, where: Array | None) -> Array:
    return masked(x, where).sum(axes) / count(x, axes, where)


def _sum_of_squares(x: Array, axes: Axes) -> Array:
    return ((x * x.conj()).real if jnp.iscomplexobj(x) else jnp.square(x)).sum(axes)


def _plain(
    x: Array,
    correction: Array,
    where: Array | None = None,
    *,
    axes: Axes,
    centred: bool,
    root: bool,
) -> Array:
    deviations = masked(x, where) if centred else _centre(x, where, axes, _rough_mean)
    result = _sum_of_squares(deviations, axes) / _degrees_of_freedom(x, correction, where, axes)
    return jnp.sqrt(result) if root else result


def _careful(
    x: Array,
    correction: Array,
    where: Array | None = None,
    *,
    axes: Axes,
    centred: bool,
    root: bool,
) -> Array:
    if not x.size:  # the scale would be a constant, and JAX 0.10 would then make 0 of the NaN
        return _plain(x, correction, where, axes=axes, centred=centred, root=root)

    def deviations(part: Array) -> tuple[Array, Array]:
        """Scaled down, and the factor that scales them back."""
        down, up = unit_scale(abs(part).max(axes, initial=0))
        part = part * jnp.expand_dims(down, axes)
        for _ in range(0 if centred else 2):
            part = _centre(part, where, axes, _rough_mean)
        return part, up

    parts, ups = zip(*map(deviations, real_parts(masked(x, where))), strict=True)
    totals, up = [_sum_of_squares(part, axes) for part in parts], ups[0]
    if len(parts) == 2:  # a large part that is constant must not set the scale of the other
        own = [jnp.where(total == 0, 0, each) for total, each in zip(totals, ups, strict=True)]
        down, up = unit_scale(jnp.maximum(*own))
        totals = [total * jnp.square(each * down) for total, each in zip(totals, own, strict=True)]
    total = sum(totals[1:], totals[0])
    result = divide_exactly(total, _degrees_of_freedom(x, correction, where, axes))
    return jnp.sqrt(result) * up if root else result * up * up


def _fast(
    x: Array,
    correction: Array,
    where: Array | None = None,
    *,
    axes: Axes,
    centred: bool,
    root: bool,
) -> tuple[Array, Array]:
    """Within 32 deviations of zero, the square of the mean's error is below the last place."""
    info, terms = jnp.finfo(x.dtype), count(x, axes, where)
    centre = jnp.zeros_like(x.sum(axes)) if centred else _rough_mean(x, axes, where)
    total = _sum_of_squares(masked(x - jnp.expand_dims(centre, axes), where), axes)
    least = jnp.maximum(jnp.square(abs(centre) / 32), float(info.tiny / info.eps)) * terms
    result = divide_exactly(total, _degrees_of_freedom(x, correction, where, axes))
    return jnp.sqrt(result) if root else result, (least < total) & jnp.isfinite(total)


def _jvp(operands: Any, tangents: Any, *, axes: Axes, centred: bool, root: bool) -> Any:
    """The deviations sum to zero, so the mean's own tangent drops out.

    A standard deviation has a corner at zero, where its derivative is taken to be zero.
    """
    (x, correction, *mask), (dx, dcorrection, *_) = operands, tangents
    result, where = _variance(*operands, axes=axes, centred=centred, root=root), (*mask, None)[0]
    degrees = _degrees_of_freedom(x, correction, where, axes) + jnp.zeros_like(result)
    terms = [] if dcorrection is None else [result / (degrees * (1 + root)) * dcorrection]
    if dx is not None:
        # Halves, since the data may span more than the largest float, unless it is tiny.
        tiny = (result != 0) & is_near_underflow(result) & root
        scale = jnp.expand_dims(jnp.where(tiny, 2.0**40, 0.5), axes).astype(result.dtype)
        half = masked(x, where) * scale
        for _ in range(0 if centred else 2):
            half = _centre(half, where, axes, mean)
        if root:
            flat = result == 0
            spread = jnp.expand_dims(jnp.where(flat, 1, result), axes) * (2 * scale)
            half = divide(half, spread.astype(x.dtype)) * jnp.expand_dims(~flat, axes)
        gradient = half.conj() * jnp.expand_dims((2 if root else 4) / degrees, axes)
        terms.append((gradient * masked(dx, where)).real.sum(axes))
    return result, sum(terms[1:], terms[0])


_variance = along_axes(
    "variance", _plain, exact=_careful, cpu=with_fast_path(_careful, _fast), jvp=_jvp
)
