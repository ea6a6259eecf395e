import json
import linecache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax
from typer.testing import CliRunner

import jaxops
from jaxops import Engine
from jaxops.cli import app
from jaxops.core import dtypes
from jaxops.jaxpr.routes import advice
from tests import models

STORED = Path(__file__).parents[1] / "stored" / "explanation-v1.json"


def array(dtype, *shape):
    return jax.ShapeDtypeStruct(shape, dtype)


def explain(f, *args, soc="ascend910b"):
    return jaxops.explain(f, soc=soc)(*args)


def text(row, file=__file__):
    name, line = row.source.split(":")
    assert name == Path(file).name
    return linecache.getline(file, int(line)).strip()


def elements(report):
    return {row.op: row.elements for row in report.rows}


@pytest.mark.parametrize("sort", [jnp.sort, jnp.argsort])
def test_integer_sorts_fall_back(sort, x64):
    for dtype in ("int32", "int64"):
        (row,) = explain(sort, array(dtype, 8)).fallbacks
        assert (row.op, row.cann_op, row.dtype, row.elements) == ("sort", "sort", dtype, 8)
        assert row.advice == "cast to float32, which can lose values above 2^24"
    explain(sort, array("float32", 8)).check()


def test_rows_are_merged_and_ranked():
    def f(small, large, unsigned):
        a = jnp.sort(small)
        b = jnp.sort(jnp.sort(large))
        return a, b, unsigned + unsigned, lax.cbrt(large * 0.5), large.reshape(2, -1)

    report = explain(f, array("int32", 4), array("int32", 100), array("uint32", 2))
    assert [(row.engine, row.op, row.elements) for row in report.rows[:4]] == [
        ("refused", "add", 2),
        ("ai_cpu", "sort", 200),
        ("ai_cpu", "sort", 4),
        ("unknown", "cbrt", 100),
    ]
    assert [text(row)[0] for row in report.fallbacks] == ["b", "a"]
    assert "reshape" not in elements(report)
    assert "1 refused, 2 on the AI CPU, 1 unknown" in str(report)


def test_loops_branches_and_calls():
    @jax.custom_vjp
    def custom(x):
        return jnp.log(x)

    custom.defvjp(lambda x: (jnp.log(x), x), lambda x, g: (lax.erf(x) * g,))

    def f(x):
        inner = lambda c, _: (jnp.sin(c), None)  # noqa: E731
        x, _ = lax.scan(lambda c, _: lax.scan(inner, c, length=5), x, length=3)
        x = lax.while_loop(lambda x: x[0] < 9, jnp.exp, x)
        x = lax.cond(x[0] > 0, jnp.cos, jax.checkpoint(jnp.tanh), x)
        x = lax.platform_dependent(x, cpu=jnp.sinh, default=jnp.cosh)
        return jax.nn.relu(custom(x))

    found = elements(explain(f, array("float32", 4)))
    once = dict.fromkeys(["exp", "cos", "tanh", "cosh", "log", "max"], 4)
    assert found.items() >= ({"sin": 60} | once).items()
    assert "sinh" not in found
    batched = jax.vmap(jax.grad(lambda x: custom(x).sum()))
    assert elements(explain(batched, array("float32", 3, 4)))["erf"] == 12


def test_shard_map_counts_one_device():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), "i")
    f = jax.shard_map(
        lambda x: lax.psum(jnp.sort(x), "i"), mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P()
    )
    report = explain(f, array("int32", 8))
    assert [(row.op, row.elements) for row in report.fallbacks] == [("sort", 4)]
    assert [row.op[:4] for row in report.collectives] == ["psum"]


def test_a_shared_jaxpr_is_read_once():
    f = jax.jit(jnp.sin)
    for _ in range(40):
        f = jax.jit(lambda x, f=f: f(f(x)))
    assert elements(explain(f, array("float32", 1))) == {"sin": 2**40}


def test_a_cached_library_function_gets_each_callers_line():
    def f(x):
        a = jnp.var(x)
        b = jnp.var(x)
        return a, b

    jax.make_jaxpr(jnp.var)(array("float32", 7))
    sums = [row for row in explain(f, array("float32", 7)).rows if row.op == "reduce_sum"]
    assert sorted(map(text, sums)) == ["a = jnp.var(x)", "b = jnp.var(x)"]


def test_a_jaxops_op_is_one_row():
    @jax.jit
    def f(x):
        return jaxops.ceil(jaxops.tan(jaxops.tan(x)))

    x = array("float32", 6)
    jax.eval_shape(f, x)  # a trace without marks is now in the cache
    report = explain(f, x)
    assert [(r.op, r.engine, r.elements) for r in report.rows] == [
        ("tan", "ai_core", 12),
        ("ceil", "ai_core", 6),
    ]
    backward = explain(lambda x: jax.vjp(jaxops.tan, x)[1](x), x)
    passes = [(row.op, row.backward, row.elements) for row in backward.rows]
    assert passes == [("tan", False, 6), ("tan", True, 6)]
    assert elements(explain(jax.vmap(f), array("float32", 2, 6))) == {"tan": 24, "ceil": 12}


def test_a_jaxops_cast_is_routed_by_both_dtypes():
    report = explain(lambda x: jaxops.astype(x, "bfloat16"), array("int16", 3))
    assert [(row.op, row.cann_op, row.engine) for row in report.rows] == [
        ("astype", "cast", "ai_cpu")
    ]


def test_an_outer_target_raises_nothing():
    with jaxops.target("310p", on_fallback="error"):
        report = jaxops.explain(jaxops.ceil)(array("int32", 3))
        with pytest.raises(jaxops.UnsupportedError):
            jaxops.ceil(jnp.arange(3))
    assert [(row.op, row.soc) for row in report.refused] == [("ceil", "ascend310p")]


def test_an_inner_target_raises_nothing_and_hides_nothing():
    def f(x):
        with jaxops.target("310p"):
            assert jaxops.route("tan", x.dtype).soc == "ascend310p"
            y = jaxops.tan(x)
        with jaxops.target(None):
            return jaxops.ceil(y)

    assert elements(explain(f, array("bfloat16", 3))) == {"tan": 3, "ceil": 3}


@pytest.mark.parametrize("make", [jax.random.key, jax.random.PRNGKey])
def test_random_calls_are_listed_apart(make):
    def f(key):
        first, second = jax.random.split(key)
        return jax.random.categorical(second, jax.random.normal(first, (4, 5)))

    report = explain(f, jax.eval_shape(make, 0))
    found = {row.op: row.elements for row in report.random}
    assert found.keys() == {"random.split", "random.normal", "random.categorical"}
    assert found["random.normal"] == found["random.categorical"] == 20
    report.check()


def test_a_wide_argument_needs_x64():
    with pytest.raises(ValueError, match=r"args\[0\]\['w'\] is float64.*enable_x64"):
        explain(lambda p: p["w"], {"w": np.ones(3)})


def test_python_scalars_are_no_float64_work(x64):
    explain(lambda x: jnp.where(x > 0.5, x * 2.0, 0.0), array("float32", 3)).check()


@pytest.mark.parametrize(
    ("f", "cann_op"),
    [
        (lambda x, i: x @ x, "mat_mul_v3"),
        (lambda x, i: jnp.einsum("bi,bi->b", x, x), "batch_mat_mul_v3"),
        (lambda x, i: x[i[0]], "gather_v2"),
        (lambda x, i: x[i, i], "gather_nd"),
        (lambda x, i: jnp.take_along_axis(x, i, 1), "gather_elements"),
        (lambda x, i: x.at[i[0]].add(x), "tf_scatter_add"),
        (lambda x, i: x.at[i, i].add(x), "scatter_nd_add"),
        (lambda x, i: lax.div(i, i), "truncate_div"),
        (lambda x, i: (x > 0) & (i > 0), "logical_and"),
    ],
)
def test_a_primitive_maps_by_its_use(f, cann_op):
    report = explain(f, array("float32", 3, 3), array("int32", 3, 3))
    assert cann_op in {row.cann_op for row in report.rows}


def test_rank_and_casts():
    assert "rank 9" in explain(jnp.sin, array("float32", *[1] * 9)).refused[0].reason
    (row,) = explain(lambda x: x.astype("bfloat16"), array("int16", 3)).fallbacks
    assert row.advice == "cast to int32 first, which keeps every value"


def test_check():
    report = explain(lambda x: (jnp.sort(x), lax.clz(x)), array("int32", 3))
    with pytest.raises(jaxops.UnsupportedError, match=r"test_explain.py:\d+: sort in int32"):
        report.check(allow_unknown=True)
    with pytest.raises(jaxops.UnsupportedError, match="clz"):
        report.check(allow="sort")
    report.check(allow=["sort"], allow_unknown=True)
    report.check(allow=[report.rows[0].source])


def test_several_chips():
    report = explain(jnp.tanh, array("bfloat16", 3), soc=["A2", "310p", "910b"])
    assert "tanh bfloat16" in " ".join(str(report).split())
    assert "3 AI Core refused" in " ".join(str(report).split())
    report.on("A2").check()
    assert [row.soc for row in report.refused] == ["ascend310p"]


@pytest.mark.parametrize(
    ("f", "soc", "message"),
    [(jnp.sin, None, "no chip"), (jnp.sin, "A9", "unknown SoC"), (3, "A2", "takes a function")],
)
def test_bad_input(f, soc, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jaxops.explain(f, soc)


def test_names_stay_text_in_html():
    f = eval(compile("lambda x: jnp.sort(x)", "<b>[red].py", "eval"))
    report = explain(f, array("int32", 3))
    assert "&lt;b&gt;[red].py:1" in report._repr_html_()
    assert "<b>[red].py:1" in str(report)
    assert "nothing was checked on hardware" in report._repr_html_()


@given(st.sampled_from(dtypes.INTEGERS), st.sampled_from(dtypes.FLOATS))
def test_the_advised_limit_is_where_integers_start_to_change(old, new):
    said = advice.loss(old, new)
    limit = int(np.iinfo(old).max) if "every" in said else 2 ** int(said.rpartition("^")[2])
    kept = [int(np.float64(n).astype(jnp.dtype(new))) == n for n in (limit - 1, limit, limit + 1)]
    assert kept[:2] == [True, True]
    assert "every" in said or not kept[2]


@pytest.mark.parametrize("dtype", ["int32", "float32", "complex64"])
def test_advice_keeps_the_kind_of_number(dtype):
    def f(x):
        return x.sum(), x.prod(), x.max(), x * x, x.cumsum(), x[::-1]

    rows = explain(f, array(dtype, 8), soc=["310b", "310p", "ascend610lite"]).rows
    moves = {row.move.to for row in rows if row.move and row.dtype == dtype}
    assert all(np.can_cast(dtype, to, "same_kind") for to in moves - {"bfloat16"})
    assert not any("bool" in row.advice for row in rows)


def test_an_inferred_refusal_says_so_and_how_to_override_it(tmp_path):
    (row,) = explain(jnp.exp, array("float32", 8), soc="310b").refused
    assert "inferred" in row.cause
    assert "`format = 2` and `kernels = {}`" in row.reason
    (table := tmp_path / "mine.toml").write_text('format = 2\nextends = "ascend310b"\nkernels = {}')
    assert not explain(jnp.exp, array("float32", 8), soc=str(table)).refused


def test_json_round_trip(tmp_path):
    report = explain(
        models.train_step, *models.shapes(models.ConvNet, "bfloat16"), soc=["A2", "950"]
    )
    report.save(tmp_path / "report.json")
    assert jaxops.Explanation.load(tmp_path / "report.json") == report


def test_the_stored_format_still_loads():
    report = jaxops.Explanation.load(STORED)
    assert [(r.op, r.engine, r.elements) for r in report.fallbacks] == [("sort", Engine.AI_CPU, 8)]
    stored = json.loads(STORED.read_text())
    again = json.loads(report.to_json())
    for part in ("rows", "random"):
        pairs = zip(again.pop(part), stored.pop(part), strict=True)
        assert all(new.items() >= old.items() for new, old in pairs)
    assert again == stored | {"format": 2, "collectives": [], "front_end": "jax"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 3}', "format is 3"),
        ('{"format": 1}', "socs"),
        ("[", "Expecting"),
        ("[]", "None"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ValueError, match=f"bad.json.*{cause}"):
        jaxops.Explanation.load(tmp_path / "bad.json")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("kind", "op"), [(models.Transformer, "mat_mul_v3"), (models.ConvNet, "convolution_forward")]
)
def test_real_models(kind, op, dtype):
    report = explain(models.train_step, *models.shapes(kind, dtype))
    assert not report.unknown
    assert (op, dtype) in {(row.cann_op, row.dtype) for row in report.rows}
    lines = {text(row, models.__file__) for row in report.rows + report.random}
    assert any("OPTIMIZER.update" in line for line in lines)


@pytest.fixture
def command(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(
        "import jax, jax.numpy as jnp\n"
        "print('loading')\n"
        "def step(x, labels): return x.sum(1) + jnp.sort(labels)\n"
        "def branchy(x): return x if x > 0 else -x\n"
        "def draw(key): return jax.random.normal(key)\n"
    )
    (tmp_path / "broken.py").write_text("raise SystemExit(0)")
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, ["explain", "--soc", "A2", *line.split()])


def test_the_command(command):
    step = "model.py:step --arg float32[8,128] --arg "
    assert command(step + "float32[8]").exit_code == 0
    assert command(step + "int32[8] --allow sort").exit_code == 0
    assert command("model.py:draw --arg key").exit_code == 0
    assert "AI CPU model.py:3: sort in int64, 8 elements" in " ".join(
        command(step + "int64[8] --x64").stdout.split()
    )
    result = command(step + "int32[8] --json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["rows"][0]["source"] == "model.py:3"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("model.py", "name a file and a function"),
        ("gone.py:step", "no such file"),
        ("broken.py:step", "cannot be imported"),
        ("model.py:stop", "the nearest are step"),
        ("model.py:jnp", "not a function"),
        ("model.py:step --arg float32[-1]", "whole sizes"),
        ("model.py:step --arg flaot32[1]", "float32"),
        ("model.py:step --arg int64[1]", "--x64"),
        ("model.py:step --arg float32[1]", "missing 1 required"),
        ("model.py:branchy --arg float32[]", "cannot be traced: TracerBoolConversionError"),
    ],
)
def test_bad_input_to_the_command_is_one_line(command, line, cause):
    result = command(line)
    assert (result.exit_code, result.stdout) == (2, "")
    (message,) = result.stderr.removeprefix("loading\n").splitlines()
    assert cause in message


def root(x):
    return jax.lax.custom_root(lambda y: y - x, x, lambda f, y: jnp.sort(y), lambda g, y: y)


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (lambda x: jnp.nonzero(x, size=2)[0], "cumsum"),
        (lambda x: jnp.ldexp(x, 2), "select_n"),
        (root, "sort"),
    ],
)
@pytest.mark.parametrize("sharded", [False, True])
def test_it_sees_into_a_high_level_primitive(function, op, sharded):
    """JAX 0.12 stages these as one equation each."""
    if sharded:
        spec = jax.sharding.PartitionSpec("x")
        mesh = jax.sharding.Mesh(jax.devices()[:2], "x")
        function = jax.shard_map(
            function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False
        )
    rows = jaxops.explain(function, "A2")(np.ones(8, np.float32)).rows
    assert op in {row.op for row in rows}
    assert all(row.source.startswith("test_explain.py") for row in rows)
