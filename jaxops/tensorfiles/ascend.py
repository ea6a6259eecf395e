"""The dumps of Ascend's tools: ATB's tensors, the operator dumps of ACL and ATC, and MindSpore's.

No library reads them without CANN. The formats are those that msprobe's source writes and reads.
"""

import functools
import math
import re
from pathlib import Path
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from jaxops.core.blocked_formats import ORIGINS, Layout
from jaxops.tensorfiles.tensor import NoTensors, Tensor, Unreadable, check_room

# A dtype's name in CANN, its code in ATB, and its code in an operator dump.
_DTYPES = {
    "float32": ("FLOAT", 0, 1),
    "float16": ("FLOAT16", 1, 2),
    "int8": ("INT8", 2, 3),
    "uint8": ("UINT8", 4, 4),
    "int16": ("INT16", 6, 5),
    "uint16": ("UINT16", 7, 6),
    "int32": ("INT32", 3, 7),
    "int64": ("INT64", 9, 8),
    "uint32": ("UINT32", 8, 9),
    "uint64": ("UINT64", 10, 10),
    "bool": ("BOOL", 12, 11),
    "float64": ("DOUBLE", 11, 12),
    "complex64": ("COMPLEX64", 16, 16),
    "complex128": ("COMPLEX128", 17, 17),
    "bfloat16": ("BF16", 27, 27),
    "float8_e5m2": ("FLOAT8_E5M2", 35, 34),
    "float8_e4m3fn": ("FLOAT8_E4M3FN", 36, 35),
    "float8_e8m0fnu": ("FLOAT8_E8M0", 37, 36),
}
_BY_NAME, _BY_ATB_CODE, _BY_DUMP_CODE = (
    {keys[i]: jnp.dtype(name) for name, keys in _DTYPES.items()} for i in range(3)
)
_BLOCKED = {3: "NC1HWC0", 29: "FRACTAL_NZ"}
_MAX_ATB_HEADER = 1 << 16
# The messages of an operator dump, with the number and the type of each field that we read.
_TENSOR = {"data_type": (1, int), "format": (2, int), "shape": (3, "Shape")}
_MESSAGES: dict[str, dict[str, tuple[int, Any]]] = {
    "Shape": {"dim": (1, [int])},
    "Input": {**_TENSOR, "size": (5, int), "original_shape": (6, "Shape")},
    "Output": {**_TENSOR, "size": (6, int), "original_shape": (7, "Shape")},
    "Dump": {"output": (3, ["Output"]), "input": (4, ["Input"])},
}

VARYING = {
    r"(^|/)proc\d+(?=/dump_tensor_data/)": r"\1proc",  # msprobe's process id
    r"(^|/)(\d+)_\d+(?=/.*(/(in|out)tensor\d+(\.bin)?|\.json)$)": r"\1\2",  # ATB's process id
    r"\.\d{16,17}(?=\.|$)": "",  # an operator dump's microseconds
    r"(\.(in|out)put\.\d+\.\w+)\.[A-Z][A-Z\d_]+$": r"\1",  # MindSpore's dtype
}
"""What may differ between the names of one tensor in two dumps, with its replacement."""


def dtype_named_by(path: Path) -> np.dtype | None:
    """MindSpore ends the name of a raw file with its dtype, as in `.ND.BF16`."""
    return _BY_NAME.get(path.suffix[1:])


def is_atb(start: bytes) -> bool:
    """Whether a `.bin` file that starts so has ATB's header, of lines such as `dims=2,3`."""
    return bool(re.match(rb"\$Version=|(dtype|format|dims)=[-\d,]*\n", start))


def atb_tensor(path: Path, file: IO[bytes], size: int) -> Tensor:
    end = re.search(rb"\n\$End=[^\n]*\n", file.read(_MAX_ATB_HEADER))
    if not end:
        raise ValueError("damaged or truncated: ATB's header has no end. Dump it again")
    lines = end.string[: end.start()].decode(errors="replace").split("\n")
    fields = dict(line.partition("=")[::2] for line in lines)
    if "data" in fields:
        raise NoTensors("ATB's filter_level left its values out")
    try:
        code = int(fields["dtype"])
        shape = tuple(int(side) for side in fields["dims"].split(",") if fields["dims"])
    except (KeyError, ValueError):
        raise ValueError("damaged: ATB's header lacks a dtype or dims. Dump it again") from None
    if code not in _BY_ATB_CODE:
        raise Unreadable(f"ATB's dtype {code} is not one that NumPy has")
    dtype, held = _BY_ATB_CODE[code], size - end.end()
    if not shape and held != dtype.itemsize:  # it has no dims, and is no scalar
        shape = (held // dtype.itemsize,)
    tensor = Tensor(path, dtype, shape, end.end())
    check_room(tensor, size)
    if held != tensor.nbytes:
        raise ValueError(f"holds {held:,} bytes, and its header describes {tensor.nbytes:,}")
    return tensor


def is_operator_dump(path: Path) -> bool:
    """By its name, which ends in a time, or by the version that follows its header's length."""
    if re.search(r"\.\d+\.\d{16,17}(\.\d+)*$", path.name):
        return True
    with path.open("rb") as file:
        return bool(re.fullmatch(rb"(?s).{4}\0{4}\n\x03\d\.\d", file.read(13)))


def operator_tensors(path: Path, file: IO[bytes], size: int) -> dict[str, Tensor]:
    """The inputs and outputs follow a Protocol Buffers header. Scratch memory may follow them."""
    from google.protobuf.message import DecodeError

    offset = 8 + int.from_bytes(file.read(8), "little")
    if offset > size:
        raise ValueError("damaged or truncated: its header is longer than it. Dump it again")
    try:
        header = _dump_message().FromString(file.read(offset - 8))
    except DecodeError:
        raise ValueError("damaged: its header is not an operator dump's. Dump it again") from None
    found = {}
    for role in ("input", "output"):
        for slot, entry in enumerate(getattr(header, role)):
            stored = Tensor(path, np.dtype(np.uint8), (entry.size,), offset)
            check_room(stored, size)
            offset += entry.size
            if entry.size or 0 in entry.shape.dim:  # else an optional input that was not given
                found[f"{role}.{slot}"] = _typed(stored, entry)
    if not found:
        raise Unreadable("an operator dump that holds no tensors")
    return found


def _typed(stored: Tensor, entry: Any) -> Tensor:
    """It stays bytes if NumPy lacks the dtype. The bytes may end in padding."""
    if (dtype := _BY_DUMP_CODE.get(entry.data_type)) is None:
        return stored
    flat = (entry.size // dtype.itemsize,)
    shape = tuple(entry.shape.dim) if entry.HasField("shape") else flat
    tensor = Tensor(stored.path, dtype, shape, stored.offset)
    check_room(tensor, stored.offset + entry.size)
    plain = tuple(entry.original_shape.dim)
    if (name := _BLOCKED.get(entry.format)) and plain and math.prod(shape):
        for origin in ORIGINS[name]:
            layout = Layout(name, origin).sized(dtype, shape)
            if (name == "FRACTAL_NZ" or len(plain) == 4) and layout.stored_shape(plain) == shape:
                return tensor.unblocked(layout, plain)
    return tensor


@functools.cache
def _dump_message() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    schema = descriptor_pb2.FileDescriptorProto(name="dump", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=name)
        for key, (number, kind) in fields.items():
            field = message.field.add(name=key, number=number)
            field.label = field.LABEL_REPEATED if isinstance(kind, list) else field.LABEL_OPTIONAL
            if (element := kind[0] if isinstance(kind, list) else kind) is int:
                field.type = field.TYPE_UINT64
            else:
                field.type, field.type_name = field.TYPE_MESSAGE, element
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Dump"))
