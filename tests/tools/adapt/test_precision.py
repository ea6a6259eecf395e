"""The precision plan: few wide steps, scales, and what it says of itself."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops
from jaxops import adapt, explain

W, X = np.random.default_rng(0).normal(size=(2, 32, 32)).astype(np.float32)


def error(actual, expected):
    return abs(np.float64(actual) - expected).max() / abs(expected).max()


def changed(plan):
    return [row.op for row in plan.changes]


def test_a_healthy_function_is_left_alone():
    plan = adapt(lambda x: jax.nn.gelu(x) @ x)(jnp.float16([1, 50]))
    assert (plan.changes, plan.ok) == ([], True)


def test_only_what_overflows_is_kept_wide():
    def function(x):
        with jax.named_scope("norm"):
            length = jnp.sqrt(lax.reduce_sum(x * x, (0,)))
        return jnp.tanh(x / length) + 1

    plan = adapt(function)(jnp.float16([300, 400]))
    assert [(row.op, row.module, row.exact, row.checked) for row in plan.changes] == [
        (op, "norm", False, True) for op in ("mul", "reduce_sum", "sqrt")
    ]
    assert plan.changes[0].source == f"test_precision.py:{function.__code__.co_firstlineno + 2}"
    result = plan.function(jnp.float16([-6000, 8000]))
    assert (result.dtype, plan.error_before > plan.tolerance) == ("float16", True)
    assert error(result, np.tanh([-0.6, 0.8]) + 1) < 1e-3


def test_a_step_near_overflow_is_kept_wide_with_the_others():
    plan = adapt(lambda x, y: x * x / x + y * y / y)(jnp.float16(300), jnp.float16(200))
    assert plan.function(jnp.float16(300), jnp.float16(300)) == 600


def test_a_cancellation():
    x = jnp.bfloat16([99, 100, 101])
    plan = adapt(lambda x: jnp.mean(x * x) - jnp.mean(x) ** 2, tolerance=0.01)(x)
    assert plan.error == pytest.approx(error(plan.function(x), np.float64(2 / 3)))
    assert plan.ok


def test_float64_serves_only_with_x64_on():
    def variance(x):
        return jnp.mean(x * x) - jnp.mean(x) ** 2

    x = np.float32(10000.3 + 0.1 * X[0])
    plan = adapt(variance)(x)
    assert (plan.ok, plan.changes) == (False, [])
    assert "past" in repr(plan).splitlines()[0]
    with jax.enable_x64(True):
        result = adapt(variance)(x).function(x)
    assert (result.dtype, error(result, np.float64(x).var()) < 1e-3) == ("float32", True)


def test_constants_are_restored_as_they_were_written():
    rates = np.linspace(0.1, 1, 7)

    @jax.jit  # whose trace is cached
    def function(x, tiny):
        angles = x[:, None] * jnp.asarray(rates, "bfloat16").astype("float32")
        return jnp.sin(angles), tiny / jnp.sqrt(tiny * tiny + 1e-8)

    given = jnp.arange(4000.0), jnp.zeros(2, "float16")
    function(*given)
    sines, zeros = adapt(function)(*given).function(*given)
    assert error(sines, np.sin(np.arange(4000)[:, None] * rates)) < 1e-3
    assert zeros.tolist() == [0, 0]


@pytest.mark.parametrize("product", [jnp.matmul, jaxops.matmul])
def test_a_product_is_scaled_by_what_it_holds_at_run_time(product):
    plan = adapt(lambda w, x: jnp.maximum(product(x, w), 0), "ascend310p")(W, X * 1e-6)
    for size in (1, 1e9, 1e-12):
        assert error(plan.function(X, size * W), np.maximum(size * np.float64(W) @ X, 0)) < 2e-3
    explain(plan.function, "ascend310p")(W, X).check()


def test_scales_of_opposite_extremes_do_not_overflow_between_them():
    function = adapt(jnp.matmul, "ascend310p")(W, X).function
    for a, b in ((1e36, 1e-10), (1e-10, 1e36)):
        assert error(function(a * W, b * X), 1e26 * np.float64(W) @ X) < 2e-3


def test_each_channel_of_a_depthwise_convolution_has_its_own_scale():
    def convolve(x, k):
        return lax.conv_general_dilated(x, k, (1, 1), "VALID", feature_group_count=2)

    x, k = X.reshape(1, 2, 16, 32) * np.float32([[[1e9]], [[1]]]), W[:6, :3].reshape(2, 1, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(np.float64(x[0, 1]), (3, 3))
    result = adapt(convolve, "ascend310p")(x, k).function(x, k)
    assert error(result[0, 1], (windows * k[1, 0]).sum((2, 3))) < 2e-3


def test_each_row_of_a_product_has_its_own_scale():
    def product(a, b):
        return lax.dot_general(a, b, (((0,), (2,)), ((2,), (0,))))

    sizes = np.float32(1e4 ** np.arange(-2, 2))
    a, b = X.reshape(32, 4, 8) * sizes[:, None], W.reshape(8, 4, 32) * sizes[:, None]
    result = adapt(product, "ascend310p")(a, b).function(a, b) / sizes[:, None] / sizes
    assert error(result, np.einsum("kib,bjk->bij", X.reshape(32, 4, 8), W.reshape(8, 4, 32))) < 2e-3


def test_a_calibration_on_zeros_checks_nothing():
    plan = adapt(lambda w, x: x @ w + 1, "ascend310p")(W, 0 * X)
    assert (plan.ok, "could not be checked" in repr(plan)) == (False, True)
    assert "all zeros" in repr(adapt(jnp.exp)(jnp.zeros(2, "float16")))


def test_a_running_sum_is_repaired_and_its_module_listed():
    def total(x):
        with jax.named_scope("pool"):
            return lax.scan(lambda total, x: (total + x, None), jnp.bfloat16(0), x)[0]

    plan = adapt(total)(ones := jnp.ones(300, "bfloat16"))
    assert (plan.ok, plan.function(ones), plan.float32_modules) == (True, 300, ["pool"])
    assert "['pool']" in repr(plan)


@pytest.mark.parametrize(
    ("function", "x", "words"),
    [
        (lambda w: w - 2e-5 * jnp.sign(w), jnp.bfloat16(W), "The update is lost"),
        (lambda t: t - t[0], np.array([1.7e9, 1.7e9 + 1]), "x64 is off"),
        (lambda t: t - 1.7e9, 1.7e9 + 1, "x64 is off"),
    ],
)
def test_what_no_wide_step_repairs_is_named(function, x, words):
    plan = adapt(function)(x)
    assert (plan.ok, plan.changes, words in repr(plan)) == (False, [], True)


def test_a_sampler_is_judged_by_its_logits():
    def sampler(offset):
        return lambda w, x, key: jax.random.categorical(key, jnp.tanh(x @ w) @ w + offset - offset)

    given = jnp.bfloat16(W), jnp.bfloat16(np.tile(X, (16, 1))), jax.random.key(0)
    plan = adapt(sampler(0), "ascend910b")(*given)
    assert (plan.ok, plan.changes, plan.ties[0].is_draw) == (True, [], True)
    assert plan.ties[0].changed > 0
    assert "draws" in repr(plan)
    assert changed(adapt(sampler(2048), "ascend910b")(*given)) == ["add", "sub"]


def test_a_convolution_is_scaled_by_its_result():
    image, kernel = 3000 * abs(X)[None, None], abs(W)[None, None, :8, :8]
    plan = adapt(lambda x, k: lax.conv(x, k, (1, 1), "VALID"), "ascend310p")(image, kernel)
    windows = np.lib.stride_tricks.sliding_window_view(np.float64(image[0, 0]), (8, 8))
    for size in (1, 1e-12):
        expected = size * (windows * kernel[0, 0]).sum((2, 3))
        assert error(plan.function(size * image, kernel), expected) < 2e-3
    assert plan.ok


def test_a_tight_tolerance_splits_the_operands():
    plan = adapt(jnp.matmul, "ascend310p", tolerance=1e-5)(W, 1e5 * X)
    assert error(plan.function(W, 1e5 * X), np.float64(W) @ (1e5 * X)) < 1e-6
    assert plan.ok


def test_a_value_is_cast_once():
    plan = adapt(lambda w, x: (x @ w) + (x @ w.T), "ascend310p")(W, X)
    casts = [r for r in explain(plan.function, "ascend310p")(W, X).rows if r.cann_op == "cast"]
    assert sum(row.elements for row in casts) == 3 * X.size


def test_bfloat16_arguments_are_converted_on_the_host():
    def layer(weights, x):
        return {"y": jnp.tanh(x.astype("bfloat16") @ weights["w"] / 8), "n": x.argmax()}

    weights = {"w": jnp.bfloat16(W)}
    plan = adapt(layer, "ascend310p")(weights, X)
    assert [(x.name, x.dtype, x.to) for x in plan.inputs] == [
        ("args[0]['w']", "bfloat16", "float16")
    ]
    converted = plan.convert(weights, X)
    explain(plan.function, "ascend310p")(*converted).check()
    assert explain(plan.function, "ascend310p")(weights, X).refused
    results = plan.function(*converted)["y"], plan.function(weights, X)["y"]
    assert [x.dtype for x in results] == ["float32", "bfloat16"]
    assert error(results[0], np.tanh(np.float64(X) @ np.float64(weights["w"]) / 8)) < 2e-3


def test_weights_are_converted_once_to_the_dtype_that_their_steps_use():
    w, b = jnp.bfloat16(W), jnp.bfloat16(X[0])
    plan = adapt(lambda w, b, x: x.astype("bfloat16") @ w.T + b, "ascend310p")(w, b, X[:2])
    assert [x.dtype for x in plan.convert(w, b, X[:2])] == ["float16", "float32", "float32"]
    rows = explain(plan.function, "ascend310p")(*plan.convert(w, b, X[:2])).rows
    assert max(row.elements for row in rows if row.cann_op == "cast") < W.size
    for size in (1e6, 1e-9):  # which float16 does not hold
        large = jnp.bfloat16(size * W)
        result = plan.function(*plan.convert(large, 0 * b, X[:2]))
        assert error(result, X[:2] @ np.float64(large).T) < 2e-3


def test_float64_is_narrowed_unless_that_loses_too_much(x64):
    x = np.float64(X)
    plan = adapt(lambda x: jnp.tanh(x @ x) + 1, "ascend910b")(x)
    assert (plan.ok, plan.function(x).dtype) == (True, "float64")
    assert error(plan.function(x), np.tanh(x @ x) + 1) < 1e-5


def test_shapes_alone_check_nothing():
    shape = jax.ShapeDtypeStruct(X.shape, X.dtype)
    plan = adapt(lambda x, n: (x @ x, n + 1), "ascend310p")(shape, np.uint32(1))
    assert [(row.op, row.checked) for row in plan.changes] == [
        ("dot_general", False),
        ("add", True),
    ]
    assert (plan.error, plan.ok) == (None, False)
    assert "1 inexact change could not be checked" in repr(plan)
    assert not adapt(jnp.exp, "ascend310p")(jax.ShapeDtypeStruct((2,), "float16")).ok
    assert adapt(jnp.sort, "ascend910b")(jax.ShapeDtypeStruct((2,), "int32")).ok


def test_a_branch_that_is_not_taken_is_unchecked():
    plan = adapt(lambda p, x: lax.cond(p, lambda: x, lambda: x @ x), "ascend310p")(np.True_, X)
    assert ([row.checked for row in plan.changes], plan.ok) == ([False], False)


@pytest.mark.parametrize(
    ("function", "word"),
    [
        (lambda x: jnp.exp(x) / jnp.exp(x).sum(), "Even in float64"),
        (lambda x: jax.pure_callback(np.sin, x, x), "pure_callback"),
        (lambda x: None, "no array"),
    ],
)
def test_what_cannot_be_measured_is_named(function, word):
    plan = adapt(function)(jnp.float32([1000, 999]))
    assert (plan.ok, word in repr(plan)) == (False, True)


def test_a_result_that_its_dtype_cannot_hold_stays_wrong():
    plan = adapt(lambda x: x * x)(jnp.float16(300))
    assert (plan.error, plan.ok, plan.changes) == (np.inf, False, [])


def test_what_remains_is_what_explain_finds():
    def function(x):
        return jnp.cbrt(x), jnp.linalg.cholesky(x @ x.T + 9 * jnp.eye(32)), x.astype("complex64")

    plan = adapt(function, "ascend310p")(X)
    report = explain(plan.function, "ascend310p")(X)
    ops = [row.op for row in (*report.refused, *report.fallbacks)]
    assert [row.op for row in plan.remaining] == ops != []
    assert ("cbrt" in [row.op for row in plan.unknown], plan.ok) == (True, False)


def test_a_kink_counts_only_under_a_given_tolerance():
    def slope(x, y):
        return jax.grad(lambda x: jax.nn.relu(x + y - 256).sum())(x)

    given = jnp.bfloat16([0.5] + [8] * 31), jnp.full(32, 256, "bfloat16")
    assert adapt(slope)(*given).changes == []
    assert adapt(slope, tolerance=0.1)(*given).function(*given).tolist() == [1] * 32


def test_our_ops_stay_ours():
    def function(x):
        return jaxops.sqrt(jaxops.sum(jaxops.square(x))), jaxops.sort(x.astype("int32"))

    plan = adapt(function, "ascend910b")(jnp.float16([400, 300]))
    assert (changed(plan), plan.ok) == (["square", "sum", "sqrt", "sort"], True)
    with jaxops.target("ascend910b", on_fallback="error"):
        length, ordered = plan.function(jnp.float16([400, 300]))
    assert (length, ordered.tolist()) == (500, [300, 400])


def test_the_active_target_is_the_default():
    with jaxops.target("ascend310p"):
        assert adapt(jaxops.ceil)(jnp.bfloat16([1.5])).soc == "ascend310p"


def test_bad_input():
    with pytest.raises(TypeError, match="takes a function"):
        adapt(X)
    with pytest.raises(ValueError, match="adapt: tolerance"):
        adapt(abs, tolerance=-1)
    with pytest.raises(ValueError, match="The chips are"):
        adapt(abs, "ascend9")
    with pytest.raises(TypeError, match="has no values"):
        jax.jit(adapt(abs))(X)


def test_a_large_negative_operand_is_no_mask():
    a = jnp.float32([[-1e9, 2], [1e4, 3]])
    assert (
        error(adapt(jnp.matmul, "ascend310p")(a, jnp.eye(2)).function(a, jnp.eye(2)), np.float64(a))
        < 1e-3
    )
    a, one = jnp.float32([[-10001], [1]]), jnp.eye(1)
    assert adapt(jnp.matmul, "ascend310p", tolerance=1e-6)(a, one).function(a, one)[0, 0] == -10001


def test_a_mask_in_the_result_is_no_error():
    plan = adapt(lambda x: jnp.where(x > 0, x, jnp.finfo(x.dtype).min) - 20)(jnp.float16([1, -1]))
    assert (plan.changes, plan.ok) == ([], True)


def test_indices_from_floats_must_be_equal():
    given = jnp.eye(3), jnp.array([2049, 30001, 50255])
    plan = adapt(lambda s, ids: (s @ ids.astype("float32")).astype("int32"), "ascend310p")(*given)
    assert plan.function(*given).tolist() == [2049, 30001, 50255]


def test_float64_stays_if_float32_loses_too_much(x64):
    times = np.float64([1.7e9, 1.7e9 + 1, 1.7e9 + 3])
    plan = adapt(lambda t: t[1:] - t[:-1], "ascend910b")(times)
    assert (plan.function(times).tolist(), plan.changes, plan.inputs) == ([1, 2], [], [])
    assert "sub" in [row.op for row in plan.remaining]


def test_a_float_ref_is_unchecked():
    def function(ref, x):
        ref[...] = x * x
        return x

    assert not adapt(function)(jax.new_ref(jnp.float16(0)), jnp.float16(300)).ok
