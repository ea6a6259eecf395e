"""Sampling, filtering and optimal transport."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.stats import norm

from benchmarks.programs import Program

__all__ = ["gromov_matching", "langevin_network", "unscented_pendulums"]


def langevin_network() -> Program:
    """300 steps of BlackJAX's SGLD for a Bayesian neural network, on batches of 128 rows"""
    import blackjax
    from blackjax.sgmcmc.gradients import grad_estimator

    def predict(layers: Any, x: Array) -> Array:
        for weights, bias in layers[:-1]:
            x = jnp.tanh(x @ weights + bias)
        weights, bias = layers[-1]
        return (x @ weights + bias)[..., 0]

    def log_prior(layers: Any) -> Any:
        return sum(norm.logpdf(leaf).sum() for leaf in jax.tree.leaves(layers))

    def log_likelihood(layers: Any, row: tuple[Array, Array]) -> Array:
        return norm.logpdf(row[1], predict(layers, row[0]), 0.5)

    def sample(key: Array, layers: Any, x: Array, y: Array) -> tuple[Array, Array]:
        sampler = blackjax.sgld(grad_estimator(log_prior, log_likelihood, len(y)))

        def draw(layers: Any, key: Array) -> tuple[Any, Array]:
            batch_key, noise_key = jax.random.split(key)
            rows = jax.random.randint(batch_key, (128,), 0, len(y))
            layers = sampler.step(noise_key, layers, (x[rows], y[rows]), 2e-6)
            return layers, predict(layers, x[:100])

        _, predictions = lax.scan(draw, sampler.init(layers), jax.random.split(key, 300))
        return predictions[100:].mean(axis=0), predictions[100:].std(axis=0)

    rng = np.random.default_rng(0)
    x = rng.standard_normal((5000, 8), np.float32)
    y = rng.normal(np.sin(x[:, 0]) + 0.5 * x[:, 1] * x[:, 2], 0.5).astype(np.float32)
    layers = [
        (rng.standard_normal((m, n), np.float32) / m**0.5, np.zeros(n, np.float32))
        for m, n in [(8, 50), (50, 50), (50, 1)]
    ]
    return sample, jax.random.key(0), layers, x, y


def unscented_pendulums() -> Program:
    """dynamax's unscented Kalman smoother for 32 pendulums, each observed at 400 times"""
    from dynamax.nonlinear_gaussian_ssm import (
        ParamsNLGSSM,
        UKFHyperParams,
        unscented_kalman_smoother,
    )

    dt, gravity = 0.0125, 9.8

    def swing(state: Array) -> Array:
        angle, speed = state
        return jnp.array([angle + dt * speed, speed - dt * gravity * jnp.sin(angle)])

    def smooth(readings: Array) -> tuple[Array, Array, Array]:
        model = ParamsNLGSSM(
            initial_mean=jnp.array([1.0, 0.0]),
            initial_covariance=0.1 * jnp.eye(2),
            dynamics_function=swing,
            dynamics_covariance=0.1 * jnp.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]),
            emission_function=lambda state: jnp.sin(state[:1]),
            emission_covariance=0.09 * jnp.eye(1),
        )
        posterior = unscented_kalman_smoother(model, readings, UKFHyperParams())
        return posterior.smoothed_means, posterior.smoothed_covariances, posterior.marginal_loglik

    rng = np.random.default_rng(0)
    angle, speed, angles = rng.uniform(0.7, 1.3, 32), np.zeros(32), []
    for _ in range(400):
        angles.append(angle)
        speed = speed - dt * gravity * np.sin(angle)
        angle = angle + dt * speed
    readings = rng.normal(np.sin(np.stack(angles, axis=1)), 0.3)
    return jax.vmap(smooth), readings[..., None].astype(np.float32)


def gromov_matching() -> Program:
    """OTT's Gromov-Wasserstein solver, from a spiral of 200 points to a Swiss roll of 250"""
    from ott.geometry.pointcloud import PointCloud
    from ott.problems.quadratic.quadratic_problem import QuadraticProblem
    from ott.solvers.linear.sinkhorn import Sinkhorn
    from ott.solvers.quadratic.gromov_wasserstein import GromovWasserstein

    def match(spiral: Array, roll: Array) -> tuple[Array, Array]:
        problem = QuadraticProblem(PointCloud(spiral), PointCloud(roll))
        solution = GromovWasserstein(Sinkhorn(), epsilon=0.1, max_iterations=20)(problem)
        return solution.matrix, solution.reg_gw_cost

    rng = np.random.default_rng(0)
    s, t = np.linspace(2, 10, 200), np.linspace(2, 10, 250)
    spiral = rng.normal(np.stack([s * np.cos(s), s * np.sin(s)], axis=1), 0.2) / 10
    roll = np.stack([t * np.cos(t), rng.uniform(-2, 2, 250), t * np.sin(t)], axis=1) / 10
    return match, spiral.astype(np.float32), roll.astype(np.float32)
