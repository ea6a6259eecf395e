"""A fault is a step whose own error spoils the result. Nothing else is."""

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


def length(x):
    return jnp.sqrt((x * x).sum(-1))


def sharded(f):
    mesh = jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Auto,))
    return jax.shard_map(f, mesh=mesh, in_specs=P("i"), out_specs=P("i"))


def routed(choose):
    def f(logits):
        scores = logits.astype(BF16)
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
    "top_k": (routed(lambda x: lax.top_k(x, 1)[1]), TIE, CAST, "decision"),
    "argmax": (routed(jnp.argmax), TIE, CAST, "decision"),
    "our argmax": (routed(jaxops.argmax), TIE, CAST, "decision"),
    "argsort": (routed(jnp.argsort), F32([1.002, 1.001, 0.5]), CAST, "decision"),
    "a sample": (
        lambda x: jax.random.categorical(jax.random.key(0), x),
        (np.tile(NORMAL, (32, 1)) + 100).astype(BF16),
        "add",
        "decision",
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
    assert str(report).startswith("1 fault spoils the result")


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
