"""`compare` and `golden` on tensors in FRACTAL_NZ and NC1HWC0."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import jaxops
from jaxops.cli import app
from jaxops.opinfo.database import INFOS
from tests.tools.compare.test_files import leaves, refusal, run

X = np.arange(1, 801, dtype=np.float32).reshape(20, 40)
NZ = "FRACTAL_NZ"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocked(x, plain="ND", name=NZ):
    """With NaN in the padding, as a kernel may leave it."""
    pack = INFOS["cann.trans_data"].reference
    return np.where(pack(np.ones_like(x), plain, name) == 1, pack(x, plain, name), np.nan)


def without_tail(x):
    return np.where(np.arange(x.shape[-1]) < 32, x, 0)


@pytest.mark.parametrize(
    ("shape", "plain", "name", "layout"),
    [
        ((20, 40), "ND", NZ, NZ),
        ((2, 10, 40), "ND", "FRACTAL_NZ_C0_8", NZ),
        ((2, 5, 2, 40), "NCHW", "NC1HWC0", "NC1HWC0"),
        ((2, 5, 2, 40), "NHWC", "NC1HWC0", "nhwc:nc1hwc0"),
    ],
)
def test_the_report_is_that_of_the_plain_tensors(shape, plain, name, layout):
    x = X.reshape(shape)
    assert jaxops.compare(x, blocked(x, plain, name), layout=layout)
    wrong, expected = blocked(without_tail(x), plain, name), jaxops.compare(x, without_tail(x))
    assert expected.leaves[""].where.endswith("32:40]; actual is 0 there")
    assert jaxops.compare(x, wrong, layout=layout) == expected
    both = {"layout": layout, "golden_layout": layout, "shape": shape}
    assert jaxops.compare(blocked(x, plain, name), wrong, **both) == expected


def test_padding_does_not_dilute_the_share_that_may_miss():
    x = X[:1, :4]
    assert not jaxops.compare(x, blocked(x * [1, 1, 1, 2]), layout=NZ, allow=0.01)


def test_only_the_named_or_suitable_leaves_are_blocked():
    golden = {"w": X, "y": X, "b": X[0]}
    assert jaxops.compare(golden, golden | {"w": blocked(X)}, layout={"'w'": NZ})
    report = jaxops.compare(golden, golden | {"w": blocked(X)}, layout=NZ)
    assert [leaf.passed for leaf in report.leaves.values()] == [True, False, True]
    assert "holds the shape (20, 40) as (3, 2, 16, 16)" in report.leaves["['y']"].reason
    report.save("report.json")
    assert jaxops.Comparison.load("report.json") == report


def test_two_blocked_sides_are_not_taken_for_one():
    assert not jaxops.compare(*[np.ones((3, 2, 16, 16))] * 2, layout=NZ)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "NZ"}, "not a blocked format"),
        ({"layout": "NC1HWC0"}, "no tensor has four axes"),
        ({"layout": {"w": NZ}}, "no tensor is named by 'w'"),
        ({"layout": {"(": NZ}}, "not a regular expression"),
        ({"layout": NZ, "golden_layout": NZ}, "--shape"),
        ({"shape": (20, 40)}, "two blocked sides"),
    ],
)
def test_a_layout_that_cannot_apply_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        jaxops.compare(X, blocked(X), **options)


def test_files():
    np.save("g.npy", X)
    X.tofile("g.bin")
    blocked(X).tofile("nz.bin")
    blocked(without_tail(X)).tofile("a.bin")
    options = "--dtype", "fp32", "--layout", NZ
    for golden in (
        ["g.npy"],
        ["g.bin", "--shape", "20,40"],
        ["nz.bin", "--shape", "20,40", "--golden-layout", NZ],
    ):
        assert run(*golden, "nz.bin", *options).exit_code == 0
        assert leaves(*golden, "a.bin", *options)[""]["where"].startswith("all 160 in [:, 32:40]")
    assert "--shape" in refusal("g.bin", "a.bin", *options)
    blocked(X, name="FRACTAL_NZ_C0_8").tofile("a.bin")
    assert "FRACTAL_NZ_C0_8 would fit" in leaves("g.npy", "a.bin", *options)[""]["reason"]


def test_golden_data_for_a_matmul_with_blocked_weights():
    types = [jax.ShapeDtypeStruct(shape, "float32") for shape in ((5, 20), (20, 40))]
    layout = {"w": NZ, "result": "FRACTAL_NZ_C0_8"}
    data = jaxops.golden(lambda x, w: x @ w, "case", layout=layout, grad=True)(*types)
    forward, backward = data.manifest["cases"]
    origin = {"origin_format": "ND", "origin_shape": [20, 40]}
    assert [x.get("layout") for x in forward["inputs"]] == [
        None,
        {"format": NZ, "c0": 16, **origin},
    ]
    stored = [x["name"] for x in backward["inputs"] + backward["goldens"] if "layout" in x]
    assert stored == ["w", "result", "grad_result", "grad_w"]
    assert "float32[20,40] as FRACTAL_NZ[3,2,16,16]" in str(data)

    x = np.fromfile("case/input_x.bin", np.float32).reshape(5, 20)
    w = np.hstack(np.fromfile("case/input_w.bin", np.float32).reshape(3, 32, 16))
    assert np.count_nonzero(w) == 800
    for result, where in ((x @ w[:20, :40], ""), (without_tail(x @ w[:20, :40]), "[:, 32:40]")):
        blocked(result, name=layout["result"]).tofile("case/output.bin")
        leaf = jaxops.compare("case", "case").leaves["output.bin"]
        assert (leaf.passed, leaf.size, where in leaf.where) == (not where, 200, True)
    (x @ w[:20, :40]).tofile("case/output.bin")
    assert "bytes" in jaxops.compare("case", "case").leaves["output.bin"].reason


def test_the_command_and_its_manifest():
    def golden(*options):
        usual = ["golden", "ceil", "--dtype", "fp32", "--shape", "1,3,2,2", "-o", "case"]
        return CliRunner().invoke(app, [*usual, *options])

    assert "no tensor is named by 'w'" in golden("--layout", f"w={NZ}").stderr
    assert not Path("case").exists()
    assert golden("--layout", "NC1HWC0").exit_code == 0
    np.ceil(np.fromfile("case/input_x.bin", np.float32)).tofile("case/output.bin")
    assert leaves("case", "case")["output.bin"]["size"] == 12
    assert run("case", "case").exit_code == 0
    assert "Leave out layout" in refusal("case", "case", "--layout", NZ)

    manifest = json.loads(Path("case/manifest.json").read_text())
    manifest["cases"][0]["goldens"][0]["layout"]["origin_shape"] = [1, 3, 2, 1]
    Path("case/manifest.json").write_text(json.dumps(manifest))
    assert "holds the shape" in refusal("case", "case")
