"""`jax.scipy` with our op for each name that has one: `from jaxops.scipy import special, stats`.

The other functions are JAX's own. A `jaxops.target` judges them too. As in JAX, a submodule is
imported when it is first used.
"""

from types import ModuleType
from typing import TYPE_CHECKING

from jaxops.scipy import _names

if TYPE_CHECKING:
    from jaxops.scipy import cluster as cluster
    from jaxops.scipy import fft as fft
    from jaxops.scipy import integrate as integrate
    from jaxops.scipy import interpolate as interpolate
    from jaxops.scipy import linalg as linalg
    from jaxops.scipy import ndimage as ndimage
    from jaxops.scipy import optimize as optimize
    from jaxops.scipy import signal as signal
    from jaxops.scipy import sparse as sparse
    from jaxops.scipy import spatial as spatial
    from jaxops.scipy import special as special
    from jaxops.scipy import stats as stats

__all__ = _names.submodules(__name__)


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _names.imported(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return __all__
