"""The FFT of real data, half of which is the mirror image of the other half."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.rules.rule import TOO_SMALL, Node, Rewrite, Value, rule

LEAST = 2**16


@rule("fft", "fft")
def of_real_data(node: Node) -> Rewrite | str | None:
    (z,), lengths = node.operands, node.params["fft_lengths"]
    if node.params["fft_type"] != lax.FftType.FFT or not (x := _real_source(z)):
        return None
    if z.size < LEAST or lengths[-1] < 16:
        return TOO_SMALL

    def kernel(x: Array) -> list[Array]:
        half = lax.fft(x.astype(jnp.finfo(z.dtype).dtype), lax.FftType.RFFT, lengths)
        rest = jnp.flip(half[..., 1 : (lengths[-1] + 1) // 2], -1)
        return [jnp.concatenate([half, materialize(_mirrored(rest, lengths).conj())], -1)]

    return Rewrite("its input is real, so half is computed", kernel, [x])


def _real_source(z: Value) -> Value | None:
    if not (z.producer and z.producer.name == "convert_element_type"):
        return None
    (x,) = z.producer.operands
    return None if jnp.issubdtype(x.dtype, jnp.complexfloating) else x


def _mirrored(z: Array, lengths: Sequence[int]) -> Array:
    """At the negated frequencies, along all transformed axes but the last."""
    for axis in range(-len(lengths), -1):
        z = jnp.roll(jnp.flip(z, axis), 1, axis)
    return z
