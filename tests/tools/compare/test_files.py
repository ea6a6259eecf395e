"""`jaxops compare` on files."""

import io
import json
import os
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import save_file
from typer.testing import CliRunner

from jaxops import Comparison, compare
from jaxops.cli import app
from tests.support import ROOT

GOLDEN = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ACTUAL = GOLDEN + (GOLDEN == 14)
RAW = ("--dtype", "float32", "--shape", "2,3,4")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("golden.npy", GOLDEN)


def run(*arguments):
    return CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False)


def leaves(*arguments):
    return json.loads(run(*arguments, "--json").stdout)["leaves"]


def refusal(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr


WRITERS = {
    "plain.npy": np.save,
    "fortran.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "big-endian.npy": lambda path, x: np.save(path, x.astype(">f4")),
    "stored.npz": lambda path, x: np.savez(path, x=np.asfortranarray(x)),
    "packed.npz": lambda path, x: np.savez_compressed(path, x=x),
    "model.safetensors": lambda path, x: save_file({"x": x}, path, {"by": "a test"}),
    "raw.bin": lambda path, x: x.tofile(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(name):
    WRITERS[name](name, GOLDEN)
    assert run("golden.npy", name, *RAW, "--standard", "bitwise").exit_code == 0
    WRITERS[name](name, ACTUAL)
    result = run("golden.npy", name, *RAW)
    assert result.exit_code == 1
    assert "worst at [1, 0, 2]: golden 14.0, actual 15.0" in result.stdout


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused(name):
    WRITERS[name](name, GOLDEN)
    for size in range(os.path.getsize(name) - 1, -1, -7):
        os.truncate(name, size)
        assert name in refusal("golden.npy", name, *RAW)


@pytest.mark.parametrize("name", ["plain.npy", "packed.npz", "stored.npz", "model.safetensors"])
def test_a_damaged_byte_never_gives_a_traceback(name, tmp_path):
    WRITERS[name](name, GOLDEN)
    whole = (tmp_path / name).read_bytes()
    for at in range(0, len(whole), 5):
        (tmp_path / name).write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        result = run("golden.npy", name, "--json")
        assert name in result.stderr if result.exit_code == 2 else json.loads(result.stdout)


def test_a_header_that_claims_too_much(tmp_path):
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (2**40, 2**40)}
    np.lib.format.write_array_header_1_0(header, fields)
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", header.getvalue())
    (tmp_path / "a.safetensors").write_bytes((2**60).to_bytes(8, "little") + b"{}")
    for name in ("a.npy", "a.npz", "a.safetensors"):
        assert "truncated" in refusal("golden.npy", name)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_dtypes_that_numpy_cannot_name(dtype):
    narrow = GOLDEN.astype(jnp.dtype(dtype))
    np.save("a.npy", narrow)
    save_file({"x": narrow}, "a.safetensors")
    assert f"V{narrow.itemsize}" in refusal("golden.npy", "a.npy")
    assert "--dtype" in refusal("golden.npy", "a.npy", "--dtype", "float32")
    assert leaves("golden.npy", "a.npy", "--dtype", dtype)[""]["max_ulp"] <= 0.5
    assert run("a.safetensors", "a.npy", "--dtype", dtype, "--max-ulp", "0").exit_code == 0


def test_files_in_python():
    np.save("a.npy", ACTUAL)
    np.savez("g.npz", **{"layer/w": GOLDEN, "b": GOLDEN[0]})
    ACTUAL.astype(np.float16).tofile("a.bin")
    assert compare("golden.npy", Path("a.npy")) == compare(GOLDEN, ACTUAL)
    assert compare("golden.npy", jnp.asarray(ACTUAL)) == compare(GOLDEN, "a.npy")
    assert compare(GOLDEN, "a.bin", dtype=np.float16).leaves[""].worst_index == (1, 0, 2)
    report = compare("g.npz", {"layer": {"w": ACTUAL}, "b": GOLDEN[0]}, rename=str.lower)
    assert [leaf.mismatches for leaf in report.leaves.values()] == [1, 0]
    with pytest.raises(ValueError, match=r"gone\.npy: no such file"):
        compare("gone.npy", "a.npy")
    with pytest.raises(ValueError, match="are for files"):
        compare(GOLDEN, ACTUAL, dtype="float16")


def test_an_array_of_the_user_that_is_mapped_keeps_its_changes():
    np.save("a.npy", np.zeros(5000, np.float32))
    mine = np.load("a.npy", mmap_mode="c")
    mine += 1
    assert compare("a.npy", mine).mismatches == mine.sum() == 5000


def test_raw_files_of_two_dtypes():
    GOLDEN.tofile("g.bin")
    ACTUAL.astype(jnp.bfloat16).tofile("a.bin")
    found = leaves("g.bin", "a.bin", "--dtype", "bfloat16", "--golden-dtype", "float32")[""]
    assert (found["worst_index"], found["max_ulp"]) == ([14], 16)


@pytest.mark.parametrize(
    ("name", "dtype"), [("fp16", "float16"), ("BF16", "bfloat16"), ("fp32", "float32")]
)
def test_a_raw_file_takes_its_partners_shape(name, dtype):
    ACTUAL.astype(jnp.dtype(dtype)).tofile("a.bin")
    found = leaves("golden.npy", "a.bin", "--dtype", name)[""]
    assert (found["actual_dtype"], found["worst_index"]) == (dtype, [1, 0, 2])
    os.truncate("a.bin", 8)
    assert "shapes differ" in leaves("a.bin", "golden.npy", "--dtype", name)[""]["reason"]


def test_float_is_numpys_and_says_so():
    GOLDEN.astype(float).tofile("a.bin")
    result = run("golden.npy", "a.bin", "--dtype", "float")
    assert (result.exit_code, "read as float64" in result.stderr) == (0, True)


def test_empty_raw_files_need_a_shape():
    Path("a.bin").touch()
    np.save("empty.npy", GOLDEN[:0])
    assert "nothing was compared" in refusal("a.bin", "a.bin", "--dtype", "fp32")
    assert run("a.bin", "a.bin", "--dtype", "fp32", "--shape", "0,3").exit_code == 0
    assert run("empty.npy", "a.bin", "--dtype", "fp32").exit_code == 0
    assert run("golden.npy", "a.bin", "--dtype", "fp32").exit_code == 1


@pytest.mark.parametrize("name", ["plain.npy", "stored.npz", "model.safetensors"])
def test_a_file_that_was_written_twice_is_refused(name):
    WRITERS[name](name, GOLDEN)
    Path(name).write_bytes(Path(name).read_bytes() * 2)
    assert name in refusal("golden.npy", name)


def test_every_member_of_an_archive_counts():
    np.savez("g.npz", x=GOLDEN, y=GOLDEN)
    np.save("a.npy", ACTUAL)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("golden.npy", "x.NPY")
        archive.write("a.npy", "y")
    assert [leaf["mismatches"] for leaf in leaves("g.npz", "a.npz").values()] == [0, 1]
    with zipfile.ZipFile("a.npz", "a") as archive:
        archive.writestr("notes.txt", "not an array")
    assert "notes.txt" in refusal("g.npz", "a.npz")


def safetensors_of(data, *entries):
    members = (
        f'"{name}": {json.dumps({"dtype": dtype, "shape": shape, "data_offsets": offsets})}'
        for name, dtype, shape, offsets in entries
    )
    header = ("{" + ",".join(members) + "}").encode()
    Path("a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    return "a.safetensors"


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [("y", 1, "damaged"), ("y", 3, "damaged"), ("x", 2, "damaged")],
)
def test_safetensors_have_to_cover_their_data(name, start, message):
    entries = ("x", "U8", [2], [0, 2]), (name, "U8", [4 - start], [start, 4])
    assert message in refusal(*[safetensors_of(bytes(4), *entries)] * 2)


def test_four_bit_floats_unpack_low_half_first():
    np.save("g.npy", np.float32([[0.5, 1], [6, -1.5]]))
    packed = safetensors_of(b"\x21\xb7", ("x", "F4", [2, 2], [0, 2]))
    assert leaves("g.npy", packed)["x"]["max_abs_error"] == 0


def test_a_closed_pipe_and_an_ascii_terminal_leave_a_pass():
    np.savez("a.npz", **{"权重": GOLDEN})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        done = subprocess.run(
            [sys.executable, "-m", "jaxops", "compare", "a.npz", "a.npz"],
            stdout=closed,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(ROOT)},
        )
    assert done.returncode == 0, done.stderr


def test_a_plot_of_files():
    np.save("a.npy", ACTUAL)
    assert run("golden.npy", "a.npy", "--plot", "misses.svg").exit_code == 1
    assert "axes 0 to 1, flattened" in Path("misses.svg").read_text()
    assert (
        run("golden.npy", "a.npy", "--plot", "a.npy").exit_code == 2
    )  # which is no picture's type
    assert np.array_equal(np.load("a.npy"), ACTUAL)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled():
    np.save("a.npy", np.array([Trap()]))
    np.savez("a.npz", x=np.array([Trap()]))
    for name in ("a.npy", "a.npz"):
        assert "never unpickled" in refusal("golden.npy", name)
    assert not os.path.exists("unpickled")


def test_folders_pair_by_name_across_formats(tmp_path):
    for side in "ga":
        os.makedirs(f"{side}/step0")
        np.save(f"{side}/only_{side}.npy", 1)
    os.symlink("..", "g/step0/cycle")
    (tmp_path / "g/notes.txt").write_text("not a tensor")
    np.savez("g/step0/model.npz", w=GOLDEN, b=GOLDEN[0], empty=GOLDEN[:0])
    save_file({"w": ACTUAL, "b": GOLDEN[0, 0], "empty": GOLDEN[:0]}, "a/step0/model.safetensors")
    (tmp_path / "report.json").write_text(run("g", "a", "--json", "--allow", "0.05").stdout)
    found = Comparison.load("report.json").leaves
    assert {name: leaf.reason for name, leaf in found.items()} == {
        "only_g": "missing from actual",
        "step0/model/w": "",
        "step0/model/b": "the shapes differ: golden (3, 4), actual (4,)",
        "step0/model/empty": "",
        "only_a": "missing from golden",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.npy"], "gone.npy: no such file"),
        (["empty"], "holds no tensors"),
        (["a.npz"], "holds 2 tensors"),
        (["a.h5"], "unknown file type"),
        (["a.bin"], "Give --dtype"),
        (["a.bin", "--dtype", "float32", "--shape", "5"], "holds 96 bytes"),
        (["a.bin", "--dtype", "flaot32"], "nearest are float32"),
        (["a.bin", "--dtype", "object"], "unknown dtype"),
        (["a.bin", "--dtype", "float32", "--shape", "-1"], "--shape is '-1'"),
        (["golden.npy", "--standard", "cann"], "cann-mixed"),
        (["a.bin", "--dtype", "float"], "fit float32, which Ascend C means by float"),
        (["a.bin", "--dtype", "int", "--shape", "24"], "Give --dtype int32"),
        (["golden.npy", "--rename", "w"], "OLD=NEW"),
        (["golden.npy", "--computed-in", "bf17"], "nearest are"),
        (["golden.npy", "--rtol", "-1"], "rtol is -1"),
    ],
)
def test_bad_input(arguments, message):
    os.mkdir("empty")
    np.savez("a.npz", GOLDEN, GOLDEN)
    GOLDEN.tofile("a.bin")
    GOLDEN.tofile("a.h5")
    assert message in refusal("golden.npy", *arguments)


def test_memory_does_not_grow_with_the_files():
    shape = (2**13, 2**13)
    np.lib.format.open_memmap("g.npy", "w+", ">f4", shape, fortran_order=True)[8000, 77] = 1
    np.lib.format.open_memmap("a.npy", "w+", "<f4", shape)
    tracemalloc.start()
    try:
        assert leaves("g.npy", "a.npy")[""]["worst_index"] == [8000, 77]
        assert tracemalloc.get_traced_memory()[1] < os.path.getsize("a.npy") / 4
    finally:
        tracemalloc.stop()
