"""Each workaround still works, and the obvious code still does not.

A check compiles a small program that uses one workaround, and says whether it comes out right.
"""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec

import jaxops
from jaxops.kernels.fp import workarounds
from jaxops.kernels.fp.bits import magnitude_bits
from tests.ops.elementwise import test_comparisons
from tests.ops.shape import test_layout
from tests.support import all_others, compiled, each_kind, fusions, host_operands, mesh_of

CPU = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
X = np.linspace(0.5, 1, 1000, dtype=np.float32)


def same_bits(actual, expected):
    return np.asarray(actual).tobytes() == np.asarray(expected).tobytes()


def tells_zero_from_a_subnormal():
    def special(x):
        return jnp.where(workarounds.is_zero(x) | jnp.isnan(x), 1, 0)

    return jax.jit(special)(np.float32([0, -0.0, 1e-40] * 8)).tolist() == [1, 1, 0] * 8


def passes(test, *arguments):
    try:
        test(*arguments)
    except AssertionError:
        return False
    return True


def keeps_what_it_compares():
    return passes(test_comparisons.test_fused_ops_keep_short_arrays_of_bfloat16, (7,))


def keeps_what_a_caller_compares():
    return passes(test_comparisons.test_a_condition_made_from_the_operand_keeps_its_bfloat16, (3,))


def copies_subnormals():
    return passes(test_layout.test_bfloat16_subnormals_survive_each_kind_of_loop, (3, 5))


def rounds_the_product():
    return not jax.jit(lambda x, y: workarounds.prevent_fma(x * x) - y)(X, X * X).any()


def rounds_the_quotient_once():
    return same_bits(jax.jit(lambda x: jaxops.divide(x, 3))(X), X / np.float32(3))


def adds_a_constant_zero():
    return not np.signbit(jax.jit(lambda x: jaxops.add(x, 0.0))(np.float32(-0.0)))


def starts_from_zero():
    total = jax.jit(lambda x: workarounds.sum_from_zero(x, (1,)))
    return not np.signbit(total(np.float32([[-0.0]])))


def fuses_a_shared_quotient():
    return fusions(compiled(jaxops.accuracy(4)(jaxops.logaddexp), X, X)) == 1


def computes_once():
    def broadcast(x, y):
        return workarounds.prevent_duplication((x * x + 1) * x, x)[:, None] + y

    return fusions(compiled(broadcast, X, X)) == 2


def computes_a_mask_once():
    def broadcast(x, y):
        return workarounds.computed_once(x * x > x + 1)[:, None] + y

    return fusions(compiled(broadcast, X, X)) == 2


def keeps_the_sharding():
    x = jax.device_put(X, NamedSharding(mesh_of(), PartitionSpec("x")))
    return jax.jit(workarounds.depends_on)(x).sharding.is_equivalent_to(x.sharding, 1)


def stores_little():
    def greatest(x):
        return workarounds.fold_slices(lax.max, x ^ (x >> 31), 0, 8).max()

    x = np.ones(2**16, np.int32)
    return not re.search(rf"= s32\[{x.size}\]\S* fusion", compiled(greatest, x).as_text())


NEW = jax.__version_info__ >= (0, 12)
BF16 = "avx512_bf16" in CPU and "avx512_fp16" in CPU  # where these very programs were seen to fail
# name: its check, the obvious code, and whether that fails with this JAX and CPU
CASES = {
    "is_zero": (tells_zero_from_a_subnormal, lambda x: magnitude_bits(x) == 0, True),
    "upcast_bf16": (keeps_what_it_compares, lambda x: jnp.asarray(x), NEW and BF16),
    "materialize": (keeps_what_a_caller_compares, lambda x: x, NEW and BF16),
    "move_as_bits": (copies_subnormals, lambda move, *arrays: move(*arrays), not NEW and BF16),
    "prevent_fma": (rounds_the_product, lambda x: x, " fma " in CPU),
    "divide_exactly": (rounds_the_quotient_once, lambda x, y: x / y, True),
    "add_with_signed_zero": (adds_a_constant_zero, lambda x, y: x + y, True),
    "sum_from_zero": (starts_from_zero, lambda x, axes: x.sum(axes), True),
    "clear_last_bit": (fuses_a_shared_quotient, lambda x: x, not NEW),
    "keep_fused": (fuses_a_shared_quotient, lambda x: x, not NEW),
    "prevent_duplication": (computes_once, lambda result, x: result, True),
    "computed_once": (computes_a_mask_once, lambda x: x, True),
    "depends_on": (keeps_the_sharding, lambda x: jnp.ones_like(x, bool), True),
    "fold_slices": (stores_little, lambda combine, x, axis, ways: x, True),
}


# The rare reduction of a huge float64 angle is a branch, and `polar` has two parts to write.
LOOPS = {(name, "float64"): 4 for name in ("sin", "cos", "tan")}
LOOPS |= {("zeta", dtype): 6 for dtype in ("float32", "float64")}  # so is a negative `q`
LOOPS |= {("polar", "float32"): 3, ("polar", "float64"): 3}
# `betaln` has a branch for negative operands, and the others iterate.
_MANY = {"betaln": 7, "betainc": 34, "gammainc": 26, "gammaincc": 26}
LOOPS |= {(name, dtype): n for name, n in _MANY.items() for dtype in ("float32", "float64")}


@pytest.fixture
def fresh():
    """No kernel is traced before the test, and none that it traces outlives it."""
    jax.clear_caches()
    yield
    jax.clear_caches()


def test_each_has_a_case():
    own = {
        n
        for n, f in vars(workarounds).items()
        if getattr(f, "__module__", "") == workarounds.__name__
    }
    assert {name for name in own if name[0] != "_"} == {*CASES, "is_nan"}


@pytest.mark.parametrize("name", CASES)
def test_it_works(name):
    assert CASES[name][0]()


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case[2]])
def test_it_is_still_needed(name, fresh, monkeypatch):
    check, obvious, _ = CASES[name]
    monkeypatch.setattr(getattr(workarounds, name), "__code__", obvious.__code__)  # for every user
    assert not check(), (
        f"JAX {jax.__version__} does without {name}. Say so in CASES, and delete it once no "
        "supported version needs it."
    )


@each_kind(lambda op: op.elementwise and op.bounds and "float32" in op.takes, long=all_others)
def test_a_kernel_is_one_loop(op, x64):
    """Each further fusion stores an intermediate array, and reads it back."""
    for dtype in ("float32", "float64"):
        operands = host_operands(op, (4096,), dtype)
        assert fusions(compiled(op.sample, *operands)) <= LOOPS.get((op.name, dtype), 1), dtype
