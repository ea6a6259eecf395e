"""Takes torch_npu's part above autograd: its autocast, and the composite ops that it replaces.

PyTorch splits a composite op before any dispatch mode sees it, and in a way that suits the device.
So these are kernels of a dispatch key, which only a tracing thread switches on.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from unittest import mock

import torch
from torch._C import DispatchKey, DispatchKeySet

from jaxops.frontends.torch import npu
from jaxops.frontends.torch.arguments import mapped, named, tensors_in
from jaxops.frontends.torch.values import KEY, untraced

if TYPE_CHECKING:
    from jaxops.frontends.torch.recorder import Recorder

aten = torch.ops.aten
_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@contextlib.contextmanager
def replaced(recorder: Recorder) -> Iterator[None]:
    _library()
    token = _recorder.set(recorder)
    try:
        with (
            torch._C._IncludeDispatchKeyGuard(KEY),
            torch._C._SetExcludeDispatchKeyGuard(KEY, False),
            mock.patch.object(torch.autocast, "__init__", _for_any_device(torch.autocast.__init__)),
        ):
            yield
    finally:
        _recorder.reset(token)


def _for_any_device(initialise: Any) -> Any:
    """Without the device, PyTorch refuses `autocast("npu")` and ignores `autocast("cuda")`."""

    def on_the_cpu(self: Any, device_type: str, dtype: Any = None, *args: Any, **kw: Any) -> None:
        if _recorder.get() and device_type != "cpu":
            device_type, dtype = "cpu", dtype or torch.float16
        initialise(self, device_type, dtype, *args, **kw)

    return on_the_cpu


@functools.cache
def _library() -> torch.library.Library:
    fallback = torch.library.Library("_", "IMPL")
    fallback.fallback(torch.library.fallthrough_kernel, KEY.name)
    library: Any = torch.library.Library("aten", "IMPL")
    library.fallback_owner = fallback  # a registration lasts as long as its library
    for_the_cpu = torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCPU")
    ops = {*npu.autocast_policies(), *_REPLACEMENTS, *filter(_is_whole, npu.overloads())}
    ops |= {npu.overload(name) for name in for_the_cpu if name.startswith("aten::")}
    for op in filter(None, ops):
        library.impl(op, functools.partial(_kernel, op), KEY.name, with_keyset=True)
    return library


@functools.lru_cache(maxsize=4096)
def _is_whole(op: Any) -> bool:
    """Whether torch_npu has one kernel for an op that PyTorch would split."""
    composite = op.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd)
    splits = composite and not op.has_kernel_for_dispatch_key(DispatchKey.CPU)
    return splits and npu.has_kernel(op) and not npu.in_parts(op)


def _kernel(op: Any, keys: DispatchKeySet, *args: Any, **kwargs: Any) -> Any:
    def proceed() -> Any:
        return op.redispatch(keys.remove(KEY).remove(DispatchKey.AutocastCPU), *args, **kwargs)

    recorder = _recorder.get()
    if recorder is None or recorder.muted:
        return proceed()
    with untraced():
        on_host = recorder.on_host(tensors_in((args, kwargs)))
    policy = npu.autocast_policies().get(op)
    if policy and torch.is_autocast_enabled("cpu") and not on_host:
        with torch._C._DisableAutocast():
            return op(**_autocast(policy, named(op, args, kwargs)))
    if op in _REPLACEMENTS:
        result = _REPLACEMENTS[op](recorder, *named(op, args, kwargs).values())
        return proceed() if result is None else result
    return recorder.whole(op, args, kwargs, proceed) if _is_whole(op) else proceed()


def _autocast(policy: str, arguments: dict[str, Any]) -> dict[str, Any]:
    def eligible(x: torch.Tensor) -> bool:
        return x.is_floating_point() and x.dtype != torch.float64

    floats = list(filter(eligible, tensors_in(arguments)))
    if policy == "wide_result":
        chosen = arguments["dtype"] is not None or not floats
        return arguments if chosen else arguments | {"dtype": torch.float32}
    wide = policy == "wide" or (policy == "promote" and any(x.itemsize == 4 for x in floats))
    dtype = torch.float32 if wide else torch.get_autocast_dtype("cpu")
    return mapped(torch.Tensor, lambda x: x.to(dtype) if eligible(x) else x, arguments)


def _attention(recorder: Recorder, *arguments: Any) -> Any:
    query, key, value, mask, dropout, causal, scale, grouped = arguments

    def in_steps() -> Any:
        bias = mask
        if mask is not None and mask.dtype == torch.bool:
            bias = torch.zeros_like(mask, dtype=query.dtype).masked_fill_(~mask, -math.inf)
        return aten._scaled_dot_product_attention_math(
            query, key, value, bias, dropout, causal, scale=scale, enable_gqa=grouped
        )[0]

    if not query.dtype == key.dtype == value.dtype:
        return None  # for PyTorch to refuse
    if npu.fuses_attention(query, key, value, mask) and not recorder.is_older():
        return recorder.whole(
            aten.scaled_dot_product_attention.default, arguments[:6], {}, in_steps
        )
    return in_steps()


def _dropout(recorder: Recorder, x: Any, p: float, train: bool) -> Any:
    return aten.native_dropout(x, p, train)[0] if train and 0 < p < 1 and x.numel() else None


def _weight_norm(recorder: Recorder, v: Any, g: Any, dim: int) -> Any:
    return v * (g / torch.norm_except_dim(v, 2, dim))


_REPLACEMENTS: dict[Any, Any] = {
    aten.scaled_dot_product_attention.default: _attention,
    aten.dropout.default: _dropout,
    aten._weight_norm.default: _weight_norm,
}
