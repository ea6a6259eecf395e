"""From the numerics of a mathematical function to a kernel for every dtype and platform."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import accuracy, compat
from jaxops.core.primitives import Kernel, elementwise, is_single_device
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.logic import branch_on_all
from jaxops.kernels.fp.bits import HALVES, from_bits, is_tiny, magnitude_bits, to_bits
from jaxops.kernels.fp.conversions import narrow, narrow_approximation, widen
from jaxops.kernels.fp.workarounds import materialize, prevent_duplication
from jaxops.kernels.math.complex_parts import Parts
from jaxops.kernels.math.hard_cases import HARD_CASES

DEFAULT_ULP = 0.51  # a fast kernel within it is as good as the default, and replaces it

BLOCK = 1 << 14


class Fast(NamedTuple):
    """A kernel in its operands' own width, special values included, for a looser bound."""

    kernel: Kernel
    single: float = math.inf
    """Its error bound in float32, in ULP."""
    double: float = math.inf
    """Its error bound in float64."""
    native: bool = False


def native(kernel: Kernel, single: float = math.inf, double: float = math.inf) -> Fast:
    """One that is built on JAX's own op, which is vectorised and this accurate from 0.12.2 on."""
    return Fast(kernel, single, double, native=True) if compat.HAS_VECTOR_MATH else Fast(kernel)


def fused(kernel: Kernel, single: float) -> Fast:
    """A `_double` kernel on float32. Its double words repay their steps only with `lax.fma`."""
    return Fast(kernel, single) if compat.HAS_FMA else Fast(kernel)


def identity_if_tiny(kernel: Kernel) -> Kernel:
    """Mends a kernel that gives zero for a subnormal: it is `x` wherever `x * x` underflows.

    With no constant in it, XLA keeps the wider vectors that it gives to JAX's own float64 op.
    """
    return lambda x: jnp.where(x * x == x - x, x, kernel(x))


@dataclass(frozen=True, eq=False, kw_only=True)
class Function:
    """A function whose result has the floating or complex dtype of its first operand."""

    name: str
    plain: Kernel
    """In `jax.numpy` and other kernels, for platforms where float64 is slow or absent."""
    exact: Kernel | None = None
    """On CUDA, where `plain` is not right. Both get half types as float32."""
    single: Kernel
    """On the CPU: float32 in, and out either rounded or a float64 that is good to 31 bits."""
    double: Kernel
    """On the CPU: float64 in and out, special values included. It also fills the half tables."""
    complex: Callable[..., Parts] | None = None
    """On the CPU: the float64 parts of complex numbers in and out. It defaults to `plain`."""
    fast: Sequence[Fast] = ()
    """On the CPU, under `accuracy`: the first that keeps the bound replaces the two above."""
    partials: Callable[..., Sequence[Array | None]]
    """The derivative by each operand, from the result and the operands, in at least float32."""
    identity_below: float = 0.0
    """The magnitude below which the float32 result is the operand, whatever `single` gives."""
    writes_subnormals: bool = False
    """Whether a result of `single` can be subnormal in float32."""
    shortcut: "tuple[Kernel, Function] | None" = None
    """On the CPU: a test of the last operand, and a quicker function for when all of it passes."""
    in_blocks: bool = False
    """On the CPU: whether it stores arrays between loops, so that a long one goes by blocks."""

    def __call__(self, *operands: Array) -> Array:
        max_ulp = accuracy.requested()
        if max_ulp is None or jnp.iscomplexobj(operands[0]):
            return self._kernel(*operands)
        return self._kernel(*operands, max_ulp=max_ulp)

    @cached_property
    def _kernel(self) -> Kernel:
        cpu = self._cpu_with_shortcut if self.shortcut else self._cpu
        return elementwise(
            self.name,
            self._plain,
            exact=self._exact,
            cpu=partial(_in_blocks, cpu) if self.in_blocks else cpu,
            partials=self._partials,
            when_differentiated=_store,
        )

    def _plain(self, *operands: Array, max_ulp: float | None = None) -> Array:
        return cast(self.plain(*map(upcast_half, operands)), operands[0].dtype)

    def _exact(self, *operands: Array) -> Array:
        wide = list(map(upcast_half, operands))
        result = (self.exact or self.plain)(*wide)
        return narrow(self._identity_if_tiny(result, wide[0]), operands[0].dtype)

    def _cpu_with_shortcut(self, *operands: Array, max_ulp: float | None = None) -> Array:
        assert self.shortcut
        (*others, last), (test, quicker) = operands, self.shortcut
        fast, general = (partial(f._cpu, *others, max_ulp=max_ulp) for f in (quicker, self))
        return branch_on_all(test(last), fast, general, last)

    def _cpu(self, *arrays: Array, max_ulp: float | None = None) -> Array:
        operands = jnp.broadcast_arrays(*arrays)
        x = operands[0]
        if jnp.iscomplexobj(x):
            return self._complex(*operands)
        if len(operands) == 1 and x.dtype in HALVES:
            return _look_up(_half_table(self, x.dtype), x)
        if max_ulp and max_ulp < 1 and x.dtype != jnp.float64:
            return prevent_duplication(self._rounded_once(*operands), x)
        fast = self._fastest(max(max_ulp or 0, DEFAULT_ULP), operands)
        if fast and fast.native:  # which XLA knows to be expensive
            return fast.kernel(*operands)
        return prevent_duplication((fast.kernel if fast else self._real)(*operands), x)

    def _fastest(self, max_ulp: float, operands: Sequence[Array]) -> Fast | None:
        dtype = operands[0].dtype
        if dtype.itemsize < 4 or any(x.dtype != dtype for x in operands):
            return None
        bounds = ((f, f.single if dtype == jnp.float32 else f.double) for f in self.fast)
        return next((f for f, bound in bounds if bound <= max_ulp and bound < math.inf), None)

    def _rounded_once(self, *operands: Array) -> Array:
        """The float64 result, rounded. Where that could round twice, the right one is looked up."""
        x = operands[0]
        wide = (y if y.dtype.kind in "iu" else widen(y) for y in operands)
        result = self.double(*wide)
        # CPUs differ in the sign and the payload of a NaN.
        bits = to_bits(narrow(jnp.where(jnp.isnan(result), np.nan, result), x.dtype))
        for given, right in HARD_CASES.get(self.name, ()) if x.dtype == jnp.float32 else ():
            given, right = np.array([given, right], np.uint32).view(np.int32)
            bits = jnp.where(to_bits(x) == given, right, bits)
        return from_bits(bits, x.dtype)

    def _complex(self, *operands: Array) -> Array:
        if self.complex is None:
            return self._plain(*operands)
        parts = self.complex(*(widen(part) for z in operands for part in (z.real, z.imag)))
        return lax.complex(*(narrow(part, operands[0].real.dtype) for part in parts))

    def _real(self, *operands: Array) -> Array:
        dtype = operands[0].dtype
        if dtype == jnp.float64:
            return self.double(*operands)
        singles = list(map(upcast_half, operands))
        result = self.single(*singles)
        if dtype in HALVES:
            return narrow(result, dtype)
        if dtype == jnp.float32 and self.writes_subnormals and result.dtype != dtype:
            return narrow_approximation(result)
        return self._identity_if_tiny(result.astype(jnp.float32), singles[0]).astype(dtype)

    def _identity_if_tiny(self, result: Array, x: Array) -> Array:
        if not self.identity_below or jnp.iscomplexobj(x):
            return result
        if x.dtype == jnp.float64:
            return jnp.where(is_tiny(x), x, result)
        small = magnitude_bits(x) < np.float32(self.identity_below).view(np.int32)
        return jnp.where(small, x, result)

    def _partials(
        self, result: Array, *operands: Array, max_ulp: float | None = None
    ) -> Sequence[Array | None]:
        with accuracy.Accuracy(max_ulp):  # JAX may run this after the user's block has ended
            if result.dtype.itemsize < 4:  # computed wide and rounded once, like the values
                operands = tuple(map(upcast_half, operands))
                result = self(*operands)
            return self.partials(result, *operands)


def _in_blocks(kernel: Kernel, *arrays: Array, **params: float) -> Array:
    """The blocks reuse their memory. The last one overlaps its neighbour, so nothing is padded."""
    operands = jnp.broadcast_arrays(*arrays)
    x = operands[0]
    if not is_single_device(x) or x.size <= 2 * BLOCK:
        return kernel(*arrays, **params)
    flat = [
        y.reshape(()) if y.size == 1 else z.ravel() for y, z in zip(arrays, operands, strict=True)
    ]

    def block(i: Array, result: Array) -> Array:
        parts = (lax.dynamic_slice_in_dim(y, i * BLOCK, BLOCK) if y.ndim else y for y in flat)
        found = kernel(*parts, **params).astype(x.dtype)
        return lax.dynamic_update_slice_in_dim(result, found, i * BLOCK, 0)

    return lax.fori_loop(0, -(-x.size // BLOCK), block, jnp.zeros(x.size, x.dtype)).reshape(x.shape)


def _store_cpu(y: Array) -> Array:
    """Else XLA fuses a chain of calls and their derivatives into a loop too long to vectorise."""
    return materialize(y) if is_single_device(y) and y.size >= 1024 else y


_store = elementwise("store", lambda y: y, cpu=_store_cpu, linear=True)


@lru_cache(maxsize=128)
def _half_table(function: Function, dtype: np.dtype) -> np.ndarray:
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
    found = jnp.asarray(table).at[index].get(mode="promise_in_bounds")
    return from_bits(found, x.dtype)
