"""`jax.scipy.interpolate`, which a `jaxops.target` judges."""

from typing import TYPE_CHECKING

from jaxops.scipy._names import fill as _fill

if TYPE_CHECKING:
    from jax.scipy.interpolate import *  # noqa: F403

_fill(globals())
