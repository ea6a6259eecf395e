import json
import shlex

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

import jaxops
from jaxops.cli import app
from jaxops.tools.adapt_onnx import files
from tests.graphs import block, error, graph, normal, run

X = normal(4, 16)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(block(500), "model.onnx")
    np.save("x.npy", X)


def command(text):
    return CliRunner().invoke(app, shlex.split(text))


def test_the_command_writes_the_model_the_list_and_atcs_command(tmp_path):
    done = command("adapt model.onnx --soc 310p --arg x.npy -o 'my m.onnx' --keep-dtype keep.cfg")
    assert done.exit_code == 0
    assert (tmp_path / "keep.cfg").read_text() == "node_s\nnode_m\nnode_e\nnode_r\n"
    assert error(run(onnx.load("my m.onnx"), X), run(block(500), X)) < 0.003
    assert shlex.split(done.stdout.splitlines()[-1]) == [
        *("atc", "--framework=5", "--model=my m.onnx", "--output=my m"),
        *("--soc_version=Ascend310P3", "--input_shape=x:4,16"),
        *("--precision_mode=force_fp16", "--keep_dtype=keep.cfg"),
    ]


def test_without_a_list_atc_is_told_to_keep_the_dtypes():
    text = jaxops.adapt_onnx("model.onnx", "ascend310p1")(X).save("mixed.onnx")
    assert "--soc_version=Ascend310P1" in text
    assert text.endswith("--precision_mode=must_keep_origin_dtype")


def test_inputs_are_taken_by_name_and_the_report_is_json():
    np.savez("all.npz", x=X)
    for arg in ("x=x.npy", "all.npz"):
        document = json.loads(command(f"adapt model.onnx --arg {arg} --json").stdout)
        assert (document["format"], document["ok"], len(document["wide"])) == (1, True, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("adapt model.onnx --arg x.npy -o model.onnx --force", "holds the original"),
        ("adapt model.onnx --arg x.npy -o a.onnx --keep-dtype a.onnx", "cannot hold both"),
        ("adapt model.onnx --arg x.npy --keep-dtype keep.cfg", "add -o"),
        ("adapt model.onnx --arg float32[4,16]", "Give real ones"),
        ("adapt model.onnx", "is missing 'x'"),
        ("adapt jax.numpy:tanh --arg x.npy -o a.onnx", "only an ONNX model"),
        ("drift model.onnx --arg x.npy --precision-mode force_f16", "force_fp16"),
        ("explain model.onnx --arg float32[4,15]", "must have the shape"),
        ("explain absent.onnx", "no such file"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(text, cause, tmp_path):
    done = command(text)
    assert done.exit_code == 2
    assert cause in done.stderr
    assert sorted(x.name for x in tmp_path.iterdir()) == ["model.onnx", "x.npy"]
    assert onnx.load("model.onnx") == block(500)


def test_large_weights_go_beside_the_model_and_never_over_the_originals(monkeypatch):
    monkeypatch.setattr(files, "LARGEST", 1000)
    model = graph("(float[4, 16] x) => (float[4, 256] y) { y = MatMul(x, w) }", w=normal(16, 256))
    expected = run(model, X)
    onnx.save(model, "big.onnx", save_as_external_data=True, location="old.onnx.data")
    plan = jaxops.adapt_onnx("big.onnx")(X)
    for _ in range(2):
        plan.save("new.onnx")
    assert len(onnx.load("new.onnx", load_external_data=False).SerializeToString()) < 1000
    assert error(run(onnx.load("new.onnx"), X), expected) < 0.003
    with pytest.raises(ValueError, match="holds the original"):
        plan.save("old.onnx")


def test_the_external_data_of_a_constant_node_is_not_overwritten():
    model = graph("(float[4, 16] x) => (float[4, 256] y) { y = MatMul(x, w) }", w=normal(16, 256))
    constant = onnx.helper.make_node("Constant", [], ["w"], value=model.graph.initializer.pop())
    model.graph.node.insert(0, constant)
    onnx.save(model, "a.onnx", save_as_external_data=True, location="w", convert_attribute=True)
    with pytest.raises(ValueError, match="holds the original"):
        jaxops.adapt_onnx("a.onnx")(X).save("b.onnx", keep_dtype="w")


def test_a_plan_of_adapt_is_not_saved_as_if_it_were_a_model():
    plan = jaxops.adapt("model.onnx", "310p")(X)
    assert plan.ok
    assert error(plan.function(X), run(block(500), X)) < 0.003
    with pytest.raises(ValueError, match="adapt_onnx"):
        plan.save("mixed.onnx")
