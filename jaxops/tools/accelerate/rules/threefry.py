"""JAX's keys and random bits, with each Threefry hash as one fusion.

On the CPU JAX loops over the rounds. That is five trips of several kernels, each of which writes
and reads the whole state. JAX's own code still lays out the counters here, so the bits are the
same under each of its settings.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import threefry_prng_impl

from jaxops.core import compat
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.kernels.fp.workarounds import materialize, prevent_duplication
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, Value, rule

# Threefry-2x32-20, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)
_SHORT = 32  # a last axis below this is poorly vectorised
_LEAST = 1024  # outside a loop, fewer words are not worth the time to compile


def _rounds(k0: Array, k1: Array, x: Array, y: Array) -> tuple[Array, Array]:
    keys = (k0, k1, k0 ^ k1 ^ _PARITY)
    x, y = x + k0, y + k1
    for step in range(20):
        turn = _ROTATIONS[step % 8]
        x = x + y
        y = x ^ (y << turn | y >> 32 - turn)
        if step % 4 == 3:
            n = step // 4 + 1
            x, y = x + keys[n % 3], y + (keys[(n + 1) % 3] + n)
    return x, y


def _stored(words: Array) -> Array:
    """A hash is made of cheap instructions, so XLA would repeat it for each reader."""
    if compat.BARRIER_ENDS_A_FUSION:
        return materialize(words)
    floats = words.view(jnp.float32)
    return prevent_duplication(floats, floats).view(jnp.uint32)


def _hashed(merge: Callable[[Array, Array], Array], operands: Sequence[Array]) -> Array:
    """`merge` of the hash's two words. It may add axes at the end."""
    shape = jnp.broadcast_shapes(*(x.shape for x in operands))
    order = np.argsort(shape) if shape and shape[-1] < _SHORT else np.arange(len(shape))
    words = _stored(merge(*_rounds(*(x.transpose(order) if x.ndim else x for x in operands))))
    return words.transpose(*np.argsort(order), *range(len(shape), words.ndim))


def _interleaved(x: Array, y: Array) -> Array:
    """A fusion has one result. LLVM shares the rounds across this select, but not a `stack`."""
    first = lax.broadcasted_iota(jnp.int32, (*x.shape, 2), x.ndim) == 0
    return jnp.where(first, x[..., None], y[..., None])


@jax.jit
def hash_pair(*operands: Array) -> Array:
    """Both words of the hash, along a last axis. The operands are the key's and the counter's."""
    return _hashed(_interleaved, operands)


@jax.jit
def hash_xor(*operands: Array) -> Array:
    """The exclusive or of the two words."""
    return _hashed(lax.bitwise_xor, operands)


def unrolled(function: Callable[..., Array], *arguments: Array, bits: Array | None = None) -> Array:
    """A function of `jax.random` that has no loop, with our hashes in place of JAX's.

    Given `bits`, it takes those for the ones that it would draw.
    """
    operands_of: dict[frozenset[int], list[Any]] = {}

    def run(body: Any, operands: Sequence[Any]) -> list[Any]:
        return Program.of(body).run([*constants(body), *operands], apply, lambda x: x.val)

    def apply(eqn: Any, operands: list[Any]) -> list[Any]:
        name = eqn.primitive.name
        if name == "jit":
            return run(eqn.params["jaxpr"], operands)
        if name == "threefry2x32":
            operands_of[frozenset(map(id, eqn.outvars))] = operands
        if name == "xor" and (hashed := operands_of.get(frozenset(map(id, eqn.invars)))):
            return [hash_xor(*hashed)]
        if name == "random_bits" and bits is not None:
            return [bits]
        if name in KERNELS:
            return KERNELS[name](*operands, **eqn.params)
        with eqn.ctx.manager:
            return compat.bind(eqn.primitive, operands, eqn.params)

    (result,) = run(jax.make_jaxpr(function)(*arguments), arguments)
    return result  # type: ignore[no-any-return]


def as_keys(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def is_threefry(keys: Value) -> bool:
    return str(keys.dtype) == "key<fry>"


def _for_each(function: Callable[..., Array], keys: Array, *others: Array) -> Array:
    """`function` takes the words of one key, and a scalar from each other array."""
    shape = jnp.broadcast_shapes(keys.shape, *(x.shape for x in others))
    for _ in shape:
        function = jax.vmap(function)
    words = jnp.broadcast_to(jax.random.key_data(keys), (*shape, 2))
    return unrolled(function, words, *(jnp.broadcast_to(x, shape) for x in others))


def _bits(keys: Array, *, bit_width: int, shape: tuple[int, ...], **_: Any) -> list[Array]:
    return [_for_each(lambda key: threefry_prng_impl.random_bits(key, bit_width, shape), keys)]


def _split(keys: Array, *, shape: tuple[int, ...], **_: Any) -> list[Array]:
    return [as_keys(_for_each(lambda key: threefry_prng_impl.split(key, shape), keys))]


def _fold_in(keys: Array, data: Array) -> list[Array]:
    return [as_keys(_for_each(threefry_prng_impl.fold_in, keys, jnp.asarray(data)))]


def _hash(*operands: Array) -> list[Array]:
    words = hash_pair(*operands)
    return [words[..., 0], words[..., 1]]


KERNELS: dict[str, Callable[..., list[Array]]] = {
    "random_bits": _bits,
    "random_split": _split,
    "random_fold_in": _fold_in,
    "threefry2x32": _hash,
}
# Any other parameter, or any other value of these, may ask for other bits.
_DEFAULTS = {"num_streams": 1, "order": None, "out_sharding": None}


@rule("threefry", *KERNELS)
def threefry(node: Node) -> Rewrite | str | None:
    """One fusion is faster than JAX's loop at every size, down to a single key."""
    if node.name != "threefry2x32" and not is_threefry(node.operands[0]):
        return "only Threefry is rewritten"
    options = {k: v for k, v in node.params.items() if k not in ("shape", "bit_width")}
    if {**_DEFAULTS, **options} != _DEFAULTS:
        return NO_KERNEL
    if node.results[0].size < (1 if node.in_loop else _LEAST):
        return TOO_SMALL
    return Rewrite("Threefry unrolled", functools.partial(KERNELS[node.name], **node.params))
