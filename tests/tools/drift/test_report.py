import json
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import jaxops
from jaxops.cli import app
from tests.support import ROOT


def model(x):
    with jax.named_scope("norm"):
        wide = x.astype("float32")
        unit = (wide / jnp.sqrt((wide * wide).sum())).astype(x.dtype)
    with jax.named_scope("block"), jax.named_scope("up"):
        return unit * x * 400


X = np.array([300, 400])


def test_the_report_starts_with_its_verdict_and_quotes_the_line():
    report = jaxops.drift(model)(X.astype("float16"))
    verdict, _, title, code, advice = str(report).splitlines()
    assert verdict == "1 fault corrupts the result: it is not finite."
    assert title.startswith("FAULT  block.up at test_report.py:")
    assert code.endswith("| return unit * x * 400")
    assert "block.up peaks at 12" in advice
    assert report._repr_html_().count(verdict) == 1
    assert len(str(report.table()).splitlines()) > len(report.rows)


def test_the_plot_marks_the_fault():
    report = jaxops.drift(model)(X.astype("float16"))
    ax = report.plot(Figure().subplots())
    assert f"mul at {report.first.source} block.up" in ax.get_legend_handles_labels()[1]
    ax.figure.draw_without_rendering()
    jaxops.drift(jnp.negative)(1.0 * X).plot(Figure().subplots()).figure.draw_without_rendering()


def test_the_plot_names_modules_and_draws_a_harmless_overflow_in_grey():
    def f(x):
        with jax.named_scope("act"):
            return jax.nn.gelu(x)

    ax = jaxops.drift(f)(np.float16([1.5, 50])).plot(Figure().subplots())
    assert {line.get_color() for line in ax.lines if line.get_marker() == "x"} == {"grey"}
    assert [x.get_text() for x in ax.child_axes[0].get_xticklabels()] == ["act"]


def test_headroom_shows_an_overflow_coming():
    modules = jaxops.drift(model)(X.astype("float32")).by_module()
    assert list(modules) == ["norm", "block.up", "block", ""]
    assert modules["block"].returns == pytest.approx(0.8 * 400 * 400)
    assert modules["block"].headroom == pytest.approx(65504 / 128000)
    assert (modules["norm"].returns, modules["norm"].peak) == pytest.approx((0.8, 500**2))
    assert str(modules).startswith("block.up returns 128,000, above float16's 65,504")


def test_headroom_leaves_out_what_a_module_keeps_wide():
    report = jaxops.drift(model)(X.astype(jnp.bfloat16))
    assert report.by_module("float16")["norm"].peak == pytest.approx(0.8)
    assert str(report.by_module("bfloat16")).startswith("All values are within")
    with pytest.raises(ValueError, match="float dtype"):
        report.by_module("int8")


def test_a_report_is_saved_whole(tmp_path):
    report = jaxops.drift(lambda x: jax.pure_callback(np.sqrt, x, x) + model(x))(
        X.astype("float16")
    )
    report.save(tmp_path / "report.json")
    assert report.faults
    assert report.unjudged
    assert jaxops.Drift.load(tmp_path / "report.json") == report


def test_the_stored_format_still_loads():
    report = jaxops.Drift.load(ROOT / "tests/stored/drift-v1.json")
    assert (report.first.module, report.first.effect) == ("block.up", math.inf)
    assert report.by_module()["block"].peak == pytest.approx(128000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format": 9}', "format is 9"), ('{"format": 1}', "rows"), ("[", "Expecting")],
)
def test_a_bad_file_is_refused(tmp_path, content, cause):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(ValueError, match=cause):
        jaxops.Drift.load(tmp_path / "report.json")


@pytest.fixture
def command(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(
        "import jax.numpy as jnp\n"
        "print('loading')\n"
        "def square(x): return x * x\n"
        "def log(x): return jnp.log(x)\n"
        "def batch(): return jnp.float16([300, 1])\n"
    )
    np.save(tmp_path / "large.npy", np.float16([300, 1]))
    np.save(tmp_path / "wide.npy", np.ones(2))
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, ["drift", *line.split()])


@pytest.mark.parametrize(
    ("line", "status", "text"),
    [
        ("model.py:square --arg float16[8]", 0, "Healthy"),
        ("model.py:square --arg float32[8] --by-module float16", 0, "headroom"),
        ("model.py:square --arg float16[8] --tolerance 0", 1, "FAULT"),
        ("model.py:square --arg large.npy", 1, "peaks at 90,000"),
        ("model.py:square --inputs model.py:batch --all", 1, "amplified"),
        ("model.py:log --arg float32[8]", 1, "could not be judged"),
        ("model.py:log --arg float32[8] --allow-unjudged", 0, "could not be judged"),
        ("model.py:square", 2, "missing 1 required"),
        ("model.py:square --arg wide.npy", 2, "--x64"),
        ("model.py:square --arg absent.npy", 2, "absent.npy"),
        ("model.py:square --arg float16[8] --by-module int8", 2, "float dtype"),
    ],
)
def test_the_command(command, line, status, text):
    result = command(line)
    assert (result.exit_code, text in " ".join(result.output.split())) == (status, True)


def test_the_command_prints_json_alone(command):
    stored = json.loads(command("model.py:square --arg large.npy --json").stdout)
    assert (stored["format"], stored["error"], stored["first"]["op"]) == (2, "inf", "mul")
