"""What decides the route of one call of an ATen op."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from jaxops.core import dtypes
from jaxops.frontends.torch import npu
from jaxops.frontends.torch.arguments import named, tensors_in
from jaxops.policy import spellings
from jaxops.policy.limits import Attributes
from jaxops.policy.tables import PAIRED

_NOT_PROMOTED = ("condition", "mask", "out", "grad_input", "alpha", "value")
_OVER_LISTS = ("_foreach_", "_amp_foreach_", "_fused_")
_COPIES = ("_to_copy", "copy_", "clone")


class Call(NamedTuple):
    name: str
    dtype: str
    ops: tuple[str, ...] | None = None
    """The rows of the tables that it launches, or None if they are not known."""
    has_kernel: bool = True
    attributes: Attributes = ()
    to: str | None = None
    operands: tuple[str, ...] = ()
    """The dtypes that are cast to `dtype` first."""
    narrowed: bool = False
    """Whether it is a cast to float64, which torch_npu answers with a warning and float32."""
    unjudged: str = ""
    """Why the trace cannot tell what happens here."""


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def of(op: Any, args: Any, kwargs: Any, results: Any) -> Iterator[tuple[Call, int]]:
    """Each launch with its elements. A `_foreach` op has one for each tensor of its lists."""
    given = named(op, args, kwargs)
    if not (args and isinstance(args[0], list) and op.__name__.startswith(_OVER_LISTS)):
        yield from _of_one(op, given, tensors_in(results))
        return
    for index in range(len(args[0])):
        own = {k: x[index] if isinstance(x, list) and x else x for k, x in given.items()}
        yield from _of_one(op, own, tensors_in(results)[index : index + 1])


def _of_one(op: Any, given: dict[str, Any], results: list[Any]) -> Iterator[tuple[Call, int]]:
    name, inputs = op.overloadpacket.__name__, tensors_in(given)
    ours = op.namespace == "aten"
    ops = spellings.of_aten(op.__name__, given) if ours else None
    if ops == () or not (tensors := [*inputs, *results]):
        return
    dtype, operands = _dtypes(op, given, inputs, results)
    to = None
    if name in _COPIES:
        source, target = given.get("src", inputs[0]), results[0]
        dtype, operands, to = source.dtype, [], name_of(target.dtype)
        # CANN moves contiguous data as bytes, if it knows the dtype.
        plain = source.is_contiguous() and target.is_contiguous() and to in dtypes.ALL
        ops = (PAIRED,) if dtype != target.dtype else ("tensor_move" if plain else "view_copy",)
    elif name == "matmul" and all(x.ndim > 2 for x in inputs[:2]):
        ops = ("batch_mat_mul_v3",)
    attributes = {"rank": max(x.ndim for x in tensors)} | _window(name, given)
    call = Call(
        name if ours else f"{op.namespace}::{name}",
        name_of(dtype),
        ops,
        not ours or (npu.has_kernel(op) and _stays(name, given)),
        tuple(attributes.items()),
        to,
        tuple(dict.fromkeys(map(name_of, operands))),
    )
    yield call, max(x.numel() for x in tensors)


def _stays(name: str, given: dict[str, Any]) -> bool:
    """A kernel may itself hand the call to the host."""
    if name.removesuffix("_") != "scatter_reduce":
        return True
    sums = given["reduce"] in ("sum", "add") and given["include_self"]
    return bool(sums) and given["self"].dtype == torch.float32


def _dtypes(
    op: Any, given: dict[str, Any], inputs: list[Any], results: list[Any]
) -> tuple[torch.dtype, list[torch.dtype]]:
    """The dtype that a call computes in, and those of the operands that are cast to it."""
    name = op.overloadpacket.__name__
    if not inputs or name.endswith("_like") or name.startswith("new_"):
        return (results or inputs)[0].dtype, []
    if "dtype" in given and results:  # a sum of booleans counts in int64
        return (
            (results[0].dtype, [inputs[0].dtype])
            if _widens(inputs, results)
            else (inputs[0].dtype, [])
        )
    if (torch.Tag.pointwise in op.tags and "masked_fill" not in name) or name in ("cat", "stack"):
        values = [x for key, x in given.items() if key not in _NOT_PROMOTED]
        tensors = tensors_in(values)
        scalars = [x for key in ("self", "other", "exponent") if _is_number(x := given.get(key))]
        if tensors and all(name_of(x.dtype) in dtypes.ALL for x in tensors):
            kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
            _, dtype = elementwise_dtypes(*tensors, *scalars, type_promotion_kind=kind)
            return dtype, [x.dtype for x in tensors if x.ndim and x.numel()]
    first, *others = inputs
    floats = [x.dtype for x in others if x.is_floating_point() and x.ndim and x.numel()]
    return first.dtype, floats if first.is_floating_point() else []


def _widens(inputs: list[Any], results: list[Any]) -> bool:
    """The norm of a complex tensor is real, but it is not computed so."""
    return not inputs[0].is_complex() or results[0].is_complex()


def _is_number(x: Any) -> bool:
    return isinstance(x, int | float | complex)


def _window(name: str, given: dict[str, Any]) -> dict[str, int]:
    """The attributes that entry points have limits on, as `jaxpr.routes.attributes` reads them."""
    if "conv" in name and "weight" in given:
        window, dilation = given["weight"].shape[2:], given.get("dilation") or [1]
        extra = {"transposed": int(given.get("transposed", False))}
    elif "pool" in name and "kernel_size" in given:
        axes = 3 if "3d" in name else 2
        window, dilation = (list(given["kernel_size"]) * axes)[:axes], given.get("dilation") or [1]
        extra = {"global": int(list(given["self"].shape[-axes:]) == window)}
    else:
        return {}
    return extra | {
        "spatial_axes": len(window),
        "window": _largest(window[-2:]),
        "stride": _largest((given.get("stride") or window)[-2:]),
        "dilation": _largest(dilation[-2:]),
        "padding": _largest(given.get("padding", ())[-2:], 0),
        "depth_window": _largest(window[:-2]),
        "depth_dilation": _largest(dilation[:-2]),
    }


def _largest(sizes: Sequence[int], least: int = 1) -> int:
    return max([least, *sizes])
