"""State-space models."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm

from benchmarks.programs import Program

__all__ = ["particles", "regimes", "smoother"]


def regimes() -> Program:
    """dynamax's smoother for a Gaussian HMM of 5 states, on 64 sequences of 1,000 steps"""
    from dynamax.hidden_markov_model import GaussianHMM

    angles = np.linspace(0, 2 * np.pi, 5, endpoint=False)
    means = np.stack([np.cos(angles), np.sin(angles)], axis=1, dtype=np.float32)
    model = GaussianHMM(5, 2)
    parameters, _ = model.initialize(
        jax.random.key(0),
        transition_matrix=0.95 * jnp.eye(5) + 0.05 * jnp.roll(jnp.eye(5), 1, axis=1),
        emission_means=jnp.asarray(means),
        emission_covariances=jnp.tile(0.25 * jnp.eye(2), (5, 1, 1)),
    )

    def smooth(parameters: Any, emissions: Array) -> tuple[Array, Array]:
        posterior = model.smoother(parameters, emissions)
        return posterior.smoothed_probs, posterior.marginal_loglik

    rng = np.random.default_rng(0)
    states = rng.binomial(1, 0.05, (64, 1000)).cumsum(axis=1) % 5
    emissions = means[states] + 0.5 * rng.standard_normal((64, 1000, 2), np.float32)
    return jax.vmap(smooth, (None, 0)), parameters, emissions


def smoother() -> Program:
    """dynamax's Kalman smoother for 256 objects moving in a plane, over 500 steps"""
    from dynamax.linear_gaussian_ssm import LinearGaussianSSM

    model = LinearGaussianSSM(4, 2)
    parameters, _ = model.initialize(
        jax.random.key(0),
        initial_mean=jnp.zeros(4),
        initial_covariance=jnp.eye(4),
        dynamics_weights=jnp.eye(4) + jnp.eye(4, k=2),
        dynamics_covariance=0.01 * jnp.eye(4),
        emission_weights=jnp.eye(2, 4),
        emission_covariance=jnp.eye(2),
    )

    def smooth(parameters: Any, positions: Array) -> tuple[Array, Array, Array]:
        posterior = model.smoother(parameters, positions)
        return posterior.smoothed_means, posterior.smoothed_covariances, posterior.marginal_loglik

    pushes, errors = np.random.default_rng(0).standard_normal((2, 256, 500, 2), np.float32)
    return jax.vmap(smooth, (None, 0)), parameters, 0.1 * pushes.cumsum(1).cumsum(1) + errors


def particles() -> Program:
    """A bootstrap filter of stochastic volatility: 5,000 particles resampled over 100 steps"""
    count = 5000

    def step(states: Array, inputs: tuple[Array, Array]) -> tuple[Array, Any]:
        key, observed = inputs
        move, offset = jax.random.split(key)
        states = 0.95 * states + 0.3 * jax.random.normal(move, (count,))
        log_weights = norm.logpdf(observed, scale=jnp.exp(states / 2))
        weights = jax.nn.softmax(log_weights)
        grid = (jnp.arange(count) + jax.random.uniform(offset)) / count
        ancestors = jnp.searchsorted(jnp.cumsum(weights), grid)
        return states[ancestors], (weights @ states, logsumexp(log_weights) - jnp.log(count))

    def track(key: Array, returns: Array) -> tuple[Array, Array]:
        first, rest = jax.random.split(key)
        inputs = jax.random.split(rest, len(returns)), returns
        _, (means, evidence) = lax.scan(step, jax.random.normal(first, (count,)), inputs)
        return means, evidence.sum()

    # In float32, a rounding error is enough to resample another particle.
    returns = np.random.default_rng(0).normal(0, np.exp(np.sin(np.arange(100) / 10) / 2))
    return track, jax.random.key(0), returns
