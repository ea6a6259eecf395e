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
    assert jaxops.diverge(masked(-1e9), masked(1e9))(X).first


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
    rows = []

    def absolute(x, absolute=np.abs):
        rows.append(np.size(x))
        return absolute(x)

    def work(depth):
        arrays = list(RNG.normal(size=(depth, 64)))
        matcher = matching.Matcher(arrays)
        rows.clear()
        for i, x in enumerate(arrays):
            matcher.offer(matching.Intermediate(x, i, "", "", "", "", 0))
        assert [match.found.order for match in matcher.matches()] == list(range(depth))
        return sum(rows)

    monkeypatch.setattr(np, "abs", absolute)
    assert work(1600) < 2.3 * work(800)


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
