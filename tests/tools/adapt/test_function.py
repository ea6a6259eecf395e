"""`plan.function` keeps the promises of a transformation, and a saved plan applies again."""

import json

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from typer.testing import CliRunner

from jaxops import Plan, adapt, explain
from jaxops.cli import app
from tests import models
from tests.support import ROOT

X = jnp.float16([300, 400, 500, 600])
MESH = jax.make_mesh((2,), ("i",), axis_types=(AxisType.Auto,))


@jax.custom_jvp
def with_jvp(x):
    return x * x


with_jvp.defjvp(lambda x, dx: (with_jvp(*x), 4 * x[0] * dx[0]))


@jax.custom_vjp
def with_vjp(x):
    return x * x


with_vjp.defvjp(lambda x: (x * x, x), lambda x, dy: (4 * x * dy,))

# Each gives the square, which float16 cannot hold.
SQUARES = {
    "jit": jax.jit(lambda x: x * x),
    "checkpoint": jax.checkpoint(lambda x: x * x),
    "scan": lambda x: lax.scan(lambda c, y: (c * y, None), jnp.ones_like(x), jnp.stack([x, x]))[0],
    "map": lambda x: lax.map(lambda y: y * y, x),
    "while": lambda x: lax.while_loop(lambda c: c[0] < 1, lambda c: (c[0] + 1, c[1] * x), (0, x))[
        1
    ],
    "cond": lambda x: lax.cond(x[0] > 0, lambda: x * x, lambda: x),
    "custom_jvp": with_jvp,
    "custom_vjp": with_vjp,
    "shard_map": jax.shard_map(lambda x: x * x, mesh=MESH, in_specs=P("i"), out_specs=P("i")),
    "where": lambda x: jnp.where(x > 0, x * x, -1)[::-1][::-1],
}


@pytest.mark.parametrize("name", SQUARES)
def test_a_wide_value_passes_through(name):
    plan = adapt(lambda x: jnp.sqrt(SQUARES[name](x)), "ascend910b")(X)
    assert plan.ok, plan
    result = plan.function(2 * X)
    assert (result.dtype, result.tolist()) == ("float16", (2 * X).tolist())
    if name != "while":
        slope = jax.grad(lambda x: plan.function(x).sum())(X)
        np.testing.assert_allclose(slope, 2 if name.startswith("custom") else 1, 2e-3)


def norm(x, scale=1.0):
    return scale * jnp.sqrt(x @ x)


def test_it_composes():
    function, length = adapt(norm)(X).function, np.linalg.norm(np.float64(X))
    exported = jax.export.export(jax.jit(function))(X)
    sharded = jax.device_put(X, NamedSharding(MESH, P("i")))
    results = jax.vmap(function)(jnp.stack([X, -X])), exported.call(X), function(sharded)
    for result in (*results, jax.jvp(function, (X,), (X,))[1], function(jnp.tile(X, 4)) / 2):
        np.testing.assert_allclose(result, length, 1e-3)


@pytest.mark.parametrize("size", [1e-6, 1e5])
def test_the_gradient_of_a_scaled_product(size):
    x = jnp.full((2, 2), size)
    function = adapt(lambda x, w: ((x @ w) ** 2).sum(), "ascend310p")(x, x).function
    np.testing.assert_allclose(jax.grad(function)(x, x), 8 * size**3, 2e-3)


def test_a_weak_type_stays_weak():
    assert adapt(lambda x: x * 2)(2.0).function(3.0).weak_type


def test_an_explicit_sharding_is_kept():
    with jax.set_mesh(jax.make_mesh((2,), ("i",), axis_types=(AxisType.Explicit,))):
        x, n = jax.device_put((X, np.arange(4, dtype=np.uint32)), P("i"))
        plan = adapt(lambda x, n: (jnp.sqrt(x * x), n - 1), "ascend910b")(x, n)
        y, m = plan.function(x, n)
    assert (plan.ok, y.sharding.spec, m.sharding.spec) == (True, P("i"), P("i"))
    assert (y.tolist(), m.tolist()) == (X.tolist(), [2**32 - 1, 0, 1, 2])


def test_a_new_scalar_traces_nothing():
    traces = []

    def function(x, scale):
        traces.append(scale)
        return norm(x, scale)

    adapted = adapt(function)(X, 2.0).function
    adapted(X, 2.0)
    count = len(traces)
    assert (adapted(X, 0.5), len(traces)) == (pytest.approx(463.7, 1e-3), count)
    assert jax.jit(adapted)(X, 0.5) == adapted(X, 0.5)


def test_effects_and_refs_happen_once_a_call():
    seen = []

    def function(x, total):
        total[...] += 1
        io_callback(seen.append, None, x, ordered=True)
        return norm(x)

    total = jax.new_ref(jnp.uint32(0))
    adapted = adapt(function)(X, total).function
    jax.effects_barrier()
    seen.clear()
    assert np.isfinite(adapted(X, total))
    jax.effects_barrier()
    assert (len(seen), total[...]) == (1, 1)


def test_a_draw_stays_the_same():
    def sample(key, x):
        return jax.random.normal(key, (2,), "bfloat16").astype("float32"), jax.random.categorical(
            key, x
        )

    given = jax.random.key(3), jnp.bfloat16([0, 1, 2, 9])
    plan = adapt(sample, "ascend310p")(*given)
    assert plan.remaining == []
    assert jax.tree.all(
        jax.tree.map(np.array_equal, plan.function(*given), jax.jit(sample)(*given))
    )


def test_a_training_step_of_convolutions():
    shapes = models.shapes(models.ConvNet, jnp.float32)
    plan = adapt(eqx.filter_grad(models.loss), "ascend310p")(shapes[0], *shapes[2:])
    report = explain(plan.function, "ascend310p")(shapes[0], *shapes[2:])
    assert "rev" not in [row.op for row in (*report.refused, *report.fallbacks)]
    assert {row.module for row in plan.changes if row.backward} >= {"first", "second", "head"}


def layer(w, x, step):
    hidden = x @ w
    return jnp.sqrt(hidden * hidden).astype("float16") / 1024, step + 1


GIVEN = jnp.full((2, 2), 0.125, "bfloat16"), jnp.full(2, 1e5, "float32"), jnp.uint32(2**32 - 1)


def test_a_plan_applies_again(tmp_path):
    plan = adapt(norm, "ascend310p")(X)
    plan.save(tmp_path / "plan.json")
    again = Plan.load(tmp_path / "plan.json", norm)
    assert (again, repr(again), again.function(X)) == (plan, repr(plan), plan.function(X))
    with pytest.raises(ValueError, match="traces another"):
        Plan.load(tmp_path / "plan.json", lambda x: norm(x) + norm(-x)).function(X)
    with pytest.raises(ValueError, match="is for ascend310p, not ascend910b"):
        Plan.load(tmp_path / "plan.json", norm, "A2")


@pytest.mark.parametrize(
    "other", [lambda x, w: jnp.exp(x * 8) @ w, lambda x, w: (x * 3) @ w, lambda x, w: w @ (x * 2)]
)
def test_a_verdict_holds_only_for_its_own_program(other, tmp_path):
    x = jnp.full((2, 2), 0.3)
    adapt(lambda x, w: (x * 2) @ w, "ascend310p")(x, x).save(path := tmp_path / "plan.json")
    assert Plan.load(path, lambda a, b: jnp.matmul(a * 2, b)).ok
    plan = Plan.load(path, other)
    assert (plan.ok, plan.error, "another program" in repr(plan)) == (False, None, True)


def test_a_program_that_takes_a_model_is_recognised_by_its_arguments(tmp_path):
    def run(model, x):
        return model(x)

    given = eqx.nn.Linear(2, 2, key=jax.random.key(0)), jnp.array([0.3, 0.7])
    adapt(run, "ascend310p")(*given).save(path := tmp_path / "plan.json")
    assert (Plan.load(path, run).ok, Plan.load(path, run, args=given).ok) == (False, True)
    assert not Plan.load(path, lambda model, x: model(-x), args=given).ok


def test_format_1_loads():
    plan = Plan.load(ROOT / "tests/stored/plan-v1.json", layer)
    result, step = plan.function(*plan.convert(*GIVEN))
    assert (result.tolist(), step) == (pytest.approx([25000 / 1024] * 2, 1e-3), 0)
    assert (plan.soc, len(plan.inputs), plan.changes[0].scales) == ("ascend310p", 1, (-7, 0))


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: d.update(format=9),
        lambda d: d.pop("wide"),
        lambda d: d.update(wide=[{"op": "add"}]),
        lambda d: d["inputs"][0].update(to="float33"),
    ],
)
def test_a_damaged_plan_is_refused(damage, tmp_path):
    document = json.loads((ROOT / "tests/stored/plan-v1.json").read_text())
    damage(document)
    (tmp_path / "plan.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="cannot be read"):
        Plan.load(tmp_path / "plan.json", layer)


def test_the_command(tmp_path):
    def run(*words):
        return CliRunner().invoke(app, ["adapt", f"{__name__}:norm", *map(str, words)])

    np.save(tmp_path / "x.npy", X)
    given = "--soc", "A2", "--arg", tmp_path / "x.npy", "-o", tmp_path / "plan.json"
    result = run(*given)
    assert (result.exit_code, "no refusal and no fallback" in result.output) == (0, True)
    assert np.isfinite(Plan.load(tmp_path / "plan.json", norm).function(X))
    assert (run(*given).exit_code, run(*given, "--force", "--all").exit_code) == (2, 0)
    result = run("--soc", "A2", "--arg", "float16[4]", "--json")
    assert (result.exit_code, json.loads(result.stdout)["error"]) == (1, None)
