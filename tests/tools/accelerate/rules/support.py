import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

import jaxops
from tests.tools.accelerate.support import kernels

seeds = st.integers(0, 2**32 - 1)
floats = st.sampled_from(["float32", "float64", "bfloat16"])
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]


def tied(seed, shape, dtype, special=0.02):
    """Small whole numbers, whose sums are exact and which often tie, among special values."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0 if np.dtype(dtype).kind in "ub" else -3, 4, shape).astype(float)
    if jnp.issubdtype(dtype, jnp.floating):
        x = np.where(rng.random(shape) < special, rng.choice(SPECIAL, shape), x)
    return x.astype(jnp.dtype(dtype))


def both(op, function, *args):
    """The results with `accelerate`, which must rewrite `op`, and with `jit`."""
    with jax.enable_x64(any(np.asarray(x).dtype.itemsize == 8 for x in args)):
        fast = jaxops.accelerate(function)
        assert op is None or op in kernels(fast, *args)
        return [jax.tree.map(np.asarray, f(*args)) for f in (fast, jax.jit(function))]


def assert_same(op, function, *args, signed_zeros=True):
    ours, theirs = both(op, function, *args)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        a, b = a.astype(float), b.astype(float)
        np.testing.assert_array_equal(a, b)
        assert not signed_zeros or (np.signbit(a) == np.signbit(b))[a == 0].all()
    return ours
