"""A deferred call behaves as its jaxpr under each transformation, and is rewritten after them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.ad_checkpoint import checkpoint_name, print_saved_residuals
from jax.custom_derivatives import SymbolicZero
from jax.experimental import checkify, io_callback
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

from jaxops import accelerate
from tests.tools.accelerate.support import assert_close, data, installed, kernels

X = data()
ROWS = data((2, 64))


@pytest.fixture(autouse=True)
def winning():
    with installed():
        yield


def step(x):
    return jnp.tan(x) / 3


def plain(function):
    return function


def assert_alike(program, *args, ops=None):
    """`program` takes `accelerate` or `plain`, and gives a function."""
    assert_close(jax.jit(program(accelerate))(*args), jax.jit(program(plain))(*args))
    if ops is not None:
        assert kernels(program(accelerate), *args) == ops


def gradient(function):
    return jax.grad(lambda x: (function(x) ** 2).sum())


def in_a_rule(f):
    function = jax.custom_vjp(f)
    function.defvjp(lambda x: (f(x), x), lambda x, dy: (f(x) * dy,))
    return function


POLICIES = jax.checkpoint_policies
OUTSIDE = {
    "checkpoint": jax.checkpoint,
    "checkpoint that saves": lambda f: jax.checkpoint(f, policy=POLICIES.everything_saveable),
    "nested checkpoints": lambda f: jax.checkpoint(lambda x: f(jax.checkpoint(f)(x))),
    "scan": lambda f: lambda x: lax.scan(lambda c, _: (f(c) * f(x), c), x, length=2)[0],
    "scan of a checkpoint": lambda f: lambda x: lax.map(jax.checkpoint(f), jnp.stack([x, x / 2])),
    "cond": lambda f: lambda x: lax.cond(x[0] > 0, f, jnp.negative, x),
    "custom_vjp": in_a_rule,
    "vmap": lambda f: lambda x: jax.vmap(f, 1, 1)(jnp.stack([x, x / 2], 1)),
    "jvp": lambda f: lambda x: jax.jvp(f, (x,), (x,))[1],
    "grad": gradient,
}


@pytest.mark.parametrize("name", OUTSIDE)
def test_it_is_differentiated_inside_a_construct(name):
    assert_alike(lambda wrap: gradient(OUTSIDE[name](wrap(step))), X, ops={"tan"})


@pytest.mark.parametrize("name", ["checkpoint", "grad", "vmap"])
def test_it_is_transformed_without_jit(name):
    fast, expected = (gradient(OUTSIDE[name](f))(X) for f in (accelerate(step), step))
    assert_close(fast, expected)


def test_it_runs_in_a_while_loop():
    def program(wrap):
        def loop(x):
            return lax.while_loop(wrap(lambda c: jnp.sinh(c).max() > 0.1), wrap(step), x)

        return jax.vmap(lambda x: jax.jvp(loop, (x,), (x,)))

    assert_alike(program, ROWS, ops={"tan", "sinh"})


def test_second_derivatives():
    def program(wrap):
        f = wrap(lambda x: (step(x) * x[::-1]).sum())
        modes = jax.jacfwd, jax.jacrev
        return lambda x: [outer(inner(f))(x) for outer in modes for inner in modes]

    assert_alike(program, X[:3])


def test_a_checkpoint_saves_what_its_policy_names(capsys):
    def saved(f):
        policy = POLICIES.save_only_these_names("kept")
        print_saved_residuals(jax.checkpoint(f, policy=policy), X)
        return sorted(line.split()[0] for line in capsys.readouterr().out.splitlines())

    def function(x):
        return jnp.sin(checkpoint_name(jnp.sin(jnp.sin(x))[:5], "kept"))

    assert saved(accelerate(function)) == saved(function) == ["f32[5]", "f32[64]"]


def test_a_result_that_no_tangent_reaches_has_a_symbolic_zero():
    seen = []
    probe = jax.custom_jvp(lambda *xs: xs)

    def rule(xs, tangents):
        seen.append([type(dx) is SymbolicZero for dx in tangents])
        return xs, tangents

    probe.defjvp(rule, symbolic_zeros=True)
    fast = accelerate(lambda x, y: (x * y, y * 2, lax.stop_gradient(x), x.argmax()))
    jax.jvp(lambda x: probe(*fast(x, X))[0], (X,), (X,))
    assert seen == [[False, True, True, True]]


def test_a_zero_is_not_multiplied_by_an_infinite_derivative():
    def program(wrap):
        f = wrap(lambda x, y: (x + jnp.sqrt(y), jnp.sqrt(x)))
        return lambda x: (
            jax.grad(lambda y: f(y, x)[0])(x),
            jax.jvp(lambda y: f(y, x)[0], [x], [x]),
        )

    assert jax.tree.leaves(program(accelerate)(0.0)) == [1, 0, 0]
    assert_alike(program, 0.0)


def test_it_is_transposed_with_known_unused_and_repeated_operands():
    def program(wrap):
        f = wrap(lambda x, y, unused, scale: ((x + 2 * y) * step(scale), x, jnp.cumsum(y)))
        return lambda x: jax.linear_transpose(lambda y, z: f(y, y, z, x)[:2], x, x)((x, x))

    assert_alike(program, X, ops={"tan"})


def test_integers_keys_and_complex_numbers_pass_through_a_gradient():
    def function(z, key, i):
        key, other = jax.random.split(key)
        return jnp.abs(z[i] ** 2) * jax.random.uniform(other), (key, i + 1)

    def program(wrap):
        def both(z):
            slope, (key, i) = jax.grad(wrap(function), has_aux=True)(z, jax.random.key(0), 1)
            return slope, jax.random.key_data(key), jnp.int32(i)

        return both

    assert_alike(program, X[:3] * np.complex64(1 + 2j))


def test_a_custom_vjp_inside_keeps_its_rule():
    assert_alike(lambda wrap: jax.vmap(gradient(wrap(in_a_rule(step)))), ROWS, ops={"tan"})
    assert_alike(lambda wrap: gradient(jax.vmap(wrap(in_a_rule(step)))), ROWS)
    assert_alike(lambda wrap: gradient(jax.checkpoint(wrap(in_a_rule(step)))), X)
    assert_alike(lambda wrap: gradient(gradient(wrap(in_a_rule(step)))), X)
    with pytest.raises(TypeError, match="custom_vjp"):
        jax.jvp(accelerate(in_a_rule(step)), (X,), (X,))


def test_a_result_that_does_not_vary_is_not_batched():
    def program(wrap):
        f = wrap(lambda x, y: (x * y, step(y), x, jnp.ones(2)))
        return jax.vmap(f, (1, None), (0, None, 1, None))

    assert_alike(program, ROWS.T, X, ops={"tan"})


def test_an_outer_vmap_is_told_from_an_inner_one():
    def program(wrap):
        f = wrap(lambda x, y: (x * y, step(y), -x))
        return jax.vmap(jax.vmap(f, (0, None), (0, None, 0)), (None, 1), (0, 0, None))

    assert_alike(program, ROWS, ROWS.T)


@pytest.mark.parametrize("batched", [0, None])
def test_collectives_see_the_axis_of_a_vmap(batched):
    def function(x):
        total, gathered = lax.psum(step(x), "i"), lax.all_gather(x, "i")
        return total * lax.axis_index("i") + gathered[0] + lax.axis_size("i")

    def program(wrap):
        mapped = jax.vmap(wrap(function), batched, axis_name="i", axis_size=2)
        return lambda x: (mapped(x), gradient(mapped)(x))

    assert_alike(program, X if batched is None else ROWS, ops={"tan"})


@pytest.mark.parametrize("check_vma", [True, False])
def test_it_runs_on_each_shard(check_vma):
    mesh = jax.make_mesh((2,), ("x",), (AxisType.Auto,))

    def program(wrap):
        f = wrap(lambda x, w: step(x) * w + lax.psum(x, "x"))
        specs = {"in_specs": (P("x"), P()), "out_specs": P("x"), "check_vma": check_vma}
        mapped = jax.shard_map(f, mesh=mesh, **specs)
        return jax.value_and_grad(lambda x, w: mapped(x, w).sum(), (0, 1))

    assert_alike(program, data(128), X, ops={"tan"})


@pytest.mark.parametrize("transform", [plain, jax.jit, jax.vmap, gradient])
@pytest.mark.parametrize(
    ("function", "errors", "message"),
    [
        (lambda x: jnp.log(x - 1), checkify.float_checks, "nan generated by primitive: log"),
        (lambda x: x / (x - x), checkify.div_checks, "division by zero"),
        (lambda x: x[(x[0] + 99).astype(int)], checkify.index_checks, "out-of-bounds"),
        (lambda x: checkify.check(x[0] > 5, "too low") or x, checkify.user_checks, "too low"),
        (step, checkify.all_checks, None),
    ],
)
def test_checkify_finds_what_it_would(function, errors, message, transform):
    x = jnp.asarray(ROWS if transform is jax.vmap else X)
    error, result = checkify.checkify(transform(accelerate(function)), errors)(x)
    assert message in error.get() if message else error.get() is None
    assert_close(result, checkify.checkify(transform(function), errors)(x)[1])


def test_checkify_sees_into_a_call_that_was_traced_before():
    traced = jax.jit(accelerate(lambda x: jnp.log(-x)))
    traced(X)
    assert "nan" in checkify.checkify(traced, checkify.nan_checks)(X)[0].get()


def test_a_bound_holds_under_checkify():
    function = checkify.checkify(accelerate(lambda x: jnp.log(x), max_ulp=1), checkify.nan_checks)
    assert function(np.float32(1e-40))[1] == np.log(np.float32(1e-40))
    assert "nan" in function(np.float32(-1))[0].get()


def test_the_copy_for_checkify_is_never_compiled():
    fast = accelerate(lambda x: jnp.log(x[:2]))
    assert jax.jit(fast).lower(X).as_text().count("stablehlo.log") == 1


def test_an_export_is_rewritten_and_has_a_derivative():
    exported = jax.export.export(jax.jit(accelerate(step)))(X)
    assert "accelerated.tan" in exported.mlir_module()
    assert_close(gradient(exported.call)(X), gradient(step)(X))


def test_it_is_transformed_with_a_symbolic_shape():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, n"), np.float32)
    f = accelerate(lambda x: step(x) / x.shape[0] + jnp.arange(x.shape[0]))
    exported = jax.export.export(jax.jit(jax.vmap(gradient(f))))(shape)
    assert_close(exported.call(ROWS), jax.vmap(gradient(f))(ROWS))


@pytest.mark.parametrize("name", ["checkpoint", "scan", "vmap", "grad"])
def test_effects_happen_as_often_as_they_would(name):
    def seen(wrap):
        log = []

        def noisy(x):
            y = step(x)
            jax.debug.callback(lambda y: log.append(float(y[0])), y)
            return step(y)

        jax.jit(gradient(OUTSIDE[name](wrap(noisy))))(X).block_until_ready()
        jax.effects_barrier()
        return sorted(log)

    assert seen(accelerate) == pytest.approx(seen(plain), rel=1e-5)


def test_an_effect_outlives_the_results_and_keeps_its_order():
    log = []

    def note(x):
        io_callback(lambda x: log.append(int(x)), None, x * 2, ordered=True)
        return x + 1

    fast = accelerate(lambda x: lax.fori_loop(0, 2, lambda _, x: note(x), x))
    jax.jit(lambda x: (note(x), fast(x + 5), note(x + 1), None)[-1])(0)
    jax.effects_barrier()
    assert log == [0, 10, 12, 2]


def test_a_ref_is_differentiated_through():
    def program(wrap):
        def update(ref):
            ref[...] += step(ref[...])

        def function(x):
            ref = jax.new_ref(x)
            wrap(update)(ref)
            return ref[...]

        return gradient(function)

    assert_alike(program, X, ops={"tan"})


def test_an_unused_result_is_not_computed():
    fast = accelerate(lambda x: (jnp.tan(x), jnp.sinh(x)))
    assert kernels(lambda x: fast(x)[1], X) == {"sinh"}
