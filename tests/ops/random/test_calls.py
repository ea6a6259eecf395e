"""The forms of a seed, sharding, derivatives and bad arguments."""

import re
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxops import cann, random, route
from tests.support import assert_identical, compiled, mesh_of

X = np.linspace(1, 2, 12, dtype=np.float32)


def test_each_form_of_a_seed_and_a_counter():
    expected = random.philox(2**64 - 2, 2**64 + 7)
    keys = [
        -2,
        np.int64(-2),
        np.uint64([2**64 - 2]),
        jnp.int8(-2),
        jnp.uint32([2**32 - 2, 2**32 - 1]),
    ]
    for key in keys:
        assert_identical(random.philox(key, np.uint64([7, 1])), expected)
    with jax.enable_x64(True):
        assert_identical(random.philox(jnp.int64(-2), jnp.uint64([7, 1])), expected)


@pytest.mark.parametrize("stream", ["tensorflow", "pytorch"])
def test_traced_seeds_and_offsets_of_64_bits(stream):
    seeds = np.uint32([[1, 2**31], [3, 4]])

    def step(offset, _):
        draws = jax.vmap(lambda seed: random.uniform(seed, 5, offset=offset, stream=stream))(seeds)
        return offset + np.uint32([4, 1]), draws

    found = jax.lax.scan(step, np.uint32([0, 0]), length=2)[1]
    expected = random.uniform(2**63 + 1, 5, offset=2**32 + 4, stream=stream)
    assert_identical(found[1, 0], expected)
    with jax.enable_x64(True):
        assert_identical(random.uniform(2**63 + 1, 5, offset=2**32 + 4, stream=stream), expected)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
@pytest.mark.long
def test_a_sharded_draw_has_the_same_values_and_communicates_nothing(axis_type):
    """The cut falls inside rows, and inside blocks."""
    mesh, shape = mesh_of(axis_type), (3, 202)
    sharding, x = NamedSharding(mesh, P(None, "x")), np.full(shape, 0.4, np.float32)

    def draws(seed, x, **where):
        return [
            random.uniform(seed, shape, **where),
            random.normal(seed, shape, stream="pytorch", **where),
            random.truncated_normal(seed, shape, **where),
            random.integers(seed, shape, high=10**9, stream="pytorch", **where),
            random.exponential(seed, rate=x),
            random.bernoulli(seed, x),
            random.dropout(seed, x, stream="pytorch"),
        ]

    with jax.set_mesh(mesh) if axis_type == AxisType.Explicit else nullcontext():
        operands = 7, jax.device_put(x, sharding)
        program = compiled(lambda *xs: draws(*xs, out_sharding=sharding), *operands)
        found = program(*operands)
    text = program.as_text()
    assert not re.search("all-gather|all-reduce|all-to-all|collective-permute", text)
    assert not re.search(r"= \w+\[3,202\]", text)  # no device makes the whole
    assert all(y.sharding.is_equivalent_to(sharding, 2) for y in found)
    jax.tree.map(assert_identical, found, [np.asarray(y) for y in draws(7, x)])


def test_derivatives_by_the_parameters():
    def draws(a, b):
        return (
            random.uniform(1, 8, low=a, high=b),
            random.normal(1, 8, mean=a, std=b),
            random.exponential(1, 8, rate=b),
        )

    u, z, e = map(np.asarray, draws(0.0, 1.0))
    expected = ((1 - u, u), (np.ones(8), z), (np.zeros(8), -e / 16))
    np.testing.assert_allclose(jax.jit(jax.jacrev(draws, (0, 1)))(2.0, 4.0), expected, 1e-6)


@pytest.mark.parametrize("stream", ["tensorflow", "pytorch"])
def test_dropout_at_its_edges(stream):
    x = np.float32([np.inf, -1] * 6)

    @jax.jit
    def run(p):
        y, pull, mask = jax.vjp(
            lambda x: random.dropout(3, x, p, stream=stream, return_mask=True), x, has_aux=True
        )
        return y, pull(x)[0], mask

    y, gradient, mask = run(0.5)
    kept = np.unpackbits(mask, count=12, bitorder="little") == 1
    dropped = np.float32([np.nan, -0.0] * 6 if stream == "pytorch" else 0)
    assert not kept[::2].all()
    assert not kept[1::2].all()
    assert_identical(y, np.where(kept, 2 * x, dropped))
    np.testing.assert_array_equal(gradient, y)
    assert_identical(run(0.0)[0], x)
    assert_identical(run(1.0)[0], np.zeros_like(x))


def test_an_operator_that_two_ops_are_routed_as_names_its_namesake():
    assert route("DropOutDoMask", "float32", "A2").op == "cann.drop_out_do_mask"


def test_dropout_is_the_two_operators_on_masks():
    x, mask = X.astype(jnp.bfloat16), cann.stateless_drop_out_gen_mask(12, 0.7, 5, offset=1)
    assert_identical(cann.drop_out_do_mask(x, mask, 0.7), random.dropout(5, x, 0.3, offset=1))
    in_single = (x.astype(np.float32) * (1 / np.float32(0.7))).astype(x.dtype)
    assert_identical(cann.drop_out_do_mask(x, x > 0, np.float32(0.7)), in_single)
    assert_identical(cann.drop_out_do_mask(x, mask, 1), x)
    assert_identical(cann.drop_out_do_mask(x, mask, 0), np.zeros_like(x))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: random.uniform(2**64), "random.uniform: seed is 18446744073709551616"),
        (lambda: random.uniform(jax.random.key(0)), r"seed is key<fry>\[\]"),
        (lambda: random.uniform(np.int32([1, 2])), r"seed is int32\[2\]"),
        (lambda: random.uniform(1.5), "seed is 1.5"),
        (lambda: random.uniform(0, stream="torch"), "stream is 'torch'"),
        (lambda: random.uniform(0, offset=2, stream="pytorch"), "multiple of 4"),
        (lambda: random.uniform(0, counter=2, stream="pytorch"), "has no counter"),
        (lambda: random.uniform(0, 3, "float64"), "no stream of float64"),
        (lambda: random.uniform(0, 3, low=2), "high - low has the value -1"),
        (lambda: random.uniform(0, 3, "float16", high=1e5), "finite in float16"),
        (lambda: random.uniform(0, (2**16, 2**16)), "4294967296 elements"),
        (lambda: random.uniform(0, -1), "a side is -1"),
        (lambda: jax.jit(lambda n: random.uniform(0, n))(3), "shape is traced"),
        (lambda: random.normal(0, 1, mean=X), "do not broadcast"),
        (lambda: random.normal(0, std=-1), "std has the value -1"),
        (lambda: random.exponential(0, rate=0), "must be positive"),
        (lambda: random.bernoulli(0, np.nan), "from 0 to 1"),
        (lambda: random.integers(0, high=0), "no integer is from 0"),
        (lambda: random.integers(0, 3, "int64", high=2**40), "with x64 on"),
        (lambda: random.permutation(0, 300, "uint8"), "uint8 does not hold"),
        (lambda: random.multinomial(0, X, 13), "cannot draw 13 of 12"),
        (lambda: random.multinomial(0, 0 * X, 1), "all zeros"),
        (lambda: random.dropout(0, X, X / 2), "Give one number"),
        (lambda: cann.drop_out_do_mask(X, np.ones(12, np.uint8), 0.5), r"mask is uint8\[12\]"),
        (lambda: random.philox(0, np.uint32([1, 2])), "philox: counter is"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize(("dtype", "unit"), [("float16", 16000.0), ("float32", 8e37)])
@pytest.mark.parametrize("count", [1, 2])
def test_weights_that_overflow_keep_their_proportions(dtype, unit, count):
    weights = jnp.tile(jnp.array([unit, 3 * unit, 4 * unit], dtype), (4000, 1))
    drawn = np.ravel(random.multinomial(0, weights, count, replacement=True))
    np.testing.assert_allclose(np.bincount(drawn) / drawn.size, [1 / 8, 3 / 8, 4 / 8], atol=0.025)


@pytest.mark.parametrize("row", [[0.0, 0.0], [1.0, -1.0], [1.0, np.nan]])
def test_bad_weights_in_a_jax_array_are_refused(row):
    with pytest.raises(ValueError, match=r"multinomial: .*weights"):
        random.multinomial(0, jnp.array(row), 1)
