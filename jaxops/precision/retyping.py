"""Runs an equation in other dtypes than it was traced with."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.core import compat
from jaxops.jaxpr import primitives
from jaxops.jaxpr.eager import literal_value
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.walk import CALLS, bodies, opened

Retyping = Mapping[Any, np.dtype]
"""From a dtype to the one that takes its place."""
RESULT = "result"
"""The key of the dtype in which a product is summed and returned, if that is set apart."""

_DTYPE_PARAMS = ("dtype", "new_dtype", "preferred_element_type", "out_dtype")
_DATA = {"gather": (0,), "dynamic_slice": (0,), "dynamic_update_slice": (0, 1)}


def data_positions(eqn: Any) -> Sequence[int]:
    """The operands that hold values, and not indices or a predicate."""
    name = eqn.primitive.name
    if name.startswith("scatter"):
        return 0, 2
    return _DATA.get(name, range(name == "select_n", len(eqn.invars)))


def with_dtype(aval: Any, dtype: Any) -> Any:
    same = getattr(aval, "dtype", None) == dtype
    return aval if same else aval.update(dtype=dtype, weak_type=False)


def retyped_aval(aval: Any, retyping: Retyping) -> Any:
    dtype = getattr(aval, "dtype", None)
    return with_dtype(aval, retyping.get(dtype, dtype))


def bind(eqn: Any, operands: Sequence[Any], retyping: Retyping) -> list[Any]:
    """The equation's results, from operands that have their new dtypes. Calls are inlined."""
    if eqn.primitive.name in CALLS:
        return run(bodies(eqn)[0], operands, retyping)
    return compat.bind(eqn.primitive, operands, retyped_params(eqn, retyping))


def retyped_params(eqn: Any, retyping: Retyping) -> dict[str, Any]:
    params = dict(eqn.params)
    if not retyping:
        return params
    for key in params.keys() & _DTYPE_PARAMS:
        params[key] = retyping.get(params[key], params[key])
    if RESULT in retyping:
        params["preferred_element_type"] = retyping[RESULT]
    for key in params.keys() & primitives.group("combiner_params"):
        params[key] = params[key] and _combiner(params[key], retyping)
    if isinstance(params.get("precision"), lax.DotAlgorithm | lax.DotAlgorithmPreset):
        params["precision"] = None  # it names the old dtypes
    if eqn.primitive.name == "reduce_precision" and primitives.case(eqn, False) == "nothing":
        info = jnp.finfo(retyped_aval(eqn.outvars[0].aval, retyping).dtype)  # it keeps every bit
        params |= {"exponent_bits": info.nexp, "mantissa_bits": info.nmant}
    return params


def run(body: Any, operands: Sequence[Any], retyping: Retyping) -> list[Any]:
    program = Program.of(body)
    inputs = [*(constant(x, retyping) for x in constants(body)), *operands]
    return run_program(program, inputs, retyping)


def run_program(program: Program, inputs: Sequence[Any], retyping: Retyping) -> list[Any]:
    return program.without_dead_code().run(
        inputs,
        lambda eqn, operands: bind(eqn, operands, retyping),
        lambda literal: constant(literal_value(literal), retyping),
    )


def constant(x: Any, retyping: Retyping) -> Any:
    return np.asarray(x).astype(retyping[x.dtype]) if x.dtype in retyping else x


def _combiner(body: Any, retyping: Retyping) -> Any:
    scalars = [retyped_aval(v.aval, retyping) for v in opened(body).invars]
    closed = jax.make_jaxpr(lambda *operands: run(body, operands, retyping))(*scalars)
    return closed if hasattr(body, "consts") else closed.jaxpr
