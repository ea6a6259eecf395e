"""The dumps of Ascend's tools and of ONNX. Ascend's are put together here, byte by byte."""

import os
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import onnx
import pytest

from jaxops import compare
from tests.tools.compare.test_blocked import X, blocked
from tests.tools.compare.test_files import ACTUAL, GOLDEN, refusal

TIMES = {"g": 1735011096427368, "a": 1735011099000001}
SIDES = {"g": GOLDEN, "a": ACTUAL}


@pytest.fixture(autouse=True)
def _two_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("g")
    os.mkdir("a")


def write(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
    return path


def worst(report):
    return {name: leaf.worst_index for name, leaf in report.leaves.items() if not leaf}


def atb(x, code=0):
    header = f"$Version=1.0\n$Object.Count=1\n$Object.Length={x.nbytes}\nformat=2\ndtype={code}\n"
    header += f"dims={','.join(map(str, x.shape))}\n$Object.data=0,{x.nbytes}\n$End=1\n"
    return header.encode() + x.tobytes()


@pytest.mark.parametrize(("dtype", "code"), [("float32", 0), ("int64", 9), ("bfloat16", 27)])
def test_the_header_of_atb_describes_its_tensor(dtype, code):
    x = ACTUAL.astype(jnp.dtype(dtype))
    assert compare(x, write("a.bin", atb(x, code)), dtype="int8") == compare(x, x)


def test_atb_as_msit_writes_it():
    assert compare(GOLDEN, write("a.bin", b"dtype=0\ndims=2,3,4\n$End=1\n" + GOLDEN.tobytes()))


def test_a_folder_of_atb():
    for (side, x), process in zip(SIDES.items(), (39943, 512), strict=True):
        step = f"{side}/data/0_{process}/0"
        write(f"{step}/0_Layer/after/outtensor0.bin", atb(x))
        write(f"{step}/0_Layer/before/intensor0.bin", b"dtype=0\ndims=2\ndata=other.bin\n$End=1\n")
        write(f"{step}/0_Layer/op_param.json", b"{}")
        write(f"{step}/statistic.csv", str(process).encode())
    report = compare("g", "a")
    assert worst(report) == {"data/0_39943/0/0_Layer/after/outtensor0": (1, 0, 2)}
    assert (report.mismatches, report.unjudged) == (1, ())


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def operator_dump(inputs, outputs):
    """Each tensor is an array, the codes of its dtype and its format, and its plain shape."""
    header, data = b"", b""
    for number, size_at, tensors in ((4, 5, inputs), (3, 6, outputs)):
        for x, code, layout, plain in tensors:
            padded = x.tobytes() + b"\xff" * 32 * bool(x.size)
            shape, plain = (field(1, b"".join(map(varint, s))) for s in (x.shape, plain))
            entry = field(1, code) + field(2, layout) + field(3, shape * bool(code))
            entry += field(size_at, len(padded)) + field(size_at + 1, plain)
            header, data = header + field(number, entry), data + padded
    header = field(1, b"2.0") + field(2, TIMES["g"]) + header + field(6, b"op")
    return len(header).to_bytes(8, "little") + header + data + b"workspace"


def add_dump(y):
    absent = np.empty(0), 0, 2, ()
    return operator_dump([absent, (np.int32([7, 8]), 7, 2, (2,))], [(y, 1, 2, y.shape)])


def test_operator_dumps_pair_whenever_they_were_made():
    for side, x in SIDES.items():
        for turn, y in enumerate((GOLDEN, x)):
            write(f"{side}/Add.add_1.5.2.{TIMES[side] + turn}", add_dump(y))
    report = compare("g", "a")
    assert worst(report) == {f"Add.add_1.5.2.{TIMES['g'] + 1}.output.0": (1, 0, 2)}
    assert len(report.leaves) == 4


def test_an_operator_dump_pairs_with_its_converted_files():
    write(f"a/Add.add_1.5.2.{TIMES['a']}", add_dump(GOLDEN))
    np.save(f"g/Add.add_1.5.2.{TIMES['g']}.input.1.npy", np.int32([7, 8]))
    np.save(f"g/Add.add_1.5.2.{TIMES['g']}.output.0.npy", GOLDEN)
    assert compare("g", "a")


@pytest.mark.parametrize(
    ("shape", "plain", "name", "code"),
    [
        ((20, 40), "ND", "FRACTAL_NZ", 29),
        ((2, 5, 2, 40), "NCHW", "NC1HWC0", 3),
        ((2, 5, 2, 40), "NHWC", "NC1HWC0", 3),
    ],
)
def test_a_blocked_output_is_judged_as_the_plain_tensor(shape, plain, name, code):
    x = X.reshape(shape)
    dump = operator_dump([], [(blocked(x, plain, name), 1, code, shape)])
    assert compare(x, write("renamed", dump), standard="bitwise")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("outtensor0.bin", atb(GOLDEN)),
        (f"Add.add.1.2.{TIMES['a']}", add_dump(GOLDEN).removesuffix(b"workspace")),
    ],
    ids=["ATB", "ACL"],
)
def test_a_truncated_dump_is_refused(name, data):
    for size in range(0, len(data), 13):
        with pytest.raises(ValueError, match=name):
            compare(GOLDEN, write(name, data[:size]))


def test_a_file_of_atb_that_was_written_twice_is_refused():
    assert "its header describes 96" in refusal(*[write("a.bin", atb(GOLDEN) * 2)] * 2)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_raw_files_of_mindspore(newline):
    for (side, x), digit in zip(SIDES.items(), "12", strict=True):
        name, data = f"op0.10.10.{TIMES[side]}.output.0.ND.BF16", x.astype(jnp.bfloat16).tobytes()
        write(f"{side}/Sub.{name}", data)
        write(f"{side}/{digit * 32}.BF16", data)
        write(f"{side}/mapping.csv", f"{digit * 32}.BF16,Long.{name}{newline}".encode())
    report = compare("g", "a")
    assert (list(worst(report).values()), report.skipped) == ([(14,), (14,)], {})


def test_a_raw_file_of_mindspore_takes_the_shape_of_a_wider_partner():
    np.save(f"g/Sub.op0.1.1.{TIMES['g']}.output.0.ND.FLOAT.npy", GOLDEN)
    write(f"a/Sub.op0.1.1.{TIMES['a']}.output.0.ND.BF16", ACTUAL.astype(jnp.bfloat16).tobytes())
    assert list(worst(compare("g", "a")).values()) == [(1, 0, 2)]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
def test_a_tensor_of_onnx(dtype):
    x = ACTUAL.astype(jnp.dtype(dtype))
    onnx.save_tensor(onnx.numpy_helper.from_array(x, "y"), "output_0.pb")
    assert compare(x, "output_0.pb", standard="bitwise")


def test_other_messages_of_onnx_and_a_missing_library(monkeypatch):
    write("a.pb", onnx.numpy_helper.from_list([GOLDEN]).SerializeToString())
    assert "not a tensor of ONNX" in refusal("a.pb", "a.pb")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "needs ONNX" in refusal("a.pb", "a.pb")
