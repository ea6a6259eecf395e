"""What is replaced, what is left, and how the report says so."""

import json
import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops
from jaxops import accelerate
from jaxops.opinfo.errors import ulps
from jaxops.tools.accelerate import measured
from tests.tools.accelerate.support import data, installed, kernels, reported

X = data()


def assert_left(function, reason, *args, **options):
    fast = accelerate(function, **options)
    assert kernels(fast, *args) == reported(fast, *args) == set()
    assert any(reason in row.reason for row in fast.changes(*args).left)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: jnp.tan(x[:63]), "too small"),
        (lambda x: jnp.tan(jnp.broadcast_to(x[:2], (64, 2)) * 2), "too few distinct"),
        (lambda x: x + jnp.tan(X), "while compiling"),
        (
            lambda x: lax.fori_loop(0, 2, lambda _, c: c + jax.jit(jnp.sort)(X), x),
            "while compiling",
        ),
        (lambda x: jnp.log(x**x), "merges"),
        (jax.vmap(lambda x: jnp.log(jnp.exp(x))), "merges"),
        (lambda x: x % 0.25, "this constant"),
        (lambda x: x**0.5, "this constant"),
        (lambda x: jax.jit(jnp.power)(x, jnp.full_like(x, 2)), "this constant"),
        (lambda x: lax.cond(x[0] > 0, jnp.power, jnp.add, x, jnp.float32(1) - 2), "this constant"),
        (lambda x: jnp.sort(x.reshape(-1, 2)), "along this axis"),
    ],
)
def test_what_xla_does_better_is_left(winning, function, reason):
    assert_left(function, reason, X)


def test_an_op_that_asks_for_its_own_accuracy_is_left(winning):
    assert kernels(accelerate(lambda x: lax.tan(x, accuracy=lax.AccuracyMode.HIGHEST)), X) == set()


def test_constants_are_followed_through_transformations(winning):
    assert kernels(accelerate(lambda x: x**1.5), X) == {"pow"}
    assert kernels(jax.vmap(jax.grad(accelerate(lambda x: x**1.5))), X) == set()
    assert kernels(lambda: accelerate(jnp.tan)(X)) == set()
    assert kernels(accelerate(lambda: jnp.tan(jnp.linspace(0, 1, 64)))) == {"tan"}


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ({"speedup": 1.2}, "no sure gain"),
        ({"wins": []}, "about as fast"),
        ({"theirs": (0.49, 9, math.inf)}, "more accurate"),
        ({"speedup": 2, "version": "0.1.0"}, "no sure gain"),
    ],
)
def test_it_takes_only_a_sure_gain_that_costs_no_accuracy(table, reason):
    with installed(**table):
        assert_left(jnp.tan, reason, X)


def test_before_a_reduction_it_goes_by_that_measurement():
    def total(x):
        return (2 * jnp.tan(x)).sum()

    with installed(wins=["flat"]):
        assert_left(total, "before a reduction", X)
        assert kernels(jax.vmap(accelerate(total)), data((2, 64))) == set()
        assert kernels(accelerate(lambda x: (y := jnp.tan(x)) / y.sum()), X) == {"tan"}


def test_a_loop_needs_fewer_elements():
    def loop(x):
        return lax.fori_loop(0, 3, lambda _, c: jnp.tan(c), x)

    with installed(least=1000, least_in_loop=64):
        assert_left(jnp.tan, "too small", X)
        assert kernels(accelerate(loop), X) == kernels(jax.vmap(accelerate(loop)), X) == {"tan"}


def test_on_an_unmeasured_jax_only_a_wide_margin_counts():
    with installed(speedup=9, theirs=(0.6, 0.6, 0.6), version="0.1.0"):
        report = accelerate(jnp.tan).changes(X)
        assert report.replaced
        assert f"JAX {jax.__version__} has none" in report.note
        assert kernels(accelerate(jnp.tan, max_ulp=4), X[:1]) == {"tan"}


def test_a_bound_replaces_what_misses_it():
    with installed(theirs=(2, 2, 2)):
        assert_left(jnp.tan, "too small", X[:1], max_ulp=4)
        (row,) = accelerate(jnp.tan, max_ulp=1).changes(X[:1]).replaced
        assert (row.reason, row.within_bound) == ("JAX's error reaches 2 ULP", True)


@pytest.mark.usefixtures("x64")
def test_the_verdict_names_whatever_may_miss_the_bound():
    def function(x):
        hidden = jax.pure_callback(np.sin, x, x)
        return jnp.exp(x) * 2, jnp.sin(x), lax.erf_inv(x), x @ x, hidden, jaxops.lgamma(x)

    report = accelerate(function, max_ulp=0.5, only="exp").changes(X.astype(float))
    beyond = {"exp", "sin", "erfinv", "dot_general", "pure_callback", "jaxops_lgamma"}
    assert {row.op for row in report.beyond_bound} == beyond
    verdict = " ".join(repr(report).split("\n\n")[0].split())
    assert verdict.endswith("may miss 0.5 ULP.")
    assert all(op in verdict for op in beyond)
    assert accelerate(lambda x: jnp.exp(x) * 2, max_ulp=1).changes(X).beyond_bound == []


@pytest.mark.parametrize(
    ("divisor", "max_ulp", "named"), [(7, 1, True), (7, 4, False), (8, 0.5, False), (1e38, 4, True)]
)
def test_a_division_is_named_if_it_may_miss(divisor, max_ulp, named):
    x, divide = np.linspace(1e37, 3e38, 1000, dtype=np.float32), lambda x: x / divisor
    bounded = accelerate(divide, max_ulp=max_ulp)
    error = ulps(np.asarray(bounded(x)), x.astype(float) / float(np.float32(divisor))).max()
    assert bool(bounded.changes(x).beyond_bound) == named
    assert named or error <= max_ulp


def test_a_jaxops_call_takes_the_bound_too():
    x = np.float32(float.fromhex("-0x1.a56d58p+2"))  # which the default rounds the wrong way
    bounded = accelerate(lambda x: jaxops.exp(x), max_ulp=0.5)
    assert bounded(x) == np.float32(np.exp(np.float64(x)))
    assert bounded.changes(x).beyond_bound == []
    assert accelerate(jaxops.accuracy(4)(jaxops.tanh), max_ulp=1).changes(x).beyond_bound


def test_the_report_gives_lines_and_counts(winning):
    def function(x):
        jnp.sinh(x)  # dead
        small = jnp.tan(x[0])
        return jnp.tan(jnp.tan(x)) + small + jax.pure_callback(np.sin, x, x)

    report = accelerate(function).changes(jax.ShapeDtypeStruct((64,), np.float32))
    line = function.__code__.co_firstlineno
    assert [(r.op, r.shape, r.source, r.replaced, r.count) for r in report.rows] == [
        ("tan", (64,), f"test_choice.py:{line + 3}", True, 2),
        ("pure_callback", (64,), f"test_choice.py:{line + 3}", False, 1),
        ("tan", (), f"test_choice.py:{line + 2}", False, 1),
    ]
    verdict = "Replaces 2 of 4 ops: tan; it cannot see into pure_callback."
    assert repr(report).splitlines()[0] == verdict
    assert repr(report).count(report.note) == report._repr_html_().count(report.note) == 1
    assert re.sub("<[^>]*>", "", report._repr_html_()).startswith(verdict)
    assert repr(accelerate(jnp.negative).changes(X)).startswith("Replaces nothing")


def test_explain_and_drift_see_through_it(winning):
    fast = accelerate(jnp.tan)
    assert [row.op for row in jaxops.explain(fast, soc="ascend910b")(X).rows] == ["tan"]
    assert 0 < jaxops.drift(fast)(X).error < 1e-7


@pytest.mark.parametrize("file", sorted(measured.FOLDER.glob("*.json")), ids=lambda file: file.stem)
def test_no_recorded_win_is_for_a_tiny_array(file):
    for row in json.loads(file.read_text()).values():
        for tier in measured.parse(row).tiers:
            for layout, sizes in tier.speedups.items():
                matrices_in_a_loop = layout in map(measured.looped, measured.SIDES)
                assert all(int(n) >= (64 if matrices_in_a_loop else 1024) for n in sizes)


def test_the_recorded_table_takes_the_large_wins_and_leaves_scalars():
    def function(x):
        return jnp.sort(jnp.arctan2(x, x[::-1])), jnp.tan(x[0])

    x = jax.ShapeDtypeStruct((2**20,), np.float32)
    assert (
        kernels(accelerate(function), x) == reported(accelerate(function), x) == {"sort", "atan2"}
    )


@pytest.mark.parametrize("installed_version", ["0.12.0", "0.12.3", "0.12.10.dev20270101", "0.8.3"])
def test_a_patch_release_behaves_as_its_series(installed_version, monkeypatch):
    monkeypatch.setattr(jax, "__version__", installed_version)
    monkeypatch.setattr(measured, "version", measured.version.__wrapped__)
    assert measured.version().split(".")[:2] == installed_version.split(".")[:2]
    assert measured.is_current()


def test_a_remainder_is_computed_once_for_all_its_readers(winning):
    def function(x, y):
        return jnp.fmod(x, 11.5)[:, None] + y

    text = jax.jit(accelerate(function)).lower(data(4096), data(64)).compile().as_text()
    assert text.count(" fusion(") == 2
