"""The silent checks and the loss scale, over runs of steps."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxops import cann

NORMAL, FAULT, WARNING = 0, 1, 2
GRAD = {"w": np.float32([1, -2]), "b": np.float16(3), "frozen": None}
CALM = [1.0, 1.5, 1.25, 1.0, 1.5, 1.25, 1.0]  # seven steps, with a range of a half


def run(values, **keywords):
    def check(state, value):
        grad, *state, result = cann.silent_check(value, GRAD, *state, **keywords)
        return state, (result, grad)

    state, (results, grads) = jax.lax.scan(check, [jnp.zeros(3), 0], np.float32(values))
    return results.tolist(), state, grads


def run_v2(values, avg, **keywords):
    def check(state, value):
        avg, grad, step, result = cann.silent_check_v2(value, state[0], GRAD, state[1], **keywords)
        return (avg, step), (result, grad)

    state, (results, grads) = jax.lax.scan(check, (jnp.float32(avg), 0), np.float32(values))
    return results.tolist(), state, grads


@pytest.mark.parametrize(
    ("values", "last"),
    [
        ([1e4], NORMAL),
        ([1.1e4], WARNING),
        ([1e6], WARNING),
        ([1.1e6], FAULT),
        ([-np.inf], FAULT),
        ([*CALM, 2501], NORMAL),
        ([*CALM, 2502], WARNING),
        ([*CALM, 50002], FAULT),
        ([*CALM[1:], 9999], NORMAL),  # too early for a jump
        ([1.0] * 8 + [2.0], NORMAL),  # no range to measure it by
        ([*CALM, np.inf, 1], NORMAL),
        ([*CALM, np.nan, 1, 50002], FAULT),
    ],
)
def test_limits_and_jumps(values, last):
    assert run(values)[0][-1] == last


def test_a_fault_is_reported_or_rejected():
    results, (sfda, step), grads = run([*CALM, np.nan])
    assert (results, step) == ([NORMAL] * 7 + [FAULT], 8)
    np.testing.assert_array_equal(sfda, [np.nan, 1, 1.5])
    assert grads["w"][-1].tolist() == [1, -2]
    _, (sfda, step), grads = run([*CALM, 2e6], npu_asd_detect=2)
    assert (sfda.tolist(), step) == ([1, 1, 1.5], 7)
    assert (grads["w"][-2:].tolist(), grads["b"][-2:].tolist()) == ([[1, -2], [0, 0]], [3, 0])


def test_the_average_and_its_bias_correction():
    """From 0, the average of a constant is `1 - beta1**step` of it, so the limits are constant."""
    for steps in (1, 300):
        probes = {1.9e4: NORMAL, 2.1e4: WARNING, 2.1e6: FAULT, np.nan: FAULT}
        _, (avg, step), _ = run_v2([2] * steps, 0)
        assert (avg, step) == (pytest.approx(2 * (1 - 0.99**steps), 1e-5), steps)
        check = jax.vmap(partial(cann.silent_check_v2, avg=avg, input_grad=GRAD, step=step))
        assert check(np.float32(list(probes)))[3].tolist() == list(probes.values())


def test_a_fault_does_not_blind_the_average():
    assert run_v2([1, np.inf, 1, 1e9], 1)[0] == [NORMAL, FAULT, NORMAL, FAULT]
    results, (avg, step), grads = run_v2([1, 1e30, 1e9], 1, npu_asd_detect=3)
    assert (results, avg, step) == ([NORMAL, FAULT, FAULT], 1, 1)
    assert grads["b"].tolist() == [3, 0, 0]
    assert run_v2([1], np.nan)[0] == run_v2([1], np.inf)[0] == [FAULT]


def test_v2_guards_an_optax_loop():
    """A flip of the top exponent bit of each gradient in turn, and a healthy run."""
    data, optimizer = jax.random.normal(jax.random.key(0), (200, 16, 4)), optax.adam(0.05)

    def loss(params, x):
        return jnp.mean((x @ params["w"] + params["b"] - x.sum(1)) ** 2)

    def train(flip_at, mode):
        def update(carry, batch):
            (params, moments, avg, step), (i, x) = carry, batch
            grad = jax.grad(loss)(params, x)
            mask = jnp.where((i == flip_at) & (jnp.arange(4) == flip_at % 4), 1 << 30, 0)
            grad["w"] = (grad["w"].view("int32") ^ mask).view("float32")
            size = cann.add_n([cann.square_sum_v1(g, []) for g in grad.values()])
            avg = jnp.where(step == 0, size, avg)
            avg, grad, step, result = cann.silent_check_v2(
                size, avg, grad, step, npu_asd_detect=mode
            )
            change, moments = optimizer.update(grad, moments)
            return (optax.apply_updates(params, change), moments, avg, step), result

        params = {"w": jnp.zeros(4), "b": jnp.zeros(())}
        start = params, optimizer.init(params), jnp.zeros(()), 0
        (params, *_), results = jax.lax.scan(update, start, (jnp.arange(200), data))
        return loss(params, data[0]), results

    flips = np.array([-1, 40, 41, 42, 43])
    losses, results = jax.jit(jax.vmap(partial(train, mode=2)))(flips)
    np.testing.assert_array_equal(results, np.arange(200) == flips[:, None])
    assert (losses < 1e-4).all()
    assert not jax.jit(partial(train, mode=1))(40)[0] < 1e-4  # unguarded, the flip does harm


def test_the_loss_scale_grows_backs_off_and_never_overflows():
    def update(state, found_inf):
        state = cann.amp_update_scale(*state, found_inf, 2.0, 0.5, 2)
        return state, state

    bad = np.float32([0, 0, 0, 0, 0, 1, 0, 0])
    scales, trackers = jax.lax.scan(update, (jnp.float32(2**126), 0), bad)[1]
    assert np.log2(scales.tolist()).tolist() == [126, 127, 127, 127, 127, 126, 126, 127]
    assert trackers.tolist() == [1, 0, 1, 0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cann.silent_check(np.ones(2), GRAD, np.zeros(3), 0), "`val` has the shape"),
        (lambda: cann.silent_check(1.0, GRAD, np.zeros(2), 0), "`sfda` has the shape"),
        (lambda: cann.silent_check(1.0, GRAD, np.zeros(3), 0.0), "`step` is of float32"),
        (lambda: cann.silent_check(1.0, GRAD, np.zeros(3), 0, c_thresh_l1=1), "c_thresh_l1 is 1"),
        (lambda: cann.silent_check_v2(1.0, 1.0, GRAD, 0, npu_asd_detect=0), "npu_asd_detect is 0"),
        (lambda: cann.silent_check_v2(1.0, 1.0, GRAD, 0, beta1=1), "beta1 is 1"),
        (lambda: cann.amp_update_scale(1.0, np.int8(0), False, 2, 0.5, 2000), "holds 2000"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
