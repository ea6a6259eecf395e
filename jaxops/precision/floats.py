"""Which values and steps round, and how far."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core import dtypes
from jaxops.jaxpr import primitives
from jaxops.jaxpr.eager import is_numeric
from jaxops.jaxpr.walk import Step

FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("float16", "float32", "float64"))
SINGLE = 2.0**-23
"""The epsilon of float32."""
FAINT = 2.0**-10
"""float16 holds an array with a smaller peak to fewer bits than it has."""
LARGE = 1 << 20
"""From this many elements, XLA repays the time to compile an elementwise function."""


class Limits(NamedTuple):
    epsilon: float
    tiny: float
    largest: float

    @property
    def smallest(self) -> float:
        """The smallest subnormal, which is also the spacing of the others."""
        return self.epsilon * self.tiny


@functools.lru_cache(maxsize=32)
def limits(dtype: Any) -> Limits:
    info = jnp.finfo(dtype)
    return Limits(float(info.eps), float(info.tiny), float(info.max))


@functools.lru_cache(maxsize=64)
def _kind(dtype: Any) -> str | None:
    return dtypes.kind(dtype) if isinstance(dtype, np.dtype) else None


def _kind_of(x: Any) -> str | None:
    is_ref = isinstance(x, jax.Ref) or hasattr(x, "inner_aval")
    return None if is_ref else _kind(getattr(x, "dtype", None))


def is_float(x: Any) -> bool:
    """Whether an array, or its type, is of a real float. A ref is not."""
    return _kind_of(x) == "floating"


def is_inexact(x: Any) -> bool:
    """Whether an array, or its type, is of a real or a complex float. A ref is not."""
    return _kind_of(x) in ("floating", "complex")


def floats(step: Any) -> list[np.dtype]:
    """The real and complex float dtypes of a step or an equation, its refs included."""
    found: Any = (getattr(v.aval, "dtype", None) for v in (*step.invars, *step.outvars))
    return [dtype for dtype in dict.fromkeys(found) if _kind(dtype) in ("floating", "complex")]


def wide(dtype: Any) -> Any:
    return {"floating": FLOAT64, "complex": np.dtype(np.complex128)}.get(_kind(dtype) or "", dtype)


def widen(x: Any) -> Any:
    """`x` on the host, in 64 bits if it is inexact."""
    if not is_numeric(x):
        return x
    if x.size < LARGE or x.dtype == wide(x.dtype):
        return np.asarray(x, wide(x.dtype))
    return compiled_map(lambda stored: stored.astype(wide(x.dtype)), x)


def compiled_map(function: Any, x: Any) -> np.ndarray:
    """An elementwise JAX function on the host. A transposed view is read in its stored order."""
    x = np.asarray(x)
    order = np.argsort(x.strides, stable=True)[::-1]
    with jax.enable_x64(True):
        result = function(jax.device_put(x.transpose(order), host()))
    return np.asarray(result).transpose(np.argsort(order))


def host() -> Any:
    """Not every accelerator has float64."""
    return jax.local_devices(backend="cpu")[0]


def is_opaque(step: Step) -> bool:
    """Whether it runs code that was compiled for its dtypes, or that is hidden in a parameter."""
    if step.eqn is None:
        return False
    nested = {key for key, value in step.eqn.params.items() if hasattr(value, "eqns")}
    combiners = primitives.group("combiner_params")
    return step.op in primitives.group("opaque", "hidden") or not nested <= combiners


def is_unrounded(step: Step) -> bool:
    """Whether it only moves, picks or compares elements, and so can take them in any dtype."""
    kinds = "moves", "orders", "equalities", "placements", "signs"
    return step.eqn is not None and step.op in primitives.group(*kinds)
