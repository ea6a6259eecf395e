"""JAX against JAX. `tests/pretrained` has PyTorch."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure
from safetensors.numpy import save_file

import jaxops
from jaxops.tools.diverge import matching
from tests.support import ROOT

RNG = np.random.default_rng(0)
WEIGHTS = np.float32(RNG.normal(size=(4, 32, 32)) / 6)
X = np.float32(RNG.normal(size=(8, 32)) / 10)
DTYPES = ["float32", "float16", "bfloat16"]


def block(w, x, epsilon=1e-5, approximate=False):
    with jax.named_scope("norm"):
        unit = x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + epsilon)
    with jax.named_scope("linear"):
        hidden = unit @ w
    with jax.named_scope("act"):
        hidden = jax.nn.gelu(hidden, approximate)
    return x + hidden


def network(weights=WEIGHTS, dtype="float32", **options):
    def f(x):
        x = x.astype(dtype)
        for i, w in enumerate(weights):
            with jax.named_scope(f"block.{i}"):
                x = block(w.astype(dtype), x, **options)
        return x

    return f


@pytest.fixture(scope="module")
def golden():
    return jaxops.record(network())(X)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_right_port_is_clean(golden, dtype):
    report = jaxops.diverge(golden, network(dtype=dtype))(X)
    assert (report.first, report.unmatched, report.unjudged, report.dtype) == (None, [], [], dtype)
    assert ("too coarse" in str(report)) == (dtype != "float32")
    want, got = network()(X), np.float32(network(dtype=dtype)(X))
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert report.rows[-1].error == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_jitted_right_port_is_clean(golden, dtype):
    report = jaxops.diverge(golden, jax.jit(network(dtype=dtype)))(X)
    assert (report.first, report.unjudged) == (None, [])


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_transposed_weight_is_found(golden, dtype):
    weights = [w.T if i == 2 else w for i, w in enumerate(WEIGHTS)]
    first = jaxops.diverge(golden, network(weights, dtype))(X).first
    assert (first.name, first.module, first.code) == (*["block.2.linear"] * 2, "hidden = unit @ w")


@pytest.mark.parametrize(
    ("fault", "name"), [({"epsilon": 1e-6}, "block.0.norm"), ({"approximate": True}, "block.0.act")]
)
def test_a_subtle_fault_is_found_in_float32(golden, fault, name):
    first = jaxops.diverge(golden, network(**fault))(X).first
    assert (first.name, first.module) == (name, name)
    assert first.error_so_far < 1e-6 < first.error < 1e-3


def test_a_port_may_scan_its_layers(golden):
    def port(x):
        return jax.lax.scan(lambda x, w: (block(w, x), None), x, WEIGHTS)[0]

    assert jaxops.diverge(golden, jax.jit(port))(X).first is None


def test_a_fused_layer_is_unmatched():
    def apart(x):
        hidden = x @ WEIGHTS[0]
        return hidden @ WEIGHTS[1]

    report = jaxops.diverge(apart, lambda x: x @ (WEIGHTS[0] @ WEIGHTS[1]))(X)
    assert (report.first, len(report.unmatched)) == (None, 1)
    assert jaxops.diverge(apart, lambda x: x @ (WEIGHTS[1] @ WEIGHTS[0]))(X).first


def test_a_fault_after_a_fused_layer_is_named_there():
    def apart(x):
        hidden = x @ WEIGHTS[0]
        return hidden * 3

    first = jaxops.diverge(apart, lambda x: x @ (WEIGHTS[0] * 3.001))(X).first
    assert first.error == pytest.approx(1 / 3000, rel=0.01)


@pytest.mark.parametrize(
    ("dtype", "scale", "wrong"),
    [("float32", 1e3, jax.nn.gelu), ("bfloat16", 1e2, jax.nn.relu), ("float32", 1e3, jnp.negative)],
)
def test_a_large_residual_stream_hides_no_fault(dtype, scale, wrong):
    def residual(activation):
        def f(x):
            hidden = (x / scale * 10) @ WEIGHTS[0].astype(dtype)
            hidden = activation(hidden)
            hidden = hidden @ WEIGHTS[1].astype(dtype)
            return x + hidden

        return f

    golden = residual(lambda x: jax.nn.gelu(x, approximate=False))
    report = jaxops.diverge(golden, residual(wrong))((X * scale).astype(dtype))
    assert report.first is report.rows[1]


def test_a_sum_in_another_order_is_no_alarm():
    def golden(x):
        branch = x @ WEIGHTS[0] / 8 + WEIGHTS[1, 0] / 100
        return x + branch

    def port(x):
        branch = x @ (WEIGHTS[0] / 8).astype(x.dtype)
        return x + branch + (WEIGHTS[1, 0] / 100).astype(x.dtype)

    assert jaxops.diverge(golden, port, golden_args=X)(X.astype("bfloat16")).first is None


WRONG_RESULTS = {
    "doubled": (jnp.tanh, lambda x: 2 * jnp.tanh(x)),
    "swapped keys": (lambda x: {"a": x + 1, "b": -x}, lambda x: {"b": x + 1, "a": -x}),
    "swapped places": (lambda x: (x + 1, -x), lambda x: (-x, x + 1)),
    "transposed": (lambda x: jax.nn.softmax(x @ x.T, 1), lambda x: jax.nn.softmax(x @ x.T, 0)),
    "ids": (
        lambda x: (x.astype("float16") @ WEIGHTS[0]).argmax(-1) + 5000,
        lambda x: (x.astype("float16") @ WEIGHTS[0]).argmax(-1) + 5001,
    ),
    "an outlier": (lambda x: x.at[0, 0].set(-4e6), lambda x: x.at[0, 0].set(-1e7)),
    "large": (lambda x: x * 1e12, lambda x: x * 2e12),
    "beside bfloat16": (jnp.tanh, lambda x: (x.astype("bfloat16"), jnp.tanh(x) * 1.001)[1]),
}


@pytest.mark.parametrize(("golden", "port"), WRONG_RESULTS.values(), ids=WRONG_RESULTS)
def test_a_wrong_result_is_found(golden, port):
    assert jaxops.diverge(golden, port)(X).first


def test_masks_may_differ_in_size():
    def masked(low):
        return lambda x: jnp.where(x > 0, x, low)

    assert jaxops.diverge(masked(-jnp.inf), masked(-1e9))(X).first is None
    assert jaxops.diverge(masked(-1e4), masked(-3e38))(X).first is None
    assert jaxops.diverge(masked(-1e9), masked(1e9))(X).first
    assert jaxops.diverge(lambda x: x.at[0, 0].set(-1e3), lambda x: x.at[0, 0].set(-2e3))(X).first


def test_two_roundings_of_a_zero_agree():
    def port(x):
        return (x / 32 - x.mean(1, keepdims=True) / 32)[:, ::-1].sum(1)

    assert jaxops.diverge(lambda x: (x - x.mean(1, keepdims=True)).mean(1), port)(X).first is None


def test_channels_may_come_last():
    x = X.reshape(2, 4, 4, 8)
    diverged = jaxops.diverge(jnp.tanh, jnp.tanh, golden_args=x)
    assert diverged(x.transpose(0, 2, 3, 1)).first is None
    assert "same input" in diverged(x[::-1]).first.advice


def test_an_overflow_is_found_where_it_is_made():
    def f(x):
        large = x * x * 7e2
        return large / large.sum()

    x = np.append(X, [10])
    first = jaxops.diverge(f, f, golden_args=np.float32(x))(np.float16(x)).first
    assert (first.code, first.error) == ("large = x * x * 7e2", math.inf)


@pytest.mark.parametrize(
    ("golden", "port", "doubt"),
    [
        (jnp.tanh, lambda x: jnp.tanh(x)[0], "differ in size"),
        (lambda x: (-x, x * x), lambda x: (-x, x[0]), "differ in size"),
        (lambda x: x[:0], lambda x: x[:0], "no array"),
        (jnp.log, jnp.log, "NaN"),
    ],
)
def test_what_cannot_be_compared_is_named(golden, port, doubt):
    assert doubt in jaxops.diverge(golden, port)(X).unjudged[0]


def test_matching_grows_with_the_depth_alone(monkeypatch):
    compared = []

    def absolute(x):
        compared.append(np.size(x))
        return np.abs(x)

    def work(depth):
        arrays = list(RNG.normal(size=(depth, 61)))
        matcher = matching.Matcher(arrays, None)
        compared.clear()
        for i, x in enumerate(arrays):
            matcher.offer(i, x * 1.001)
        assert [each[0].orders for each in matcher.candidates()] == [[i] for i in range(depth)]
        return sum(compared)

    monkeypatch.setattr(matching, "_BAND", 16)
    monkeypatch.setattr(matching, "abs", absolute, raising=False)
    assert work(400) < 2.3 * work(200)


def test_a_long_program_of_near_repeats_agrees_with_itself():
    def f(x):
        for i in range(300):
            with jax.named_scope(f"line.{i}"):
                x = jnp.sin(x) * 1.01 + (i % 7) * 0.01
        return x

    report = jaxops.diverge(f, f)(X)
    assert (report.first, len(report.rows), max(row.error for row in report.rows)) == (None, 300, 0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_few_wrong_elements_are_found_and_located(dtype):
    def layer(kept):
        return lambda x, w: jnp.where(kept, x @ w, 0)

    x, w = (RNG.normal(size=(2, 512, 512)) / 5).astype(jnp.dtype(dtype))
    kept = np.ones((512, 512), bool)
    golden = jaxops.record(layer(kept.copy()))(np.float32(x), np.float32(w))
    kept[40:48, 100:108] = False
    assert jaxops.diverge(golden, layer(kept))(x, w).first.where.endswith("[40:48, 100:108]")


def attention(scale=0.25, causal=True, empty_rows=1, dtype="float32"):
    def f(x, real):
        x, (q, k, v, out) = jnp.asarray(x, dtype), jnp.asarray(WEIGHTS, dtype)
        keys = x @ k
        allowed = real[:, None] & (np.tri(8, dtype=bool) | (not causal))
        scores = jnp.where(allowed, (x @ q) @ keys.mT * scale, -1e4)
        mixed = jax.nn.softmax(scores) @ (x @ v) * jnp.where(real[..., None], 1, empty_rows)
        return mixed @ out

    return f


BATCH, REAL = np.float32(RNG.normal(size=(2, 8, 32))), np.arange(8) >= np.array([[0], [3]])


def test_padded_rows_are_recognised_and_can_be_masked():
    report = jaxops.diverge(attention(), attention(empty_rows=0))(BATCH, REAL)
    assert str(report).startswith("Only the padded rows differ, where args[1] is False")
    masked = jaxops.diverge(attention(), attention(empty_rows=0), mask=REAL)(BATCH, REAL)
    assert (masked.first, masked.unjudged) == (None, [])
    wrong = attention(scale=0.26, empty_rows=0)
    assert jaxops.diverge(attention(), wrong, mask=REAL)(BATCH, REAL).first
    assert not jaxops.diverge(attention(), wrong)(BATCH, REAL).padding


@pytest.mark.parametrize("mask", [np.ones((3, 5)), np.zeros((2, 8)), np.full((2, 8), -1e9)])
def test_a_mask_that_does_not_fit_is_refused(mask):
    with pytest.raises(ValueError, match="mask"):
        jaxops.diverge(attention(), attention(), mask=mask)(BATCH, REAL)


def test_a_half_precision_fault_of_three_times_the_noise_is_found():
    def error(port):
        want = attention()(BATCH, REAL)
        return np.linalg.norm(np.float32(port(BATCH, REAL)) - want) / np.linalg.norm(want)

    sound, wrong = attention(dtype="bfloat16"), attention(scale=0.26, dtype="bfloat16")
    assert 3 < error(wrong) / error(sound) < 4
    assert jaxops.diverge(attention(), sound)(BATCH, REAL).first is None
    assert jaxops.diverge(attention(), wrong)(BATCH, REAL).first


@pytest.mark.parametrize("loop", [jax.lax.map, lambda f, x: jnp.stack([f(each) for each in x])])
def test_a_port_may_loop_over_the_batch(loop):
    def port(weights):
        return lambda x: loop(network(weights), x)

    report = jaxops.diverge(network(), port(WEIGHTS))(BATCH)
    assert (report.first, report.unmatched) == (None, [])
    wrong = port([w.T if i == 2 else w for i, w in enumerate(WEIGHTS)])
    assert jaxops.diverge(network(), wrong)(BATCH).first.name == "block.2.linear"


@pytest.mark.parametrize("dtype", DTYPES)
def test_recordings_are_saved_whole_and_compared(golden, dtype, tmp_path):
    paths = tmp_path / "golden.safetensors", tmp_path / "port.safetensors"
    port = jaxops.record(network([*WEIGHTS[:3], WEIGHTS[0]], dtype))(X)
    golden.save(paths[0]), port.save(paths[1])
    loaded = jaxops.Recording.load(paths[1])
    assert loaded.layers == port.layers
    for got, want in zip(loaded.arrays, port.arrays, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    assert jaxops.diverge(*paths)().first.name == "block.3.linear"


def test_float8_is_saved_too(tmp_path):
    jaxops.record(lambda x: x.astype(jnp.float8_e4m3fn))(X).save(tmp_path / "x")
    (x,) = jaxops.Recording.load(tmp_path / "x").arrays
    np.testing.assert_array_equal(x, X.astype(jnp.float8_e4m3fn), strict=True)


def test_the_stored_format_still_loads():
    path, x = ROOT / "tests/stored/recording-v1.safetensors", np.float32([1, 2, 3, 4])
    np.testing.assert_allclose(jaxops.Recording.load(path).arrays[-1], np.tanh(x), rtol=1e-6)
    assert jaxops.diverge(path, jnp.tanh)(x).first is None


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [(None, "did not write"), ({"jaxops": '{"format": 2}'}, "format is 2")],
)
def test_a_bad_file_is_refused(tmp_path, metadata, cause):
    save_file({"x": X}, tmp_path / "x.safetensors", metadata)
    with pytest.raises(ValueError, match=cause):
        jaxops.Recording.load(tmp_path / "x.safetensors")


def test_the_report_prints_and_plots(golden):
    report = jaxops.diverge(golden, network(approximate=True))(X)
    assert str(report).startswith("The port parts from the golden at block.0.act")
    assert f"| {report.first.code}" in str(report)
    assert "DIFFERS" in report._repr_html_()
    ax = report.plot(Figure().subplots())
    assert "block.0.act" in ax.get_legend_handles_labels()[1]
    ax.figure.draw_without_rendering()


def test_bad_input(golden):
    with pytest.raises(TypeError, match="`actual` is a ndarray"):
        jaxops.diverge(jnp.tanh, X)
    with pytest.raises(ValueError, match="golden_args"):
        jaxops.diverge(golden, jnp.tanh, golden_args=X)
    with pytest.raises(TypeError, match="has no values"):
        jaxops.record(jnp.tanh)(jax.ShapeDtypeStruct((3,), "float32"))


def test_a_cast_is_named_and_a_narrow_argument_is_not():
    def cast(x):
        return jnp.tanh(x.astype("bfloat16"))

    x = jnp.linspace(0, 1, 64)
    line = f"test_diverge.py:{cast.__code__.co_firstlineno + 1}"
    assert jaxops.diverge(jnp.tanh, cast)(x).narrowed_at.endswith(line)
    assert jaxops.diverge(jnp.tanh, jnp.tanh, golden_args=x)(x.astype("bfloat16")).narrowed_at == ""
