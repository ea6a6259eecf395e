import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxops
from jaxops import CompareStatus, isclose, precision_compare
from jaxops.core import dtypes
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from jaxops.testing import strategies
from tests.support import assert_right

tolerances = st.sampled_from([0, 1e-8, 1e-5, 1e-3, 0.1, 0.3, 1, 2, 1000])


@pytest.mark.parametrize("dtype", dtypes.REALS)
@settings(max_examples=2 * settings().max_examples)
@given(data=st.data(), rtol=tolerances, atol=tolerances, equal_nan=st.booleans())
def test_any_tolerance(dtype, data, rtol, atol, equal_nan):
    a, b = (data.draw(strategies.arrays(dtype, n)) for n in ((12, 1), 12))
    if dtype in ("float32", "float64"):  # NumPy rounds a subnormal tolerance, and we do not
        b = np.where(abs(b) < np.finfo(dtype).tiny * 2**60, 0, b) if rtol % 1 else b
    if dtype in ("int64", "uint64"):
        rtol = float(rtol)
    assert_right(INFOS["isclose"], a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)


@pytest.mark.parametrize(
    ("a", "b", "rtol", "atol", "expected"),
    [
        (np.float16(6e4), np.float16(-6e4), 0, 1e5, False),
        (np.float16(6e4), np.float16(-6e4), 0, 1.2e5, True),
        (np.float16(2048), np.float16(-1), 0, 2048.5, False),
        (np.float16(13), np.float16(10), 0.3, 0, True),
        (np.float16(1), np.float16(0), 0, 1 - 1e-12, False),
        (jnp.bfloat16.dtype.type(-1e-30), jnp.bfloat16.dtype.type(1), 1, 0, False),
        (jnp.bfloat16.dtype.type(3e38), jnp.bfloat16.dtype.type(-3e38), 1.5, 0, False),
        (np.float32(1e-40), np.float32(2e-40), 0, 0, False),
        (np.float32(1e-40), np.float32(2e-40), 0.6, 0, True),
        (np.float32(1e-40), np.float32(2e-40), 0, 1.1e-40, True),
        (np.float32(1e-40), np.float32(2e-40), 0, 0.9e-40, False),
        (np.float32(1e-40), 1e-40, 0, 0, True),
        (np.float32(1e-40), np.float64(0), 0, 0, False),
        (np.complex64(1e-40j), np.complex64(0), 0, 0, False),
        (np.float64(5e-324), np.float64(1e-323), 0, 5e-324, True),
        (np.float64(5e-324), np.float64(1.5e-323), 0, 5e-324, False),
        (np.int32(2**24), np.int32(2**24 + 1), 0, 0, False),
        (np.int32(2**31 - 1), np.int32(-(2**31)), 0, 2**32 - 2, False),
        (np.int32(2**31 - 1), np.int32(-(2**31)), 0, 2**32 - 1, True),
        (np.uint32(2**32 - 1), np.int32(-1), 0, 0, False),
        (np.int8(44), 300, 0, 0, False),
        (np.int64(2**62), np.int64(2**62 + 1), 0, 0, False),
        (np.uint64(2**64 - 1), np.int64(-2), 0, 2.0**63, False),
        (np.uint64(2**64 - 1), np.int64(-2), 0, 2.0**65, True),
        (np.float32("inf"), np.float32(3e38), 2, 0, False),
    ],
)
def test_verdicts_that_rounding_would_turn(a, b, rtol, atol, expected):
    assert isclose(a, b, rtol, atol) == expected
    with jax.enable_x64(any(dtypes.is_wide(np.result_type(x)) for x in (a, b))):
        assert jax.jit(lambda a, b: isclose(a, b, rtol, atol))(a, b) == expected


def test_concrete_operands_are_not_narrowed():
    a, b = np.array([1.0, 1e300]), np.array([1 + 1e-12, 2e300])
    assert not isclose(a, b, 0, 0).any()
    assert not isclose(1.0, 1 + 1e-12, 0, 0)
    assert not isclose(2**40, 2**40 + 1, 0, 0)
    assert precision_compare(np.array([2**40]), np.array([2**41])) == 503
    inside = jax.vmap(jax.jit(lambda x: x + precision_compare(a, b) + isclose(a, b, 0, 0).sum()))
    assert inside(jnp.zeros(2)).tolist() == [503, 503]
    assert not jax.config.jax_enable_x64


def test_a_traced_operand_follows_the_x64_setting():
    close = jax.vmap(lambda x: isclose(x, np.float64(1 + 1e-12), 0, 0))(jnp.ones(2))
    assert close.all()


def test_tolerances_may_be_traced_or_arrays():
    traced = jax.vmap(lambda rtol: isclose(jnp.float16(1.25), jnp.float16(1), rtol))
    assert traced(jnp.array([0.2, 0.3])).tolist() == [False, True]
    assert jax.jit(isclose)(1.0, 3.0, 0, 2, True)
    assert isclose(np.ones(2), 2.0, atol=np.array([0.5, 1.0])).tolist() == [False, True]


def test_a_new_tolerance_does_not_recompile(caplog):
    x = jnp.ones(11)
    isclose(x, x).all()
    with jax.log_compiles():
        for rtol, atol in [(1e-3, 0), (0, 1), (np.float32(0.5), 1e-40)]:
            assert isclose(x, x, rtol, atol).all()
    assert not [record for record in caplog.records if "Compiling" in record.getMessage()]


@pytest.mark.parametrize("value", [-1e-9, -1, np.nan, np.array([1, -1]), np.float32(-1)], ids=repr)
@pytest.mark.parametrize("name", ["rtol", "atol"])
def test_negative_tolerance(name, value):
    with pytest.raises(ValueError, match=f"isclose: {name} is"):
        jax.jit(lambda x: isclose(x, x, **{name: value}))(1.0)


def test_isclose_names_what_is_wrong():
    with pytest.raises(ValueError, match=r"isclose: shapes \(2,\) and \(3,\)"):
        isclose(b=jnp.ones(3), a=jnp.ones(2))
    with pytest.raises(TypeError, match="isclose: rtol is 'tight'"):
        isclose(1.0, 1.0, "tight")
    with pytest.raises(TypeError, match="isclose: missing a required argument: 'b'"):
        isclose(1.0)


@pytest.mark.parametrize("dtype", dtypes.ALL)
def test_precision_compare_sees_any_one_bit(dtype):
    golden = samples.spread(dtype, 37, np.random.default_rng(0))
    assert precision_compare(golden, golden.copy()) == CompareStatus.SAME
    for byte in range(golden.nbytes):
        actual = golden.copy()
        actual.view(np.uint8)[byte] ^= 1
        assert precision_compare(golden, actual) == CompareStatus.DIFFERENT


def test_precision_compare_statuses():
    zero, nan = jnp.zeros(3), jnp.full(3, jnp.nan)
    compare = jax.jit(precision_compare, static_argnums=2)
    assert [compare(zero, -zero, kind) for kind in (0, 1, 2)] == [501, 502, 503]
    assert compare(nan, nan, 0) == 0
    assert compare(nan, -nan, 2) == 503
    status = precision_compare(zero[:0], zero[:0])
    assert (status.shape, status.dtype, status) == ((), np.uint32, 0)


def test_precision_compare_names_what_is_wrong():
    with pytest.raises(ValueError, match=r"shapes \(1,\) and \(3,\)"):
        precision_compare(jnp.ones(1), jnp.ones(3))
    with pytest.raises(TypeError, match="dtypes float32 and bfloat16"):
        precision_compare(jnp.ones(1), jnp.ones(1, jnp.bfloat16))
    with pytest.raises(TypeError, match="dtypes float64 and float32"):
        precision_compare(np.ones(1), jnp.ones(1))
    for kind in (3, -1, 1.0, True, None):
        with pytest.raises(ValueError, match="detect_type is"):
            jaxops.precision_compare(1.0, 1.0, kind)


def test_a_difference_that_overflows():
    big = np.float32(3e38)
    assert [bool(isclose(big, -big, rtol=rtol)) for rtol in (1.5, 2.5)] == [False, True]


def test_an_integer_beside_a_float_is_not_rounded():
    assert not isclose(np.int32(2**24 + 1), np.float32(2**24), rtol=0, atol=0.5)
