"""A fault is a step whose own error corrupts the result. Nothing else is."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import jaxops

BF16, F16, F32 = jnp.bfloat16, jnp.float16, np.float32
NORMAL = np.random.default_rng(0).normal(size=(8, 8))
RATES = 1e4 ** -(np.arange(16) / 16)
ROUNDED_RATES = RATES.astype(BF16)
POSITIONS = np.arange(2048, dtype=F32)[:, None]


def softmax(x):
    weights = jnp.exp(x)
    return weights / weights.sum()


def variance(x):
    return jnp.mean(x * x) - jnp.mean(x) ** 2


def centred(x):
    return x - x.mean(-1, keepdims=True)


def length(x):
    return jnp.sqrt((x * x).sum(-1))


def sharded(f):
    mesh = jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Auto,))
    return jax.shard_map(f, mesh=mesh, in_specs=P("i"), out_specs=P("i"))


def routed(choose):
    def f(logits):
        scores = logits + 1000 - 1000
        return jnp.array([1.0, -1.0, 5.0])[choose(scores)]

    return f


def branched(x):
    return lax.cond(x[1] + x[0] > x[1], jnp.negative, lambda v: v, x)


def counted(x):
    start = BF16(128), 0.0
    return lax.while_loop(lambda c: c[0] < 250, lambda c: (c[0] + x, c[1] + 1.0), start)[1]


def through_a_ref(x):
    ref = jax.new_ref(x)
    ref[...] = x * x
    return jnp.sqrt(ref[...])


def nested(depth):
    if not depth:
        return lambda x: x * 1.01
    return lambda x: lax.scan(lambda c, _: (nested(depth - 1)(c), None), x, length=1)[0]


TIE = F32([1.001, 1.002, 0.5])
SCORES = np.array([0.5, 1.5, 1], BF16)
CAST = "convert_element_type"
FAULTS = {
    "float64 overflows too": (softmax, F32([1000, 999, 1]), "exp", "infinity"),
    "float64 underflows too": (softmax, F32([-1000, -999, -900]), "exp", "underflow"),
    "overflow": (softmax, F16([1, 2, 12]), "exp", "infinity"),
    "all digits cancel": (variance, F32(10000.3 + 1e-3 * NORMAL[0]), "sub", "tolerance"),
    "our cast": (
        lambda x: jnp.sin(jaxops.astype(x, "bfloat16")),
        POSITIONS,
        "astype",
        "tolerance",
    ),
    "JAX's cast": (lambda x: jnp.sin(x.astype(BF16)), POSITIONS, CAST, "tolerance"),
    "a table": (lambda x: jnp.sin(x * jnp.asarray(RATES, BF16)), POSITIONS, CAST, "constant"),
    "NumPy's cast": (lambda x: jnp.sin(x * RATES.astype(BF16)), POSITIONS, CAST, "constant"),
    "pmap": (jax.pmap(length), np.full((2, 4), 300, F16), "mul", "infinity"),
    "shard_map": (lambda x: sharded(length)(x), np.full((2, 4), 300, F16), "mul", "infinity"),
    "a ref": (through_a_ref, F16([300, 1]), "mul", "infinity"),
    "top_k": (routed(lambda x: lax.top_k(x, 1)[1]), SCORES, "add", "decision"),
    "argmax": (routed(jnp.argmax), SCORES, "add", "decision"),
    "our argmax": (routed(jaxops.argmax), SCORES, "add", "decision"),
    "argsort": (routed(lambda x: jnp.argsort(-x)), SCORES, "add", "decision"),
    "a sample": (
        lambda x: jax.random.categorical(jax.random.key(0), x + 1000 - 1000),
        np.tile(NORMAL, (32, 1)).astype(BF16),
        "add",
        "decision",
    ),
    "saturation": (
        lambda x: jax.nn.sigmoid(x).argmax(),
        np.array([7, 12, 0.3, -1], BF16),
        "logistic",
        "decision",
    ),
    "a constant that becomes 1": (
        lambda t: jnp.asarray(0.999, BF16) ** t,
        np.array([100, 500], BF16),
        CAST,
        "constant",
    ),
    "its complement": (
        lambda x: (1 - jnp.array(0.999).astype(BF16)) * x,
        np.array([3, 5], BF16),
        CAST,
        "constant",
    ),
    "a constant that becomes 0": (
        lambda x: jnp.log(x + jnp.asarray(1e-8, F16)),
        F16([0, 0.3]),
        CAST,
        "constant",
    ),
    "an id": (lambda x: x.astype(BF16).astype("int32"), np.int32([50257]), CAST, "decision"),
    "ids as floats": (lambda x: x.astype(F16).astype("int32"), F32([7, 2049]), CAST, "decision"),
    "positions": (lambda x: x.astype(BF16) < 1000, np.int32([999, 1000]), CAST, "decision"),
    "an update": (lambda w: w - 2e-5 * jnp.sign(w), NORMAL.astype(BF16), "sub", "update"),
    "an average": (lambda w: w + 1e-4 * (w[::-1] - w), F16(NORMAL + 3), "add", "update"),
    "an update in float32": (lambda w: w - 1e-9 * jnp.sign(w), F32(NORMAL), "sub", "update"),
    "a float64 argument": (lambda t: t - t[0], np.array([1.7e9, 1.7e9 + 1]), CAST, "tolerance"),
    "a cast of offset data": (
        lambda x: centred(x.astype(BF16).astype(F32)).astype(BF16),
        F32(1000 + NORMAL),
        "sub",
        "tolerance",
    ),
    "a stray cast": (
        lambda x: jax.nn.gelu(jax.nn.gelu(x @ x).astype(BF16).astype(F32) @ x),
        F32(NORMAL),
        CAST,
        "tolerance",
    ),
    "a small row": (
        lambda x: x / length(x)[:, None] * F16([[1], [1000]]),
        F16([[300, 400], [3, 4]]),
        "mul",
        "infinity",
    ),
    "cond": (branched, np.array([0.001, 4], BF16), "add", "decision"),
    "while": (counted, BF16(0.6), "add", "decision"),
    "a lost epsilon": (lambda x: x / (x + 1e-8), F16([0, 1]), "add", "constant"),
    "log of an underflow": (lambda x: jnp.log(jnp.exp(x) * 2), F16([0, -30]), "exp", "underflow"),
}


@pytest.mark.parametrize(("f", "x", "op", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_blamed_where_it_is_made(f, x, op, cause):
    report = jaxops.drift(f)(x)
    assert [(fault.op, fault.cause) for fault in report.faults] == [(op, cause)]
    assert report.first == report.faults[0]
    assert report.first.effect > report.tolerance
    assert str(report).startswith("1 fault corrupts the result")


@pytest.mark.parametrize(
    ("dtype", "decay", "spread", "is_wrong"),
    [(BF16, 0.999, 10, True), (BF16, 0.99, 1, True), (BF16, 0.9, 1, False), (F16, 0.75, 1, False)],
)
def test_a_moving_average_fails_if_its_decay_is_rounded_away(dtype, decay, spread, is_wrong):
    def f(mean, x):
        return decay * mean + (1 - decay) * x

    mean, x = (np.random.default_rng(1).normal(size=(2, 512)) * [[1], [spread]]).astype(dtype)
    rate = 1 - float(np.array(decay, dtype))
    assert (abs(rate / (1 - decay) - 1) > 0.1) == is_wrong
    report = jaxops.drift(f)(mean, x)
    assert ("constant" in [fault.cause for fault in report.faults]) == is_wrong
    assert str(report).startswith("Healthy") != is_wrong


def test_an_update_that_is_nearly_lost_is_not_called_healthy():
    w = np.linspace(1, 1.9, 64).astype(BF16)
    report = jaxops.drift(jnp.add)(w, np.resize([0.0113, -0.0113], 64).astype(BF16))
    assert (report.faults, [x.op for x in report.unjudged]) == ([], ["the change in result"])


@pytest.mark.parametrize("transposed", [False, True])
def test_a_small_column_is_judged_as_a_small_row_is(transposed):
    def f(x):
        return jnp.stack([100 * x, (1 + x / 1000) - 1], -1 if transposed else 0)

    report = jaxops.drift(f)(NORMAL.ravel().astype(BF16))
    assert report.worst.name == ("result[..., 1]" if transposed else "result[1]")
    assert report.worst.error > 0.9  # bfloat16 absorbs nearly every term


def test_a_table_that_was_rounded_before_the_call_is_found():
    first = jaxops.drift(lambda x: jnp.sin(x * ROUNDED_RATES))(POSITIONS).first
    assert (first.cause, first.dtype) == ("constant", "bfloat16")
    assert jaxops.drift(lambda x: jnp.sin(x * ROUNDED_RATES))(POSITIONS[:3]).first is None


def masked(x):
    return jax.nn.softmax(x + jnp.where(np.tri(8, dtype=bool), 0, jnp.finfo(x.dtype).min))


SYMMETRIC = F32(NORMAL + NORMAL.T)
HEADS = NORMAL.reshape(1, 4, 2, 8).astype(F16)
HEALTHY = {
    "gelu": (jax.nn.gelu, F16([1, 50])),
    "a mask": (masked, F16(NORMAL * 3 - 20)),
    "a mask in bfloat16": (masked, NORMAL.astype(BF16)),
    "an infinity that is not selected": (lambda x: jnp.where(x < 5, jnp.exp(x), x), F16([1, 50])),
    "an infinity that is divided by": (lambda x: 1 / (1 + jnp.exp(-x)), F16([1, -50])),
    "the tail of a softmax": (jax.nn.softmax, F16([0, -1, -30])),
    "a tie that does not matter": (lambda x: x[jnp.argmax(x.astype(BF16))], TIE),
    "a confident log_softmax": (jax.nn.log_softmax, np.array([[0, -20], [9, 0]], BF16)),
    "centring": (lambda x: x - x.mean(), (NORMAL - NORMAL.mean() + 1e-3).astype(BF16)),
    "master weights": (lambda w: w - 2e-5 * jnp.sign(w.astype(BF16)), F32(NORMAL)),
    "an ill-conditioned solve": (
        lambda a: jnp.linalg.solve(a, a[0] ** 2),
        F32(1 / (np.arange(5) + np.arange(1, 6)[:, None])),
    ),
    "a long sum": (lambda x: x @ x.T, F32(np.tile(NORMAL, 512) + 1)),
    "the bias correction of Adam": (lambda t: 1 / (1 - 0.999**t), F32([1, 2, 3])),
    "an absorbed cancellation": (
        lambda x: x + (x[0] * 1.7 - x[1]),
        np.array([1.7, 2.9], BF16),
    ),
    "a sum that is zero in theory": (jax.grad(jaxops.var), F32([0.1, 0.2, 0.7])),
    "eigh": (jnp.linalg.eigh, SYMMETRIC),
    "eigh with a repeated value": (jnp.linalg.eigh, F32(np.eye(4) + 0.3)),
    "eig": (jnp.linalg.eig, F32(np.random.default_rng(11).normal(size=(5, 5)))),
    "svd": (jnp.linalg.svd, F32(NORMAL[:5])),
    "attention": (lambda x: jax.nn.dot_product_attention(x, x, x), HEADS),
    "60 scans": (nested(60), F32([1, 2])),
    "a collective": (lambda x: sharded(lambda v: v / lax.psum(v, "i"))(x), F16([1, 2])),
    "a draw": (lambda x: x * jax.random.normal(jax.random.key(0), x.shape, x.dtype), F16([1, 2])),
}


@pytest.mark.parametrize(("f", "x"), HEALTHY.values(), ids=HEALTHY)
def test_what_does_not_reach_the_result_is_no_fault(f, x):
    report = jaxops.drift(f)(x)
    assert report.faults == []
    assert report.error < report.tolerance
    assert [doubt for doubt in report.unjudged if doubt.op != "jit"] == []


@pytest.mark.parametrize("choose", [jnp.argmax, lambda x: lax.top_k(x, 1)[1]])
def test_a_near_tie_is_named_and_counts_only_under_a_given_tolerance(choose):
    def f(x):
        return jnp.array([1.0, -1.0, 5.0])[choose(x.astype(BF16))]

    report = jaxops.drift(f)(TIE)
    assert (report.faults, [tie.changed for tie in report.ties]) == ([], [1])
    assert "near ties" in str(report)
    assert jaxops.drift(f, tolerance=0.1)(TIE).first.cause == "decision"


@pytest.mark.parametrize("dtype", [BF16, F32], ids=["a narrow table", "a wide table"])
def test_angles_in_bfloat16_are_found_though_their_table_is_an_argument(dtype):
    def rotated(narrow):
        def f(x, rates):
            angles = jnp.arange(1000, 1008).astype(narrow)[:, None] * rates.astype(narrow)
            return (x * jnp.cos(angles).astype(BF16)) @ x

        return f

    given = NORMAL.astype(BF16), RATES[:8].astype(dtype)
    assert jaxops.drift(rotated(BF16))(*given).first.code.startswith("angles =")
    assert jaxops.drift(rotated(F32))(*given).first is None


@pytest.mark.parametrize("dtype", [BF16, F16, F32])
@pytest.mark.parametrize("low", [-1e4, -3e4, -1e9, -3e38])
def test_a_row_that_is_all_masks_is_no_fault_unless_they_overflow(dtype, low):
    def f(x):
        return jax.nn.softmax(x + jnp.where(np.tri(8, k=-1, dtype=bool), 0, low).astype(dtype))

    report = jaxops.drift(f)((3 * NORMAL).astype(dtype))
    overflows = low < float(jnp.finfo(dtype).min)
    assert ([x.cause for x in report.faults], report.unjudged) == (["infinity"] * overflows, [])


def test_a_constant_that_becomes_1_is_found_under_grad():
    def decayed(t):
        return (jnp.asarray(0.999, BF16) ** t).astype(F32).sum()

    assert jaxops.drift(jax.grad(decayed))(np.array([100, 500], BF16)).first.cause == "constant"


def test_dropout_is_no_draw_to_name():
    report = jaxops.drift(lambda x: x * jax.random.bernoulli(jax.random.key(0), 0.9, x.shape))
    assert report(F16(NORMAL)).ties == []


def test_each_element_of_a_reduction_is_judged_at_its_own_scale():
    x = (np.tile(NORMAL, 8) * [[1], *[[1e4]] * 7] + 100).astype(BF16)
    report = jaxops.drift(lambda x: (x * x).mean(1) - x.mean(1) ** 2)(x)
    assert (report.worst.name, report.error < 0.01 < report.worst.error) == ("result[0]", True)


def test_a_gradient_that_is_zero_in_theory_is_no_fault_under_adam():
    def step(bias, x):
        def loss(bias):  # the first half of the bias shifts every score of a row alike
            return (jax.nn.softmax(x @ (x + bias[:8]).T) @ (x + bias[8:]) * x).sum()

        gradient = jax.grad(loss)(bias.astype(x.dtype)).astype(F32)
        return bias - 1e-3 * gradient / (abs(gradient) + 1e-8)

    assert jaxops.drift(step)(F32(NORMAL[:2].ravel()), F16(NORMAL / 2)).faults == []


def test_advice_quotes_the_figures_of_the_rows():
    report = jaxops.drift(lambda x: jnp.sin(x.astype(BF16)))(POSITIONS)
    cast, sine = report.rows
    assert f"is {cast.rounding:.2g}, which grows to {sine.error:.2g} in sin" in report.first.advice


def test_integers_that_would_wrap_are_refused():
    with pytest.raises(ValueError, match=r"args\[0\] has int64 values"):
        jaxops.drift(lambda t: t * 1.0)(np.array([2**40]))


def test_a_mask_that_the_dtype_cannot_hold_is_named():
    first = jaxops.drift(lambda x: jax.nn.softmax(jnp.where(x > 5, x, -1e9)))(F16([1, 2])).first
    assert "mask" in first.advice


def test_faults_are_listed_by_their_effect():
    def f(x, y):
        mild = jnp.sin(y.astype(BF16) * 1.0)
        return mild, x * x

    report = jaxops.drift(f)(F16([300, 1]), F32([257, 1]))
    assert [fault.op for fault in report.faults] == ["mul", CAST]
    assert report.first.op == CAST
    assert report.faults[0].effect == math.inf
    assert "peaks at 90,000, above float16's 65,504" in report.faults[0].advice
    wrong_by = abs(np.sin(256) - np.sin(257)) / np.sin(1)
    assert report.faults[1].effect == pytest.approx(wrong_by, rel=1e-6)


def test_underflow_in_a_backward_pass_asks_for_loss_scaling():
    def gradient(scale):
        return jax.grad(lambda x: (jnp.tanh(x * 1000).astype(F32) * 2e-8 * scale).sum())

    x = F16(NORMAL[0] / 1000)
    first = jaxops.drift(gradient(1))(x).first
    assert (first.cause, first.backward) == ("underflow", True)
    assert "loss scaling" in first.advice
    assert jaxops.drift(gradient(2**15))(x).first is None


def test_a_stall_names_its_iteration():
    def f(ones):
        return lax.scan(lambda total, x: (total + x, None), BF16(0), ones)[0]

    report = jaxops.drift(f, tolerance=0.1)(np.ones(300, BF16))
    # The sum stops at 256, which is more than a tenth short from the 285th term on.
    assert report.first.iteration == (284,)
    assert report.error == pytest.approx(44 / 300)
    assert "iteration 284" in str(report)


UNJUDGED = {
    "a callback": (lambda x: jax.pure_callback(np.sqrt, x, x), F16([1, 2]), "hidden"),
    "a NaN in any precision": (lambda x: jnp.log(x - 1), F32([0, 2]), "NaN"),
    "a NaN argument": (jnp.sin, F32([np.nan, 2]), "NaN"),
    "zeros": (jnp.exp, F16([0, 0]), "all zeros"),
    "no digit is sure": (
        lambda x: x[0] * 1.7 - x[1],
        np.array([1.7, 2.9], BF16),
        "ill-conditioned",
    ),
    "a loop that ends only by rounding": (
        lambda x: lax.while_loop(lambda c: c != 0.5, lambda c: c * 0.5 + 0.250001, x),
        F16(3),
        "does not end",
    ),
    "no floats": (lambda x: x + 1, np.arange(3, dtype=np.int32), "no step"),
    "nothing": (jnp.sin, F32([]), "no array"),
}


@pytest.mark.parametrize(("f", "x", "reason"), UNJUDGED.values(), ids=UNJUDGED)
def test_what_cannot_be_judged_is_never_healthy(f, x, reason):
    report = jaxops.drift(f)(x)
    assert report.first is None
    assert reason in report.unjudged[0].reason
    assert "could not be judged" in str(report).splitlines()[0]


def test_float64_cannot_be_judged(x64):
    assert "float64" in jaxops.drift(variance)(1e9 + NORMAL[0]).unjudged[0].reason


def test_an_effect_happens_once_in_each_of_two_runs():
    calls = []

    def f(x):
        jax.debug.callback(calls.append, x)
        return softmax(x)

    assert jaxops.drift(f)(F16([1, 12])).faults
    assert len(calls) == 2
