"""Ranks, windows, strides and dilations, by the checks in CANN's entry points; symbolic sizes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from jax.export import symbolic_shape

import jaxops
import jaxops.numpy
from tests import models
from tests.support import NEW, SOCS


def shaped(*shape, dtype="float16"):
    return jax.ShapeDtypeStruct(shape, dtype)


def pool(kind, window, size=None, dtype="float16", **options):
    """A function and its argument, with a batch axis and a channel axis around the others."""
    start, combine = {"max": (-np.inf, lax.max), "min": (np.inf, lax.min), "sum": (0, lax.add)}[
        kind
    ]
    options = {key: (1, *value, 1) for key, value in options.items()}

    def f(x):
        return lax.reduce_window(x, np.array(start, dtype), combine, (1, *window, 1), **options)

    return f, shaped(2, *(size or [4 * n for n in window]), 3, dtype=dtype)


def convolution(window, stride=None, padding="VALID", **options):
    def f(x, kernel):
        return lax.conv_general_dilated(x, kernel, stride or (1,) * len(window), padding, **options)

    return f, shaped(1, 2, *[2000] * len(window)), shaped(2, 2, *window)


def transposed(window, padding):
    return convolution(window, None, [(padding, 0)] * len(window), lhs_dilation=(2,) * len(window))


def gradient(f, *args):
    return lambda *args: jax.vjp(f, *args)[1](f(*args)), *args


def worst(soc, f, *args):
    return jaxops.explain(f, soc)(*args).rows[0]


NOT_310B = "310p 910 910b 950"
CASES = {
    # The call, the chips that run it on the AI Core, and those that fall back. The others refuse.
    "2-D max pool": (pool("max", (2, 2)), NOT_310B, ""),
    "3-D max pool": (pool("max", (2, 2, 2)), "910b 950", ""),
    "3-D min pool": (pool("min", (2, 2, 2)), "910b 950", ""),
    "flat 3-D max pool": (pool("max", (1, 2, 2)), NOT_310B, ""),
    "4-D max pool": (pool("max", (2, 2, 2, 2)), "", ""),
    "dilated max pool": (pool("max", (2, 2), window_dilation=(1, 2)), "950", ""),
    "dilated in depth": (pool("max", (2, 2, 2), window_dilation=(2, 1, 1)), "950", ""),
    "dilated input": (pool("max", (2, 2), base_dilation=(2, 2)), "", ""),
    "2-D max pool's gradient": (gradient(*pool("max", (2, 2))), "910 910b 950", ""),
    "3-D max pool's gradient": (gradient(*pool("max", (2, 2, 2))), "910b 950", ""),
    "3-D sum pool": (pool("sum", (2, 2, 2)), "310p 910b 950", ""),
    "4-D sum pool": (pool("sum", (2, 2, 2, 2)), "", ""),
    "dilated sum pool": (pool("sum", (2, 2), window_dilation=(2, 2)), "", ""),
    "window of 255": (pool("sum", (255,)), NOT_310B, ""),
    "window of 256": (pool("sum", (2, 256)), "910b 950", "310p 910"),
    "3-D window of 300": (pool("sum", (2, 2, 300)), "310p 910b 950", ""),
    "global window": (pool("sum", (256, 256), (256, 256)), NOT_310B, ""),
    "1-D convolution": (convolution((3,)), NOT_310B, ""),
    "2-D convolution": (
        convolution((3, 3), (64, 64), rhs_dilation=(256, 1)),
        f"310b {NOT_310B}",
        "",
    ),
    "3-D convolution": (convolution((3, 3, 3), (64, 63, 63)), NOT_310B, ""),
    "4-D convolution": (convolution((3, 3, 3, 3)), "", ""),
    "4-D convolution's gradient": (gradient(*convolution((3, 3, 3, 3))), "", ""),
    "strided convolution's gradient": (gradient(*convolution((3,), (2,))), NOT_310B, ""),
    "3-D convolution's gradient": (gradient(*convolution((3, 3, 3))), "910b 950", ""),
    "gradient of a kernel of 256": (gradient(*convolution((256,))), "910 950", ""),
    "3-D stride of 64": (convolution((3, 3, 3), (1, 1, 64)), "910", ""),
    "3-D dilation of 256": (convolution((3, 3, 3), rhs_dilation=(1, 256, 1)), "910", ""),
    "kernel of 256": (convolution((3, 256)), "310b 910 910b 950", ""),
    "3-D kernel of 512": (convolution((1, 1, 512)), "910", ""),
    "transposed": (transposed((3, 3), 2), NOT_310B, ""),
    "transposed kernel of 256": (transposed((256,), 0), "910 950", ""),
    "transposed padding of 256": (transposed((3,), 256), "950", ""),
    "product of rank 6": ((jnp.matmul, *[shaped(*[2] * 6)] * 2), f"310b {NOT_310B}", ""),
    "product of rank 7": ((jnp.matmul, *[shaped(*[2] * 7)] * 2), "", ""),
}


@pytest.mark.parametrize(("call", "core", "cpu"), CASES.values(), ids=CASES)
def test_the_limits_of_each_chip(call, core, cpu):
    f, *args = call
    chips = ["310b", *NOT_310B.split()]
    report = jaxops.explain(f, chips)(*args)
    expected = dict.fromkeys(chips, "refused") | dict.fromkeys(cpu.split(), "ai_cpu")
    expected |= dict.fromkeys(core.split(), "ai_core")
    assert {chip: report.on(chip).rows[0].engine for chip in chips} == expected


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([1, 1, 2, 3]), min_size=1, max_size=6), st.booleans())
def test_a_pool_counts_the_axes_that_it_pools_wherever_they_lie(window, mapped):
    f, x = pool("max", window)
    if mapped and len(window) < 6:
        f, x = jax.vmap(f), shaped(2, *x.shape)
    report = jaxops.explain(f, [soc for soc in SOCS if soc != "ascend310b"])(x)
    for row in report.rows:
        runs = sum(n > 1 for n in window) <= (3 if row.soc in NEW else 2)
        assert row.engine == ("ai_core" if runs else "refused")


def test_a_limit_is_named_with_what_to_do():
    row = worst("910", *pool("max", (2, 2, 2), dtype="float32"))  # no dtype would help
    assert row.reason == "the entry point refuses 3 spatial axes: it takes at most 2 spatial axes"
    assert (row.advice, row.move) == ("rewrite it with at most 2 spatial axes", None)
    row = worst("A2", *convolution((3, 3, 3), (1, 1, 64)))
    assert row.advice == "keep to a stride of at most 63"
    row = worst("310p", *pool("sum", (2, 2, 2), dtype="bfloat16"))
    assert row.move.to == "float32"  # which a 2-D pool is refused in


def test_a_refusal_is_that_of_the_op_for_so_many_axes():
    assert worst("A2", *pool("max", (2,) * 4)).advice == "rewrite it with at most 3 spatial axes"
    assert "in depth" in worst("A2", *pool("max", (2,) * 3, window_dilation=(2, 1, 1))).reason
    with jax.enable_x64(True):
        assert "refuses float64" in worst("A2", *pool("max", (2,) * 3, dtype="float64")).reason


def test_each_limit_is_a_finding_of_its_own():
    (deep, x), (dilated, y) = pool("max", (2,) * 4), pool("max", (2, 2), window_dilation=(2, 2))

    def f(x, y):
        first = deep(x)
        return first, jax.named_call(dilated, name="second")(y)

    assert str(jaxops.explain(f, "A2")(x, y)).count("\nrefused") == 2


def test_a_target_applies_the_limits_to_jaxops_numpy():
    x = jnp.ones((2,) * 7, "float16")
    with jaxops.target("A2"), pytest.raises(jaxops.UnsupportedError, match="rank 7"):
        jaxops.numpy.einsum("...ij,...jk", x, x)


def verdicts(report):
    return {(row.op, row.dtype, row.source, row.engine, row.cann_op) for row in report.rows}


SYMBOLIC = {
    "layer": lambda x: jnp.tanh(x @ jnp.ones((8, 8), x.dtype)),
    "sort": lambda x: jnp.sort(x.astype("int32"), 0),
    "scan": lambda x: lax.scan(lambda total, row: (total + row, row * 2), x.sum(0), x),
    "reshape": lambda x: jnp.concatenate([x, x]).reshape(-1, 4).T,
    "gather": lambda x: x[jnp.arange(len(x.T))[:2]] + jnp.arange(x.shape[0]).sum(),
    "ours": lambda x: jaxops.logsumexp(jaxops.tan(x), axis=1),
    "gradient": jax.grad(lambda x: jax.nn.log_softmax(x).sum()),
    "random": lambda x: x + jax.random.normal(jax.random.key(0), x.shape, x.dtype),
}


@pytest.mark.parametrize("f", SYMBOLIC.values(), ids=SYMBOLIC)
def test_a_symbolic_batch_has_the_routes_and_the_sizes_of_its_least_value(f):
    (b,) = symbolic_shape("b", constraints=["b >= 5"])
    explained = jaxops.explain(f, ["310p", "A2"])
    symbolic, least = (explained(shaped(n, 8)) for n in (b, 5))
    assert verdicts(symbolic) >= verdicts(least)
    assert not symbolic.unknown
    assert any(row.symbolic for row in symbolic.rows)
    assert max(row.elements for row in symbolic.rows) == max(row.elements for row in least.rows)


def test_the_gradient_of_a_network_with_a_symbolic_batch():
    model = models.arrays(models.ConvNet, "float16")[0]
    gradient = jax.grad(lambda images: jax.vmap(lambda x: model(x, None))(images).mean())
    report = jaxops.explain(gradient, "A2")(shaped(*symbolic_shape("b, 3, 8, 8")))
    report.check()
    assert {"convolution_backward", "avg_pool"} <= {row.cann_op for row in report.rows}


def test_a_symbolic_row_is_never_too_small_to_matter(tmp_path):
    report = jaxops.explain(jnp.sort, "A2")(shaped(*symbolic_shape("b, 2 * n"), dtype="int32"))
    assert "sort in int32, at least 2 elements" in str(report)
    assert "at least 2" in str(report.table())
    with pytest.raises(jaxops.UnsupportedError):
        report.check(min_elements=100)
    report.save(tmp_path / "report.json")
    assert jaxops.Explanation.load(tmp_path / "report.json") == report


def test_a_symbolic_window_is_unknown_where_it_has_a_limit():
    def f(x):
        return lax.reduce_window(x, np.float16(0), lax.add, (1, x.shape[1] // 2))

    x = shaped(*symbolic_shape("4, 2 * n"))
    assert (worst("310p", f, x).engine, worst("A2", f, x).engine) == ("unknown", "ai_core")
