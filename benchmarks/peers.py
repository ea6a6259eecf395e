"""What jaxops is timed against."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import scipy.special
import torch

from jaxops.ops.record import Op

LIBRARIES: dict[str, tuple[Any, ...]] = {
    "jax": (jnp, jax.scipy.special, jax.lax),
    "numpy": (np, scipy.special),
    "torch": (torch, torch.special),
}
# The counterparts that do not share an op's name.
OTHERS: dict[str, dict[str, Callable[..., Any]]] = {
    "precision_compare": {"jax": jnp.array_equal, "numpy": np.array_equal, "torch": torch.equal},
}


def counterpart(op: Op, library: str) -> Callable[..., Any] | None:
    named = (getattr(module, op.name, None) for module in LIBRARIES[library])
    return OTHERS.get(op.name, {}).get(library) or next(filter(None, named), None)


def rivals(op: Op, operands: list[np.ndarray]) -> dict[str, Callable[[], Any]]:
    """A call of `op` and of each counterpart, on the same data in each one's own arrays."""
    on_device = [jnp.asarray(x) for x in operands]
    calls: dict[str, Callable[[], Any]] = {"jaxops": lambda: op.sample(*on_device)}
    if theirs := counterpart(op, "jax"):
        jitted = jax.jit(partial(op.examples[0], theirs))
        calls["jax"] = lambda: jitted(*on_device)
    if in_numpy := counterpart(op, "numpy"):
        calls["numpy"] = lambda: op.examples[0](in_numpy, *operands)
    if in_torch := counterpart(op, "torch"):
        tensors = [_tensor(x) for x in operands]
        calls["torch"] = lambda: op.examples[0](in_torch, *tensors)
    return calls


def _tensor(x: np.ndarray) -> Any:
    if x.dtype == jnp.bfloat16:
        return torch.from_numpy(x.astype(np.float32)).bfloat16()
    return torch.from_numpy(x.copy())


def as_numpy(result: Any, dtype: np.dtype) -> np.ndarray:
    if isinstance(result, torch.Tensor):
        result = result.float() if result.dtype == torch.bfloat16 else result
    return np.asarray(result).astype(dtype)
