"""`jaxops compare` on folders: checkpoints, dumps, stray files, and files with stated types."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from jaxops import Comparison, compare
from tests.tools.compare.test_files import ACTUAL, GOLDEN, leaves, refusal, run


@pytest.fixture(autouse=True)
def _two_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("g")
    os.mkdir("a")


def verdicts(*arguments):
    return [(name, leaf["passed"]) for name, leaf in leaves(*arguments).items()]


@pytest.fixture
def agreeing():
    for side in "ga":
        np.save(f"{side}/w.npy", GOLDEN)


@pytest.mark.usefixtures("agreeing")
@pytest.mark.parametrize(
    ("name", "golden", "actual"),
    [
        ("loss.csv", "1.5", "2.5"),
        ("logs/z.h5", "x", None),
        ("result", None, "x"),
        ("out.pt", "PK", "PK"),
        ("out.pb", "\x08", "\x08"),
        ("empty.bin", "", ""),
        ("Add.op.1.2.1735011096427368.output.0.ND.INT4", "a", "b"),
        ("mapping.csv", "a,b", "a,c"),
        ("statistic.csv", "1", "2"),
        (
            "dump.json",
            '{"task": "statistics", "data": {"a": 1}}',
            '{"task": "statistics", "data": {}}',
        ),
    ],
)
def test_what_was_not_judged_is_no_pass(name, golden, actual, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for side, text in (("g", golden), ("a", actual)):
        Path(side, "logs").mkdir()
        if text is not None:
            Path(side, name).write_text(text)
    report = compare("g", "a")
    assert (report.passed, report.unjudged, report.mismatches) == (False, (name,), 0)
    assert str(report).startswith(f"INCOMPLETE: 1 leaf passed; could not judge {name}.")
    report.save("report.json")
    assert Comparison.load("report.json") == report
    assert run("g", "a").exit_code == 1
    assert run("g", "a", "--ignore", name).exit_code == 0
    assert compare("g", "a", ignore=name[:2] + "*").skipped == {name: "ignored"}


@pytest.mark.usefixtures("agreeing")
def test_a_link_to_nothing_and_a_pipe_are_not_judged():
    os.symlink("gone", "a/link.npy")
    os.mkfifo("a/pipe")
    assert compare("g", "a").unjudged == ("link.npy", "pipe")


@pytest.mark.usefixtures("agreeing")
def test_clutter_and_equal_files_need_no_option():
    for side in "ga":
        Path(side, ".git").mkdir()
        Path(side, "config.json").write_text("{}")
        for name in (".DS_Store", "._w.npy", "training_args.bin", ".git/index"):
            Path(side, name).write_text(side)
    report = compare("g", "a")
    assert (report.passed, list(report.skipped)) == (True, ["config.json"])
    Path("a/config.json").write_text("[]")
    assert not compare("g", "a")


@pytest.mark.usefixtures("agreeing")
def test_ignoring_a_folder_of_tensors_or_everything():
    os.makedirs("a/step/tmp")
    Path("a/step/tmp/x.npy").write_text("damaged")
    for pattern in ("tmp", "./step/tmp/", "x.*"):
        assert compare("g", "a", ignore=[pattern])
    assert "nothing was compared" in refusal("g", "a", "--ignore", "*")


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
    report = compare("g/step2/proc17", "a/step2/proc94")
    assert report.unjudged == tuple(report.skipped)
    assert report.skipped == {"dump_tensor_data/tan.npy": "listed in dump.json, but absent"}


def test_a_dump_of_statistics_is_no_pass():
    Path("g/dump.json").write_text('{"task": "statistics", "data": {"add": {"Max": NaN}}}')
    assert "its task is statistics" in refusal("g", "g")


def test_names_pair_in_either_unicode_form_and_by_rule():
    for name in ("g/caf\xe9", "a/cafe\u0301", "g/Add.17001.output", "a/Add.17999.output"):
        np.save(f"{name}.npy", GOLDEN)
    assert run("g", "a").exit_code == 1
    assert run("g", "a", "--rename", r"\.\d+(?=\.output)=").exit_code == 0
