"""Runs one equation at once, on one device, in the dtypes that it was traced with."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxops.core import compat
from jaxops.jaxpr import primitives
from jaxops.jaxpr.interpreter import constants


def _broadcast(x: Any, *, shape: Any, broadcast_dimensions: Any, **_: Any) -> Any:
    new = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    in_order = np.transpose(x, np.argsort(broadcast_dimensions))
    return np.broadcast_to(np.expand_dims(in_order, new), shape)


def _reshape(x: Any, *, new_sizes: Any, dimensions: Any, **_: Any) -> Any:
    return np.reshape(x if dimensions is None else np.transpose(x, dimensions), new_sizes)


MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda x, dimensions: np.squeeze(x, tuple(dimensions)),
    "transpose": lambda x, permutation: np.transpose(x, permutation),
    **dict.fromkeys(("stop_gradient", "copy", "name"), lambda x, **_: x),
}
"""Primitives that keep every element, as NumPy views. Compiling each would cost far more."""


def literal_value(literal: Any) -> np.ndarray:
    return np.asarray(literal.val, literal.aval.dtype)


def is_numeric(x: Any) -> bool:
    """Whether NumPy can hold it, as it cannot a key, a ref or a token."""
    return isinstance(getattr(x, "dtype", None), np.dtype) and not isinstance(x, jax.Ref)


def run_equation(
    eqn: Any, operands: Sequence[Any], params: Mapping[str, Any] | None = None
) -> list[Any]:
    name, params = eqn.primitive.name, eqn.params if params is None else params
    if name in MOVES and is_numeric(operands[0]):
        return [MOVES[name](np.asarray(operands[0]), **params)]
    if name == "dot_general" and isinstance(params["precision"], lax.DotAlgorithmPreset):
        # The CPU refuses some algorithms for some shapes. The operands' types say as much.
        params = {**params, "precision": None}
    return bind_unsharded(eqn, operands, params)


def bind_unsharded(eqn: Any, operands: Sequence[Any], params: Mapping[str, Any]) -> list[Any]:
    if eqn.primitive.name in primitives.group("placements"):
        return list(operands)
    unplaced = dict.fromkeys(params.keys() & {"sharding", "out_sharding"})
    return compat.bind(eqn.primitive, operands, {**params, **unplaced})


def private_copy(x: Any) -> Any:
    """An input on one device. A ref is copied, so that a run leaves the caller's as it was."""
    if isinstance(x, jax.Ref):
        return jax.new_ref(private_copy(x[...]))
    if isinstance(x, jax.Array) and (len(x.devices()) > 1 or jax.typeof(x).sharding.mesh.size):
        # By way of the host, since a type would keep its explicit sharding.
        return jax.device_put(np.asarray(x) if is_numeric(x) else x, jax.local_devices()[0])
    return x


def run_jitted(closed: Any, arrays: Sequence[Any]) -> list[Any]:
    """The whole program, compiled. Its constants are arguments, which XLA does not fold."""
    inputs = [
        jax.new_ref(x[...]) if isinstance(x, jax.Ref) else x for x in (*constants(closed), *arrays)
    ]
    count = len(constants(closed))
    return jax.jit(lambda *x: jax.core.eval_jaxpr(closed.jaxpr, x[:count], *x[count:]))(*inputs)
