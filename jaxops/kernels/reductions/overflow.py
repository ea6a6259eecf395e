"""Powers of two that keep a formula in range. In a plain form they are 1."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.primitives import Kernel, elementwise, is_single_device, over_leading_axes
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.reductions.axes import unit_scale

_SHRINK = 2.0**-40  # more than a sum has terms

normaliser = elementwise("normaliser", jnp.ones_like, exact=lambda size: unit_scale(size)[0])
"""What brings a float32 or float64 near 1, for a function that this scaling does not change."""


def is_near_underflow(x: Array) -> Array:
    """Whether a difference of such numbers may be subnormal."""
    info = jnp.finfo(x.dtype)
    return abs(x) < float(info.tiny / info.eps)


def finite_multiple(name: str, function: Kernel) -> Kernel:
    """A kernel `(result, *operands) -> [result * shrink, shrink]`, for a function of degree one.

    `shrink` is 1 unless the result has overflowed. So a derivative that divides by the result can
    still be in range. The arrays have one rank, as in `over_leading_axes`.
    """

    def plain(result: Array, *_: Array, **__: Any) -> list[Array]:
        return [result, jnp.ones_like(result.real)]

    def cpu(result: Array, *operands: Array, **params: Any) -> list[Array]:
        overflowed = jnp.isinf(result)

        def again() -> Array:
            # Stored, or XLA would merge this factor with the function's own scale.
            small = function(*(materialize(x * _SHRINK) for x in operands), **params)
            return jnp.where(overflowed, small, result)

        if is_single_device(result):
            finite = lax.cond(jnp.isfinite(result.sum()), lambda: result, again)
        else:
            finite = again()
        return [finite, jnp.where(overflowed, _SHRINK, 1).astype(result.real.dtype)]

    def jvp(operands: Any, tangents: Any, **params: Any) -> tuple[list[Array], list[Array]]:
        finite, shrink = kernel(*operands, **params)
        moved = jnp.zeros_like(finite) if tangents[0] is None else tangents[0] * shrink
        return [finite, shrink], [moved, jnp.zeros_like(shrink)]

    kernel = over_leading_axes(f"finite_{name}", plain, cpu=cpu, jvp=jvp, multiple_results=True)
    return kernel
