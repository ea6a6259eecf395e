"""Finds the tensors in a file from its headers alone. Their bytes are mapped, never loaded."""

import dataclasses
import functools
import io
import math
import re
import struct
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from jax.tree_util import keystr
from numpy.lib import format as npy

from jaxops.tensorfiles import ascend, onnx, pytorch, safetensors
from jaxops.tensorfiles.arrays import as_array, leaves_in_order
from jaxops.tensorfiles.dtypes import is_comparable
from jaxops.tensorfiles.tensor import (
    NoTensors,
    Tensor,
    Unreadable,
    blamed_on,
    check_room,
    check_size,
)

_PYTORCH = (".pt", ".pth")
SUFFIXES = (".npy", ".npz", ".safetensors", *_PYTORCH, ".pb", ".bin")
_MAX_NPY_HEADER = 10_000  # NumPy's own limit
_MAX_DEFLATION = 1032  # the most that zlib can shrink anything


@dataclass(frozen=True)
class Hints:
    """What the user says of files that do not describe themselves."""

    dtype: np.dtype | None = None
    shape: tuple[int, ...] | None = None
    spelling: str = ""
    """Of the dtype."""

    @property
    def in_c(self) -> str | None:
        """What Ascend C means by a spelling that NumPy reads as twice as wide."""
        return {"float": "float32", "int": "int32", "uint": "uint32"}.get(self.spelling)

    def refuse_c_reading(self, size: int, count: int) -> None:
        """Names the cause if `size` bytes are `count` elements only as Ascend C reads the dtype."""
        if self.in_c and size and size == 4 * count:
            raise ValueError(
                f"its {size:,} bytes fit {self.in_c}, which Ascend C means by {self.spelling}. "
                f"Here, as in NumPy, that is {self.dtype}. Give --dtype {self.in_c}"
            )


def tensors(path: Path, hints: Hints) -> dict[str, Tensor]:
    """By name. The tensor of a file that holds just one has the name ""."""
    with blamed_on(path):
        if not path.is_file():
            raise (
                Unreadable("not a regular file")
                if path.exists()
                else ValueError("no such file or folder")
            )
        size, suffix = path.stat().st_size, path.suffix.lower()
        with path.open("rb") as file:
            match suffix:
                case ".npy":
                    return {"": _npy(path, file, size, hints)}
                case ".npz":
                    return _npz(path, file, size, hints)
                case ".safetensors":
                    return safetensors.read(path)[0]
                case ".bin" if ascend.is_atb(file.peek()):
                    return {"": ascend.atb_tensor(path, file, size)}
                case _ if suffix == ".bin" or ascend.dtype_named_by(path) is not None:
                    return {"": Tensor(path, np.dtype(np.uint8), (size,), 0, is_bare=True)}
                case _ if ascend.is_operator_dump(path):
                    return ascend.operator_tensors(path, file, size)
                case ".pb":
                    return {"": onnx.read(path)}
        raise NoTensors("unknown file type")


def is_pytorchs(path: Path) -> bool:
    suffix = path.suffix.lower()
    with blamed_on(path):
        return path.is_file() and (
            suffix in _PYTORCH or (suffix == ".bin" and pytorch.is_archive(path))
        )


def saved_by_pytorch(path: Path) -> dict[str, Any]:
    """The leaves of what the file holds, by their keys with slashes between."""
    try:
        leaves = list(leaves_in_order(pytorch.load(path)))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path}: {error}") from None
    found = {keystr(keys, simple=True, separator="/"): leaf for keys, leaf in leaves}
    if len(found) < len(leaves):
        raise ValueError(f"{path}: two of its tensors have one name. Rename a key")
    return found


def pytorch_tensors(
    path: Path, load: Callable[[Path], dict[str, Any]]
) -> tuple[dict[str, Tensor], dict[str, str]]:
    """By name, and the other leaves as text. No file stays open: `load` is called again."""

    def read(name: str) -> np.ndarray:
        return as_array(name, load(path)[name])

    found, others = {}, {}
    for name in load(path):
        try:
            x = read(name)
            found[name] = Tensor(path, x.dtype, x.shape, 0, load=functools.partial(read, name))
        except TypeError:
            others[name] = repr(load(path)[name])
    if not found:
        raise NoTensors(f"{path}: holds no tensors")
    return found, others


def _npy(path: Path, file: IO[bytes], size: int, hints: Hints) -> Tensor:
    version = npy.read_magic(file)
    if version not in ((1, 0), (2, 0), (3, 0)):
        raise ValueError(f"unknown .npy version {version}")
    prefix = file.read(2 if version == (1, 0) else 4)
    length = int.from_bytes(prefix, "little")
    if length > min(size - file.tell(), _MAX_NPY_HEADER):
        raise ValueError(f"damaged or truncated: its header claims a length of {length:,} bytes")
    shape, fortran, dtype = _npy_header(version, prefix + file.read(length))
    if dtype.kind == "V" and dtype.names is None and dtype.subdtype is None:
        dtype = _untyped(dtype, hints)
    if not is_comparable(dtype):
        kind = "Python objects, which are never unpickled" if dtype.hasobject else str(dtype)
        raise ValueError(f"holds {kind}. Save an array of numbers of at most 64 bits")
    tensor = Tensor(path, dtype, tuple(map(int, shape)), file.tell(), fortran)
    check_room(tensor, size)
    if rest := size - tensor.offset - tensor.nbytes:
        raise ValueError(
            f"{rest:,} bytes follow its array, and would not be compared. "
            "Save each array to a file of its own, or all with `numpy.savez`"
        )
    return tensor


@functools.lru_cache(maxsize=256)  # a dump has thousands of files, and few distinct headers
def _npy_header(version: tuple[int, int], header: bytes) -> tuple[Any, bool, np.dtype]:
    read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    try:
        with warnings.catch_warnings(action="ignore"):  # about headers from Python 2
            # NumPy saves float8_e5m2 under a name that it cannot read back.
            return read(io.BytesIO(header.replace(b"'<f1'", b"'|V1'")))
    except (TypeError, SyntaxError, MemoryError) as error:
        raise ValueError(f"its header is damaged ({error})") from None


def _untyped(void: np.dtype, hints: Hints) -> np.dtype:
    if hints.dtype is not None and hints.dtype.itemsize == void.itemsize:
        return hints.dtype
    likely = "float8_e4m3fn" if void.itemsize == 1 else "bfloat16"
    misfit = "" if hints.dtype is None else f", which {hints.dtype} does not fit"
    raise ValueError(
        f"its dtype is V{void.itemsize}{misfit}. NumPy saves bfloat16 as V2 and float8 as V1, "
        f"and loses the name. Give it, as in --dtype {likely}"
    )


def _npz(path: Path, file: IO[bytes], size: int, hints: Hints) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    with zipfile.ZipFile(file) as archive:
        if before := min((member.header_offset for member in archive.infolist()), default=0):
            raise ValueError(f"damaged, or several archives: the last starts at byte {before:,}")
        for member in archive.infolist():
            if member.filename.endswith("/") and not member.file_size:
                continue
            name = re.sub(r"(?i)\.npy$", "", member.filename)
            with blamed_on(name), archive.open(member) as packed:
                if name in found:
                    raise ValueError("the archive has two arrays of this name")
                tensor = _npy(path, packed, member.file_size, hints)
                # The data follow a local header: 30 bytes, a name and an extra field.
                file.seek(member.header_offset + 26)
                start = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
                if member.compress_type == zipfile.ZIP_STORED:
                    found[name] = dataclasses.replace(tensor, offset=start + tensor.offset)
                    check_room(found[name], min(start + member.compress_size, size))
                elif member.compress_type == zipfile.ZIP_DEFLATED:
                    found[name] = dataclasses.replace(tensor, member=member.filename)
                    check_room(tensor, _MAX_DEFLATION * min(member.compress_size, size))
                else:
                    raise ValueError("NumPy does not write this compression. Use `numpy.savez`")
    return found


def raw(path: Path, size: int, hints: Hints) -> Tensor:
    """A file of `size` bytes without a header."""
    if hints.dtype is None:
        raise ValueError("a .bin file has no header. Give --dtype (dtype= in Python)")
    shape = (size // hints.dtype.itemsize,) if hints.shape is None else hints.shape
    tensor = Tensor(path, hints.dtype, shape, 0)
    if tensor.nbytes != size:
        hints.refuse_c_reading(size, size // 4 if hints.shape is None else math.prod(shape))
    check_size(tensor, size, ". Check --dtype and --shape")
    return tensor
