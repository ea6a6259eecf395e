"""The run in float64 from inputs that are each moved by up to one rounding.

How far its results move is their floor: the error that rounding the inputs would cause anyway.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np

from jaxops.jaxpr import primitives
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.walk import Step
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import (
    LARGE,
    SINGLE,
    compiled_map,
    is_float,
    is_inexact,
    limits,
    wide,
    widen,
)
from jaxops.precision.masks import LOW
from jaxops.precision.subject import Subject

TURN = 2 * math.pi
_RUN = 32  # terms that XLA adds one after another, before it adds up such runs
_CANCELS = 16  # how far below the norm of its terms a sum must be
_TERM_ERROR = 4  # in roundings. Each term of such a sum has come through several steps


class Perturbed(Float64):
    """Whatever is still in a narrow dtype is an input, and is moved as it is widened."""

    moves_inputs = True

    def __init__(
        self,
        subject: Subject,
        epsilon: float,
        seed: int,
        angles: dict[Hashable, Any] | None = None,
        exempt: Callable[[Any], bool] = lambda _: False,
    ) -> None:
        """`angles` are the large ones of the unperturbed run. `exempt` inputs are not moved."""
        super().__init__(subject)
        self._epsilon, self._angles, self._exempt = epsilon, angles or {}, exempt
        self._random = np.random.default_rng(seed)
        self._keys = drawn_keys(self._random)

    def argument(self, array: Any) -> Any:
        return self._input(array, super().argument(array))

    def constant(self, array: Any, place: Place) -> Any:
        value = super().constant(array, place)
        if getattr(array, "ndim", 0) or not is_float(value):
            return self._input(array, value)
        # A scalar such as 0.999 is part of the formula, and can be kept in float32 at no cost.
        is_moved = value != np.float32(value) and abs(value) < -LOW
        return moved(value, SINGLE, self._keys) if is_moved else widen(value)

    def widened(self, array: Any) -> Any:
        narrow = is_inexact(array) and array.dtype != wide(array.dtype)
        return self._moved(array) if narrow else widen(array)

    def _moved(self, x: Any) -> Any:
        return moved(x, self._epsilon, self._keys)

    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        if place.key in self._angles and self._epsilon > SINGLE:
            # Whole turns mean nothing, so a large angle is moved no more than a small one.
            exact = self._angles[place.key]
            shift = self.widened(operands[0]) - exact
            operands = [exact + shift * TURN / np.maximum(abs(exact), TURN)]
        if step.op in primitives.group("orthogonal"):
            results = super().compute(step, [*map(self._blurred, operands)], place)
            return list(map(self._blurred, results))
        results = super().compute(step, operands, place)
        if step.op in primitives.group("sums") and len(operands) == 1 and is_float(operands[0]):
            return [self._sum(step, self.widened(operands[0]), results[0], place)]
        if step.op.startswith("random."):
            return [self._moved(x) if is_inexact(x) else x for x in results]
        if not any(map(is_inexact, operands)) and not step.effects:  # floats from integers
            given = operands[0] if operands else None
            return [self._input(given, widen(x)) for x in results]
        return results

    def _input(self, array: Any, value: Any) -> Any:
        if not is_inexact(value):
            return value
        if self._exempt(array):
            return widen(value)
        return self._moved(value) if value.dtype == wide(value.dtype) else value

    def _blurred(self, x: Any) -> Any:
        """Rotations spread their rounding over a whole matrix, whatever the size of an element."""
        if not (is_inexact(x) and x.size and x.ndim):
            return x
        x = self.widened(x)
        size = np.sqrt(np.mean(abs(x) ** 2, tuple(range(x.ndim))[-2:], keepdims=True))
        return x + size * SINGLE * self._random.uniform(-1, 1, x.shape)

    def _sum(self, step: Step, terms: Any, total: Any, place: Place) -> Any:
        """With the errors that no way of writing it would avoid."""
        # One that is zero in theory has no floor but the rounding of its terms.
        norm = np.sqrt(super().compute(step, [terms * terms], place)[0])
        size = np.where(_CANCELS * abs(total) < norm, norm * (_TERM_ERROR * self._epsilon / 2), 0)
        if step.backward:  # JAX adds up the gradient of a broadcast in the operand's own dtype
            growth = math.sqrt(min(terms.size / max(total.size, 1), _RUN))
            size = size + abs(total) * (growth * limits(step.outvars[0].aval.dtype).epsilon / 4)
        return np.asarray(total + size * self._random.uniform(-1, 1, total.shape))


def moved(x: Any, epsilon: float, keys: Any = None) -> Any:
    """`x` in 64 bits, with each element moved by up to one rounding of that epsilon."""
    keys = drawn_keys(np.random.default_rng(0)) if keys is None else keys
    if not is_float(x):
        return moved(np.real(x), epsilon, keys) + 1j * moved(np.imag(x), epsilon, keys)
    if x.size < LARGE:
        return np.asarray(_hashed(np.asarray(x), epsilon / 2, keys))
    return compiled_map(lambda stored: _hashed_by_xla(stored, epsilon / 2, keys), x)


def drawn_keys(random: np.random.Generator) -> np.ndarray:
    return random.integers(2**31, 2**32, 2, np.uint32) | np.uint32(1)


def _hashed(x: Any, size: Any, keys: Any) -> Any:
    """Each element is moved by a hash of its mantissa.

    So equal values stay equal, and neither its place nor a power of two changes how one moves.
    A 1 stays, since it is more often a mask or a one-hot than a rounded number.
    """
    mantissa = (x.astype(np.float32).view(np.uint32) << 9) | 1
    mixed = mantissa * keys[0]
    mixed = (mixed ^ (mixed >> 15)) * keys[1]
    share = (mixed ^ (mixed >> 13)).astype(np.float64) / 2**31 - 1
    x = x.astype(np.float64)
    return x * (1 + size * share * (abs(x) != 1))


_hashed_by_xla = jax.jit(_hashed)
