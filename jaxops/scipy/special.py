"""`jax.scipy.special`, with our op for each name that has one."""

import functools
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import jax.scipy.special
from jax import Array
from jax.typing import ArrayLike

from jaxops.core.registry import OPS
from jaxops.namespaces.names import adopted
from jaxops.scipy._names import fill as _fill

if TYPE_CHECKING:  # our ops have the signatures of JAX's
    from jax.scipy.special import *  # noqa: F403


def _also_complex(name: str) -> Any:
    """Our op is for real numbers, and JAX's function takes complex ones too."""
    theirs = adopted(__name__, name, getattr(jax.scipy.special, name))

    @functools.wraps(OPS[name].function, updated=())
    def function(*args: ArrayLike, **kwargs: ArrayLike) -> Array:
        is_complex = any(map(jnp.iscomplexobj, (*args, *kwargs.values())))
        return (theirs if is_complex else OPS[name].function)(*args, **kwargs)

    function.__module__ = __name__
    return function


expit = _also_complex("expit")
xlogy = _also_complex("xlogy")
xlog1py = _also_complex("xlog1py")

_fill(globals())
