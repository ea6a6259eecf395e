"""A verdict does not depend on what should not matter."""

import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import jaxops
from tests.precision.programs import ROWS, programs

KEEP = (np.arange(ROWS) % 3 > 0)[:, None]
MASKS = st.one_of(st.floats(-3e38, -20), st.floats(20, 6e4), st.just(-np.inf))


def is_faulty(f, *args):
    return bool(jaxops.drift(f)(*args).faults)


@given(programs(), MASKS, st.booleans())
def test_a_fault_is_found_and_nothing_else_under_any_mask(program, mask, as_argument):
    def masked(x, w, table):
        y = program(x, w)
        return y + table if as_argument else jnp.where(KEEP, y, mask)

    x, w = program.arguments()
    with np.errstate(over="ignore"):
        table = np.where(KEEP, 0, -abs(mask) - 1e3).astype(x.dtype)
        assert is_faulty(masked, x, w, table) == bool(program.fault)


@given(programs(), st.permutations(range(ROWS)))
def test_the_order_of_the_batch_does_not_matter(program, order):
    x, w = program.arguments()
    assert is_faulty(program, x[list(order)], w) == bool(program.fault)


@given(programs(), st.integers(1, 4 * ROWS))
def test_large_neighbours_do_not_matter(program, count):
    def beside(x, w):
        y = program(x, w)
        return jnp.concatenate([y, 1e4 * jnp.tanh(w[:count, : y.shape[1]])])

    assert is_faulty(beside, *program.arguments()) == bool(program.fault)


@given(programs(), st.integers(-40, 40))
def test_a_power_of_two_does_not_matter(program, exponent):
    scale = 2.0 ** (exponent // 16 if program.dtype == "float16" else exponent)
    x, w = program.arguments()
    scaled = (np.float32(x) * scale).astype(x.dtype)
    assert is_faulty(lambda x, w: program(x / scale, w) * scale, scaled, w) == bool(program.fault)


@given(programs(), MASKS)
def test_nothing_diverges_from_itself_and_no_mask_hides_a_sign(program, mask):
    def masked(sign):
        return lambda x, w: jnp.where(KEEP, sign * (program(x, w) + 3), mask)

    with np.errstate(over="ignore"):
        assert jaxops.diverge(masked(1), masked(1))(*program.arguments()).first is None
        assert jaxops.diverge(masked(1), masked(-1))(*program.arguments()).first


@given(programs(faults=[None]))
def test_a_sound_program_reproduces_itself_in_float32(program):
    x, w = program.arguments()
    diverged = jaxops.diverge(program, program, golden_args=(np.float32(x), np.float32(w)))
    assert diverged(x, w).first is None
