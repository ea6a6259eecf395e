"""The error that the user can bear."""

from __future__ import annotations

import numbers
import threading
from contextlib import ContextDecorator
from dataclasses import dataclass
from typing import Any

import jax

CORRECTLY_ROUNDED = 0.5

_requested = jax.make_user_context(None)  # thread-local, and part of jit's cache key


def requested() -> float | None:
    """The bound in force, in ULP."""
    return _requested.value


def checked(name: str, max_ulp: Any) -> float | None:
    """The option `max_ulp` of the function `name`."""
    if max_ulp is None:
        return None
    if isinstance(max_ulp, bool) or not isinstance(max_ulp, numbers.Real):
        raise TypeError(f"{name}: max_ulp is a number such as 0.5, 1 or 4, not {max_ulp!r}")
    if not float(max_ulp) >= CORRECTLY_ROUNDED:
        raise ValueError(
            f"{name}: max_ulp must be at least 0.5, which is the error of correct rounding, "
            f"not {max_ulp!r}"
        )
    return float(max_ulp)


class _Entered(threading.local):
    def __init__(self) -> None:
        self.contexts: list[Any] = []


_entered = _Entered()


@dataclass(frozen=True, repr=False)
class Accuracy(ContextDecorator):
    """What `accuracy` returns: a reusable context manager and decorator."""

    max_ulp: float | None

    def __enter__(self) -> Accuracy:
        context = _requested(self.max_ulp)
        context.__enter__()
        _entered.contexts.append(context)
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.contexts.pop().__exit__(None, None, None)

    def __repr__(self) -> str:
        return f"accuracy(max_ulp={self.max_ulp})"


def accuracy(max_ulp: float | None) -> Accuracy:
    """Let each transcendental op in a `with` block take its fastest kernel within an error bound.

    The bound is local to its thread and part of jit's cache key. It applies to jaxops calls on real
    numbers; `accelerate` brings plain JAX code within one. An op whose best kernel misses the bound
    takes that kernel. On a backend other than the CPU or CUDA, compiling the op raises.

    Args:
        max_ulp: The error that you can bear, in units in the last place. At 0.5 the unary core ops
            are correctly rounded for every float32 input. At 1 and at 4 they get faster. None
            restores the default.

    Returns:
        A context manager, which can be entered many times and also works as a decorator.

    >>> x = jnp.float32(float.fromhex("-0x1.a56d58p+2"))
    >>> with jaxops.accuracy(max_ulp=0.5):
    ...     print(jaxops.exp(x) == np.float32(np.exp(np.float64(x))))
    True

    Half types, complex numbers, reductions, `hypot`, `logaddexp2` and the special functions in
    float64 keep their usual bounds. At 0.5, every float32 NaN is `0x7FC00000`. Binary and special
    ops then round their float64 kernel once, so they can miss only within 2^-25 ULP of a midpoint.

    A derivative uses the bound that was in force when the op was called. Under `max_ulp=4`, first
    derivatives reached 4.2 ULP on float32 samples.
    """
    return Accuracy(checked("accuracy", max_ulp))
