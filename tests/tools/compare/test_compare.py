"""The verdicts of `compare`, its pytrees and its report."""

import dataclasses
import json
import math
from collections import OrderedDict
from types import MappingProxyType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxops import Comparison, compare
from jaxops.comparison import blocks
from jaxops.testing import assert_close
from tests import support

f32, inf, nan = np.float32, np.inf, np.nan
STORED = support.ROOT / "tests/stored/comparison-v1.json"


def test_default_tolerances_suit_the_coarser_dtype():
    golden = np.random.default_rng(0).standard_normal(100)
    for dtype, too_much in ((f32, 1e-4), (jnp.bfloat16, 0.03), (jnp.float8_e4m3fn, 0.3)):
        assert_close(golden=golden, actual=golden.astype(dtype))
        assert not compare(golden, (golden * (1 + too_much)).astype(dtype))
    assert_close(golden=golden.astype(f32), actual=golden)
    assert not compare(golden, golden.astype(f32).astype(float))
    assert not compare(np.int32(10**9), np.int32(10**9 + 1))


def test_the_tolerance_is_relative_to_the_golden_and_inclusive():
    assert compare(f32(4), f32(3), rtol=0.25, atol=0)
    assert not compare(f32(3), f32(4), rtol=0.25, atol=0)
    assert compare(f32([0, 1]), f32([0, 9]), rtol=inf)


def test_max_ulp_is_in_the_units_of_actual():
    golden, actual = f32([1, 300]), jnp.bfloat16([1 + 3 / 128, 302])
    assert compare(golden, actual, max_ulp=3).max_ulp == 3
    assert compare(golden, actual, max_ulp=3)
    assert compare(golden, actual, max_ulp=2.9).mismatches == 1


def test_the_worst_is_furthest_beyond_its_tolerance():
    found = compare(f32([[1e6, 1], [1, 1]]), f32([[1e6 + 99, 1], [2, 2]])).leaves[""]
    assert (found.worst_index, found.worst_golden, found.worst_actual) == ((1, 0), 1, 2)
    assert compare(f32([1, 1]), f32([1e30, nan])).leaves[""].worst_index == (1,)


def test_allow_excuses_a_share_but_no_nan():
    golden = np.ones(100, f32)
    actual = golden + (np.arange(100) < 29)
    assert compare(golden, actual, allow=0.29)
    assert not compare(golden, actual, allow=0.28)
    actual[0] = nan
    assert not compare(golden, actual, allow=1)


def test_non_finite_values_must_face_their_like():
    values = f32([nan, inf, -inf, 1])
    for i, g in enumerate(values):
        for j, a in enumerate(values):
            assert compare(g, a, atol=inf).passed == (i == j)
    found = compare(f32([nan, inf, inf, 1]), f32([nan, nan, -inf, 3])).leaves[""]
    counts = found.golden_nans, found.golden_infs, found.actual_nans, found.actual_infs
    assert (counts, found.nonfinite_mismatches, found.mean_abs_error) == ((1, 2, 2, 1), 2, 2)


def test_nan_gives_no_figure_that_looks_perfect():
    report = compare({"a": f32([1]), "b": f32([1, 2])}, {"a": f32([1]), "b": f32([nan, nan])})
    leaf = report.leaves["['b']"]
    assert np.isnan([leaf.max_abs_error, leaf.mean_ulp, leaf.rmse, leaf.cosine]).all()
    assert np.isnan([report.max_abs_error, report.max_rel_error, report.max_ulp]).all()
    assert str(compare(f32([1, 2]), f32([1, nan]))).split()[-4:] == ["nan"] * 4
    assert "both sides are all NaN" in str(compare(f32([nan]), f32([nan]))).splitlines()[0]


def test_max_ulp_accepts_an_overflow_that_is_the_correct_rounding():
    golden = np.array([120000, 65520, -65520, 65519.99, 120000, 1e5])
    actual = np.float16([inf, inf, -inf, inf, -inf, 65504])
    verdicts = [compare(g, a, max_ulp=0.5).passed for g, a in zip(golden, actual, strict=True)]
    assert verdicts == [True] * 3 + [False] * 3
    assert compare(1e300 + 0.1j, np.complex64(complex(inf, 0.1)), max_ulp=0.5)
    assert not compare(1e300 + 0.1j, np.complex64(complex(inf, 0.2)), max_ulp=0.5)


def test_computed_in_sets_the_limits_and_the_ulp():
    golden, actual = f32([1 + 2**-8, 300]), f32([1, 302])
    assert not compare(golden, actual)
    assert compare(golden, actual, computed_in="bf16").max_ulp == 1
    assert compare(golden, actual, computed_in=jnp.bfloat16)
    assert not compare(golden, f32([1, 308]), computed_in="bf16")
    assert not compare(np.int32(10**9), np.int32(10**9 + 1), computed_in="bf16")
    narrow = compare(golden, jnp.bfloat16(actual), computed_in="fp32").leaves[""]
    assert (narrow.rule.rtol, narrow.rule.computed_in) == (2**-6, None)


def test_logits():
    with np.errstate(divide="ignore"):
        golden = f32(np.log([[[0.75, 0.25, 0], [0.5, 0.25, 0.25]]]) + 1)
        actual = f32(np.log([[[0.25, 0.75, 0], [0.5, 0.25, 0.25]]]))
    report = compare({"logits": golden, "h": golden}, {"logits": actual, "h": actual}, logits=True)
    leaf = report.leaves["['logits']"]
    assert (leaf.top1_agreement, leaf.kl_divergence) == (0.5, pytest.approx(np.log(3) / 4))
    assert "50%    0.275" in str(report)
    assert report.leaves["['h']"].kl_divergence is None
    assert compare(golden, actual).leaves[""].top1_agreement is None
    assert compare(f32([2, 1]), f32([nan, 1]), logits=True).leaves[""].top1_agreement == 0
    # KL is not symmetric, and an actual that rules out a likely token is infinitely far.
    assert compare(f32([0, 0]), f32([0, -inf]), logits=True).leaves[""].kl_divergence == inf


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e5m2", "float64"])
def test_bitwise(dtype):
    golden = np.array([0, 0, nan, inf, 1], jnp.dtype(dtype))
    actual = golden.copy()
    assert compare(golden, actual, standard="bitwise")
    actual[0] = -0.0
    actual.view(f"u{actual.itemsize}")[1:3] ^= 1  # a subnormal, and another NaN
    assert compare(golden, actual, standard="bitwise").mismatches == 3


def test_bitwise_needs_one_dtype():
    assert "dtypes differ" in compare(1.0, f32(1), standard="bitwise").leaves[""].reason


def test_cann_relative():
    def passes(errors):
        actual = (1 + np.array(errors) * 2**-10).astype(np.float16)
        return compare(np.ones(len(errors), f32), actual, standard="cann-relative").passed

    assert passes([9] + [0] * 9)
    assert not passes([11] + [0] * 99)  # the largest is above ten thresholds
    assert not passes([2, 2, 0])  # the mean is above one
    assert not compare(np.int32(10**9), np.int32(10**9 + 1), standard="cann-relative")


def test_cann_mixed():
    def passes(golden, error, count, **keywords):
        actual = f32(golden + error * (np.arange(200) < count))
        return compare(np.full(200, golden, f32), actual, standard="cann-mixed", **keywords).passed

    assert passes(1, 2**-10, 200)
    assert passes(1, 0.009, 2)
    assert not passes(1, 0.009, 3)
    assert not passes(1, 0.009, 1, allow=0)
    assert not passes(1, 0.011, 1)  # the cap
    assert passes(2**20, 4, 1)  # 32 ULP
    assert not passes(2**20, 4.125, 1)
    # The modulus would hide this.
    assert not compare(np.complex64(8), np.complex64(8 + 0.001j), standard="cann-mixed")


class Layer(NamedTuple):
    w: object
    b: object


def sample_report():
    golden = {"layer": Layer(f32([[1, 2], [3, 4]]), f32([0, inf])), "gone": 1.0, "z": 1 + 2j}
    actual = {"layer": Layer(jnp.bfloat16([[1, 2], [3.5, 4]]), f32([0, nan])), "z": 1 + 2j}
    golden |= {"steps": np.uint64(2**64 - 1), "v": np.zeros(3, f32)}
    actual |= {"steps": np.uint64(2**64 - 2), "v": np.zeros((3, 1), f32), "<b>[/]\x1b": True}
    return compare(golden, actual)


def test_every_leaf_is_reported():
    report = sample_report()
    assert {path: leaf.reason for path, leaf in report.leaves.items()} == {
        "['gone']": "missing from actual",
        "['layer'].w": "1 of 4 missed rtol 0.0156, atol 2e-05",
        "['layer'].b": "1 with a NaN or an infinity that the other side lacks",
        "['steps']": "1 of 1 missed equality",
        "['v']": "the shapes differ: golden (3,), actual (3, 1)",
        "['z']": "",
        "['<b>[/]\\x1b']": "missing from golden",
    }
    assert (report.passed, report.mismatches, report.max_abs_error) == (False, 8, 1)
    assert (report.max_rel_error, report.max_ulp) == (1 / 6, 32)


def test_other_leaves():
    assert compare(np.zeros((0, 3), f32), jnp.zeros((0, 3))).leaves[""].worst_index is None
    assert compare([[1, 2], [3, 4]], jnp.array([[1, 2], [3, 4]]))
    assert compare(jax.random.key(0), jax.random.key(1)).mismatches == 1
    assert compare(*[np.zeros(2, jax.dtypes.float0)] * 2)
    assert math.isnan(compare(None, 1.0).max_ulp)


def test_containers_keep_their_order():
    class Output(OrderedDict):
        pass

    @dataclasses.dataclass
    class State:
        z: object
        a: object

    tree = {"z": 1.0, "a": Output(y=1.0, b=MappingProxyType({2: 1.0, "1": State(1.0, None)}))}
    paths = ["['z']", "['a']['y']", "['a']['b'][2]", "['a']['b']['1'].z"]
    assert list(compare(tree, tree).leaves) == paths
    assert compare(np.ma.array([1.0], mask=False), np.ones(1))


@pytest.mark.parametrize(
    ("golden", "actual", "rename"),
    [
        ("caf\xe9", "cafe\u0301", None),
        ("w", "weight", {"w": "weight"}),
        ("weight", "w", {"w": "weight"}),
        ("w", "v", {"['w']": "['v']"}),
        ("add.1700000001", "add.1700000999", {r"\.\d{10}": ""}),
        ("W", "w", str.lower),
    ],
)
def test_names_that_differ(golden, actual, rename):
    report = compare({"b": 1.0, golden: 2.0}, {actual: 3.0, "b": 1.0}, rename=rename)
    same, renamed = report.leaves.values()
    assert (same.actual_name, renamed.actual_name) == (None, f"[{actual!r}]")
    assert (report.mismatches, renamed.worst_actual) == (1, 3)


def test_renaming_merges_no_leaves():
    with pytest.raises(ValueError, match=r"\['w1'\] and \['w2'\] would both pair"):
        compare({"w1": 1.0, "w2": 2.0}, {"w": 1.0}, rename={r"\d": ""})


def test_many_leaves_print_their_misses_and_a_count():
    golden = {f"layer{i}": np.ones((2, 1 + i % 7), f32) for i in range(200)}
    actual = golden | {
        "layer150": golden["layer150"] + f32([[0], [1]]),
        "layer9": f32([[nan] * 3] * 2),
    }
    report = compare(golden, actual)
    rows = [line.split()[:3] for line in str(report).splitlines()[-3:]]
    assert [row[1] for row in rows] == ["['layer9']", "['layer150']", "198"]
    assert report.leaves["['layer150']"].where == "all 4 in [1, :]"
    assert str(report.table()).count("\nok") == 198


def test_the_table_and_html():
    report = sample_report()
    text = " ".join(str(report).split())
    assert "['layer'].w bfloat16 1/4 0.5 0.167 32 0.997365 MISS" in text
    assert "worst at [1, 0]: golden 3.0, actual 3.5" in text
    assert "['<b>[/]\\x1b']" in text
    assert text.startswith("FAILED: 6 of 7 leaves miss.")
    assert "<b>" not in report._repr_html_()
    assert "&lt;b&gt;" in report._repr_html_()
    assert "rmse 0.25" in " ".join(str(report.leaves["['layer'].w"]).split())


def test_a_report_survives_strict_json(tmp_path):
    report, path = sample_report(), tmp_path / "report.json"
    report.save(path)
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["format"] == 1
    assert Comparison.load(path).to_json() == report.to_json()
    assert str(Comparison.load(path)) == str(report)


def test_format_1_still_loads():
    loaded = Comparison.load(STORED)
    assert loaded.leaves["['steps']"].worst_golden == 2**64 - 1
    assert loaded.leaves["['layer'].b"].worst_golden == inf
    assert loaded.leaves["['z']"].worst_actual == 1 + 2j
    stored = json.loads(STORED.read_text())
    assert cut_to(stored, loaded.to_dict()) == stored
    for document in (stored, written := sample_report().to_dict()):
        for leaf in document["leaves"].values():  # the default tolerances have changed
            del leaf["rule"], leaf["reason"]
    assert cut_to(stored, written) == stored


def cut_to(old, new):
    """Without the fields that have been added."""
    return {key: cut_to(old[key], new[key]) for key in old} if isinstance(old, dict) else new


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2}', "its format is 2"),
        ("[]", "its format is None"),
        ('{"format": 1, "leaves": {"w": {}}}', "leaves.w.passed"),
        ('{"format": 1', "Expecting"),
    ],
)
def test_a_bad_saved_report(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(ValueError, match=rf"r\.json: .*{message}"):
        Comparison.load(tmp_path / "r.json")


def test_plots():
    matplotlib.use("agg")
    from matplotlib import pyplot as plt

    golden = np.full(100, 1024, f32)
    figure = compare({"$\\x$": golden}, {"$\\x$": golden + (np.arange(100) < 30)}).plot()
    histogram, scatter, where = figure.axes
    assert np.array_equal(where.images[0].get_array(), [np.arange(100) < 30])
    (bar,) = [bar for bar in histogram.patches if bar.get_height()]
    assert (bar.get_height(), bar.get_x()) == (30, pytest.approx(np.log10(2**13), abs=0.03))
    assert_close(
        golden=[np.log10(1024), 0], actual=np.array(scatter.collections[0].get_offsets()[0])
    )
    for drawn in (figure, sample_report().plot(), compare(1.0, 1.0).plot()):
        drawn.canvas.draw()
        plt.close(drawn)
    with pytest.raises(ValueError, match="loaded report"):
        Comparison.load(STORED).plot()


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"rtol": -1}, ValueError, "rtol is -1"),
        ({"atol": nan}, ValueError, "atol is nan"),
        ({"max_ulp": "1"}, TypeError, "max_ulp is '1'"),
        ({"allow": 5}, ValueError, "from 0 to 1"),
        ({"atol": 0, "max_ulp": 1}, ValueError, "only one"),
        ({"standard": "cann"}, ValueError, "cann-mixed"),
        ({"standard": "cann-mixed"}, ValueError, "no limits for float64"),
        ({"golden": None, "actual": None}, ValueError, "nothing was compared"),
        ({"golden": {"w": []}, "actual": {"w": None}}, ValueError, "nothing was compared"),
        ({"actual": {"w": np.ma.array([1, 2], mask=[0, 1])}}, ValueError, "masked out"),
        ({"actual": np.ma.masked}, ValueError, "masked out"),
        ({"computed_in": "int8"}, ValueError, "float type"),
        ({"computed_in": "bf16", "standard": "bitwise"}, ValueError, "Drop one"),
        ({"rename": "w=v"}, TypeError, "rename is 'w=v'"),
        ({"golden": {"w": 1}, "rename": {"(": ""}}, ValueError, "cannot rename"),
        ({"actual": {"name": "relu"}}, TypeError, r"actual\['name'\] is 'relu'"),
    ],
)
def test_bad_input(keywords, error, message):
    with pytest.raises(error, match=f"compare: .*{message}"):
        compare(**{"golden": 1.0, "actual": 1.0} | keywords)


def test_the_callers_settings_do_not_matter():
    x = f32([1, nan])
    with jax.disable_jit(), jax.debug_nans(), jax.numpy_dtype_promotion("strict"):
        assert compare(x, x)
    assert jax.jit(lambda: compare(x, x).passed)()
    with pytest.raises(TypeError, match="golden is traced"):
        jax.jit(lambda y: compare(y, x))(x)


@pytest.mark.parametrize("in_place", [False, True], ids=["host", "as on a GPU"])
@pytest.mark.parametrize("layout", [P("x"), P(None, "x"), P(), None], ids=str)
def test_shards_are_measured_where_they_lie(layout, in_place, monkeypatch):
    monkeypatch.setattr(blocks, "IN_PLACE", ("cpu",) * in_place)
    golden = np.arange(48, dtype=f32).reshape(8, 6)
    actual = golden + (golden % 20 == 13)
    mesh = jax.make_mesh((2,), ("x",), (AxisType.Explicit,), devices=jax.devices("cpu"))
    sharded = jax.device_put(actual, NamedSharding(mesh, P("x")))
    other = golden if layout is None else jax.device_put(golden, NamedSharding(mesh, layout))
    with jax.set_mesh(mesh):
        found = compare(other, sharded).leaves[""]
    assert (found.mismatches, found.worst_index, found.mean_abs_error) == (2, (2, 1), 2 / 48)
    assert max(math.prod(block.actual.shape) for block in blocks.blocks(other, sharded)) <= 24
