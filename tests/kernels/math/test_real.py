"""Real kernels where they are hardest pressed."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpmath import mp

import jaxops
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import ulps
from tests.support import (
    assert_identical,
    assert_right,
    compiled,
    each_op,
    every_value,
    fusions,
    run_as_on,
)


def beside_the_axes(dtype):
    """For each exponent, the floats nearest to a multiple of pi/2, by continued fractions."""
    info, found = np.finfo(dtype), []
    with mp.workprec(1400):
        for exponent in range(-int(info.nmant), int(info.maxexp - info.nmant)):
            rest, (before, denominator) = mp.frac(mp.ldexp(2 / mp.pi, exponent)), (0, 1)
            while denominator < 2 ** int(info.nmant + 1):
                best, integer, rest = denominator, int(1 / rest), mp.frac(1 / rest)
                before, denominator = denominator, integer * denominator + before
            found.append(np.ldexp(dtype(best), exponent))
    return np.array(found, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_hardest_reductions(dtype):
    hard = beside_the_axes(dtype)
    for name in ("sin", "cos", "tan"):
        assert_right(INFOS[name], np.append(hard, -np.nextafter(hard, 0)))
        assert_right(INFOS[name], hard[hard < 2**20])  # the quick path


@each_op(lambda op: op.hard_inputs)
def test_beside_the_hard_inputs(op):
    for dtype in (np.float32, np.float64):
        steps = np.array([0, 1, 2, 1e3, 1e6]) * np.finfo(dtype).eps
        x = np.outer(op.hard_inputs, np.append(1 - steps, 1 + steps)).astype(dtype)
        assert_right(op, np.append(x, -x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pow_where_the_logarithm_is_magnified_most(dtype):
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0.69, 1.43, 300), 1 + rng.uniform(1e-6, 1e-5, 100)).astype(dtype)
    reach = np.log(float(np.finfo(dtype).max)) * rng.uniform(0.9, 1.06, x.size)
    y = (rng.choice([-1, 1], x.size) * reach / np.log(x)).astype(dtype)
    assert_right(INFOS["pow"], x, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_cases_are_exact(dtype, x64):
    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_identical(jaxops.log2(np.ldexp(dtype(1), twos)), twos.astype(dtype))
    assert_identical(jaxops.exp2(twos.astype(dtype)), np.ldexp(dtype(1), twos))
    assert_identical(
        jaxops.cbrt(np.arange(-255, 256, dtype=dtype) ** 3), np.arange(-255, 256, dtype=dtype)
    )
    tens = np.arange(11 if dtype == np.float32 else 23)
    assert_identical(jaxops.log10(dtype([10 ** int(n) for n in tens])), tens.astype(dtype))
    integers = dtype([*range(-20, 0), *range(1, 20), 2.0**40, info.max])
    assert_identical(jaxops.sinc(integers), np.zeros_like(integers))

    limit = 2 ** (info.nmant + 1)
    cases = [(b, n, b**n) for b in range(-99, 99) for n in range(54) if abs(b**n) < limit]
    cases += [(b**4, n / 4, b**n) for b in range(2, 30) for n in range(5)]
    cases += [(2, n, 2.0 ** int(n)) for n in twos]
    x, y, expected = np.array(cases, dtype).T
    assert_identical(jaxops.pow(x, y), expected)


def probes(dtype, count=300):
    """Special values, every exponent, and the magnitudes where small powers leave the range."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    edges = np.power.outer(
        [float(info.tiny), float(info.max)], [1 / 2, 1 / 3, 1 / 4, -1 / 3, 1 / 15, -1 / 16, 0.9999]
    ).ravel()
    near = np.outer(edges, [1e-3, 0.3, -0.7, 0.999, 1.001]).ravel()
    spread = samples.spread(dtype, count, rng)
    return np.concatenate([samples.special_values(dtype), spread, near]).astype(dtype)


@pytest.mark.parametrize(
    "exponent",
    [
        -3,
        -1.0,
        -0.5,
        0,
        0.5,
        1,
        2,
        3,
        4,
        *(pytest.param(n, marks=pytest.mark.long) for n in (-16, -2, 2.0, 7, 15)),
    ],
)
def test_a_constant_exponent(exponent, x64):
    xs = [probes(np.float64, 60), probes(np.float32), every_value("bfloat16")]
    ys = jax.jit(lambda xs: [jaxops.pow(x, exponent) for x in xs])(xs)
    for x, y in zip(xs, ys, strict=True):
        assert y.dtype == x.dtype
        assert_right(INFOS["pow"], x, np.full_like(x, exponent), actual=y)
    x = np.float32([0.3, 7])
    first = jax.grad(lambda x: jaxops.pow(x, exponent))
    found = jax.jit(jax.vmap(jax.value_and_grad(first)))(x)
    np.testing.assert_allclose(found[0], exponent * x ** (exponent - 1), rtol=1e-6)
    second = exponent * (exponent - 1) * x ** (exponent - 2)
    np.testing.assert_allclose(found[1], second, rtol=1e-6)


def test_integer_pow_wraps_for_every_exponent(x64):
    for dtype in ("int8", "uint16", "int32", "int64"):
        info = np.iinfo(dtype)
        exponents = [0, 1, 7, 63, 64, 65, 127, info.max - 1, info.max]
        x, n = np.array([[2], [3], [info.max], [info.min]], dtype), np.array(exponents, dtype)
        wrapped = [[pow(int(b), e, 2**64) for e in exponents] for b in x[:, 0]]
        assert_identical(jaxops.pow(x, n), np.array(wrapped, np.uint64).astype(dtype))
    with pytest.raises(ValueError, match="pow: an integer cannot have the negative power -1"):
        jaxops.pow(jnp.arange(3), -1)


def test_an_integer_exponent_is_not_rounded():
    assert jaxops.pow(jnp.float32(-1), 2**24 + 1) == -1
    assert jaxops.pow(jnp.bfloat16(-1), 257) == -1
    assert jaxops.pow(1j, 2) == -1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_bit_of_a_large_integer_exponent_counts(dtype, x64):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    x = (rng.choice([-1, 1], 64) * (1 + rng.choice([-0.5, -1, 1], 64) * info.eps)).astype(dtype)
    n = rng.integers(2, 32, 64) * rng.choice([-1, 1], 64) << info.nmant + 1 | rng.integers(
        0, 64, 64
    )
    n = n.astype(f"int{info.bits}")
    with mp.workprec(200):
        exact = np.array(
            [float(mp.mpf(b) ** e) for b, e in zip(x.tolist(), n.tolist(), strict=True)]
        )
    assert ulps(np.asarray(jaxops.pow(x, n)), exact).max() <= INFOS["pow"].bound(dtype)
    np.testing.assert_allclose(run_as_on("cuda", jaxops.pow, x, n), exact, rtol=4 * info.eps)


def test_a_value_does_not_depend_on_its_neighbours(x64):
    x = np.random.default_rng(0).uniform(-1e6, 1e6, 100_000)
    assert_identical(jaxops.tan(np.append(x, 1e300))[:-1], jaxops.tan(x))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_beside_the_poles_and_far_from_the_axis(dtype):
    poles = beside_the_axes(np.finfo(dtype).dtype.type)[:60:3]
    heights = np.array([0, 1e-310, 1e-40, 1e-18, 1e-9, 0.17, 1, 20, 45, 90, 360, 720, 1e30])
    assert_right(INFOS["tan"], (poles[:, None] + 1j * np.append(heights, -heights)).astype(dtype))


def test_a_float8_is_computed_wide():
    x = jnp.array([0.5, 1.5, -3.0], jnp.float8_e4m3fn)
    assert_identical(jaxops.tan(x), np.tan(np.asarray(x, np.float64)).astype(x.dtype))


def test_one_equation_and_no_float64_in_the_jaxpr():
    text = str(jax.make_jaxpr(jax.grad(jaxops.tan))(1.0))
    assert len(re.findall(r"jaxops_tan\b", text)) == 1
    assert "f64" not in text


def test_a_kernel_is_not_repeated_across_a_broadcast():
    shapes = jax.ShapeDtypeStruct((256, 128), "float32"), jax.ShapeDtypeStruct((128,), "float32")
    compiled = jax.jit(lambda x, angle: x * jaxops.cos(angle)).lower(*shapes).compile()
    assert compiled.cost_analysis()["flops"] < 2 * 256 * 128


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="XLA drops the barrier before it fuses")
def test_a_deep_gradient_is_not_fused_into_one_loop():
    """LLVM would not vectorise it."""

    def chain(x):
        for _ in range(8):
            x = jaxops.tanh(x * 1.1 + 0.1)
        return x.sum()

    assert fusions(compiled(jax.grad(chain), np.ones(4096, np.float32))) == 8
