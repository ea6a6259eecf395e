"""The math operators of CANN as JAX functions, with the device policy of the Ascend chips."""

from jaxops.ops.closeness import CompareStatus, isclose, precision_compare
from jaxops.ops.creation import ones_like
from jaxops.ops.rounding import ceil
from jaxops.ops.trigonometric import tan
from jaxops.policy.listing import capabilities
from jaxops.policy.routes import Engine, Route, UnsupportedError
from jaxops.policy.targets import FallbackWarning, route, target

__all__ = [
    "CompareStatus",
    "Engine",
    "FallbackWarning",
    "Route",
    "UnsupportedError",
    "capabilities",
    "ceil",
    "isclose",
    "ones_like",
    "precision_compare",
    "route",
    "tan",
    "target",
]
