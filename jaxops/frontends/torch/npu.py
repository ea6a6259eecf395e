"""What torch_npu does with an ATen op before CANN sees it. Read from its source, at 2.13."""

import functools
import tomllib
from pathlib import Path
from typing import Any

import torch

from jaxops.policy.tables import Table

# Their kernels only call other ATen ops, much as PyTorch's own do.
_IN_PARTS = {
    "__ior__", "_pad_packed_sequence", "affine_grid_generator_backward",
    "bartlett_window", "blackman_window", "contiguous", "conv_tbc_backward", "fft_fftshift",
    "fft_ifftshift", "flatten_dense_tensors", "hamming_window", "hann_window", "nanmean.out",
    "softmax", "split_with_sizes_copy", "where.default",
}  # fmt: skip
CUBE = ("matmul", "batch_mat_mul_v3", "convolution_forward", "convolution_backward", "avg_pool")
"""The ops that it lets CANN compute in float16, on the older chips."""


def is_older(table: Table) -> bool:
    """Whether it counts the chip as older than the A2."""
    return table.base in ("ascend910", "ascend310p", "ascend610lite")


def has_kernel(op: Any) -> bool:
    name = op.__name__.removesuffix(".default")
    if name.startswith("_ctc_loss"):  # only under a trace do its lengths stay tensors
        name = name.removesuffix(".Tensor")
    return op.namespace == "aten" and name in _kernels()


def in_parts(op: Any) -> bool:
    return not _IN_PARTS.isdisjoint((op.__name__, op.overloadpacket.__name__))


def overloads() -> list[Any]:
    """Those with a kernel."""
    return list(filter(None, map(overload, _kernels())))


@functools.cache
def autocast_policies() -> dict[Any, str]:
    lists = _file()["autocast"].items()
    return {op: policy for policy, names in lists for op in map(overload, names) if op}


def overload(name: str) -> Any:
    """None if this version of PyTorch lacks it."""
    packet, _, suffix = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet, None), suffix or "default", None)


def fuses_attention(query: Any, key: Any, value: Any, mask: Any) -> bool:
    """Whether a chip from the A2 on gives the call to one flash attention kernel."""
    operands = query, key, value
    if any(x.ndim != 4 for x in operands) or (mask is not None and mask.dtype != torch.bool):
        return False
    if query.dtype == torch.float32 and any(x.shape[-1] % 4 for x in operands):
        return False
    heads, groups = query.shape[1], key.shape[1]
    return (
        query.dtype in (torch.float16, torch.bfloat16, torch.float32)
        and 0 < groups <= heads <= 2048
        and heads % groups == 0
        and query.shape[3] <= 512
    )


@functools.cache
def _kernels() -> frozenset[str]:
    return frozenset(_file()["kernels"])


@functools.cache
def _file() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("registered.toml").read_text(encoding="utf-8"))
