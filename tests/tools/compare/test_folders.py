"""`jaxops compare` on folders: checkpoints, dumps, stray files, and files with stated types."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from jaxops import Comparison
from jaxops.comparison.criteria import Criteria
from jaxops.tools.compare.stated import File, FilePair, compare_stated
from tests.tools.compare.test_files import ACTUAL, GOLDEN, leaves, refusal, run


@pytest.fixture(autouse=True)
def _two_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("g")
    os.mkdir("a")


def verdicts(*arguments):
    return [(name, leaf["passed"]) for name, leaf in leaves(*arguments).items()]


def test_the_verdict_names_what_was_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for side in "ga":
        for name in ("out.pt", "._w.npy", "training_args.bin", "z.h5"):
            Path(side, name).write_text(side)
    os.symlink("gone", "a/link.npy")
    assert "nothing was compared" in refusal("g", "a")
    np.save("g/w.npy", GOLDEN)
    np.save("a/w.npy", GOLDEN)
    result = run("g", "a")
    verdict = result.stdout.splitlines()[0]
    assert result.exit_code == 0
    assert verdict.endswith("skipped ._w.npy, training_args.bin, z.h5, out.pt and link.npy.")
    assert "out.pt: reading it needs PyTorch" in result.stdout
    Path("report.json").write_text(run("g", "a", "--json").stdout)
    assert Comparison.load("report.json").skipped["link.npy"] == "a link to nothing"


def test_a_raw_file_is_never_passed_over():
    for side in "ga":
        np.save(f"{side}/w.npy", GOLDEN)
    GOLDEN.tofile("g/out.bin")
    assert verdicts("g", "a") == [("out", False), ("w", True)]
    ACTUAL.tofile("a/out.bin")
    assert "Give --dtype" in refusal("g", "a")


def checkpoint(folder, *shards):
    index = {}
    for i, shard in enumerate(shards):
        save_file(shard, f"{folder}/part{i}.safetensors")
        index |= dict.fromkeys(shard, f"part{i}.safetensors")
    Path(folder, "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))


def test_checkpoints_pair_however_they_were_cut():
    checkpoint("g", {"h.10": GOLDEN, "h.1": GOLDEN}, {"h.2": GOLDEN})
    checkpoint("a", {"h.10": GOLDEN}, {"h.2": ACTUAL}, {"h.1": GOLDEN})
    expected = [("h.1", True), ("h.2", False), ("h.10", True)]
    assert verdicts("g", "a") == [(f"model/{name}", passed) for name, passed in expected]
    os.mkdir("whole")
    save_file(dict.fromkeys(("h.1", "h.2", "h.10"), GOLDEN), "whole/model.safetensors")
    assert verdicts("whole", "a") == verdicts("g", "a")
    assert verdicts("whole/model.safetensors", "a") == expected
    assert verdicts("g", "a/model.safetensors.index.json") == expected


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ('{"weight_map": {"w": "gone.safetensors"}}', "gone.safetensors: no such file"),
        ('{"weight_map": {"v": "part0.safetensors"}}', "part0.safetensors lacks v"),
        ('{"weight_map": {"w": "model.safetensors.index.json"}}', "is an index"),
        ('{"weight_map": []}', "not the index of a checkpoint (weight_map"),
        ('{"weight_map"', "not the index of a checkpoint (Expecting"),
    ],
)
def test_a_broken_checkpoint(index, message):
    checkpoint("g", {"w": GOLDEN})
    Path("g/model.safetensors.index.json").write_text(index)
    assert message in refusal("g", "g")


def dump(folder, calls):
    os.makedirs(f"{folder}/dump_tensor_data")
    for name, x in calls.items():
        np.save(f"{folder}/dump_tensor_data/{name}.npy", x)
    data = {name: {"output": [{"data_name": f"{name}.npy"}, None]} for name in calls}
    Path(folder, "dump.json").write_text(json.dumps({"task": "tensor", "data": data}))
    Path(folder, "stack.json").write_text("{}")


def test_an_msprobe_dump_goes_in_execution_order():
    for step in ("step10", "step2"):
        dump(f"g/{step}/proc17", {"mul": GOLDEN, "tan": GOLDEN, "add": GOLDEN})
        dump(f"a/{step}/proc94", {"mul": GOLDEN, "tan": ACTUAL, "add": ACTUAL})
    calls = [("mul", True), ("tan", False), ("add", False)]
    assert verdicts("g", "a") == [
        (f"{step}/proc17/dump_tensor_data/{name}", passed)
        for step in ("step2", "step10")
        for name, passed in calls
    ]
    folders = "g/step2/proc17/dump_tensor_data", "a/step2/proc94/dump_tensor_data"
    assert verdicts(*folders) == calls
    for folder in folders:
        os.remove(f"{folder}/tan.npy")
    skipped = json.loads(run("g/step2/proc17", "a/step2/proc94", "--json").stdout)["skipped"]
    assert skipped == {"dump_tensor_data/tan.npy": "listed in dump.json, but absent"}


def test_a_dump_of_statistics_is_no_pass():
    Path("g/dump.json").write_text('{"task": "statistics", "data": {"add": {"Max": NaN}}}')
    assert "its task is statistics" in refusal("g", "g")


def test_names_pair_in_either_unicode_form_and_by_rule():
    for name in ("g/caf\xe9", "a/cafe\u0301", "g/Add.17001.output", "a/Add.17999.output"):
        np.save(f"{name}.npy", GOLDEN)
    assert run("g", "a").exit_code == 1
    assert run("g", "a", "--rename", r"\.\d+(?=\.output)=").exit_code == 0


def test_a_bad_stated_file_fails_only_its_leaf():
    def file(name):
        return File(Path(name), GOLDEN.dtype, GOLDEN.shape)

    GOLDEN.tofile("g/y.bin")
    np.where(GOLDEN == 14, np.float32(1e-40), GOLDEN).tofile("g/x.bin")
    ACTUAL.tofile("a/wrong.bin")
    GOLDEN[0].tofile("a/short.bin")
    np.save("a/right.npy", GOLDEN)
    names = ("wrong.bin", "short.bin", "absent.bin", "right.npy")
    pairs = {
        name: FilePair(file("g/y.bin"), file(f"a/{name}"), Criteria(), [file("g/x.bin")])
        for name in names
    }
    wrong, short, absent, right = compare_stated(pairs).leaves.values()
    assert (wrong.where, right.passed) == ("only subnormal inputs", True)
    assert "holds 48 bytes" in short.reason
    assert absent.reason == "missing from actual"
