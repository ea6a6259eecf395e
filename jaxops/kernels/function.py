"""From the numerics of a mathematical function to a kernel for every dtype and platform."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.bits import (
    HALVES,
    cast,
    from_bits,
    is_tiny,
    magnitude_bits,
    narrow,
    to_bits,
    widen,
)
from jaxops.kernels.primitive import Kernel, elementwise


@dataclass(frozen=True, eq=False, kw_only=True)
class Function:
    """A function of operands that share one floating or complex dtype."""

    name: str
    single: Kernel
    """On the CPU: float32 in, and out either rounded or a float64 that is good to 31 bits."""
    double: Kernel
    """On the CPU: float64 in and out, special values included. It also fills the half tables."""
    native: Kernel
    """The backend's own op, for platforms where float64 is slow or absent."""
    partials: Callable[..., Sequence[Array]]
    """The derivative by each operand, from the result and the operands."""
    complex: Callable[..., tuple[Array, Array]] | None = None
    """For complex operands on the CPU: float64 parts in and out."""
    arity: int = 1
    identity_below: float = 0.0
    """The size below which the function is its operand in float32, whatever the numerics say."""
    writes_subnormals: bool = False
    """Whether a result of `single` can be subnormal in float32."""

    def __call__(self, *operands: Array) -> Array:
        return self._kernel(*operands)

    @cached_property
    def _kernel(self) -> Kernel:
        return elementwise(
            self.name, self.arity, cpu=self._cpu, elsewhere=self._elsewhere, partials=self._partials
        )

    def _cpu(self, *arrays: Array) -> Array:
        operands = jnp.broadcast_arrays(*arrays)
        x = operands[0]
        if jnp.iscomplexobj(x):
            assert self.complex is not None
            parts = self.complex(*(widen(p) for z in operands for p in (z.real, z.imag)))
            return lax.complex(*(narrow(part, x.real.dtype) for part in parts))
        if self.arity == 1 and x.dtype in HALVES:
            return _look_up(_table(self, x.dtype), x)
        return _costly(self._real(*operands), x)

    def _real(self, *operands: Array) -> Array:
        dtype = operands[0].dtype
        if dtype == jnp.float64:
            return self.double(*operands)
        singles = list(map(_at_least_single, operands))
        result = self.single(*singles)
        if dtype in HALVES or (dtype == jnp.float32 and self.writes_subnormals):
            return narrow(result, dtype)
        return self._mended(result.astype(jnp.float32), *singles).astype(dtype)

    def _elsewhere(self, *operands: Array) -> Array:
        wide = list(map(_at_least_single, operands))
        return cast(self._mended(self.native(*wide), *wide), operands[0].dtype)

    def _mended(self, result: Array, x: Array, *others: Array) -> Array:
        if not self.identity_below or jnp.iscomplexobj(x):
            return result
        if x.dtype == jnp.float64:
            return jnp.where(is_tiny(x), x, result)
        small = magnitude_bits(x) < np.float32(self.identity_below).view(np.int32)
        return jnp.where(small, x, result)

    def _partials(self, result: Array, *operands: Array) -> Sequence[Array]:
        if result.dtype.itemsize < 4:  # computed wide and rounded once, like the values
            operands = tuple(map(_at_least_single, operands))
            result = self(*operands)
        return self.partials(result, *operands)


def _costly(result: Array, x: Array) -> Array:
    """`result`, marked as dear to compute.

    A kernel is made of cheap instructions, so XLA would repeat it for each user and for each
    element of a broadcast. It never repeats a division. This one is by 1, which only LLVM can tell.
    """
    bits = to_bits(result)
    one = ((to_bits(x) < 0).astype(bits.dtype) >> 1) + 1
    return from_bits(lax.div(bits, one), result.dtype)


def _at_least_single(x: Array) -> Array:
    return cast(x, jnp.float32) if x.dtype.itemsize < 4 else x


@cache
def _table(function: Function, dtype: np.dtype) -> np.ndarray:
    """The bits of the result for each of a half type's 65,536 values.

    Looking them up is twice as fast as the kernel. A fresh thread is outside the caller's trace,
    mesh and other settings.
    """

    def tabulate() -> np.ndarray:
        every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
        with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"), jax.debug_nans(False):
            on_host = jax.device_put(every, jax.local_devices(backend="cpu")[0])
            return jax.device_get(
                jax.jit(lambda x: to_bits(narrow(function.double(widen(x)), dtype)))(on_host)
            )

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(tabulate).result()


def _look_up(table: np.ndarray, x: Array) -> Array:
    index = lax.bitcast_convert_type(x, jnp.uint16).astype(jnp.uint32)
    sharding = jax.typeof(x).sharding
    found = (
        jnp.asarray(table)
        .at[index]
        .get(mode="promise_in_bounds", out_sharding=sharding if any(sharding.spec) else None)
    )
    return from_bits(found, x.dtype)
