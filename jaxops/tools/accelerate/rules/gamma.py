"""`jax.random.gamma` and `loggamma`, and so beta, Dirichlet, chi-square and t, with JAX's draws.

The method is Marsaglia and Tsang's, "A simple method for generating gamma variables". It is JAX's
choice which key serves which step, and in which order the roundings come.
"""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.kernels.fp.workarounds import prevent_fma
from jaxops.tools.accelerate.rules import sampling
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, rule
from jaxops.tools.accelerate.rules.sampling import Trial, child, draw
from jaxops.tools.accelerate.rules.threefry import KERNELS

_PROBES = {False: (1027.087, jax.random.gamma), True: (-706.634, jax.random.loggamma)}
_BLOCK = 64
_LEAST = 8


def _trial(
    state: tuple[Array, ...], first: Array, _: Array, own_key: Array, d: Array, c: Array
) -> Trial:
    """A rejection moves on to the trial's next key, but a negative cube only to the normal's."""
    key, normal_key, negative = state
    redraw = negative[:, None]
    moved = child(jnp.where(first[:, None], own_key, jnp.where(redraw, normal_key, key)), 0, 2)
    if not jax.threefry_partitionable.value:  # then a key's children depend on their number
        moved = jnp.where(first[:, None] | redraw, moved, child(key, 0, 3))
    key = jnp.where(redraw, key, moved)
    normal_key = jnp.where(redraw, moved, child(key, 1, 3))

    x = draw(jax.random.normal, child(normal_key, 1, 2), d.dtype)
    u = draw(jax.random.uniform, child(key, 2, 3), d.dtype)
    root, square = 1 + x * c, x * x
    cube = prevent_fma(root * root * root)  # a large `d` would magnify the difference
    beyond_squeeze = u >= 1 - 0.0331 * (square * square)
    rejected = beyond_squeeze & (jnp.log(u) >= square * 0.5 + d * (1 - cube + jnp.log(cube)))
    negative = root <= 0
    return Trial(cube, ~(negative | rejected), (key, normal_key, negative))


def _initial(lanes: int) -> tuple[Array, ...]:
    unused = jnp.zeros((lanes, 2), jnp.uint32)
    return unused, unused, jnp.zeros(lanes, bool)


def sample(keys: Array, alpha: Array, *, log_space: bool, repeated: bool = False) -> Array:
    """The keys have the leading axes of `alpha`, which may be one `repeated` number."""
    shape = alpha.shape
    (keys,) = KERNELS["random_split"](keys, shape=(math.prod(shape[keys.ndim :]),))
    keys, alpha = jax.random.key_data(keys).reshape(-1, 2), jnp.ravel(alpha)
    # Below 1, a draw for alpha + 1 is scaled by a power of a uniform draw.
    direct = alpha >= 1
    d = jnp.where(direct, alpha, alpha + 1) - 1 / 3
    # XLA rounds the quotient in another way for a broadcast, so one row is taken only afterwards.
    rows = (keys, *(x[:1] if repeated else x for x in (d, (1 / 3) / lax.sqrt(d))))
    cube = sampling.until_accepted(_trial, _initial, rows, jnp.zeros(len(keys), d.dtype))
    cube = jnp.where(jnp.isfinite(d), cube, 1)  # JAX makes no trial for these

    def log_scale() -> Array:
        log_u = -draw(jax.random.exponential, child(keys, 1, 2), d.dtype)
        return jnp.where(direct | (log_u == 0), 0, log_u * (1 / alpha))

    def scale() -> Array:
        u = draw(jax.random.uniform, child(keys, 1, 2), d.dtype)
        return jnp.where(direct, 1, (1 - u) ** (1 / alpha))

    if log_space:
        draws = jnp.log(d) + jnp.log(cube)
        draws += lax.cond(direct.all(), lambda: jnp.zeros_like(cube), log_scale)
    else:
        draws = d * cube * lax.cond(direct.all(), lambda: jnp.ones_like(cube), scale)
    return draws.reshape(shape)


@rule("gamma", "random_gamma")
def gamma(node: Node) -> Rewrite | str | None:
    """An element needs 1.05 trials or fewer. JAX gives each as many as the unluckiest needs."""
    alpha, log_space = node.operands[1], node.params["log_space"]
    if not sampling.is_plain(node, "log_space") or dtypes.is_half(alpha.dtype):
        return NO_KERNEL
    if not 0 < alpha.size < 2**30:
        return TOO_SMALL
    if not sampling.draws_are_known(*_PROBES[log_space], 0.5, 1.5):
        return sampling.OTHER_DRAWS
    repeated = sampling.unbroadcast(alpha) is not alpha
    kernel = functools.partial(sample, log_space=log_space, repeated=repeated)
    return Rewrite("only the trials that are needed", kernel)


def derivative(alpha: Array, x: Array) -> Array:
    rows = [jnp.ravel(y) for y in jnp.broadcast_arrays(alpha, x)]
    shape = jnp.broadcast_shapes(jnp.shape(alpha), jnp.shape(x))
    return sampling.in_blocks(lax.random_gamma_grad, rows, _BLOCK).reshape(shape)


@rule("gamma_grad", "random_gamma_grad")
def gamma_grad(node: Node) -> Rewrite | str | None:
    """JAX sums the series of one element at a time. Its own code is vectorised over a block."""
    if node.results[0].size < _LEAST:
        return TOO_SMALL
    return Rewrite("vectorised in blocks", derivative)
