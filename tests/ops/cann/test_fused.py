"""What the samples of CANN's fused, reducing and packing operators do not show."""

from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from jaxops import cann
from jaxops.opinfo.errors import ulps
from tests.support import assert_identical

X = np.float32([[1, 2, 4], [8, 16, 32]])
V = np.float32([1, 2, 3])
INTS = np.int32([0, 1, 1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_a_fused_product_keeps_what_cancellation_uncovers(dtype):
    x, y = np.random.default_rng(0).uniform(1, 2, (2, 200)).astype(jnp.dtype(dtype))
    pairs = zip(x.tolist(), y.tolist(), (x * y).tolist(), strict=True)
    errors = [float(Fraction(a) * Fraction(b) - Fraction(p)) for a, b, p in pairs]
    assert_identical(cann.fused_mul_add(x, y, -(x * y)), np.array(errors).astype(x.dtype))


def test_a_python_scalar_is_not_rounded_to_a_half_type():
    x, zero = np.float16([60000]), np.float16([0])
    exact = np.array([60000 * 1e-8])  # 1e-8 is 0 in float16
    for result in (
        cann.axpy(zero, x, 1e-8),
        cann.fused_mul_add(1e-8, x, zero),
        cann.power(x, 1, 1e-8),
    ):
        assert result.dtype == np.float16
        assert ulps(np.asarray(result), exact) < 0.501
    assert cann.fused_mul_add(1.0, 2, 3).weak_type


def test_a_python_integer_stands_beside_floats():
    assert_identical(cann.scale(X, 2), 2 * X)
    with pytest.raises(TypeError, match="cannot take int operands"):
        cann.scale(1, 2)


def test_an_infinite_operand_leaves_the_other_derivatives_alone():
    _, tangent = jax.jvp(lambda z: cann.fused_mul_add(np.inf, 2.0, z), (1.0,), (1.0,))
    assert tangent == 1


def test_sums_of_products_transpose():
    (found,) = jax.linear_transpose(lambda x: cann.add_n([x, cann.axpy(x, x, 2.0)]), V)(V)
    assert found.tolist() == (4 * V).tolist()


@pytest.mark.parametrize(
    ("shape", "keywords", "aligned"),
    [
        ((3,), {}, (1, 3, 1)),
        ((2, 3), {"axis": 0, "num_axes": 2}, (2, 3, 1)),
        ((3, 4), {"axis": -2, "num_axes": -1}, (1, 3, 4)),
        ((2, 3), {"axis": -3, "num_axes": 0, "scale_from_blob": False}, (2, 3, 1)),
        ((1,), {"num_axes": 0}, ()),
    ],
)
def test_scale_lies_along_its_axes(shape, keywords, aligned):
    x, s = (np.arange(1, np.prod(s) + 1, dtype="f4").reshape(s) for s in ((2, 3, 4), shape))
    assert_identical(cann.scale(x, s, -s, **keywords), (x - 1) * s.reshape(aligned))


def test_addr_ignores_its_matrix_beside_a_zero_beta_and_keeps_bools():
    assert_identical(cann.addr(np.full((3, 3), np.nan, "f4"), V, V, beta=0), np.outer(V, V))
    assert jax.grad(lambda beta: cann.addr(V, V, V, beta).sum())(0.0) == 3 * V.sum()
    truths = np.array([True, False])
    assert_identical(
        cann.addr(np.eye(2, dtype=bool), truths, ~truths), np.triu(np.ones((2, 2), bool))
    )


def test_truncate_div():
    assert cann.truncate_div(np.float32([1, -1, -0.01]), 0.1).tolist() == [10, -10, 0]
    assert cann.truncate_div(np.int8([-128, -7, 7]), np.int8([-1, 2, -2])).tolist() == [
        -128,
        -3,
        -3,
    ]
    assert cann.truncate_div(np.uint32(2**32 - 2), np.int32(-4)) == -(2**30 - 1)


def test_an_impossible_outcome_adds_nothing_to_the_divergence():
    q, p = np.float32([[4, 3, 1], [2, 2, 4]]) / 8, np.float32([[0.75, 0.25, 0], [0, 0, 1]])
    loss, (by_x, by_target) = jax.value_and_grad(cann.kl_div_v2, (0, 1))(np.log(q), p, "batchmean")
    assert loss == pytest.approx(scipy.special.rel_entr(p, q).sum() / 2)
    np.testing.assert_allclose(by_x, -p / 2, rtol=1e-6)
    assert np.isfinite(by_target).all()


def test_gradients_at_corners_are_finite():
    assert jax.grad(cann.clip_by_norm_no_div_sum)(0.0, 0.0, 0.0, 1.0) == 0
    assert jax.grad(cann.reduce_std_with_mean)(np.ones(3, "f4"), 1.0).tolist() == [0, 0, 0]
    tied = jax.grad(lambda x: cann.arg_max_with_value(x, 0)[1])(np.float32([1, 3, 3]))
    assert tied.tolist() == [0, 1, 0]


def test_reductions_survive_large_and_small_terms():
    big = np.float32([3e38, -3e38])
    assert cann.reduce_std_with_mean(big, big[1], unbiased=False, correction=5) == np.inf
    assert cann.reduce_std_with_mean(big, 0.0, unbiased=False) == big[0]
    assert cann.reduce_log_sum(abs(big), []) == pytest.approx(np.log(6e38))
    assert np.isnan(cann.reduce_log_sum(-V, 0))
    assert cann.square_sum_v1(np.full(4096, 2.0**-14, "f2"), 0) == 2.0**-16
    assert cann.fused_mul_addn_l2loss(np.float16([300]), np.float16([0]), 1)[1] == np.float16(45000)


def test_lists_of_axes():
    assert cann.square_sum_v1(X, []) == (X**2).sum()
    assert_identical(cann.square_sum_v1(X, [], noop_with_empty_axes=True), X**2)
    assert_identical(cann.square_sum_v1(X, np.array([1, -1]), True), (X**2).sum(1, keepdims=True))


def test_logdet_of_singular_negative_and_complex_matrices():
    matrices = np.float32([[[1, 2], [2, 4]], [[0, 1], [1, 0]], [[1, 0], [0, 1]]])
    assert_identical(cann.logdet(matrices), np.float32([-np.inf, np.nan, 0]))
    assert cann.logdet(np.complex64([[2j]])) == pytest.approx(np.log(2j))


def test_masked_select_without_a_size_and_with_one():
    assert_identical(cann.masked_select_v3(X, np.array([True, False, True])), X[:, ::2].ravel())
    assert cann.masked_select_v3(X, X > 3, size=2).tolist() == [4, 8]
    assert cann.masked_select_v3(X[:0], True, size=2, fill_value=7).tolist() == [7, 7]
    gradient = jax.grad(lambda x: cann.masked_select_v3(x, x > 3, size=6).sum())(X)
    assert_identical(gradient, np.float32(X > 3))


def test_histogram_edges_and_large_integers():
    x = np.float16([-np.inf, 0, 1, 1.999, 2, 3, np.inf, np.nan])
    assert cann.histogram_fixed_width(x, [0, 3], np.int32([3])).tolist() == [1, 2, 2]
    near = np.int32([2**30, 2**30 + 1, 2**30 + 1])
    traced = jax.jit(lambda ends: cann.histogram_fixed_width(near, ends, 2))
    assert traced(np.int32([2**30, 2**30 + 2])).tolist() == [1, 2]


def test_bincounts_with_weights():
    values, weights = np.int8([2, 2, 3, 0, 127]), np.float16([2048, 1, 5, 7, 9])
    expected = np.float16([[0, 0, 2048], [0, 0, 0], [7, 0, 0]])
    rows = np.int32([[0, 0], [0, 1], [0, 2], [2, 0], [2, 1]])

    def ragged(weights, splits=(0, 3, 3, 5)):
        return cann.ragged_bin_count(splits, values, 3, weights)

    assert_identical(jax.jit(ragged)(weights, np.int32([0, 3, 3, 5])), expected)
    assert_identical(cann.sparse_bincount(rows, values, [3, 3], 3, weights), expected)
    assert jax.grad(lambda w: ragged(w).sum())(weights).tolist() == [1, 1, 0, 1, 0]
    assert_identical(ragged(weights[:0]), np.float16([[0, 0, 2], [0, 0, 0], [1, 0, 0]]))
    assert cann.sparse_bincount(rows[:, :1], values, [5], 200)[127] == 1


def test_grouped_sums_are_the_gradient_of_grouped_biases():
    sizes, grad = np.int32([2, 0, 3]), np.arange(10, dtype="f4").reshape(5, 2)
    (expected,) = jax.vjp(lambda bias: jnp.repeat(bias, sizes, 0), np.zeros((3, 2), "f4"))[1](grad)
    assert_identical(
        jax.jit(cann.grouped_bias_add_grad, static_argnums=2)(grad, sizes, 1), expected
    )


def test_unpacking_reverses_each_eight_and_their_signs():
    x = np.random.default_rng(0).normal(size=32).astype("f4")
    back = cann.sign_bits_unpack(cann.sign_bits_pack(x, 2).ravel(), 4, "float32")
    assert_identical(back, -np.sign(x).reshape(4, 8)[:, ::-1])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("add_n", (X,), "must be a list"),
        ("add_n", ([],), "one or more"),
        ("add_n", ([X, X.T],), "do not broadcast"),
        ("eltwise", ([X], 3), "mode is 3"),
        ("eltwise", ([X, X], 1, [1.0]), "has 1 weights"),
        ("mul_addn", ([X, X], [X]), "2 and 1 arrays"),
        ("fused_mul_add_n", (X, X, V), "Give one element"),
        ("masked_scale", (X, X * 1j, 2), "`mask` is of complex64"),
        ("masked_fill", (X, X, 0), "`mask` is of float32"),
        ("masked_fill", (np.int8(1), True, 300), "int8 does not hold 300"),
        ("scale", (X, V, None, 0), "Set `axis` and `num_axes`"),
        ("power", (X, V), "Give one number"),
        ("addr", (X, V, V), r"broadcasts to \(3, 3\)"),
        ("logdet", (X,), "square"),
        ("kl_div_v2", (X, X, "avg"), "reduction is 'avg'"),
        ("reduce_std_with_mean", (X, V, 0), "keepdims=True"),
        ("square_sum_v1", (X, [2]), "axis 2 is out of bounds"),
        ("arg_max_with_value", (np.ones(200), 0, False, "int8"), "holds 199"),
        ("sort_with_index", (X, INTS), "Give that of `x`"),
        ("histogram_fixed_width", (X, [1, 1], 4), "a rising"),
        ("histogram_fixed_width", (X, [0, 1], 0), "nbins is 0"),
        ("ragged_bin_count", (np.int32([1, 3]), INTS, 2), "Start it with 0"),
        ("ragged_bin_count", (np.int32([0, 2]), INTS, 2), "up to 3"),
        ("sparse_bincount", (INTS[:, None], INTS, [2, 2], 2), r"Give \(3, 2\)"),
        ("grouped_bias_add_grad", (X, np.int32([2, 1, 2])), "never fall"),
        ("compare_and_bit_pack", (X, 0), "multiple of 8"),
        ("sign_bits_pack", (V, 2), "size is 2"),
        ("sign_bits_unpack", (INTS, 1, "float32"), "to uint8"),
    ],
)
def test_bad_input_names_the_op_and_the_cause(name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=f"^cann.{name}: .*{message}"):
        getattr(cann, name)(*arguments)


def test_what_decides_a_shape_cannot_be_traced():
    with pytest.raises(ValueError, match="Give `size`"):
        jax.jit(cann.masked_select_v3)(X, X > 1)
    with pytest.raises(ValueError, match="axis is traced"):
        jax.jit(cann.square_sum_v1)(X, 0)
