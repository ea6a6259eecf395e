"""Teaches the interpreters of `jax.experimental` our primitives, through their plain forms."""

import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import wrapt
from jax.extend.core import Primitive

from jaxops.core import compat


def register(primitive: Primitive, plain: Callable[..., Any]) -> None:
    """Importing them would take longer than all of jaxops, so this waits until the user does."""
    for module, hook in (("jet", _register_jet), ("sparse.transform", _register_sparse)):
        wrapt.register_post_import_hook(
            partial(hook, primitive, plain), f"jax.experimental.{module}"
        )


def under_checkify() -> bool:
    """Whether `checkify` is tracing this call. It has no hook, and only the stack shows it."""
    if not (compat.tracing() and (module := sys.modules.get("jax.experimental.checkify"))):
        return False
    file = module.checkify.__code__.co_filename
    return any(frame.f_code.co_filename == file for frame, _ in traceback.walk_stack(None))


def _register_jet(primitive: Primitive, plain: Callable[..., Any], jet: Any) -> None:
    def rule(operands: Any, series: Any, **params: Any) -> tuple[Any, Any]:
        """Our value, with the Taylor coefficients of the plain form."""
        _, terms = jet.jet(partial(plain, **params), operands, series, factorial_scaled=False)
        return primitive.bind(*operands, **params), terms

    jet.jet_rules[primitive] = rule


def _register_sparse(primitive: Primitive, plain: Callable[..., Any], transform: Any) -> None:
    def rule(environment: Any, *operands: Any, **params: Any) -> Sequence[Any]:
        return transform.sparsify_raw(partial(plain, **params))(environment, *operands)[0]

    transform.sparse_rules_bcoo[primitive] = transform.sparse_rules_bcsr[primitive] = rule
