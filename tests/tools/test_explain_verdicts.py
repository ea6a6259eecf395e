"""Which CANN op serves a primitive, and where. Each answer was worked out from CANN's source."""

import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops
from jaxops.jaxpr import primitives, walk
from jaxops.jaxpr.routes import verdicts
from jaxops.policy import tables
from tests import models

pytestmark = pytest.mark.usefixtures("x64")


def arrays(text):
    """As in `int8[4,4] int32[]`."""
    specs = (word.rstrip("]").split("[") for word in text.split())
    return [
        jax.ShapeDtypeStruct([int(n) for n in shape.split(",") if n], jnp.dtype(dtype))
        for dtype, shape in specs
    ]


def explain(f, args, soc="910b"):
    return jaxops.explain(f, soc)(*arrays(args))


def row_of(op, f, args, soc="910b"):
    (row,) = (row for row in explain(f, args, soc).rows if row.op == op)
    return row


def dot(result=None):
    return lambda x, y: lax.dot(x, y, preferred_element_type=result)


def convolve(x, kernel, stride=1):
    return lax.conv(x, kernel, (stride, stride), "SAME")


def max_pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


def gradient(f):
    return lambda *args: jax.vjp(f, *args)[1](f(*args))


def scatter(method):
    return lambda x, ids: getattr(x.at[ids], method)(np.ones((), x.dtype))


def take(x, ids):
    numbers = lax.GatherDimensionNumbers((), (0,), (0,))
    return lax.gather(x, ids, numbers, (1,))


@pytest.mark.parametrize(
    ("result", "args", "soc", "engine", "cann_op"),
    [
        ("int32", "int8[4,4] int8[4,4]", "910b", "ai_core", "quant_batch_matmul_v3"),
        ("int8", "int8[4,4] int8[4,4]", "950", "ai_core", "quant_batch_matmul_v3"),
        ("int32", "int8[4,4] int8[4,4]", "310p", "refused", "quant_batch_matmul_v3"),
        ("int32", "uint8[4,4] int8[4,4]", "910b", "refused", "mat_mul_v3"),
        ("int32", "int32[4,4] int32[4,4]", "910b", "refused", "mat_mul_v3"),
        ("int32", "int32[4] int32[4]", "910b", "ai_core", "dot"),
        ("int32", "int8[4] int8[4]", "310p", "ai_core", "dot"),
        ("float32", "float32[4] float32[4]", "310p", "ai_core", "dot"),
        ("float32", "float16[4,4] float16[4,4]", "310p", "ai_core", "mat_mul_v3"),
        ("float16", "float16[4,4] float32[4,4]", "310p", "refused", "mat_mul_v3"),
        ("float64", "float32[4,4] float32[4,4]", "910b", "refused", "mat_mul_v3"),
        ("bfloat16", "bfloat16[4,4] int16[4,4]", "910b", "ai_cpu", "cast"),
        ("float32", "float8_e5m2[4,4] float8_e5m2[4,4]", "950", "ai_core", "quant_batch_matmul_v3"),
        ("float32", "float8_e5m2[4,4] bfloat16[4,4]", "950", "ai_core", "mat_mul_v3"),
        ("float32", "float8_e5m2[4,4] bfloat16[4,4]", "910b", "refused", "cast"),
    ],
)
def test_products(result, args, soc, engine, cann_op):
    row = row_of("dot_general", dot(result), args, soc)
    assert (row.engine, row.cann_op) == (engine, cann_op)


def test_mixed_operands_are_a_cast_and_then_the_op():
    for args in ("bfloat16[4,4] int8[4,4]", "int8[4,4] bfloat16[4,4]"):
        (row,) = explain(jnp.matmul, args).rows
        assert (row.engine, row.cann_op, row.dtype) == ("ai_core", "mat_mul_v3", "bfloat16")


@pytest.mark.parametrize("soc", ["310p", "910b", "950"])
def test_the_order_of_operands_changes_no_verdict(soc):
    mixed = ("int8", "int16", *tables.FLOAT8, "float16", "bfloat16", "float32")
    for pair in itertools.combinations(mixed, 2):
        with jax.numpy_dtype_promotion("strict"):
            (first,), (second,) = (
                explain(dot("float32"), f"{x}[2,2] {y}[2,2]", soc).rows
                for x, y in (pair, pair[::-1])
            )
        assert (first.engine, first.dtype) == (second.engine, second.dtype), pair


SERVED = {
    "scatter-add": [
        (scatter("add"), "int64[8] int32[3]", "910b", "ai_cpu", "index_put_accumulate"),
        (scatter("add"), "int32[8] int32[3]", "910b", "ai_core", "tf_scatter_add"),
        (scatter("add"), "bfloat16[8,4] int32[3]", "910b", "ai_core", "tf_scatter_add"),
        (scatter("add"), "float16[8,4] int32[3]", "310p", "ai_core", "index_put_accumulate"),
        (scatter("add"), "uint32[8] int32[3]", "910b", "refused", "tf_scatter_add"),
    ],
    "scatter-sub": [
        (scatter("subtract"), "float32[8] int32[3]", "950", "ai_core", "tf_scatter_add")
    ],
    "scatter-mul": [
        (scatter("multiply"), "float64[8] int32[3]", "910b", "ai_cpu", "scatter_elements_mul")
    ],
    "scatter-max": [
        (scatter("max"), "float32[8] int32[3]", "910b", "ai_core", "scatter_elements_max"),
        (scatter("max"), "float32[8] int32[3]", "950", "ai_core", "scatter_max"),
        (scatter("max"), "float32[8] int32[3]", "310p", "refused", "scatter_elements_max"),
    ],
    "scatter-min": [(scatter("min"), "int32[8] int32[3]", "950", "ai_core", "scatter_min")],
    "scatter": [
        (scatter("set"), "uint8[8] int32[3]", "910b", "ai_cpu", "index_put"),
        (scatter("set"), "int32[8] int32[3]", "950", "ai_core", "index_put"),
        (scatter("set"), "int32[8] int32[]", "310p", "ai_core", "view_copy"),
        (lambda x, i: x.at[i].apply(jnp.sin), "float32[8] int32[3]", "910b", "unknown", None),
    ],
    "gather": [
        (lambda x, i: x[i, i], "float64[4,4] int32[3]", "910b", "ai_cpu", "index"),
        (lambda x, i: x[i, i], "float32[4,4] int32[3]", "310b", "ai_core", "index"),
        (take, "float32[8] uint32[3,1]", "910b", "ai_core", "gather_v2"),
        (take, "float32[8] uint32[3,1]", "310p", "ai_cpu", "cast"),
    ],
    "sort": [
        (jnp.argsort, "bool[8]", "910b", "ai_cpu", "sort"),
        (lambda *xs: lax.sort(xs, num_keys=2), "float32[8] int32[8]", "910b", "ai_cpu", "sort"),
        (lambda *xs: lax.sort(xs), "float32[8] int32[8]", "910b", "ai_core", "sort"),
        (lambda *xs: lax.sort(xs), "float32[8] float64[8]", "910b", "ai_cpu", "gather_elements"),
    ],
    "argmax": [(lambda x: lax.argmax(x, 0, "uint64"), "float32[8]", "910b", "ai_cpu", "cast")],
    "pow": [(lax.pow, "bfloat16[8] int16[8]", "910b", "ai_cpu", "cast")],
    "integer_pow": [
        (lambda x: x**3, "int64[8]", "910b", "ai_core", "mul"),
        (lambda x: x**-3, "float64[8]", "950", "ai_cpu", "pow"),
    ],
    "dot_general": [
        (lambda x: jnp.tensordot(x, x, 0), "float32[4]", "310p", "ai_core", "mul"),
    ],
    "split": [(lambda x: lax.split(x, (2, 6)), "int32[8]", "910b", "ai_core", "slice")],
    "imag": [
        (lax.imag, "complex64[8]", "910b", "ai_core", "slice"),
        (lax.imag, "complex128[8]", "910b", "ai_cpu", "view_copy"),
    ],
    "fft": [
        (jnp.fft.rfft, "float32[8]", "910b", "ai_core", "rfft1_d"),
        (jnp.fft.fft, "complex64[8]", "910b", "unknown", None),
    ],
    "reduce_window_max": [
        (max_pool, "float32[1,1,4,4]", "910b", "ai_core", "max_pool_v3"),
        (max_pool, "bfloat16[1,1,4,4]", "910b", "ai_core", "max_pool3d_with_argmax_v2"),
    ],
    "select_and_scatter_add": [
        (gradient(max_pool), "bfloat16[1,1,4,4]", "910b", "ai_core", "max_pool3d_grad_with_argmax"),
        (gradient(max_pool), "float16[1,1,4,4]", "310p", "refused", "max_pool3d_grad_with_argmax"),
    ],
    "add": [(lambda x: x + x, "float8_e4m3fn[8]", "950", "refused", "add")],
    "concatenate": [
        (lambda x: jnp.concatenate([x, x]), "float8_e4m3fn[8]", "950", "ai_core", "concat_d"),
        (lambda x: jnp.concatenate([x, x]), "float8_e4m3fn[8]", "910b", "refused", "concat_d"),
    ],
}


@pytest.mark.parametrize(
    ("op", "f", "args", "soc", "engine", "cann_op"),
    [(op, *case) for op, cases in SERVED.items() for case in cases],
    ids=lambda value: "f" if callable(value) else value,
)
def test_the_best_op_serves_and_every_operand_is_judged(op, f, args, soc, engine, cann_op):
    row = row_of(op, f, args, soc)
    assert (row.engine, row.cann_op) == (engine, cann_op)


def test_a_polynomial_is_products_and_sums():
    """From JAX 0.12 these are primitives."""

    def f(x):
        y = lax.polynomial(x, [x, x, x]) if hasattr(lax, "polynomial") else x * x + x
        return lax.fma(x, y, x) if hasattr(lax, "fma") else x * y + x

    explain(f, "float32[8]").check()
    report = explain(f, "float64[8]", "950")  # its AI Core has mul in float64, but not add
    assert ({row.cann_op for row in report.fallbacks}, report.unknown) == ({"add"}, [])


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.checkpoint])
@pytest.mark.parametrize("stride", [1, 2])
def test_the_gradient_of_a_convolution(wrap, stride):
    f = gradient(wrap(lambda x, kernel: convolve(x, kernel, stride)))
    report = explain(f, "bfloat16[1,2,8,8] bfloat16[2,2,3,3]")
    report.check()
    assert {(row.op, row.cann_op, row.backward) for row in report.rows} == {
        ("conv_general_dilated", "convolution_forward", False),
        ("conv_general_dilated", "convolution_backward", True),
        ("rev", "convolution_backward", True),
    }


@pytest.mark.parametrize(
    "f",
    [
        lambda x, k: convolve(x, lax.rev(k, (1, 2, 3))),
        lambda x, k: convolve(x, lax.rev(k, (2, 3)), 2),
        lambda x, k: convolve(lax.rev(x, (2, 3)), k),
        lambda x, k: (flipped := lax.rev(k, (2, 3)), convolve(x, flipped)),
        lambda x, k: convolve(x, flipped := lax.rev(k, (2, 3))) + flipped.sum(),
    ],
)
def test_any_other_flip_is_an_op_of_its_own(f):
    row = row_of("rev", f, "bfloat16[1,2,8,8] bfloat16[2,2,3,3]")
    assert (row.engine, row.cann_op) == ("ai_cpu", "reverse_v2")


@pytest.mark.parametrize("kind", [models.Transformer, models.ConvNet])
def test_training_in_bfloat16_stays_on_the_ai_core(kind):
    with jax.enable_x64(False):
        report = jaxops.explain(models.train_step, "910b")(*models.shapes(kind, "bfloat16"))
    report.check()
    assert not any(row.undocumented for row in report.rows)


def test_advice_considers_the_range_of_the_result():
    x = np.full((8, 8), 127, np.int8)
    assert np.isinf(dot()(x.astype("float16"), x.astype("float16"))).all()
    for result in ("int8", "int32"):
        advice = row_of("dot_general", dot(result), "int8[8,8] int8[8,8]", "310p").advice
        assert advice == (
            "cast to float16, which can lose values above 2^11 and gives inf for a result above "
            "65504"
        )
    advice = row_of("dot_general", dot(), "uint8[8,8] uint8[8,8]").advice
    assert advice == "cast to float32, which can lose values above 2^24"
    assert row_of("cumsum", lax.cumsum, "int8[8]").advice.startswith("cast to int32,")
    assert row_of("exp", jaxops.exp, "int8[8]").advice.startswith("cast to float32,")


def test_advice_is_about_the_operand_at_fault():
    row = row_of("gather", take, "float32[8] uint32[3,1]", "310p")
    assert row.reason.endswith("from uint32 to int64 to the AI CPU; that is for the indices")
    assert row.advice == "for the indices, start from int64, which keeps every value"
    assert row_of("imag", lax.imag, "complex128[8]").advice.startswith("cast to complex64,")


def test_an_undocumented_route_goes_by_whether_the_chip_has_a_kernel():
    def f(x):
        return jnp.where(x > 0, x, 0), lax.top_k(x, 2), jnp.sin(x), jaxops.isclose(x, x), x + x

    report = explain(f, "float32[8]", "310b")
    assert {row.op for row in report.refused} == {"gt", "select_n", "isclose"}
    assert {row.op for row in report.rows if row.undocumented} == {"top_k"}
    for soc in ("310p", "910", "910b"):
        assert not any(row.undocumented for row in explain(f, "float32[8]", soc).rows)


def test_a_float16_transformer_has_no_finding_on_ascend310p():
    def decoder(x, w, ids):
        h = w[ids] + x
        h = h * lax.rsqrt(jnp.mean(h * h, -1, keepdims=True) + 1e-3) / jnp.sqrt(x.var() + 1)
        q, k = jnp.split((h @ w).reshape(8, 2, 4).transpose(1, 0, 2), 2, -1)
        q = q * jnp.cos(k) + jnp.concatenate([-q[..., 1:], q[..., :1]], -1) * jnp.sin(k)
        scores = jnp.where(jnp.tril(jnp.ones((8, 8), bool)), q @ k.mT, -1e4)
        h = (jax.nn.softmax(scores) @ h).sum(0)
        return jax.nn.gelu(h) * jax.nn.silu(h) - jax.nn.gelu(h, approximate=False)

    with jax.enable_x64(False):
        model, _, tokens, _, key = models.shapes(models.Transformer, "float16")
        equinox = jaxops.explain(lambda f, x, key: f(x[0], key), "310p")(model, tokens, key)
        plain = explain(decoder, "float16[8,8] float16[8,8] int32[8]", "310p")
    for report in (equinox, plain):
        assert {"add", "sub", "transpose", "exp", "tanh"} <= {row.op for row in report.rows}
        assert {(row.engine, row.undocumented) for row in report.rows} == {("ai_core", False)}
        assert "undocumented" not in str(report)


def test_collectives_are_listed_apart():
    def exchange(x):
        x = lax.ppermute(lax.all_gather(x, "i").sum(0), "i", [(0, 1), (1, 0)])
        return lax.pmax(x, "i")

    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), "i")
    f = jax.shard_map(exchange, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P())
    report = explain(f, "float32[8]")
    found = {row.op: row.elements for row in report.collectives}
    assert found == {"all_gather": 8, "ppermute": 4, "pmax": 4}
    assert [row.op for row in report.rows] == ["reduce_sum"]


def test_a_table_with_few_rows_speaks_through_them(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'format = 1\nops.mat_mul_v3.ai_core = ["float16"]\nops.strided_slice.ai_cpu = ["rest"]'
    )
    assert row_of("dot_general", dot(), "float16[4] float16[4]", path).engine == "ai_core"
    assert row_of("dot_general", dot(), "int8[4,4] int8[4,4]", path).engine == "refused"
    assert row_of("slice", lambda x: x[:2], "float16[4]", path).engine == "ai_cpu"
    assert row_of("sin", lax.sin, "float16[4]", path).engine == "unknown"


@pytest.mark.parametrize(
    ("f", "args", "engine"),
    [
        (dot("int32"), "int8[4,4] int8[4,4]", "ai_core"),
        (lambda x: lax.rev(x, (0,)), "bfloat16[4]", "ai_cpu"),
        (lambda x: x + x, "uint32[]", "refused"),
        (lax.cbrt, "float32[4]", "unknown"),
        (lambda x: x.reshape(2, 2), "uint32[4]", None),
    ],
)
def test_the_engine_of_a_bare_equation(f, args, engine):
    (eqn,) = jax.make_jaxpr(f)(*arrays(args)).eqns
    step = walk.Step(eqn.primitive.name, [eqn], eqn.invars, eqn.outvars)
    assert verdicts.engine(tables.load("910b"), step) == engine


def test_every_mapped_primitive_has_a_row_on_every_chip():
    facts = primitives.facts()
    ops = {*facts["accumulating"], *facts["widens"], *facts["quantized"].values()}
    for name in (*facts["launches"], *facts["built_from"]):
        ways = primitives.ways(name, None, None)
        assert ways, name
        ops |= {op.removesuffix(":part") for way in ways for op in way}
    for table in tables.builtin():
        assert ops <= table.rows.keys()


# In a process of its own, since other tests and libraries make primitives too.
INSTALLED = """
import gc
import jax.ad_checkpoint, jax.experimental.checkify, jax.extend.core
import jax.scipy.linalg, jax.scipy.signal, jax.scipy.special
print(*{p.name for p in gc.get_objects() if isinstance(p, jax.extend.core.Primitive)})
"""


def test_every_primitive_of_this_jax_is_mapped_or_declared_unknown():
    installed = subprocess.check_output([sys.executable, "-c", INSTALLED], text=True).split()
    assert {"add", "scatter-max", "psum", "scan"} <= set(installed)
    parts = ("free", "collectives", "unknown", "launches", "built_from")
    declared = [name for part in parts for name in primitives.facts()[part]]
    declared += [*walk.CALLS, "scan", "while", "cond", "shard_map", "custom_linear_solve"]
    assert len(declared) == len(set(declared))
    assert {name for name in installed if not name.startswith(walk.GENERATORS)} <= set(declared)
