"""Facts about JAX's primitives, from `primitives.toml`."""

import functools
import itertools
import tomllib
from pathlib import Path
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal

from jaxops.core import dtypes


@functools.cache
def facts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@functools.lru_cache(maxsize=256)
def group(*keys: str) -> frozenset[str]:
    """The names in some of the file's lists."""
    return frozenset(name for key in keys for name in facts()[key])


def ways(name: str, case: str | None, kind: str | None) -> list[tuple[str, ...]]:
    """Each set of CANN ops that serves a primitive. There is none if it is unknown.

    A primitive that launches nothing is served by the empty set.
    """
    for key in (f"{name}.{case}", f"{name}.{kind}", name):
        if key in group("free"):
            return [()]
        if key in group("unknown"):
            break
        if ops := facts()["launches"].get(key):
            return [(op,) for op in ([ops] if isinstance(ops, str) else ops)]
        if parts := facts()["built_from"].get(key):
            choices = itertools.product(*(ways(part, case, kind) for part in parts))
            return [sum(choice, ()) for choice in choices]
    return []


def is_elementwise(eqn: Any) -> bool:
    """Whether each element of its one result comes from the same place in the operands."""
    return eqn.primitive.name in group("elementwise")


def is_constant(atom: Any) -> bool:
    """Whether it is a Python scalar, which the host hands over in any dtype."""
    return isinstance(atom, Literal) or (atom.aval.weak_type and atom.aval.ndim == 0)


def rounds_at_most_once(eqn: Any) -> bool:
    """Whether each of its results is exact or correctly rounded. If we do not know, it is not."""
    name = eqn.primitive.name.removeprefix("jaxops_")
    kinds = {dtypes.kind(v.aval.dtype) for v in eqn.outvars if hasattr(v.aval, "dtype")}
    if name == "abs":
        return dtypes.kind(eqn.invars[0].aval.dtype) != "complex"
    if name == "integer_pow" and kinds != {"integer"}:
        return "complex" not in kinds and eqn.params["y"] in (-1, 0, 1, 2)
    if name in group("exact", "free"):
        return True
    return "complex" not in kinds and ("floating" not in kinds or name in group("exact_if_real"))


def case(eqn: Any, backward: bool) -> str | None:
    """Which of a primitive's several uses this is."""
    if not eqn.invars or not eqn.outvars:
        return None
    x, y, params = eqn.invars[0].aval, eqn.outvars[0].aval, eqn.params
    match eqn.primitive.name:
        case "broadcast_in_dim" | "slice" if x.size == y.size:
            return "reshape"
        case "broadcast_in_dim" if x.ndim == 0:
            return "scalar"
        case "transpose":
            moved = [axis for axis in params["permutation"] if x.shape[axis] != 1]
            return "reshape" if moved == sorted(moved) else None
        case "convert_element_type":
            return "nothing" if is_constant(eqn.invars[0]) or x.dtype == y.dtype else None
        case "reduce_precision":  # `checkpoint` adds one that keeps every bit
            have = jnp.finfo(x.dtype)
            kept = params["mantissa_bits"] >= have.nmant and params["exponent_bits"] >= have.nexp
            return "nothing" if kept else None
        case "integer_pow" if params["y"] > 0:
            return "positive"
        case "fft" if params["fft_type"] == lax.FftType.RFFT and len(params["fft_lengths"]) == 1:
            return "real"
        case "conv_general_dilated" if backward:
            return "backward"
        case "dot_general":
            (contracted, _), (batch, _) = params["dimension_numbers"]
            if not contracted:
                return "outer"
            return "batched" if batch else "vectors" if y.ndim == 0 else None
        case "scatter" if params["update_jaxpr"] is not None:
            return "apply"
        case "gather" | "scatter" if eqn.invars[1].aval.ndim == 1:  # it has one index
            return "window"
        case "gather":
            numbers = params["dimension_numbers"]
            return _indexing(numbers.start_index_map, numbers.operand_batching_dims)
        case "scatter-add" | "scatter-sub":
            numbers = params["dimension_numbers"]
            return _indexing(numbers.scatter_dims_to_operand_dims, numbers.operand_batching_dims)
    return None


def _indexing(indexed: tuple[int, ...], batched: tuple[int, ...]) -> str | None:
    if len(indexed) != 1:
        return None
    return "elements" if batched else "axis"
