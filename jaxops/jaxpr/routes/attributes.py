"""Reads from an equation the attributes that CANN's entry points have limits on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax.export import is_symbolic_dim

from jaxops.jaxpr.primitives import group
from jaxops.policy.limits import Attributes


class _Axis(NamedTuple):
    size: Any
    window: Any
    stride: Any
    dilation: Any
    input_dilation: Any
    padding: tuple[Any, Any]


def of(eqn: Any, backward: bool) -> Attributes:
    found: dict[str, Any] = {
        "rank": max(getattr(v.aval, "ndim", 0) for v in (*eqn.invars, *eqn.outvars))
    }
    if eqn.primitive.name == "conv_general_dilated":
        found |= _of_convolution(eqn, backward)
    elif eqn.primitive.name in group("pools"):
        found |= _of_pool(eqn)
    return tuple(found.items())


def _of_convolution(eqn: Any, backward: bool) -> dict[str, Any]:
    params, (x, kernel) = eqn.params, (v.aval.shape for v in eqn.invars)
    inputs, kernels, results = params["dimension_numbers"]
    if backward:
        # CANN is given the forward pass's window. Here that is the shape of the kernel or of the
        # result, by which gradient this is, so only the lesser of the two is sure.
        y = eqn.outvars[0].aval.shape
        sides = [kernel[axis] for axis in kernels[2:]], [y[axis] for axis in results[2:]]
        known = [n for n in (_largest(each[-2:]) for each in sides) if n is not None]
        return {"spatial_axes": len(x) - 2, "window": min(known, default=None)}
    # JAX writes the stride of a transposed convolution as a dilation of its input.
    transposed = any(n != 1 for n in params["lhs_dilation"])
    axes = map(
        _Axis,
        (x[axis] for axis in inputs[2:]),
        (kernel[axis] for axis in kernels[2:]),
        params["lhs_dilation" if transposed else "window_strides"],
        params["rhs_dilation"],
        [1] * len(x),
        params["padding"],
    )
    return _of_window(list(axes)) | {"transposed": int(transposed)}


def _of_pool(eqn: Any) -> dict[str, Any]:
    params, shape = eqn.params, eqn.invars[-1].aval.shape
    dilations = (params.get(key, [1] * len(shape)) for key in ("window_dilation", "base_dilation"))
    every = map(
        _Axis,
        shape,
        params["window_dimensions"],
        params["window_strides"],
        *dilations,
        params["padding"],
    )
    axes = [
        a for a in every if (a.window, a.stride, a.input_dilation, *a.padding) != (1, 1, 1, 0, 0)
    ]
    whole = all((a.window, *a.padding) == (a.size, 0, 0) for a in axes)
    return _of_window(axes) | {"global": int(whole)}


def _of_window(axes: Sequence[_Axis]) -> dict[str, Any]:
    """The hardware limits the last two axes, height and width, apart from any before them."""
    depth, plane = axes[:-2], axes[-2:]
    return {
        "spatial_axes": len(axes),
        "window": _largest([a.window for a in plane]),
        "stride": _largest([a.stride for a in plane]),
        "dilation": _largest([a.dilation for a in plane if a.window != 1]),
        "padding": _largest([a.padding[0] for a in plane], 0),
        "depth_window": _largest([a.window for a in depth]),
        "depth_dilation": _largest([a.dilation for a in depth if a.window != 1]),
        "input_dilation": _largest([a.input_dilation for a in axes]),
    }


def _largest(values: Sequence[Any], least: int = 1) -> int | None:
    return None if any(map(is_symbolic_dim, values)) else int(max([least, *values]))
