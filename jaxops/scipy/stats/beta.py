"""`jax.scipy.stats.beta`, on our `betaln` and `betainc`.

JAX takes the upper tail from `1 - x`, whose rounding a large `b` magnifies. Ours comes from `x`.
"""

from typing import TYPE_CHECKING

import jax.numpy as jnp
import jax.scipy.stats.beta
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels.math.incomplete.functions import betaincc
from jaxops.namespaces.names import adopted
from jaxops.ops.promotion import promote_inexact
from jaxops.scipy._names import fill as _fill

if TYPE_CHECKING:
    from jax.scipy.stats.beta import *  # noqa: F403


def _sf(
    x: ArrayLike, a: ArrayLike, b: ArrayLike, loc: ArrayLike = 0, scale: ArrayLike = 1
) -> Array:
    x, a, b, loc, scale = promote_inexact(x, a, b, loc, scale)
    y = (x - loc) / scale
    return betaincc(a, b, jnp.where(y <= 0, 0, jnp.where(y >= 1, 1, y)))


def _logsf(
    x: ArrayLike, a: ArrayLike, b: ArrayLike, loc: ArrayLike = 0, scale: ArrayLike = 1
) -> Array:
    return jnp.log(_sf(x, a, b, loc, scale))


sf = adopted(__name__, "sf", jax.scipy.stats.beta.sf, _sf)
logsf = adopted(__name__, "logsf", jax.scipy.stats.beta.logsf, _logsf)

_fill(globals())
