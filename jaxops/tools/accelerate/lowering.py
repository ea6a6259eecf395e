"""An equation that stands for a Python function, which is traced as the equation is lowered."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import mlir

from jaxops.core import dtypes


def lowered_as(eqn: Any, function: Callable[..., Sequence[Any]], types: Sequence[Any]) -> Any:
    """In place of `eqn`, with its source line. The function gives results of these types."""
    return eqn.replace(primitive=_function_p, params={"function": function, "types": tuple(types)})


def _lower(ctx: Any, *operands: Any, function: Callable[..., Any], types: Any) -> Any:
    arrays = [x for x in (*ctx.avals_in, *types) if not dtypes.is_opaque(x.dtype)]
    # As for any kernel, the types have been checked, and the compiler partitions it.
    inner = ctx.replace(avals_in=[ShapedArray(x.shape, x.dtype) for x in ctx.avals_in])
    with (
        jax.enable_x64(jax.enable_x64.value or any(dtypes.is_wide(x.dtype) for x in arrays)),
        jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
    ):
        results = mlir.lower_fun(function)(inner, *operands)
    ctx.set_tokens_out(inner.tokens_out)
    return results


_function_p = Primitive("accelerated")
_function_p.multiple_results = True
_function_p.def_abstract_eval(lambda *_, function, types: types)
mlir.register_lowering(_function_p, _lower, cacheable=False)
