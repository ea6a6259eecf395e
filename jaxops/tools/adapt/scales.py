"""Powers of two that bring a step's operands and result into float16's range.

They are taken from the values at run time, so they hold for any input. `xp` is NumPy in a trial,
and `jax.numpy` in the rewritten function.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxops.jaxpr.primitives import group
from jaxops.jaxpr.walk import Step
from jaxops.precision.lineage import terms

_RANGE = 15  # float16 holds everything below two to this power, with a rounding to spare
_LOW_PART = np.float32(2**10)  # brings a rounding error of float16 near the value's own size
_EXPONENT_BITS = np.int32(0x7F800000)
_LEAST, _MOST = np.float32(2.0**-90), np.float32(2.0**126)


class Scaling(NamedTuple):
    top: int
    """Each operand's peak is brought just below two to this power."""
    axes: list[Mapping[int, int]] | None
    """For each operand of a product, the result's axis for each of its own that is not summed.

    Each row gets its own power, so a large one costs its neighbours nothing. With None, all the
    operands share one.
    """


def of(step: Step, sums_in_float32: bool) -> Scaling | None:
    """None if scaling the operands does not just scale the result."""
    window = step.eqn.params.get("window_dimensions", ()) if step.eqn else ()
    growth = math.ceil(math.log2(max(terms(step), math.prod(window), 2)))
    if step.op in group("products") and len(step.invars) == 2:
        return Scaling(_RANGE if sums_in_float32 else (_RANGE - growth) // 2, _free_axes(step))
    return Scaling(_RANGE - 1 - growth, None) if step.op in group("homogeneous") else None


def unit(xp: Any, x: Any, kept: tuple[int, ...], top: int) -> Any:
    """The power of two to divide float32 `x` by, for each index along the `kept` axes."""
    reduced = tuple(axis for axis in range(x.ndim) if axis not in kept)
    peak = xp.asarray(xp.max(abs(x), reduced, keepdims=True) if x.size else xp.float32(1))
    power = xp.asarray(peak.view(np.int32) & _EXPONENT_BITS).view(np.float32)
    return xp.minimum(
        xp.minimum(xp.maximum(power, _LEAST), _MOST) * np.float32(2.0 ** (1 - top)), _MOST
    )


def shared_unit(xp: Any, *arrays: Any, top: int) -> Any:
    """One for all. An infinity, such as a pool's padding, does not set it."""
    found = _LEAST
    for x in arrays:
        found = xp.maximum(found, unit(xp, xp.where(abs(x) < np.inf, x, 0), (), top).reshape(()))
    return found


def in_result(xp: Any, units: Any, axes: tuple[tuple[int, int], ...], rank: int, shift: int) -> Any:
    """An operand's units times two to the `shift`, laid out to broadcast against the product."""
    units, places = units * np.float32(2.0**shift), dict(axes)
    if not (places and units.ndim):
        return units.reshape(())
    order = sorted(places, key=places.__getitem__)
    shape = [1] * rank
    for axis in order:
        shape[places[axis]] = units.shape[axis]
    others = [axis for axis in range(units.ndim) if axis not in places]
    return xp.transpose(units, [*order, *others]).reshape(shape)


def times(_: Any, x: Any, units: Any) -> Any:
    return x * units


def over(_: Any, x: Any, units: Any) -> Any:
    return x / units


def low_part(_: Any, x: Any, high: Any) -> Any:
    """What a cast has lost, scaled up so that it does not underflow."""
    return (x - high) * _LOW_PART


def with_low_part(_: Any, product: Any, of_low_part: Any) -> Any:
    return product + of_low_part / _LOW_PART


def _free_axes(step: Step) -> list[Mapping[int, int]]:
    params = step.eqn.params if step.eqn else {}
    if step.op == "dot_general":
        contracted, batch = params["dimension_numbers"]
        found: list[Mapping[int, int]] = []
        start = len(batch[0])
        for v, summed, shared in zip(step.invars, contracted, batch, strict=True):
            free = [axis for axis in range(v.aval.ndim) if axis not in (*summed, *shared)]
            found.append({axis: i for i, axis in (*enumerate(shared), *enumerate(free, start))})
            start += len(free)
        return found
    if step.op == "conv_general_dilated" and params["batch_group_count"] == 1:
        images, kernel, result = params["dimension_numbers"]
        channels = step.invars[0].aval.shape[images[1]], step.outvars[0].aval.shape[result[1]]
        is_depthwise = {*channels} == {params["feature_group_count"]}
        return [{images[i]: result[i] for i in range(1 + is_depthwise)}, {kernel[0]: result[1]}]
    return [{}, {}]
