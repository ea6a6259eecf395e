"""`compare` on a folder with a manifest, and the two commands."""

import json
import shutil

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import jaxops
from jaxops.cli import app
from tests.support import ROOT
from tests.tools.golden.support import cases


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def case(tmp_path):
    """A manifest of format 1, with NumPy's outputs in `output` beside it."""
    folder = shutil.copytree(ROOT / "tests/stored/golden-v1", tmp_path / "case")
    for name, (inputs, _) in cases(folder).items():
        (tmp_path / "output" / name).mkdir(parents=True)
        np.tan(inputs["x"]).tofile(tmp_path / "output" / name / "output.bin")
    return folder


@pytest.fixture
def output(case):
    return case.parent / "output"


def edit(case, **fields):
    manifest = json.loads((case / "manifest.json").read_text())
    manifest["cases"][0]["goldens"][0] |= fields
    (case / "manifest.json").write_text(json.dumps(manifest))


def test_outputs_of_mixed_dtypes_are_judged_in_one_call(case, output):
    report = jaxops.compare(str(case), output)
    assert report.passed
    assert [leaf.actual_dtype for leaf in report.leaves.values()] == ["float16", "float32"]
    assert run("compare", case / "manifest.json", output).exit_code == 0


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes() + b"\0"),
        lambda path: path.write_bytes(path.read_bytes()[:-2] + bytes(2)),
        lambda path: path.rename(path.with_suffix(".npy")),
        lambda path: (path.unlink(), path.symlink_to("nowhere")),
        lambda path: (path.unlink(), path.mkdir()),
    ],
)
def test_a_missing_short_or_unwritten_output_fails(case, output, corrupt):
    corrupt(output / "float16/output.bin")
    result = run("compare", case, output)
    assert result.exit_code
    assert "float16/output.bin" in result.output


def test_goldens_are_not_taken_for_outputs(case):
    assert not any(leaf.passed for leaf in jaxops.compare(case, case).leaves.values())


def test_a_file_that_the_manifest_lacks_is_named(case, output):
    (output / "float16/output_1.bin").write_bytes(bytes(2))
    (output / "._output.bin").write_bytes(bytes(2))
    report = jaxops.compare(case, output)
    assert (report.passed, report.unjudged) == (False, ("float16/output_1.bin",))
    assert jaxops.compare(case, output, ignore="output_1.bin")


def test_a_rule_of_the_caller_replaces_the_stored_one(case, output):
    path = output / "float32/output.bin"
    (np.fromfile(path, np.float32) * np.float32(1.0001)).tofile(path)
    assert jaxops.compare(case, output)
    assert run("compare", case, output, "--max-ulp", 8).exit_code == 1
    assert "manifest" in run("compare", case, output, "--dtype", "float32").stderr


def test_a_changed_golden_is_refused(case, output):
    for path in (case / "float16/golden.bin", output / "float16/output.bin"):
        path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(ValueError, match=r"golden.bin: it has changed"):
        jaxops.compare(case, output)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"file": "../output/float16/output.bin"}, "inside the folder"),
        ({"output": "/golden.bin"}, "inside the folder"),
        ({"output": "..\\case\\float16\\golden.bin"}, "inside the folder"),
        ({"file": "link/float16/output.bin"}, "a link leads outside"),
        ({"output": "./float16/golden.bin"}, "the name of another file"),
        ({"acceptance": {"max_ulps": 1}}, "max_ulps"),
        ({"acceptance": {"standard": "cann"}}, "manifest.json: .*unknown standard"),
        ({"dtype": "object"}, "unknown dtype"),
        ({"shape": [2, 8]}, "golden.bin"),
    ],
)
def test_a_bad_manifest_is_refused(case, output, fields, message):
    (case / "link").symlink_to(output)
    edit(case, **fields)
    with pytest.raises(ValueError, match=message):
        jaxops.compare(case, output)


def test_the_manifest_of_another_program_is_not_ours(tmp_path):
    np.save(tmp_path / "w.npy", np.ones(2, np.float32))
    for text in ('{"format": 1}', "// not JSON"):
        (tmp_path / "manifest.json").write_text(text)
        assert "passed" in run("compare", tmp_path, tmp_path).stdout


def test_a_truncated_manifest_is_named(case, output):
    (case / "manifest.json").write_bytes((case / "manifest.json").read_bytes()[:100])
    assert "manifest.json: it is not JSON" in run("compare", case, output).stderr


def test_zeros_do_not_pass_for_small_values(tmp_path):
    jaxops.golden(jax.nn.softmax, tmp_path, dtype="float16", shape=4096)()
    x = cases(tmp_path)[""][0]["x"].astype(np.float32)
    y = (np.exp(x) / np.exp(x).sum()).astype(np.float16)
    y.tofile(tmp_path / "y.bin")
    assert jaxops.compare(tmp_path, tmp_path / "y.bin")
    y[-1] = 0
    y.tofile(tmp_path / "y.bin")
    assert jaxops.compare(tmp_path, tmp_path / "y.bin").mismatches == 1


def test_the_command_with_a_function_of_the_user(tmp_path):
    (tmp_path / "ops.py").write_text("def scaled(x, w, by=1):\n    return by * x * w\n")
    np.save(tmp_path / "w.npy", np.float32([1, 2, 3]))
    command = [f"{tmp_path}/ops.py:scaled", "--arg", "float16[2,3]", "--arg", tmp_path / "w.npy"]
    command += ["--attr", "by=4", "--range", "-3,-2", "--max-ulp", 1, "-o", tmp_path / "case"]
    result = run("golden", *command)
    assert "writes output.bin float32[2,3] held to 1 ULP" in " ".join(result.stdout.split())
    x, w = cases(tmp_path / "case")[""][0].values()
    assert x.max() <= -2
    (4 * x * w).tofile(tmp_path / "case/output.bin")
    assert run("compare", tmp_path / "case", tmp_path / "case").exit_code == 0
    again = run("golden", *command)
    assert (again.exit_code, "--force" in again.stderr) == (2, True)


@pytest.mark.parametrize("operand", [["--arg", "fp16[3]"], ["--dtype", "fp16", "--shape", 3]])
def test_short_names_of_dtypes(tmp_path, operand):
    assert run("golden", "Cast", *operand, "--attr", "dtype=bf16", "-o", tmp_path).exit_code == 0
    inputs, goldens = cases(tmp_path)[""]
    assert (inputs["x"].dtype.name, goldens["result"].dtype.name) == ("float16", "bfloat16")


def test_a_golden_is_not_judged_by_itself(case, output):
    (output / "float16/output.bin").unlink()
    (output / "float16/output.bin").symlink_to(case / "float16/golden.bin")
    with pytest.raises(ValueError, match="it is the golden itself"):
        jaxops.compare(case, output)


def test_swapped_folders_get_a_hint(case, output):
    assert "give it first" in run("compare", output, case).stderr
