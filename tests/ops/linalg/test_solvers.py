"""The unrolled solvers, on batches that are large enough to reach them."""

import functools
import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxops import linalg
from jaxops.kernels.linalg import elimination
from jaxops.kernels.linalg.entries import LARGEST, LARGEST_FACTORED, MANY, unrolled
from jaxops.opinfo.errors import quietly
from jaxops.opinfo.linalg import solvers as measures
from tests.support import compiled, fusions, mesh_of

COUNT = 4099  # enough for every kernel, and it leaves a vector loop a remainder
LOOPED = [6] if LARGEST_FACTORED > LARGEST else []
SIZES = pytest.mark.parametrize(
    ("n", "dtype"),
    [
        *((2, "float32"), (3, "float64"), (4, "float32")),
        *((n, "float32") for n in LOOPED),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in ((2, "float64"), (3, "float32"), (4, "float64"))
        ),
    ],
)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def with_condition(n, condition, seed):
    return np.linalg.qr(normal(COUNT, n, n, seed=seed)).Q * np.geomspace(1, 1 / condition, n)


def hard_cases(n, dtype):
    """Pairs of a general batch and a positive definite one."""
    info, a = np.finfo(dtype), normal(COUNT, n, n)
    definite = a @ a.mT + np.eye(n)
    yield a, definite
    for condition in (info.eps**-0.5, 0.02 / info.eps):
        root = with_condition(n, condition**0.5, 1)
        yield with_condition(n, condition, 1) @ with_condition(n, 1, 2), root @ root.mT
    for scale in (float(info.max) ** 0.75, float(info.tiny) ** 0.75):
        yield a * scale, definite * scale
    rows, columns = 2.0 ** np.random.default_rng(1).integers(-20, 20, (2, COUNT, n, 1))
    yield rows * a * columns.mT, rows * definite * rows.mT
    orders = np.resize(list(itertools.permutations(range(n))), (COUNT, n))
    yield np.eye(n)[orders] + 1e-12 * a, np.eye(n) + 0 * a


def lapack_calls(program):
    """Those that always run. A doubtful matrix goes to LAPACK in a branch or a loop."""
    return re.findall(r"lapack_\w+|blas_\w+", program.as_text().partition("\nENTRY")[2])


def every_op(a, definite, b):
    return {
        "solve": linalg.solve(a, b),
        "solve_triangular": linalg.solve_triangular(a, b),
        "inv": linalg.inv(a),
        "cholesky": linalg.cholesky(definite),
        "det": linalg.det(a),
        **linalg.slogdet(a)._asdict(),
    }


@functools.cache
def program(n, dtype):
    square, columns = np.ones((COUNT, n, n), dtype), np.ones((COUNT, n, 2), dtype)
    return compiled(every_op, square, square, columns)


def results(a, definite):
    b = normal(*a.shape[:-1], 2, seed=3).astype(a.dtype)
    return b, jax.device_get(program(a.shape[-1], a.dtype.name)(a, definite, b))


@SIZES
def test_ill_conditioned_and_badly_scaled_matrices(n, dtype, x64):
    assert not lapack_calls(program(n, dtype))
    info = np.finfo(dtype)
    for i, (a, definite) in enumerate(hard_cases(n, dtype)):
        a, definite = a.astype(dtype), definite.astype(dtype)
        b, found = results(a, definite)
        sign, log = np.linalg.slogdet(a.astype(float))
        with quietly():
            in_range = abs(log) < 0.98 * np.log(info.max)
            representable = np.isfinite(np.linalg.solve(np.triu(a).astype(float), b).astype(dtype))
            errors = {
                "solve": measures.system_error(found["solve"], a, b),
                "solve_triangular": measures.system_error(found["solve_triangular"], np.triu(a), b)[
                    representable.all((1, 2))
                ],
                "inv": measures.inverse_error(found["inv"], a),
                "cholesky": measures.cholesky_error(found["cholesky"], definite),
                "det": measures.det_error(found["det"], a)[in_range],
                "slogdet": measures.log_error(found["logabsdet"], a),
            }
        for name, error in errors.items():
            assert error.max(initial=0) <= measures.BOUNDS[dtype] * info.eps, (name, i)
        np.testing.assert_array_equal(found["sign"], sign)


@SIZES
def test_a_matrix_that_fails_spoils_only_its_own_result(n, dtype, x64):
    a, definite = (x.astype(dtype) for x in next(hard_cases(n, dtype)))
    _, healthy = results(a, definite)
    a[0], a[1, :, 0], a[2], a[3, -1], a[4, -1, 0] = 0, 0, 1, 0, np.nan
    definite[0], definite[1, -1, -1], definite[2], definite[3, 0, 0] = 0, -1, 1, -1
    definite[4, -1, 0] = np.nan
    _, found = results(a, definite)
    for name, result in found.items():
        np.testing.assert_array_equal(result[5:], healthy[name][5:])
    for name in ("solve", "inv"):
        assert not np.isfinite(found[name][:5]).all((1, 2)).any()
    for name, singular in (("det", 0), ("sign", 0), ("logabsdet", -np.inf)):
        np.testing.assert_array_equal(found[name][:5], [singular] * 4 + [np.nan])
    np.testing.assert_array_equal(found["cholesky"][:4], np.tril(np.full((4, n, n), np.nan)))
    # Some builds of LAPACK fail at a NaN, and others let it spread.
    np.testing.assert_array_equal(found["cholesky"][4], jnp.linalg.cholesky(definite[4]))


@SIZES
def test_every_matrix_that_lapack_finds_singular_is_found(n, dtype, x64):
    rng = np.random.default_rng(0)
    a = rng.integers(-9, 10, (COUNT, n, n - 1)) @ rng.integers(-3, 4, (COUNT, n - 1, n))
    a, definite = a.astype(dtype), (a @ a.mT).astype(dtype)
    _, found = results(a, definite)
    singular = (np.diagonal(jax.lax.linalg.lu(a)[0], 0, 1, 2) == 0).any(1)
    for name in ("solve", "inv"):
        assert not np.isfinite(found[name][singular]).all((1, 2)).any()
    for name, value in (("det", 0), ("sign", 0), ("logabsdet", -np.inf)):
        np.testing.assert_array_equal(found[name][singular], value)
    assert np.isnan(found["cholesky"][np.isnan(jnp.linalg.cholesky(definite))]).all()


@pytest.mark.parametrize(("dtype", "huge"), [("float32", 2.0**100), ("float64", 2.0**1000)])
def test_a_determinant_overflows_only_if_it_must(dtype, huge, x64):
    diagonals = [[huge, huge, 1 / huge, -3 / huge], [1 / huge, 1 / huge, huge, huge], [huge] * 4]
    assert linalg.det(np.array([*map(np.diag, diagonals)], dtype)).tolist() == [-3, 1, np.inf]
    sign, log = linalg.slogdet(np.array([[0, huge], [huge, huge]], dtype))
    assert (sign, log) == (-1, pytest.approx(2 * np.log(huge)))


def test_each_option_of_a_triangular_system():
    a, b = normal(COUNT, 2, 2) / 4 + np.eye(2), normal(2, seed=1)
    options = list(itertools.product("NTC", (False, True), (False, True)))[2:10]
    found = jax.jit(lambda a: [linalg.solve_triangular(a, b, *each) for each in options])(a)
    for each, x in zip(options, found, strict=True):
        expected = [scipy.linalg.solve_triangular(m, b, *each) for m in a[-9:]]
        np.testing.assert_allclose(x[-9:], expected, 1e-5, 1e-6)


def test_cholesky_reads_the_lower_triangle_or_the_mean():
    a = np.tile([[4.0, 6], [2, 5]], (COUNT, 1, 1))
    assert linalg.cholesky(a)[0].tolist() == [[2, 0], [2, 1]]
    assert linalg.cholesky(a, upper=True, symmetrize_input=False)[0].tolist() == [[2, 1], [0, 2]]


def test_the_batch_may_come_from_vmap_and_from_broadcasting():
    a, b = normal(8, MANY // 8, 2, 2) / 4 + np.eye(2), normal(3, 2, 8, seed=1)
    mapped = jax.vmap(jax.vmap(linalg.solve, (0, 1)), (None, 0))
    run = compiled(mapped, a, b)
    assert not lapack_calls(run)
    expected = np.linalg.solve(a, b.mT[:, :, None, :, None])[..., 0]
    np.testing.assert_allclose(run(a, b), expected, 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("a", "b"), [((2, 2), (2,)), ((2, 2), (MANY, 2, 1)), ((MANY, 17, 17), (17,))]
)
def test_other_sizes_are_left_to_lapack(a, b):
    assert lapack_calls(compiled(linalg.solve, np.ones(a), np.ones(b)))


def test_a_kernel_is_one_loop_whatever_surrounds_it():
    """Each further fusion would store a term once for every entry of the result."""
    a = np.ones((MANY, 3, 3), np.float32)
    solve = unrolled(elimination.solve)
    assert fusions(compiled(unrolled(elimination.inverse), a)) <= 1
    assert fusions(compiled(lambda a: solve(a, a[..., :1]) + solve(a, a[..., 1:2]), a)) <= 5


DIFFERENTIATED = {
    "solve": (lambda m, a, b: m.solve(a, b), jnp.linalg),
    "solve by one vector": (lambda m, a, b: m.solve(a, b[0, :, 0]), jnp.linalg),
    "solve_triangular": (
        lambda m, a, b: m.solve_triangular(a, b, "T", True, True),
        jax.scipy.linalg,
    ),
    "inv": (lambda m, a, _: m.inv(a), jnp.linalg),
    "cholesky": (lambda m, a, _: m.cholesky(a), jnp.linalg),
    "det": (lambda m, a, _: m.det(a), jnp.linalg),
    "slogdet": (lambda m, a, _: jnp.multiply(*m.slogdet(a)), jnp.linalg),
}


@pytest.mark.parametrize("name", DIFFERENTIATED)
@pytest.mark.parametrize("n", [2, *(pytest.param(n, marks=pytest.mark.long) for n in (4, *LOOPED))])
def test_gradients_are_those_of_jax(name, n, x64):
    use, theirs = DIFFERENTIATED[name]
    xs = normal(COUNT, n, n) / 8 + np.eye(n), normal(COUNT, n, 2, seed=1)

    def gradient(module):
        return jax.grad(lambda *xs: jnp.sin(use(module, *xs)).sum(), (0, 1))

    run = compiled(gradient(linalg), *xs)
    assert bool(lapack_calls(run)) == (name == "det" and n > LARGEST)
    for found, expected in zip(run(*xs), jax.jit(gradient(theirs))(*xs), strict=True):
        np.testing.assert_allclose(found, expected, 1e-11, 1e-13)


def test_cholesky_has_no_gradient_by_the_triangle_that_it_does_not_read():
    def corner(a):
        return linalg.cholesky(a, symmetrize_input=False)[1, 0]  # a[1, 0] / sqrt(a[0, 0])

    assert jax.grad(corner)(jnp.array([[4.0, 7], [2, 5]])).tolist() == [[-0.125, 0], [0.5, 0]]


@pytest.mark.parametrize("count", [1, MANY])
def test_the_gradient_of_a_singular_determinant_is_its_cofactors(count):
    a = np.tile(np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 7]]), (count, 1, 1))
    found = jax.jit(jax.vmap(jax.grad(linalg.det)))(a)
    np.testing.assert_allclose(found[0], [[1, 0, 0], [3, 0, 0], [-2, 0, 0]], 1e-5)


@pytest.mark.long
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_a_sharded_batch_gathers_nothing(axis_type):
    mesh, a = mesh_of(axis_type), np.float32(normal(2, MANY, 2, 2) / 8 + np.eye(2))
    sharded = jax.device_put(a, NamedSharding(mesh, P("x")))
    with jax.set_mesh(mesh):
        run = compiled(linalg.inv, sharded)
        np.testing.assert_allclose(run(sharded), np.linalg.inv(a), 1e-5, 1e-6)
    assert "all-gather" not in run.as_text()
    assert not lapack_calls(run)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.inv(np.ones((2, 3))), r"linalg.inv: `a` has shape \(2, 3\)"),
        (lambda: linalg.solve(np.ones((5, 2, 2)), np.ones((5, 2))), r"pass `b\[..., None\]`"),
        (lambda: linalg.solve(np.eye(2), 1.0), r"`b` \(\)"),
        (lambda: linalg.solve(np.ones((5, 2, 2)), np.ones((4, 2, 1))), "do not broadcast"),
        (lambda: linalg.solve_triangular(np.eye(2), np.ones(2), "H"), "trans is 'H'"),
        (lambda: linalg.slogdet(np.eye(2), method="svd"), "method is 'svd'"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
