"""What the built-in tables say."""

import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
from jaxops import Engine, UnsupportedError, capabilities, route, target
from jaxops.core import dtypes
from jaxops.testing import each_soc
from tests import support
from tests.support import NEW, SOCS, each_op

# op: (AI Core, what new chips add to it, AI CPU)
EXPECTED = {
    "isclose": ("int32 float16 float32", "bfloat16", "bool int8 int16 int64 uint8 float64"),
    "ceil": ("float16 float32", "bfloat16", "float64"),
    "tan": (
        "float16 float32 bool int8 int16 int32 int64 uint8",
        "bfloat16",
        "float64 complex64 complex128",
    ),
    "ones_like": (
        "int8 int32 uint8 float16 float32",
        "bool bfloat16",
        "bool int16 int64 uint16 float64",
    ),
}


@each_soc()
def test_engines(soc):
    compared = "float16 bfloat16 float32" if soc in NEW else ""
    for op, (core, added, cpu) in (EXPECTED | {"precision_compare": ("", "", compared)}).items():
        expected = dict.fromkeys(dtypes.ALL, "refused") | dict.fromkeys(cpu.split(), "ai_cpu")
        expected |= dict.fromkeys(core.split() + added.split() * (soc in NEW), "ai_core")
        if soc == "ascend310b" and op != "ones_like":  # CANN shows no kernel for the others
            expected |= dict.fromkeys(core.split(), "refused")
        assert {dtype: route(op, dtype, soc).engine for dtype in dtypes.ALL} == expected
        assert route(op, jnp.float8_e5m2, soc).engine == "refused"


def test_stages():
    found = route("ceil", "bfloat16", "ascend310p")
    assert (found.engine, found.stage, found.launcher) == ("refused", "kernel", "ai_cpu")
    assert "kernel" in found.reason
    assert (found.backend, found.compute_dtype, found.supported) == (None, None, False)
    found = route("ceil", "int32", "ascend910b")
    assert (found.engine, found.stage, found.launcher) == ("refused", "entry", "ai_cpu")
    assert "entry point" in found.reason
    found = route("tan", "int64", "ascend910b")
    assert (found.engine, found.stage, found.compute_dtype) == ("ai_core", "launcher", "float32")
    assert found.backend == jax.default_backend()
    assert route("isclose", "bfloat16", "ascend910").launcher == "ai_cpu"


def test_undocumented_routes():
    def flagged(op, dtype):
        return {soc for soc in SOCS if route(op, dtype, soc).undocumented}

    unlisted = {"ascend610lite"}
    assert flagged("ceil", "float32") == unlisted
    assert flagged("tan", "float32") == unlisted | {"ascend950"}
    assert flagged("tan", "complex64") == set(SOCS) - {"ascend910b", "ascend910_93"}


@each_op()
def test_a_call_does_as_its_route_says(op):
    """One chip and dtype for each engine, and for each stage that decides on it."""
    pairs = list(itertools.product(SOCS, map(jnp.dtype, op.takes)))
    random.Random(op.name).shuffle(pairs)
    routes = {(soc, dtype): route(op.function, dtype, soc) for soc, dtype in pairs}
    chosen = {(found.engine, found.stage): pair for pair, found in routes.items()}
    for (engine, _), (soc, dtype) in chosen.items():
        xs = support.host_operands(op, (4, 4), dtype)
        with jax.enable_x64(True), target(soc):
            if engine is Engine.REFUSED:
                with pytest.raises(UnsupportedError, match=f"{op.name}: {soc} refuses {dtype}"):
                    jax.eval_shape(op.sample, *xs)
            elif not op.op.conventions:  # a sample may have another chip's
                assert jax.eval_shape(op.sample, *xs).dtype == op.result(dtype)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float16", "float64", "complex64"])
def test_a_target_changes_no_value(dtype, x64):
    x = np.arange(-50, 50).astype(dtype)
    free = jaxops.tan(x)
    with target("ascend910"):
        support.assert_identical(jaxops.tan(x), free)
        support.assert_identical(jax.jit(jaxops.tan)(x), free)


def test_mixed_operands_route_by_their_result_type():
    with target("ascend310p", on_fallback="error"):
        assert jaxops.isclose(np.int8(1), np.float16(1))
        assert jaxops.isclose(1.0, 1)
        with pytest.raises(UnsupportedError, match="refuses bfloat16"):
            jaxops.isclose(jnp.bfloat16(1), 1.0)
        with pytest.raises(UnsupportedError, match="float64 falls back"):
            jaxops.isclose(np.ones(1), np.ones(1))
        assert jaxops.ceil(np.float64(1.5)) == 2  # narrowed by JAX, so it is a float32 call


def test_a_refusal_says_what_would_work():
    with target("ascend310p"), pytest.raises(TypeError) as refusal:
        jaxops.ceil(jnp.bfloat16(1))
    assert str(refusal.value) == (
        "ceil: ascend310p refuses bfloat16: the launcher sends bfloat16 to the AI CPU, whose "
        "kernel lacks it. It runs on ascend910_93, ascend910b, ascend950. The nearest dtype that "
        "works on ascend310p is float32."
    )


@pytest.mark.parametrize(
    ("dtype", "choices", "expected"),
    [
        ("bfloat16", "float16 float32 float64", "float32"),
        ("int32", "float16 float32 float64", "float64"),
        ("int32", "float16 float32", "float32"),
        ("uint16", "int16 int32 float32", "int32"),
        ("uint64", "int32 int64 float64", "int64"),
        ("float64", "int64 float16 float32 complex128", "float32"),
        ("float32", "", None),
    ],
)
def test_nearest_dtype(dtype, choices, expected):
    assert dtypes.nearest(jnp.dtype(dtype), choices.split()) == expected


def test_rank_above_eight_is_refused_only_by_a_target():
    assert jaxops.tan(jnp.zeros((1,) * 9)).ndim == 9
    with target("A2"):
        assert jaxops.tan(jnp.zeros((1,) * 8)).ndim == 8
        with pytest.raises(UnsupportedError, match="rank 9"):
            jaxops.tan(jnp.zeros((1,) * 9))


@pytest.mark.parametrize(
    ("spelling", "soc"),
    [
        ("a2", "ascend910b"),
        ("Ascend910B", "ascend910b"),
        ("Ascend910B4-1", "ascend910b"),
        ("910C", "ascend910_93"),
        ("ASCEND910_95", "ascend950"),
        ("Ascend910ProB", "ascend910"),
        ("Ascend610Lite", "ascend610lite"),
    ],
)
def test_spellings_of_chips(spelling, soc):
    assert route("tan", float, spelling).soc == soc


@pytest.mark.parametrize("name", ["is_close", "IsClose", "aclnnIsClose", jaxops.isclose])
def test_names_of_ops(name):
    assert route(name, np.float32, "A2").op == "isclose"


def test_unknown_names_get_the_nearest():
    with pytest.raises(ValueError, match=r"unknown SoC 'ascend901b'.*nearest are ascend910b"):
        target("ascend901b")
    with pytest.raises(ValueError, match=r"unknown op 'ciel'.*nearest are ceil"):
        route("ciel", "float32", "A2")
    with pytest.raises(ValueError, match=r"unknown dtype 'flaot32'.*nearest are float32"):
        route("ceil", "flaot32", "A2")
    with pytest.raises(ValueError, match="no target is active"):
        route("ceil", "float32")


def test_capabilities_is_a_table_of_routes():
    table = capabilities(op="tan")
    assert len(table) == 7 * 15
    assert route("tan", "int8", "A5") in list(table)
    assert "AI Core" in str(table)
    assert "ascend950*" in table._repr_html_()


@pytest.mark.parametrize(
    "call",
    [
        lambda x, other: jaxops.logsumexp(x, b=other),
        lambda x, other: jaxops.addcmul(x, x, x, value=other[0]),
        lambda x, other: jaxops.addcdiv(x, x, other),
        lambda x, other: jaxops.lerp(x, x, other),
        lambda x, other: jaxops.histogram(x, weights=other),
        lambda x, other: jaxops.bincount(np.int32([0, 1]), other),
        lambda x, other: jaxops.var(x, mean=other),
        lambda x, other: jaxops.sum(x, dtype=other.dtype.name),
    ],
)
def test_no_operand_escapes_a_target(call, tmp_path, x64):
    """On a chip that takes float32 and refuses float64, in whichever operand."""
    rows = ("logsumexp", "addcmul", "addcdiv", "lerp", "histogram", "bincount_weights")
    rows += ("var", "sum")
    table = tmp_path / "narrow.toml"
    table.write_text("format = 1" + "".join(f"\nops.{op}.ai_core = ['float32']" for op in rows))
    x = np.float32([1, 2])
    with target(table):
        call(x, x)
        with pytest.raises(UnsupportedError, match="float64"):
            call(x, x.astype(np.float64))


def test_arrays_that_are_never_combined_are_each_judged(tmp_path):
    table = tmp_path / "mine.toml"
    table.write_text("format = 1\nops.non_finite_check.ai_core = ['float32']")
    with target(table), pytest.raises(UnsupportedError, match="float16"):
        jaxops.non_finite_check({"a": np.float32(1), "b": np.float16(1)})
