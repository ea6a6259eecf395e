"""A `shard_map` rewritten for one device gives what it gives on two."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import jaxpr_as_fun

from jaxops.jaxpr import nesting
from jaxops.jaxpr.unsharding import unsharded

TABLE = np.arange(3, dtype=np.float32)


def scanned(x):
    def step(total, row):
        return total + row * TABLE, row - lax.psum(total, "i") + lax.axis_index("i")

    total, rows = lax.scan(step, x[0], x, reverse=True)
    return rows + total


def looped(x):
    def step(carry):
        return carry[0] + 1, jax.jit(lambda y: y + lax.pmax(x, "i"))(carry[1])

    return lax.while_loop(lambda carry: carry[0] < 3, step, (0, x))[1]


def branched(x):
    return lax.cond(x[0, 0] > 2, lambda y: y * 2 + TABLE, lambda y: -y, x)


def solved(x):
    return jnp.linalg.solve(x @ x.T + jnp.eye(2), x)


@pytest.mark.parametrize(
    "body", [scanned, looped, branched, solved, lambda x: lax.map(lambda _: branched(x)[0], x)]
)
def test_control_flow_and_collectives(body):
    mesh = jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Auto,))
    f = jax.shard_map(body, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"))
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    closed = jax.make_jaxpr(f)(x)
    (eqn,) = (eqn for eqn in closed.eqns if eqn.primitive.name == "shard_map")
    given = dict(
        zip(closed.jaxpr.constvars + closed.jaxpr.invars, [*closed.consts, x], strict=True)
    )
    single = unsharded(eqn)
    assert "shard_map" not in {eqn.primitive.name for eqn in nesting.equations(single)}
    (actual,) = jax.jit(jaxpr_as_fun(single))(*(given[v] for v in eqn.invars))
    np.testing.assert_allclose(actual, jax.jit(f)(x), rtol=1e-3, atol=1e-4)
