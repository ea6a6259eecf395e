"""The results of a call: computed wide, and on inputs that are perturbed."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.opinfo import ranges
from jaxops.opinfo.errors import quietly, widest
from jaxops.tools.golden import wide
from jaxops.tools.golden.calls import KernelCall, is_working
from jaxops.tools.golden.request import require_room

_MOST_FOR_A_REFERENCE = 1 << 17  # some take 50 microseconds an element, in mpmath
_MANY, _DRAWS = 1024, 4  # so many elements sample the moves well in one draw, and fewer need more


def exact(call: KernelCall, note: Callable[[str], None]) -> dict[str, np.ndarray]:
    types = call.types()
    if not types:
        raise ValueError("golden: the function returns no array, so there is nothing to judge.")
    for x in types.values():
        require_room(x.shape)
    with quietly():
        return dict(zip(types, _from_reference(call) or _from_jax(call, note), strict=True))


def rounded(call: KernelCall, results: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    with quietly():
        return {name: ranges.rounded(x, call.types()[name].dtype) for name, x in results.items()}


def errors_of_erfc(call: KernelCall, centre: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """How far each element moves if `erfc` is computed as `1 - erf`."""
    moved = wide.run_with_cancelling_erfc(call.function, list(call.inputs.values()))
    pairs = zip(centre.items(), moved, strict=True)
    return {name: np.abs(widest(y) - widest(x)) for (name, x), y in pairs}


def sensitivities(call: KernelCall, centre: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """How far each element moves, over the share by which the inputs are moved at random.

    The inputs move both ways, and the lesser effect counts: a jump, as of `round`, is on one side.
    It is empty if there is no float input.
    """
    floats = {name: x for name, x in call.inputs.items() if is_working(x.dtype)}
    if not floats:
        return {}
    step = max(2.0**-23, *(float(jnp.finfo(x.dtype).eps) for x in floats.values()))
    ordinary = {name: _is_ordinary(x, call.ranges.get(name)) for name, x in floats.items()}
    rng, found = np.random.RandomState(0), {n: np.zeros(x.shape) for n, x in centre.items()}
    for _ in range(1 if min(x.size for x in centre.values()) >= _MANY else _DRAWS):
        shifts = {n: np.where(ordinary[n], step * _shift(x, rng), 0) for n, x in floats.items()}
        up, down = (
            exact(replace(call, inputs={**call.inputs, **_moved(floats, shifts, sign)}), _unsaid)
            for sign in (1, -1)
        )
        for name, x in centre.items():
            moves = (np.abs(widest(side[name]) - widest(x)) for side in (up, down))
            found[name] = np.fmax(found[name], np.minimum(*moves) / step)
    # A huge factor makes its own result sensitive, and says nothing of the others.
    for name, mask in itertools.product(centre, ordinary.values()):
        if mask.shape == found[name].shape:
            found[name] = np.where(mask, found[name], 0)
    return found


def _is_ordinary(x: np.ndarray, ends: tuple[float, float] | None) -> np.ndarray:
    """Whether it is not one of the special values that lie beyond the range."""
    x, most = widest(x), max(map(abs, ends or [np.finfo(float).max]))
    return np.asarray(np.maximum(abs(x.real), abs(x.imag)) <= most)


def _shift(x: np.ndarray, rng: np.random.RandomState) -> Any:
    """From one to two times `x`, of either sign."""
    return widest(x) * rng.uniform(1, 2, x.shape) * rng.choice([-1, 1], x.shape)


def _moved(arrays: Mapping[str, Any], shifts: Mapping[str, Any], sign: int) -> dict[str, Any]:
    return {
        n: ranges.rounded(np.asarray(widest(x) + sign * shifts[n]), x.dtype)
        for n, x in arrays.items()
    }


def _unsaid(note: str) -> None:
    """The first run has said it."""


def _from_jax(call: KernelCall, note: Callable[[str], None]) -> list[np.ndarray]:
    operands = list(call.inputs.values())
    if not (call.info and all(call.info.is_exact(x.dtype) for x in call.types().values())):
        return wide.run(call.function, operands, note)
    # Width would gain nothing, and would move what the op defines by its dtype, such as bins.
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        return list(map(np.asarray, jax.tree.leaves(call.function(*operands))))


def _from_reference(call: KernelCall) -> list[np.ndarray] | None:
    operands, types = list(call.inputs.values()), list(call.types().values())
    if not (call.info and call.reference) or any(x.size > _MOST_FOR_A_REFERENCE for x in operands):
        return None
    if call.info.bound(dtype := types[0].dtype):
        real = jnp.finfo(dtype).dtype  # an integer becomes a float before the op sees it
        operands = [widest(x.astype(real) if x.dtype.kind in "biu" else x) for x in operands]
    try:
        results: Any = jax.tree.leaves(call.reference(*operands))
    except (TypeError, ValueError):  # the op has keywords that its reference lacks
        return None
    results = list(map(np.asarray, results))
    return results if [x.shape for x in results] == [x.shape for x in types] else None
