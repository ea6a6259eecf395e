"""What `from_onnx` returns: its arguments, its weights, and JAX's transformations of it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
from tests.frontends.onnx.support import assert_agree, onnxruntime_results, parse

# An embedding, a mask, and a reshape to a shape that is computed, as exporters write them.
MODEL = parse("""g (int64[b,n] ids, float[b,n] mask) => (float[b,m] y)
    <float[3,2] table = {1, 2, -3, 4, 5, -6}, int64[1] last = {-1}, int64[1] two = {2}> {
    rows = Gather(table, ids)
    weights = Unsqueeze(mask, last)
    masked = Mul(rows, weights)
    batch = Shape<end=1>(ids)
    length = Shape<start=1>(ids)
    width = Mul(length, two)
    shape = Concat<axis=0>(batch, width)
    flat = Reshape(masked, shape)
    y = Sin(flat) }""")
IDS, MASK = np.array([[0, 2, -2], [1, 1, 0]]), np.float32([[1, 0.5, 2], [1, 0, 1]])
TABLE = np.float32([[1, 2], [-3, 4], [5, -6]])


@pytest.fixture(scope="module")
def f():
    return jaxops.from_onnx(MODEL)


def test_inputs_go_in_order_or_by_name(f):
    expected = onnxruntime_results(MODEL, IDS, MASK)
    assert (f.input_names, f.output_names) == (("ids", "mask"), ("y",))
    assert_agree(f(IDS, MASK), expected)
    assert_agree(f(mask=MASK.tolist(), ids=IDS.tolist()), expected)
    assert_agree(f(jnp.asarray(IDS), mask=jnp.asarray(MASK)), expected)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("transform", [jax.jit, jaxops.accelerate])
def test_dynamic_axes_when_compiled(f, transform, x64):
    with jax.enable_x64(x64):
        for inputs in ((IDS, MASK), (IDS[:1, :2], MASK[:1, :2])):
            assert_agree(transform(f)(*inputs), onnxruntime_results(MODEL, *inputs))


def test_vmap_of_jit(f):
    found = jax.vmap(jax.jit(f))(IDS[:, None], MASK[:, None])
    assert_agree(found[:, 0], onnxruntime_results(MODEL, IDS, MASK))


@pytest.mark.parametrize("outside", [lambda g: g, jax.jit])
def test_the_weights_are_a_pytree(f, outside):
    expected, weights = np.zeros_like(TABLE), MASK[..., None]
    np.add.at(expected, IDS, np.cos(TABLE[IDS] * weights) * weights)
    gradient = outside(jax.grad(lambda f, ids: f(ids, MASK).sum()))(f, IDS)
    assert list(gradient.weights) == ["table"]
    assert_agree(gradient.weights["table"], expected)
    doubled = jax.tree.map(lambda w: 2 * w, f)
    assert_agree(doubled(IDS, MASK), onnxruntime_results(MODEL, IDS, 2 * MASK))


def test_it_uses_our_ops(f):
    x = np.float32([[1e22, 0.5, 2], [1, 0, 1]])
    expected = jaxops.sin(TABLE[IDS] * x[..., None]).reshape(2, 6)
    np.testing.assert_array_equal(f(IDS, x), expected)
    ours = {str(eqn.primitive) for eqn in jax.make_jaxpr(jaxops.sin)(x).eqns}
    assert all(name in str(jax.make_jaxpr(f)(IDS, x)) for name in ours)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("transform", [lambda f: f, jax.jit, jaxops.accelerate])
def test_int64_stays_whole(transform, x64):
    model = parse("""g (int64[n] x) => (int64[n] y, int64 z) <int64 k = {1099511627777}> {
        product = Mul(x, k)
        y = Sub(product, x)
        z = ReduceMax<keepdims=0>(product) }""")
    x = np.array([3, -70000, 5])
    with jax.enable_x64(x64):
        assert_agree(transform(jaxops.from_onnx(model))(x), onnxruntime_results(model, x))


@pytest.mark.parametrize("wide", [7, 11], ids=["int64", "float64"])
def test_a_transformation_outside_jit_keeps_64_bits(wide):
    model = parse(f"""g (float[2,2] x) => (float[2,2] y) {{
        a = Cast<to={wide}>(x)
        squares = Mul(a, a)
        product = MatMul(squares, a)
        more = Add(product, a)
        difference = Sub(more, product)
        large = Div(product, squares)
        total = Add(difference, large)
        y = Cast<to=1>(total) }}""")
    x = np.float32([[70001, 3], [90001, 80001]])
    found = jax.vmap(jax.jit(jaxops.from_onnx(model)))(x[None])
    assert_agree(found[0], onnxruntime_results(model, x))


def test_a_float_that_decides_a_shape_is_no_weight():
    f = jaxops.from_onnx(
        parse('g (float[2] x) => (float[4] y) <float[1] s = {2}> { y = Resize(x, "", s) }')
    )
    assert not f.weights
    assert jax.jit(lambda f, x: f(x))(f, np.float32([1, 2])).tolist() == [1, 1, 2, 2]


def test_a_shape_that_depends_on_data_needs_an_eager_call():
    f = jaxops.from_onnx(parse("g (float[n] x) => (int64[1,m] y) { [find] y = NonZero(x) }"))
    assert f([0.0, 2.0, 3.0]).tolist() == [[1, 2]]
    with pytest.raises(TypeError, match=r"NonZero node 'find'.* eagerly"):
        jax.jit(f)(np.float32([0, 2, 3]))


def test_an_index_out_of_range(f):
    with pytest.raises(IndexError, match=r"Gather node .* index 3 is out of range"):
        f(IDS + 1, MASK)
    assert np.isnan(jax.jit(f)(IDS + 1, MASK)).sum() == 2


@pytest.mark.parametrize(
    ("args", "kwargs", "error", "message"),
    [
        ((IDS,), {}, TypeError, "is missing 'mask'"),
        ((IDS, MASK, MASK), {}, TypeError, "got 3 arguments"),
        ((IDS, MASK), {"ids": IDS}, TypeError, "got 'ids' twice"),
        ((IDS, MASK), {"masks": MASK}, TypeError, "has no input 'masks'"),
        (({"ids": IDS, "mask": MASK},), {}, TypeError, r"pass a dictionary as `\*\*inputs`"),
        ((MASK, MASK), {}, TypeError, "'ids' must be int64, not float32"),
        ((IDS, "mask"), {}, TypeError, "'mask' must be an array of numbers, not a str"),
        ((IDS, None), {}, TypeError, "'mask' must be an array of numbers"),
        ((IDS[0], MASK), {}, ValueError, r"'ids' must have the shape \[b, n\], not \[3\]"),
        ((IDS, MASK[:, :2]), {}, (TypeError, ValueError), "the Mul node that gives 'masked'"),
    ],
)
def test_wrong_arguments(f, args, kwargs, error, message):
    with pytest.raises(error, match=message):
        f(*args, **kwargs)


def test_a_row_of_attention_that_is_all_masked_has_no_gradient():
    text = """g (float[2, 2] x, float[2, 2] mask) => (float[2, 2] y) <float zero = {0}> {
        s = Add(x, mask)  p = Softmax(s)  masked = IsNaN(p)  y = Where(masked, zero, p) }"""
    function, mask = jaxops.from_onnx(parse(text)), np.float32([[0, 0], [-np.inf, -np.inf]])
    gradient = jax.grad(lambda x: function(x, mask)[:, 0].sum())(np.zeros((2, 2), np.float32))
    assert gradient.tolist() == [[0.25, -0.25], [0, 0]]


def test_a_norm_has_a_gradient_at_zero():
    function = jaxops.from_onnx(parse("g (float[2] x) => (float[1] y) { y = ReduceL2(x) }"))
    assert jax.grad(lambda x: function(x)[0])(np.zeros(2, np.float32)).tolist() == [0, 0]
