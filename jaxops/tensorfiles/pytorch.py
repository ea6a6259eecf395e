"""PyTorch's tensors and files. PyTorch is an extra, and is imported only to read a file."""

import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.pytorch import is_tensor
from jaxops.tensorfiles.dtypes import unpacked_float4


def to_numpy(x: Any) -> np.ndarray:
    """A view of the tensor, if it is dense and on the host."""
    import torch

    x = x.detach().cpu()
    x = x.dequantize() if x.is_quantized else x.to_dense().resolve_conj().resolve_neg()
    name = str(x.dtype).removeprefix("torch.")
    if name == "float4_e2m1fn_x2":
        return unpacked_float4(x.view(torch.uint8).numpy())
    if name.startswith(("bfloat", "float8")):  # which NumPy alone lacks
        bits = torch.uint8 if x.element_size() == 1 else torch.int16
        return x.view(bits).numpy().view(jnp.dtype(name))
    return (x.to(torch.complex64) if name == "complex32" else x).numpy()


def for_jax(arguments: Any) -> Any:
    """With a NumPy array for each tensor."""
    if not any(map(is_tensor, jax.tree.leaves(arguments))):
        return arguments
    return jax.tree.map(lambda x: to_numpy(x).copy() if is_tensor(x) else x, arguments)


def arguments_for(module: Any, arguments: Any) -> Any:
    """A copy of each array, as the module takes it: in its floats, and with 64-bit integers."""
    import torch

    weights = (x for x in (*module.parameters(), *module.buffers()) if x.is_floating_point())
    like = next(weights, None)

    def converted(x: Any) -> Any:
        if is_tensor(x):
            return x.detach().clone()
        if not isinstance(x, jax.Array | np.ndarray | np.generic) or x.dtype.kind in "OSU":
            return x
        if jnp.issubdtype(x.dtype, jnp.floating):
            usual = torch.float64 if x.dtype == np.float64 else torch.float32
            tensor = torch.tensor(np.asarray(x, np.float64), dtype=getattr(like, "dtype", usual))
        else:
            tensor = torch.tensor(np.asarray(x, np.int64 if x.dtype == np.int32 else None))
        return tensor.to(getattr(like, "device", "cpu"))

    return jax.tree.map(converted, arguments)


def is_archive(path: Path) -> bool:
    """Whether `torch.save` wrote the file, whatever its suffix."""
    with path.open("rb") as file:
        if file.read(4) != b"PK\3\4" or not zipfile.is_zipfile(file):
            return False
        with zipfile.ZipFile(file) as archive:
            return any(name.endswith("/data.pkl") for name in archive.namelist())


def load(path: Path) -> Any:
    """What the file holds, if that is only tensors, numbers, text and containers of them."""
    try:
        import torch
    except ImportError:
        raise ValueError("reading it needs PyTorch: pip install torch") from None
    if torch.__version__ < "2.6":  # which compares as a version. See CVE-2025-32434
        raise ValueError("PyTorch before 2.6 can run code from a file that it loads. Upgrade it")
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, "cpu", weights_only=True, mmap=is_archive(path))
    except pickle.UnpicklingError:
        raise ValueError(
            "damaged, or holds Python objects, which are never unpickled. Save tensors alone"
        ) from None
    except Exception as error:  # a damaged pickle can raise anything
        cause = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise ValueError(f"PyTorch cannot read it ({cause})") from None
