import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxops import ones_like
from tests.support import assert_identical


def test_keywords_override_the_operand():
    x = jnp.full((2, 3), jnp.nan)
    assert_identical(ones_like(x, "int8"), np.ones((2, 3), "int8"))
    assert_identical(ones_like(a=x, shape=4, dtype=bool), np.ones(4, bool))
    assert_identical(ones_like(jax.ShapeDtypeStruct((2,), "float16")), np.ones(2, "float16"))
    second = jax.devices("cpu")[1]
    assert ones_like(x, device=second).devices() == {second}
    assert ones_like(jax.device_put(x, second)).devices() == {second}


def test_sharding_survives_a_new_dtype_under_jit():
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("x",))
    sharding = NamedSharding(mesh, PartitionSpec(None, "x"))
    for dtype in ("bool", "int32", "float32", "complex64"):
        x = jax.device_put(jnp.zeros((3, 4), dtype), sharding)
        assert jax.jit(lambda x: ones_like(x, "int8"))(x).sharding.is_equivalent_to(sharding, 2)
