"""The settings of a function's own `jit`, which count only on the outermost one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
from jax.extend.core import Literal

from jaxops.core import compat


def nestable(function: Any, own: Mapping[str, Any]) -> Any:
    """`function`, without the compiler options that some versions refuse in an outer trace."""
    if not own.get("compiler_options"):
        return function
    others = {key: x for key, x in own.items() if key != "compiler_options"}
    return jax.jit(function.__wrapped__, **others)


def lifted(jaxpr: Any, own: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that make a `jit` of a function's trace behave as its `own` does."""
    settings = {key: own[key] for key in ("compiler_options", "device", "backend") if own.get(key)}
    if len(jaxpr.eqns) != 1 or jaxpr.eqns[0].primitive.name != "jit":
        return settings
    (eqn,) = jaxpr.eqns
    params = eqn.params
    if options := params["compiler_options_kvs"]:
        settings["compiler_options"] = dict(options)
    donated = _reordered(params["donated_invars"], eqn.invars, jaxpr.invars)
    settings["donate_argnums"] = tuple(i for i, flag in enumerate(donated) if flag)
    settings["keep_unused"] = params["keep_unused"]
    if "device" in settings or "backend" in settings:
        return settings
    sides = ("in", eqn.invars, jaxpr.invars), ("out", eqn.outvars, jaxpr.outvars)
    for side, inner, outer in sides:
        items = map(compat.placement, params[f"{side}_layouts"], params[f"{side}_shardings"])
        if any(placed := _reordered(items, inner, outer)):
            settings[f"{side}_shardings"] = tuple(placed)
    return settings


def _reordered(items: Iterable[Any], inner: Sequence[Any], outer: Sequence[Any]) -> list[Any]:
    """From an item for each `inner` variable, one or None for each `outer` one."""
    given = {v: x for v, x in zip(inner, items, strict=True) if not isinstance(v, Literal)}
    return [None if isinstance(v, Literal) else given.get(v) for v in outer]
