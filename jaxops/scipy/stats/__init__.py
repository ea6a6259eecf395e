"""`jax.scipy.stats`. A distribution with a file in this folder is computed with our kernels."""

from typing import TYPE_CHECKING

from jaxops.scipy._names import fill as _fill

if TYPE_CHECKING:
    from jax.scipy.stats import *  # noqa: F403

_fill(globals())
