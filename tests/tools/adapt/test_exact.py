"""Each exact rewrite against NumPy, over the whole range of its dtype."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from jax import lax

import jaxops

SHAPE = (3, 16)
ROWS = np.int32([2, 0, 2])  # JAX remembers what it has made of an int64 array with x64 off

# The functions take `jnp` or NumPy first.
INTEGER = {
    "add": lambda xp, x, y: x + y,
    "subtract": lambda xp, x, y: x - y - 7,
    "multiply": lambda xp, x, y: x * y,
    "negative": lambda xp, x, y: -x,
    "divide": lambda xp, x, y: x // xp.where(y == 0, 1, y),
    "remainder": lambda xp, x, y: x % xp.where(y == 0, 1, y),
    "less": lambda xp, x, y: (x < y, x >= y, x == y),
    "extremes": lambda xp, x, y: (xp.maximum(x, y), x.min(1), x.argmax(1), x.argmin(0)),
    "bits": lambda xp, x, y: (~x, x & y, x | y, x ^ y),
    "shifts": lambda xp, x, y: (x << (y & 63), x >> (y & 63), x >> 3),
    "sums": lambda xp, x, y: (x.sum(1, dtype=x.dtype), x.cumsum(1, dtype=x.dtype)),
    "sign": lambda xp, x, y: (xp.sign(x), abs(x)),
    "sort": lambda xp, x, y: (xp.sort(x), xp.argsort(x, 0, stable=True)),
    "lexsort": lambda xp, x, y: xp.lexsort((x[0], y[0] & 3)),
    "moves": lambda xp, x, y: (xp.concatenate([x.T, y.T]), x[ROWS], xp.pad(x, 1), x[::-1, 1::2]),
    "casts": lambda xp, x, y: [x.astype(to) for to in ("float32", "bool", "int8", "uint32")],
}
# On these the AI Core has enough to build on. The long run tries every other pair.
MENDED = [("ascend910b", "uint32"), ("ascend310p", "int32")]
PAIRS = [
    pytest.param(soc, dtype, marks=() if (soc, dtype) in MENDED else pytest.mark.long)
    for soc in ("ascend910b", "ascend310p")
    for dtype in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
]


def values(dtype, shape=SHAPE):
    """Neighbours of the ends and of powers of two, repeats, and anything else."""
    if dtype == "bool":
        return arrays.arrays(dtype, shape)
    info = np.iinfo(dtype)
    edges = {s * 2**n + d for n in range(65) for s in (1, -1) for d in (-1, 0, 1)}
    edges = st.sampled_from(sorted(x for x in edges if info.min <= x <= info.max))
    return arrays.arrays(dtype, shape, elements=edges | arrays.from_dtype(np.dtype(dtype)))


def planned(function, soc, *types):
    plan = jaxops.adapt(function, soc)(*(jax.ShapeDtypeStruct(*each) for each in types))
    assert all(row.exact for row in plan.changes), plan
    return plan


def assert_same(actual, expected):
    for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(x, y)


@pytest.mark.parametrize("name", INTEGER)
@pytest.mark.parametrize(("soc", "dtype"), PAIRS)
def test_integer_ops(soc, dtype, name):
    function = functools.partial(INTEGER[name], jnp)
    with jax.enable_x64("64" in dtype):
        plan = planned(function, soc, (SHAPE, dtype), (SHAPE, dtype))
        if (soc, dtype) in MENDED:
            assert plan.remaining == []

        @given(values(dtype), values(dtype))
        def check(x, y):
            with np.errstate(all="ignore"):
                assert_same(plan.function(x, y), INTEGER[name](np, x, y))

        check()


@pytest.mark.parametrize("dtype", ["bool", "int32", "uint32"])
def test_top_k_and_a_descending_argsort_keep_the_first_of_a_tie(dtype):
    def function(x):
        return jnp.argsort(x, descending=True), lax.top_k(x.astype(jnp.result_type(x, 0)), 5)

    plan = planned(function, "ascend910b", (SHAPE, dtype))
    assert (plan.remaining, bool(plan.changes)) == ([], True)

    @given(values(dtype))
    def check(x):
        order = np.argsort(-x.astype(np.int64), stable=True)
        assert_same(plan.function(x), (order, np.take_along_axis(x, order, 1)[:, :5], order[:, :5]))

    check()


@pytest.fixture(scope="module")
def only_float32(tmp_path_factory):
    """A chip that casts the half types, and computes in none."""
    ops = "sin cos tan sinh cosh tanh atan atan2 exp log sqrt pow fmod erf erfinv lgamma digamma"
    ops += " i0e i1e ceil multiply divide sigmoid cumsum"
    rows = (f'[ops.{op}]\nai_core = ["float32"]\nunknown = []\n' for op in ops.split())
    path = tmp_path_factory.mktemp("table") / "mine.toml"
    path.write_text('format = 1\nname = "mine"\nextends = "ascend910b"\n' + "".join(rows))
    return path


@pytest.mark.parametrize("op", [jnp.cumsum, lax.logistic, jaxops.tanh])
def test_what_comes_out_otherwise_in_a_wider_float_is_not_called_exact(op, only_float32):
    plan = jaxops.adapt(op, only_float32)(jax.ShapeDtypeStruct((64,), "float16"))
    assert [(row.exact, row.checked) for row in plan.changes] == [(False, False)]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_wider_float_gives_the_same_for_every_value(dtype, only_float32):
    unary = "sin cos tan sinh cosh tanh atan exp log sqrt erf erf_inv lgamma digamma bessel_i0e"
    unary = [*(getattr(lax, name) for name in unary.split()), lax.bessel_i1e, jaxops.ceil]
    binary = [lax.atan2, lax.pow, lax.rem, lax.mul, lax.div]

    def function(x, y):
        return [*(op(x) for op in unary), *(op(x, y) for op in binary)]

    x = np.arange(2**16, dtype=np.uint16).view(jnp.dtype(dtype))
    y = np.random.default_rng(0).permutation(x)
    plan = planned(function, only_float32, (x.shape, dtype), (y.shape, dtype))
    assert (len(plan.changes), plan.remaining) == (len(unary + binary), [])
    assert_same(*(list(map(np.float32, f(x, y))) for f in (plan.function, jax.jit(function))))


HIGH = (2, 1, 3, 2, 1, 2, 2, 1, 2, 3)
OF_MANY_AXES = {
    "elementwise": lambda xp, x, order: x * x[:, :, :1, :, :, :1] - 1,
    "sum": lambda xp, x, order: x.sum((2, 3, 8), dtype=x.dtype),
    "scan": lambda xp, x, order: (x.cumsum(5, dtype=x.dtype), x.argmax(2)),
    "transpose": lambda xp, x, order: x.transpose(order),
    "layout": lambda xp, x, order: xp.concatenate([x, x[:, :, 1:]], 2),
    "broadcast": lambda xp, x, order: xp.broadcast_to(x, (2, 2, 3, 2, 3, 2, 2, 2, 2, 3)),
}


@pytest.mark.parametrize("name", OF_MANY_AXES)
def test_axes_are_merged(name):
    @given(values("int32", HIGH), st.permutations(range(len(HIGH))))
    def check(x, order):
        plan = made(tuple(order) if name == "transpose" else None)
        assert_same(plan.function(x), OF_MANY_AXES[name](np, x, order))

    @functools.cache
    def made(order):
        plan = planned(lambda x: OF_MANY_AXES[name](jnp, x, order), "A2", (HIGH, "int32"))
        assert plan.remaining == []
        return plan

    check()


def test_a_product_of_many_axes():
    x = np.random.default_rng(0).integers(-9, 9, (2,) * 9).astype(np.float32)
    plan = jaxops.adapt(lambda x: jnp.tensordot(x, x, ([1, 4, 5, 8], [0, 2, 3, 7])), "A2")(x)
    assert plan.remaining == []
    assert_same(plan.function(x), np.tensordot(x, x, ([1, 4, 5, 8], [0, 2, 3, 7])))
