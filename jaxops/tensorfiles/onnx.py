"""ONNX's `.pb` files of one tensor. ONNX is an extra, and is imported only to read a file."""

from pathlib import Path

import numpy as np

from jaxops.tensorfiles.dtypes import is_comparable
from jaxops.tensorfiles.tensor import NoTensors, Tensor, Unreadable


def read(path: Path) -> Tensor:
    """The values are read again when they are needed, so that a folder's do not pile up."""
    x = _array(path)
    return Tensor(path, x.dtype, x.shape, 0, load=lambda: _array(path))


def _array(path: Path) -> np.ndarray:
    try:
        import onnx
    except ImportError:
        raise Unreadable("reading it needs ONNX: pip install 'jaxops[onnx]'") from None
    from google.protobuf.unknown_fields import UnknownFieldSet

    try:
        message = onnx.load_tensor(path, "protobuf")
        if len(UnknownFieldSet(message)):  # it is a message of another type
            raise ValueError("it has fields that a tensor has not")
        x = onnx.numpy_helper.to_array(message, str(path.parent))
    except Exception as error:  # ONNX and Protocol Buffers have several classes of their own
        cause = str(error).partition("\n")[0]
        raise Unreadable(f"damaged, or not a tensor of ONNX ({cause})") from None
    if not is_comparable(x.dtype):
        raise NoTensors("a tensor of text")
    return x
