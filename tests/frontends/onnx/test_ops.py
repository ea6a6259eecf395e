"""Generated nodes against onnxruntime. `--hypothesis-profile=long` tries 50 times as many."""

import jax
import numpy as np
import pytest
from hypothesis import settings

import jaxops
from tests.frontends.onnx.nodes import GENERATORS, generate
from tests.frontends.onnx.support import assert_agree, onnxruntime_results, parse


def check(op, seed):
    model, inputs = generate(op, seed)
    function, is_jitted = jaxops.from_onnx(model), bool(seed % 2)
    with jax.enable_x64(is_jitted and any(x.dtype.itemsize == 8 for x in inputs)):
        found = (jax.jit(function) if is_jitted else function)(*inputs)
    assert_agree(found, onnxruntime_results(model, *inputs))


@pytest.mark.parametrize("op", GENERATORS)
def test_one_node(op):
    check(op, len(op))


@pytest.mark.long
@pytest.mark.parametrize("op", GENERATORS)
def test_more_nodes(op):
    for seed in range(settings().max_examples // 5):
        check(op, seed)


@pytest.mark.parametrize(("opset", "expected"), [(11, 1 / 6), (13, 1 / 2)])
def test_softmax_took_all_later_axes_before_opset_13(opset, expected):
    model = parse("g (float[1,2,3] x) => (float[1,2,3] y) { y = Softmax<axis=1>(x) }", opset)
    np.testing.assert_allclose(jaxops.from_onnx(model)(np.ones((1, 2, 3), "f")), expected, 1e-6)


def test_log_softmax_keeps_a_probability_near_one_and_its_gradient():
    f = jaxops.from_onnx(parse("g (float[n] x) => (float[n] y) { y = LogSoftmax(x) }"))
    np.testing.assert_allclose(f(np.float32([0, -20, -20]))[0], -np.log1p(2 * np.exp(-20)), 1e-6)
    x = np.array([1.0, 1.0, 0.0])  # with a tie
    expected = np.eye(3)[0] - np.exp(x) / np.exp(x).sum()
    np.testing.assert_allclose(jax.jit(jax.grad(lambda x: f(x)[0]))(x.astype("f")), expected, 1e-6)


def test_random_nodes_follow_the_seed():
    model = parse("""g (float[n] x) => (float[n] a, float[n] b, float[n] c) {
        a = RandomNormalLike<mean=3.0, scale=2.0>(x)
        b = RandomUniformLike<low=1.0, high=2.0>(x)
        c = RandomUniformLike<low=1.0, high=2.0>(x) }""")
    with pytest.raises(NotImplementedError, match=r"RandomNormalLike .* needs a `seed`"):
        jaxops.from_onnx(model)
    with pytest.raises(ValueError, match="seed must be an integer"):
        jaxops.from_onnx(model, seed=0.5)
    x = np.zeros(4000, np.float32)
    first, again, other = (np.array(jaxops.from_onnx(model, seed=s)(x)) for s in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first.mean(1), [3, 1.5, 1.5], 0.05)
    np.testing.assert_allclose(first.std(1), [2, 12**-0.5, 12**-0.5], 0.05)
    assert np.abs(np.corrcoef([*first, *other]) - np.eye(6)).max() < 0.1
