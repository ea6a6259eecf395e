"""Safetensors files. Their library checks the header, and we map the bytes that it describes."""

from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp

from jaxops.tensorfiles.tensor import Tensor, natural

_DTYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn",
}


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors by name, and the metadata. The library's own arrays lack float8."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            slices = {name: file.get_slice(name) for name in file.offset_keys()}
            types = {name: (x.get_dtype(), tuple(x.get_shape())) for name, x in slices.items()}
            metadata = file.metadata() or {}
    except SafetensorError as error:
        raise ValueError(f"damaged or truncated ({error}). Write or copy it again") from None
    # The library has checked that the tensors follow one another up to the end of the file.
    found, offset = {}, path.stat().st_size
    for name, (dtype, shape) in reversed(types.items()):
        if dtype not in _DTYPES:
            raise ValueError(f"{name}: {dtype} is not among {', '.join(_DTYPES)}")
        tensor = Tensor(path, jnp.dtype(_DTYPES[dtype]), shape, 0, is_packed=dtype == "F4")
        offset -= tensor.nbytes
        found[name] = replace(tensor, offset=offset)
    return {name: found[name] for name in sorted(found, key=natural)}, metadata
