"""The goldens of a call: computed wide, and rounded once to the dtypes that the call gives."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.opinfo import ranges
from jaxops.opinfo.errors import quietly, widest
from jaxops.tools.golden import wide
from jaxops.tools.golden.calls import KernelCall
from jaxops.tools.golden.request import require_room

_MOST_FOR_A_REFERENCE = 1 << 17  # some take 50 microseconds an element, in mpmath


def goldens(call: KernelCall, note: Callable[[str], None]) -> dict[str, np.ndarray]:
    types = call.types()
    if not types:
        raise ValueError("golden: the function returns no array, so there is nothing to judge.")
    for x in types.values():
        require_room(x.shape)
    with quietly():
        exact = _from_reference(call) or _from_jax(call, note)
        pairs = zip(types.items(), exact, strict=True)
        return {name: ranges.rounded(x, wanted.dtype) for (name, wanted), x in pairs}


def in_own_dtypes(call: KernelCall) -> dict[str, np.ndarray]:
    """What a kernel gives that rounds wherever the function does, if that can be told."""
    with quietly():
        found = wide.run_as_traced(call.function, list(call.inputs.values())) or []
        pairs = zip(call.types().items(), found, strict=False)
        return {name: ranges.rounded(x, wanted.dtype) for (name, wanted), x in pairs}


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
