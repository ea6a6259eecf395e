"""Numbers whose exponent is an integer of its own, so that nothing overflows or underflows.

They are for the `cpu` form of a kernel, and take a few times as long as a float64.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.kernels.fp.bits import magnitude_bits
from jaxops.kernels.fp.exponents import SPECIAL_EXPONENT, frexp, ldexp, power_of_two
from jaxops.kernels.fp.workarounds import divide_exactly

_OF_ZERO = -(2**50)  # an exponent below that of any product, so that a sum ignores a zero


def in_double(x: Array) -> Array:
    return x.astype(jnp.promote_types(x.dtype, np.float64))


def real_parts(x: Array) -> list[Array]:
    return [x.real, x.imag] if jnp.iscomplexobj(x) else [x]


def by_parts(function: Callable[[Array], Array], x: Array) -> Array:
    """A complex factor would turn an infinite part into NaN."""
    return lax.complex(function(x.real), function(x.imag)) if jnp.iscomplexobj(x) else function(x)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scaled:
    """`significand * 2**exponent`: a float64 or complex128 near 1 or special, and an int64."""

    significand: Array
    exponent: Array

    @staticmethod
    def of(x: Array) -> Scaled:
        if jnp.iscomplexobj(x):
            return Scaled.normalised(in_double(x), 0)
        significand, exponent = frexp(in_double(x))
        exponent = jnp.where(jnp.isfinite(significand), exponent, 0)
        return Scaled(significand, jnp.where(significand == 0, _OF_ZERO, exponent))

    @staticmethod
    def normalised(x: Array, exponent: Array | int) -> Scaled:
        """`x * 2**exponent`, for any float64 or complex128 that is not subnormal."""
        size = magnitude_bits(x.real)
        size = jnp.maximum(size, magnitude_bits(x.imag)) if jnp.iscomplexobj(x) else size
        shift = jnp.minimum((size >> 52) - 1023, 1022)
        x = by_parts(lambda part: part * power_of_two(-shift), x)
        return Scaled(x, jnp.where(x == 0, _OF_ZERO, exponent + shift))

    def astype(self, dtype: DTypeLike) -> Array:
        exponent = jnp.clip(self.exponent, -SPECIAL_EXPONENT, SPECIAL_EXPONENT)
        return by_parts(lambda part: ldexp(part, exponent), self.significand).astype(dtype)

    def in_units_of(self, exponent: Array) -> Array:
        """Over `2**exponent`, which is no smaller. What is negligible there stays so."""
        factor = power_of_two(jnp.maximum(self.exponent - exponent, -1022))
        return by_parts(lambda part: part * factor, self.significand)

    def map(self, move: Callable[[Array], Array]) -> Scaled:
        """For a function that only moves elements."""
        return Scaled(move(self.significand), move(self.exponent))

    def __mul__(self, other: Scaled) -> Scaled:
        product = self.significand * other.significand
        return Scaled.normalised(product, self.exponent + other.exponent)

    def __truediv__(self, other: Scaled) -> Scaled:
        x, y = self.significand, other.significand
        quotient = x / y if jnp.iscomplexobj(x) or jnp.iscomplexobj(y) else divide_exactly(x, y)
        return Scaled.normalised(quotient, self.exponent - other.exponent)

    def __add__(self, other: Scaled) -> Scaled:
        top = jnp.maximum(self.exponent, other.exponent)
        return Scaled.normalised(self.in_units_of(top) + other.in_units_of(top), top)

    def sum(self, axes: tuple[int, ...]) -> Scaled:
        top = self.exponent.max(axes, keepdims=True, initial=_OF_ZERO)
        return Scaled.normalised(self.in_units_of(top).sum(axes), top.squeeze(axes))

    def prod(self) -> Scaled:
        """Along the last axis, whose length is known. 512 significands at a time stay in range."""
        *kept, length = self.significand.shape
        if length <= 512:
            exponents = jnp.where(self.significand == 0, 0, self.exponent)
            return Scaled.normalised(self.significand.prod(-1), exponents.sum(-1))
        blocks = -(-length // 512)
        padding = [(0, 0)] * len(kept) + [(0, 512 * blocks - length)]
        padded = Scaled(
            jnp.pad(self.significand, padding, constant_values=1), jnp.pad(self.exponent, padding)
        )
        return padded.map(lambda x: x.reshape(*kept, blocks, 512)).prod().prod()
