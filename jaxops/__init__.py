"""The math operators of CANN as JAX functions, with the device policy of the Ascend chips."""

import importlib
import pkgutil

from jaxops import ops
from jaxops.analysis.drift import drift
from jaxops.analysis.drift_report import Drift
from jaxops.analysis.explain import explain
from jaxops.analysis.explanation import Explanation
from jaxops.ops.closeness import CompareStatus
from jaxops.ops.record import OPS
from jaxops.policy.listing import capabilities
from jaxops.policy.routes import Engine, Route, UnsupportedError
from jaxops.policy.targets import FallbackWarning, route, target

for _module in pkgutil.iter_modules(ops.__path__):
    importlib.import_module(f"jaxops.ops.{_module.name}")
_functions = {name: op.function for op in OPS.values() for name in (op.name, *op.aliases)}
globals().update(_functions)

__all__ = ["CompareStatus", "Engine", "FallbackWarning", "Route", "UnsupportedError"]
__all__ += ["capabilities", "route", "target", *_functions]
__all__ += ["Drift", "Explanation", "drift", "explain"]
