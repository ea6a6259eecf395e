"""What the release 801a176 wrote opens whole. It made `stored/801a176` by these calls."""

import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
from tests.support import ROOT

STORED = ROOT / "tests/stored/801a176"
X = np.float16([[300, 400], [3, 4]])


def norm(x):
    return jnp.sqrt(jnp.sum(x * x, axis=-1))


def lost(old, new, path=""):
    """The places of the values in `old` that `new` lacks or has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = old.keys() - {"format"}
        return [p for key in keys for p in lost(old[key], new.get(key, ...), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [p for i, x in enumerate(old) for p in lost(x, new[i], f"{path}[{i}]")]
    return [] if old == new else [path]


def test_a_comparison_keeps_its_figures_and_its_verdict():
    """Of two folders, in which a CSV file was skipped."""
    report = jaxops.Comparison.load(STORED / "comparison.json")
    assert (report.passed, report.skipped) == (True, {"loss.csv": "not a tensor file"})
    assert lost(json.loads((STORED / "comparison.json").read_text()), report.to_dict()) == []
    assert str(report).startswith("passed")


def test_an_explanation():
    """`explain(jnp.sort, ["A2", "310p"])(jnp.arange(8))`."""
    report = jaxops.Explanation.load(STORED / "explanation.json")
    stored = json.loads((STORED / "explanation.json").read_text())
    assert lost(stored["rows"], json.loads(report.to_json())["rows"]) == []
    assert "sort" in str(report)


def test_a_drift_report():
    """`drift(norm)(X)`."""
    report = jaxops.Drift.load(STORED / "drift.json")
    stored = json.loads((STORED / "drift.json").read_text())
    assert (report.first.op, report.first.cause, report.error) == ("mul", "infinity", np.inf)
    assert report.first.advice == stored["first"]["advice"]
    assert [row.op for row in report.rows] == [row["op"] for row in stored["rows"]]
    assert "mul" in str(report.table())


def test_a_plan():
    """`adapt(norm, "ascend310p")(X)`."""
    plan = jaxops.Plan.load(STORED / "plan.json", norm)
    stored = json.loads((STORED / "plan.json").read_text())
    assert plan.function(X).tolist() == [500, 5]
    assert [row.op for row in plan.changes] == [row["op"] for row in stored["changes"]]


def test_a_recording():
    """`record(norm)` of the second row of `X`."""
    path = STORED / "recording.safetensors"
    assert jaxops.Recording.load(path).arrays[-1].tolist() == [5]
    assert jaxops.diverge(path, norm)(X[1:]).first is None


@pytest.mark.parametrize(("error", "passed"), [(5e-4, True), (5e-3, False)])
def test_a_manifest_keeps_its_rule(tmp_path, error, passed):
    """`golden("Sin", dtype="float32", shape=9, grad=True)`, which was held to cann-mixed."""
    case = shutil.copytree(STORED / "golden", tmp_path / "case")
    x, g = (np.fromfile(case / f"backward/input_{n}.bin", np.float32) for n in ("x", "grad_result"))
    (np.sin(x) * np.float32(1 + error)).tofile(case / "output.bin")
    (np.cos(x) * g).tofile(case / "backward/output_grad_x.bin")
    assert jaxops.compare(case, case).passed == passed
